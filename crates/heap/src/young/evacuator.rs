//! One worker of a young collection.
//!
//! A worker claims an object by installing a forwarding pointer in its mark, and only then copies and scans it. Other
//! workers never read the copy, but they do look up the kind of its region, so the claim is a release and reading it an
//! acquire. An object that stays in place is forwarded to itself until the collection ends, as a large one always is.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Instant;

use layout::{MarkWord, ObjectModel};
use parking_lot::Mutex;
use vmdata::ClassHead;

use super::destinations::{Destinations, Generation};
use super::report::OLD_AGE;
use super::{YoungOptions, YoungReport};
use crate::bitmap::{BLOCK_BYTES, Bitmap};
use crate::cards::CARD_BYTES;
use crate::cpu::prefetch;
use crate::memory::CACHE_LINE_BYTES;
use crate::references::{self, Discovered, Discoverer, Survivors};
use crate::region_size::LARGEST_SHORT_ARRAY;
use crate::regions::pages_of;
use crate::roots::RootPart;
use crate::scan::{Part, Slot, SlotVisitor, View, prefetch_object, specialized};
use crate::space::{Kind, Kinds, Space};
use crate::tracing::{Tracer, Work};
use crate::{HeapSlot, RawObject};

pub enum Batch<'a> {
    Roots(RootPart<'a>),
    /// The dirty cards of an old region, or of the pages that a large object has in one.
    Cards {
        pages: Range<usize>,
        large: Option<View>,
    },
    /// Slots of a survivor.
    Slots(Part),
}

pub struct Evacuator<'a, 'd> {
    space: &'a Space,
    kinds: Kinds<'a>,
    starts: &'a Bitmap,
    destinations: &'a Mutex<Destinations<'d>>,
    options: YoungOptions<'a>,
    /// The items are slots whose targets are still to be evacuated, the next one last.
    work: Work<HeapSlot, Batch<'a>>,
    /// Falls to zero when survivor space is full.
    tenuring_age: u32,
    /// The PLAB of each generation.
    buffers: [Range<usize>; 2],
    /// The objects that are forwarded to themselves, with the marks and the generations that they will have.
    stayed: Vec<(RawObject, MarkWord, Generation)>,
    discovered: Discovered,
    report: YoungReport,
}

impl<'a, 'd> Evacuator<'a, 'd> {
    pub fn new(space: &'a Space, destinations: &'a Mutex<Destinations<'d>>, options: YoungOptions<'a>) -> Self {
        Self {
            space,
            kinds: space.kinds(),
            starts: space.starts(),
            destinations,
            options,
            work: Work::default(),
            tenuring_age: options.tenuring.age,
            buffers: [0..0, 0..0],
            stayed: Vec::new(),
            discovered: Discovered::new(options.soft),
            report: YoungReport::default(),
        }
    }

    pub fn helper_maker(&self) -> impl Fn() -> Self + Sync + use<'a, 'd> {
        let Self { space, destinations, options, tenuring_age, discovered: Discovered { rules, .. }, .. } = *self;
        move || Self { discovered: Discovered::under(rules), tenuring_age, ..Self::new(space, destinations, options) }
    }

    pub fn absorb(&mut self, mut helper: Self) {
        let [young, old] = helper.buffers;
        self.destinations.lock().retire(Generation::Young, young);
        self.destinations.lock().retire(Generation::Old, old);
        self.stayed.append(&mut helper.stayed);
        self.discovered.absorb(helper.discovered);
        self.report.add(&helper.report);
    }

    pub fn evacuate_root<const SHARED: bool>(&mut self, object: RawObject) -> RawObject {
        let kind = self.kinds.of(object);
        if kind.is_being_collected() { self.evacuate::<SHARED>(object, kind, self.space.model) } else { object }
    }

