//! Class loader data: the classes that are unloaded together, with the memory and the root slots that they use.
//!
//! Each loader has one, and so has each hidden class that is not strongly bound to its loader, and each
//! [version](super::versions) of a redefined class. Those of the JDK's own loaders are *permanent*. Any other lives as
//! long as its *holder*: the loader object or the hidden class's mirror, which is reachable from the mirror of each of
//! its classes, or for a version an object that serves nothing else. Metadata may point into other loader data only if
//! that data's holder is reachable from a root of its own data.

use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use locks::{Mutex, rank};
use vmdata::LowAddress;

use super::{Class, identified_by_address, registry};
use crate::arena::Arena;
use crate::config;
use crate::id::NoUnloading;
use crate::root_slot::RootSlot;

pub struct ClassLoaderData {
    pub(super) arena: Arena,
    holder: OnceLock<&'static RootSlot>,
    /// Set while an [`UnfinishedData`] exists, which keeps the data alive before it has a holder.
    is_unfinished: AtomicBool,
    is_of_version: AtomicBool,
    /// Permanent data lists none, since its slots are strong roots.
    roots: Mutex<rank::LoaderData, Vec<&'static RootSlot>>,
    /// Arrays and classes that failed to be defined are listed too.
    classes: Mutex<rank::LoaderData, Vec<LowAddress>>,
}

identified_by_address!(ClassLoaderData);

/// New loader data, which is not unloaded while this guard exists. If it has no holder when the guard is dropped, it is
/// garbage.
pub struct UnfinishedData(pub(super) &'static ClassLoaderData);

impl UnfinishedData {
    pub(super) fn new(is_permanent: bool) -> Self {
        let data = Box::leak(Box::new(ClassLoaderData {
            arena: Arena::new(is_permanent),
            holder: OnceLock::new(),
            is_unfinished: AtomicBool::new(true),
            is_of_version: AtomicBool::new(false),
            roots: Mutex::default(),
            classes: Mutex::default(),
        }));
        registry().loader_data.lock().push(data);
        Self(data)
    }

    pub fn for_hidden_class() -> Self {
        Self::new(false)
    }

    /// `store_holder` puts the holder in its slot.
    pub fn for_version(store_holder: impl FnOnce(&RootSlot)) -> Self {
        let data = Self::new(false);
        let slot = data.own_slot();
        store_holder(slot);
        data.set_holder(slot);
        data.is_of_version.store(true, Relaxed);
        data
    }

    pub(super) fn set_holder(&self, slot: &'static RootSlot) {
        self.0.holder.get_or_init(|| slot);
    }

    /// Makes the mirror of one of its classes the data's holder.
    pub fn hold_by(&self, class: &Class) {
        assert!(class.loader_data == self.0);
        self.set_holder(class.mirror);
    }
}

impl Deref for UnfinishedData {
    type Target = ClassLoaderData;

    fn deref(&self) -> &ClassLoaderData {
        self.0
    }
}

impl Drop for UnfinishedData {
    fn drop(&mut self) {
        self.0.is_unfinished.store(false, Relaxed);
    }
}

impl ClassLoaderData {
    pub fn all(_: &impl NoUnloading) -> Vec<&Self> {
        registry().loader_data.lock().clone()
    }

    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.arena.is_permanent()
    }

    pub fn holder(&self) -> Option<&RootSlot> {
        self.holder.get().copied()
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished.load(Relaxed)
    }

    pub fn is_of_version(&self) -> bool {
        self.is_of_version.load(Relaxed)
    }

    /// An empty slot that keeps its object alive for as long as this data is, and is released with it.
    pub fn new_slot(&self) -> &RootSlot {
        self.own_slot()
    }

    pub(super) fn own_slot(&self) -> &'static RootSlot {
        let slot = (config().new_root_slot)(self.is_permanent());
        if !self.is_permanent() {
            self.roots.lock().push(slot);
        }
        slot
    }

    pub fn for_each_root(&self, mut visit: impl FnMut(&RootSlot)) {
        self.roots.lock().iter().for_each(|slot| visit(slot));
    }

    /// Lists a class that is still being made. The caller writes it to `address` before the next safepoint.
    pub(super) fn add_class(&self, address: LowAddress) {
        self.classes.lock().push(address);
    }

    /// # Safety
    /// The world is stopped, so no class is half made.
    pub unsafe fn classes(&self) -> Vec<&Class> {
        // SAFETY: the caller's promise, and see `add_class`.
        self.classes.lock().iter().map(|&address| unsafe { Class::at(address) }).collect()
    }
}
