//! Primitive arrays as a stub gets them. Their elements are cells, for the reasons that `shared.rs` gives.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use compiler::environment::IntrinsicStub;
use heap::RawObject;
use metadata::model;
use mutator::Primitive;

use super::shared;

/// Decoding this from the object model would double the time of a short stub.
static LENGTH_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// It comes before any stub is handed out.
pub fn prepare() {
    LENGTH_OFFSET.store(model().array_length_offset() as usize, Relaxed);
}

/// The address of an array of `T`, which is not null and does not move during `'call`, the call of a stub.
///
/// Compiled code passes one as an argument. Safe code cannot make one, or keep one after the call.
#[repr(transparent)]
pub struct Array<'call, T>(usize, PhantomData<&'call [Cell<T>]>);

impl<T: Primitive> Array<'_, T> {
    /// # Safety
    /// `array` is an array of `T`, and nothing collects while the result is used.
    pub unsafe fn from_raw(array: RawObject) -> Self {
        Self(array.0, PhantomData)
    }

    /// The address of the first element, and the size of all elements in bytes.
    #[inline]
    fn contents(&self) -> (*mut u8, usize) {
        let (array, header) = (RawObject(self.0), LENGTH_OFFSET.load(Relaxed));
        // SAFETY: it is an array.
        let length = unsafe { array.field::<u32>(header).read() } as usize;
        (array.field((header + size_of::<u32>()).next_multiple_of(size_of::<T>())), length * size_of::<T>())
    }

    /// The same memory as elements of another type.
    #[inline]
    fn view<U: Primitive>(&self) -> &[Cell<U>] {
        const { assert!(size_of::<U>() <= 4 || size_of::<U>() == size_of::<T>()) };
        let (first, bytes) = self.contents();
        // SAFETY: the array does not move, and its elements start at a multiple of four and of their own size.
        unsafe { shared::from_raw_parts(first.cast(), bytes / size_of::<U>()) }
    }

    #[inline]
    pub fn elements(&self) -> &[Cell<T>] {
        self.view()
    }

    /// The elements of a `char[]`, or the bytes of a UTF-16 string, as characters.
    #[inline]
    pub fn characters(&self) -> &[Cell<u16>] {
        self.view()
    }

    /// Whether both are one array.
    pub fn is<U>(&self, other: &Array<U>) -> bool {
        self.0 == other.0
    }
}

impl Array<'_, i8> {
    /// The elements, unsigned.
    #[inline]
    pub fn bytes(&self) -> &[Cell<u8>] {
        self.view()
    }

    /// The bytes, and the same memory as 32-bit words. The last word may include the object's padding.
    #[inline]
    pub fn bytes_and_words(&self) -> (&[Cell<u8>], &[Cell<i32>]) {
        let (first, bytes) = self.contents();
        // SAFETY: the array does not move. Its elements start, and the object ends, at a multiple of four.
        unsafe { (shared::from_raw_parts(first, bytes), shared::from_raw_parts(first.cast(), bytes.div_ceil(4))) }
    }

    /// Copies characters of a UTF-16 string with `memcpy`, unless a range is not inside its array.
    #[inline]
    pub fn copy_characters(&self, start: i32, to: &Array<u16>, at: i32, length: i32) -> Option<()> {
        let (to, from) = (to.elements().get(range(at, length))?, self.characters().get(range(start, length))?);
        // SAFETY: both are cells and have one length, and a `byte[]` never overlaps a `char[]`.
        unsafe { from.as_ptr().copy_to_nonoverlapping(to.as_ptr().cast_mut(), to.len()) };
        Some(())
    }
}

/// Java's start and length as a range. If either is negative, the range is out of bounds for every slice.
#[inline]
pub fn range(start: i32, length: i32) -> Range<usize> {
    let (start, length) = (start as u32 as usize, length as u32 as usize);
    if (start | length) >> 31 == 0 { start..start + length } else { usize::MAX..usize::MAX }
}

/// The result of a stub that may decline. `work` declines by returning `None` before it has changed anything.
#[inline(always)]
pub fn or_decline(work: impl FnOnce() -> Option<i32>) -> i32 {
    work().unwrap_or(IntrinsicStub::DECLINED)
}
