//! The library's loops over the bytes of strings, for the methods whose callers have checked their ranges.

use super::array::{Array, range};

/// How many elements are tested together, in a form that becomes vector instructions.
const CHUNK: usize = 16;

/// The length of the longest prefix in which no element has a bit of `mask`.
fn prefix_without<T: Copy>(elements: &[T], bits: impl Fn(T) -> u16, mask: u16) -> usize {
    let is_clear = |chunk: &&[T; CHUNK]| chunk.iter().fold(0, |all, &element| all | bits(element)) & mask == 0;
    let whole = CHUNK * elements.as_chunks::<CHUNK>().0.iter().take_while(is_clear).count();
    whole + elements[whole..].iter().take_while(|&&element| bits(element) & mask == 0).count()
}

/// The first index below the length of both at which they differ. Short strings take no branch that depends on a byte.
#[inline(always)]
fn mismatch(left: &[i8], right: &[i8]) -> Option<usize> {
    #[inline(always)]
    fn in_word<const BYTES: usize>(left: &[i8], right: &[i8], start: usize) -> Option<usize> {
        let word = |bytes: &[i8]| {
            let mut word = [0; 8];
            word.iter_mut().zip(&bytes[start..start + BYTES]).for_each(|(copy, &byte)| *copy = byte as u8);
            u64::from_le_bytes(word)
        };
        std::num::NonZero::new(word(left) ^ word(right)).map(|bits| start + bits.trailing_zeros() as usize / 8)
    }
    match left.len().min(right.len()) {
        length @ ..4 => (0..length).find(|&index| left[index] != right[index]),
        length @ ..8 => in_word::<4>(left, right, 0).or_else(|| in_word::<4>(left, right, length - 4)),
        length => {
            let in_whole_words = (0..(length - 1) / 8).find_map(|word| in_word::<8>(left, right, 8 * word));
            in_whole_words.or_else(|| in_word::<8>(left, right, length - 8))
        }
    }
}

pub extern "C" fn equals(left: Array<i8>, right: Array<i8>) -> i32 {
    let (left, right) = (left.elements(), right.elements());
    let is_short = left.len() <= 2 * CHUNK;
    (left.len() == right.len() && if is_short { mismatch(left, right).is_none() } else { left == right }).into()
}

pub extern "C" fn compare(left: Array<i8>, right: Array<i8>) -> i32 {
    let (left, right) = (left.elements(), right.elements());
    match mismatch(left, right) {
        Some(index) => i32::from(left[index] as u8) - i32::from(right[index] as u8),
        None => left.len() as i32 - right.len() as i32,
    }
}

pub extern "C" fn index_of(bytes: Array<i8>, wanted: i32, start: i32, end: i32) -> i32 {
    let searched = &bytes.elements()[start as usize..end as usize];
    // SAFETY: the search stays inside the slice.
    let found = unsafe { libc::memchr(searched.as_ptr().cast(), wanted, searched.len()) };
    if found.is_null() { -1 } else { start + (found.addr() - searched.as_ptr().addr()) as i32 }
}

pub extern "C" fn count_positives(bytes: Array<i8>, start: i32, length: i32) -> i32 {
    prefix_without(&bytes.elements()[range(start, length)], |byte| u16::from(byte as u8), 0x80) as i32
}

fn widen(bytes: &[i8], characters: &mut [u16]) {
    characters.iter_mut().zip(bytes).for_each(|(character, &byte)| *character = u16::from(byte as u8));
}

pub extern "C" fn inflate_to_chars(from: Array<i8>, start: i32, mut to: Array<u16>, at: i32, length: i32) {
    widen(&from.elements()[range(start, length)], &mut to.elements_mut()[range(at, length)]);
}

pub extern "C" fn inflate_to_bytes(from: Array<i8>, start: i32, mut to: Array<i8>, at: i32, length: i32) {
    widen(&from.elements()[range(start, length)], &mut to.characters_mut()[range(at, length)]);
}

/// Answers how many characters it has copied, which are all up to the first that is not Latin-1.
pub extern "C" fn compress(from: Array<u16>, start: i32, mut to: Array<i8>, at: i32, length: i32) -> i32 {
    let characters = &from.elements()[range(start, length)];
    let narrow = &characters[..prefix_without(characters, |character| character, 0xff00)];
    to.elements_mut()[at as usize..].iter_mut().zip(narrow).for_each(|(byte, &character)| *byte = character as i8);
    narrow.len() as i32
}

/// `String.hashCode` of Latin-1 text, eight characters at a time so that the multiplications overlap.
pub extern "C" fn hash(bytes: Array<i8>) -> i32 {
    let add = |hash: i32, &byte: &i8| hash.wrapping_mul(31).wrapping_add((byte as u8).into());
    let (chunks, rest) = bytes.elements().as_chunks::<8>();
    let add_chunk =
        |hash: i32, chunk: &[i8; 8]| hash.wrapping_mul(31_i32.wrapping_pow(8)).wrapping_add(chunk.iter().fold(0, add));
    rest.iter().fold(chunks.iter().fold(0, add_chunk), add)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mismatch_is_found_at_every_index_of_every_length() {
        for length in 0..30 {
            assert_eq!(super::mismatch(&[5; 40], &vec![5; length]), None);
            for index in 0..length {
                let other: Vec<i8> = (0..length).map(|at| if at < index { 5 } else { -5 }).collect();
                assert_eq!(super::mismatch(&[5; 40], &other), Some(index));
            }
        }
    }
}
