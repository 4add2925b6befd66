//! How the heap's memory is divided among the generations, for management beans and tools.
//!
//! Regions belong to no generation for good, so this is a reading of one moment. The parts add up to the heap's
//! [`Statistics`](crate::Statistics).

use crate::region_size::REGION_BYTES;
use crate::regions::Regions;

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
    /// The first `survivors` of the young regions are those that the last collection left.
    pub(crate) fn new(regions: &Regions, survivors: usize, eden_regions_left: usize, whole: Occupancy) -> Self {
        let mut rest = whole;
        // Only a heap that has spilled into its reserve has less than its parts.
        let mut take = |firsts: &[usize], unused_regions: usize| {
            let used = firsts.iter().map(|&first| regions.all[first].used).sum::<usize>().min(rest.used);
            let count = firsts.iter().map(|&first| regions.span(first).len()).sum::<usize>() + unused_regions;
            let committed = (count * REGION_BYTES).min(rest.committed - (rest.used - used));
            rest = Occupancy { used: rest.used - used, committed: rest.committed - committed };
            Occupancy { used, committed }
        };
        let (survived, new) = regions.young.split_at(survivors);
        Self { survivors: take(survived, 0), eden: take(new, eden_regions_left), old: rest }
    }
}
