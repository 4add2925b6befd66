//! Root slots: references from outside the heap that belong to no thread.
//!
//! A [`Root`] lies in low memory, for generated code. That is scarce, so roots come only with metadata and threads, whose
//! makers [check for room](crate::unloading). What a program can make without end gets one of the other two kinds.

use std::sync::atomic::Ordering;

use heap::RawObject;
use vmdata::LowAddress;

use super::root_table::{RootTable, Slot};
use crate::exceptions::C_HEAP_EXHAUSTED;
use crate::{Object, Result, Thread, vm};

/// A slot that keeps its object alive until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(LowAddress);

impl Root {
    pub fn new(object: Option<&Object>) -> Self {
        Self::in_table(&vm().roots.strong, object)
    }

    /// A slot that its owner must mark in each full collection, or release before that moves objects.
    pub(crate) fn owned(object: Option<&Object>) -> Self {
        Self::in_table(&vm().roots.owned, object)
    }

    fn in_table(table: &RootTable, object: Option<&Object>) -> Self {
        Self(LowAddress::new(table.allocate(object).expect("slots are kept spare").0))
    }

    /// The root at this address, if there is one of this kind.
    pub fn at(address: usize) -> Option<Self> {
        let slot = vm().roots.strong.slot_at(address).or_else(|| vm().roots.owned.slot_at(address))?;
        Some(Self(LowAddress::new(slot.0)))
    }

    pub fn address(self) -> LowAddress {
        self.0
    }

    /// For the collector.
    pub(crate) fn raw(self) -> RawObject {
        RawObject(self.slot().cell().load(Ordering::Relaxed))
    }

    pub fn set(self, object: Option<&Object>) {
        self.table().store(self.slot(), object);
    }

    fn slot(self) -> Slot {
        Slot(self.0.get())
    }

    fn table(self) -> &'static RootTable {
        let roots = &vm().roots;
        if roots.strong.slot_at(self.0.get()).is_some() { &roots.strong } else { &roots.owned }
    }
}

macro_rules! unbounded_roots {
    ($($(#[$doc:meta])* $name:ident in $table:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(Slot);

        impl $name {
            /// `None` if the system has no memory left. Reaches no safepoint.
            pub fn try_new(object: &Object) -> Option<Self> {
                vm().roots.$table.allocate(Some(object)).map(Self)
            }

            pub fn new(object: &Object) -> Result<Self> {
                Self::try_new(object).ok_or_else(|| object.thread().out_of_memory(C_HEAP_EXHAUSTED))
            }

            /// The root at this address, if there is one of this kind.
            pub fn at(address: usize) -> Option<Self> {
                vm().roots.$table.slot_at(address).map(Self)
            }

            pub fn address(self) -> usize {
                self.0.0
            }

            fn slot(self) -> Slot {
                self.0
            }

            fn table(self) -> &'static RootTable {
                &vm().roots.$table
            }
        }
    )*};
}

unbounded_roots! {
    /// As a [`Root`], but anywhere in memory.
    GlobalRoot in global
    /// A slot that the collector clears when nothing else reaches its object.
    WeakRoot in weak
}

macro_rules! common_methods {
    ($($name:ident)*) => {$(
        impl $name {
            #[inline]
            pub fn get(self, thread: &Thread) -> Option<Object> {
                // SAFETY: the collector keeps the slot current, and a freed slot holds null or another root's object.
                unsafe { Object::from_raw(thread, RawObject(self.slot().cell().load(Ordering::Acquire))) }
            }

            pub fn is_null(self) -> bool {
                self.slot().cell().load(Ordering::Acquire) == 0
            }

            /// Frees the slot. No copy of the root may be used afterwards.
            pub fn release(self) {
                self.table().release(self.slot());
            }
        }
    )*};
}

common_methods!(Root GlobalRoot WeakRoot);

impl WeakRoot {
    pub fn release_if_cleared(self) -> bool {
        let cleared = self.is_null();
        if cleared {
            self.release();
        }
        cleared
    }
}
