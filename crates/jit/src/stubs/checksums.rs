//! The stubs for Adler-32, and for CRC-32 and CRC-32C on a CPU that has instructions for them.
//!
//! [`find`] returns those only on such a CPU. The safety of every call here rests on that.

use std::cell::Cell;

use super::array::{Array, range};
use super::cpu::checksums::{castagnoli, is_supported, zip};
use super::{Signature, shared};

pub fn find(package: &str, signature: Signature) -> Option<*const ()> {
    let stub = match (package, signature) {
        ("java/util/zip/", ("Adler32", "updateBytes", "(I[BII)I")) => return Some(adler_array as _),
        ("java/util/zip/", ("Adler32", "updateByteBuffer", "(IJII)I")) => return Some(adler_memory as _),
        ("java/util/zip/", ("CRC32", "update", "(II)I")) => zip_byte as _,
        ("java/util/zip/", ("CRC32", "updateBytes0", "(I[BII)I")) => zip_array as _,
        ("java/util/zip/", ("CRC32", "updateByteBuffer0", "(IJII)I")) => zip_memory as _,
        ("java/util/zip/", ("CRC32C", "updateBytes", "(I[BII)I")) => castagnoli_array as _,
        ("java/util/zip/", ("CRC32C", "updateDirectByteBuffer", "(IJII)I")) => castagnoli_memory as _,
        _ => return None,
    };
    is_supported().then_some(stub)
}

/// # Safety
/// `length` bytes at `address + start` stay readable while the result is used.
unsafe fn memory<'a>(address: usize, start: i32, length: i32) -> &'a [Cell<u8>] {
    // SAFETY: the caller's promise.
    unsafe { shared::from_raw_parts(std::ptr::with_exposed_provenance_mut(address + start as usize), length as usize) }
}

/// `CRC32` keeps the complement of the remainder, and `CRC32C` the remainder itself.
unsafe extern "C" fn zip_byte(checksum: u32, byte: i32) -> u32 {
    // SAFETY: the CPU has the instructions, here and below.
    unsafe { !zip(!checksum, &[Cell::new(byte as u8)]) }
}

unsafe extern "C" fn zip_array(checksum: u32, bytes: Array<i8>, start: i32, length: i32) -> u32 {
    // SAFETY: as above.
    unsafe { !zip(!checksum, &bytes.bytes()[range(start, length)]) }
}

unsafe extern "C" fn zip_memory(checksum: u32, address: usize, start: i32, length: i32) -> u32 {
    // SAFETY: the library has checked the range against its buffer, which it keeps open.
    unsafe { !zip(!checksum, memory(address, start, length)) }
}

unsafe extern "C" fn castagnoli_array(remainder: u32, bytes: Array<i8>, start: i32, end: i32) -> u32 {
    // SAFETY: the CPU has the instructions.
    unsafe { castagnoli(remainder, &bytes.bytes()[start as usize..end as usize]) }
}

unsafe extern "C" fn castagnoli_memory(remainder: u32, address: usize, start: i32, end: i32) -> u32 {
    // SAFETY: as for `zip_memory`.
    unsafe { castagnoli(remainder, memory(address, start, end - start)) }
}

fn adler(checksum: u32, bytes: &[Cell<u8>]) -> u32 {
    let mut sums = simd_adler32::Adler32::from_checksum(checksum);
    shared::in_copies(bytes, 1, |part| sums.write(part));
    sums.finish()
}

extern "C" fn adler_array(checksum: u32, bytes: Array<i8>, start: i32, length: i32) -> u32 {
    adler(checksum, &bytes.bytes()[range(start, length)])
}

unsafe extern "C" fn adler_memory(checksum: u32, address: usize, start: i32, length: i32) -> u32 {
    // SAFETY: as for `zip_memory`.
    adler(checksum, unsafe { memory(address, start, length) })
}
