//! The young collection, a parallel scavenge: survivors are copied depth first, to young regions or, when old enough,
//! to old ones.
//!
//! It cannot fail. A survivor that is pinned or finds no room is self-forwarded and stays where it is, and its region
//! becomes old. Afterwards, every old slot that refers to a young object has a dirty card.

mod destinations;
mod evacuator;

use layout::MarkWord;
use parking_lot::Mutex;

use self::destinations::Destinations;
use self::evacuator::{Batch, Evacuator};
use crate::references::{self, Discoverer, SoftRule};
use crate::regions::Regions;
use crate::space::{Kind, Space};
use crate::tracing::{self, Tracer};
use crate::workers::Workers;
use crate::{RawObject, Roots};

/// When survivors become old.
#[derive(Clone, Copy)]
pub struct Tenuring {
    pub age: u32,
    /// How many regions younger survivors may fill.
    pub survivor_regions: usize,
}

#[derive(Default)]
pub struct YoungReport {
    /// The bytes that were copied and stay young, by their age before this collection.
    pub bytes_by_age: [usize; MarkWord::MAX_AGE as usize + 1],
    /// The bytes that were copied to old regions, by the same age.
    pub promoted_by_age: [usize; MarkWord::MAX_AGE as usize + 1],
    pub ran_out_of_regions: bool,
}

impl YoungReport {
    /// The share of the copied bytes that had never been copied before.
    pub fn fresh_share(&self) -> f64 {
        let all: usize = self.bytes_by_age.iter().chain(&self.promoted_by_age).sum();
        (self.bytes_by_age[0] + self.promoted_by_age[0] + 1) as f64 / (all + 1) as f64
    }

    fn add(&mut self, other: &Self) {
        for age in 0..self.bytes_by_age.len() {
            self.bytes_by_age[age] += other.bytes_by_age[age];
            self.promoted_by_age[age] += other.promoted_by_age[age];
        }
        self.ran_out_of_regions |= other.ran_out_of_regions;
    }
}

pub fn collect(
    space: &Space,
    regions: &mut Regions,
    workers: &Workers,
    roots: &mut dyn Roots,
    pending: &mut RawObject,
    tenuring: Tenuring,
    soft: SoftRule,
) -> YoungReport {
    let (dirty, open_old) = (take_dirty_regions(space, regions), regions.open_old);
    let condemned = condemn(space, regions);
    let destinations = Mutex::new(Destinations::new(space, regions, tenuring.survivor_regions));
    let mut leader = Evacuator::new(space, &destinations, tenuring.age, soft);
    for (region, first) in dirty {
        // Promotion adds objects and dirty cards to the open region, so it is scanned before any is copied.
        if Some(region) == open_old {
            leader.unpack(Batch::Cards { region, first });
        } else {
            leader.work().batches.push(Batch::Cards { region, first });
        }
    }
    *pending = leader.evacuate_root(*pending);
    roots.strong(true, &mut |root| *root = leader.evacuate_root(*root));

    let drain = |leader: &mut Evacuator| {
        let new_helper = leader.helper_maker();
        tracing::drain(leader, workers, new_helper).into_iter().for_each(|helper| leader.absorb(helper));
    };
    drain(&mut leader);
    references::process(&mut leader, pending, drain);
    drain(&mut leader);
    roots.weak(true, &mut |root| *root = leader.survivor(*root).unwrap_or(RawObject::NULL));

    let report = leader.finish();
    destinations.into_inner().finish();
    condemned.into_iter().for_each(|region| settle(space, regions, region));
    report
}

/// The old regions that have dirty cards, each with the region in which its first object starts.
fn take_dirty_regions(space: &Space, regions: &Regions) -> Vec<(usize, usize)> {
    let dirty = space.cards.take_dirty_regions(regions.all.len()).map(|region| (region, regions.first_of(region)));
    dirty.filter(|&(_, first)| matches!(space.kind(first), Kind::OLD | Kind::OLD_LARGE)).collect()
}

fn condemn(space: &Space, regions: &mut Regions) -> Vec<usize> {
    let young = std::mem::take(&mut regions.young);
    for &region in &young {
        let kind = match space.kind(region) {
            Kind::YOUNG_LARGE => Kind::CONDEMNED_LARGE,
            _ if regions.all[region].pins > 0 => Kind::RETAINED,
            _ => Kind::CONDEMNED,
        };
        space.set_kind(region, kind);
    }
    young
}

fn settle(space: &Space, regions: &mut Regions, condemned: usize) {
    match space.kind(condemned) {
        Kind::CONDEMNED | Kind::CONDEMNED_LARGE => regions.release(space, condemned),
        Kind::YOUNG_LARGE => regions.young.push(condemned),
        Kind::RETAINED => {
            // Its cards are all dirty, as it was young. The next collection finds out which need to be.
            space.set_kind(condemned, Kind::OLD);
            space.cards.dirty_summary(space.bounds(condemned).start);
        }
        _ => {}
    }
}
