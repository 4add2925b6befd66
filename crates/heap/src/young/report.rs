//! What a young collection tells the policy and a concurrent cycle.

use std::ops::Range;
use std::time::Duration;

use layout::MarkWord;

/// The age that objects from old regions count as having.
pub const OLD_AGE: u32 = MarkWord::MAX_AGE;

#[derive(Default)]
pub struct YoungReport {
    /// The bytes that were copied and stay young, by their age before this collection.
    pub bytes_by_age: [usize; OLD_AGE as usize + 1],
    /// The bytes that were copied to old regions, by the same age.
    pub promoted_by_age: [usize; OLD_AGE as usize + 1],
    /// Where the objects start that became old or were moved as old ones. No other object starts there.
    pub promoted: Vec<Range<usize>>,
    /// How many objects were copied, and how many dirty cards were scanned.
    pub objects: usize,
    pub cards: usize,
    /// The longest that a worker spent on root slots.
    pub root_time: Duration,
    pub ran_out_of_regions: bool,
}

impl YoungReport {
    /// The bytes that were copied out of young regions.
    pub fn young_bytes(&self) -> usize {
        self.bytes_by_age.iter().chain(&self.promoted_by_age).sum::<usize>() - self.old_bytes()
    }

    /// The bytes that were copied out of old regions.
    pub fn old_bytes(&self) -> usize {
        self.promoted_by_age[OLD_AGE as usize]
    }

    /// The share of the copied young bytes that had never been copied before.
    pub fn fresh_share(&self) -> f64 {
        (self.bytes_by_age[0] + self.promoted_by_age[0] + 1) as f64 / (self.young_bytes() + 1) as f64
    }

    /// Adds what another worker has done.
    pub(super) fn add(&mut self, other: &Self) {
        for age in 0..self.bytes_by_age.len() {
            self.bytes_by_age[age] += other.bytes_by_age[age];
            self.promoted_by_age[age] += other.promoted_by_age[age];
        }
        self.objects += other.objects;
        self.cards += other.cards;
        self.root_time = self.root_time.max(other.root_time);
        self.ran_out_of_regions |= other.ran_out_of_regions;
    }
}
