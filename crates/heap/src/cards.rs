//! The card table, which is the remembered set of old-to-young references. A second level, the *summary*, has a byte
//! for each region, so a young collection skips the clean ones. `vmdata::barrier` specifies both.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use vmdata::barrier::{CARD_SHIFT, CLEAN, DIRTY, REGION_SHIFT};
use vmdata::{BarrierState, low_memory};

use crate::memory::{self, Mapping};

pub const CARD_BYTES: usize = 1 << CARD_SHIFT;

/// The cards of a larger heap would take too much of low memory.
pub const LARGEST_WITH_LOW_CARDS: usize = 32 << 30;

/// A card's number is its address shifted right. For a heap that starts here or higher, those numbers are themselves
/// addresses above low memory, so the table can be mapped within a 32-bit displacement of them. The barrier is
/// therefore the same code for every heap.
pub const HIGH_HEAP_START: usize = low_memory::END << CARD_SHIFT;

pub struct CardTable {
    heap_start: usize,
    cards: &'static [AtomicU8],
    summary: &'static [AtomicU8],
    _high_cards: Option<Mapping>,
}

impl CardTable {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        let (cards, regions) = (heap.len() >> CARD_SHIFT, heap.len() >> REGION_SHIFT);
        let first_card = heap.start >> CARD_SHIFT;
        let in_reach = first_card..first_card + i32::MAX as usize + cards;
        let high = (heap.start >= HIGH_HEAP_START).then(|| Mapping::lowest_in(in_reach, cards)).transpose()?;
        high.iter().for_each(|mapping| mapping.use_huge_pages(false));
        let low = low_memory::reserve(regions + if high.is_some() { 0 } else { cards }, false)?.get();
        let (cards_at, summary_at) = high.as_ref().map_or((low, low + cards), |high| (high.range().start, low));
        // SAFETY: the memory is zeroed, ours alone, and mapped for as long as the table, which lends no slice.
        let table =
            |start, length| unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), length) };
        Ok(Self {
            heap_start: heap.start,
            cards: table(cards_at, cards),
            summary: table(summary_at, regions),
            _high_cards: high,
        })
    }

    pub fn barrier_state(&self) -> BarrierState {
        let biased = |table: &[AtomicU8], shift: u32| {
            let address = table.as_ptr().addr() as isize - (self.heap_start >> shift) as isize;
            i32::try_from(address).expect("the table was placed in reach of a displacement")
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

    /// Prepares whole pages that no thread stores into. Young ones get dirty cards, so that the barrier stops early.
    pub fn reset(&self, pages: Range<usize>, young: bool) {
        let cards = self.cards_of(&pages);
        // SAFETY: the bytes are atomics, and no other thread touches the cards of these pages.
        unsafe { cards.as_ptr().cast_mut().write_bytes(if young { DIRTY } else { CLEAN }, cards.len()) };
    }

    pub fn dirty_summary(&self, address: usize) {
        self.summary(address).store(DIRTY, Relaxed);
    }

    /// Cleans the summary of the first `regions`, and yields those for which it was dirty.
    pub fn take_dirty_regions(&self, regions: usize) -> impl Iterator<Item = usize> {
        let dirty = self.summary[..regions].iter().enumerate().filter(|(_, summary)| summary.load(Relaxed) == DIRTY);
        dirty.map(|(region, summary)| {
            summary.store(CLEAN, Relaxed);
            region
        })
    }

    /// Cleans the cards of whole old pages, and passes the addresses of each dirty run to `scan`, which may dirty it again.
    /// No other thread touches these cards meanwhile.
    pub fn take_dirty(&self, pages: Range<usize>, mut scan: impl FnMut(Range<usize>)) {
        const GROUP: usize = size_of::<u64>();
        let cards = self.cards_of(&pages);
        let mut at = 0;
        while at < cards.len() {
            if at.is_multiple_of(GROUP)
                // SAFETY: a page's cards are a whole, aligned group, and only this thread uses them.
                && unsafe { cards.as_ptr().add(at).cast::<[u8; GROUP]>().read() } == [CLEAN; GROUP]
            {
                at += GROUP;
                continue;
            }
            let end = at + cards[at..].iter().take_while(|card| card.load(Relaxed) == DIRTY).count();
            if end > at {
                cards[at..end].iter().for_each(|card| card.store(CLEAN, Relaxed));
                scan(pages.start + at * CARD_BYTES..pages.start + end * CARD_BYTES);
            }
            at = end + 1;
        }
    }

    /// Gives back the memory for the cards of free regions.
    pub fn discard(&self, addresses: Range<usize>) {
        memory::discard_entries(self.cards_of(&addresses));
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
