//! The later versions of a class that an agent has redefined.
//!
//! A *version* is a class that no loader lists, that has no instances and that shares the original's mirror. It has
//! class loader data of its own, so it is freed like any other class. The mirror keeps the latest version alive, and an
//! older one lives only while a frame, a stack trace or code needs it.
//!
//! Resolution and selection always give the original's methods, which forward to those of the latest version. The
//! latest version changes only while the world is stopped.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use vmdata::LowAddress;

use super::merged_pool::MergedPool;
use super::{Class, Field, Method, MethodKind};
use crate::id::{NoUnloading, extend};
use crate::root_slot::RootSlot;

/// How a version relates to its original. Their methods may be in different orders.
pub(super) struct Lineage {
    original: &'static Class,
    /// For each method of the version, the index of the original's.
    original_indexes: &'static [u16],
    /// The inverse.
    own_indexes: &'static [u16],
}

/// What a class has once it is redefined.
#[derive(Default)]
pub(super) struct Versions {
    /// The address of a class.
    latest: AtomicU32,
    pub merged_pool: MergedPool,
}

impl Class {
    /// This class or, for a version, the class that it redefines.
    #[inline]
    pub fn original(&self) -> &Class {
        self.lineage.get().map_or(self, |lineage| lineage.original)
    }

    #[inline]
    pub fn is_version(&self) -> bool {
        self.lineage.get().is_some()
    }

    /// The slot of an object that keeps this class alive: its mirror or, if that is another's, the holder of its data.
    #[inline]
    pub fn keeper_slot(&self) -> &RootSlot {
        self.loader_data.holder().filter(|_| self.is_version() || self.is_generic_variant()).unwrap_or(self.mirror)
    }

    /// Makes this new class a version of `original`, whose nest host is known. `original_indexes` is a permutation that
    /// pairs each method with that of the original.
    ///
    /// # Safety
    /// This class's mirror slot gets the original's mirror before the next safepoint.
    pub unsafe fn become_version_of(&self, original: &Class, original_indexes: &[u16]) {
        // SAFETY: the caller's promise.
        let original = unsafe { extend(original) };
        let mut own_indexes = vec![0; original.methods().len()];
        original_indexes.iter().zip(0..=u16::MAX).for_each(|(&other, own)| own_indexes[usize::from(other)] = own);
        let arena = self.arena();
        let lineage = Lineage {
            original,
            original_indexes: arena.put_all(original_indexes.iter().copied()),
            own_indexes: arena.put_all(own_indexes.into_iter()),
        };
        self.lineage.get_or_init(|| arena.keep(lineage));
        self.nest_host.get_or_init(|| original.nest_host.get().expect("the nest host is known"));
        self.value_shape.get_or_init(|| arena.keep(original.value_shape()));
        self.signature_values.get_or_init(|| arena.keep(original.signature_values.get().copied().unwrap_or_default()));
    }

    /// The last version that the class was given, or else the class itself. Any version may be asked.
    pub fn latest<'a>(&'a self, _scope: &'a impl NoUnloading) -> &'a Class {
        // SAFETY: see `become_latest`. If it is replaced, the scope keeps it.
        let latest = |versions: &Versions| unsafe { Class::at(LowAddress(versions.latest.load(Relaxed))) };
        self.original().versions.get().map_or(self.original(), |versions| latest(versions))
    }

    /// Makes this version the one that reflection sees.
    ///
    /// # Safety
    /// The world is stopped, and the mirror keeps this version alive until another takes its place.
    pub unsafe fn become_latest(&self) {
        let original = self.original();
        original
            .versions
            .get_or_init(|| original.arena().keep(Versions::default()))
            .latest
            .store(self.address().0, Relaxed);
    }
}

impl Method {
    /// Whether calls of this method run the code of a later version. That is never so for the method of a version,
    /// which nothing but its original leads to.
    #[inline]
    pub fn is_replaced(&self) -> bool {
        matches!(self.kind(), MethodKind::Declared(_)) && self.head.bridge_target.load(Relaxed) != 0
    }

    /// Whether calls of this method run `other`, which is of a later version.
    pub fn forwards_to(&self, other: &Method) -> bool {
        self.is_replaced() && self.head.bridge_target.load(Relaxed) == other.address().0
    }

    /// The method as its class first declared it, which is its identity across redefinitions.
    #[inline]
    pub fn original(&self) -> &Method {
        let Some((lineage, index)) = self.holder.lineage.get().zip(self.index()) else { return self.declared() };
        &lineage.original.methods()[usize::from(lineage.original_indexes[usize::from(index)])]
    }

    /// The method as the latest version of its class declares it.
    pub fn latest<'a>(&'a self, scope: &'a impl NoUnloading) -> &'a Method {
        let (original, latest) = (self.original(), self.holder.latest(scope));
        let Some((lineage, index)) = latest.lineage.get().zip(original.index()) else { return original };
        &latest.methods()[usize::from(lineage.own_indexes[usize::from(index)])]
    }

    /// The method that a call runs now. That is the latest, unless it is abstract, or native like the original and so
    /// keeps its binding.
    pub fn current<'a>(&'a self, scope: &'a impl NoUnloading) -> &'a Method {
        if self.original().is_replaced() { self.latest(scope) } else { self.original() }
    }

    /// Whether a redefinition has replaced this method by one that does something else.
    pub fn is_obsolete(&self, scope: &impl NoUnloading) -> bool {
        !self.is_equivalent_to(self.current(scope))
    }
}

impl Field {
    /// This declared field as the latest version of its class has it.
    pub fn latest<'a>(&'a self, scope: &'a impl NoUnloading) -> &'a Field {
        &self.holder.latest(scope).fields()[usize::from(self.index)]
    }
}
