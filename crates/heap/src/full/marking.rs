//! Parallel marking. While workers run, nothing in the heap changes.
//!
//! It uses edge-order enqueuing with a prefetch buffer: an object is pushed without reading it or its mark bit, and
//! both are prefetched a few steps before its turn.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use layout::ObjectModel;
use vmdata::LowAddress;

use super::BlockTable;
use crate::references::{self, Discovered, Discoverer, SoftRule};
use crate::region_size::REGION_BYTES;
use crate::scan::{Part, Slot, SlotVisitor, View, prefetch_object, specialized};
use crate::space::Space;
use crate::tracing::{self, Tracer, Work};
use crate::workers::Workers;
use crate::{Marking, RawObject, Roots};

const PREFETCH_DISTANCE: usize = 16;

/// A set of *zones*, the 64 equal parts of the heap that is in use.
pub type Zones = u64;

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

    #[inline(always)]
    fn add(&self, region: usize, zones: Zones) {
        if zones & !self.zones(region) != 0 {
            self.regions[region].fetch_or(zones, Relaxed);
        }
    }
}

pub fn mark(
    space: &Space,
    blocks: &BlockTable,
    summary: &ZoneSummary,
    workers: &Workers,
    roots: &mut dyn Roots,
    pending: &mut RawObject,
    soft: SoftRule,
) {
    let new_marker = |discovered| Marker {
        space,
        blocks,
        summary,
        work: Work::default(),
        last_mirror: LowAddress::NULL,
        discovered,
    };
    let mut leader = new_marker(Discovered::new(soft));
    leader.mark(*pending);
    roots.start_marking(&mut |root| leader.mark(root));
    let mut drain = |leader: &mut _| drain(leader, workers, roots, &new_marker);
    drain(&mut leader);
    references::process(&mut leader, pending, drain);
    roots.finish_marking();
}

fn drain<'a>(
    leader: &mut Marker<'a>,
    workers: &Workers,
    roots: &mut dyn Roots,
    new_marker: &(impl Fn(Discovered) -> Marker<'a> + Sync),
) {
    let rules = leader.discovered.rules;
    loop {
        for helper in tracing::drain(leader, workers, || new_marker(Discovered::under(rules))) {
            leader.discovered.absorb(helper.discovered);
        }
        roots.continue_marking(leader);
        if leader.work.is_empty() {
            return;
        }
    }
}

struct Marker<'a> {
    space: &'a Space,
    blocks: &'a BlockTable,
    summary: &'a ZoneSummary,
    /// The items are objects that may be marked already.
    work: Work<RawObject, Part>,
    last_mirror: LowAddress,
    discovered: Discovered,
}

/// Queues the targets of one object's slots.
struct Targets<'a> {
    queue: &'a mut Vec<RawObject>,
    summary: &'a ZoneSummary,
    zones: Zones,
}

impl SlotVisitor for Targets<'_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        let target = slot.get();
        if !target.is_null() {
            self.zones |= self.summary.zone_of(target.0);
            self.queue.push(target);
        }
    }
}

impl Marker<'_> {
    #[inline(always)]
    fn reach_next<const SHARED: bool>(&mut self, steps: usize, model: ObjectModel) {
        let mut ring = [RawObject::NULL; PREFETCH_DISTANCE];
        let (mut entered, mut done) = (0, 0);
        while done < steps {
            while entered - done < PREFETCH_DISTANCE
                && let Some(object) = self.work.items.pop()
            {
                prefetch_object(object);
                self.blocks.prefetch(object);
                ring[entered % PREFETCH_DISTANCE] = object;
                entered += 1;
            }
            if entered == done {
                return;
            }
            self.reach::<SHARED>(ring[done % PREFETCH_DISTANCE], model);
            done += 1;
        }
        self.work.items.extend((done..entered).rev().map(|turn| ring[turn % PREFETCH_DISTANCE]));
    }

    #[inline(always)]
    fn reach<const SHARED: bool>(&mut self, object: RawObject, model: ObjectModel) {
        if self.blocks.is_marked(object) {
            return;
        }
        // SAFETY: a root or a slot referred to it.
        let view = unsafe { View::new(object, model) };
        if !self.blocks.mark::<SHARED>(object, view.size()) {
            return;
        }
        if view.class.mirror != self.last_mirror && !view.class.mirror.is_null() {
            self.last_mirror = view.class.mirror;
            // SAFETY: a class names a root slot there.
            self.mark(unsafe { self.last_mirror.as_ptr::<RawObject>().read() });
        }
        let mut targets = self.targets_of(object);
        if let Some(fields) = view.plain_fields() {
            fields.slots(&mut targets);
        } else if !view.is_primitive_array() {
            return self.scan_any(object);
        }
        let zones = targets.zones;
        self.summary.add(self.space.region_of(object.0), zones);
    }

    #[inline(never)]
    fn scan_any(&mut self, object: RawObject) {
        // SAFETY: it is marked.
        let view = unsafe { View::new(object, self.space.model) };
        if let Some(part) = view.as_long_part() {
            return self.work.batches.push(part);
        }
        let mut targets = self.targets_of(object);
        view.strong_slots(&mut targets);
        let mut zones = targets.zones;
        if view.referent().is_some() {
            // Reference processing may link it to any other `Reference` through `discovered`.
            zones = Zones::MAX;
            references::discover(self, view);
        }
        self.summary.add(self.space.region_of(object.0), zones);
    }

    #[inline(always)]
    fn targets_of(&mut self, object: RawObject) -> Targets<'_> {
        Targets { queue: &mut self.work.items, summary: self.summary, zones: self.summary.zone_of(object.0) }
    }
}

impl Tracer for Marker<'_> {
    type Item = RawObject;
    type Batch = Part;

    fn work(&mut self) -> &mut Work<RawObject, Part> {
        &mut self.work
    }

    fn advance<const SHARED: bool>(&mut self, steps: usize) {
        specialized(
            self.space.model,
            #[inline(always)]
            |model| self.reach_next::<SHARED>(steps, model),
        );
    }

    fn unpack(&mut self, mut part: Part) {
        self.work.batches.extend(std::iter::from_fn(|| part.split_off()));
        let object = part.view.object;
        let mut targets = self.targets_of(object);
        part.slots(&mut targets);
        let zones = targets.zones;
        self.summary.add(self.space.region_of(object.0), zones);
        self.work.items.reverse();
    }
}

impl Marking for Marker<'_> {
    fn is_marked(&self, object: RawObject) -> bool {
        self.blocks.is_marked(object)
    }

    #[inline]
    fn mark(&mut self, object: RawObject) {
        if !object.is_null() && !self.blocks.is_marked(object) {
            self.work.items.push(object);
        }
    }
}

impl Discoverer for Marker<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        self.blocks.survivor(object)
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.mark(slot.get());
    }
}
