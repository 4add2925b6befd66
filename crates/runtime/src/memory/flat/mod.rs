//! Accesses to fields and arrays that may hold their values flat, or refuse null.
//!
//! Callers see references: a load puts the value on the heap, and a store takes it apart. So unlike the accessors for
//! plain fields and elements, these may collect and throw.

mod arrays;
#[cfg(test)]
mod model;
mod ownership;
pub(crate) mod profile;
mod slot;
mod steering;
mod stripes;

pub(crate) use arrays::{copy_between_layouts, try_copy_alike};
pub use ownership::Sharing;
pub(crate) use ownership::{enrol_owner, has_spare_titles, own_new_object};
pub(crate) use steering::{Drawback, sample_allocation};
pub(crate) use stripes::table_address as stripe_table;

use classfile::BasicType;

use crate::class::Flat;
use crate::exceptions::NULL_POINTER;
use crate::{Argument, Field, Object, Result, Value, explanation, value_objects, vm};
use slot::{Contents, Slot};

/// A flat field or element of an object.
#[derive(Clone, Copy)]
pub struct FlatPlace<'a> {
    holder: &'a Object,
    flat: &'static Flat,
    index: usize,
}

impl FlatPlace<'_> {
    /// Reaches a safepoint if another thread owns the holder. The slot is good until the next one.
    fn slot(self) -> Slot {
        let right = ownership::acquire(self.holder, &self.flat.layout);
        // SAFETY: a place is made only for a slot that its holder has.
        unsafe { Slot::new(self.holder.raw(), self.flat, self.index, right) }
    }

    pub fn load(self) -> Result<Option<Object>> {
        // SAFETY: as above.
        if unsafe { Slot::is_null(self.holder.raw(), self.flat, self.index) } {
            return Ok(None);
        }
        let copy = Object::allocate(self.holder.thread(), self.flat.class)?;
        explanation::note_runtime_copy(
            self.holder.thread(),
            &copy,
            "read from flat storage by code that handles any Object",
        );
        Ok(self.slot().read().to_copy(copy))
    }

    /// # Panics
    /// If the value is of another class.
    pub fn store(self, value: Option<&Object>) {
        self.slot().write(&Contents::of(self.flat, value));
    }

    /// Stores `new` if the place holds a value that is `==` to `expected`, and answers what it held.
    pub fn compare_and_exchange(self, expected: Option<&Object>, new: Option<&Object>) -> Result<Option<Object>> {
        let copy = Object::allocate(self.holder.thread(), self.flat.class)?;
        let (slot, new) = (self.slot(), Contents::of(self.flat, new));
        loop {
            let held = slot.read();
            let witness = held.to_copy(copy.clone());
            if !value_objects::substitutable(witness.as_ref(), expected) || slot.replace(&held, &new) {
                return Ok(witness);
            }
        }
    }

    /// Copies the value whole, without putting it on the heap. Both places hold one class.
    fn copy_to(self, target: Self) {
        let [from, to] = ownership::acquire_both([self, target].map(|place| (place.holder, &place.flat.layout)));
        // SAFETY: as above.
        let slot = |place: Self, right| unsafe { Slot::new(place.holder.raw(), place.flat, place.index, right) };
        slot(target, to).write(&slot(self, from).read());
    }
}

impl Object {
    fn flat_field(&self, field: &Field) -> Option<FlatPlace<'_>> {
        let flat = field.flat.ok()?;
        assert!(self.class().is_subtype_of(field.holder), "a {} has no field {field}", self.class());
        Some(FlatPlace { holder: self, flat, index: 0 })
    }

    fn flat_element(&self, index: usize) -> Option<FlatPlace<'_>> {
        let flat = self.class().storage.array.flat?;
        assert!(index < self.length());
        Some(FlatPlace { holder: self, flat, index })
    }

    /// The flat place that `Unsafe` takes for a reference at `offset`. The library is told that nothing is flat.
    #[inline]
    pub fn flat_place_at(&self, offset: usize) -> Option<FlatPlace<'_>> {
        if self.mark().is_special_array() {
            let model = vm().model;
            let distance = offset - model.array_base(BasicType::Reference) as usize;
            return self.flat_element(distance / model.reference_size() as usize);
        }
        self.flat_field(Some(offset).filter(|offset| offset % 2 == 1).and_then(|it| self.class().flat_field_at(it))?)
    }

    /// A field of any type and layout.
    pub fn load(&self, field: &Field) -> Result<Value> {
        match self.flat_field(field) {
            Some(place) => place.load().map(Value::Reference),
            None => Ok(self.read(field)),
        }
    }

    pub fn store(&self, field: &Field, value: Argument) -> Result<()> {
        match (value, self.flat_field(field)) {
            (Value::Reference(None), _) if field.is_null_restricted() => {
                let message = format_args!("Cannot store null in the null-restricted field {field}");
                return Err(self.thread().throw(&NULL_POINTER, message));
            }
            (Value::Reference(value), Some(place)) => place.store(value),
            _ => self.write(field, value),
        }
        Ok(())
    }

    /// An element of an array of references or values.
    pub fn load_element(&self, index: usize) -> Result<Option<Object>> {
        self.flat_element(index).map_or_else(|| Ok(self.element(index)), FlatPlace::load)
    }

    /// The caller vouches for the value's class.
    pub fn store_element(&self, index: usize, value: Option<&Object>) -> Result<()> {
        if value.is_none() && self.class().storage.array.is_null_restricted {
            return Err(self.thread().throw(&NULL_POINTER, "Cannot store null in a null-restricted array"));
        }
        match self.flat_element(index) {
            Some(place) => place.store(value),
            None => self.set_element(index, value),
        }
        Ok(())
    }

    /// Gives a clone, whose bytes were copied under no protocol, an owner of its own and whole values.
    pub(super) fn mend_guarded_slots(&self, original: &Object) {
        own_new_object(self);
        for field in self.class().instance_fields().filter(|it| it.flat.is_ok_and(|it| it.layout.owner.is_some())) {
            if let (Some(from), Some(to)) = (original.flat_field(field), self.flat_field(field)) {
                from.copy_to(to);
            }
        }
    }
}
