//! The loops of `ArraysSupport`, over arrays of any primitive type whose ranges its callers have checked.

use std::cell::Cell;

use classfile::BasicType;
use heap::RawObject;
use metadata::model;

use super::cpu::chunks::are_equal;
use super::shared::{self, load};

/// How many elements one step of a hash takes, so that the multiplications become vector instructions.
const HASH_CHUNK: usize = 32;

fn hash_of<T: Copy + Into<i32>>(initial: i32, elements: &[Cell<T>]) -> i32 {
    const POWERS: [i32; HASH_CHUNK] = {
        let (mut powers, mut index) = ([1_i32; HASH_CHUNK], HASH_CHUNK - 1);
        while index > 0 {
            powers[index - 1] = powers[index].wrapping_mul(31);
            index -= 1;
        }
        powers
    };
    let add_chunk = |hash: i32, chunk: &[Cell<T>; HASH_CHUNK]| {
        let terms = chunk.iter().zip(POWERS).map(|(element, power)| power.wrapping_mul(element.get().into()));
        terms.fold(hash.wrapping_mul(POWERS[0].wrapping_mul(31)), i32::wrapping_add)
    };
    let (chunks, rest) = elements.as_chunks();
    let add = |hash: i32, element: &Cell<T>| hash.wrapping_mul(31).wrapping_add(element.get().into());
    rest.iter().fold(chunks.iter().fold(initial, add_chunk), add)
}

/// `kind` is a type code of `newarray`. Here `boolean` means unsigned bytes, and `char` also covers a UTF-16 `byte[]`.
pub unsafe extern "C" fn hash(array: usize, start: i32, length: i32, initial: i32, kind: i32) -> i32 {
    let kind = BasicType::from_newarray_code(kind as u8).expect("the library names a primitive type");
    let first = RawObject(array).field::<u8>(model().array_base(kind) as usize);
    macro_rules! hash_as {
        ($element:ty) => {
            // SAFETY: the range is inside the array, which does not move during the call.
            hash_of(initial, unsafe {
                shared::from_raw_parts(first.cast::<$element>().add(start as usize), length as usize)
            })
        };
    }
    match kind {
        BasicType::Boolean => hash_as!(u8),
        BasicType::Byte => hash_as!(i8),
        BasicType::Char => hash_as!(u16),
        BasicType::Short => hash_as!(i16),
        _ => hash_as!(i32),
    }
}

/// The length of the common prefix, rounded down to whole chunks.
fn equal_chunks<const BYTES: usize>(
    left: &[Cell<u8>],
    right: &[Cell<u8>],
    are_equal: impl Fn(&[Cell<u8>; BYTES], &[Cell<u8>; BYTES]) -> bool,
) -> usize {
    BYTES * left.as_chunks().0.iter().zip(right.as_chunks().0).take_while(|(a, b)| are_equal(a, b)).count()
}

/// The index of the first elements that differ. Otherwise -1, the complement of the number of elements left to compare.
pub unsafe extern "C" fn first_difference(
    left: usize,
    left_offset: usize,
    right: usize,
    right_offset: usize,
    length: i32,
    log2_size: i32,
) -> i32 {
    let [left, right] = [(left, left_offset), (right, right_offset)].map(|(array, offset)| {
        // SAFETY: the library has checked the range against its array or buffer, which stays in place during the call.
        unsafe { shared::from_raw_parts(RawObject(array).field::<u8>(offset), (length as usize) << log2_size) }
    });
    let same = equal_chunks(left, right, are_equal);
    let same = same
        + equal_chunks::<8>(&left[same..], &right[same..], |a, b| {
            u64::from_ne_bytes(load(a)) == u64::from_ne_bytes(load(b))
        });
    (same..left.len()).find(|&byte| left[byte] != right[byte]).map_or(-1, |byte| (byte >> log2_size) as i32)
}
