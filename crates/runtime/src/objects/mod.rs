//! Objects as bytecode and native methods use them, whatever their layout: making, cloning, loading and storing.
//!
//! Unlike the plain accessors of a handle, these deal with flat and null-restricted slots, so they may
//! collect and throw.

mod array_copy;
pub mod boxing;
pub(crate) mod profile;

pub use array_copy::array_copy;
use array_copy::copy_polling;
use easy_ext::ext;
use metadata::{ArrayStorage, Class, Field, known};
use mutator::{Argument, ClassMirror, Object, Result, Thread, Value, arguments};
use vmdata::MOST_UNPOLLED_ELEMENTS;

use crate::calls::CallingKnown;
use crate::exceptions::{NEGATIVE_ARRAY_SIZE, NULL_POINTER, Throwing};
use crate::loading::ArrayClasses;
use crate::storage::{self, new_array_preferring};

/// Using an object or an array that may have flat or null-restricted slots.
#[ext(AnyLayout)]
pub impl Object {
    /// A field of any type and layout.
    fn load(&self, thread: &mut Thread, field: &Field) -> Result<Value> {
        match self.flat_field(field) {
            Some(place) => place.load(thread).map(Value::Reference),
            None => Ok(self.read(field)),
        }
    }

    fn store(&self, thread: &mut Thread, field: &Field, value: Argument) -> Result<()> {
        match (value, self.flat_field(field)) {
            (Value::Reference(None), _) if field.is_null_restricted() => {
                let message = format_args!("Cannot store null in the null-restricted field {field}");
                return Err(thread.throw(&NULL_POINTER, message));
            }
            (Value::Reference(value), Some(place)) => place.store(thread, value),
            _ => self.write(field, value),
        }
        Ok(())
    }

    /// An element of an array of references or values.
    fn load_element(&self, thread: &mut Thread, index: usize) -> Result<Option<Object>> {
        self.flat_element(index).map_or_else(|| Ok(self.element(index)), |place| place.load(thread))
    }

    /// The caller has made the array store check.
    fn store_element(&self, thread: &mut Thread, index: usize, value: Option<&Object>) -> Result<()> {
        if value.is_none() && self.class().storage.array().is_null_restricted {
            return Err(thread.throw(&NULL_POINTER, "Cannot store null in a null-restricted array"));
        }
        match self.flat_element(index) {
            Some(place) => storage::make_room_for(thread, self, place, value).map(|()| place.store(thread, value))?,
            None => self.set_element(index, value),
        }
        Ok(())
    }

    /// An object becomes finalizable when `Object`'s constructor completes for it, or when it is a clone (JLS 12.6.1).
    fn register_finalizer(&self, thread: &mut Thread) -> Result<()> {
        if self.class().head.has_finalizer {
            known::finalizer::REGISTER.call(thread, arguments![self])?;
        }
        Ok(())
    }

    /// A copy with a header of its own, as `Object.clone` makes it.
    fn shallow_copy(&self, thread: &mut Thread) -> Result<Object> {
        let is_flat = self.class().storage.array().flat.is_some();
        if is_flat || self.class().is_array() && self.length() > MOST_UNPOLLED_ELEMENTS {
            let length = self.length();
            let copy = if is_flat {
                self.new_array_alike(thread, length)
            } else {
                Self::new_array(thread, self.class(), length)
            }?;
            return copy_polling(thread, (self, 0), (&copy, 0), length, |_| true).map(|_| copy);
        }
        let copy = self.copy(thread)?;
        copy.register_finalizer(thread)?;
        Ok(copy)
    }

    /// Nested arrays, as `multianewarray` makes them, in the best layouts. There is at least one length.
    fn new_arrays(thread: &mut Thread, array_class: &Class, lengths: &[i32]) -> Result<Object> {
        lengths.iter().try_for_each(|&length| Self::checked_length(thread, length).map(drop))?;
        let array = storage::new_array(thread, array_class, lengths[0] as usize)?;
        if let (Some(component), inner @ [_, ..]) = (array_class.component(), &lengths[1..]) {
            for index in 0..array.length() {
                array.set_element(index, Some(&Self::new_arrays(thread, component, inner)?));
            }
        }
        Ok(array)
    }

    fn checked_length(thread: &mut Thread, length: i32) -> Result<usize> {
        usize::try_from(length).map_err(|_| thread.throw(&NEGATIVE_ARRAY_SIZE, length))
    }

    /// An array of a concrete value class with `initial` in each element.
    fn new_null_restricted_array(thread: &mut Thread, length: usize, initial: &Object) -> Result<Object> {
        let storage = ArrayStorage { flat: initial.class().flat_elements().ok(), is_null_restricted: true };
        let class = initial.class().array_class(thread)?.variant(storage);
        let array = new_array_preferring(thread, class, length)?;
        (0..length).try_for_each(|index| array.store_element(thread, index, Some(initial)))?;
        Ok(array)
    }

    /// A new array of the same class, to copy this one into.
    fn new_array_alike(&self, thread: &mut Thread, length: usize) -> Result<Object> {
        // The class may be unloaded if this array takes the way back meanwhile.
        let class = self.class().keep_alive(thread);
        new_array_preferring(thread, &class, length)
    }
}
