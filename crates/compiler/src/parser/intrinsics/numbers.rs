//! `Math`, checks of indexes, and the bit operations and boxing of the primitive wrappers.

use super::{Call, Outcome, Parser, Step};
use crate::environment::{Hints, MethodInfo};
use crate::ir::{BinaryOp, Cond, HighOp, Op, RefType, Test, Type, UnaryOp, Value};
use crate::unit::Unit;
use vmdata::value_word;

impl Parser<'_, '_> {
    pub(super) fn math_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let Some(&a) = call.args.first() else { return Ok(None) };
        if (info.name, info.descriptor) == ("multiplyExact", "(JJ)J") && self.may_guard() {
            return self.exact_product(a, call.args[1]).map(Some);
        }
        let (unit, args) = (&mut *self.unit, call.args);
        let (ty, settings) = (unit.ty(a), unit.settings);
        Ok(Some(match (info.name, ty.is_float()) {
            ("sqrt", true) => unit.unary(UnaryOp::Sqrt, ty, a),
            ("abs", true) => unit.unary(UnaryOp::Abs, ty, a),
            ("floor", true) if settings.features.rounds_floats() => unit.unary(UnaryOp::Floor, ty, a),
            ("ceil", true) if settings.features.rounds_floats() => unit.unary(UnaryOp::Ceil, ty, a),
            ("rint", true) if settings.features.rounds_floats() => unit.unary(UnaryOp::Rint, ty, a),
            ("fma", true) if settings.features.fuses_multiply_add() => unit.emit(Op::Fma, ty, args),
            ("pow", true) if unit.graph.bits(args[1]) == Some(2_f64.to_bits() as i64) => {
                unit.binary(BinaryOp::Mul, a, a)
            }
            ("min", _) => unit.combine(BinaryOp::Min, a, args[1]),
            ("max", _) => unit.combine(BinaryOp::Max, a, args[1]),
            ("round", true) if settings.features.rounds_floats() => round(unit, a, Type::of_basic(info.result_type)),
            ("abs", false) => {
                let (is_negative, negated) = (unit.test(Cond::Lt, a, 0), unit.unary(UnaryOp::Neg, ty, a));
                unit.select(is_negative, negated, a)
            }
            ("multiplyHigh", _) => unit.binary(BinaryOp::MulHigh, a, args[1]),
            ("unsignedMultiplyHigh", _) => unit.binary(BinaryOp::UMulHigh, a, args[1]),
            _ => return Ok(None),
        }))
    }

    /// `Math.multiplyExact` on `long`s. The library's code would divide to check a large product.
    fn exact_product(&mut self, a: Value, b: Value) -> Step<Value> {
        let [low, high] = [BinaryOp::Mul, BinaryOp::MulHigh].map(|op| self.unit.binary(op, a, b));
        let sign = self.unit.binary_with(BinaryOp::Shr, low, 63);
        self.require(Test::new(Cond::Eq, high, sign)).map(|()| low)
    }

    /// Has the form of an array's range check, so that range check elimination applies to it.
    pub(super) fn check_index(&mut self, call: Call) -> Outcome {
        if !self.may_guard() {
            return Ok(None);
        }
        let (index, length) = (call.args[0], call.args[1]);
        let is_length = self.unit.test(Cond::Ge, length, 0);
        self.require(is_length)?;
        self.require(Test::new(Cond::ULt, index, length))?;
        Ok(Some(index))
    }

    pub(super) fn box_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let Some(&a) = call.args.first().filter(|&&a| self.unit.ty(a) != Type::Ref) else { return Ok(None) };
        let (ty, name, features) = (self.unit.ty(a), info.name, self.unit.settings.features);
        let is_whole = matches!(info.holder_name, "java/lang/Integer" | "java/lang/Long");
        let unary = match name {
            "floatToRawIntBits" | "intBitsToFloat" | "doubleToRawLongBits" | "longBitsToDouble" => UnaryOp::Bitcast,
            "numberOfLeadingZeros" => UnaryOp::LeadingZeros,
            "numberOfTrailingZeros" => UnaryOp::TrailingZeros,
            "bitCount" => UnaryOp::BitCount,
            "reverseBytes" if is_whole => UnaryOp::ByteSwap,
            "float16ToFloat" if features.converts_half_floats() => UnaryOp::FromHalf,
            "floatToFloat16" if features.converts_half_floats() => UnaryOp::ToHalf,
            "compress" if features.compresses_bits() => {
                return Ok(Some(self.unit.binary(BinaryOp::Compress, a, call.args[1])));
            }
            "expand" if features.compresses_bits() => {
                return Ok(Some(self.unit.binary(BinaryOp::Expand, a, call.args[1])));
            }
            "rotateLeft" => return Ok(Some(self.unit.binary(BinaryOp::RotateLeft, a, call.args[1]))),
            "rotateRight" => {
                let count = self.unit.unary(UnaryOp::Neg, Type::I32, call.args[1]);
                return Ok(Some(self.unit.binary(BinaryOp::RotateLeft, a, count)));
            }
            "divideUnsigned" | "remainderUnsigned" if self.may_guard() => {
                let is_divisor = self.unit.test(Cond::Ne, call.args[1], 0);
                self.require(is_divisor)?;
                let op = if name == "divideUnsigned" { BinaryOp::UDiv } else { BinaryOp::URem };
                return Ok(Some(self.divide(op, a, call.args[1])));
            }
            "valueOf" if !ty.is_float() && info.hints.contains(Hints::INITIALIZED) => {
                return Ok(self.value_box(info, a).or_else(|| self.cached_box(info, a)));
            }
            _ => return Ok(None),
        };
        Ok(Some(self.unit.unary(unary, Type::of_basic(info.result_type), a)))
    }

    /// Tier 1 allocates nearly every box anyway, and the library's own code says how often it is a cached one.
    fn cached_box(&mut self, info: &MethodInfo, primitive: Value) -> Option<Value> {
        self.countdown.is_none().then(|| self.unit.env.box_cache(info.holder))??;
        Some(self.new_box(info.holder, primitive))
    }

    /// Where the wrapper is a value class, a new box cannot be told from the cached one, so `valueOf` skips the cache.
    fn value_box(&mut self, info: &MethodInfo, primitive: Value) -> Option<Value> {
        let ty = RefType::instance(info.holder);
        let class = self.unit.lattice.value_class(ty)?;
        let word = self.unit.graph.constant(Type::Word, value_word::FIELDS_ONLY as i64);
        Some(self.unit.emit_typed(Op::High(HighOp::MakeValue(class)), Type::Ref, &[word, primitive], ty))
    }
}

/// `Math.round` without a branch. Adding a half first would round twice.
fn round(unit: &mut Unit, a: Value, to: Type) -> Value {
    let floor = unit.unary(UnaryOp::Floor, unit.ty(a), a);
    let (fraction, half) = (unit.binary(BinaryOp::Sub, a, floor), unit.float_constant(unit.ty(a), 0.5));
    let (whole, up) = (unit.unary(UnaryOp::Convert, to, floor), unit.compare(Test::new(Cond::Ge, fraction, half)));
    let up = if to == Type::I64 { unit.widen(up) } else { up };
    unit.binary(BinaryOp::Add, whole, up)
}
