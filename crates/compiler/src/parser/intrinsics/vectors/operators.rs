//! The codes by which `VectorSupport` names operations, and what each does to lanes.

use crate::ir::{BinaryOp, Cond, Lane, Type, UnaryOp, Value, VectorOp};
use crate::lanewise::Lanewise;

pub const MODE_BROADCAST: i64 = 0;
pub const UNSIGNED_CAST: i64 = 18;
pub const REINTERPRET: i64 = 19;

#[derive(Clone, Copy)]
pub enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Fma,
    RotateRight,
    Saturating { op: BinaryOp, is_signed: bool },
    UnsignedExtreme(BinaryOp),
}

impl Operator {
    pub fn of_code(code: i64) -> Option<Operator> {
        use {BinaryOp::*, UnaryOp::*};
        let nth = |first: i64| (code - first) as usize;
        Some(match code {
            0..=3 => Operator::Unary([Abs, Neg, Sqrt, BitCount][nth(0)]),
            4..=12 => Operator::Binary([Add, Sub, Mul, Div, Min, Max, And, Or, Xor][nth(4)]),
            13 => Operator::Fma,
            14..=16 => Operator::Binary([Shl, Shr, UShr][nth(14)]),
            24 => Operator::Binary(RotateLeft),
            25 => Operator::RotateRight,
            29..=30 => Operator::Unary([TrailingZeros, LeadingZeros][nth(29)]),
            32 => Operator::Unary(ByteSwap),
            119..=122 => Operator::Saturating { op: [Add, Sub][nth(119) % 2], is_signed: code < 121 },
            123..=124 => Operator::UnsignedExtreme([Min, Max][nth(123)]),
            _ => return None,
        })
    }

    /// The count of a shift or a rotation may be a scalar.
    pub fn apply(self, it: &mut Lanewise, operands: &[Value]) -> Option<Value> {
        match (self, operands) {
            (Operator::Unary(op), &[a]) => it.unary(op, a),
            (Operator::RotateRight, &[a, count]) => {
                let back = match it.unit.ty(count) {
                    Type::Vector => it.unary(UnaryOp::Neg, count)?,
                    ty => it.unit.unary(UnaryOp::Neg, ty, count),
                };
                shift(it, BinaryOp::RotateLeft, a, back)
            }
            (Operator::Binary(op), &[a, count]) if op.is_shift() => shift(it, op, a, count),
            (Operator::Binary(op), &[a, b]) => it.binary(op, a, b).or_else(|| multiply_by_lanes(it, op, a, b)),
            (Operator::Fma, _) => it.emit(VectorOp::Fma, operands),
            (Operator::Saturating { op, is_signed }, &[a, b]) => it.saturating(op, is_signed, a, b),
            (Operator::UnsignedExtreme(op), &[a, b]) => it.unsigned_extreme(op, a, b),
            _ => None,
        }
    }
}

fn shift(it: &mut Lanewise, op: BinaryOp, a: Value, count: Value) -> Option<Value> {
    let last = i64::from(it.lanes.lane.bits() - 1);
    if let Some(count) = it.unit.graph.bits(count) {
        return it.shift(op, a, (count & last) as u32);
    }
    let counts = if it.unit.ty(count) == Type::Vector { count } else { it.broadcast(count)? };
    it.with(BinaryOp::And, counts, last).and_then(|counts| it.binary(op, a, counts))
}

fn scalars(it: &mut Lanewise, a: Value) -> Option<Vec<Value>> {
    (0..it.lanes.count.into()).map(|index| it.extract(a, index)).collect()
}

/// This and the next two go through scalars where the CPU lacks the instruction, which still beats objects by far.
fn multiply_by_lanes(it: &mut Lanewise, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    let pairs = scalars(it, a).filter(|_| op == BinaryOp::Mul)?.into_iter().zip(scalars(it, b)?);
    let products: Vec<Value> = pairs.map(|(a, b)| it.unit.binary(op, a, b)).collect();
    it.of_scalars(&products)
}

pub fn reduce(it: &mut Lanewise, op: BinaryOp, a: Value) -> Option<Value> {
    it.reduce(op, a)
        .or_else(|| scalars(it, a).filter(|_| op == BinaryOp::Mul)?.into_iter().reduce(|a, b| it.unit.binary(op, a, b)))
}

pub fn convert(it: &mut Lanewise, from: Lane, a: Value) -> Option<Value> {
    it.convert(from, a).or_else(|| {
        let (all, to) = (scalars(&mut it.of(from), a)?, it.lanes.lane.ty());
        let cast = |scalar| if from.ty() == to { scalar } else { it.unit.unary(UnaryOp::Convert, to, scalar) };
        let converted: Vec<Value> = all.into_iter().map(cast).collect();
        it.of_scalars(&converted)
    })
}

pub fn condition(code: i64) -> Option<Cond> {
    const UNSIGNED: i64 = 16;
    let (signed, unsigned) = match code & !UNSIGNED {
        0 => (Cond::Eq, Cond::Eq),
        1 => (Cond::Gt, Cond::UGt),
        3 => (Cond::Lt, Cond::ULt),
        4 => (Cond::Ne, Cond::Ne),
        5 => (Cond::Le, Cond::ULe),
        7 => (Cond::Ge, Cond::UGe),
        _ => return None,
    };
    Some(if code & UNSIGNED == 0 { signed } else { unsigned })
}

/// The tests give an `I32`, and the other queries an `I64`.
pub fn query_mask(it: &mut Lanewise, code: i64, mask: Value) -> Option<Value> {
    const ALL_TRUE: i64 = 2;
    const ANY_TRUE: i64 = 4;
    const TRUE_COUNT: i64 = 20;
    const FIRST_TRUE: i64 = 21;
    const LAST_TRUE: i64 = 22;
    const TO_LONG: i64 = 23;
    let (bits, all, count, unit) = (it.bits_of_mask(mask)?, it.all_bits(), it.lanes.count, &mut *it.unit);
    let wide = unit.unary(UnaryOp::ZeroExtend, Type::I64, bits);
    let int = match code {
        ALL_TRUE | ANY_TRUE => {
            let test = if code == ALL_TRUE { unit.test(Cond::Eq, bits, all) } else { unit.test(Cond::Ne, bits, 0) };
            return Some(unit.compare(test));
        }
        TRUE_COUNT => unit.unary(UnaryOp::BitCount, Type::I32, bits),
        FIRST_TRUE => {
            let ended = unit.binary_with(BinaryOp::Or, wide, 1 << count);
            unit.unary(UnaryOp::TrailingZeros, Type::I32, ended)
        }
        LAST_TRUE => {
            let (top, above) = (unit.int(31), unit.unary(UnaryOp::LeadingZeros, Type::I32, bits));
            unit.binary(BinaryOp::Sub, top, above)
        }
        TO_LONG => return Some(wide),
        _ => return None,
    };
    Some(unit.widen(int))
}
