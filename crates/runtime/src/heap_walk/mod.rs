//! The heap as tools see it, while the world is stopped: roots with their kinds, and objects with their fields.
//!
//! A walk allocates nothing in the Java heap and changes nothing there. A flat value is a [`HeapObject`] like any
//! other, read in place.
//!
//! The heap cannot be parsed: young regions have gaps and no record of where objects start. So objects are found by
//! tracing, and [`HeapWalk::for_each_object`] misses only those that no program can get hold of any more.

mod marks;
mod object;
mod roots;

use std::cell::Cell;

use heap::RawObject;
pub use marks::Marks;
use metadata::{Class, ClassLoaderData, Id};
use mutator::thread::StoppedWorld;
use mutator::{Object, Raw, SlotAccess, Value, root_tables};
pub use object::HeapObject;
pub use roots::{HeapRoot, RootKind};
use rustc_hash::FxHashMap;

use crate::segments::{Segment, stack_chunk};

pub struct HeapWalk<'a> {
    world: &'a StoppedWorld<'a>,
    /// Unloadable class loader data, by the address of its holder.
    loader_data: FxHashMap<usize, &'a ClassLoaderData>,
}

impl<'a> HeapWalk<'a> {
    pub fn new(world: &'a StoppedWorld<'a>) -> Self {
        let unloadable = ClassLoaderData::all(world.thread()).into_iter().filter(|data| !data.is_permanent());
        let by_holder = |data: &'a ClassLoaderData| Some((data.holder()?.raw(world.thread()).address(), data));
        Self { world, loader_data: unloadable.filter_map(by_holder).collect() }
    }

    pub fn world(&self) -> &'a StoppedWorld<'a> {
        self.world
    }

    /// `None` for null.
    pub fn at(&self, raw: Raw<'a>) -> Option<HeapObject<'a>> {
        // SAFETY: a raw reference is null or an object.
        unsafe { self.at_address(raw.address()) }
    }

    pub fn object(&self, handle: &Object) -> HeapObject<'a> {
        self.at(handle.raw(self.world.thread())).expect("a handle is never null")
    }

    /// # Safety
    /// `address` is null or that of an object.
    unsafe fn at_address(&self, address: usize) -> Option<HeapObject<'a>> {
        // SAFETY: the caller's promise, and nothing moves while the world is borrowed.
        unsafe { HeapObject::at(RawObject(address)) }
    }

    /// The objects in the slots that `visit_slots` shows. They are listed first, since root tables are locked meanwhile.
    ///
    /// # Safety
    /// Each slot holds an object or null.
    unsafe fn in_slots(&self, visit_slots: impl FnOnce(&mut dyn FnMut(&Cell<usize>))) -> Vec<(usize, HeapObject<'a>)> {
        let mut found = Vec::new();
        visit_slots(&mut |slot| {
            // SAFETY: the caller's promise.
            let object = unsafe { self.at_address(slot.get()) };
            found.extend(object.map(|object| (slot.as_ptr().addr(), object)));
        });
        found
    }

    /// What the metadata of unloadable classes keeps alive: their mirrors, resolved constants and call sites. It is
    /// empty unless `holder` is a class loader, or the mirror of a hidden class that is unloaded by itself.
    pub fn kept_by(&self, holder: HeapObject<'a>) -> Vec<HeapObject<'a>> {
        let mut kept = Vec::new();
        if let Some(data) = self.loader_data.get(&holder.address()) {
            data.for_each_root(|slot| kept.extend(self.at(slot.raw(self.world.thread()))));
        }
        kept
    }

    /// Visits each object that the [roots](Self::roots) reach, once. Referents count as reached. Flat values are not
    /// visited: they are found in the fields and elements of their holders.
    pub fn for_each_reachable(&self, mut visit: impl FnMut(HeapObject<'a>)) {
        let mut marks = Marks::new(self);
        self.roots().into_iter().for_each(|root| marks.trace(root.object, &mut visit));
    }

    /// As [`Self::for_each_reachable`], with the objects that the next full collection may free, but that a weak root,
    /// a loaded class or compiled code still leads to.
    pub fn for_each_object(&self, mut visit: impl FnMut(HeapObject<'a>)) -> Marks<'_, 'a> {
        let mut marks = Marks::new(self);
        self.held_outside().for_each(|object| marks.trace(object, &mut visit));
        marks
    }

    /// The objects that [`Self::for_each_object`] visits.
    pub fn all_objects(&self) -> Marks<'_, 'a> {
        self.for_each_object(drop)
    }

    fn held_outside(&self) -> impl Iterator<Item = HeapObject<'a>> + use<'a> {
        self.roots().into_iter().map(|root| root.object).chain(self.weakly_held())
    }

    /// The objects that something outside the heap refers to, or the frozen frames among `objects` do.
    pub(crate) fn directly_held(&self, objects: &Marks<'_, 'a>) -> Marks<'_, 'a> {
        let mut held = Marks::new(self);
        let object_of = |value| if let Value::Reference(object) = value { object } else { None };
        self.held_outside().for_each(|object| _ = held.insert(object));
        if let Some(class) = stack_chunk::CLASS.if_loaded() {
            for chunk in objects.iter().filter(|object| object.class() == class) {
                let next = |segment: &HeapObject<'a>| object_of(segment.elements().nth(Segment::NEXT)?);
                let references = std::iter::successors(object_of(chunk.field(&stack_chunk::FRAMES)), next)
                    .flat_map(HeapObject::elements);
                references.filter_map(object_of).for_each(|object| _ = held.insert(object));
            }
        }
        held
    }

    /// No class is unloaded during a walk.
    pub(crate) fn class(&self, class: &Class) -> &'a Class {
        // SAFETY: see above.
        unsafe { Id::of(class).get(self.world) }
    }

    /// The objects of weak roots, of unloadable classes and of compiled code.
    pub fn weakly_held(&self) -> impl Iterator<Item = HeapObject<'a>> + use<'a> {
        // SAFETY: the world is stopped, and the slots are only read.
        let found = unsafe { self.in_slots(|visit| root_tables().visit_others(visit)) };
        found.into_iter().map(|(_, object)| object)
    }
}
