//! The elements of arrays: single accesses, bulk copies, pinning and `System.arraycopy`.
//!
//! The accessors panic on a wrong type or index, and on a [flat](super::flat) array; callers that take them from Java check first.

use std::ops::Range;

use classfile::BasicType;
use heap::RawObject;

use super::flat;
use crate::exceptions::{ARRAY_INDEX, ARRAY_STORE};
use crate::{Argument, Class, Object, Primitive, Result, Thread, Value, vm};

impl Object {
    /// The type of an array's elements.
    pub fn element_type(&self) -> Option<BasicType> {
        self.class().component().map(Class::basic_type)
    }

    pub fn length(&self) -> usize {
        assert!(self.class().is_array(), "a {} is not an array", self.class());
        // SAFETY: it is an array.
        unsafe { self.raw().array_length(vm().model) }
    }

    /// The offset of the first of a range of elements.
    pub(super) fn elements_offset(&self, ty: BasicType, range: Range<usize>) -> usize {
        assert!(self.element_type() == Some(ty) && range.start <= range.end && range.end <= self.length());
        assert!(self.class().storage.array.flat.is_none(), "a flat array has no references");
        vm().model.array_base(ty) as usize + range.start * vm().model.size_of(ty) as usize
    }

    pub fn element(&self, index: usize) -> Option<Object> {
        // SAFETY: the array has a reference there.
        unsafe { self.reference_at(self.elements_offset(BasicType::Reference, index..index + 1)) }
    }

