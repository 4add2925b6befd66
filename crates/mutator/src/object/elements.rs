//! The elements of arrays: single accesses, bulk copies and pinning.
//!
//! The accessors panic on a wrong type or index, and on a [flat](crate::flat) array; callers that take them from Java
//! check first.

use std::ops::Range;

use classfile::BasicType;
use metadata::Class;
use vmdata::ObjectMap;

use super::{Argument, Object, Primitive, Raw, Value};
use crate::{barriers, heap, model};

impl Raw<'_> {
    /// Wraps any stores of references to these bytes of the object, which then need no barrier of their own.
    ///
    /// # Safety
    /// This is an object that has those bytes, and `write` tears no reference.
    #[inline]
    pub unsafe fn write_range<R>(self, offsets: Range<usize>, write: impl FnOnce() -> R) -> R {
        // SAFETY: the caller's promise, and the scope is that of a running thread.
        unsafe { barriers::write_range(self.0, offsets, write) }
    }
}

impl Object {
    /// The type of an array's elements.
    #[inline]
    pub fn element_type(&self) -> Option<BasicType> {
        self.class().component().map(Class::basic_type)
    }

    #[inline]
    pub fn length(&self) -> usize {
        assert!(self.class().is_array(), "a {} is not an array", self.class());
        // SAFETY: it is an array.
        unsafe { self.current().array_length(model()) }
    }

    /// The offset of the first of a range of elements.
    #[inline(always)]
    pub(crate) fn elements_offset(&self, ty: BasicType, range: Range<usize>) -> usize {
        #[cold]
        fn refuse(class: &Class, ty: BasicType, range: Range<usize>) -> ! {
            panic!("a {class} has no plain {ty:?} elements {range:?}")
        }
        let class = self.class();
        let has_type = matches!(class.head.object_map, ObjectMap::Array { element } if element == ty);
        // SAFETY: it is an array.
        if !has_type || range.start > range.end || range.end > unsafe { self.current().array_length(model()) } {
            refuse(class, ty, range);
        }
        model().array_base(ty) as usize + range.start * model().size_of(ty) as usize
    }

    #[inline]
    pub fn element(&self, index: usize) -> Option<Object> {
        // SAFETY: the array has a reference there.
        unsafe { self.reference_at(self.elements_offset(BasicType::Reference, index..index + 1)) }
    }

    /// There is no array store check: the caller makes sure that the array may hold the value.
    pub fn set_element(&self, index: usize, value: Option<&Object>) {
        // SAFETY: the array has a reference there.
        unsafe { self.set_reference_at(self.elements_offset(BasicType::Reference, index..index + 1), value) }
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Option<Object>> {
        (0..self.length()).map(|index| self.element(index))
    }

    /// Whether each element is null or has exactly this class.
    pub fn holds_only(&self, class: &Class) -> bool {
        let (start, size) = (self.elements_offset(BasicType::Reference, 0..0), model().reference_size() as usize);
        // SAFETY: the array has references there, and nothing moves meanwhile.
        (0..self.length()).all(|index| unsafe {
            let element = barriers::load(self.current().slot(start + index * size));
            element.is_null() || heap::class_decoding::class_of(element).address == class.address()
        })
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
        let elements = self.current().field::<T>(self.elements_offset(T::TYPE, start..start + into.len()));
        // SAFETY: the range is inside the array, which no Rust slice overlaps.
        unsafe { elements.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    pub fn write_range<T: Primitive>(&self, start: usize, from: &[T]) {
        let elements = self.current().field::<T>(self.elements_offset(T::TYPE, start..start + from.len()));
        // SAFETY: the range is inside the array, which no Rust slice overlaps.
        unsafe { elements.copy_from_nonoverlapping(from.as_ptr(), from.len()) }
    }

    /// Copies elements to an array that may hold whatever this one does, or within this one.
    pub fn copy_elements(&self, from: usize, target: &Object, to: usize, count: usize) {
        let ty = self.element_type().filter(|_| self.class().is_subtype_of(target.class())).expect("compatible arrays");
        let (from, to) = (self.elements_offset(ty, from..from + count), target.elements_offset(ty, to..to + count));
        // SAFETY: the ranges and the classes have just been checked.
        unsafe { barriers::copy(ty, (self.current(), from), (target.current(), to), count) };
    }

    pub fn to_vec<T: Primitive>(&self) -> Vec<T> {
        let mut elements = vec![T::default(); self.length()];
        self.read_range(0, &mut elements);
        elements
    }

    /// The content of a `byte[]`.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.bytes_in(0..self.length())
    }

    pub fn bytes_in(&self, range: Range<usize>) -> Vec<u8> {
        let mut elements = vec![0_i8; range.len()];
        self.read_range(range.start, &mut elements);
        elements.into_iter().map(i8::cast_unsigned).collect()
    }

    pub fn write_bytes(&self, start: usize, from: &[u8]) {
        self.write_range(start, signed(from));
    }

    /// Keeps a primitive array where it is, and returns the address of its first element.
    pub fn pin_elements(&self) -> *mut u8 {
        let ty = self.element_type().filter(|ty| !ty.is_reference()).expect("a primitive array");
        heap().pin(self.current());
        self.current().field(self.elements_offset(ty, 0..0))
    }

    /// Undoes one [`Self::pin_elements`].
    pub fn unpin_elements(&self) {
        heap().unpin(self.current());
    }
}

pub(crate) fn signed(bytes: &[u8]) -> &[i8] {
    // SAFETY: `i8` and `u8` have one layout.
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}
