//! How the heap's memory is divided among the generations, for management beans and tools.
//!
//! Regions belong to no generation for good, so this is a reading of one moment. The parts add up to the heap's
//! [`Statistics`](crate::Statistics).

use crate::region_size::REGION_BYTES;

/// In bytes. What is used is committed too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occupancy {
    pub used: usize,
    pub committed: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Generations {
    /// What has been allocated since the last collection, and what may be before the next.
    pub eden: Occupancy,
    /// What the last collection left young.
    pub survivors: Occupancy,
    /// The rest, with all free memory that is committed.
    pub old: Occupancy,
}

impl Generations {
    /// The last collection left `survivor_bytes` young.
    pub(crate) fn new(young_bytes: usize, survivor_bytes: usize, eden_bytes_left: usize, whole: Occupancy) -> Self {
        let mut rest = whole;
        // Only a heap that has spilled into its reserve has less than its parts.
        let mut take = |used: usize, unused: usize| {
            let used = used.min(rest.used);
            let committed = (used + unused).next_multiple_of(REGION_BYTES).min(rest.committed - (rest.used - used));
            rest = Occupancy { used: rest.used - used, committed: rest.committed - committed };
            Occupancy { used, committed }
        };
        let survivors = take(survivor_bytes, 0);
        Self { survivors, eden: take(young_bytes.saturating_sub(survivor_bytes), eden_bytes_left), old: rest }
    }
}
