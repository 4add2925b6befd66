//! Symbols: numbers that stand for addresses in code that is to be saved for a later run.
//!
//! To the compiler a symbol is an ordinary low address. Symbols have a range of their own, beneath all reserved memory,
//! so the assembler knows one by its value and records a relocation. A symbol may have an addend below [`STRIDE`].
//!
//! A number of the program could fall into that range too. The compiler reports the [first](Symbol::resembling) symbol
//! that one resembles, and only code that uses fewer symbols than that may be bound.

use serde::{Deserialize, Serialize};

use crate::{ClassHead, LowAddress, MethodHead};

/// The range holds no round number and no mask, as programs have them and as AArch64 encodes them in an instruction.
const START: u32 = 0x0341_0000;
const END: u32 = 0x037f_0000;
const STRIDE: u32 = 512;

const _: () = assert!(size_of::<ClassHead>() <= STRIDE as usize && size_of::<MethodHead>() <= STRIDE as usize);
const _: () =
    assert!(STRIDE.is_multiple_of(layout::CLASS_ALIGNMENT as u32) && END as usize <= crate::low_memory::LOWEST);

/// Symbols are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol(pub u32);

impl Symbol {
    /// The first one outside the range. Those from here on have addresses, but no code can be bound that uses them.
    pub const LIMIT: Self = Self((END - START) / STRIDE);

    pub const fn address(self) -> LowAddress {
        LowAddress(START + self.0 * STRIDE)
    }

    /// The inverse of [`Self::address`].
    pub const fn at(address: LowAddress) -> Self {
        Self((address.0 - START) / STRIDE)
    }

    /// The symbol and the addend that these bits are, if they lie in the range.
    #[inline]
    pub fn split(bits: u32) -> Option<(Self, u32)> {
        (START..END).contains(&bits).then(|| (Self::at(LowAddress(bits)), bits % STRIDE))
    }

    /// The first symbol that an instruction may seem to have, if it has a half of this number, as it is, negated or
    /// changed by a little. [`Self::LIMIT`] if there is none.
    #[inline]
    pub fn resembling(number: i64) -> Self {
        let halves = [number, number.wrapping_neg()].map(|number| [number as i32, (number >> 32) as i32]);
        let near = halves.as_flattened().iter().map(|half| half.unsigned_abs());
        let first = near.filter(|size| (START - STRIDE..END + STRIDE).contains(size)).min();
        first.map_or(Self::LIMIT, |size| Self::at(LowAddress((size - STRIDE).max(START))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_resembles_no_later_symbol_than_the_one_that_it_could_be_taken_for() {
        for symbol in [Symbol(0), Symbol(77), Symbol(Symbol::LIMIT.0 - 1)] {
            let bits = i64::from(symbol.address().0);
            assert_eq!(Symbol::split(bits as u32 + 9), Some((symbol, 9)));
            for number in [bits, bits - 1, bits + 511, -bits, bits << 32 | 1, -(bits << 32), 7 << 32 | bits] {
                assert!(Symbol::resembling(number) <= symbol, "{number:#x}");
            }
        }
        let usual = [0, -1, 1 << 25, (1 << 26) - 1, i32::MIN.into(), i64::MIN, i64::MAX];
        assert_eq!(usual.map(Symbol::resembling), [Symbol::LIMIT; 7]);
    }
}
