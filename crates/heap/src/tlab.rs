//! The thread-local allocation buffer (TLAB) in a `ThreadHead`. Only its thread touches it, unless that is stopped.
//!
//! A busy thread takes eden in *claims* of several buffers, and zeroes only one buffer at a time. So it rarely meets other
//! threads, and still writes its objects to memory that is in its cache.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use layout::OBJECT_ALIGNMENT;
use vmdata::{Claim, ThreadHead};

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
    free_bytes(thread) + thread.claim.get().end - thread.claim.get().start
}

#[inline]
pub fn bump(thread: &ThreadHead, bytes: usize) -> Option<usize> {
    (bytes <= free_bytes(thread)).then(|| thread.tlab_top.replace(thread.tlab_top.get() + bytes))
}

pub fn set_claim(thread: &ThreadHead, Range { start, end }: Range<usize>, is_zeroed: bool) {
    thread.claim.set(Claim { start, end, is_zeroed, bytes_taken: thread.claim.get().bytes_taken + (end - start) });
}

/// Moves the buffer on within the claim, if `bytes` then fit, and answers the addresses that must be zeroed.
pub fn advance(thread: &ThreadHead, bytes: usize, buffer_bytes: usize) -> Option<Range<usize>> {
    let claim = thread.claim.get();
    // An object must not cross the end of a region.
    let adjoins = thread.tlab_end.get() == claim.start && !claim.start.is_multiple_of(REGION_BYTES);
    let start = if adjoins { thread.tlab_top.get() } else { claim.start };
    if start + bytes > claim.end {
        return None;
    }
    let end = claim.end.min((claim.start + buffer_bytes).max(start + bytes));
    replace(thread, start..end);
    thread.claim.set(Claim { start: end, ..claim });
    Some(if claim.is_zeroed { end } else { claim.start }..end)
}

pub fn retire(thread: &ThreadHead) {
    replace(thread, 0..0);
    thread.claim.take();
}

fn replace(thread: &ThreadHead, buffer: Range<usize>) {
    thread.allocated_before_tlab.store(thread.allocated_bytes(), Relaxed);
    thread.tlab_start.set(buffer.start);
    thread.tlab_top.set(buffer.start);
    thread.tlab_end.set(buffer.end);
}

pub fn count_outside(thread: &ThreadHead, bytes: usize) {
    thread.allocated_before_tlab.fetch_add(bytes as u64, Relaxed);
}
