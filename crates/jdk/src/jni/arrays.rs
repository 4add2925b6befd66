//! The JNI functions for arrays. Critical access pins the array; the other kind copies it.

use std::ops::Range;

use runtime::exceptions::{ARRAY_INDEX, ARRAY_STORE};
use runtime::{Class, Object, Primitive, Result, Thread};

use super::strings::to_c_memory;
use super::{Buffer, Raw, Unused, c_functions};

/// The modes of releasing elements, besides zero, which both copies back and frees.
const COMMIT: i32 = 1;
const ABORT: i32 = 2;

pub fn range_in(size: usize, start: i32, length: i32) -> Option<Range<usize>> {
    let (start, length) = (usize::try_from(start).ok()?, usize::try_from(length).ok()?);
    (start + length <= size).then_some(start..start + length)
}

fn region(thread: &Thread, array: &Object, start: i32, length: i32) -> Result<Range<usize>> {
    range_in(array.length(), start, length).ok_or_else(|| {
        let (end, size) = (i64::from(start) + i64::from(length), array.length());
        let message = match length {
            ..0 => format!("Length {length} is negative"),
            _ => format!("Array region {start}..{end} out of bounds for length {size}"),
        };
        thread.throw(&ARRAY_INDEX, message)
    })
}

fn checked_index(thread: &Thread, array: &Object, index: i32) -> Result<usize> {
    let outside =
        || thread.throw(&ARRAY_INDEX, format_args!("Index {index} out of bounds for length {}", array.length()));
    range_in(array.length(), index, 1).map(|range| range.start).ok_or_else(outside)
}

c_functions!(
    pub fn length(_thread: &Thread, array: Object) -> Result<i32> {
        Ok(array.length() as i32)
    }

    pub fn new_of_objects(
        thread: &Thread,
        length: i32,
        component: &'static Class,
        initial: Option<Object>,
    ) -> Result<Object> {
        let array = Object::new_arrays(thread, component.array_class(thread)?, &[length])?;
        if let Some(initial) = initial {
            (0..array.length()).try_for_each(|index| array.store_element(index, Some(&initial)))?;
        }
        Ok(array)
    }

    pub fn element(thread: &Thread, array: Object, index: i32) -> Result<Option<Object>> {
        array.load_element(checked_index(thread, &array, index)?)
    }

    pub fn set_element(thread: &Thread, array: Object, index: i32, value: Option<Object>) -> Result<()> {
        let index = checked_index(thread, &array, index)?;
        if let Some((value, component)) = value.as_ref().zip(array.class().component())
            && !value.class().is_subtype_of(component)
        {
            let message = format_args!("type mismatch: can not store {} to {component}[{index}]", value.class());
            return Err(thread.throw(&ARRAY_STORE, message));
        }
        array.store_element(index, value.as_ref())
    }

    pub fn new<T: Primitive>(thread: &Thread, length: i32) -> Result<Object> {
        Object::new_arrays(thread, Class::primitive_array(T::TYPE), &[length])
    }

    pub fn elements<T: Primitive>(thread: &Thread, array: Object, is_copy: Buffer<u8>) -> Result<*mut T> {
        is_copy.set(1);
        to_c_memory(thread, &array.to_vec::<T>())
    }

    pub fn release_elements<T: Primitive>(_thread: &Thread, array: Object, copy: Raw<*mut T>, mode: i32) -> Result<()> {
        // SAFETY: C code passes what `elements` gave for this array.
        unsafe {
            if mode != ABORT {
                array.write_range(0, std::slice::from_raw_parts(copy.0, array.length()));
            }
            if mode != COMMIT {
                libc::free(copy.0.cast());
            }
        }
        Ok(())
    }

    pub fn get_region<T: Primitive>(
        thread: &Thread,
        array: Object,
        start: i32,
        length: i32,
        into: Buffer<T>,
    ) -> Result<()> {
        region(thread, &array, start, length).map(|range| array.read_range(range.start, into.slice(range.len())))
    }

    pub fn set_region<T: Primitive>(
        thread: &Thread,
        array: Object,
        start: i32,
        length: i32,
        from: Buffer<T>,
    ) -> Result<()> {
        region(thread, &array, start, length).map(|range| array.write_range(range.start, from.slice(range.len())))
    }

    pub fn pin(_thread: &Thread, array: Object, is_copy: Buffer<u8>) -> Result<*mut u8> {
        is_copy.set(0);
        Ok(array.pin_elements())
    }

    pub fn unpin(_thread: &Thread, array: Object, _elements: Unused, _mode: i32) -> Result<()> {
        array.unpin_elements();
        Ok(())
    }
);
