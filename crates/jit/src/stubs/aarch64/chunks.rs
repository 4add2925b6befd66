//! Tests of several elements at once, with NEON, which every AArch64 CPU has.

use std::arch::aarch64::*;
use std::cell::Cell;

use mutator::Primitive;

use super::super::strings::CHUNK;

/// A byte or a character. Each test gives one byte for each element of a chunk, which is nonzero if the element passes.
pub trait Element: Primitive + Eq + Into<u16> {
    fn has(chunk: &[Cell<Self>; CHUNK], mask: u16) -> uint8x16_t;
    fn is(chunk: &[Cell<Self>; CHUNK], wanted: Self) -> uint8x16_t;
}

impl Element for u8 {
    #[inline(always)]
    fn has(chunk: &[Cell<u8>; CHUNK], mask: u16) -> uint8x16_t {
        // SAFETY: a chunk fills the vector.
        unsafe { vandq_u8(vld1q_u8(chunk.as_ptr().cast()), vdupq_n_u8(mask as u8)) }
    }

    #[inline(always)]
    fn is(chunk: &[Cell<u8>; CHUNK], wanted: u8) -> uint8x16_t {
        // SAFETY: as above.
        unsafe { vceqq_u8(vld1q_u8(chunk.as_ptr().cast()), vdupq_n_u8(wanted)) }
    }
}

impl Element for u16 {
    #[inline(always)]
    fn has(chunk: &[Cell<u16>; CHUNK], mask: u16) -> uint8x16_t {
        // SAFETY: NEON is there.
        by_halves(chunk, |half| unsafe { vtstq_u16(half, vdupq_n_u16(mask)) })
    }

    #[inline(always)]
    fn is(chunk: &[Cell<u16>; CHUNK], wanted: u16) -> uint8x16_t {
        // SAFETY: as above.
        by_halves(chunk, |half| unsafe { vceqq_u16(half, vdupq_n_u16(wanted)) })
    }
}

/// Tests both halves of a chunk and narrows the lanes to bytes. `test` must set all bits of a lane or none.
#[inline(always)]
fn by_halves(chunk: &[Cell<u16>; CHUNK], test: impl Fn(uint16x8_t) -> uint16x8_t) -> uint8x16_t {
    // SAFETY: a chunk fills both vectors.
    unsafe {
        let uint16x8x2_t(low, high) = vld1q_u16_x2(chunk.as_ptr().cast());
        vuzp1q_u8(vreinterpretq_u8_u16(test(low)), vreinterpretq_u8_u16(test(high)))
    }
}

#[inline(always)]
fn any(answers: uint8x16_t) -> bool {
    // SAFETY: NEON is there.
    unsafe { vmaxvq_u32(vreinterpretq_u32_u8(answers)) != 0 }
}

/// Whether an element has a bit of `mask`.
#[inline(always)]
pub fn any_has<T: Element>(chunk: &[Cell<T>; CHUNK], mask: u16) -> bool {
    any(T::has(chunk, mask))
}

/// Whether both chunks have their wanted element at one index.
#[inline(always)]
pub fn any_pair_is<T: Element>([firsts, lasts]: [&[Cell<T>; CHUNK]; 2], [first, last]: [T; 2]) -> bool {
    // SAFETY: NEON is there.
    any(unsafe { vandq_u8(T::is(firsts, first), T::is(lasts, last)) })
}
