//! The functions of `<string.h>` that generated code and stubs call. The C library picks the version for this CPU.
//!
//! The safe wrappers take cells, because their callers work on memory that other threads may write.

use std::cell::Cell;

pub use libc::{memmove, memset, strnlen};

/// The index of the first byte that equals `wanted`, by `memchr`.
#[inline]
pub fn find_byte(bytes: &[Cell<u8>], wanted: u8) -> Option<usize> {
    // SAFETY: the search stays inside the slice.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), wanted.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

/// Whether both have the same length and contents, by `memcmp`.
#[inline]
pub fn are_equal(left: &[Cell<u8>], right: &[Cell<u8>]) -> bool {
    // SAFETY: both slices have that many bytes.
    left.len() == right.len() && unsafe { libc::memcmp(left.as_ptr().cast(), right.as_ptr().cast(), left.len()) } == 0
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    #[test]
    fn slices_are_equal_only_with_the_same_length_and_bytes() {
        let bytes = [1, 2, 1, 2, 3].map(Cell::new);
        let others = [2..4, 1..3, 2..3, 2..5];
        assert_eq!(others.map(|other| super::are_equal(&bytes[..2], &bytes[other])), [true, false, false, false]);
    }

    #[test]
    fn a_byte_is_found_first_and_only_inside_the_slice() {
        let bytes = [1, 255, 0, 255, 7].map(Cell::new);
        assert_eq!([255, 0, 7].map(|wanted| super::find_byte(&bytes[..4], wanted)), [Some(1), Some(2), None]);
    }
}
