//! Reading and writing [roots](crate::root_types), and the root slots of metadata.

use std::sync::atomic::Ordering::Acquire;

use easy_ext::ext;
use heap::RawObject;
use metadata::RootSlot;

use crate::object::{Object, Raw, Result};
use crate::root_table::Slot;
use crate::root_types::{CodeRoot, GlobalRoot, Root, WeakRoot};
use crate::thread::Thread;
use crate::upcalls::Shortage;
use crate::{mutator, root_tables};

/// Reading and writing the slot of a [`Root`] or of metadata.
#[ext(SlotAccess)]
pub impl RootSlot {
    #[inline]
    fn get(&self, thread: &Thread) -> Option<Object> {
        self.raw(thread).to_handle(thread)
    }

    #[inline]
    fn raw<'a>(&self, thread: &'a Thread) -> Raw<'a> {
        // SAFETY: the word is only read, and the collector keeps it current.
        unsafe { Raw::new(thread, RawObject(self.word().load(Acquire))) }
    }

    /// Fills an empty slot. Those of metadata keep classes alive, so they cannot be changed afterwards.
    fn fill(&self, object: &Object) {
        assert!(self.is_null(), "a slot is filled once");
        root_tables().of_low(Slot::of(self)).store(Slot::of(self), object.current());
    }
}

impl Root {
    pub fn new(object: Option<&Object>) -> Self {
        Self::allocate(Object::current_or_null(object)).expect("root slots are kept spare")
    }

    pub fn set(&self, object: &Object) {
        root_tables().strong.store(self.0, object.current());
    }

    pub fn replace(&self, _running: &Thread, object: Option<&Object>) {
        root_tables().strong.store(self.0, Object::current_or_null(object));
    }
}

/// The roots that change with each switch of virtual threads.
impl Thread {
    #[inline]
    pub fn set_current(&self, object: Raw) {
        root_tables().strong.store_own(self.current.0, RawObject(object.address()), &self.remembered_in[0]);
    }

    #[inline]
    pub fn set_scoped_value_cache(&self, cache: Raw) {
        let (slot, cache) = (self.scoped_value_cache.0, RawObject(cache.address()));
        root_tables().strong.store_own(slot, cache, &self.remembered_in[1]);
    }
}

impl CodeRoot {
    /// # Safety
    /// In each marking the object is kept alive by other means, or the root is dropped before objects move.
    pub unsafe fn new(object: &Object) -> Self {
        Self::allocate(object.current()).expect("root slots are kept spare")
    }
}

macro_rules! unbounded_roots {
    ($($name:ident in $table:ident)*) => {$(
        impl $name {
            /// `None` if the system has no memory left.
            pub fn try_new(object: &Object) -> Option<Self> {
                Self::allocate(object.current())
            }

            pub fn new(thread: &mut Thread, object: &Object) -> Result<Self> {
                Self::try_new(object).ok_or_else(|| mutator().upcalls.out_of_memory(thread, Shortage::NativeMemory))
            }

            #[inline]
            pub fn get(&self, thread: &Thread) -> Option<Object> {
                self.0.get().get(thread)
            }

            #[inline]
            pub fn raw<'a>(&self, thread: &'a Thread) -> Raw<'a> {
                self.0.get().raw(thread)
            }

            pub fn is_null(&self) -> bool {
                self.0.get().is_null()
            }

            /// Where the collector keeps the object's address for as long as this root lives.
            pub fn address(&self) -> usize {
                self.0.0
            }

            /// Hands the root to C code, as that address.
            pub fn into_address(self) -> usize {
                std::mem::ManuallyDrop::new(self).address()
            }

            /// Whether a root of this kind may have this address.
            pub fn is_address(address: usize) -> bool {
                root_tables().$table.slot_at(address).is_some()
            }

            /// Takes a root back, unless none of this kind has the address.
            ///
            /// # Safety
            /// It came from [`Self::into_address`], and is taken back only once.
            pub unsafe fn from_address(address: usize) -> Option<Self> {
                root_tables().$table.slot_at(address).map(Self)
            }
        }
    )*};
}

unbounded_roots!(GlobalRoot in global WeakRoot in weak);
