//! The full collection: parallel mark-compact with sliding, in three phases (mark, plan, compact). Afterwards every
//! object is old.
//!
//! As in the Compressor algorithm, new addresses are computed from the mark bitmap and a table with an entry for each
//! 512-byte block. So headers stay intact and no free memory is needed. The objects that start in one block move
//! together, and never to a higher address.

mod blocks;
mod compaction;
mod marks;
mod plan;

pub use self::blocks::BlockTable;
use self::marks::{FullMarks, ZoneSummary};
use self::plan::Plan;
use crate::RawObject;
use crate::marking::{Agenda, Marker};
use crate::pause::Pause;
use crate::references::SoftRule;
use crate::roots::RootParts;
use crate::space::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FullOptions {
    pub soft: SoftRule,
    /// Also moves dense regions and large objects, to leave as much adjacent free memory as possible.
    pub compacts_all: bool,
}

pub fn collect(pause: Pause, blocks: &mut BlockTable, options: FullOptions) {
    let Pause { space, regions, workers, roots, pending } = pause;
    if options.compacts_all {
        regions.revoke_leases(space);
    }
    blocks.prepare(regions.used_bytes());
    let summary = ZoneSummary::new(space, regions.all.len());
    let mut marker = Marker::new(FullMarks { space, blocks, summary: &summary }, Agenda::new(options.soft));
    marker.start(workers, roots, *pending);
    marker.finish(workers, roots, pending, &|| false);
    regions.large.young.clear();
    regions.sweep_large(space, |object| blocks.is_marked(object));

    let plan = Plan::new(space, regions, blocks, &summary, workers, options.compacts_all);
    *pending = plan.forward(*pending);
    let RootParts { strong, weak } = roots.parts(false);
    // Only weak slots can hold unmarked objects by now.
    let update =
        |root: RawObject| if root.is_null() || !blocks.is_marked(root) { RawObject::NULL } else { plan.forward(root) };
    workers.consume(strong.into_iter().chain(weak).collect(), |part| part(&mut |root| *root = update(*root)));
    regions.large.all().for_each(|(object, _)| space.starts().remove(object));
    compaction::compact(space, regions, &plan, &summary, workers);

    regions.young.clear();
    regions.large.all().collect::<Vec<_>>().into_iter().for_each(|(object, _)| regions.release_large(space, object));
    let small = (0..regions.all.len()).filter(|&region| matches!(space.kind(region), Kind::OLD | Kind::YOUNG));
    small.for_each(|region| regions.release(space, region));
    for placed in &plan.small {
        regions.occupy(space, placed.region, Kind::OLD, placed.used);
        regions.set_dead(placed.region, placed.dead);
    }
    for &(object, size) in &plan.large {
        regions.take_pages(space, object, size, false);
        regions.add_large(space, object, size, false);
    }
    regions.open_old = plan.open.map(|open| plan.small[open].region).filter(|&open| open != space.reserve_region());
    blocks.reset();
}
