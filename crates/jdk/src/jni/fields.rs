//! The JNI functions for fields. A function for the wrong type accesses only the bytes that both types have.

use classfile::BasicType;
use metadata::Field;
use mutator::{Object, Result, Thread, Value};
use runtime::debugging::announce_native_field_use;
use runtime::prelude::*;

use super::convert::JavaType;
use super::{Reference, Unused, c_functions};
use crate::crash;

fn store<T: JavaType>(thread: &mut Thread, holder: &Object, field: &Field, value: T) -> Result<()> {
    let (ty, bits) = (field.basic_type(), value.into_bits());
    let value = match ty {
        BasicType::Reference if T::TYPE != ty && bits != 0 => crash::fatal_error(format_args!(
            "FATAL ERROR in native method: a {} is stored in the reference field {field}",
            T::TYPE.java_name()
        )),
        // SAFETY: C code passes valid references.
        BasicType::Reference => Value::Reference(unsafe { Reference::from_bits(bits).get(thread) }),
        _ if T::TYPE == ty => Value::from_primitive_bits(ty, bits),
        _ => {
            let untouched = u64::MAX.unbounded_shl(8 * size_of::<T>() as u32);
            Value::from_primitive_bits(ty, holder.primitive_bits(field) & untouched | bits)
        }
    };
    announce_native_field_use(thread, field, holder, Some(&value));
    holder.store(thread, field, value.borrow())
}

fn load<T: JavaType>(thread: &mut Thread, holder: &Object, field: &Field) -> Result<T> {
    announce_native_field_use(thread, field, holder, None);
    holder.load(thread, field).map(|value| T::from_value(thread, value))
}

c_functions!(
    pub fn get_field<T: JavaType>(thread: &mut Thread, object: Object, field: &Field) -> Result<T> {
        load(thread, &object, field)
    }

    pub fn set_field<T: JavaType>(thread: &mut Thread, object: Object, field: &Field, value: T) -> Result<()> {
        store(thread, &object, field, value)
    }

    pub fn get_static<T: JavaType>(thread: &mut Thread, _class: Unused, field: &Field) -> Result<T> {
        field.note_static_access(thread, false)?;
        load(thread, &field.holder().mirror(thread), field)
    }

    pub fn set_static<T: JavaType>(thread: &mut Thread, _class: Unused, field: &Field, value: T) -> Result<()> {
        field.note_static_access(thread, true)?;
        store(thread, &field.holder().mirror(thread), field, value)
    }
);
