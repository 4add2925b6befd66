//! The reservation, and the tables about it that any thread may read without the heap's lock.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use layout::{OBJECT_ALIGNMENT, ObjectModel, ReferenceEncoding};
use vmdata::low_memory;

use crate::cards::{CardTable, HIGH_HEAP_START, LARGEST_WITH_LOW_CARDS};
use crate::memory::{Mapping, Table};
use crate::region_size::REGION_BYTES;
use crate::starts::ObjectStarts;
use crate::{HeapConfig, HeapError, RawObject};

/// What a region is used for. Null, like every address below the heap, counts as `FREE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    pub const FREE: Self = Self(0);
    pub const OLD: Self = Self(1);
    /// The first region of a large object.
    pub const OLD_LARGE: Self = Self(2);
    /// Any further region of a large object.
    pub const LARGE_TAIL: Self = Self(3);
    pub const YOUNG: Self = Self(4);
    pub const YOUNG_LARGE: Self = Self(5);
    /// During a young collection: a region whose survivors are copied out.
    pub const CONDEMNED: Self = Self(6);
    /// During a young collection: a large object that has not been reached.
    pub const CONDEMNED_LARGE: Self = Self(7);
    /// During a young collection: a region whose survivors become old where they are.
    pub const RETAINED: Self = Self(8);

    #[inline(always)]
    pub fn is_young(self) -> bool {
        (Self::YOUNG.0..=Self::CONDEMNED_LARGE.0).contains(&self.0)
    }

    /// Whether the current young collection decides the fate of the objects here.
    #[inline(always)]
    pub fn is_being_collected(self) -> bool {
        self.0 >= Self::CONDEMNED.0
    }

    pub fn starts_large_object(self) -> bool {
        matches!(self, Self::OLD_LARGE | Self::YOUNG_LARGE | Self::CONDEMNED_LARGE)
    }
}

/// The table of kinds, as a slice that a hot loop can keep in registers.
#[derive(Clone, Copy)]
pub struct Kinds<'a>(&'a [AtomicU8]);

impl Kinds<'_> {
    #[inline(always)]
    pub fn of(self, object: RawObject) -> Kind {
        Kind(self.0[object.0 / REGION_BYTES].load(Relaxed))
    }
}

pub struct Space {
    pub model: ObjectModel,
    pub cards: CardTable,
    pub starts: ObjectStarts,
    pub memory: Mapping,
    /// Indexed from address zero.
    kinds: Table<AtomicU8>,
}

impl Space {
    pub fn new(config: &HeapConfig) -> Result<Self, HeapError> {
        const NARROW_END: usize = 1 << u32::BITS;
        const SHIFT: u32 = OBJECT_ALIGNMENT.trailing_zeros();
        if config.max_bytes < HeapConfig::SMALLEST_HEAP {
            return Err(HeapError::TooSmall);
        } else if config.max_bytes > HeapConfig::LARGEST_HEAP {
            return Err(HeapError::TooLarge);
        }
        let bytes = (config.regions() + 1) * REGION_BYTES;
        let above =
            |start: usize| Mapping::lowest_in(start.max(config.lowest_address)..2 * HeapConfig::LARGEST_HEAP, bytes);
        let mut memory = if bytes > LARGEST_WITH_LOW_CARDS {
            // A kernel with 39 address bits has nothing that high.
            above(HIGH_HEAP_START).or_else(|_| above(low_memory::END))?
        } else {
            above(low_memory::END)?
        };
        memory.use_huge_pages(true);
        if config.pre_touch {
            memory.touch(config.initial_bytes);
        }
        let range = memory.range();
        let references = if config.wide_references || range.end > NARROW_END << SHIFT {
            ReferenceEncoding::Wide
        } else {
            ReferenceEncoding::Narrow { shift: if range.end <= NARROW_END { 0 } else { SHIFT as u8 } }
        };
        Ok(Self {
            model: ObjectModel::new(config.header, references),
            cards: CardTable::new(range.clone())?,
            starts: ObjectStarts::new(range.clone())?,
            kinds: Table::new(range.end / REGION_BYTES)?,
            memory,
        })
    }

    /// The last region, which only urgent allocation uses. Its number is also the count of the others.
    pub fn reserve_region(&self) -> usize {
        self.memory.range().len() / REGION_BYTES - 1
    }

    pub fn is_reserve_in_use(&self) -> bool {
        self.kind(self.reserve_region()) != Kind::FREE
    }

    #[inline(always)]
    pub fn region_of(&self, address: usize) -> usize {
        (address - self.memory.range().start) / REGION_BYTES
    }

    #[inline]
    pub fn bounds(&self, region: usize) -> Range<usize> {
        let start = self.memory.range().start + region * REGION_BYTES;
        start..start + REGION_BYTES
    }

    #[inline(always)]
    pub fn kind_of(&self, object: RawObject) -> Kind {
        self.kinds().of(object)
    }

    #[inline(always)]
    pub fn kinds(&self) -> Kinds<'_> {
        Kinds(&self.kinds)
    }

    pub fn kind(&self, region: usize) -> Kind {
        self.kind_of(RawObject(self.bounds(region).start))
    }

    pub fn set_kind(&self, region: usize, kind: Kind) {
        self.kinds[self.bounds(region).start / REGION_BYTES].store(kind.0, Relaxed);
    }

    /// Changes the kind of an object's region, and says whether this call was the one to do it.
    pub fn change_kind(&self, object: RawObject, from: Kind, to: Kind) -> bool {
        self.kinds[object.0 / REGION_BYTES].compare_exchange(from.0, to.0, Relaxed, Relaxed).is_ok()
    }

    /// Gives back the memory of free regions, and of their entries in the tables.
    ///
    /// # Safety
    /// The regions are free, and no other thread takes one meanwhile.
    pub unsafe fn discard(&self, regions: Range<usize>) {
        let addresses = self.bounds(regions.start).start..self.bounds(regions.end - 1).end;
        self.starts.discard(addresses.clone());
        self.cards.discard(addresses.clone());
        // SAFETY: the caller's promise.
        unsafe { crate::memory::discard(addresses) };
    }
}
