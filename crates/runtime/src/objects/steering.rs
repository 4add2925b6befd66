//! Steering: allocation site feedback that chooses between a flat array and an array of references. A wrong verdict
//! only costs speed. A site is steered to references for one of two reasons.
//!
//! Its arrays are mostly read as `Object`s, and each such read makes a heap copy. Those reads are not counted but
//! sampled: when a copy uses up a TLAB, the whole TLAB is charged to the recent long arrays that the frame refers to.
//!
//! Or its arrays stay mostly null, which wastes their flat size. A site's last array is sampled when it makes the next.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use abi::code_metadata::Assumption;
use classfile::BasicType;
use classfile::bytecode::{self, Instruction};
use code::dependencies;
use code::frames::{CompiledFrame, Frame};
use layout::flat::Protocol;
use locks::{Mutex, rank};
use metadata::{ArrayStorage, Class, Drawback, Flat, model};
use mutator::{Object, Result, Thread, WeakRoot};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use crate::{collection, config, runtime, stack};

/// Shorter arrays are not worth a look at the stack.
const LEAST_WATCHED_LENGTH: usize = 1024;
/// Once a class has been steered to references, shorter arrays from the same sites follow, such as scratch arrays.
const LEAST_STEERED_LENGTH: usize = 64;
const MOST_WATCHED_ARRAYS: usize = 16;
const MOST_SITES: usize = 4096;
/// An array of references also needs one heap copy for each element and is slower to read, so a few
/// copies are tolerated.
const TOLERATED_COPIES_PER_ELEMENT: usize = 6;
/// A shorter array wastes too little to pay for the samples.
const LEAST_SAMPLED_LENGTH: usize = 1 << 16;
const SAMPLES: usize = 4096;
/// With fewer values among the samples, an array may still be waiting to be filled.
const VALUES_IF_MOSTLY_NULL: RangeInclusive<usize> = SAMPLES / 512..=SAMPLES / 16;

/// An allocation site: the innermost method outside the boot loader, its bytecode index, and the component class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site(LowAddress, u32, LowAddress);

struct Watched {
    array: WeakRoot,
    site: Site,
    copies_left: usize,
}

#[derive(Default)]
struct Learned {
    watched: VecDeque<Watched>,
    verdicts: Verdicts,
}

#[derive(Default)]
struct Verdicts(FxHashMap<Site, Drawback>);

impl Verdicts {
    fn add(&mut self, site: Site, drawback: Drawback) {
        if self.0.len() < MOST_SITES {
            self.0.insert(site, drawback);
        }
    }
}

#[derive(Default)]
pub(crate) struct Steering(Mutex<rank::Steering, Learned>);

/// A flat array up to this size is made whatever the heap holds.
const ALWAYS_FLAT_BYTES: usize = 64 << 10;

/// An array of this class or, where flat would be worse, of the same with references.
pub(super) fn new_array_preferring(thread: &mut Thread, class: &Class, length: usize) -> Result<Object> {
    let storage = class.storage.array();
    let Some(flat) = storage.flat else { return Object::new_array(thread, class, length) };
    let site = Site::of(thread, flat.class, length);
    let drawback =
        if leaves_room(flat, length) { site.and_then(|site| site.drawback(thread)) } else { Some(Drawback::TooLarge) };
    let Some(drawback) = drawback else {
        let array = Object::new_array(thread, class, length)?;
        site.inspect(|site| site.watch(&array));
        return Ok(array);
    };
    let is_first = flat.class.storage.arrays_with(drawback).fetch_add(1, Relaxed) == 0;
    if is_first && flat.class.storage.is_steered() {
        let assumption = Assumption::NotSteered { class: flat.class.address() };
        dependencies::withdraw(
            thread,
            flat.class,
            assumption,
            format_args!("some arrays of {} hold references", flat.class),
        );
    }
    Object::new_array(thread, class.variant(ArrayStorage { flat: None, ..storage }), length)
}

/// Whether the heap can afford a flat array, which takes all its room at once, even for nulls. With references, the
/// values take room only as they are stored.
fn leaves_room(flat: &Flat, length: usize) -> bool {
    let bytes = flat.layout.marker_offset(length, length);
    bytes <= ALWAYS_FLAT_BYTES.max(length * model().reference_size() as usize)
        || collection::bytes_after_last() + bytes <= config().heap.max_bytes / 2
}

