//! The loops of `ArraysSupport`, over arrays of any primitive type whose ranges its callers have checked.

use classfile::BasicType;
use heap::RawObject;
use metadata::model;

use super::cpu::chunks::are_equal;

/// How many elements one step of a hash takes, so that the multiplications become vector instructions.
const HASH_CHUNK: usize = 32;

fn hash_of<T: Copy + Into<i32>>(initial: i32, elements: &[T]) -> i32 {
    const POWERS: [i32; HASH_CHUNK] = {
        let (mut powers, mut index) = ([1_i32; HASH_CHUNK], HASH_CHUNK - 1);
        while index > 0 {
            powers[index - 1] = powers[index].wrapping_mul(31);
            index -= 1;
        }
        powers
    };
    let add_chunk = |hash: i32, chunk: &[T; HASH_CHUNK]| {
        let terms = chunk.iter().zip(POWERS).map(|(&element, power)| power.wrapping_mul(element.into()));
        terms.fold(hash.wrapping_mul(POWERS[0].wrapping_mul(31)), i32::wrapping_add)
    };
    let (chunks, rest) = elements.as_chunks();
    let add = |hash: i32, &element: &T| hash.wrapping_mul(31).wrapping_add(element.into());
    rest.iter().fold(chunks.iter().fold(initial, add_chunk), add)
}

/// `kind` is a code of `newarray`. That of `boolean` stands for unsigned bytes, and that of `char` for UTF-16 bytes too.
pub unsafe extern "C" fn hash(array: usize, start: i32, length: i32, initial: i32, kind: i32) -> i32 {
    let kind = BasicType::from_newarray_code(kind as u8).expect("the library names a primitive type");
    let first = RawObject(array).field::<u8>(model().array_base(kind) as usize);
    macro_rules! hash_as {
        ($element:ty) => {
            // SAFETY: the range is inside the array, and any bits that a racing thread writes are valid.
            hash_of(initial, unsafe {
                std::slice::from_raw_parts(first.cast::<$element>().add(start as usize), length as usize)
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

/// The bytes in the whole chunks that both start with.
fn equal_chunks<const BYTES: usize>(
    left: &[i8],
    right: &[i8],
    are_equal: impl Fn(&[i8; BYTES], &[i8; BYTES]) -> bool,
) -> usize {
    BYTES * left.as_chunks().0.iter().zip(right.as_chunks().0).take_while(|(a, b)| are_equal(a, b)).count()
}

/// The index of the first elements that differ, or else -1, which says that none is left to compare.
pub unsafe extern "C" fn first_difference(
    left: usize,
    left_offset: usize,
    right: usize,
    right_offset: usize,
    length: i32,
    log2_size: i32,
) -> i32 {
    let [left, right] = [(left, left_offset), (right, right_offset)].map(|(array, offset)| {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts(RawObject(array).field::<i8>(offset), (length as usize) << log2_size) }
    });
    let same = equal_chunks(left, right, are_equal);
    let same = same + equal_chunks::<8>(&left[same..], &right[same..], |a, b| a == b);
    (same..left.len()).find(|&byte| left[byte] != right[byte]).map_or(-1, |byte| (byte >> log2_size) as i32)
}
