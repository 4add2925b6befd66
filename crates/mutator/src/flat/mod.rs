//! Fields and elements that hold their values flat.
//!
//! Callers see references: a load makes a heap copy of the value, and a store takes one apart. Either may first have to
//! revoke another thread's [ownership](crate::ownership) of the object that has the slot. So unlike the accessors for
//! plain fields and elements, these may collect.

mod arrays;
#[cfg(test)]
mod model;
mod slot;
mod stripes;

pub use arrays::{in_safe_order, try_copy_alike};
use classfile::BasicType;
use metadata::{Field, Flat};
use slot::{Contents, Slot};
pub use stripes::table_address as stripe_table;

use crate::object::{Object, Result};
use crate::ownership::Right;
use crate::thread::Thread;
use crate::{identity, model, mutator, ownership};

/// A flat field or element of an object.
#[derive(Clone, Copy)]
pub struct FlatPlace<'a> {
    holder: &'a Object,
    flat: &'a Flat<'a>,
    index: usize,
}

impl<'a> FlatPlace<'a> {
    /// Reaches a safepoint if another thread owns the holder. The slot is good until the next one.
    fn slot(self, thread: &mut Thread) -> Slot<'a> {
        let right = ownership::acquire(thread, self.holder, &self.flat.layout);
        // SAFETY: a place is made only for a slot that its holder has.
        unsafe { Slot::new(self.holder.current(), self.flat, self.index, right) }
    }

    pub fn is_null(self) -> bool {
        // SAFETY: as above.
        unsafe { Slot::is_null(self.holder.current(), self.flat, self.index) }
    }

    /// Whether the thread can access the place with plain loads and stores now.
    pub fn is_direct(self, thread: &Thread) -> bool {
        // SAFETY: as above.
        unsafe { ownership::held(thread, self.holder.current(), &self.flat.layout) == Some(Right::Direct) }
    }

    pub fn load(self, thread: &mut Thread) -> Result<Option<Object>> {
        if self.is_null() {
            return Ok(None);
        }
        let copy = Object::allocate(thread, self.flat.class)?;
        mutator().upcalls.value_copied(thread, &copy);
        Ok(self.slot(thread).read().to_copy(copy))
    }

    /// # Panics
    /// If the value is of another class.
    pub fn store(self, thread: &mut Thread, value: Option<&Object>) {
        self.slot(thread).write(&Contents::of(self.flat, value));
    }

    /// Stores `new` if the place holds a value that is `==` to `expected`, and returns what it held.
    pub fn compare_and_exchange(
        self,
        thread: &mut Thread,
        expected: Option<&Object>,
        new: Option<&Object>,
    ) -> Result<Option<Object>> {
        let copy = Object::allocate(thread, self.flat.class)?;
        let (slot, new) = (self.slot(thread), Contents::of(self.flat, new));
        loop {
            let held = slot.read();
            let witness = held.to_copy(copy.clone());
            if !identity::substitutable(witness.as_ref(), expected) || slot.replace(&held, &new) {
                return Ok(witness);
            }
        }
    }

    /// Copies the value whole, without putting it on the heap. Both places hold one class.
    fn copy_to(self, thread: &mut Thread, target: Self) {
        let [from, to] =
            ownership::acquire_both(thread, [self, target].map(|place| (place.holder, &place.flat.layout)));
        // SAFETY: as above.
        let slot = |place: Self, right| unsafe { Slot::new(place.holder.current(), place.flat, place.index, right) };
        slot(target, to).write(&slot(self, from).read());
    }
}

impl Object {
    #[inline]
    pub fn flat_field<'a>(&'a self, field: &'a Field) -> Option<FlatPlace<'a>> {
        let flat = field.flat().ok()?;
        assert!(self.class().is_subtype_of(field.holder()), "a {} has no field {field}", self.class());
        Some(FlatPlace { holder: self, flat, index: 0 })
    }

    #[inline]
    pub fn flat_element(&self, index: usize) -> Option<FlatPlace<'_>> {
        let flat = self.class().storage.array().flat?;
        assert!(index < self.length());
        Some(FlatPlace { holder: self, flat, index })
    }

    /// The flat place that `Unsafe` means by a reference at `offset`, if there is one. The library is told that nothing
    /// is flat, so it computes offsets as for references.
    #[inline]
    pub fn flat_place_at(&self, offset: usize) -> Option<FlatPlace<'_>> {
        if self.mark().is_special_array() {
            let model = model();
            let distance = offset - model.array_base(BasicType::Reference) as usize;
            return self.flat_element(distance / model.reference_size() as usize);
        }
        self.flat_field(Some(offset).filter(|offset| offset % 2 == 1).and_then(|it| self.class().flat_field_at(it))?)
    }

    /// A copy with a header of its own, of an object that is no flat array.
    pub fn copy(&self, thread: &mut Thread) -> Result<Object> {
        assert!(self.class().storage.array().flat.is_none());
        let copy = self.copy_bits(thread)?;
        if self.class().storage.owner.is_some() {
            copy.recopy_guarded_slots(thread, self);
        }
        Ok(copy.observed(thread))
    }

    /// Gives a clone its own owner, and copies its guarded slots again under their protocol, since the plain copy may
    /// have torn them.
    fn recopy_guarded_slots(&self, thread: &mut Thread, original: &Object) {
        ownership::own_new_object(thread, self);
        for field in self.class().instance_fields().filter(|it| it.flat().is_ok_and(|it| it.layout.owner.is_some())) {
            if let (Some(from), Some(to)) = (original.flat_field(field), self.flat_field(field)) {
                from.copy_to(thread, to);
            }
        }
    }
}
