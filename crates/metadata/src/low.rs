//! References to low memory that take half the room, for the structures of which every class has some.

use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use vmdata::LowAddress;

/// A four-byte `OnceLock` for a reference to low memory. Threads that race each find one, and the first is kept.
pub(crate) struct LowOnce<T: 'static>(AtomicU32, PhantomData<OnceLock<&'static T>>);

impl<T> Default for LowOnce<T> {
    fn default() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }
}

impl<T> LowOnce<T> {
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the word is zero, or a reference of this type.
        unsafe { LowAddress(self.0.load(Ordering::Acquire)).as_ptr::<T>().as_ref() }
    }

    #[inline]
    pub fn get_or_init(&self, find: impl FnOnce() -> &'static T) -> &'static T {
        self.get().unwrap_or_else(|| self.init(find))
    }

    #[cold]
    fn init(&self, find: impl FnOnce() -> &'static T) -> &'static T {
        _ = self.0.compare_exchange(0, LowAddress::of(find()).0, Ordering::AcqRel, Ordering::Acquire);
        self.get().expect("it has just been set")
    }
}

/// An eight-byte `&'static [T]`.
pub(crate) struct LowSlice<T: 'static> {
    start: LowAddress,
    length: u32,
    elements: PhantomData<&'static [T]>,
}

impl<T> Default for LowSlice<T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<T> LowSlice<T> {
    /// # Panics
    /// If the slice is not in low memory.
    pub fn new(slice: &'static [T]) -> Self {
        let start = if slice.is_empty() { LowAddress::of(std::ptr::dangling::<T>()) } else { LowAddress::of(slice) };
        Self { start, length: slice.len() as u32, elements: PhantomData }
    }

    #[inline]
    pub fn get(&self) -> &'static [T] {
        // SAFETY: these are the parts of such a slice.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.length as usize) }
    }
}
