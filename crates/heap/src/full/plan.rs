//! The planning phase: decides which regions stay in place, and gives each block of the others its new address.
//!
//! It is a parallel prefix sum. Workers sum up the live bytes within each region, one thread then assigns destinations to
//! whole regions, and workers turn the sums into addresses.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::blocks::{BlockTable, blocks_of};
use super::marks::ZoneSummary;
use crate::RawObject;
use crate::bitmap::BLOCK_BYTES;
use crate::marking::Zones;
use crate::region_size::{REGION_BYTES, regions_for};
use crate::regions::{Regions, SizedObject, pages_of};
use crate::space::{Kind, Space};
use crate::workers::Workers;

/// Regions that move or stay together: one of small objects, or a *chain* of those that large objects tie together.
pub struct Source {
    pub regions: Range<usize>,
    pub is_chain: bool,
    pub large: Vec<SizedObject>,
    live: AtomicUsize,
}

impl Source {
    /// With this many live bytes it is not worth sliding. The gaps between large objects can be used where they are.
    fn dense_bytes(&self) -> usize {
        if self.is_chain { self.regions.len() * REGION_BYTES / 2 } else { REGION_BYTES - REGION_BYTES / 16 }
    }
}

/// A region of small objects after the collection.
pub struct Placed {
    pub region: usize,
    pub used: usize,
    /// The garbage between objects that stay.
    pub dead: usize,
}

/// Where the blocks of a region go: to `rest` from the one with `split` live bytes before it, and until then to `first`.
struct Slide {
    region: usize,
    first: usize,
    split: usize,
    rest: usize,
}

pub struct Plan<'a> {
    space: &'a Space,
    pub blocks: &'a BlockTable,
    /// In address order.
    pub sources: Vec<Source>,
    /// For each region, whether its objects stay where they are.
    pub stays: Vec<bool>,
    /// The zones of the objects that do not.
    pub moving: Zones,
    pub small: Vec<Placed>,
    /// The entry of `small` that is being filled.
    pub open: Option<usize>,
    /// The large objects after the collection.
    pub large: Vec<SizedObject>,
    /// Where the last large object that moves will end, or zero.
    large_end: usize,
    /// No region below this is left as a destination.
    next_destination: usize,
}

