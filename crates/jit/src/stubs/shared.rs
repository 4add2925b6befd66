//! Memory that other threads may write while a stub runs: the elements of a Java array, or the contents of a buffer.
//!
//! A stub sees such memory only as `&[Cell<T>]`, and loads elements and chunks from it by value. A `&[T]` would tell
//! the optimizer that nothing changes it, and a `&mut [T]` that nothing else reaches it, but Java allows data races,
//! and two arguments may be one array. Rust defines a race only between atomic accesses, but loops of those are not
//! vectorized. So these are plain accesses, and rely on a racing load giving some bits, as it does on the CPU.
//!
//! Two loads of one element may differ. That may change a stub's result, but must never decide whether an access is in
//! bounds: index only with checks, and run an algorithm that needs stable input, such as a sort, on a copy.

use std::cell::Cell;
use std::mem::MaybeUninit;

use mutator::Primitive;

/// # Safety
/// `first` is aligned and not null, and `length` elements stay allocated there while the result is used.
#[inline(always)]
pub unsafe fn from_raw_parts<'a, T: Primitive>(first: *mut T, length: usize) -> &'a [Cell<T>] {
    // SAFETY: the caller's promise. A cell is laid out as its contents, and any bits are a valid `T`.
    unsafe { std::slice::from_raw_parts(first.cast(), length) }
}

#[inline(always)]
pub fn load<T: Copy, const N: usize>(chunk: &[Cell<T>; N]) -> [T; N] {
    // SAFETY: a cell is laid out as its contents.
    unsafe { chunk.as_ptr().cast::<[T; N]>().read() }
}

#[inline(always)]
pub fn store<T: Copy, const N: usize>(chunk: &[Cell<T>; N], elements: [T; N]) {
    // SAFETY: a cell is laid out as its contents, and may be written through a shared reference.
    unsafe { chunk.as_ptr().cast::<[T; N]>().cast_mut().write(elements) }
}

/// Compares the bits with `memcmp`. `==` on cells would compare one element at a time.
#[inline(always)]
pub fn have_same_bits<T: Primitive>(left: &[Cell<T>], right: &[Cell<T>]) -> bool {
    os::c_string::are_equal(bytes_of(left), bytes_of(right))
}

/// Shows a library that wants plain slices copies of the bytes, in parts that are multiples of `unit`.
#[inline(always)]
pub fn in_copies(bytes: &[Cell<u8>], unit: usize, mut visit: impl FnMut(&[u8])) {
    let mut buffer = [MaybeUninit::<u8>::uninit(); 4096];
    for part in bytes.chunks(buffer.len() / unit * unit) {
        // SAFETY: the part fits the buffer, and the slice has only what was copied.
        visit(unsafe {
            part.as_ptr().cast::<u8>().copy_to_nonoverlapping(buffer.as_mut_ptr().cast(), part.len());
            std::slice::from_raw_parts(buffer.as_ptr().cast(), part.len())
        });
    }
}

/// The same memory as bytes.
#[inline(always)]
pub fn bytes_of<T: Primitive>(cells: &[Cell<T>]) -> &[Cell<u8>] {
    // SAFETY: a primitive has no padding, and the bytes are those of the slice.
    unsafe { from_raw_parts(cells.as_ptr().cast_mut().cast(), size_of_val(cells)) }
}

/// Runs `work` on this many elements, with the CPU's widest vectors if that pays for choosing them.
#[inline(always)]
pub fn widely<R>(elements: usize, work: impl FnOnce() -> R) -> R {
    if elements < 128 { work() } else { os::cpu::with_wide_vectors(work) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_chunks_see_each_others_stores() {
        let cells = [1_u16, 2, 3, 4].map(Cell::new);
        let (first, last) = (cells.first_chunk::<3>().unwrap(), cells.last_chunk::<3>().unwrap());
        store(last, load(first));
        assert_eq!((load(first), load(&cells)), ([1, 1, 2], [1, 1, 2, 3]));
    }

    #[test]
    fn every_byte_of_wide_elements_is_compared() {
        let [left, right] = [[1_u16, 0x102], [1, 0x202]].map(|elements| elements.map(Cell::new));
        assert!(have_same_bits(&left[..1], &right[..1]));
        assert!(!have_same_bits(&left, &right));
    }
}
