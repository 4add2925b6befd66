//! The cards that young collections have found dirty since a concurrent cycle last looked at them.
//!
//! A young collection cleans the cards that it scans, so it notes them here for the cycle. The technique is known as a
//! mod-union table. It has a bit for each card, and a byte for each region.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::cards::CARD_BYTES;
use crate::memory::Table;
use crate::region_size::REGION_BYTES;

/// The bytes that one word covers.
const WORD_SPAN: usize = u64::BITS as usize * CARD_BYTES;

pub struct CardLog {
    heap_start: usize,
    words: Table<AtomicU64>,
    summary: Table<AtomicU8>,
}

impl CardLog {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        let (words, summary) = (Table::new(heap.len() / WORD_SPAN)?, Table::new(heap.len() / REGION_BYTES)?);
        Ok(Self { heap_start: heap.start, words, summary })
    }

    /// Notes whole cards of one region.
    pub fn add(&self, cards: Range<usize>) {
        let (mut at, end) = (cards.start - self.heap_start, cards.end - self.heap_start);
        self.summary[at / REGION_BYTES].store(1, Relaxed);
        while at < end {
            let next = end.min((at + 1).next_multiple_of(WORD_SPAN));
            let bits = u64::MAX >> (u64::BITS as usize - (next - at) / CARD_BYTES);
            self.words[at / WORD_SPAN].fetch_or(bits << (at % WORD_SPAN / CARD_BYTES), Relaxed);
            at = next;
        }
    }

    /// Those of the first `regions` that have had cards added since the last call.
    pub fn take_regions(&self, regions: usize) -> impl Iterator<Item = usize> {
        let has_cards = |&region: &usize| self.summary[region].load(Relaxed) != 0;
        (0..regions).filter(has_cards).inspect(|&region| self.summary[region].store(0, Relaxed))
    }

    /// Takes a region's cards out, and passes the addresses of each run to `visit`.
    pub fn take(&self, region: usize, mut visit: impl FnMut(Range<usize>)) {
        for offset in (region * REGION_BYTES..(region + 1) * REGION_BYTES).step_by(WORD_SPAN) {
            let word = &self.words[offset / WORD_SPAN];
            let mut bits = if word.load(Relaxed) == 0 { 0 } else { word.swap(0, Relaxed) };
            while bits != 0 {
                let first = bits.trailing_zeros();
                let end = first + (bits >> first).trailing_ones();
                bits &= u64::MAX.unbounded_shl(end);
                let address = |card: u32| self.heap_start + offset + card as usize * CARD_BYTES;
                visit(address(first)..address(end));
            }
        }
    }

    pub fn clear(&mut self) {
        self.words.reset();
        self.summary.reset();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_card_comes_back_once() {
        let (start, mut random) = (2 << 30, fastrand::Rng::with_seed(1));
        let log = CardLog::new(start..start + 3 * REGION_BYTES).unwrap();
        for _ in 0..100 {
            let (mut added, mut taken) = (Vec::new(), Vec::new());
            for _ in 0..5 {
                let first = start + REGION_BYTES + random.usize(..800) * CARD_BYTES;
                let cards = first..first + random.usize(1..=224) * CARD_BYTES;
                added.extend(cards.clone().step_by(CARD_BYTES));
                log.add(cards);
            }
            added.sort_unstable();
            added.dedup();
            assert!(log.take_regions(3).eq([1]));
            log.take(1, |cards| taken.extend(cards.step_by(CARD_BYTES)));
            assert_eq!(taken, added);
        }
    }
}
