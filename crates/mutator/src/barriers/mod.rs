//! The GC barriers for Rust code that loads and stores references in heap objects on behalf of a mutator.
//!
//! Loads need no barrier, and stores mark the card table ([`vmdata::barrier`]). The exception is in [`flat`](crate::flat): it
//! may store the cells of a flat value as plain bits in a new, young instance. The collector reads old objects while the
//! program runs, so no write may tear a reference, even in an object that only one thread can see.
//!
//! All of these functions are for a running thread, and for slots inside objects.

use std::ops::Range;

use classfile::BasicType;
use heap::{HeapSlot, RawObject};

use crate::{heap, model};

mod copying;

pub(crate) use copying::copy_elements;
pub use copying::copy_whole_elements;

/// # Safety
/// The thread is running, and the slot is a reference inside an object.
#[inline]
pub unsafe fn load(slot: HeapSlot) -> RawObject {
    // SAFETY: the caller's promise.
    unsafe { slot.load(model()) }
}

/// # Safety
/// As for [`load`].
#[inline]
pub unsafe fn store(slot: HeapSlot, value: RawObject) {
    // SAFETY: the caller's promise.
    unsafe { slot.store(model(), value) };
    heap().mark_card(slot);
}

/// Returns what the slot held.
///
/// # Safety
/// As for [`load`].
pub unsafe fn compare_and_exchange(slot: HeapSlot, expected: RawObject, new: RawObject) -> RawObject {
    // SAFETY: the caller's promise.
    let held = unsafe { slot.compare_and_exchange(model(), expected, new) };
    heap().mark_card(slot);
    held
}

/// Wraps the store of a reference that is already encoded, as the cells of a flat value are.
#[inline]
pub(crate) fn store_encoded(slot: HeapSlot, bits: u64, store: impl FnOnce()) {
    store();
    if bits != 0 {
        heap().mark_card(slot);
    }
}

/// Wraps any writes to these offsets of an object, among which there are references.
///
/// # Safety
/// The thread is running, and `object` is an object once they are done.
#[inline(always)]
pub(crate) unsafe fn write_range<R>(object: RawObject, offsets: Range<usize>, write: impl FnOnce() -> R) -> R {
    let result = write();
    // SAFETY: the caller's promise.
    unsafe { heap().mark_cards(object, offsets) };
    result
}

/// Copies elements of type `ty` between arrays, or within one. Each array comes with the byte offset of the first
/// element to copy.
///
/// # Safety
/// Both ranges are inside their arrays, and the target may hold whatever the source does.
#[inline(always)]
pub unsafe fn copy(ty: BasicType, source: (RawObject, usize), (target, start): (RawObject, usize), count: usize) {
    let size = model().size_of(ty) as usize;
    // SAFETY: the caller's promise.
    let copy = || unsafe { copy_elements(source.0.field(source.1), target.field(start), count, size) };
    // SAFETY: the caller's promise.
    if ty.is_reference() { unsafe { write_range(target, start..start + count * size, copy) } } else { copy() }
}
