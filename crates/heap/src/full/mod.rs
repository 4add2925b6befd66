//! The full collection: parallel mark-compact with sliding, in three phases (mark, plan, compact). Afterwards every
//! object is old.
//!
//! As in the Compressor algorithm, new addresses are computed from the mark bitmap and a table with an entry for each
//! 512-byte block. So headers stay intact and no free memory is needed. The objects that start in one block move
//! together, and never to a higher address.

mod blocks;
mod compaction;
mod marking;
mod plan;

pub use self::blocks::BlockTable;
use self::marking::ZoneSummary;
use self::plan::Plan;
use crate::references::SoftRule;
use crate::regions::Regions;
use crate::space::{Kind, Space};
use crate::workers::Workers;
use crate::{RawObject, Roots};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FullOptions {
    pub soft: SoftRule,
    /// Also moves dense regions and large objects, to leave as much adjacent free memory as possible.
    pub compacts_all: bool,
}

pub fn collect(
    space: &Space,
    regions: &mut Regions,
    blocks: &mut BlockTable,
    workers: &Workers,
    roots: &mut dyn Roots,
    pending: &mut RawObject,
    options: FullOptions,
) {
    let occupied = |&region: &usize| !matches!(space.kind(region), Kind::FREE | Kind::LARGE_TAIL);
    let sources: Vec<_> = (0..regions.all.len()).filter(occupied).collect();
    blocks.prepare(regions.used_bytes());

    let summary = ZoneSummary::new(space, regions.all.len());
    marking::mark(space, blocks, &summary, workers, roots, pending, options.soft);

    let plan = Plan::new(space, regions, blocks, &summary, workers, &sources, options.compacts_all);
    *pending = plan.forward(*pending);
    roots.strong(false, &mut |root| *root = plan.forward(*root));
    roots.weak(false, &mut |root| *root = blocks.survivor(*root).map_or(RawObject::NULL, |live| plan.forward(live)));
    compaction::compact(space, regions, &plan, &summary, workers, &sources);

    regions.young.clear();
    sources.iter().for_each(|&region| regions.release(space, region));
    plan.result.iter().for_each(|placed| regions.occupy(space, placed.region, placed.kind, placed.used));
    regions.open_old = plan.open.map(|open| plan.result[open].region).filter(|&open| open != space.reserve_region());
    regions.dead_bytes = plan.dead_bytes;
    blocks.reset();
}
