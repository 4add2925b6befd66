//! Strength reduction of signed division by a constant, to a multiplication by a fixed-point reciprocal.
//!
//! For a divisor `d` with `2^(l-1) < d < 2^l`, `m = floor(2^(w-1+l) / d) + 1` exceeds the exact reciprocal by less than
//! `1 / d` of a unit over all `w`-bit dividends. So `floor(n * m / 2^(w-1+l))` is the quotient of a dividend that is
//! not negative, and one below it otherwise. Often half of `m`, rounded up, is close enough too, and it fits a signed
//! word.

use crate::ir::{BinaryOp, Range, Type, UnaryOp, Value};
use crate::unit::Unit;

/// The quotient or the remainder, if `divisor` is a constant that allows it.
pub fn divide_by_constant(
    unit: &mut Unit,
    op: BinaryOp,
    (dividend, range): (Value, Range),
    divisor: Value,
) -> Option<Value> {
    let (ty, divisor) = (unit.ty(dividend), unit.graph.bits(divisor)?);
    let width = if ty == Type::I32 { 32 } else { 64 };
    let magnitude = divisor.checked_abs().filter(|&magnitude| magnitude > 1 && magnitude >> (width - 1) == 0)?;
    let sign =
        if range.is_non_negative() { unit.zero(ty) } else { unit.binary_with(BinaryOp::Shr, dividend, width - 1) };
    let quotient = if magnitude.count_ones() == 1 {
        if op == BinaryOp::Rem && range.is_non_negative() {
            return Some(unit.binary_with(BinaryOp::And, dividend, magnitude - 1));
        }
        let shift = i64::from(magnitude.trailing_zeros());
        let bias = unit.binary_with(BinaryOp::UShr, sign, width - shift);
        let biased = unit.binary(BinaryOp::Add, dividend, bias);
        unit.binary_with(BinaryOp::Shr, biased, shift)
    } else {
        let are_ints = [range.min, range.max, magnitude].into_iter().all(|bound| i32::try_from(bound).is_ok());
        let largest = range.min.unsigned_abs().max(range.max.unsigned_abs());
        let floor = if !are_ints && largest.checked_mul(magnitude as u64).is_some() {
            // The reciprocal's error is below `d / 2^64` of a unit, so 64 bits of it are enough for such dividends.
            unit.binary_with(BinaryOp::MulHigh, dividend, ((1_u128 << 64) / magnitude as u128 + 1) as i64)
        } else {
            scale(unit, dividend, if are_ints { 32 } else { width }, magnitude)
        };
        unit.binary(BinaryOp::Sub, floor, sign)
    };
    Some(match op {
        BinaryOp::Rem => {
            let multiple = unit.binary_with(BinaryOp::Mul, quotient, magnitude);
            unit.binary(BinaryOp::Sub, dividend, multiple)
        }
        _ if divisor < 0 => unit.unary(UnaryOp::Neg, ty, quotient),
        _ => quotient,
    })
}

fn scale(unit: &mut Unit, dividend: Value, width: i64, divisor: i64) -> Value {
    let bits = i64::from(divisor.ilog2()) + 1;
    let reciprocal = ((1_u128 << (width - 1 + bits)) / divisor as u128 + 1) as i64;
    if width == 32 {
        let is_int = unit.ty(dividend) == Type::I32;
        let wide = if is_int { unit.widen(dividend) } else { dividend };
        let product = unit.binary_with(BinaryOp::Mul, wide, reciprocal);
        let scaled = unit.binary_with(BinaryOp::Shr, product, width - 1 + bits);
        return if is_int { unit.unary(UnaryOp::Convert, Type::I32, scaled) } else { scaled };
    }
    let half = (1_i128 << (62 + bits)) / i128::from(divisor) + 1;
    if half * i128::from(divisor) - (1 << (62 + bits)) < 1 << (bits - 1) {
        let high = unit.binary_with(BinaryOp::MulHigh, dividend, half as i64);
        return unit.binary_with(BinaryOp::Shr, high, bits - 2);
    }
    // The reciprocal has its top bit set, so the signed product lacks the dividend times 2^64.
    let high = unit.binary_with(BinaryOp::MulHigh, dividend, reciprocal);
    let high = unit.binary(BinaryOp::Add, high, dividend);
    unit.binary_with(BinaryOp::Shr, high, bits - 1)
}
