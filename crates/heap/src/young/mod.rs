//! The young collection, a parallel scavenge: survivors are copied depth first, to young regions or, when old enough,
//! to old ones. A *mixed* collection is a young one that evacuates some old regions too.
//!
//! It cannot fail. A survivor that is pinned or finds no room is self-forwarded and stays where it is, and its region
//! becomes old. Afterwards, every old slot that refers to a young object has a dirty card.

mod destinations;
mod evacuator;
mod report;

use parking_lot::Mutex;

use self::destinations::Destinations;
use self::evacuator::{Batch, Evacuator};
pub use self::report::YoungReport;
use crate::RawObject;
use crate::card_log::CardLog;
use crate::pause::Pause;
use crate::references::{self, Discoverer, SoftRule};
use crate::regions::Regions;
use crate::roots::RootParts;
use crate::scan::View;
use crate::space::{Kind, Space};
use crate::tracing::{self, Tracer};

/// When survivors become old.
#[derive(Clone, Copy)]
pub struct Tenuring {
    pub age: u32,
    /// How many regions younger survivors may fill.
    pub survivor_regions: usize,
}

impl Tenuring {
    /// Leaves no object young.
    pub const ALL: Self = Self { age: 0, survivor_regions: 0 };
}

#[derive(Clone, Copy)]
pub struct YoungOptions<'a> {
    pub tenuring: Tenuring,
    pub soft: SoftRule,
    /// The old regions to evacuate. Every slot of another old region that refers into them has a dirty card.
    pub old_regions: &'a [usize],
    /// Gets the dirty cards, before they are cleaned.
    pub log: Option<&'a CardLog>,
}

pub fn collect(pause: Pause, options: YoungOptions) -> YoungReport {
    let Pause { space, regions, workers, roots, pending } = pause;
    let RootParts { strong, weak } = roots.parts(options.old_regions.is_empty());
    let (dirty, open_old) = (take_dirty_cards(space, regions, options.old_regions), regions.open_old);
    let (condemned, large) = condemn(space, regions, options.old_regions);
    let destinations = Mutex::new(Destinations::new(space, regions, options.tenuring.survivor_regions));
    let mut leader = Evacuator::new(space, &destinations, options);
    for (region, cards) in dirty {
        // Promotion adds objects and dirty cards to the open region, so it is scanned before any is copied.
        if Some(region) == open_old { leader.unpack::<false>(cards) } else { leader.work().batches.push(cards) }
    }
    *pending = leader.evacuate_root::<false>(*pending);
    leader.work().batches.extend(strong.into_iter().map(Batch::Roots));

    let drain = |leader: &mut Evacuator| {
        let new_helper = leader.helper_maker();
        tracing::drain(leader, workers, &|| false, new_helper).into_iter().for_each(|helper| leader.absorb(helper));
    };
    drain(&mut leader);
    references::clear_weak(&mut leader, workers, pending);
    drain(&mut leader);
    references::clear_phantom(&mut leader, workers, pending);
    references::sweep_weak_roots(&leader.survivors(), workers, weak);

    let (mut report, still_young) = leader.finish();
    report.promoted.extend(destinations.into_inner().finish());
    condemned.into_iter().for_each(|region| settle(space, regions, region, &mut report));
    settle_large(space, regions, &large, still_young);
    report
}

/// The dirty cards of the old objects that stay where they are, by region.
fn take_dirty_cards<'a>(space: &Space, regions: &Regions, evacuated: &[usize]) -> Vec<(usize, Batch<'a>)> {
    let mut batches = Vec::new();
    for region in space.cards.take_dirty_regions(regions.all.len()) {
        if space.kind(region) == Kind::OLD && !evacuated.contains(&region) {
            batches.push((region, Batch::Cards { pages: space.bounds(region), large: None }));
        } else if space.kind(region) == Kind::LARGE {
            // SAFETY: an old object starts there.
            let view = |object| unsafe { View::new(object, space.model) };
            let old = regions.large.within(space.bounds(region)).filter(|&(it, _)| space.starts().contains(it));
            batches.extend(old.map(|(object, pages)| (region, Batch::Cards { pages, large: Some(view(object)) })));
        }
    }
    batches
}

/// Answers the regions of small objects, and the young large objects.
fn condemn(space: &Space, regions: &mut Regions, old: &[usize]) -> (Vec<usize>, Vec<RawObject>) {
    let (mut small, large) = (std::mem::take(&mut regions.young), std::mem::take(&mut regions.large.young));
    let set_kind = |region, kind| space.set_kind(region, if space.is_pinned(region) { Kind::RETAINED } else { kind });
    small.iter().for_each(|&region| set_kind(region, Kind::CONDEMNED));
    for &region in old {
        // From here on it is like a young one.
        space.starts().clear(space.bounds(region));
        space.cards.reset(space.bounds(region), true);
        set_kind(region, Kind::CONDEMNED_OLD);
    }
    small.extend(old);
    large.iter().for_each(|object| space.set_kind(space.region_of(object.0), Kind::CONDEMNED_LARGE));
    (small, large)
}

fn settle(space: &Space, regions: &mut Regions, condemned: usize, report: &mut YoungReport) {
    if space.kind(condemned) != Kind::RETAINED {
        return regions.release(space, condemned);
    }
    // Its cards are all dirty. The next collection finds out which need to be.
    space.set_kind(condemned, Kind::OLD);
    space.cards.dirty_summary(space.bounds(condemned).start);
    report.promoted.push(space.bounds(condemned));
}

fn settle_large(space: &Space, regions: &mut Regions, condemned: &[RawObject], mut still_young: Vec<RawObject>) {
    condemned.iter().for_each(|object| space.set_kind(space.region_of(object.0), Kind::LARGE));
    still_young.sort_unstable();
    let is_dead =
        |object: &&RawObject| !space.starts().contains(**object) && still_young.binary_search(object).is_err();
    condemned.iter().filter(is_dead).for_each(|&object| regions.release_large(space, object));
    regions.large.young = still_young;
}
