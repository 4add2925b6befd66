//! Handles: references to objects that stay right across collections.
//!
//! A handle owns one slot of its thread's table and frees it when dropped. Handles are neither `Send` nor `Sync`, which
//! keeps them out of the closures that run while their thread is blocked and the collector may be moving objects.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use heap::RawObject;

use crate::Thread;

const SLOTS_PER_CHUNK: usize = 64;
/// Marks a free slot, whose other bits are the address of the next free one.
const FREE: usize = 1;

#[derive(Default)]
pub(crate) struct HandleTable {
    chunks: RefCell<Vec<&'static [Cell<usize>]>>,
    first_free: Cell<usize>,
}

impl HandleTable {
    #[inline]
    fn take(&self, object: RawObject) -> &'static Cell<usize> {
        if self.first_free.get() == 0 {
            self.grow();
        }
        // SAFETY: the free list holds only slots of this table's chunks, which are never freed.
        let slot: &Cell<usize> = unsafe { &*std::ptr::with_exposed_provenance(self.first_free.get()) };
        self.first_free.set(slot.replace(object.0) & !FREE);
        slot
    }

    #[inline]
    fn release(&self, slot: &Cell<usize>) {
        slot.set(self.first_free.replace(slot.as_ptr().expose_provenance()) | FREE);
    }

    #[cold]
    fn grow(&self) {
        let chunk: &[Cell<usize>] = vec![Cell::new(0); SLOTS_PER_CHUNK].leak();
        chunk.iter().for_each(|slot| self.release(slot));
        self.chunks.borrow_mut().push(chunk);
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.chunks.borrow().iter().copied().flatten().filter(|slot| slot.get() & FREE == 0).for_each(visit);
    }
}

/// A Java object, never null.
pub struct Object {
    slot: &'static Cell<usize>,
    thread: NonNull<Thread>,
}

impl Object {
    /// # Safety
    /// `raw` is null or the current address of an object, and `thread` is running.
    #[inline]
    pub unsafe fn from_raw(thread: &Thread, raw: RawObject) -> Option<Self> {
        (!raw.is_null()).then(|| Self { slot: thread.handles.take(raw), thread: thread.into() })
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

    /// The object's address until the next collection.
    #[inline]
    pub fn raw(&self) -> RawObject {
        RawObject(self.slot.get())
    }

    #[inline]
    pub fn raw_or_null(object: Option<&Self>) -> RawObject {
        object.map_or(RawObject::NULL, Self::raw)
    }

    /// Where the collector keeps the object's address for as long as this handle lives.
    pub fn slot_address(&self) -> *const usize {
        self.slot.as_ptr()
    }

    #[inline]
    pub fn thread(&self) -> &Thread {
        // SAFETY: a `Thread` is never freed.
        unsafe { self.thread.as_ref() }
    }

    /// Whether the two are one heap object. Java's `==` is [`substitutable`](crate::value_objects::substitutable).
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl Clone for Object {
    fn clone(&self) -> Self {
        Self { slot: self.thread().handles.take(self.raw()), thread: self.thread }
    }
}

impl Drop for Object {
    #[inline]
    fn drop(&mut self) {
        self.thread().handles.release(self.slot);
    }
}
