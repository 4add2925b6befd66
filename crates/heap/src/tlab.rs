//! The thread-local allocation buffer (TLAB) in a `ThreadHead`. Only its thread touches it, unless that is stopped.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use layout::OBJECT_ALIGNMENT;
use vmdata::ThreadHead;

pub const SMALLEST_BYTES: usize = 1 << 10;
/// Zeroing a buffer brings it into the cache, where it should still be when objects are written.
const LARGEST_BYTES: usize = 32 << 10;

/// Buffers grow with what a thread has allocated, so that idle threads hold little.
pub fn next_size(thread: &ThreadHead) -> usize {
    (thread.allocated_bytes() as usize / 4).clamp(SMALLEST_BYTES, LARGEST_BYTES).next_multiple_of(OBJECT_ALIGNMENT)
}

pub fn free_bytes(thread: &ThreadHead) -> usize {
    thread.tlab_end.get() - thread.tlab_top.get()
}

#[inline]
pub fn bump(thread: &ThreadHead, bytes: usize) -> Option<usize> {
    (bytes <= free_bytes(thread)).then(|| thread.tlab_top.replace(thread.tlab_top.get() + bytes))
}

pub fn replace(thread: &ThreadHead, buffer: Range<usize>) {
    thread.allocated_before_tlab.store(thread.allocated_bytes(), Relaxed);
    thread.tlab_start.set(buffer.start);
    thread.tlab_top.set(buffer.start);
    thread.tlab_end.set(buffer.end);
}

pub fn count_outside(thread: &ThreadHead, bytes: usize) {
    thread.allocated_before_tlab.fetch_add(bytes as u64, Relaxed);
}
