//! Freeing unloaded classes, and taking them out of the tables of this crate that hold them weakly.

use rustc_hash::FxHashSet;
use vmdata::{LowAddress, Shape};

use super::{Class, ClassLoaderData, Loader, Method, constraints, loader, registry, shape};
use crate::id::NoUnloading;
use crate::metadata;
use crate::root_slot::RootSlot;

/// The class loader data and the classes that marking has not reached. They are intact until [`Self::free`].
pub struct Dead<'a> {
    loader_data: FxHashSet<&'a ClassLoaderData>,
    classes: FxHashSet<LowAddress>,
    survivors: Vec<&'a Class>,
}

impl<'a> Dead<'a> {
    /// # Safety
    /// The world is stopped.
    pub unsafe fn new(unreached: Vec<&'a ClassLoaderData>, scope: &'a impl NoUnloading) -> Self {
        // SAFETY: the caller's promise.
        let classes_of = |data: &'a ClassLoaderData| unsafe { data.classes() };
        let classes = unreached.iter().copied().flat_map(classes_of).map(Class::address).collect();
        let loader_data: FxHashSet<_> = unreached.into_iter().collect();
        let survivors = ClassLoaderData::all(scope).into_iter().filter(|data| !loader_data.contains(data));
        Self { classes, survivors: survivors.flat_map(classes_of).collect(), loader_data }
    }

    pub fn classes(&self) -> impl Iterator<Item = &Class> {
        // SAFETY: the world is stopped.
        self.loader_data.iter().flat_map(|data| unsafe { data.classes() })
    }

    /// Every class that stays.
    pub fn survivors(&self) -> &[&Class] {
        &self.survivors
    }

    pub fn has(&self, class: &Class) -> bool {
        !class.loader_data.is_permanent() && self.loader_data.contains(class.loader_data)
    }

    pub fn has_class_at(&self, address: LowAddress) -> bool {
        self.classes.contains(&address)
    }

    pub(super) fn has_loader(&self, loader: &Loader) -> bool {
        self.loader_data.contains(loader.loader_data)
    }

    /// Frees the classes. `free_adapters` is called with the shapes that are freed with them, and `release` with each
    /// of their root slots.
    ///
    /// # Safety
    /// No object, frame, code or live class needs these classes, and the layers above have let go of them.
    pub unsafe fn free(self, free_adapters: impl FnOnce(&[&Shape]), mut release: impl FnMut(&RootSlot)) {
        loader::forget_unloaded(&self);
        constraints::forget_unloaded(&self);
        shape::forget_unloaded(&self, free_adapters);
        for class in &self.survivors {
            class.forget_failed_subtype_checks();
            class.methods().iter().flat_map(Method::with_copies).for_each(|it| it.forget_unloaded_in_profiles(&self));
        }
        registry().loader_data.lock().retain(|data| !self.loader_data.contains(data));
        // SAFETY: the caller's promise, and the tables above have let go too.
        unsafe { metadata().space.free(self.loader_data.iter().map(|data| &data.arena)) };
        for data in self.loader_data {
            data.for_each_root(&mut release);
            // SAFETY: `UnfinishedData::new` leaked the box.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(data).cast_mut()) });
        }
    }
}
