//! Parallel marking, for full collections and for concurrent cycles. They differ in their [`Marks`].
//!
//! It uses edge-order enqueuing with a prefetch buffer: an object is pushed without reading it or its mark bit, and
//! both are prefetched a few steps before its turn.

use std::collections::HashSet;
use std::ops::Range;

use layout::ObjectModel;
use parking_lot::Mutex;
use vmdata::LowAddress;

use crate::references::{self, Discovered, Discoverer, SoftRule, Survivors};
use crate::scan::{Part, Slot, SlotVisitor, View, mirror_in, prefetch_object, specialized};
use crate::tracing::{self, Tracer, Work};
use crate::workers::{Stop, Workers};
use crate::{Marking, RawObject, Roots};

const PREFETCH_DISTANCE: usize = 16;

/// A set of *zones*, the 64 equal parts of the heap that is in use.
pub type Zones = u64;

/// Where a marker keeps its results. Each worker has its own copy.
pub trait Marks: Clone + Send + Sync {
    /// More work than objects and their parts.
    type Source: Send;

    fn model(&self) -> ObjectModel;

    /// Whether this marking decides the fate of `target`. False for null.
    fn covers(&self, target: RawObject) -> bool;

    fn prefetch(&self, object: RawObject);

    fn is_marked(&self, object: RawObject) -> bool;

    /// Marks an object that was seen unmarked, and says whether this call was the one to do it. Unless `SHARED`, no other
    /// worker is running.
    fn mark<const SHARED: bool>(&mut self, object: RawObject, size: usize) -> bool;

    fn unpack(marker: &mut Marker<Self>, source: Self::Source);

    fn zone_of(&self, _address: usize) -> Zones {
        0
    }

    /// Notes that `object` lies in or refers to these zones.
    fn add_zones(&self, _object: RawObject, _zones: Zones) {}
}

pub enum Batch<S> {
    Slots(Part),
    Source(S),
}

/// What a marker has yet to do.
pub struct Agenda<S> {
    /// The items are objects that may be marked already.
    pub work: Work<RawObject, Batch<S>>,
    pub discovered: Discovered,
    /// The root slots of the mirrors that were young when an instance was marked. No card leads back to them.
    young_mirrors: HashSet<LowAddress>,
}

impl<S> Agenda<S> {
    pub fn new(soft: SoftRule) -> Self {
        Self { work: Work::default(), discovered: Discovered::new(soft), young_mirrors: HashSet::new() }
    }

    pub fn add(&mut self, sources: impl IntoIterator<Item = S>) {
        self.work.batches.extend(sources.into_iter().map(Batch::Source));
    }
}

pub struct Marker<M: Marks> {
    pub marks: M,
    pub agenda: Agenda<M::Source>,
    last_mirror: LowAddress,
}

/// Queues the targets of one object's slots.
struct Targets<'a, M> {
    queue: &'a mut Vec<RawObject>,
    marks: &'a M,
    zones: Zones,
}

impl<M: Marks> SlotVisitor for Targets<'_, M> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        let target = slot.get();
        if self.marks.covers(target) {
            self.zones |= self.marks.zone_of(target.0);
            self.queue.push(target);
        }
    }
}

impl<M: Marks> Marker<M> {
    pub fn new(marks: M, agenda: Agenda<M::Source>) -> Self {
        Self { marks, agenda, last_mirror: LowAddress::NULL }
    }

    /// Queues the roots that marking starts from.
    pub fn start(&mut self, workers: &Workers, roots: &mut dyn Roots, pending: RawObject) {
        self.mark(pending);
        std::mem::take(&mut self.agenda.young_mirrors).into_iter().for_each(|slot| self.mark_mirror(slot));
        let (marks, queue) = (&self.marks, Mutex::new(&mut self.agenda.work.items));
        workers.consume(roots.start_marking(), |part| {
            let mut found = Vec::new();
            part(&mut |&mut root| found.extend(Some(root).filter(|&it| marks.covers(it) && !marks.is_marked(it))));
            queue.lock().append(&mut found);
        });
    }

    /// Marks all that is queued, and says whether it got that far.
    pub fn drain(&mut self, workers: &Workers, stop: Stop) -> bool {
        let (marks, rules) = (self.marks.clone(), self.agenda.discovered.rules);
        let new_helper = || {
            Self::new(marks.clone(), Agenda { discovered: Discovered::under(rules), ..Agenda::new(SoftRule::KeepAll) })
        };
        for helper in tracing::drain(self, workers, stop, new_helper) {
            self.agenda.discovered.absorb(helper.agenda.discovered);
            self.agenda.young_mirrors.extend(helper.agenda.young_mirrors);
        }
        self.agenda.work.is_empty()
    }

    /// With the world stopped, after [`Self::start`]: completes the marks, processes references and has the runtime unload
    /// classes. Says whether it got that far.
    pub fn finish(&mut self, workers: &Workers, roots: &mut dyn Roots, pending: &mut RawObject, stop: Stop) -> bool {
        while self.drain(workers, stop) {
            roots.continue_marking(self);
            if !self.agenda.work.is_empty() {
                continue;
            } else if !self.agenda.discovered.is_closed() {
                references::clear_weak(self, workers, pending);
                if !self.agenda.work.is_empty() {
                    continue;
                }
            }
            references::clear_phantom(self, workers, pending);
            roots.finish_marking();
            return true;
        }
        false
    }

