//! The words through which metadata and generated code refer to objects.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;

use vmdata::LowAddress;

/// A word that the collector keeps current: the address of an object, or zero. `mutator` reads and writes it.
#[repr(transparent)]
pub struct RootSlot(AtomicUsize);

impl RootSlot {
    /// # Safety
    /// `address` is that of a slot which is not released while the result is used.
    #[inline]
    pub unsafe fn at<'a>(address: usize) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(address) }
    }

    /// # Panics
    /// If the slot is not in low memory, such as that of a JNI global reference.
    pub fn address(&self) -> LowAddress {
        LowAddress::of(self)
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        self.0.load(Acquire) == 0
    }

    /// # Safety
    /// Only null and objects are stored, by a running thread. If it stores a young object, it adds the slot to the
    /// remembered set of the slot's table.
    #[inline]
    pub unsafe fn word(&self) -> &AtomicUsize {
        &self.0
    }
}
