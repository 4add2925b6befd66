//! The memory that survivors are copied to. Each worker takes promotion-local allocation buffers (PLABs) of it, under
//! one lock.
//!
//! No two workers' buffers share a block, so each sets the bits of object starts with plain stores.

use std::ops::Range;

use crate::bitmap::BLOCK_BYTES;
use crate::region_size::REGION_BYTES;
use crate::regions::Regions;
use crate::space::{Kind, Space};

const BUFFER_BYTES: usize = 64 << 10;
/// A buffer with more than this left is not given up for an object that does not fit.
const MOST_WASTE: usize = BUFFER_BYTES / 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Generation {
    Young,
    Old,
}

pub struct Destinations<'a> {
    space: &'a Space,
    regions: &'a mut Regions,
    /// For each generation, the free end of the region that is being filled.
    free: [Range<usize>; 2],
    survivor_regions_left: usize,
    /// What has been handed out of old regions. The last range does not have its end yet.
    promoted: Vec<Range<usize>>,
}

impl<'a> Destinations<'a> {
    pub fn new(space: &'a Space, regions: &'a mut Regions, survivor_regions: usize) -> Self {
        let old = regions.open_old.map_or(0..0, |region| {
            let bounds = space.bounds(region);
            bounds.start + regions.all[region].used..bounds.end
        });
        Self { space, regions, promoted: vec![old.clone()], free: [0..0, old], survivor_regions_left: survivor_regions }
    }

    /// The address of `size` bytes that do not fit in `buffer`, which may be replaced.
    pub fn allocate(&mut self, generation: Generation, buffer: &mut Range<usize>, size: usize) -> Option<usize> {
        let is_last = self.is_last(generation, buffer);
        if self.free[generation as usize].len() + if is_last { buffer.len() } else { 0 } < size {
            self.open_region(generation)?;
        } else {
            self.take_back(generation, buffer);
        }
        let free = &mut self.free[generation as usize];
        let (address, refills) = (free.start, buffer.len() <= MOST_WASTE);
        let wanted = if refills { size + BUFFER_BYTES } else { size };
        free.start = (address + wanted).next_multiple_of(BLOCK_BYTES).min(free.end);
        if refills {
            *buffer = address + size..free.start;
        }
        Some(address)
    }

    /// Returns a buffer's free end to its region, if it was the last to be handed out, so that a lone worker leaves no
    /// gaps. The next allocation then shares a block with the buffer's objects, so no other worker may allocate while
    /// this one still copies.
    pub fn take_back(&mut self, generation: Generation, buffer: &mut Range<usize>) {
        if self.is_last(generation, buffer) {
            self.free[generation as usize].start = std::mem::take(buffer).start;
        }
    }

    /// As [`Self::take_back`], in whole blocks.
    pub fn retire(&mut self, generation: Generation, buffer: Range<usize>) {
        self.take_back(generation, &mut (buffer.start.next_multiple_of(BLOCK_BYTES)..buffer.end));
    }

    /// Answers the addresses at which objects have become old.
    pub fn finish(mut self) -> Vec<Range<usize>> {
        self.record_use(Generation::Young);
        self.regions.open_old = self.record_use(Generation::Old);
        self.promoted.retain(|range| !range.is_empty());
        self.promoted
    }

    fn is_last(&self, generation: Generation, buffer: &Range<usize>) -> bool {
        let free = &self.free[generation as usize];
        buffer.end == free.start && buffer.start / REGION_BYTES == free.end.wrapping_sub(1) / REGION_BYTES
    }

    fn open_region(&mut self, generation: Generation) -> Option<()> {
        if generation == Generation::Young {
            self.survivor_regions_left = self.survivor_regions_left.checked_sub(1)?;
        }
        let region = self.regions.find_free(self.space)?;
        self.record_use(generation);
        self.regions.occupy(
            self.space,
            region,
            if generation == Generation::Young { Kind::YOUNG } else { Kind::OLD },
            0,
        );
        self.free[generation as usize] = self.space.bounds(region);
        self.promoted.extend((generation == Generation::Old).then(|| self.space.bounds(region)));
        Some(())
    }

    /// Notes how full the region that is being filled is, and answers it.
    fn record_use(&mut self, generation: Generation) -> Option<usize> {
        let free = &self.free[generation as usize];
        let region = self.space.region_of(free.end.checked_sub(1)?);
        self.regions.set_used(region, REGION_BYTES - free.len());
        if generation == Generation::Old {
            self.promoted.last_mut()?.end = free.start;
        }
        Some(region)
    }
}
