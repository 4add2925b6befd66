//! The thread-local allocation buffer (TLAB) in a `ThreadHead`. Only its thread touches it, unless that is stopped.
//!
//! A busy thread takes eden in *claims* of several buffers, so it rarely meets other threads. It zeroes a buffer step by
//! step, just ahead of its objects. Compiled code takes those steps without the runtime.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use layout::OBJECT_ALIGNMENT;
use vmdata::{Claim, ThreadHead, ZEROING_STEP};

use crate::RawObject;
use crate::region_size::REGION_BYTES;

pub const SMALLEST_BYTES: usize = 1 << 10;
const LARGEST_BYTES: usize = 32 << 10;
const LARGEST_CLAIM: usize = REGION_BYTES / 2;

/// Buffers grow with what a thread has allocated, so that idle threads hold little.
pub fn next_size(thread: &ThreadHead) -> usize {
    (thread.allocated_bytes() as usize / 4).clamp(SMALLEST_BYTES, LARGEST_BYTES).next_multiple_of(OBJECT_ALIGNMENT)
}

/// Claims grow with what the thread has taken since the last collection, so that little is unused at the next.
pub fn next_claim_size(thread: &ThreadHead, buffer_bytes: usize) -> usize {
    (thread.claim.get().bytes_taken / 8).clamp(buffer_bytes, LARGEST_CLAIM).next_multiple_of(OBJECT_ALIGNMENT)
}

fn free_bytes(thread: &ThreadHead) -> usize {
    thread.tlab_end.get() - thread.tlab_top.get()
}

/// What would be lost with a new claim.
pub fn unused_bytes(thread: &ThreadHead) -> usize {
    free_bytes(thread) + thread.tlab_unzeroed.get() + thread.claim.get().end - thread.claim.get().start
}

/// The address of zeroed, young bytes, if the buffer has them. They must become an object before the next collection.
#[inline]
pub fn bump(thread: &ThreadHead, bytes: usize) -> Option<usize> {
    if bytes > free_bytes(thread) {
        let missing = Some(bytes - free_bytes(thread)).filter(|&missing| missing <= thread.tlab_unzeroed.get())?;
        zero(thread, missing.next_multiple_of(ZEROING_STEP));
    }
    Some(thread.tlab_top.replace(thread.tlab_top.get() + bytes))
}

/// Makes `tlab_end` the end of the buffer.
pub fn zero_rest(thread: &ThreadHead) {
    zero(thread, thread.tlab_unzeroed.get());
}

fn zero(thread: &ThreadHead, bytes: usize) {
    thread.tlab_unzeroed.set(thread.tlab_unzeroed.get() - bytes);
    let start = thread.tlab_end.replace(thread.tlab_end.get() + bytes);
    // SAFETY: the bytes are in the thread's own buffer, where no object lies yet.
    unsafe { RawObject(start).field::<u8>(0).write_bytes(0, bytes) };
}

pub fn set_claim(thread: &ThreadHead, Range { start, end }: Range<usize>, is_zeroed: bool) {
    thread.claim.set(Claim { start, end, is_zeroed, bytes_taken: thread.claim.get().bytes_taken + (end - start) });
}

/// Moves the buffer on within the claim, if `bytes` then fit, and takes them.
pub fn advance(thread: &ThreadHead, bytes: usize, buffer_bytes: usize) -> Option<usize> {
    zero_rest(thread);
    let claim = thread.claim.get();
    // An object must not cross the end of a region.
    let adjoins = thread.tlab_end.get() == claim.start && !claim.start.is_multiple_of(REGION_BYTES);
    let start = if adjoins { thread.tlab_top.get() } else { claim.start };
    if start + bytes > claim.end {
        return None;
    }
    let end = claim.end.min((claim.start + buffer_bytes).max(start + bytes));
    let unzeroed = if claim.is_zeroed { 0 } else { end - claim.start };
    replace(thread, start..end, unzeroed);
    zero(thread, unzeroed % ZEROING_STEP);
    thread.claim.set(Claim { start: end, ..claim });
    bump(thread, bytes)
}

pub fn retire(thread: &ThreadHead) {
    replace(thread, 0..0, 0);
    thread.claim.take();
}

fn replace(thread: &ThreadHead, buffer: Range<usize>, unzeroed: usize) {
    thread.allocated_before_tlab.store(thread.allocated_bytes(), Relaxed);
    thread.tlab_start.set(buffer.start);
    thread.tlab_top.set(buffer.start);
    thread.tlab_end.set(buffer.end - unzeroed);
    thread.tlab_unzeroed.set(unzeroed);
}

pub fn count_outside(thread: &ThreadHead, bytes: usize) {
    thread.allocated_before_tlab.fetch_add(bytes as u64, Relaxed);
}
