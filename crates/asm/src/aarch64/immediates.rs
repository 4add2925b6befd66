//! Which constants fit into an instruction, and how.

use super::register_bits;
use crate::Width;

/// The `sh` and `imm12` fields of an addition: twelve bits, perhaps shifted by twelve.
pub(super) fn arithmetic(value: u64) -> Option<u32> {
    match value {
        0..0x1000 => Some(value as u32),
        _ if value & !0xff_f000 == 0 => Some(1 << 12 | value as u32 >> 12),
        _ => None,
    }
}

/// The `N`, `immr` and `imms` fields of a logical operation: a rotated run of ones, repeated over the register.
pub(super) fn logical(width: Width, value: u64) -> Option<u32> {
    let value = if register_bits(width) == 32 { u64::from(value as u32) * 0x1_0000_0001 } else { value };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Clearing the ones at the bottom finds the start of a run that does not wrap around.
    let start = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let run = value.rotate_right(start);
    let (ones, period) = (run.trailing_ones(), run.trailing_ones() + run.leading_zeros());
    let repeats = period.is_power_of_two() && value.rotate_right(period) == value;
    let (rotation, size_and_length) = (start.wrapping_neg() % period, (2 * period).wrapping_neg() | (ones - 1));
    repeats.then_some((period / 64) << 12 | rotation << 6 | size_and_length & 0x3f)
}

/// Whether one instruction adds, subtracts or compares with `value`, by itself or negated.
pub fn is_arithmetic_immediate(value: i64) -> bool {
    arithmetic(value.unsigned_abs()).is_some()
}

pub fn is_logical_immediate(width: Width, value: i64) -> bool {
    logical(width, value as u64).is_some()
}
