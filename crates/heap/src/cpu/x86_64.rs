//! The instructions of x86-64 that the collector uses.

use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

/// Starts loading the cache line at an address.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) }
}
