//! Comparing, searching and hashing strings. A stub that cannot decline relies on Java callers to check its ranges.

use std::cell::Cell;

use super::array::{Array, or_decline};
use super::arrays;
use super::cpu::chunks::{Element, any_pair_is};
use super::shared::{bytes_of, have_same_bits, widely};

/// How many elements are tested together.
pub const CHUNK: usize = 16;
/// Up to this length, calling the C library costs more than its vectors save.
const SHORT: usize = 32;

/// The index of the first byte below `length` that differs. Each step compares two words, so all lengths from one to
/// eight take the same branches.
#[inline(always)]
fn mismatch(left: &[Cell<i32>], right: &[Cell<i32>], length: usize) -> Option<usize> {
    if length > SHORT {
        return long_mismatch(&bytes_of(left)[..length], &bytes_of(right)[..length]);
    }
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

/// It is apart, so that a short comparison saves no registers.
#[inline(never)]
fn long_mismatch(left: &[Cell<u8>], right: &[Cell<u8>]) -> Option<usize> {
    arrays::mismatch(left, right)
}

pub extern "C" fn equals(left: Array<i8>, right: Array<i8>) -> i32 {
    have_same_bits(left.bytes(), right.bytes()).into()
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

pub extern "C" fn compare_mixed(narrow: Array<i8>, wide: Array<i8>) -> i32 {
    let (narrow, wide) = (narrow.bytes(), wide.characters());
    let are_equal = |(a, b): &(&[Cell<u8>; 2 * CHUNK], &[Cell<u16>; 2 * CHUNK])| {
        a.iter().zip(*b).fold(0, |all, (a, b)| all | u16::from(a.get()) ^ b.get()) == 0
    };
    let same = 2
        * CHUNK
        * widely(
            narrow.len(),
            #[inline(always)]
            || narrow.as_chunks().0.iter().zip(wide.as_chunks().0).take_while(are_equal).count(),
        );
    let mut differences =
        narrow[same..].iter().zip(&wide[same..]).map(|(a, b)| i32::from(a.get()) - i32::from(b.get()));
    differences.find(|&difference| difference != 0).unwrap_or(narrow.len() as i32 - wide.len() as i32)
}

pub extern "C" fn compare_mixed_back(wide: Array<i8>, narrow: Array<i8>) -> i32 {
    -compare_mixed(narrow, wide)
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

/// Declines a long text, which would have to be widened on the heap.
pub extern "C" fn index_of_narrow_text(bytes: Array<i8>, end: i32, text: Array<i8>, length: i32, start: i32) -> i32 {
    or_decline(|| {
        let wide = [const { Cell::new(0) }; 128];
        let wide = wide.get(..length as usize)?;
        wide.iter().zip(text.bytes()).for_each(|(character, byte)| character.set(u16::from(byte.get())));
        Some(find(&bytes.characters()[..end as usize], wide, start as usize))
    })
}

/// Substring search with a SIMD filter: a chunk of positions is searched only if one of them matches both the first and
/// the last element of `text`. Like the library, it returns 0 for an empty text, wherever the search starts.
#[inline(always)]
fn find<T: Element>(searched: &[Cell<T>], text: &[Cell<T>], at: usize) -> i32 {
    widely(
        searched.len(),
        #[inline(always)]
        || find_by_ends(searched, text, at),
    )
}

#[inline(always)]
fn find_by_ends<T: Element>(searched: &[Cell<T>], text: &[Cell<T>], mut at: usize) -> i32 {
    let (Some(first), Some(last)) = (text.first().map(Cell::get), text.last().map(Cell::get)) else { return 0 };
    let Some(last_start) = searched.len().checked_sub(text.len()) else { return -1 };
    let is_match = |at: usize| searched[at].get() == first && have_same_bits(&searched[at..][..text.len()], text);
    let chunk_at = |at: usize| searched.get(at..).and_then(<[_]>::first_chunk::<CHUNK>);
    let (start, mut false_alarms) = (at, 0);
    while let (Some(firsts), Some(lasts)) = (chunk_at(at), chunk_at(at + text.len() - 1)) {
        let has_both_ends = any_pair_is([firsts, lasts], [first, last]);
        if let Some(found) = has_both_ends.then(|| (at..at + CHUNK).find(|&at| is_match(at))).flatten() {
            return found as i32;
        }
        at += CHUNK;
        false_alarms += usize::from(has_both_ends);
        if false_alarms > 4 + (at - start) / (8 * CHUNK) {
            return find_in_repetitive(searched, text, at);
        }
    }
    // The last chunk overlaps the one before.
    let ends = (last_start + 1).checked_sub(CHUNK).and_then(|at| chunk_at(at).zip(chunk_at(at + text.len() - 1)));
    if ends.is_some_and(|(firsts, lasts)| !any_pair_is([firsts, lasts], [first, last])) {
        return -1;
    }
    (at..last_start + 1).find(|&at| is_match(at)).map_or(-1, |found| found as i32)
}

/// The Two-Way algorithm, which takes linear time on any text. It needs input that does not change, so it gets copies, of
/// windows that double in size.
#[cold]
fn find_in_repetitive<T: Element>(searched: &[Cell<T>], text: &[Cell<T>], mut at: usize) -> i32 {
    let copy = |cells| bytes_of(cells).iter().map(Cell::get).collect::<Vec<u8>>();
    let (wanted, mut starts) = (copy(text), text.len().max(1024));
    let finder = memchr::memmem::Finder::new(&wanted);
    while at + text.len() <= searched.len() {
        let (window, mut from) = (copy(&searched[at..searched.len().min(at + starts + text.len() - 1)]), 0);
        while let Some(found) = finder.find(&window[from..]).map(|offset| from + offset) {
            if found % size_of::<T>() == 0 {
                return (at + found / size_of::<T>()) as i32;
            }
            from = found + 1;
        }
        (at, starts) = (at + starts, text.len().max(1 << 16).min(2 * starts));
    }
    -1
}

pub extern "C" fn hash(bytes: Array<i8>) -> i32 {
    arrays::hash_of(0, bytes.bytes())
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
        for (length, index) in (0..=700)
            .flat_map(|length| (length.max(140) - 140..=length + 1).chain(0..40).map(move |index| (length, index)))
        {
            let bytes: Vec<u8> = (0..700).map(|at| if at < index { 5 } else { 200 }).collect();
            let words: Vec<_> = bytes.as_chunks().0.iter().map(|&word| Cell::new(i32::from_ne_bytes(word))).collect();
            assert_eq!(
                super::mismatch(&[0x0505_0505; 175].map(Cell::new), &words, length),
                (index < length).then_some(index)
            );
        }
    }
}
