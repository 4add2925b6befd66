//! The loops that turn bytes into characters and back. Each declines a range that is not inside its array.
//!
//! Characters lie in a `char[]`, or in the `byte[]` of a UTF-16 string.

use std::cell::Cell;

use mutator::Primitive;

use super::array::{Array, or_decline, range};
use super::cpu::chunks::{Element, any_has};
use super::shared::widely;
use super::strings::CHUNK;

/// Character sets, each as a mask of the bits that are zero in all its characters.
pub const LATIN_1: u16 = 0xff00;
pub const ASCII: u16 = 0xff80;

/// The length of the longest prefix in which no element has a bit of `mask`.
#[inline(always)]
fn prefix_without<T: Element>(elements: &[Cell<T>], mask: u16) -> usize {
    let is_clear = |chunk: &&[Cell<T>; CHUNK]| !any_has(chunk, mask);
    let whole = CHUNK * elements.as_chunks::<CHUNK>().0.iter().take_while(is_clear).count();
    whole + elements[whole..].iter().take_while(|element| element.get().into() & mask == 0).count()
}

pub extern "C" fn count_positives(bytes: Array<i8>, start: i32, length: i32) -> i32 {
    or_decline(|| Some(prefix_without(bytes.bytes().get(range(start, length))?, ASCII) as i32))
}

pub extern "C" fn inflate<T: Primitive>(from: Array<i8>, start: i32, to: Array<T>, at: i32, length: i32) -> i32 {
    or_decline(|| {
        let bytes = from.bytes().get(range(start, length)).filter(|_| !from.is(&to))?;
        let characters = to.characters().get(range(at, length))?;
        characters.iter().zip(bytes).for_each(|(character, byte)| character.set(byte.get().into()));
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
        widely(
            length as usize,
            #[inline(always)]
            || {
                let characters = from.characters().get(range(start, length)).filter(|_| !from.is(&to))?;
                let narrow = &characters[..prefix_without(characters, SET)];
                let bytes = to.elements().get(range(at, narrow.len() as i32))?;
                bytes.iter().zip(narrow).for_each(|(byte, character)| byte.set(character.get() as i8));
                Some(narrow.len() as i32)
            },
        )
    })
}