    /// Scans the slots of a marked object that lie in `bounds` once more.
    pub fn rescan(&mut self, object: RawObject, bounds: &Range<usize>) {
        // SAFETY: it is marked.
        let view = unsafe { View::new(object, self.marks.model()) };
        if view.referent().is_some() {
            self.scan_any(object)
        } else {
            view.slots_within(bounds, &mut self.targets_of(object))
        }
    }

    #[inline(always)]
    fn reach_next<const SHARED: bool>(&mut self, steps: usize, model: ObjectModel) {
        let mut ring = [RawObject::NULL; PREFETCH_DISTANCE];
        let (mut entered, mut done) = (0, 0);
        while done < steps {
            while entered - done < PREFETCH_DISTANCE
                && let Some(object) = self.agenda.work.items.pop()
            {
                prefetch_object(object);
                self.marks.prefetch(object);
                ring[entered % PREFETCH_DISTANCE] = object;
                entered += 1;
            }
            if entered == done {
                return;
            }
            self.reach::<SHARED>(ring[done % PREFETCH_DISTANCE], model);
            done += 1;
        }
        self.agenda.work.items.extend((done..entered).rev().map(|turn| ring[turn % PREFETCH_DISTANCE]));
    }

    #[inline(always)]
    fn reach<const SHARED: bool>(&mut self, object: RawObject, model: ObjectModel) {
        if self.marks.is_marked(object) {
            return;
        }
        // SAFETY: a root or a slot referred to it.
        let view = unsafe { View::new(object, model) };
        if !self.marks.mark::<SHARED>(object, view.size()) {
            return;
        }
        if view.class.mirror != self.last_mirror {
            self.mark_mirror(view.class.mirror);
        }
        let mut targets = self.targets_of(object);
        if let Some(fields) = view.plain_fields() {
            fields.slots(&mut targets);
        } else if !view.is_primitive_array() {
            return self.scan_any(object);
        }
        targets.marks.add_zones(object, targets.zones);
    }

    #[inline(always)]
    fn mark_mirror(&mut self, slot: LowAddress) {
        self.last_mirror = slot;
        // SAFETY: it is from the class of a marked object.
        let mirror = unsafe { mirror_in(slot) };
        if !mirror.is_null() && !self.marks.covers(mirror) {
            self.agenda.young_mirrors.insert(slot);
        }
        self.mark(mirror);
    }

    #[inline(never)]
    fn scan_any(&mut self, object: RawObject) {
        // SAFETY: it is marked.
        let view = unsafe { View::new(object, self.marks.model()) };
        if let Some(part) = view.as_long_part() {
            return self.agenda.work.batches.push(Batch::Slots(part));
        }
        let mut targets = self.targets_of(object);
        view.strong_slots(&mut targets);
        let mut zones = targets.zones;
        if view.referent().is_some() {
            // Reference processing may link it to any other `Reference` through `discovered`.
            zones = Zones::MAX;
            references::discover(self, view);
        }
        self.marks.add_zones(object, zones);
    }

    #[inline(always)]
    fn targets_of(&mut self, object: RawObject) -> Targets<'_, M> {
        Targets { queue: &mut self.agenda.work.items, marks: &self.marks, zones: self.marks.zone_of(object.0) }
    }
}

impl<M: Marks> Tracer for Marker<M> {
    type Item = RawObject;
    type Batch = Batch<M::Source>;

    fn work(&mut self) -> &mut Work<RawObject, Self::Batch> {
        &mut self.agenda.work
    }

    fn advance<const SHARED: bool>(&mut self, steps: usize) {
        specialized(
            self.marks.model(),
            #[inline(always)]
            |model| self.reach_next::<SHARED>(steps, model),
        );
    }

    fn unpack<const SHARED: bool>(&mut self, batch: Self::Batch) {
        match batch {
            Batch::Source(source) => M::unpack(self, source),
            Batch::Slots(mut part) => {
                // SAFETY: it is marked.
                unsafe { part.refresh() };
                self.agenda.work.batches.extend(std::iter::from_fn(|| part.split_off()).map(Batch::Slots));
                let mut targets = self.targets_of(part.view.object);
                part.slots(&mut targets);
                targets.marks.add_zones(part.view.object, targets.zones);
            }
        }
        self.agenda.work.items.reverse();
    }
}

impl<M: Marks> Marking for Marker<M> {
    fn is_marked(&self, object: RawObject) -> bool {
        self.marks.is_marked(object)
    }

    #[inline]
    fn mark(&mut self, object: RawObject) {
        if self.marks.covers(object) && !self.marks.is_marked(object) {
            self.agenda.work.items.push(object);
        }
    }
}

/// Marks, as reference processing sees them.
pub struct Marked<M>(pub M);

impl<M: Marks> Survivors for Marked<M> {
    fn model(&self) -> ObjectModel {
        self.0.model()
    }

    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        (!self.0.covers(object) || self.0.is_marked(object)).then_some(object)
    }
}

impl<M: Marks> Discoverer for Marker<M> {
    type Survivors = Marked<M>;

    fn discovered(&mut self) -> &mut Discovered {
        &mut self.agenda.discovered
    }

    fn survivors(&self) -> Marked<M> {
        Marked(self.marks.clone())
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.mark(slot.get());
    }
}
