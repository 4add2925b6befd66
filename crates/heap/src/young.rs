//! The young collection: survivors are copied depth first, to young regions or, when old enough, to old ones.
//!
//! It cannot fail. A survivor that is pinned or finds no room stays where it is, and its region becomes old. Updating a
//! slot twice is harmless. Afterwards, an old slot that refers to a young object has a dirty card.

use std::ops::Range;

use layout::MarkWord;

use crate::references::{self, Discovered, Tracer};
use crate::regions::Regions;
use crate::scan::{Slot, SlotVisitor, View};
use crate::space::{Kind, REGION_BYTES, Space};
use crate::{RawObject, Roots};

/// The elements of a longer array are saved at once, so that the stack of slots stays small.
const MOST_DEFERRED_SLOTS: u32 = 1 << 12;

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
    pub survivor_regions: usize,
    pub ran_out_of_regions: bool,
}

impl YoungReport {
    /// The share of the copied bytes that had never been copied before.
    pub fn fresh_share(&self) -> f64 {
        let all: usize = self.bytes_by_age.iter().chain(&self.promoted_by_age).sum();
        (self.bytes_by_age[0] + self.promoted_by_age[0] + 1) as f64 / (all + 1) as f64
    }
}

pub fn collect(
    space: &Space,
    regions: &mut Regions,
    roots: &mut dyn Roots,
    pending: &mut RawObject,
    tenuring: Tenuring,
    clear_soft: bool,
) -> YoungReport {
    let old = regions.open_old.map_or(0..0, |region| {
        let bounds = space.bounds(region);
        bounds.start + regions.all[region].used..bounds.end
    });
    let mut evacuator = Evacuator {
        space,
        regions,
        tenuring,
        young: 0..0,
        old,
        unscanned: Vec::new(),
        deferred: Vec::new(),
        discovered: Discovered::new(clear_soft),
        report: YoungReport::default(),
    };
    let condemned = evacuator.condemn();
    evacuator.scan_dirty_cards();
    *pending = evacuator.evacuate(*pending);
    roots.strong(true, &mut |root| *root = evacuator.evacuate(*root));
    evacuator.drain();
    references::process(&mut evacuator, pending);
    roots.weak(true, &mut |root| *root = evacuator.survivor(*root).unwrap_or(RawObject::NULL));
    evacuator.finish(&condemned)
}

struct Evacuator<'a> {
    space: &'a Space,
    regions: &'a mut Regions,
    tenuring: Tenuring,
    /// The free ends of the regions that are being filled.
    young: Range<usize>,
    old: Range<usize>,
    /// Survivors, at their new addresses, whose slots are still to be updated.
    unscanned: Vec<RawObject>,
    /// Slots of survivors whose targets are still to be saved, the next one last.
    deferred: Vec<Slot>,
    discovered: Discovered,
    report: YoungReport,
}

/// Updates slots at once, and keeps their cards right.
struct Update<'e, 'a>(&'e mut Evacuator<'a>);

impl SlotVisitor for Update<'_, '_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        let (space, target) = (self.0.space, slot.get());
        let kind = space.kind_of(target);
        if kind.is_being_collected() {
            slot.set(self.0.save(target, kind));
        }
        remember(space, slot);
    }
}

/// Leaves for later the slots whose targets must be loaded.
struct Defer<'e, 'a>(&'e mut Evacuator<'a>);

impl SlotVisitor for Defer<'_, '_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        if self.0.space.kind_of(slot.get()).is_being_collected() {
            slot.prefetch();
            self.0.deferred.push(slot);
        } else {
            remember(self.0.space, slot);
        }
    }
}

/// The cards of a young region are dirty already.
#[inline(always)]
fn remember(space: &Space, slot: Slot) {
    if space.kind_of(RawObject(slot.address())) != Kind::YOUNG && space.kind_of(slot.get()).is_young() {
        space.cards.dirty(slot.address());
    }
}

