//! Primitive arrays as a stub gets them.

use std::marker::PhantomData;
use std::ops::Range;

use compiler::environment::IntrinsicStub;
use heap::RawObject;
use metadata::model;
use mutator::Primitive;

/// Only compiled code makes one, of an array that is not null and cannot move during the call. A helper borrows one
/// array for writing at a time, and none that may be the same array for reading.
#[repr(transparent)]
pub(super) struct Array<T>(pub(super) usize, pub(super) PhantomData<T>);

impl<T: Primitive> Array<T> {
    /// The elements of an array of any primitive type, as so many `U`s.
    #[inline]
    pub(super) fn view<U: Primitive>(&self) -> *mut [U] {
        let (array, model) = (RawObject(self.0), model());
        // SAFETY: it is an array.
        let bytes = unsafe { array.array_length(model) } * size_of::<T>();
        std::ptr::slice_from_raw_parts_mut(array.field(model.array_base(T::TYPE) as usize), bytes / size_of::<U>())
    }

    #[inline]
    pub fn elements(&self) -> &[T] {
        // SAFETY: the array stays where it is, and any bits that a racing thread writes are valid.
        unsafe { &*self.view() }
    }

    #[inline]
    pub fn elements_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { &mut *self.view() }
    }

    /// The elements of a `char[]`, or the bytes of a UTF-16 string, as characters.
    #[inline]
    pub fn characters(&self) -> &[u16] {
        // SAFETY: as above, and the elements of any array start at a multiple of four.
        unsafe { &*self.view() }
    }

    #[inline]
    pub fn characters_mut(&mut self) -> &mut [u16] {
        // SAFETY: as above.
        unsafe { &mut *self.view() }
    }

    /// Whether both are one array.
    pub fn is<U>(&self, other: &Array<U>) -> bool {
        self.0 == other.0
    }
}

impl Array<i8> {
    /// The bytes, and the same in fours with whatever pads the last.
    #[inline]
    pub fn bytes_and_words(&self) -> (&[i8], &[u32]) {
        let bytes = self.view::<i8>();
        // SAFETY: as above, and the elements start, and the object ends, at a multiple of four.
        unsafe { (&*bytes, std::slice::from_raw_parts(bytes.cast(), bytes.len().div_ceil(4))) }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: as above.
        unsafe { &*self.view() }
    }
}

/// No slice has the range if either number is negative.
#[inline]
pub(super) fn range(start: i32, length: i32) -> Range<usize> {
    let (start, length) = (start as u32 as usize, length as u32 as usize);
    if (start | length) >> 31 == 0 { start..start + length } else { usize::MAX..usize::MAX }
}

/// The result of a helper that may decline, which it does by giving `None` before it has changed anything.
#[inline(always)]
pub(super) fn or_decline(work: impl FnOnce() -> Option<i32>) -> i32 {
    work().unwrap_or(IntrinsicStub::DECLINED)
}
