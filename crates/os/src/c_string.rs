//! The functions of `<string.h>` that generated code calls by address. The C library picks the version for this CPU.

pub use libc::{memmove, memset, strnlen};

/// The index of the first byte that equals `wanted`, by `memchr`.
#[inline]
pub fn find_byte(bytes: &[i8], wanted: u8) -> Option<usize> {
    // SAFETY: the search stays inside the slice.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), wanted.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_byte_is_found_first_and_only_inside_the_slice() {
        let bytes = [1, -1, 0, -1, 7];
        assert_eq!([255, 0, 7].map(|wanted| super::find_byte(&bytes[..4], wanted)), [Some(1), Some(2), None]);
    }
}
