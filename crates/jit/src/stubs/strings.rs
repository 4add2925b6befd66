//! Comparing, searching and hashing strings. A stub that cannot decline relies on Java callers to check its ranges.

use std::cell::Cell;

use super::array::{Array, or_decline};
use super::cpu::chunks::{Element, any_pair_is};
use super::shared::have_same_bits;

/// How many elements are tested together.
pub const CHUNK: usize = 16;
/// Up to this length, calling the C library costs more than its vectors save.
const SHORT: usize = 32;

/// The index of the first byte below `length` that differs. Each step compares two words, so all lengths from one to
/// eight take the same branches.
#[inline(always)]
fn mismatch(left: &[Cell<i32>], right: &[Cell<i32>], length: usize) -> Option<usize> {
    let last = length.checked_sub(1)? / 4;
    let difference = |word: usize| u64::from((left[word].get() ^ right[word].get()).to_le() as u32);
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
        _ => have_same_bits(first, second).into(),
    }
}

pub extern "C" fn compare(left: Array<i8>, right: Array<i8>) -> i32 {
    let ((first, first_words), (second, second_words)) = (left.bytes_and_words(), right.bytes_and_words());
    match mismatch(first_words, second_words, first.len().min(second.len())) {
        Some(index) => i32::from(first[index].get()) - i32::from(second[index].get()),
        None => first.len() as i32 - second.len() as i32,
    }
}

pub extern "C" fn compare_wide(left: Array<i8>, right: Array<i8>) -> i32 {
    let ((first, first_words), (second, second_words)) = (left.bytes_and_words(), right.bytes_and_words());
    match mismatch(first_words, second_words, first.len().min(second.len()) & !1) {
        Some(byte) => i32::from(left.characters()[byte / 2].get()) - i32::from(right.characters()[byte / 2].get()),
        None => left.characters().len() as i32 - right.characters().len() as i32,
    }
}

/// The part that a search covers. One that ends before it starts is empty.
fn searched<T>(all: &[T], start: i32, end: i32) -> Option<&[T]> {
    all.get(usize::try_from(start).ok()?.min(usize::try_from(end).ok()?)..end as usize)
}

pub extern "C" fn index_of(bytes: Array<i8>, wanted: i32, start: i32, end: i32) -> i32 {
    or_decline(|| {
        let searched = searched(bytes.bytes(), start, end)?;
        let found = u8::try_from(wanted).ok().and_then(|wanted| os::c_string::find_byte(searched, wanted));
        Some(found.map_or(-1, |index| start + index as i32))
    })
}

pub extern "C" fn index_of_wide(bytes: Array<i8>, wanted: i32, start: i32, end: i32) -> i32 {
    or_decline(|| {
        let searched = searched(bytes.characters(), start, end)?;
        let found = u16::try_from(wanted).map_or(-1, |wanted| find(searched, &[Cell::new(wanted)], 0));
        Some(if found < 0 { -1 } else { start + found })
    })
}

pub extern "C" fn index_of_text(bytes: Array<i8>, end: i32, text: Array<i8>, length: i32, start: i32) -> i32 {
    find(&bytes.bytes()[..end as usize], &text.bytes()[..length as usize], start as usize)
}

pub extern "C" fn index_of_wide_text(bytes: Array<i8>, end: i32, text: Array<i8>, length: i32, start: i32) -> i32 {
    find(&bytes.characters()[..end as usize], &text.characters()[..length as usize], start as usize)
}

/// Substring search with a SIMD filter: a chunk of positions is searched only if one of them matches both the first and
/// the last element of `text`. Like the library, it returns 0 for an empty text, wherever the search starts.
#[inline(always)]
fn find<T: Element>(searched: &[Cell<T>], text: &[Cell<T>], mut at: usize) -> i32 {
    let (Some(first), Some(last)) = (text.first().map(Cell::get), text.last().map(Cell::get)) else { return 0 };
    let Some(last_start) = searched.len().checked_sub(text.len()) else { return -1 };
    let is_match = |at: usize| searched[at].get() == first && have_same_bits(&searched[at..][..text.len()], text);
    let chunk_at = |at: usize| searched.get(at..).and_then(<[_]>::first_chunk::<CHUNK>);
    while let (Some(firsts), Some(lasts)) = (chunk_at(at), chunk_at(at + text.len() - 1)) {
        let has_both_ends = any_pair_is([firsts, lasts], [first, last]);
        if let Some(found) = has_both_ends.then(|| (at..at + CHUNK).find(|&at| is_match(at))).flatten() {
            return found as i32;
        }
        at += CHUNK;
    }
    (at..=last_start).find(|&at| is_match(at)).map_or(-1, |found| found as i32)
}

/// `String.hashCode` of Latin-1 text, eight characters at a time so that the multiplications overlap.
pub extern "C" fn hash(bytes: Array<i8>) -> i32 {
    let add = |hash: i32, byte: u8| hash.wrapping_mul(31).wrapping_add(byte.into());
    let (chunks, rest) = bytes.bytes().as_chunks::<8>();
    let add_chunk = |hash: i32, chunk: &[Cell<u8>; 8]| {
        hash.wrapping_mul(31_i32.wrapping_pow(8)).wrapping_add(chunk.iter().map(Cell::get).fold(0, add))
    };
    rest.iter().map(Cell::get).fold(chunks.iter().fold(0, add_chunk), add)
}

#[cfg(test)]
mod tests {
    use super::super::cpu::chunks::*;
    use super::{CHUNK, Cell};

    #[test]
    fn every_lane_of_a_chunk_is_tested() {
        fn with<T: Copy + Default, const N: usize>(index: usize, element: T) -> [Cell<T>; N] {
            std::array::from_fn(|at| Cell::new(if at == index { element } else { T::default() }))
        }
        for index in 0..=2 * CHUNK {
            assert_eq!(are_equal(&with(index, 0x80), &[0; 2 * CHUNK].map(Cell::new)), index == 2 * CHUNK);
            assert_eq!(
                [any_has(&with(index, 0x80_u8), 0xff80), any_has(&with(index, 0x100_u16), 0xff00)],
                [index < CHUNK; 2]
            );
            assert!(!any_has(&with(index, 0x7f_u8), 0xff80) && !any_has(&with(index, 0xff_u16), 0xff00));
            for other in 0..CHUNK {
                assert_eq!(any_pair_is([&with(index, 1_u8), &with(other, 2)], [1, 2]), index == other);
                assert_eq!(any_pair_is([&with(index, 0x100_u16), &with(other, 2)], [0x100, 2]), index == other);
            }
        }
    }

    #[test]
    fn a_mismatch_is_found_at_every_index_of_every_length() {
        for (length, index) in (0..=32).flat_map(|length| (0..=32).map(move |index| (length, index))) {
            let bytes: Vec<u8> = (0..32).map(|at| if at < index { 5 } else { 200 }).collect();
            let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| Cell::new(i32::from_ne_bytes(word))).collect();
            assert_eq!(
                super::mismatch(&[0x0505_0505; 8].map(Cell::new), &words, length),
                (index < length).then_some(index)
            );
        }
    }
}
