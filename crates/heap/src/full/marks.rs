//! The marks of a full collection: live words in the block table, and a summary of what refers to where.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use layout::ObjectModel;

use super::BlockTable;
use crate::RawObject;
use crate::marking::{Marker, Marks, Zones};
use crate::region_size::REGION_BYTES;
use crate::space::Space;

/// A coarse points-to summary: for each region, the zones in which its live objects lie and to which they refer. If
/// nothing moves in any of those zones, compaction need not update the region's slots.
pub struct ZoneSummary {
    zone_shift: u32,
    regions: Vec<AtomicU64>,
}

impl ZoneSummary {
    pub fn new(space: &Space, regions: usize) -> Self {
        let zone_bytes = regions.div_ceil(Zones::BITS as usize).next_power_of_two() * REGION_BYTES;
        debug_assert!(space.memory.range().start.is_multiple_of(REGION_BYTES), "a region lies in one zone");
        Self { zone_shift: zone_bytes.ilog2(), regions: (0..regions).map(|_| AtomicU64::new(0)).collect() }
    }

    #[inline(always)]
    pub fn zone_of(&self, address: usize) -> Zones {
        1 << ((address >> self.zone_shift) % Zones::BITS as usize)
    }

    pub fn has_survivors(&self, region: usize) -> bool {
        self.zones(region) != 0
    }

    pub fn zones(&self, region: usize) -> Zones {
        self.regions[region].load(Relaxed)
    }
}

#[derive(Clone, Copy)]
pub struct FullMarks<'a> {
    pub space: &'a Space,
    pub blocks: &'a BlockTable,
    pub summary: &'a ZoneSummary,
}

impl Marks for FullMarks<'_> {
    type Source = Infallible;

    #[inline(always)]
    fn model(&self) -> ObjectModel {
        self.space.model
    }

    #[inline(always)]
    fn covers(&self, target: RawObject) -> bool {
        !target.is_null()
    }

    #[inline(always)]
    fn prefetch(&self, object: RawObject) {
        self.blocks.prefetch(object);
    }

    #[inline(always)]
    fn is_marked(&self, object: RawObject) -> bool {
        self.blocks.is_marked(object)
    }

    #[inline(always)]
    fn mark<const SHARED: bool>(&mut self, object: RawObject, size: usize) -> bool {
        self.blocks.mark::<SHARED>(object, size)
    }

    fn unpack(_: &mut Marker<Self>, source: Infallible) {
        match source {}
    }

    #[inline(always)]
    fn zone_of(&self, address: usize) -> Zones {
        self.summary.zone_of(address)
    }

    #[inline(always)]
    fn add_zones(&self, object: RawObject, zones: Zones) {
        let known = &self.summary.regions[self.space.region_of(object.0)];
        if zones & !known.load(Relaxed) != 0 {
            known.fetch_or(zones, Relaxed);
        }
    }
}
