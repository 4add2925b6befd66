//! A best-fit allocator of address ranges. Adjacent free ranges are always coalesced.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct FreeRanges {
    ends_by_start: BTreeMap<usize, usize>,
    lengths_and_starts: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl FreeRanges {
    pub fn new(whole: Range<usize>) -> Self {
        let mut free = Self::default();
        free.give(whole);
        free
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn largest(&self) -> usize {
        self.lengths_and_starts.last().map_or(0, |&(length, _)| length)
    }

    /// The end of the free range that has this start.
    pub fn end_of(&self, start: usize) -> Option<usize> {
        self.ends_by_start.get(&start).copied()
    }

    /// The start is as aligned as the reservation and every length that was asked for.
    pub fn take(&mut self, length: usize) -> Option<Range<usize>> {
        let &(found, start) = self.lengths_and_starts.range((length, 0)..).next()?;
        self.remove(start..start + found);
        self.insert(start + length..start + found);
        Some(start..start + length)
    }

    pub fn give(&mut self, mut range: Range<usize>) {
        if let Some((&start, _)) = self.ends_by_start.range(..range.start).next_back().filter(|it| *it.1 == range.start)
        {
            self.remove(start..range.start);
            range.start = start;
        }
        if let Some(end) = self.end_of(range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range);
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends_by_start.insert(range.start, range.end);
            self.lengths_and_starts.insert((range.len(), range.start));
            self.bytes += range.len();
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.ends_by_start.remove(&range.start);
        self.lengths_and_starts.remove(&(range.len(), range.start));
        self.bytes -= range.len();
    }
}

#[cfg(test)]
mod tests {
    use super::FreeRanges;

    #[test]
    fn the_smallest_gap_is_reused_and_neighbours_join() {
        let mut free = FreeRanges::new(100..200);
        let [a, b, c, d] = [30, 10, 20, 10].map(|length| free.take(length).unwrap());
        assert_eq!((free.take(31), free.bytes()), (None, 30));
        free.give(a);
        free.give(c.clone());
        assert_eq!(free.take(20), Some(c.clone()));
        [c, d, b].into_iter().for_each(|range| free.give(range));
        assert_eq!(free.take(100), Some(100..200));
    }
}
