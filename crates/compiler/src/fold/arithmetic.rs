//! Constant folding and algebraic identities of unary and binary operations.

use super::Folded;
use crate::ir::{BinaryOp, Op, Range, Type, UnaryOp, Value};
use crate::unit::Unit;
use smallvec::smallvec;

impl Unit<'_> {
    pub(super) fn fold_unary(&mut self, op: UnaryOp, ty: Type, a: Value) -> Option<Value> {
        use UnaryOp::*;
        let from = self.ty(a);
        if let (Some(value), false) = (self.float(a), op == Bitcast) {
            return match op {
                _ if value.is_nan() && ty.is_float() => None,
                Convert if ty == Type::I32 => Some(self.int(value as i32)),
                Convert if ty == Type::I64 => Some(self.long(value as i64)),
                Convert => Some(self.float_constant(ty, value)),
                Neg => Some(self.float_constant(ty, -value)),
                Abs => Some(self.float_constant(ty, value.abs())),
                Sqrt if value >= 0.0 => Some(self.float_constant(ty, value.sqrt())),
                _ => None,
            };
        }
        if let Some(bits) = self.graph.bits(a) {
            let unused = if from == Type::I32 { 32 } else { 0 };
            let unsigned = (bits as u64) << unused >> unused;
            let result = match op {
                Neg => bits.wrapping_neg(),
                LeadingZeros => (unsigned.leading_zeros() - unused).into(),
                TrailingZeros => unsigned.trailing_zeros().min(64 - unused).into(),
                BitCount => unsigned.count_ones().into(),
                ByteSwap => (unsigned.swap_bytes() >> unused) as i64,
                ExtendI8 => (bits as i8).into(),
                ExtendI16 => (bits as i16).into(),
                ZeroExtend => unsigned as i64,
                Convert if ty == Type::F32 => (bits as f32).to_bits().into(),
                Convert if ty == Type::F64 => (bits as f64).to_bits() as i64,
                Bitcast if ty == Type::Ref && bits != 0 => return None,
                Convert | Bitcast => bits,
                Abs | Sqrt | Floor | Ceil | Rint | FromHalf | ToHalf => return None,
            };
            return Some(self.graph.constant(ty, result));
        }
        let fits = |limit: i64| Range::new(-limit, limit - 1).contains(self.graph.range(a)).then_some(a);
        let inner = self.graph[a].args.first().copied().filter(|&inner| self.ty(inner) == ty);
        match (op, self.graph[a].op) {
            (ExtendI8, _) => fits(1 << 7),
            (ExtendI16, _) => fits(1 << 15),
            (Bitcast, Op::Unary(Bitcast)) | (ByteSwap, Op::Unary(ByteSwap)) => inner,
            (Convert, Op::Unary(Convert | ZeroExtend)) if ty == Type::I32 && from == Type::I64 => inner,
            _ => None,
        }
    }

    pub(super) fn fold_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Folded> {
        use BinaryOp::*;
        if ty.is_float() {
            return self.fold_float_binary(op, ty, a, b);
        }
        let width = if ty == Type::I32 { 32 } else { 64 };
        let right = match (self.graph.bits(a), self.graph.bits(b)) {
            (Some(a), Some(b)) => return evaluate(op, width, a, b).map(|v| Folded::Value(self.graph.constant(ty, v))),
            (Some(_), None) if op.is_commutative() => return Some(self.fold(Op::Binary(op), ty, &[b, a])),
            (_, Some(right)) => right,
            (_, None) if a == b && matches!(op, And | Or) => return Some(Folded::Value(a)),
            (_, None) if a == b && matches!(op, Sub | Xor) => return Some(Folded::Value(self.zero(ty))),
            (_, None) => return None,
        };
        let mut rewrite = |op: BinaryOp, a: Value, right: i64| {
            let b = self.graph.constant(if op.is_shift() { Type::I32 } else { ty }, right);
            Some(self.fold(Op::Binary(op), ty, &[a, b]))
        };
        match (op, right) {
            (Add | Sub | Or | Xor | Shl | Shr | UShr | RotateLeft, 0) | (Mul | Div | UDiv, 1) | (And, -1) => {
                Some(Folded::Value(a))
            }
            (Mul | And, 0) | (Or, -1) => Some(Folded::Value(b)),
            (Sub, _) => rewrite(Add, a, right.wrapping_neg()),
            (Mul, 2..) if right.count_ones() == 1 => rewrite(Shl, a, right.trailing_zeros().into()),
            _ if op.is_shift() && !(0..width).contains(&right) => rewrite(op, a, right & (width - 1)),
            (And, 0..) if right.wrapping_add(1) & right == 0 && Range::new(0, right).contains(self.graph.range(a)) => {
                Some(Folded::Value(a))
            }
            (And, 0..=0xff) if self.graph[a].op == Op::Unary(UnaryOp::ExtendI8) => self.refold(op, ty, a, b),
            (And, 0..=0xffff) if self.graph[a].op == Op::Unary(UnaryOp::ExtendI16) => self.refold(op, ty, a, b),
            (Add | And | Or | Xor, _) if self.graph[a].op == Op::Binary(op) => {
                let combined = evaluate(op, width, self.graph.bits(self.graph[a].args[1])?, right)?;
                let args = [self.graph[a].args[0], self.graph.constant(ty, combined)];
                Some(self.fold(Op::Binary(op), ty, &args))
            }
            _ => None,
        }
    }

    /// Folds `op` again with the operand of `unary` in its place, where `op` masks off the extension.
    fn refold(&mut self, op: BinaryOp, ty: Type, unary: Value, b: Value) -> Option<Folded> {
        Some(self.fold(Op::Binary(op), ty, &[self.graph.resolve(self.graph[unary].args[0]), b]))
    }

    fn fold_float_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Folded> {
        let right = self.float(b)?;
        let Some(left) = self.float(a) else {
            let is_power_of_two = right.to_bits() << 12 == 0 && (1e-30..1e30).contains(&right.abs());
            return (op == BinaryOp::Div && is_power_of_two)
                .then(|| Folded::Node(Op::Binary(BinaryOp::Mul), smallvec![a, self.float_constant(ty, 1.0 / right)]));
        };
        let result = match op {
            BinaryOp::Add => left + right,
            BinaryOp::Sub => left - right,
            BinaryOp::Mul => left * right,
            BinaryOp::Div => left / right,
            _ => return None,
        };
        (!result.is_nan()).then(|| Folded::Value(self.float_constant(ty, result)))
    }

    pub(super) fn float(&self, value: Value) -> Option<f64> {
        let bits = self.graph.bits(value)?;
        match self.ty(value) {
            Type::F32 => Some(f32::from_bits(bits as u32).into()),
            Type::F64 => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }
}

/// An integer operation on `width` bits. The result may have garbage above them.
fn evaluate(op: BinaryOp, width: i64, a: i64, b: i64) -> Option<i64> {
    let unsigned = |value: i64| (value as u64) << (64 - width) >> (64 - width);
    let count = (b & (width - 1)) as u32;
    Some(match op {
        _ if op.is_division() && b == 0 => return None,
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.wrapping_div(b),
        BinaryOp::Rem => a.wrapping_rem(b),
        BinaryOp::UDiv => (unsigned(a) / unsigned(b)) as i64,
        BinaryOp::URem => (unsigned(a) % unsigned(b)) as i64,
        BinaryOp::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        BinaryOp::UMulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
        BinaryOp::UShr => (unsigned(a) >> count) as i64,
        BinaryOp::RotateLeft if width == 32 => (a as i32).rotate_left(count).into(),
        BinaryOp::RotateLeft => a.rotate_left(count),
        BinaryOp::Min | BinaryOp::Max | BinaryOp::Compress | BinaryOp::Expand => return None,
    })
}