    /// The caller vouches for the value's class.
    pub fn set_element(&self, index: usize, value: Option<&Object>) {
        // SAFETY: the array has a reference there.
        unsafe { self.set_reference_at(self.elements_offset(BasicType::Reference, index..index + 1), value) }
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Option<Object>> {
        (0..self.length()).map(|index| self.element(index))
    }

    /// An element of any type.
    pub fn read_element(&self, index: usize) -> Value {
        let ty = self.element_type().expect("an array");
        // SAFETY: the array has an element of this type there.
        unsafe { self.read_at(self.elements_offset(ty, index..index + 1), ty) }
    }

    pub fn write_element(&self, index: usize, value: Argument) {
        let ty = self.element_type().expect("an array");
        // SAFETY: the array has an element of this type there.
        unsafe { self.write_at(self.elements_offset(ty, index..index + 1), ty, value) }
    }

    /// Copies elements from `start` on out of the array.
    pub fn read_range<T: Primitive>(&self, start: usize, into: &mut [T]) {
        let elements = self.raw().field::<T>(self.elements_offset(T::TYPE, start..start + into.len()));
        // SAFETY: the range is inside the array, which no Rust slice overlaps.
        unsafe { elements.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    pub fn write_range<T: Primitive>(&self, start: usize, from: &[T]) {
        let elements = self.raw().field::<T>(self.elements_offset(T::TYPE, start..start + from.len()));
        // SAFETY: the range is inside the array, which no Rust slice overlaps.
        unsafe { elements.copy_from_nonoverlapping(from.as_ptr(), from.len()) }
    }

    pub fn to_vec<T: Primitive>(&self) -> Vec<T> {
        let mut elements = vec![T::default(); self.length()];
        self.read_range(0, &mut elements);
        elements
    }

    /// The content of a `byte[]`.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_vec::<i8>().into_iter().map(i8::cast_unsigned).collect()
    }

    pub fn new_primitive_array<T: Primitive>(thread: &Thread, elements: &[T]) -> Result<Object> {
        let array = Self::new_array(thread, Class::primitive_array(T::TYPE), elements.len())?;
        array.write_range(0, elements);
        Ok(array)
    }

    pub fn new_byte_array(thread: &Thread, bytes: &[u8]) -> Result<Object> {
        // SAFETY: `i8` and `u8` have one layout.
        Self::new_primitive_array::<i8>(thread, unsafe {
            std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len())
        })
    }

    /// Keeps a primitive array where it is, and answers the address of its first element.
    pub fn pin_elements(&self) -> *mut u8 {
        let ty = self.element_type().filter(|ty| !ty.is_reference()).expect("a primitive array");
        vm().heap.pin(self.raw());
        self.raw().field(self.elements_offset(ty, 0..0))
    }

    /// Undoes one [`Self::pin_elements`].
    pub fn unpin_elements(&self) {
        vm().heap.unpin(self.raw());
    }
}

/// `System.arraycopy`, once both arrays are known not to be null.
pub fn array_copy(thread: &Thread, source: &Object, from: i32, target: &Object, to: i32, length: i32) -> Result<()> {
    let refuse = |message: String| Err(thread.throw(&ARRAY_STORE, format_args!("arraycopy: {message}")));
    let Some(ty) = source.element_type() else {
        return refuse(format!("source type {} is not an array", source.class()));
    };
    let Some(target_type) = target.element_type() else {
        return refuse(format!("destination type {} is not an array", target.class()));
    };
    let type_name = |ty: BasicType| if ty.is_reference() { "object array" } else { ty.java_name() };
    if ty != target_type {
        return refuse(format!("type mismatch: can not copy {}[] into {}[]", type_name(ty), type_name(target_type)));
    }
    if let Some(problem) = range_problem(type_name(ty), [(source, from), (target, to)], length) {
        return Err(thread.throw(&ARRAY_INDEX, format_args!("arraycopy: {problem}")));
    }
    let (from, to, length) = (from as usize, to as usize, length as usize);
    let is_special = source.mark().is_special_array() || target.mark().is_special_array();
    if !is_special && source.class().is_subtype_of(target.class()) {
        let source_start = source.raw().field(source.elements_offset(ty, from..from + length));
        let target_offset = target.elements_offset(ty, to..to + length);
        let size = vm().model.size_of(ty) as usize;
        // SAFETY: both ranges are inside their arrays, and the target may hold whatever the source does.
        unsafe { copy_elements(source_start, target.raw().field(target_offset), length, size) };
        if ty.is_reference() {
            mark_cards(target.raw(), target_offset..target_offset + length * size);
        }
        return Ok(());
    }
    let component = |array: &Object| array.class().component().expect("an array");
    let (found, wanted) = (component(source), component(target));
    if flat::copy_between_layouts((source, from), (target, to), length, |it| it.class().is_subtype_of(wanted))? {
        Ok(())
    } else if wanted.is_subtype_of(found) {
        refuse(format!(
            "element type mismatch: can not cast one of the elements of {found}[] to the type of the destination \
             array, {wanted}"
        ))
    } else {
        refuse(format!("type mismatch: can not copy {found}[] into {wanted}[]"))
    }
}

fn range_problem(type_name: &str, arrays: [(&Object, i32); 2], length: i32) -> Option<String> {
    let roles = || ["source", "destination"].into_iter().zip(arrays);
    let describe = |prefix: &str, role: &str, index: i64, array: &Object| {
        format!("{prefix}{role} index {index} out of bounds for {type_name}[{}]", array.length())
    };
    if let Some((role, (array, start))) = roles().find(|(_, (_, start))| *start < 0) {
        return Some(describe("", role, start.into(), array));
    }
    if length < 0 {
        return Some(format!("length {length} is negative"));
    }
    roles().find_map(|(role, (array, start))| {
        let end = i64::from(start) + i64::from(length);
        (end > array.length() as i64).then(|| describe("last ", role, end, array))
    })
}

pub(super) fn mark_cards(object: RawObject, offsets: Range<usize>) {
    vm().heap.mark_cards(object.0 + offsets.start..object.0 + offsets.end);
}

/// Copies `count` elements of `size` bytes between ranges that may overlap. No thread sees an element half written,
/// which `memmove` does not promise.
///
/// # Safety
/// Both ranges are valid, and aligned to `size`.
pub(crate) unsafe fn copy_elements(source: *mut u8, target: *mut u8, count: usize, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { if size == 1 { source.copy_to(target, count) } else { copy_whole_elements(source, target, count * size) } }
}

/// As [`copy_elements`], for any size above one. Every access starts a multiple of its own size from an end of the range,
/// and is as wide as what is left allows, so it covers whole elements.
///
/// # Safety
/// Both ranges are valid, and are of whole elements.
pub(crate) unsafe fn copy_whole_elements(source: *mut u8, target: *mut u8, bytes: usize) {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Unaligned<T>(T);

    let is_forward = target.addr().wrapping_sub(source.addr()) >= bytes;
    let mut left = bytes;
    macro_rules! copy_by {
        ($unit:ty, $count:literal) => {
            while left >= $count * size_of::<$unit>() {
                let start = if is_forward { bytes - left } else { left - $count * size_of::<$unit>() };
                // SAFETY: the caller's promise. Volatile accesses are neither split nor turned into a `memmove`.
                unsafe {
                    let [from, to] = [source, target].map(|range| range.add(start).cast::<Unaligned<$unit>>());
                    let units: [_; $count] = std::array::from_fn(|index| from.add(index).read_volatile());
                    units.into_iter().enumerate().for_each(|(index, unit)| to.add(index).write_volatile(unit));
                }
                left -= $count * size_of::<$unit>();
            }
        };
    }
    copy_by!(u64, 4);
    copy_by!(u64, 1);
    copy_by!(u32, 1);
    copy_by!(u16, 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_elements_are_copied_in_both_directions() {
        for (from, to, count) in (0..6).flat_map(|from| (0..6).flat_map(move |to| (0..40).map(move |n| (from, to, n))))
        {
            let mut actual: Vec<u16> = (0..48).collect();
            let mut expected = actual.clone();
            expected.copy_within(from..from + count, to);
            let start = actual.as_mut_ptr();
            // SAFETY: both ranges are inside the vector.
            unsafe { copy_elements(start.add(from).cast(), start.add(to).cast(), count, size_of::<u16>()) };
            assert_eq!(actual, expected);
        }
    }
}
