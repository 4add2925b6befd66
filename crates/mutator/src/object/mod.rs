//! Objects as Rust code holds them: by a handle, which stays valid across collections, or by a [`Raw`] address, which
//! is valid until the next one.
//!
//! A handle has one slot of its thread's table, and frees it when dropped. Handles are neither `Send` nor `Sync`, which
//! keeps them out of the code that runs while their thread is safe and the collector may be moving objects.

use std::cell::Cell;
use std::marker::PhantomData;

use heap::RawObject;

use crate::thread::{Thread, ThreadData};

mod elements;
mod fields;
mod value;

pub(crate) use elements::signed;
pub use fields::{Instances, Primitive};
pub use value::{Argument, Value};

/// An exception on its way to a handler.
#[must_use]
pub struct Thrown(pub Object);

pub type Result<T> = std::result::Result<T, Thrown>;

/// The address of an object, or null. It borrows a scope in which nothing can collect.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Raw<'a>(RawObject, PhantomData<&'a Thread>);

impl<'a> Raw<'a> {
    /// # Safety
    /// `object` is null or the current address of an object.
    #[inline]
    pub unsafe fn new(_scope: &'a Thread, object: RawObject) -> Self {
        Self(object, PhantomData)
    }

    #[inline]
    pub fn of(scope: &'a Thread, object: Option<&Object>) -> Self {
        // SAFETY: a handle holds an object.
        unsafe { Self::new(scope, Object::current_or_null(object)) }
    }

    /// The bits that generated code has for it.
    #[inline]
    pub fn address(self) -> usize {
        self.0.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn to_handle(self, thread: &Thread) -> Option<Object> {
        // SAFETY: nothing has collected since this was made.
        unsafe { Object::from_raw(thread, self.0) }
    }
}

/// A handle of a Java object. It is never null.
pub struct Object {
    slot: &'static Cell<usize>,
    thread: &'static ThreadData,
}

impl Object {
    /// # Safety
    /// `raw` is null or the current address of an object.
    #[inline]
    pub unsafe fn from_raw(thread: &Thread, raw: RawObject) -> Option<Self> {
        (!raw.is_null()).then(|| Self { slot: thread.handles.take(raw), thread: thread.data() })
    }

    /// The object that a slot which the collector updates holds, such as a JNI reference.
    ///
    /// # Safety
    /// `slot` is null or such a slot.
    #[inline]
    pub unsafe fn from_slot(thread: &Thread, slot: *const usize) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw(thread, RawObject(*slot.as_ref()?)) }
    }

    #[inline]
    pub fn raw<'a>(&self, _scope: &'a Thread) -> Raw<'a> {
        // Without the check of `current`, since the handle may be one of a thread that is stopped.
        Raw(RawObject(self.slot.get()), PhantomData)
    }

    /// The object's current address, for accesses in this crate that reach no safepoint.
    #[inline]
    pub(crate) fn current(&self) -> RawObject {
        debug_assert!(self.thread.is_running(), "a handle is used while its thread is safe");
        RawObject(self.slot.get())
    }

    #[inline]
    pub(crate) fn current_or_null(object: Option<&Self>) -> RawObject {
        object.map_or(RawObject::NULL, Self::current)
    }

    /// A handle of another object, in the same thread's table.
    ///
    /// # Safety
    /// As for [`Self::from_raw`].
    #[inline]
    pub(crate) unsafe fn another(&self, raw: RawObject) -> Option<Self> {
        (!raw.is_null()).then(|| Self { slot: self.thread.handles.take(raw), thread: self.thread })
    }

    /// Where the collector keeps the object's address for as long as this handle lives.
    pub fn slot_address(&self) -> *const usize {
        self.slot.as_ptr()
    }

    /// Whether the two are one heap object. Java's `==` is [`substitutable`](crate::identity::substitutable).
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        self.current() == other.current()
    }
}

impl Clone for Object {
    fn clone(&self) -> Self {
        Self { slot: self.thread.handles.take(self.current()), thread: self.thread }
    }
}

impl Drop for Object {
    #[inline]
    fn drop(&mut self) {
        debug_assert!(self.thread.is_running(), "a handle is dropped while its thread is safe");
        self.thread.handles.release(self.slot);
    }
}
