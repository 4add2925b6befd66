//! The loops of `ArraysSupport`, over arrays of any primitive type whose ranges its callers have checked.

use std::cell::Cell;

use classfile::BasicType;
use heap::RawObject;
use metadata::model;
use os::cpu::with_wide_vectors;

use super::shared::{self, load};

/// Horner's rule on `LANES` interleaved sequences, one in each lane of some vectors. Returns what is left over too.
#[inline(always)]
fn hash_in_lanes<T: Copy + Into<i32>, const LANES: usize>(hash: i32, elements: &[Cell<T>]) -> (i32, &[Cell<T>]) {
    let (step, powers) = const {
        let (mut powers, mut index) = ([1_i32; LANES], LANES - 1);
        while index > 0 {
            powers[index - 1] = powers[index].wrapping_mul(31);
            index -= 1;
        }
        (powers[0].wrapping_mul(31), powers)
    };
    let ([first, chunks @ ..], rest) = elements.as_chunks::<LANES>() else { return (hash, elements) };
    let (mut sums, mut hash) = (load(first).map(T::into), hash.wrapping_mul(step));
    for chunk in chunks {
        let chunk = load(chunk);
        (0..LANES).for_each(|lane| sums[lane] = sums[lane].wrapping_mul(step).wrapping_add(chunk[lane].into()));
        hash = hash.wrapping_mul(step);
    }
    ((0..LANES).fold(hash, |hash, lane| hash.wrapping_add(sums[lane].wrapping_mul(powers[lane]))), rest)
}

#[inline(always)]
pub fn hash_of<T: Copy + Into<i32>>(initial: i32, elements: &[Cell<T>]) -> i32 {
    let (hash, rest) = match elements.len() {
        ..16 => (initial, elements),
        _ => with_wide_vectors(
            #[inline(always)]
            || {
                let (hash, rest) = hash_in_lanes::<T, 64>(initial, elements);
                hash_in_lanes::<T, 8>(hash, rest)
            },
        ),
    };
    rest.iter().fold(hash, |hash, element| hash.wrapping_mul(31).wrapping_add(element.get().into()))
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

/// The length of the common prefix, rounded down to whole chunks of `WORDS` words.
#[inline(always)]
fn equal_chunks<const WORDS: usize>(left: &[Cell<u8>], right: &[Cell<u8>]) -> usize {
    let [left, right] = [left, right].map(|bytes| bytes.as_chunks::<8>().0.as_chunks::<WORDS>().0);
    let difference =
        |(a, b): (&[Cell<u8>; 8], &[Cell<u8>; 8])| u64::from_ne_bytes(load(a)) ^ u64::from_ne_bytes(load(b));
    // Counting the equal chunks would make the caller's next loads wait for the last comparison.
    let differs =
        |(a, b): (&[_; WORDS], &[_; WORDS])| a.iter().zip(b).fold(0, |all, words| all | difference(words)) != 0;
    8 * WORDS * left.iter().zip(right).position(differs).unwrap_or(left.len().min(right.len()))
}

/// The index of the first bytes that differ. Both have one length.
#[inline(always)]
pub fn mismatch(left: &[Cell<u8>], right: &[Cell<u8>]) -> Option<usize> {
    let Some(last) = left.len().checked_sub(8) else { return (0..left.len()).find(|&byte| left[byte] != right[byte]) };
    let mut same = if left.len() < 512 {
        0
    } else {
        with_wide_vectors(
            #[inline(always)]
            || equal_chunks::<16>(left, right),
        )
    };
    same += equal_chunks::<4>(&left[same..], &right[same..]);
    loop {
        let at = same.min(last);
        let [a, b] =
            [left, right].map(|bytes| bytes[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(load(word))));
        if a != b || at == last {
            return (a != b).then(|| at + (a ^ b).trailing_zeros() as usize / 8);
        }
        same += 8;
    }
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
    mismatch(left, right).map_or(-1, |byte| (byte >> log2_size) as i32)
}
