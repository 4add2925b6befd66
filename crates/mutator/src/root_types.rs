//! Roots: references from outside the heap that belong to no thread. Each has a slot, which it releases when it is
//! dropped.
//!
//! A [`Root`] lies in low memory, where generated code can address it. That memory is scarce, so such roots are made
//! only with metadata, code and threads, whose creation checks for room. Roots that a program can make in any number
//! are a [`GlobalRoot`] or a [`WeakRoot`].
//!
//! [`roots`](crate::roots) has the methods that take or give objects.

use std::ops::Deref;

use heap::RawObject;
use metadata::RootSlot;

use crate::root_table::Slot;
use crate::root_tables;

macro_rules! roots {
    ($($(#[$doc:meta])* $name:ident in $table:ident)*) => {$(
        $(#[$doc])*
        pub struct $name(pub(crate) Slot);

        impl $name {
            pub(crate) fn allocate(object: RawObject) -> Option<Self> {
                root_tables().$table.allocate(object).map(Self)
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                root_tables().$table.release(self.0);
            }
        }
    )*};
}

roots! {
    /// Keeps its object alive.
    Root in strong
    /// A root of compiled code, which does not keep its object alive through a marking of the old generation.
    CodeRoot in conditional
    /// As a [`Root`], but anywhere in memory.
    GlobalRoot in global
    /// The collector clears it when nothing else reaches its object.
    WeakRoot in weak
}

macro_rules! low_roots {
    ($($name:ident)*) => {$(
        impl Deref for $name {
            type Target = RootSlot;

            #[inline]
            fn deref(&self) -> &RootSlot {
                self.0.get()
            }
        }
    )*};
}

low_roots!(Root CodeRoot);
