//! Making and copying arrays of values.

use std::sync::atomic::Ordering::Relaxed;

use abi::code_metadata::Assumption;
use classfile::BasicType;
use heap::RawObject;

use super::ownership::{self, Right};
use super::slot::Slot;
use super::steering::{Drawback, Site};
use crate::class::{ArrayStorage, Flat};
use crate::memory::array::mark_cards;
use crate::memory::{copy_elements, heap_history};
use crate::{Class, Object, Result, Thread, jit, vm};

/// A flat array up to this size is made whatever the heap holds.
const ALWAYS_FLAT_BYTES: usize = 64 << 10;

impl Object {
    /// An array that is flat if its component allows, and nothing speaks against it. `class` is as declared.
    pub fn new_array_in_best_layout(thread: &Thread, class: &'static Class, length: usize) -> Result<Object> {
        new_array_preferring(thread, class.flat_variant().unwrap_or(class), length)
    }

    /// An array of a concrete value class with `initial` in each element.
    pub fn new_null_restricted_array(thread: &Thread, length: usize, initial: &Object) -> Result<Object> {
        let storage = ArrayStorage { flat: initial.class().flat_elements().ok(), is_null_restricted: true };
        let array = new_array_preferring(thread, initial.class().array_class(thread)?.variant(storage), length)?;
        (0..length).try_for_each(|index| array.store_element(index, Some(initial)))?;
        Ok(array)
    }

    /// An empty array for a copy of this one.
    pub fn new_array_alike(&self, length: usize) -> Result<Object> {
        new_array_preferring(self.thread(), self.class(), length)
    }
}

/// An array of this class or, where flat would be worse, of the same with references.
fn new_array_preferring(thread: &Thread, class: &'static Class, length: usize) -> Result<Object> {
    let storage = class.storage.array;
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
        jit::withdraw(thread, assumption, format_args!("some arrays of {} hold references", flat.class));
    }
    Object::new_array(thread, class.variant(ArrayStorage { flat: None, ..storage }), length)
}

/// An array of references grows as it is filled, but a flat one takes all its room at once, perhaps for nulls.
fn leaves_room(flat: &Flat, length: usize) -> bool {
    let bytes = flat.layout.marker_offset(length, length);
    bytes <= ALWAYS_FLAT_BYTES.max(length * vm().model.reference_size() as usize)
        || heap_history().bytes_after_collection + bytes <= vm().config.heap.max_bytes / 2
}

/// The layout of two arrays between which elements can be copied as they are.
fn common_layout(source: &Class, target: &Class) -> Option<&'static Flat> {
    let (from, to) = (source.storage.array, target.storage.array);
    let is_alike = |flat: &&Flat| to.flat.is_some_and(|other| std::ptr::eq(*flat, other));
    from.flat.filter(is_alike).filter(|_| from.is_null_restricted || !to.is_null_restricted)
}

/// Copies elements between checked ranges of arrays with any layouts. It stops at the first element
/// that `admits` refuses, and says whether there was none.
pub(crate) fn copy_between_layouts(
    (source, from): (&Object, usize),
    (target, to): (&Object, usize),
    count: usize,
    admits: impl Fn(&Object) -> bool,
) -> Result<bool> {
    if common_layout(source.class(), target.class()).is_some() {
        copy_alike(source, from, target, to, count);
        return Ok(true);
    }
    let unflattens = source.class().storage.array.flat.filter(|_| !target.mark().is_special_array());
    let mut order = in_safe_order(from, to, count, source.is_same(target));
    while let Some(index) = order.next() {
        let element = source.load_element(from + index)?;
        if !element.as_ref().is_none_or(&admits) {
            return Ok(false);
        }
        target.store_element(to + index, element.as_ref())?;
        // The values of a flat array have one class, so the first that is admitted speaks for the rest.
        if let Some(flat) = unflattens.filter(|_| element.is_some() && !vm().config.jit.explains_values) {
            let next = index + 1;
            let done = unflatten_into_buffer(flat, (source, from + next), (target, to + next), count - next);
            order.by_ref().take(done).for_each(drop);
        }
    }
    Ok(true)
}

