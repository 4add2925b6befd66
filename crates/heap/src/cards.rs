//! The card table and its summary, which `vmdata::barrier` specifies.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use vmdata::barrier::{CARD_SHIFT, CLEAN, DIRTY, REGION_SHIFT};
use vmdata::{BarrierState, low_memory};

pub const CARD_BYTES: usize = 1 << CARD_SHIFT;

pub struct CardTable {
    heap_start: usize,
    cards: &'static [AtomicU8],
    summary: &'static [AtomicU8],
}

impl CardTable {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        let (cards, regions) = (heap.len() >> CARD_SHIFT, heap.len() >> REGION_SHIFT);
        let memory = low_memory::reserve(cards + regions, false)?;
        // SAFETY: the memory is zeroed, ours alone, and never unmapped.
        let (cards, summary) = unsafe { std::slice::from_raw_parts(memory.as_ptr(), cards + regions) }.split_at(cards);
        Ok(Self { heap_start: heap.start, cards, summary })
    }

    pub fn barrier_state(&self) -> BarrierState {
        let biased = |table: &[AtomicU8], shift: u32| {
            let address = table.as_ptr().addr() as isize - (self.heap_start >> shift) as isize;
            i32::try_from(address).expect("the heap lies low enough for a displacement")
        };
        BarrierState { cards: biased(self.cards, CARD_SHIFT), summary: biased(self.summary, REGION_SHIFT) }
    }

    #[inline]
    pub fn dirty(&self, slot: usize) {
        if self.card(slot).load(Relaxed) != DIRTY {
            self.card(slot).store(DIRTY, Relaxed);
            self.summary(slot).store(DIRTY, Relaxed);
        }
    }

    pub fn dirty_range(&self, range: Range<usize>) {
        if !range.is_empty() {
            (range.start & !(CARD_BYTES - 1)..range.end).step_by(CARD_BYTES).for_each(|card| self.dirty(card));
        }
    }

    pub fn is_dirty(&self, slot: usize) -> bool {
        self.card(slot).load(Relaxed) == DIRTY
    }

    pub fn summary_is_dirty(&self, slot: usize) -> bool {
        self.summary(slot).load(Relaxed) == DIRTY
    }

    /// Prepares a region that no thread stores into. A young one gets dirty cards, so that the barrier stops early.
    pub fn reset(&self, region: Range<usize>, young: bool) {
        let cards = self.cards_of(&region);
        // SAFETY: the bytes are atomics, and no other thread touches the cards of this region.
        unsafe { cards.as_ptr().cast_mut().write_bytes(if young { DIRTY } else { CLEAN }, cards.len()) };
        self.summary(region.start).store(CLEAN, Relaxed);
    }

    /// Cleans the cards of an old region, and passes the addresses of each dirty run to `scan`, which may dirty it again.
    pub fn take_dirty(&self, region: Range<usize>, mut scan: impl FnMut(Range<usize>)) {
        if !self.summary_is_dirty(region.start) {
            return;
        }
        self.summary(region.start).store(CLEAN, Relaxed);
        let cards = self.cards_of(&region);
        let is_dirty = |card: &AtomicU8| card.load(Relaxed) == DIRTY;
        let mut end = 0;
        while let Some(clean) = cards[end..].iter().position(is_dirty) {
            let start = end + clean;
            end = start + cards[start..].iter().take_while(|card| is_dirty(card)).count();
            cards[start..end].iter().for_each(|card| card.store(CLEAN, Relaxed));
            scan(region.start + start * CARD_BYTES..region.start + end * CARD_BYTES);
        }
    }

    fn cards_of(&self, range: &Range<usize>) -> &[AtomicU8] {
        &self.cards[(range.start - self.heap_start) >> CARD_SHIFT..][..range.len() >> CARD_SHIFT]
    }

    #[inline(always)]
    fn card(&self, address: usize) -> &AtomicU8 {
        &self.cards[(address - self.heap_start) >> CARD_SHIFT]
    }

    #[inline(always)]
    fn summary(&self, address: usize) -> &AtomicU8 {
        &self.summary[(address - self.heap_start) >> REGION_SHIFT]
    }
}
