//! Listing the loaded classes, for tools. A class is returned as its mirror, which keeps it alive.

use classfile::BasicType;
use metadata::{Class, Loader};
use mutator::{ClassMirror, Object, Thread};

fn mirrors_with_arrays<'a>(thread: &Thread, classes: impl IntoIterator<Item = &'a Class>) -> Vec<Object> {
    let primitives =
        BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()).map(|ty| Class::primitive(ty) as &Class);
    let all = classes.into_iter().chain(primitives).flat_map(Class::with_its_array_classes);
    all.filter(|class| !class.is_primitive()).map(|class| class.mirror(thread)).collect()
}

/// Every class, interface and array class.
pub fn all_mirrors(thread: &mut Thread) -> Vec<Object> {
    let world = thread.stop_the_world();
    mirrors_with_arrays(world.thread(), world.classes().filter(|class| class.is_defined()))
}

/// The classes that have this loader as an initiating loader.
pub fn mirrors_known_to(thread: &Thread, loader: &Loader) -> Vec<Object> {
    mirrors_with_arrays(thread, loader.loaded_classes())
}
