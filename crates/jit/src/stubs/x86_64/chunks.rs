//! Tests of several elements at once, in a form that becomes SSE2 instructions.

use std::cell::Cell;

use mutator::Primitive;

use super::super::strings::CHUNK;

/// A byte or a character.
pub trait Element: Primitive + Eq + Into<u16> {}

impl Element for u8 {}
impl Element for u16 {}

/// Whether an element has a bit of `mask`.
#[inline(always)]
pub fn any_has<T: Element>(chunk: &[Cell<T>; CHUNK], mask: u16) -> bool {
    chunk.iter().fold(0, |all, element| all | element.get().into()) & mask != 0
}

/// Whether both chunks have their wanted element at one index.
#[inline(always)]
pub fn any_pair_is<T: Element>([firsts, lasts]: [&[Cell<T>; CHUNK]; 2], [first, last]: [T; 2]) -> bool {
    firsts.iter().zip(lasts).fold(false, |any, (a, b)| any | ((a.get() == first) & (b.get() == last)))
}
