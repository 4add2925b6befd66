//! Letting go of the classes that only emptied arrays remember.
//!
//! A flat `Object[]` keeps its value class alive, as its layout is that class's. A list that has been cleared would so keep a
//! whole class loader. Before a marking that is asked for, such arrays take the way back, unless the loader is plainly in use.

use metadata::{Class, ClassLoaderData};
use mutator::flat::Unflattener;
use mutator::thread::StoppedWorld;
use rustc_hash::FxHashSet;

use super::conversion::forget_layouts;
use crate::heap_walk::HeapWalk;
use crate::stack;

/// The class loader data that may be unloaded, have no method on any stack, and have values that `Object[]`s may hold flat.
pub(super) fn idle_loaders<'a>(world: &'a StoppedWorld) -> FxHashSet<&'a ClassLoaderData> {
    // SAFETY: the world is stopped.
    let has_variants = |data: &ClassLoaderData| unsafe { data.classes() }.into_iter().any(Class::has_generic_variant);
    let all = ClassLoaderData::all(world.thread()).into_iter();
    let mut idle: FxHashSet<_> = all.filter(|data| !data.is_permanent() && has_variants(data)).collect();
    let mut running = world.threads().flat_map(stack::activations);
    while let Some(at) = running.next().filter(|_| !idle.is_empty()) {
        idle.remove(at.method.holder().loader_data());
    }
    idle
}

pub(super) fn release_emptied_arrays(world: &StoppedWorld) {
    let idle = idle_loaders(world);
    if idle.is_empty() {
        return;
    }
    let (walk, mut unflattener) = (HeapWalk::new(world), Unflattener::new(world));
    let is_suspect = |class: &Class| class.is_generic_variant() && idle.contains(class.loader_data());
    let objects = walk.all_objects();
    for array in objects.iter().filter(|it| is_suspect(it.class())).filter_map(|it| it.to_handle(world.thread())) {
        if (0..array.length()).all(|index| array.flat_element(index).is_some_and(|place| place.is_null())) {
            // SAFETY: layouts are forgotten below.
            unsafe { unflattener.unflatten(&array) };
        }
    }
    forget_layouts(world);
}
