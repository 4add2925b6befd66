//! A set of frame slots. Slots past its capacity are never members, and sets that are combined have equal capacity.

use smallvec::{SmallVec, smallvec};

const WORD_BITS: usize = u64::BITS as usize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotSet(SmallVec<[u64; 2]>);

impl SlotSet {
    pub(super) fn with_capacity(slots: usize) -> Self {
        Self(smallvec![0; slots.div_ceil(WORD_BITS)])
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.0.get(slot / WORD_BITS).is_some_and(|word| word >> (slot % WORD_BITS) & 1 != 0)
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = rest.trailing_zeros() as usize;
                rest &= rest.checked_sub(1)?;
                Some(index * WORD_BITS + bit)
            })
        })
    }

    #[inline]
    pub(super) fn set(&mut self, slot: usize, member: bool) {
        if let Some(word) = self.0.get_mut(slot / WORD_BITS) {
            *word = *word & !(1 << (slot % WORD_BITS)) | u64::from(member) << (slot % WORD_BITS);
        }
    }

    /// Adds the members of `other`, and says whether any was new.
    pub(super) fn unite(&mut self, other: &Self) -> bool {
        self.combine(other, |ours, theirs| ours | theirs)
    }

    /// Keeps the members of `other`, and says whether any was lost.
    pub(super) fn intersect(&mut self, other: &Self) -> bool {
        self.combine(other, |ours, theirs| ours & theirs)
    }

    /// Like [`Self::intersect`] for the slots below `limit`, the capacity of `other`. The rest stay.
    pub(super) fn intersect_below(&mut self, limit: usize, other: &Self) {
        for (index, (ours, theirs)) in self.0.iter_mut().zip(&other.0).enumerate() {
            let beyond = u64::MAX.checked_shl((limit - index * WORD_BITS) as u32).unwrap_or(0);
            *ours &= theirs | beyond;
        }
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> bool {
        let mut changed = 0;
        for (ours, &theirs) in self.0.iter_mut().zip(&other.0) {
            changed |= *ours ^ operation(*ours, theirs);
            *ours = operation(*ours, theirs);
        }
        changed != 0
    }
}
