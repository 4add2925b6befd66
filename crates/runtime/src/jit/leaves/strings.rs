//! The library's loops over the bytes of strings, for the methods whose callers have checked their ranges.

use super::array::{Array, range};

/// How many elements are tested together, in a form that becomes vector instructions.
const CHUNK: usize = 16;
/// Up to this length, calling the C library costs more than its vectors save.
const SHORT: usize = 32;

/// The length of the longest prefix in which no element has a bit of `mask`.
fn prefix_without<T: Copy>(elements: &[T], bits: impl Fn(T) -> u16, mask: u16) -> usize {
    let is_clear = |chunk: &&[T; CHUNK]| chunk.iter().fold(0, |all, &element| all | bits(element)) & mask == 0;
    let whole = CHUNK * elements.as_chunks::<CHUNK>().0.iter().take_while(is_clear).count();
    whole + elements[whole..].iter().take_while(|&&element| bits(element) & mask == 0).count()
}

/// The first index below `length` at which the bytes of the words differ. Up to eight, no branch depends on the length.
#[inline(always)]
fn mismatch(left: &[u32], right: &[u32], length: usize) -> Option<usize> {
    let last = length.checked_sub(1)? / 4;
    let difference = |word: usize| u64::from((left[word] ^ right[word]).to_le());
    let mut word = 0;
    loop {
        let bits = difference(word) | difference(last.min(word + 1)) << 32;
        let index = 4 * word + bits.trailing_zeros() as usize / 8;
        if bits != 0 || index >= length {
            return (index < length).then_some(index);
        }
        word += 2;
    }
}

pub extern "C" fn equals(left: Array<i8>, right: Array<i8>) -> i32 {
    let ((first, first_words), (second, second_words)) = (left.bytes_and_words(), right.bytes_and_words());
    match first.len() {
        length if length != second.len() => 0,
        length @ ..=SHORT => mismatch(first_words, second_words, length).is_none().into(),
        _ => (first == second).into(),
    }
}

pub extern "C" fn compare(left: Array<i8>, right: Array<i8>) -> i32 {
    let ((first, first_words), (second, second_words)) = (left.bytes_and_words(), right.bytes_and_words());
    match mismatch(first_words, second_words, first.len().min(second.len())) {
        Some(index) => i32::from(first[index] as u8) - i32::from(second[index] as u8),
        None => first.len() as i32 - second.len() as i32,
    }
}

pub extern "C" fn index_of(bytes: Array<i8>, wanted: i32, start: i32, end: i32) -> i32 {
    let searched = &bytes.elements()[start as usize..end as usize];
    // SAFETY: the search stays inside the slice.
    let found = unsafe { libc::memchr(searched.as_ptr().cast(), wanted, searched.len()) };
    if found.is_null() { -1 } else { start + (found.addr() - searched.as_ptr().addr()) as i32 }
}

/// The library answers 0 for an empty text, wherever the search starts.
pub extern "C" fn index_of_text(bytes: Array<i8>, end: i32, text: Array<i8>, length: i32, start: i32) -> i32 {
    let (searched, text) = (&bytes.elements()[..end as usize], &text.elements()[..length as usize]);
    let (Some(&first), Some(&last)) = (text.first(), text.last()) else { return 0 };
    let Some(last_start) = searched.len().checked_sub(text.len()) else { return -1 };
    let is_match = |at: usize| searched[at] == first && &searched[at..][..text.len()] == text;
    let mut at = start as usize;
    while let (Some(firsts), Some(lasts)) = (
        searched[at..].first_chunk::<CHUNK>(),
        searched.get(at + text.len() - 1..).and_then(<[i8]>::first_chunk::<CHUNK>),
    ) {
        let has_both_ends = firsts.iter().zip(lasts).fold(false, |any, (&a, &b)| any | ((a == first) & (b == last)));
        if let Some(found) = has_both_ends.then(|| (at..at + CHUNK).find(|&at| is_match(at))).flatten() {
            return found as i32;
        }
        at += CHUNK;
    }
    (at..=last_start).find(|&at| is_match(at)).map_or(-1, |found| found as i32)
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
        for (length, index) in (0..=32).flat_map(|length| (0..=32).map(move |index| (length, index))) {
            let bytes: Vec<u8> = (0..32).map(|at| if at < index { 5 } else { 200 }).collect();
            let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect();
            assert_eq!(super::mismatch(&[0x0505_0505; 8], &words, length), (index < length).then_some(index));
        }
    }
}
