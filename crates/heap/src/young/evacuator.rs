//! One worker of a young collection.
//!
//! A worker claims an object by installing a forwarding pointer in its mark, and only then copies and scans it. Other
//! workers never read the copy, but they do look up the kind of its region, so the claim is a release and reading it an
//! acquire. An object that stays in place is forwarded to itself until the collection ends. A large object is claimed
//! by changing the kind of its region instead.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use layout::{MarkWord, ObjectModel};
use parking_lot::Mutex;
use vmdata::ClassHead;

use super::YoungReport;
use super::destinations::{Destinations, Generation};
use crate::cards::CARD_BYTES;
use crate::cpu::prefetch;
use crate::memory::CACHE_LINE_BYTES;
use crate::references::{self, Discovered, Discoverer, SoftRule};
use crate::region_size::REGION_BYTES;
use crate::scan::{Part, Slot, SlotVisitor, View, prefetch_object, specialized};
use crate::space::{Kind, Kinds, Space};
use crate::starts::BLOCK_BYTES;
use crate::tracing::{Tracer, Work};
use crate::{HeapSlot, RawObject};

pub enum Batch {
    /// The dirty cards of an old region. If it is part of a large object, that starts in `first`.
    Cards { region: usize, first: usize },
    /// Slots of a survivor.
    Slots(Part),
}

pub struct Evacuator<'a, 'd> {
    space: &'a Space,
    kinds: Kinds<'a>,
    destinations: &'a Mutex<Destinations<'d>>,
    /// The items are slots whose targets are still to be evacuated, the next one last.
    work: Work<HeapSlot, Batch>,
    tenuring_age: u32,
    /// The PLAB of each generation.
    buffers: [Range<usize>; 2],
    /// The objects that are forwarded to themselves, with their marks.
    stayed: Vec<(RawObject, MarkWord)>,
    discovered: Discovered,
    report: YoungReport,
}

impl<'a, 'd> Evacuator<'a, 'd> {
    pub fn new(space: &'a Space, destinations: &'a Mutex<Destinations<'d>>, tenuring_age: u32, soft: SoftRule) -> Self {
        Self {
            space,
            kinds: space.kinds(),
            destinations,
            work: Work::default(),
            tenuring_age,
            buffers: [0..0, 0..0],
            stayed: Vec::new(),
            discovered: Discovered::new(soft),
            report: YoungReport::default(),
        }
    }

    pub fn helper_maker(&self) -> impl Fn() -> Self + Sync + use<'a, 'd> {
        let (space, destinations, age, rules) =
            (self.space, self.destinations, self.tenuring_age, self.discovered.rules);
        move || Self { discovered: Discovered::under(rules), ..Self::new(space, destinations, age, SoftRule::KeepAll) }
    }

    pub fn absorb(&mut self, mut helper: Self) {
        let [young, old] = helper.buffers;
        self.destinations.lock().retire(Generation::Young, young);
        self.destinations.lock().retire(Generation::Old, old);
        self.stayed.append(&mut helper.stayed);
        self.discovered.absorb(helper.discovered);
        self.report.add(&helper.report);
    }

    /// No other worker is running.
    pub fn evacuate_root(&mut self, object: RawObject) -> RawObject {
        let kind = self.kinds.of(object);
        if kind.is_being_collected() { self.evacuate::<false>(object, kind, self.space.model) } else { object }
    }

    /// Ends the collection. Regions in which small objects stayed are `RETAINED` afterwards.
    pub fn finish(mut self) -> YoungReport {
        for generation in [Generation::Young, Generation::Old] {
            self.destinations.lock().take_back(generation, &mut self.buffers[generation as usize]);
        }
        for (object, mark) in self.stayed {
            // SAFETY: it is an object, but for this mark.
            unsafe { object.mark_cell() }.store(mark.0, Relaxed);
            self.space.starts.insert(object);
            self.space.set_kind(self.space.region_of(object.0), Kind::RETAINED);
        }
        self.report
    }

