//! Weak references to metadata, and the scopes in which they may be followed.

use std::marker::PhantomData;

use vmdata::LowAddress;

/// The address of a class, a method or a field. Holding one proves nothing, since the class may have been unloaded.
pub struct Id<T>(LowAddress, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub fn of(item: &T) -> Self {
        Self(LowAddress::of(item), PhantomData)
    }

    pub fn address(self) -> LowAddress {
        self.0
    }

    /// # Safety
    /// Its class has not been unloaded, and stays loaded for as long as `_kept_by` is borrowed.
    #[inline]
    pub unsafe fn get<K: ?Sized>(self, _kept_by: &K) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*self.0.as_ptr() }
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> std::hash::Hash for Id<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// A scope in which the tables that hold classes weakly can be read.
///
/// # Safety
/// No class is unloaded while a shared reference to the value exists.
pub unsafe trait NoUnloading {}

/// Gives a reference the lifetime that the fields of metadata have.
///
/// # Safety
/// The item lives as long as the place where the result is kept, or is removed from that place when it is unloaded.
pub(crate) unsafe fn extend<T: ?Sized>(item: &T) -> &'static T {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::from_ref(item) }
}
