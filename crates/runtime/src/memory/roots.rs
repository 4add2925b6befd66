//! Root slots: references from outside the heap that belong to no thread. They lie in low memory, for generated code.
//!
//! A table remembers which slots may hold young objects, so a young collection visits only those.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use heap::RawObject;
use parking_lot::Mutex;
use vmdata::{LowAddress, low_memory};

use crate::{Object, Thread, vm};

const TABLE_BYTES: usize = 96 << 20;
const SLOT_SIZE: usize = size_of::<usize>();

pub(crate) struct RootTables {
    pub strong: RootTable,
    pub weak: RootTable,
    /// The slots of what can be [unloaded](crate::unloading).
    pub owned: RootTable,
}

impl RootTables {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self { strong: RootTable::new()?, weak: RootTable::new()?, owned: RootTable::new()? })
    }

    fn of(&self, address: usize) -> Option<&RootTable> {
        [&self.strong, &self.weak, &self.owned].into_iter().find(|table| table.contains(address))
    }
}

pub(crate) struct RootTable {
    start: usize,
    state: Mutex<TableState>,
}

#[derive(Default)]
struct TableState {
    used_bytes: usize,
    free: Vec<LowAddress>,
    maybe_young: Vec<LowAddress>,
}

fn cell(slot: LowAddress) -> &'static AtomicUsize {
    // SAFETY: slots are aligned words of a table, which is never unmapped.
    unsafe { AtomicUsize::from_ptr(slot.as_ptr()) }
}

impl RootTable {
    fn new() -> std::io::Result<Self> {
        Ok(Self { start: low_memory::reserve(TABLE_BYTES, false)?.get(), state: Mutex::default() })
    }

    fn contains(&self, address: usize) -> bool {
        (self.start..self.start + TABLE_BYTES).contains(&address)
    }

    fn allocate(&self, object: Option<&Object>) -> LowAddress {
        let mut state = self.state.lock();
        let slot = state.free.pop().unwrap_or_else(|| {
            assert!(state.used_bytes < TABLE_BYTES, "more than {} global references", TABLE_BYTES / SLOT_SIZE);
            state.used_bytes += SLOT_SIZE;
            LowAddress::new(self.start + state.used_bytes - SLOT_SIZE)
        });
        drop(state);
        self.store(slot, object);
        slot
    }

    fn store(&self, slot: LowAddress, object: Option<&Object>) {
        let held = RawObject(cell(slot).swap(Object::raw_or_null(object).0, Ordering::AcqRel));
        let is_young = |raw: RawObject| vm().heap.is_young(raw);
        if is_young(Object::raw_or_null(object)) && !is_young(held) {
            let mut state = self.state.lock();
            // A slot that is freed and reused at once must not make the list grow between collections.
            if state.maybe_young.last() != Some(&slot) {
                state.maybe_young.push(slot);
            }
        }
    }

    fn release(&self, slot: LowAddress) {
        cell(slot).store(0, Ordering::Relaxed);
        self.state.lock().free.push(slot);
    }

    /// Visits each slot once, with the world stopped.
    pub fn visit(&self, only_young: bool, visit: &mut dyn FnMut(&Cell<usize>)) {
        // SAFETY: with the world stopped, nothing else touches a slot.
        let mut visit_slot = |slot: LowAddress| visit(unsafe { &*slot.as_ptr() });
        let mut state = self.state.lock();
        if only_young {
            state.maybe_young.sort_unstable();
            state.maybe_young.dedup();
            state.maybe_young.iter().copied().for_each(visit_slot);
        } else {
            (0..state.used_bytes)
                .step_by(SLOT_SIZE)
                .for_each(|offset| visit_slot(LowAddress::new(self.start + offset)));
        }
    }

    /// After a collection, drops the slots that hold young objects no more from the list.
    pub fn forget_old(&self) {
        self.state.lock().maybe_young.retain(|&slot| {
            let held = RawObject(cell(slot).load(Ordering::Relaxed));
            vm().heap.is_young(held)
        });
    }
}

fn table_of(slot: LowAddress) -> &'static RootTable {
    vm().roots.of(slot.get()).expect("a root is a slot of a table")
}

macro_rules! root_type {
    ($(#[$doc:meta])* $name:ident in $table:ident $(or $other:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(LowAddress);

        impl $name {
            pub fn new(object: Option<&Object>) -> Self {
                Self(vm().roots.$table.allocate(object))
            }

            /// The root at this address, if there is one of this kind.
            pub fn at(address: usize) -> Option<Self> {
                let is_inside = vm().roots.$table.contains(address) $(|| vm().roots.$other.contains(address))?;
                let is_slot = is_inside && address.is_multiple_of(SLOT_SIZE);
                is_slot.then(|| Self(LowAddress::new(address)))
            }

            pub fn address(self) -> LowAddress {
                self.0
            }

            #[inline]
            pub fn get(self, thread: &Thread) -> Option<Object> {
                // SAFETY: the collector keeps the slot current, and a freed slot holds null or another root's object.
                unsafe { Object::from_raw(thread, RawObject(cell(self.0).load(Ordering::Acquire))) }
            }

            pub fn set(self, object: Option<&Object>) {
                table_of(self.0).store(self.0, object);
            }

            pub fn is_null(self) -> bool {
                cell(self.0).load(Ordering::Acquire) == 0
            }

            /// Frees the slot. No copy of the root may be used afterwards.
            pub fn release(self) {
                table_of(self.0).release(self.0);
            }
        }
    };
}

root_type! {
    /// A slot that keeps its object alive until it is released.
    Root in strong or owned
}

root_type! {
    /// A slot that the collector clears when nothing else reaches its object.
    WeakRoot in weak
}

impl Root {
    /// A slot that its owner must mark in each full collection, or release before that moves objects.
    pub(crate) fn owned(object: Option<&Object>) -> Self {
        Self(vm().roots.owned.allocate(object))
    }

    /// For the collector.
    pub(crate) fn raw(self) -> RawObject {
        RawObject(cell(self.0).load(Ordering::Relaxed))
    }
}

impl WeakRoot {
    pub fn release_if_cleared(self) -> bool {
        let cleared = self.is_null();
        if cleared {
            self.release();
        }
        cleared
    }
}
