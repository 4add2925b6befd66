//! The planning phase: decides which regions stay in place, and gives each block of the others its new address.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::blocks::{BlockTable, blocks_of};
use super::marking::{ZoneSummary, Zones};
use crate::RawObject;
use crate::region_size::REGION_BYTES;
use crate::regions::Regions;
use crate::space::{Kind, Space};
use crate::workers::Workers;

/// A region with this many live bytes is not worth sliding.
const DENSE_BYTES: usize = REGION_BYTES - REGION_BYTES / 16;

/// A region in use after the collection.
pub struct Placed {
    pub region: usize,
    pub kind: Kind,
    pub used: usize,
}

pub struct Plan<'a> {
    space: &'a Space,
    pub blocks: &'a BlockTable,
    /// For each region, whether its objects stay where they are.
    pub stays: Vec<bool>,
    /// The zones of the objects that do not.
    pub moving: Zones,
    pub result: Vec<Placed>,
    /// The garbage between the objects that stay.
    pub dead_bytes: usize,
    /// The entry of `result` that is being filled.
    pub open: Option<usize>,
    /// No region below this is left as a destination.
    next_destination: usize,
}

impl<'a> Plan<'a> {
    pub fn new(
        space: &'a Space,
        regions: &Regions,
        blocks: &'a BlockTable,
        summary: &ZoneSummary,
        workers: &Workers,
        sources: &[usize],
        compacts_all: bool,
    ) -> Self {
        let survivors = sources.iter().filter(|&&region| summary.has_survivors(region));
        let survivors: Vec<_> = survivors.map(|&region| (region, AtomicUsize::new(0))).collect();
        workers.for_each(&survivors, |(), (region, live)| {
            live.store(blocks_of(space, *region).map(|block| blocks.live_bytes(block)).sum(), Relaxed);
        });

        let stays = vec![false; regions.all.len()];
        let mut plan = Self {
            space,
            blocks,
            stays,
            moving: 0,
            result: Vec::new(),
            dead_bytes: 0,
            open: None,
            next_destination: 0,
        };
        for (region, live) in survivors {
            let (is_large, used) = (space.kind(region).starts_large_object(), regions.all[region].used);
            let live = if is_large { used } else { live.into_inner() };
            if regions.all[region].pins > 0 || (!compacts_all && (is_large || live >= DENSE_BYTES)) {
                plan.dead_bytes += used - live;
                plan.stays[regions.span(region)].fill(true);
                plan.result.push(Placed { region, kind: if is_large { Kind::OLD_LARGE } else { Kind::OLD }, used });
                continue;
            }
            plan.moving |= summary.zone_of(space.bounds(region).start);
            if is_large {
                let destination = plan.claim(regions.span(region).len());
                blocks.set_destination(space.bounds(region).start, space.bounds(destination).start);
                plan.result.push(Placed { region: destination, kind: Kind::OLD_LARGE, used });
            } else {
                blocks_of(space, region).for_each(|block| plan.place(block));
            }
        }
        plan
    }

    #[inline(always)]
    pub fn forward(&self, object: RawObject) -> RawObject {
        if object.is_null() || self.stays[self.space.region_of(object.0)] {
            object
        } else {
            self.blocks.destination(object)
        }
    }

    /// The next `count` adjacent regions that nothing stays in. At worst these are the source's own.
    fn claim(&mut self, count: usize) -> usize {
        while let Some(taken) = self.stays[self.next_destination..][..count].iter().rposition(|&stays| stays) {
            self.next_destination += taken + 1;
        }
        self.next_destination += count;
        self.next_destination - count
    }

    fn place(&mut self, block: usize) {
        let bytes = self.blocks.live_bytes(block);
        if bytes == 0 {
            return;
        }
        let open = self.open.filter(|&open| self.result[open].used + bytes <= REGION_BYTES).unwrap_or_else(|| {
            let region = self.claim(1);
            self.result.push(Placed { region, kind: Kind::OLD, used: 0 });
            self.result.len() - 1
        });
        self.open = Some(open);
        let placed = &mut self.result[open];
        self.blocks.set_destination(block, self.space.bounds(placed.region).start + placed.used);
        placed.used += bytes;
    }
}
