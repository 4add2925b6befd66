//! State that a higher layer keeps for each thread, of a type that this module does not know.
//!
//! Unlike a `thread_local!`, it can be read by whoever has stopped the thread. It is made when it is first asked for,
//! and passes to the next thread that uses the structure.

use std::any::Any;
use std::cell::OnceCell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::ThreadData;

const MOST_TABLES: usize = 8;

pub(super) type Entries = [OnceCell<Box<dyn Any>>; MOST_TABLES];

pub struct PerThread<T> {
    index: usize,
    types: PhantomData<fn(T) -> T>,
}

impl<T: Send> Default for PerThread<T> {
    fn default() -> Self {
        // SAFETY: what is `Send` has no handle.
        unsafe { Self::with_handles() }
    }
}

impl<T> PerThread<T> {
    /// A table whose entries may hold handles.
    ///
    /// # Safety
    /// A handle in another thread's entry is only read: it is never taken out, cloned or dropped.
    pub unsafe fn with_handles() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let index = COUNT.fetch_add(1, Relaxed);
        assert!(index < MOST_TABLES, "a new table needs a place in each thread");
        Self { index, types: PhantomData }
    }
}

impl<T: Default + 'static> PerThread<T> {
    #[inline]
    pub fn of<'a>(&self, thread: &'a ThreadData) -> &'a T {
        let entry = thread.entries[self.index].get_or_init(|| Box::<T>::default());
        // SAFETY: no other table has this index. Asking the box for its type would be a call.
        unsafe { &*std::ptr::from_ref::<dyn Any>(&**entry).cast() }
    }
}
