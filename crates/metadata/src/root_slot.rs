//! The words through which metadata and generated code refer to objects.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;

use vmdata::LowAddress;

/// A word that the collector keeps current: the address of an object, or zero. `mutator` reads and writes it.
#[repr(transparent)]
pub struct RootSlot(AtomicUsize);

impl RootSlot {
    /// # Safety
    /// `address` is that of a slot which is not released while the answer is used.
    #[inline]
    pub unsafe fn at<'a>(address: usize) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(address) }
    }

    /// # Panics
    /// For a slot that is not in low memory, as those of JNI are not.
    pub fn address(&self) -> LowAddress {
        LowAddress::of(self)
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        self.0.load(Acquire) == 0
    }

    /// # Safety
    /// Only null and objects are stored, by a thread that is running and that tells the slot's table of young ones.
    #[inline]
    pub unsafe fn word(&self) -> &AtomicUsize {
        &self.0
    }
}