    /// Makes an object of a collected region survive, and answers its new address.
    #[inline(always)]
    fn evacuate<const SHARED: bool>(&mut self, object: RawObject, kind: Kind, model: ObjectModel) -> RawObject {
        // SAFETY: a root or a slot referred to it.
        let mark = MarkWord(unsafe { object.mark_cell() }.load(if SHARED { Acquire } else { Relaxed }));
        if let Some(address) = mark.forwardee() {
            return RawObject(address);
        }
        // SAFETY: that is its own mark.
        let view = unsafe { View::with_mark(object, mark, model) };
        let (size, age) = (view.size(), mark.age());
        let Some((address, generation)) = (if kind == Kind::CONDEMNED { self.allocate(size, age) } else { None })
        else {
            return self.keep_in_place(object, mark, kind);
        };
        if let Err(winner) = view.forward::<SHARED>(mark, RawObject(address)) {
            let buffer = &mut self.buffers[generation as usize];
            if buffer.start == address + size {
                buffer.start = address;
            }
            return winner;
        }
        // SAFETY: the destination was just allocated.
        let copy = unsafe { view.copy_to(address, size) };
        copy.set_mark(mark.aged());
        if generation == Generation::Young {
            self.report.bytes_by_age[age as usize] += size;
        } else {
            self.report.promoted_by_age[age as usize] += size;
            self.space.starts.insert(copy.object);
        }
        self.scan(copy);
        copy.object
    }

    #[cold]
    #[inline(never)]
    fn keep_in_place(&mut self, object: RawObject, mark: MarkWord, kind: Kind) -> RawObject {
        // SAFETY: that is its own mark.
        let view = unsafe { View::with_mark(object, mark, self.space.model) };
        if kind == Kind::CONDEMNED_LARGE {
            self.keep_large(view, mark);
        } else if let Err(winner) = view.forward::<true>(mark, view.object) {
            return winner;
        } else {
            self.stayed.push((view.object, mark));
            self.scan(view);
        }
        view.object
    }

    fn keep_large(&mut self, view: View, mark: MarkWord) {
        let (space, object) = (self.space, view.object);
        // A primitive array needs neither copying nor scanning, so it stays young, where a young collection can free
        // it.
        let stays_young = view.is_primitive_array() && mark.age() < MarkWord::MAX_AGE;
        if !space.change_kind(
            object,
            Kind::CONDEMNED_LARGE,
            if stays_young { Kind::YOUNG_LARGE } else { Kind::OLD_LARGE },
        ) {
            return;
        }
        if stays_young {
            return view.set_mark(mark.aged());
        }
        for start in (object.0..object.0 + view.size()).step_by(REGION_BYTES) {
            space.cards.reset(start..start + REGION_BYTES, false);
        }
        space.starts.insert(object);
        self.scan(view);
    }

    /// Queues a survivor's slots, the first field on top. That is the order in which most structures were allocated and
    /// will be walked.
    #[inline(always)]
    fn scan(&mut self, view: View) {
        let first = self.work.items.len();
        if let Some(fields) = view.plain_fields() {
            fields.slots(self);
        } else if !view.is_primitive_array() {
            self.scan_any(view.object, view.class);
        }
        self.work.items[first..].reverse();
    }

    #[inline(never)]
    fn scan_any(&mut self, object: RawObject, class: &'static ClassHead) {
        // SAFETY: both are from a view.
        let view = unsafe { View::of_class(object, class, self.space.model) };
        if let Some(part) = view.as_long_part() {
            return self.work.batches.push(Batch::Slots(part));
        }
        view.strong_slots(self);
        if view.referent().is_some() {
            references::discover(self, view);
        }
    }

    /// The referent of an old `Reference` counts as strong here, as the reference itself may be dead.
    fn scan_cards(&mut self, region: usize, first: usize) {
        let space = self.space;
        let (start, is_large) = (space.bounds(first).start, space.kind(first) == Kind::OLD_LARGE);
        // The last object that starts below `searched`.
        let (mut before, mut searched) = (is_large.then_some(RawObject(start)), start);
        space.cards.take_dirty(space.bounds(region), |dirty| {
            if !is_large {
                // Dirty cards lie too far apart for the hardware prefetcher.
                (dirty.start..dirty.start + CARD_BYTES).step_by(CACHE_LINE_BYTES).for_each(prefetch);
                before = space.starts.last_in(searched..dirty.start).or(before);
                searched = dirty.start;
            }
            if let Some(object) = before {
                // SAFETY: an old object starts there.
                unsafe { View::new(object, space.model) }.slots_within(&dirty, self);
            }
            if !is_large {
                specialized(
                    space.model,
                    #[inline(always)]
                    |model| self.scan_starting_in(&dirty, model),
                );
            }
        });
    }