/// Copies elements to a plain array of references while they fit the thread's buffer, and says how many that was.
fn unflatten_into_buffer(
    flat: &'static Flat,
    (source, from): (&Object, usize),
    (target, to): (&Object, usize),
    count: usize,
) -> usize {
    let (thread, model, size) = (source.thread(), vm().model, flat.class.head.instance_size as usize);
    assert!(from + count <= source.length());
    let start = target.elements_offset(BasicType::Reference, to..to + count);
    let right = ownership::acquire(source, &flat.layout);
    let (source, target, step) = (source.raw(), target.raw(), model.reference_size() as usize);
    let mut done = 0;
    while done < count && thread.head.tlab_top.get() + size <= thread.head.tlab_end.get() {
        // SAFETY: both arrays have these ranges, the buffer is fresh and zeroed, and no safepoint comes in between.
        unsafe {
            let copy = Slot::new(source, flat, from + done, right).read_into(|| {
                let address = thread.head.tlab_top.replace(thread.head.tlab_top.get() + size);
                RawObject::initialize(address, &flat.class.head, model)
            });
            target.slot(start + done * step).store(model, copy);
        }
        done += 1;
    }
    mark_cards(target, start..start + done * step);
    done
}

/// Descending where an ascending copy would overwrite its own source.
fn in_safe_order(from: usize, to: usize, count: usize, is_one_array: bool) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| if is_one_array && from < to { count - 1 - step } else { step })
}

/// # Panics
/// Unless both arrays have one flat layout, and these ranges.
fn copy_alike(source: &Object, from: usize, target: &Object, to: usize, count: usize) {
    let flat = common_layout(source.class(), target.class()).expect("two flat arrays of one class");
    assert!(from + count <= source.length() && to + count <= target.length());
    let rights = ownership::acquire_both([(source, &flat.layout), (target, &flat.layout)]);
    // SAFETY: both have the layout and the ranges, and the thread has the rights.
    unsafe { copy_with_rights(flat, (source.raw(), from), (target.raw(), to), count, rights) }
}

/// Copies between flat arrays of one class if that needs no safepoint, and says whether it did.
///
/// # Safety
/// Both are arrays, of the given classes, that have these ranges.
pub(crate) unsafe fn try_copy_alike(
    classes: [&Class; 2],
    source: (RawObject, usize),
    target: (RawObject, usize),
    count: usize,
) -> bool {
    let (Some(flat), Some(thread)) = (common_layout(classes[0], classes[1]), Thread::current()) else { return false };
    // SAFETY: the caller's promise, and the classes have the layout.
    unsafe {
        let held = [source.0, target.0].map(|array| ownership::held(thread, array, &flat.layout));
        let [Some(first), Some(second)] = held else { return false };
        copy_with_rights(flat, source, target, count, [first, second]);
    }
    true
}

/// # Safety
/// Both arrays have this layout and these ranges, and the thread has these rights to them.
unsafe fn copy_with_rights(
    flat: &'static Flat,
    (source, from): (RawObject, usize),
    (target, to): (RawObject, usize),
    count: usize,
    rights: [Right; 2],
) {
    let (layout, model) = (&flat.layout, vm().model);
    // SAFETY: the caller's promise.
    unsafe {
        if rights != [Right::Direct; 2] {
            for index in in_safe_order(from, to, count, source == target) {
                let contents = Slot::new(source, flat, from + index, rights[0]).read();
                Slot::new(target, flat, to + index, rights[1]).write(&contents);
            }
            return;
        }
        let (first, start) = (source.field::<u8>(layout.payload_offset(from)), layout.payload_offset(to));
        if layout.owner.is_none() {
            return copy_elements(first, target.field(start), count, layout.stride as usize);
        }
        first.copy_to(target.field(start), count * layout.stride as usize);
        let marker =
            |array: RawObject, index| array.field::<u8>(layout.marker_offset(index, array.array_length(model)));
        marker(source, from).copy_to(marker(target, to), count);
        if !vm().heap.is_young(target) && flat.class.cells().iter().any(|cell| cell.ty.is_reference()) {
            vm().heap.mark_cards(target.0 + start..target.0 + layout.payload_offset(to + count));
        }
    }
}
