//! The monomorphic inline cache of a compiled call. It is data, so filling it patches no instruction.

use std::sync::atomic::{AtomicI32, AtomicU32};

/// Lies in low memory. The caller puts its address in the entry temporary, and calls the
/// [`checked_entry`](crate::MethodHead::checked_entry) of `method`, which compares `class` with the receiver's.
///
/// A cache is filled once, and emptied only while the world is stopped. No safepoint comes between reading the two words,
/// so each is the filled or the empty one, and any mix of them is a miss.
#[derive(Default)]
#[repr(C)]
pub struct InlineCache {
    /// Zero while the cache is empty.
    pub class: AtomicU32,
    /// What `class` selects. While the cache is empty, a `MethodHead` whose checked entry always misses.
    pub method: AtomicU32,
    /// The method that the call names, whose vtable slot or selector a miss dispatches on.
    pub resolved: AtomicU32,
    /// Counts down at each miss. Below zero the call is [reported](crate::RuntimeCall::InlineCacheMiss).
    pub misses_left: AtomicI32,
}