    #[inline(always)]
    fn scan_starting_in(&mut self, cards: &Range<usize>, model: ObjectModel) {
        for block in cards.clone().step_by(BLOCK_BYTES) {
            for object in self.space.starts.in_block(block) {
                // SAFETY: an old object starts there.
                let view = unsafe { View::new(object, model) };
                if let Some(fields) = view.plain_fields().filter(|_| object.0 + view.size() <= cards.end) {
                    fields.slots(self);
                } else if !view.is_primitive_array() {
                    // SAFETY: as above.
                    unsafe { View::new(object, self.space.model) }.slots_within(cards, self);
                }
            }
        }
    }

    /// Evacuates the target of the next slot.
    #[inline(always)]
    fn step<const SHARED: bool>(&mut self, model: ObjectModel) -> Option<()> {
        // SAFETY: it was queued as a slot.
        let slot = unsafe { Slot::new(self.work.items.pop()?, model) };
        let mut target = slot.get();
        let kind = self.kinds.of(target);
        if kind.is_being_collected() {
            target = self.evacuate::<SHARED>(target, kind, model);
            slot.set(target);
        }
        self.remember(slot, self.kinds.of(target));
        Some(())
    }

    #[inline(always)]
    fn allocate(&mut self, size: usize, age: u32) -> Option<(usize, Generation)> {
        let generation = if age < self.tenuring_age { Generation::Young } else { Generation::Old };
        let buffer = &mut self.buffers[generation as usize];
        if buffer.end - buffer.start < size {
            return self.allocate_slowly(size, generation);
        }
        buffer.start += size;
        Some((buffer.start - size, generation))
    }

    #[cold]
    #[inline(never)]
    fn allocate_slowly(&mut self, size: usize, generation: Generation) -> Option<(usize, Generation)> {
        if generation == Generation::Old && self.report.ran_out_of_regions {
            return None;
        }
        let address = self.destinations.lock().allocate(generation, &mut self.buffers[generation as usize], size);
        if address.is_none() && generation == Generation::Young {
            self.tenuring_age = 0;
            return self.allocate(size, 0);
        }
        self.report.ran_out_of_regions |= address.is_none();
        Some((address?, generation))
    }

    /// Dirties the card of an old slot that still refers to a young object. A young region's cards are dirty already.
    #[inline(always)]
    fn remember(&self, slot: Slot, kind_of_target: Kind) {
        if kind_of_target.is_young() && self.kinds.of(RawObject(slot.address())) != Kind::YOUNG {
            self.space.cards.dirty(slot.address());
        }
    }
}

/// Queues the slots whose targets must be loaded. Nothing is copied meanwhile.
impl SlotVisitor for Evacuator<'_, '_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        let target = slot.get();
        let kind = self.kinds.of(target);
        if kind.is_being_collected() {
            prefetch_object(target);
            self.work.items.push(slot.raw());
        } else {
            self.remember(slot, kind);
        }
    }
}

impl Tracer for Evacuator<'_, '_> {
    type Item = HeapSlot;
    type Batch = Batch;

    fn work(&mut self) -> &mut Work<HeapSlot, Batch> {
        &mut self.work
    }

    fn advance<const SHARED: bool>(&mut self, steps: usize) {
        specialized(
            self.space.model,
            #[inline(always)]
            |model| {
                for _ in 0..steps {
                    self.step::<SHARED>(model)?;
                }
                Some(())
            },
        );
    }

    fn unpack(&mut self, batch: Batch) {
        match batch {
            Batch::Cards { region, first } => self.scan_cards(region, first),
            Batch::Slots(mut part) => {
                self.work.batches.extend(std::iter::from_fn(|| part.split_off()).map(Batch::Slots));
                part.slots(self);
            }
        }
        self.work.items.reverse();
    }
}

impl Discoverer for Evacuator<'_, '_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        if !self.kinds.of(object).is_being_collected() {
            return Some(object);
        }
        // SAFETY: condemned regions stay intact until the collection ends.
        unsafe { object.mark() }.forwardee().map(RawObject)
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.visit(slot);
    }
}
