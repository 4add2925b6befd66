//! `java.lang.reflect.Array`, and what the library asks about the layout of arrays. The library is told that no
//! array is flat, since it could not handle most flat layouts. `Unsafe` translates its accesses to flat elements.

use classfile::BasicType;
use metadata::Class;
use mutator::{Object, Result, Thread, Value};
use runtime::exceptions::{ARRAY_INDEX, ILLEGAL_ARGUMENT, NEGATIVE_ARRAY_SIZE};
use runtime::objects;
use runtime::objects::boxing;
use runtime::prelude::*;

use super::exports;
use crate::jni::Raw;
use crate::reflection::widen;

const MOST_DIMENSIONS: usize = 255;
const MISMATCH: &str = "argument type mismatch";

pub fn new_array(thread: &mut Thread, component: &Class, lengths: &[i32]) -> Result<Object> {
    if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(thread.throw(&NEGATIVE_ARRAY_SIZE, negative));
    }
    let dimensions = std::iter::successors(component.component(), |class| class.component()).count() + lengths.len();
    if lengths.is_empty() || dimensions > MOST_DIMENSIONS || component.basic_type() == BasicType::Void {
        return Err(thread.throw_without_message(&ILLEGAL_ARGUMENT));
    }
    let class = lengths.iter().try_fold(component, |class, _| class.array_class(thread))?;
    Object::new_arrays(thread, class, lengths)
}

fn element_type(thread: &mut Thread, array: &Object) -> Result<BasicType> {
    array.element_type().ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "Argument is not an array"))
}

fn primitive_element_type(thread: &mut Thread, array: &Object) -> Result<BasicType> {
    match element_type(thread, array)? {
        BasicType::Reference => Err(thread.throw(&ILLEGAL_ARGUMENT, "Argument is not an array of primitive type")),
        primitive => Ok(primitive),
    }
}

fn checked_index(thread: &mut Thread, array: &Object, index: i32) -> Result<usize> {
    let inside = usize::try_from(index).ok().filter(|&index| index < array.length());
    inside.ok_or_else(|| thread.throw_without_message(&ARRAY_INDEX))
}

fn store(
    thread: &mut Thread,
    array: &Object,
    index: i32,
    to: BasicType,
    primitive: Option<(BasicType, Value)>,
) -> Result<()> {
    let index = checked_index(thread, array, index)?;
    let widened = primitive.and_then(|(from, value)| widen(value, from, to));
    array.write_element(index, widened.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, MISMATCH))?.borrow());
    Ok(())
}

fn type_of_code(code: u8) -> BasicType {
    BasicType::from_newarray_code(code).expect("libjava passes the code of a primitive type")
}

exports!(
    fn JVM_NewArray(thread: &mut Thread, component: &Class, length: i32) -> Result<Object> {
        new_array(thread, component, &[length])
    }

    fn JVM_NewMultiArray(thread: &mut Thread, component: &Class, lengths: Object) -> Result<Object> {
        new_array(thread, component, &lengths.to_vec())
    }

    fn JVM_GetArrayLength(thread: &mut Thread, array: Object) -> Result<i32> {
        element_type(thread, &array).map(|_| array.length() as i32)
    }

    fn JVM_GetArrayElement(thread: &mut Thread, array: Object, index: i32) -> Result<Option<Object>> {
        let ty = element_type(thread, &array)?;
        match checked_index(thread, &array, index)? {
            index if ty.is_reference() => array.load_element(thread, index),
            index => boxing::to_object(thread, ty, array.read_element(index).borrow()),
        }
    }

    fn JVM_GetPrimitiveArrayElement(thread: &mut Thread, array: Object, index: i32, code: Raw<u8>) -> Result<Raw<u64>> {
        let ty = primitive_element_type(thread, &array)?;
        let widened = widen(array.read_element(checked_index(thread, &array, index)?), ty, type_of_code(code.0));
        widened.map(|value| Raw(value.primitive_bits())).ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, MISMATCH))
    }

    fn JVM_SetArrayElement(thread: &mut Thread, array: Object, index: i32, value: Option<Object>) -> Result<()> {
        let ty = element_type(thread, &array)?;
        if !ty.is_reference() {
            let value = value.ok_or_else(|| thread.throw_without_message(&ILLEGAL_ARGUMENT))?;
            return store(thread, &array, index, ty, boxing::unbox(&value));
        }
        let index = checked_index(thread, &array, index)?;
        let fits = |(value, component): (&Object, _)| value.class().is_subtype_of(component);
        if !value.as_ref().zip(array.class().component()).is_none_or(fits) {
            return Err(thread.throw(&ILLEGAL_ARGUMENT, "array element type mismatch"));
        }
        array.store_element(thread, index, value.as_ref())
    }

    fn JVM_SetPrimitiveArrayElement(
        thread: &mut Thread,
        array: Object,
        index: i32,
        bits: Raw<u64>,
        code: Raw<u8>,
    ) -> Result<()> {
        let (from, to) = (type_of_code(code.0), primitive_element_type(thread, &array)?);
        store(thread, &array, index, to, Some((from, Value::from_primitive_bits(from, bits.0))))
    }

    fn JVM_NewReferenceArray(thread: &mut Thread, component: &Class, length: i32) -> Result<Object> {
        let (class, length) = (component.array_class(thread)?, Object::checked_length(thread, length)?);
        Object::new_array(thread, class, length)
    }

    /// Every array is atomic here, including those that the next two functions make.
    fn JVM_NewNullableAtomicArray(thread: &mut Thread, component: &Class, length: i32) -> Result<Object> {
        new_array(thread, component, &[length])
    }

    /// The library has checked that the initial value is of the component class.
    fn JVM_NewNullRestrictedAtomicArray(
        thread: &mut Thread,
        _class: Object,
        length: i32,
        initial: Object,
    ) -> Result<Object> {
        let length = Object::checked_length(thread, length)?;
        Object::new_null_restricted_array(thread, length, &initial)
    }

    fn JVM_NewNullRestrictedNonAtomicArray(
        thread: &mut Thread,
        _class: Object,
        length: i32,
        initial: Object,
    ) -> Result<Object> {
        let length = Object::checked_length(thread, length)?;
        Object::new_null_restricted_array(thread, length, &initial)
    }

    /// `Arrays.copyOfRange` for an array of values, whose copy keeps its layout. The library has checked the range.
    fn JVM_CopyOfSpecialArray(thread: &mut Thread, array: Object, from: i32, to: i32) -> Result<Object> {
        let available = array.length() as i32;
        if to > available && array.class().storage.array().is_null_restricted {
            return Err(thread.throw(&ILLEGAL_ARGUMENT, "A copy cannot extend a null-restricted array"));
        }
        let length = Object::checked_length(thread, to - from)?;
        let copy = array.new_array_alike(thread, length)?;
        objects::array_copy(thread, &array, from, &copy, 0, to.min(available) - from).map(|()| copy)
    }

    fn JVM_IsFlatArray(_thread: &mut Thread, _array: Object) -> Result<bool> {
        Ok(false)
    }

    fn JVM_IsNullRestrictedArray(_thread: &mut Thread, array: Object) -> Result<bool> {
        Ok(array.class().storage.array().is_null_restricted)
    }

    fn JVM_IsAtomicArray(_thread: &mut Thread, _array: Object) -> Result<bool> {
        Ok(true)
    }
);
