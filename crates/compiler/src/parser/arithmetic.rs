//! Arithmetic and conversions.

use super::{Parser, Step};
use crate::environment::stubs;
use crate::ir::{BinaryOp, Cond, Op, Type, UnaryOp, Value};
use crate::unit::Unit;
use classfile::BasicType;
use classfile::bytecode::Arithmetic;
use vmdata::RuntimeCall;

impl Parser<'_, '_> {
    pub(super) fn arithmetic(&mut self, op: Arithmetic, ty: BasicType) -> Step<Value> {
        let b = self.pop(if op.is_shift() { BasicType::Int } else { ty })?;
        let a = self.pop(ty)?;
        let op = match op {
            Arithmetic::Rem if ty.is_floating() => return Ok(self.float_remainder(a, b)),
            Arithmetic::Add => BinaryOp::Add,
            Arithmetic::Sub => BinaryOp::Sub,
            Arithmetic::Mul => BinaryOp::Mul,
            Arithmetic::Div => BinaryOp::Div,
            Arithmetic::Rem => BinaryOp::Rem,
            Arithmetic::Shl => BinaryOp::Shl,
            Arithmetic::Shr => BinaryOp::Shr,
            Arithmetic::Ushr => BinaryOp::UShr,
            Arithmetic::And => BinaryOp::And,
            Arithmetic::Or => BinaryOp::Or,
            Arithmetic::Xor => BinaryOp::Xor,
        };
        if op.is_division() && !ty.is_floating() {
            let is_divisor = self.unit.test(Cond::Ne, b, 0);
            self.check(is_divisor, RuntimeCall::ThrowDivisionByZero, &[])?;
            return Ok(self.divide(op, a, b));
        }
        Ok(self.unit.binary(op, a, b))
    }

    fn float_remainder(&mut self, a: Value, b: Value) -> Value {
        let ty = self.unit.ty(a);
        let address = self.unit.env.intrinsic_stub(stubs::REMAINDER).expect("the VM has this stub");
        // A remainder is exact, so that of two `float`s can be taken in `double`.
        let convert =
            |unit: &mut Unit, value, to| if ty == Type::F64 { value } else { unit.unary(UnaryOp::Convert, to, value) };
        let args = [a, b].map(|value| convert(self.unit, value, Type::F64));
        let remainder = self.unit.emit(Op::CallLeaf { address, pure: true }, Type::F64, &args);
        convert(self.unit, remainder, ty)
    }

    pub(super) fn negate(&mut self, ty: BasicType) -> Step<Value> {
        let value = self.pop(ty)?;
        Ok(self.unit.unary(UnaryOp::Neg, Type::of_basic(ty), value))
    }

    pub(super) fn convert(&mut self, from: BasicType, to: BasicType) -> Step<Value> {
        let value = self.pop(from)?;
        if to.stack_type() == from {
            return Ok(self.narrow(value, to));
        }
        Ok(self.unit.unary(UnaryOp::Convert, Type::of_basic(to), value))
    }

    /// What is left of `value` after an iteration through a variable of type `ty`.
    pub(super) fn narrow(&mut self, value: Value, ty: BasicType) -> Value {
        match ty {
            BasicType::Boolean => self.unit.binary_with(BinaryOp::And, value, 1),
            BasicType::Byte => self.unit.unary(UnaryOp::ExtendI8, Type::I32, value),
            BasicType::Short => self.unit.unary(UnaryOp::ExtendI16, Type::I32, value),
            BasicType::Char => self.unit.binary_with(BinaryOp::And, value, u16::MAX.into()),
            _ => value,
        }
    }
}
