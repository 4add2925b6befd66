//! Listing the loaded classes, for tools. A class is answered as its mirror, which keeps it alive.

use classfile::BasicType;

use super::{Class, ClassLoaderData, Loader};
use crate::thread::{StoppedWorld, stop_the_world};
use crate::{Object, Thread};

impl Class {
    /// Whether the definition of this class or interface has succeeded. An array, or a later version, has none.
    pub(super) fn is_defined(&self) -> bool {
        let is_listed = || self.loader.find_loaded(self.name) == Some(self);
        self.file().is_some() && if self.is_hidden { !self.mirror.is_null() } else { is_listed() }
    }
}

/// Every class and interface, hidden ones included.
pub(super) fn defined_classes(_: &StoppedWorld) -> impl Iterator<Item = &'static Class> {
    ClassLoaderData::all().into_iter().flat_map(ClassLoaderData::classes).filter(|class| class.is_defined())
}

fn mirrors_with_arrays(thread: &Thread, classes: impl IntoIterator<Item = &'static Class>) -> Vec<Object> {
    let primitives = BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()).map(Class::primitive);
    let all = classes.into_iter().chain(primitives).flat_map(Class::with_its_array_classes);
    all.filter(|class| !class.is_primitive()).map(|class| class.mirror(thread)).collect()
}

/// Every class, interface and array class.
pub fn all_mirrors(thread: &Thread) -> Vec<Object> {
    mirrors_with_arrays(thread, defined_classes(&stop_the_world(thread)))
}

/// Those that a loader finds by name without loading.
pub fn mirrors_known_to(thread: &Thread, loader: &Loader) -> Vec<Object> {
    mirrors_with_arrays(thread, loader.loaded_classes())
}