impl Evacuator<'_> {
    fn condemn(&mut self) -> Vec<usize> {
        let young: Vec<_> = (0..self.regions.all.len()).filter(|&region| self.space.kind(region).is_young()).collect();
        for &region in &young {
            match self.space.kind(region) {
                Kind::YOUNG_LARGE => self.space.set_kind(region, Kind::CONDEMNED_LARGE),
                _ if self.regions.all[region].pins > 0 => self.promote_in_place(region, Kind::RETAINED),
                _ => self.space.set_kind(region, Kind::CONDEMNED),
            }
        }
        young
    }

    fn promote_in_place(&mut self, first: usize, kind: Kind) {
        self.space.set_kind(first, kind);
        self.regions.span(first).for_each(|region| self.space.cards.reset(self.space.bounds(region), false));
    }

    /// The referent of an old `Reference` counts as strong here, as the reference itself may be dead.
    fn scan_dirty_cards(&mut self) {
        let space = self.space;
        for first in 0..self.regions.all.len() {
            let kind = space.kind(first);
            if kind != Kind::OLD && kind != Kind::OLD_LARGE {
                continue;
            }
            let start = space.bounds(first).start;
            // The last object that starts below `searched`.
            let (mut before, mut searched) = ((kind == Kind::OLD_LARGE).then_some(RawObject(start)), start);
            for region in self.regions.span(first) {
                space.cards.take_dirty(space.bounds(region), |dirty| {
                    let mut inside = 0..0;
                    if kind == Kind::OLD {
                        before = space.starts.last_in(searched..dirty.start).or(before);
                        (searched, inside) = (dirty.start, dirty.clone());
                    }
                    for object in before.into_iter().chain(space.starts.in_range(inside)) {
                        // SAFETY: an old object starts there.
                        unsafe { View::new(object, space.model) }.slots_within(&dirty, &mut Update(self));
                    }
                });
            }
        }
    }

    fn evacuate(&mut self, object: RawObject) -> RawObject {
        let kind = self.space.kind_of(object);
        if kind.is_being_collected() { self.save(object, kind) } else { object }
    }

    /// Makes an object of a collected region survive, and answers its new address.
    #[inline(always)]
    fn save(&mut self, object: RawObject, kind: Kind) -> RawObject {
        // SAFETY: a root or a slot referred to it.
        let mark = unsafe { object.mark() };
        if let Some(address) = mark.forwardee() {
            return RawObject(address);
        }
        // SAFETY: it is not forwarded.
        let view = unsafe { View::new(object, self.space.model) };
        if kind == Kind::CONDEMNED {
            let size = view.size();
            if let Some(address) = self.allocate(size, mark.age()) {
                // SAFETY: the destination was just allocated.
                let copy = unsafe { view.copy_to(address, size) };
                copy.set_mark(mark.aged());
                view.set_mark(MarkWord::forwarding_to(address));
                self.unscanned.push(copy.object);
                return copy.object;
            }
        }
        self.keep_in_place(view, mark, kind);
        object
    }

    #[cold]
    fn keep_in_place(&mut self, view: View, mark: MarkWord, kind: Kind) {
        let region = self.space.region_of(view.object.0);
        match kind {
            // It costs nothing to keep young, and then nothing to free.
            Kind::CONDEMNED_LARGE if view.is_primitive_array() && mark.age() < MarkWord::MAX_AGE => {
                view.set_mark(mark.aged());
                return self.space.set_kind(region, Kind::YOUNG_LARGE);
            }
            Kind::CONDEMNED_LARGE => self.promote_in_place(region, Kind::OLD_LARGE),
            Kind::CONDEMNED => self.promote_in_place(region, Kind::RETAINED),
            _ => {}
        }
        if self.space.starts.insert(view.object) {
            self.unscanned.push(view.object);
        }
    }

    #[inline(always)]
    fn allocate(&mut self, size: usize, age: u32) -> Option<usize> {
        if age < self.tenuring.age && (self.young.end - self.young.start >= size || self.refill_young()) {
            self.report.bytes_by_age[age as usize] += size;
            self.young.start += size;
            return Some(self.young.start - size);
        }
        if self.old.end - self.old.start < size {
            self.old = self.replace_buffer(self.old.clone(), Kind::OLD)?;
        }
        self.space.starts.insert(RawObject(self.old.start));
        self.report.promoted_by_age[age as usize] += size;
        self.old.start += size;
        Some(self.old.start - size)
    }

    #[cold]
    fn refill_young(&mut self) -> bool {
        if self.report.survivor_regions < self.tenuring.survivor_regions
            && let Some(buffer) = self.replace_buffer(self.young.clone(), Kind::YOUNG)
        {
            self.young = buffer;
            self.report.survivor_regions += 1;
            return true;
        }
        self.tenuring.age = 0;
        false
    }

    #[cold]
    fn replace_buffer(&mut self, full: Range<usize>, kind: Kind) -> Option<Range<usize>> {
        let Some(region) = self.regions.find_free(self.space, 1) else {
            self.report.ran_out_of_regions = true;
            return None;
        };
        self.record_use(full);
        self.regions.occupy(self.space, region, kind, 0);
        Some(self.space.bounds(region))
    }

    /// Notes how full the region of a buffer is, and answers the region.
    fn record_use(&mut self, buffer: Range<usize>) -> Option<usize> {
        let region = self.space.region_of(buffer.end.checked_sub(1)?);
        self.regions.all[region].used = REGION_BYTES - buffer.len();
        Some(region)
    }

    fn finish(mut self, condemned: &[usize]) -> YoungReport {
        self.record_use(self.young.clone());
        self.regions.open_old = self.record_use(self.old.clone());
        for &region in condemned {
            match self.space.kind(region) {
                Kind::CONDEMNED | Kind::CONDEMNED_LARGE => self.regions.release(self.space, region),
                Kind::RETAINED => self.space.set_kind(region, Kind::OLD),
                _ => {}
            }
        }
        self.report
    }
}

impl Tracer for Evacuator<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        if !self.space.kind_of(object).is_being_collected() || self.space.starts.contains(object) {
            return Some(object);
        }
        // SAFETY: condemned regions stay intact until the collection ends.
        unsafe { object.mark() }.forwardee().map(RawObject)
    }

    fn keep_alive(&mut self, slot: Slot) {
        Update(self).visit(slot);
    }

    /// Follows the first field first. That is the order in which most structures were allocated and will be walked.
    fn drain(&mut self) {
        let model = self.space.model;
        loop {
            if let Some(object) = self.unscanned.pop() {
                // SAFETY: it is a survivor at its final address.
                let (view, first) = (unsafe { View::new(object, model) }, self.deferred.len());
                if view.extra_slot_count() > MOST_DEFERRED_SLOTS {
                    view.strong_slots(&mut Update(self));
                } else {
                    view.strong_slots(&mut Defer(self));
                    self.deferred[first..].reverse();
                }
                if view.referent().is_some() {
                    references::discover(self, view);
                }
            } else if let Some(slot) = self.deferred.pop() {
                Update(self).visit(slot);
            } else {
                return;
            }
        }
    }
}