impl<'a> Plan<'a> {
    /// The dead large objects are gone already.
    pub fn new(
        space: &'a Space,
        regions: &Regions,
        blocks: &'a BlockTable,
        summary: &ZoneSummary,
        workers: &Workers,
        compacts_all: bool,
    ) -> Self {
        let sources = sources(space, regions);
        workers.for_each(&sources, |(), Source { regions: Range { start, .. }, is_chain, large, live }| {
            if *is_chain {
                live.store(large.iter().map(|(_, size)| size).sum(), Relaxed);
            } else if summary.has_survivors(*start) {
                live.store(sum_up(space, blocks, *start), Relaxed);
            }
        });
        let (stays, small, large) = (vec![false; regions.all.len()], Vec::new(), Vec::new());
        let mut plan = Self {
            space,
            blocks,
            sources: Vec::new(),
            stays,
            moving: 0,
            small,
            open: None,
            large,
            large_end: 0,
            next_destination: 0,
        };
        let mut slides = Vec::new();
        for source in &sources {
            let (region, live, is_large) = (source.regions.start, source.live.load(Relaxed), source.is_chain);
            if live == 0 && !is_large {
                continue;
            }
            let is_pinned = source.regions.clone().any(|region| space.is_pinned(region));
            if is_pinned || !compacts_all && live >= source.dense_bytes() {
                let used = regions.all[region].used;
                plan.stays[source.regions.clone()].fill(true);
                plan.large.extend(&source.large);
                plan.small.extend((!is_large).then(|| Placed { region, used, dead: used - live }));
            } else if is_large {
                plan.moving |= source.large.iter().fold(0, |zones, (object, _)| zones | summary.zone_of(object.0));
                source.large.iter().for_each(|&(object, size)| plan.place_large(object, size));
            } else {
                plan.moving |= summary.zone_of(space.bounds(region).start);
                slides.push(plan.place(region, live));
            }
        }
        workers.for_each(&slides, |(), &Slide { region, first, split, rest }| {
            for block in blocks_of(space, region) {
                let before = blocks.destination(RawObject(block)).0;
                blocks.set_destination(block, if before < split { first + before } else { rest + before - split });
            }
        });
        Self { sources, ..plan }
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

    /// Fills the open region with as many blocks as fit, and opens another for the rest.
    fn place(&mut self, region: usize, live: usize) -> Slide {
        let (mut first, mut split) = (0, 0);
        if let Some(open) = self.open {
            let Placed { region: target, used, .. } = self.small[open];
            (first, split) =
                (self.space.bounds(target).start + used, self.most_within(region, live, REGION_BYTES - used));
            self.small[open].used += split;
        }
        let mut rest = 0;
        if split < live {
            let target = self.claim(1);
            (rest, self.open) = (self.space.bounds(target).start, Some(self.small.len()));
            self.small.push(Placed { region: target, used: live - split, dead: 0 });
        }
        Slide { region, first, split, rest }
    }

    /// The live bytes of the most blocks from the start of a region that fit in `room`.
    fn most_within(&self, region: usize, live: usize, room: usize) -> usize {
        if live <= room {
            return live;
        }
        let start = self.space.bounds(region).start;
        let before = |block: usize| self.blocks.destination(RawObject(start + block * BLOCK_BYTES)).0;
        let steps = (0..(REGION_BYTES / BLOCK_BYTES).ilog2()).rev().map(|bit| 1 << bit);
        before(steps.fold(0, |block, step| if before(block + step) <= room { block + step } else { block }))
    }

    /// Puts an object right after the last one, if the regions that follow that are still to be had.
    fn place_large(&mut self, object: RawObject, size: usize) {
        let (claimed_end, next) = (self.large_end.next_multiple_of(REGION_BYTES), self.next_destination);
        let more = regions_for((self.large_end + size).saturating_sub(claimed_end));
        let can_extend = || claimed_end == self.space.bounds(next).start && !self.stays[next..][..more].contains(&true);
        let destination = if more == 0 || can_extend() {
            self.next_destination += more;
            RawObject(self.large_end)
        } else {
            let first = self.claim(regions_for(size));
            RawObject(self.space.bounds(first).start)
        };
        self.large_end = pages_of(destination, size).end;
        self.blocks.set_destination(object.0, destination.0);
        self.large.push((destination, size));
    }
}

fn sources(space: &Space, regions: &Regions) -> Vec<Source> {
    let source = |regions, is_chain| Source { regions, is_chain, large: Vec::new(), live: AtomicUsize::new(0) };
    let mut sources: Vec<Source> = Vec::new();
    for (pages, object) in regions.large.runs() {
        let own = space.region_of(pages.start)..space.region_of(pages.end - 1) + 1;
        if sources.last().is_none_or(|chain| chain.regions.end <= own.start) {
            sources.push(source(own.clone(), true));
        }
        let chain = sources.last_mut().expect("there is one by now");
        chain.regions.end = own.end;
        chain.large.extend(object);
    }
    let small = regions.of_kind(space, Kind::OLD).chain(regions.of_kind(space, Kind::YOUNG));
    sources.extend(small.map(|region| source(region..region + 1, false)));
    sources.sort_by_key(|source| source.regions.start);
    sources
}

/// Gives each block the live bytes before it in its region as its destination, and answers their total.
fn sum_up(space: &Space, blocks: &BlockTable, region: usize) -> usize {
    blocks_of(space, region).fold(0, |before, block| {
        let live = blocks.live_bytes(block);
        blocks.set_destination(block, before);
        before + live
    })
}