impl Site {
    /// The site of an array that the thread is about to make, if the array is long enough to matter.
    fn of(thread: &Thread, component: &Class, length: usize) -> Option<Self> {
        if length < if component.storage.is_steered() { LEAST_STEERED_LENGTH } else { LEAST_WATCHED_LENGTH } {
            return None;
        }
        let caller = stack::activations(thread).find(|it| !it.method.holder().loader().is_boot())?;
        Some(Self(caller.method.address(), caller.bci, component.address()))
    }

    /// The reason not to make another flat array at this site, if there is one.
    fn drawback(self, thread: &Thread) -> Option<Drawback> {
        let Learned { watched, verdicts } = &mut *runtime().steering.0.lock();
        let last = watched.iter().rfind(|it| it.site == self).filter(|_| !verdicts.0.contains_key(&self));
        if last.and_then(|it| it.array.get(thread)).is_some_and(|array| is_mostly_null(&array)) {
            verdicts.add(self, Drawback::MostlyNull);
        }
        verdicts.0.get(&self).copied()
    }

    fn watch(self, array: &Object) {
        if array.length() < LEAST_WATCHED_LENGTH {
            return;
        }
        let watched = &mut runtime().steering.0.lock().watched;
        if watched.len() == MOST_WATCHED_ARRAYS {
            watched.pop_front();
        }
        let copies_left = array.length() * TOLERATED_COPIES_PER_ELEMENT;
        watched.extend(WeakRoot::try_new(array).map(|array| Watched { array, site: self, copies_left }));
    }
}

fn is_mostly_null(array: &Object) -> bool {
    let length = array.length();
    let is_wide = |flat: &&Flat| flat.layout.protocol == Protocol::Guarded;
    array.class().storage.array().flat.filter(is_wide).filter(|_| length >= LEAST_SAMPLED_LENGTH).is_some_and(|_| {
        // An odd stride does not alias with a pattern whose period is a power of two.
        let indexes = (0..length).step_by((length / SAMPLES) | 1);
        let values = indexes.filter(|&index| array.flat_element(index).is_some_and(|place| !place.is_null()));
        VALUES_IF_MOSTLY_NULL.contains(&values.count())
    })
}

/// Called when an instance of `class` does not fit the thread's TLAB.
pub(crate) fn sample_allocation(thread: &Thread, class: &Class) {
    let has_flat_arrays = class.array_class_if_made().and_then(Class::flat_variant_if_made).is_some();
    let frame = Frame::top(thread).filter(|_| has_flat_arrays).and_then(CompiledFrame::of);
    let Some(frame) = frame.filter(|&frame| handles_any_object(frame)) else { return };
    let Some(mut learned) = runtime().steering.0.try_lock() else { return };
    let Learned { watched, verdicts } = &mut *learned;
    let copies = (thread.head.tlab_end.get() - thread.head.tlab_start.get()) / class.head.instance_size as usize;
    for candidate in watched.iter_mut().filter(|it| it.site.2 == class.address() && it.copies_left > 0) {
        let Some(array) = candidate.array.get(thread) else { continue };
        let mut is_held = false;
        frame.visit_roots(&mut |slot| is_held |= slot.get() == array.raw(thread).address());
        candidate.copies_left = candidate.copies_left.saturating_sub(if is_held { copies } else { 0 });
        if candidate.copies_left == 0 {
            verdicts.add(candidate.site, Drawback::ReadAsObjects);
        }
    }
}

/// Whether the frame is the library's generic code, or is allocating for an `aaload` itself.
fn handles_any_object(frame: CompiledFrame) -> bool {
    frame.code.method().holder().loader().is_boot()
        || frame.scopes().next().is_some_and(|scope| {
            let code = scope.method.code();
            let decoded = code.and_then(|code| bytecode::decode(code.bytecode, scope.bci.into()).ok());
            matches!(decoded, Some((Instruction::ArrayLoad(BasicType::Reference), _)))
        })
}
