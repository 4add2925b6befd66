//! The JNI functions for strings. C code gets a copy from `malloc`, but critical access pins a string that is UTF-16.

use std::ffi::c_void;
use std::ops::Range;

use classfile::Utf8;
use mutator::{Object, Result, Thread, strings};
use runtime::prelude::*;

use super::{Buffer, Env, Raw, Reference, c_functions};

metadata::known_classes! {
    string_index = "java/lang/StringIndexOutOfBoundsException" {}
}

/// A block that `free` releases, with so many items for `fill` to set, and a zero after them.
pub fn in_c_memory<T: Copy + Default>(
    thread: &mut Thread,
    count: usize,
    fill: impl FnOnce(&mut [T]),
) -> Result<*mut T> {
    // SAFETY: the block is new and has room for the items, which are set before they are borrowed. glibc's `calloc`
    // would bypass the thread's cache of blocks.
    unsafe {
        let block = os::c_heap::malloc((count + 1) * size_of::<T>()).cast::<T>();
        if block.is_null() {
            return Err(thread.out_of_memory(runtime::exceptions::C_HEAP_EXHAUSTED));
        }
        (0..=count).for_each(|index| block.add(index).write(T::default()));
        fill(std::slice::from_raw_parts_mut(block, count));
        Ok(block)
    }
}

pub fn to_c_memory<T: Copy + Default>(thread: &mut Thread, items: &[T]) -> Result<*mut T> {
    in_c_memory(thread, items.len(), |copy| copy.copy_from_slice(items))
}

fn checked_range(thread: &mut Thread, string: &Object, start: i32, length: i32) -> Result<Range<usize>> {
    let range = super::arrays::range_in(strings::length(string), start, length);
    range.ok_or_else(|| thread.throw_without_message(&string_index::CLASS))
}

/// Releases the characters of a string, in either encoding.
pub unsafe extern "C" fn release(_: &Env, _string: Reference, copy: *mut c_void) {
    // SAFETY: C code passes what it was given.
    unsafe { os::c_heap::free(copy) }
}

c_functions!(
    pub fn new(thread: &mut Thread, units: Buffer<u16>, length: i32) -> Result<Object> {
        strings::from_utf16(thread, units.slice(length.max(0) as usize))
    }

    pub fn new_utf(thread: &mut Thread, text: Option<Utf8<'static>>) -> Result<Option<Object>> {
        text.map(|text| strings::from_utf8(thread, text)).transpose()
    }

    pub fn length(_thread: &mut Thread, string: Object) -> Result<i32> {
        Ok(strings::length(&string) as i32)
    }

    pub fn utf_length(_thread: &mut Thread, string: Object) -> Result<i32> {
        Ok(strings::to_utf8(&string).len().try_into().unwrap_or(i32::MAX - 1))
    }

    pub fn utf_length_as_long(_thread: &mut Thread, string: Object) -> Result<i64> {
        Ok(strings::to_utf8(&string).len() as i64)
    }

    pub fn chars(thread: &mut Thread, string: Object, is_copy: Buffer<u8>) -> Result<*mut u16> {
        is_copy.set(1);
        to_c_memory(thread, &strings::to_utf16(&string))
    }

    pub fn pin(thread: &mut Thread, string: Object, is_copy: Buffer<u8>) -> Result<*mut u16> {
        let storage = strings::utf16_storage(&string);
        is_copy.set(storage.is_none().into());
        storage.map_or_else(|| to_c_memory(thread, &strings::to_utf16(&string)), |it| Ok(it.pin_elements().cast()))
    }

    pub fn unpin(_thread: &mut Thread, string: Object, units: Raw<*mut c_void>) -> Result<()> {
        match strings::utf16_storage(&string) {
            Some(storage) => storage.unpin_elements(),
            // SAFETY: C code passes the copy that `pin` gave.
            None => unsafe { os::c_heap::free(units.0) },
        }
        Ok(())
    }

    pub fn utf_chars(thread: &mut Thread, string: Object, is_copy: Buffer<u8>) -> Result<*mut u8> {
        is_copy.set(1);
        to_c_memory(thread, &strings::to_utf8(&string))
    }

    pub fn get_region(thread: &mut Thread, string: Object, start: i32, length: i32, into: Buffer<u16>) -> Result<()> {
        let units = strings::region(&string, checked_range(thread, &string, start, length)?);
        into.slice(units.len()).copy_from_slice(&units);
        Ok(())
    }

    pub fn get_utf_region(
        thread: &mut Thread,
        string: Object,
        start: i32,
        length: i32,
        into: Buffer<u8>,
    ) -> Result<()> {
        let mut bytes = strings::utf8_region(&string, checked_range(thread, &string, start, length)?);
        if bytes.is_empty() {
            into.set(0);
        } else {
            bytes.push(0);
            into.slice(bytes.len()).copy_from_slice(&bytes);
        }
        Ok(())
    }
);
