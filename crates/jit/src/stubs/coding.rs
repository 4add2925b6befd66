//! The loops that turn bytes into characters and back. Each declines a range that is not inside its array.
//!
//! Characters lie in a `char[]`, or in the `byte[]` of a UTF-16 string.

use std::cell::Cell;

use mutator::Primitive;

use super::array::{Array, or_decline, range};
use super::cpu::chunks::{Element, any_has};
use super::shared::{load, widely};
use super::strings::CHUNK;

/// Character sets, each as a mask of the bits that are zero in all its characters.
pub const LATIN_1: u16 = 0xff00;
pub const ASCII: u16 = 0xff80;

/// The length of the longest prefix in which no element has a bit of `mask`.
#[inline(always)]
fn prefix_without<T: Element>(elements: &[Cell<T>], mask: u16) -> usize {
    let is_clear = |chunk: &&[Cell<T>; CHUNK]| !any_has(chunk, mask);
    let whole = CHUNK * elements.as_chunks::<CHUNK>().0.iter().take_while(is_clear).count();
    if whole + CHUNK > elements.len() && elements.last_chunk().is_some_and(|last| is_clear(&last)) {
        return elements.len();
    }
    whole + elements[whole..].iter().take_while(|element| element.get().into() & mask == 0).count()
}

/// Up to this length, the loop over a remainder would take most of the time, mostly by its mispredicted exit.
const SHORT: usize = 32;

/// Converts between `N` and `2 N` elements, as two chunks that overlap, unless one has a bit of `mask`.
#[inline(always)]
fn convert_ends<A: Element, B: Copy, const N: usize>(
    from: &[Cell<A>],
    to: &[Cell<B>],
    mask: u16,
    convert: impl Fn(A) -> B,
) -> Option<()> {
    let (first, last) = (load::<A, N>(from.first_chunk()?), load::<A, N>(from.last_chunk()?));
    let bits = (0..N).fold(0, |all, index| all | first[index].into() | last[index].into());
    let to = Some(to).filter(|_| bits & mask == 0)?;
    for (chunk, elements) in [(to.first_chunk::<N>()?, first), (to.last_chunk()?, last)] {
        chunk.iter().zip(elements).for_each(|(cell, element)| cell.set(convert(element)));
    }
    Some(())
}

/// Converts all elements or none. Both ranges have one length.
#[inline(always)]
fn convert_short<A: Element, B: Copy>(
    from: &[Cell<A>],
    to: &[Cell<B>],
    mask: u16,
    convert: impl Fn(A) -> B,
) -> Option<()> {
    match from.len() {
        ..2 => convert_ends::<A, B, 1>(from, to, mask, convert),
        2..4 => convert_ends::<A, B, 2>(from, to, mask, convert),
        4..8 => convert_ends::<A, B, 4>(from, to, mask, convert),
        8..=16 => convert_ends::<A, B, 8>(from, to, mask, convert),
        17..=SHORT => convert_ends::<A, B, 16>(from, to, mask, convert),
        _ => None,
    }
}

pub extern "C" fn count_positives(bytes: Array<i8>, start: i32, length: i32) -> i32 {
    or_decline(|| Some(prefix_without(bytes.bytes().get(range(start, length))?, ASCII) as i32))
}

pub extern "C" fn inflate<T: Primitive>(from: Array<i8>, start: i32, to: Array<T>, at: i32, length: i32) -> i32 {
    or_decline(|| {
        let bytes = from.bytes().get(range(start, length)).filter(|_| !from.is(&to))?;
        let characters = to.characters().get(range(at, length))?;
        if convert_short(bytes, characters, 0, u16::from).is_none() {
            characters.iter().zip(bytes).for_each(|(character, byte)| character.set(byte.get().into()));
        }
        Some(0)
    })
}

pub extern "C" fn get_chars(from: Array<i8>, start: i32, end: i32, to: Array<u16>, at: i32) -> i32 {
    or_decline(|| from.copy_characters(start, &to, at, end.checked_sub(start)?).map(|()| 0))
}

/// Copies the characters before the first that is not in the set, and returns their number.
pub extern "C" fn compress<T: Primitive, const SET: u16>(
    from: Array<T>,
    start: i32,
    to: Array<i8>,
    at: i32,
    length: i32,
) -> i32 {
    or_decline(|| {
        let characters = from.characters().get(range(start, length)).filter(|_| !from.is(&to))?;
        let bytes = to.elements().get(range(at, length))?;
        let is_done = convert_short(characters, bytes, SET, |character| character as i8).is_some();
        Some(if is_done { length } else { compress_prefix(characters, bytes, SET) })
    })
}

/// It is apart, so that a short text saves no registers.
#[inline(never)]
fn compress_prefix(characters: &[Cell<u16>], bytes: &[Cell<i8>], set: u16) -> i32 {
    widely(
        characters.len(),
        #[inline(always)]
        || {
            let narrow = &characters[..prefix_without(characters, set)];
            bytes.iter().zip(narrow).for_each(|(byte, character)| byte.set(character.get() as i8));
            narrow.len() as i32
        },
    )
}