    /// Ends the collection, and also answers the large objects that stay young. Regions in which small objects stayed are
    /// `RETAINED` afterwards.
    pub fn finish(mut self) -> (YoungReport, Vec<RawObject>) {
        for generation in [Generation::Young, Generation::Old] {
            self.destinations.lock().take_back(generation, &mut self.buffers[generation as usize]);
        }
        let mut still_young = Vec::new();
        for (object, mark, generation) in self.stayed {
            // SAFETY: it is an object, but for this mark.
            unsafe { object.mark_cell() }.store(mark.0, Relaxed);
            if generation == Generation::Young {
                still_young.push(object);
                continue;
            }
            self.starts.insert(object);
            if self.kinds.of(object) == Kind::CONDEMNED_LARGE {
                // SAFETY: it has its mark again.
                self.report.promoted.push(object.0..object.0 + unsafe { View::new(object, self.space.model) }.size());
            } else {
                self.space.set_kind(self.space.region_of(object.0), Kind::RETAINED);
            }
        }
        (self.report, still_young)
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
        let (size, age) = (view.size(), if kind == Kind::CONDEMNED_OLD { OLD_AGE } else { mark.age() });
        let Some((address, generation)) = (if kind.is_evacuated() { self.allocate(size, age) } else { None }) else {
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
        self.report.objects += 1;
        if generation == Generation::Young {
            self.report.bytes_by_age[age as usize] += size;
        } else {
            self.report.promoted_by_age[age as usize] += size;
            self.starts.insert(copy.object);
        }
        self.scan(copy);
        copy.object
    }

    #[cold]
    #[inline(never)]
    fn keep_in_place(&mut self, object: RawObject, mark: MarkWord, kind: Kind) -> RawObject {
        // SAFETY: that is its own mark.
        let view = unsafe { View::with_mark(object, mark, self.space.model) };
        let is_large = kind == Kind::CONDEMNED_LARGE;
        if is_large && self.starts.contains(object) {
            return object;
        } else if let Err(winner) = view.forward::<true>(mark, object) {
            return winner;
        }
        if is_large && mark.age() < self.tenuring_age_of_large(view) {
            self.stayed.push((object, mark.aged(), Generation::Young));
        } else {
            self.stayed.push((object, mark, Generation::Old));
            let pages = pages_of(object, view.size());
            if view.is_long_array() && !view.is_primitive_array() {
                let parts = self.space.split(pages).map(|(_, pages)| Batch::Cards { pages, large: Some(view) });
                self.work.batches.extend(parts);
                return object;
            } else if is_large {
                self.space.cards.reset(pages, false);
            }
        }
        self.scan(view);
        object
    }

    fn tenuring_age_of_large(&self, view: View) -> u32 {
        match self.options.tenuring.age {
            // It needs neither copying nor scanning, so it stays where a young collection can free it.
            1.. if view.is_primitive_array() => OLD_AGE - 1,
            age if view.size() <= LARGEST_SHORT_ARRAY => age,
            _ => 0,
        }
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
    fn scan_cards(&mut self, pages: Range<usize>, large: Option<View>) {
        let space = self.space;
        // The last object that starts below `searched`.
        let (mut before, mut searched) = (large, pages.start);
        space.cards.take_dirty(pages, |dirty| {
            self.report.cards += dirty.len() / CARD_BYTES;
            // Dirty cards lie too far apart for the hardware prefetcher.
            (dirty.start..dirty.start + CARD_BYTES).step_by(CACHE_LINE_BYTES).for_each(prefetch);
            self.options.log.inspect(|log| log.add(dirty.clone()));
            if large.is_none() {
                // SAFETY: an old object starts there.
                let found = self.starts.last_in(searched..dirty.start).map(|it| unsafe { View::new(it, space.model) });
                before = found.or(before);
                searched = dirty.start;
            }
            if let Some(view) = before {
                view.slots_within(&dirty, self);
            }
            if large.is_none() {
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
            for object in self.starts.in_block(block) {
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

    #[inline(always)]
    fn remember(&self, slot: Slot, kind_of_target: Kind) {
        remember(self.space, self.kinds, slot, kind_of_target);
    }
}

/// Dirties the card of an old slot that still refers to a young object. A young region's cards are dirty already.
#[inline(always)]
fn remember(space: &Space, kinds: Kinds, slot: Slot, kind_of_target: Kind) {
    if kind_of_target.may_stay_young() && kinds.of(RawObject(slot.address())) != Kind::YOUNG {
        space.cards.dirty(slot.address());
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

impl<'a> Tracer for Evacuator<'a, '_> {
    type Item = HeapSlot;
    type Batch = Batch<'a>;

    fn work(&mut self) -> &mut Work<HeapSlot, Batch<'a>> {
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

    fn unpack<const SHARED: bool>(&mut self, batch: Batch) {
        match batch {
            Batch::Roots(part) => {
                let started = Instant::now();
                part(&mut |root| *root = self.evacuate_root::<SHARED>(*root));
                self.report.root_time += started.elapsed();
            }
            Batch::Cards { pages, large } => self.scan_cards(pages, large),
            Batch::Slots(mut part) => {
                self.work.batches.extend(std::iter::from_fn(|| part.split_off()).map(Batch::Slots));
                part.slots(self);
            }
        }
        self.work.items.reverse();
    }
}

impl<'a> Discoverer for Evacuator<'a, '_> {
    type Survivors = Forwarded<'a>;

    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivors(&self) -> Forwarded<'a> {
        Forwarded(self.space)
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.visit(slot);
    }
}

/// Forwarding pointers, as reference processing sees them.
pub struct Forwarded<'a>(&'a Space);

impl Survivors for Forwarded<'_> {
    fn model(&self) -> ObjectModel {
        self.0.model
    }

    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        let kind = self.0.kind_of(object);
        if !kind.is_being_collected() || kind == Kind::CONDEMNED_LARGE && self.0.starts().contains(object) {
            return Some(object);
        }
        // SAFETY: condemned regions stay intact until the collection ends.
        unsafe { object.mark() }.forwardee().map(RawObject)
    }

    fn store(&self, slot: Slot, object: RawObject) {
        slot.set(object);
        remember(self.0, self.0.kinds(), slot, self.0.kind_of(object));
    }
}
