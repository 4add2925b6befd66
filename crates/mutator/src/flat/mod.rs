//! Fields and elements that hold their values flat.
//!
//! Callers see references: a load makes a heap copy of the value, and a store takes one apart. Either may first have to
//! revoke another thread's [ownership](crate::ownership) of the object that has the slot. So unlike the accessors for
//! plain fields and elements, these may collect.
//!
//! An array may take [the way back](Unflattener) to references at any safepoint. So its layout is looked at again after
//! the last one of each access.

mod arrays;
#[cfg(test)]
mod model;
mod slot;
mod stripes;
mod unflattening;

pub use arrays::{in_safe_order, try_copy_alike};
use classfile::BasicType;
use layout::MarkWord;
use layout::flat::Protocol;
use metadata::{Field, Flat};
use slot::{Contents, Slot};
pub use stripes::table_address as stripe_table;
pub use unflattening::{Unflattener, conversions, was_flat};

use crate::object::{Object, Result};
use crate::ownership::Right;
use crate::thread::Thread;
use crate::{identity, model, mutator, ownership};

/// A field or an element that is flat, or has been.
#[derive(Clone, Copy)]
pub struct FlatPlace<'a> {
    holder: &'a Object,
    /// An array's is good only while the array is flat.
    flat: &'a Flat<'a>,
    index: usize,
}

impl<'a> FlatPlace<'a> {
    /// The offset of the reference that the holder has instead, if it does.
    fn reference_offset(self) -> Option<usize> {
        let (class, size) = (self.holder.class(), model().reference_size() as usize);
        if class.is_array() {
            let base = model().array_base(BasicType::Reference) as usize;
            return class.storage.array().flat.is_none().then_some(base + self.index * size);
        }
        let index = self.flat.short_index.filter(|_| self.holder.mark().is_short())?;
        Some(class.head.short_start as usize + index as usize * size)
    }

    fn is_guarded(self) -> bool {
        self.reference_offset().is_none() && self.flat.layout.protocol == Protocol::Guarded
    }

    /// The slot, or else the offset of the reference. It reaches a safepoint if another thread owns the holder, and the
    /// answer is good until the next one.
    fn slot(self, thread: &mut Thread) -> std::result::Result<Slot<'a>, usize> {
        let right = if self.is_guarded() { ownership::acquire(thread, self.holder) } else { Right::Direct };
        // SAFETY: a place is made only for a slot that its holder has, and it still has it.
        self.reference_offset()
            .map_or_else(|| Ok(unsafe { Slot::new(self.holder.current(), self.flat, self.index, right) }), Err)
    }

    fn reference_at(self, offset: usize) -> Option<Object> {
        // SAFETY: the offset is from `reference_offset`.
        unsafe { self.holder.reference_at(offset) }
    }

    pub fn is_null(self) -> bool {
        match self.reference_offset() {
            Some(offset) => self.reference_at(offset).is_none(),
            // SAFETY: as for `slot`.
            None => unsafe { Slot::is_null(self.holder.current(), self.flat, self.index) },
        }
    }

    /// Whether the thread can access the place with plain loads and stores now.
    pub fn is_direct(self, thread: &Thread) -> bool {
        // SAFETY: a handle holds an object.
        !self.is_guarded() || unsafe { ownership::held(thread, self.holder.current()) == Some(Right::Direct) }
    }

    /// Whether the place can hold the object as it is laid out now.
    pub fn admits(self, value: Option<&Object>) -> bool {
        self.reference_offset().is_some() || value.is_none_or(|value| value.class() == self.flat.class)
    }

    pub fn load(self, thread: &mut Thread) -> Result<Option<Object>> {
        if let Some(offset) = self.reference_offset() {
            return Ok(self.reference_at(offset));
        }
        if self.is_null() {
            return Ok(None);
        }
        let copy = Object::allocate(thread, self.flat.class)?;
        mutator().upcalls.value_copied(thread, &copy);
        Ok(self.slot(thread).map_or_else(|offset| self.reference_at(offset), |slot| slot.read().to_copy(copy)))
    }

    /// # Panics
    /// Unless the place [admits](Self::admits) the value.
    pub fn store(self, thread: &mut Thread, value: Option<&Object>) {
        match self.slot(thread) {
            Ok(slot) => slot.write(&Contents::of(self.flat, value)),
            // SAFETY: the holder has a reference there.
            Err(offset) => unsafe { self.holder.set_reference_at(offset, value) },
        }
    }

    /// Stores `new` if the place holds a value that is `==` to `expected`, and returns what it held.
    pub fn compare_and_exchange(
        self,
        thread: &mut Thread,
        expected: Option<&Object>,
        new: Option<&Object>,
    ) -> Result<Option<Object>> {
        let copy = self.reference_offset().is_none().then(|| Object::allocate(thread, self.flat.class)).transpose()?;
        let slot = match self.slot(thread) {
            Ok(slot) => slot,
            // SAFETY: the holder has a reference there.
            Err(offset) => return Ok(unsafe { self.holder.compare_and_exchange_at(offset, expected, new) }),
        };
        loop {
            let held = slot.read();
            let witness = held.to_copy(copy.clone().expect("a place never becomes flat"));
            if !identity::substitutable(witness.as_ref(), expected)
                || slot.replace(&held, &Contents::of(self.flat, new))
            {
                return Ok(witness);
            }
        }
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
    /// is flat, so it computes the offsets of elements as for references.
    #[inline]
    pub fn flat_place_at(&self, offset: usize) -> Option<FlatPlace<'_>> {
        if self.class().storage.array().flat.is_some() {
            let model = model();
            let distance = offset - model.array_base(BasicType::Reference) as usize;
            return self.flat_element(distance / model.reference_size() as usize);
        }
        self.flat_field(self.class().flat_field_at(offset)?)
    }

    /// Whether it is an instance whose wide fields hold references. That does not change while a handle has it.
    #[inline]
    pub fn is_short(&self) -> bool {
        self.mark().is_short() && !self.class().is_array()
    }

    /// Where it has what an object that is not short has at `offset`, which is in no wide field.
    #[inline]
    pub fn actual_offset(&self, offset: usize) -> usize {
        if self.is_short() { self.class().short_offset(offset as u32) as usize } else { offset }
    }

    /// Whether it is an array that has taken the way back.
    pub fn was_flat(&self) -> bool {
        // SAFETY: a handle holds an object.
        unsafe { was_flat(self.current()) }
    }

    /// A copy with a header of its own, of an object that is no flat array.
    pub fn copy(&self, thread: &mut Thread) -> Result<Object> {
        assert!(self.class().storage.array().flat.is_none());
        let copy = self.copy_bits(thread)?;
        if self.is_short() {
            copy.with_mark(|mark| mark.fetch_or(MarkWord::SHORT_BIT, std::sync::atomic::Ordering::Relaxed));
        } else if self.class().storage.owner.is_some() {
            copy.recopy_guarded_slots(thread, self);
        }
        Ok(copy.observed(thread))
    }

    /// Gives a clone its own owner, and copies its guarded slots again under their protocol, since the plain copy may
    /// have torn them.
    fn recopy_guarded_slots(&self, thread: &mut Thread, original: &Object) {
        ownership::own_new_object(thread, self);
        let [from, to] = ownership::acquire_both(thread, original, self);
        for flat in self.class().wide_fields().iter().filter(|flat| flat.layout.protocol == Protocol::Guarded) {
            // SAFETY: both are long instances of the class, to which the thread has these rights.
            unsafe {
                Slot::new(self.current(), flat, 0, to).write(&Slot::new(original.current(), flat, 0, from).read())
            };
        }
    }
}
