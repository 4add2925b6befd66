//! Arithmetic, conversions and three-way comparisons.

use asm::Precision::{Double, Single};
use asm::Width::{W16, W32, W64};
use asm::{BinaryOp, Division, FloatOp, MacroAssembler, Precision, Width};
use vmdata::RuntimeCall;

use crate::generator::Generator;
use crate::registers::*;

fn slots(width: Width) -> i32 {
    if width == W64 { 2 } else { 1 }
}

/// The only operand, or the right one of two.
fn right(width: Width) -> asm::Address {
    operand(slots(width) - 1)
}

fn left(width: Width) -> asm::Address {
    operand(2 * slots(width) - 1)
}

impl Generator {
    fn finish_binary(&mut self, width: Width, result: abi::Gpr) {
        self.replace(2 * slots(width), slots(width), result);
    }

    /// Ends a template whose result is in `X`.
    fn replace_with_float(&mut self, popped: i32, precision: Precision) {
        self.masm.store_float(Double, operand(popped - 1), X);
        self.next(slots(precision.width()) - popped);
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, width: Width) {
        self.masm.load(width, A, left(width));
        self.masm.binary(op, width, A, A, right(width));
        self.finish_binary(width, A);
    }

    pub(super) fn shift(&mut self, op: BinaryOp, width: Width) {
        self.masm.load(width, A, operand(slots(width)));
        self.masm.load(W32, B, operand(0));
        self.masm.binary(op, width, A, A, B);
        self.replace(slots(width) + 1, slots(width), A);
    }

    pub(super) fn divide(&mut self, wanted: Division, width: Width) {
        let by_zero = self.throwing(RuntimeCall::ThrowDivisionByZero, &[]);
        self.masm.load(width, B, right(width));
        self.masm.branch_if_zero(width, B, by_zero);
        self.masm.load(width, A, left(width));
        self.masm.divide(wanted, width, A, A, B);
        self.finish_binary(width, A);
    }

    pub(super) fn negate(&mut self, width: Width) {
        self.masm.load(width, A, right(width));
        self.masm.negate(width, A);
        self.replace(slots(width), slots(width), A);
    }

    fn load_floats(&mut self, precision: Precision) {
        self.masm.load_float(precision, X, left(precision.width()));
        self.masm.load_float(precision, Y, right(precision.width()));
    }

    pub(super) fn float_binary(&mut self, op: FloatOp, precision: Precision) {
        self.load_floats(precision);
        self.masm.float_binary(op, precision, X, Y);
        self.replace_with_float(2 * slots(precision.width()), precision);
    }

    pub(super) fn float_remainder(&mut self, precision: Precision) {
        let width = precision.width();
        self.masm.load(width, A, left(width));
        self.masm.load(width, B, right(width));
        let call = if precision == Single { RuntimeCall::FloatRemainder } else { RuntimeCall::DoubleRemainder };
        self.call_runtime(call, &[A, B]);
        self.finish_binary(width, ANSWER);
    }

    pub(super) fn float_negate(&mut self, precision: Precision) {
        let width = precision.width();
        self.masm.load_constant(A, 1 << (width.bytes() * 8 - 1));
        self.masm.binary(BinaryOp::Xor, width, A, A, right(width));
        self.replace(slots(width), slots(width), A);
    }

    pub(super) fn sign_extend(&mut self, to: Width, from: Width) {
        self.masm.load_signed(to, from, A, operand(0));
        self.replace(1, slots(to), A);
    }

    pub(super) fn int_to_char(&mut self) {
        self.masm.load(W16, A, operand(0));
        self.replace(1, 1, A);
    }

    pub(super) fn integer_to_float(&mut self, to: Precision, from: Width) {
        self.masm.load(from, A, right(from));
        self.masm.integer_to_float(to, from, X, A);
        self.replace_with_float(slots(from), to);
    }

    pub(super) fn float_to_integer(&mut self, to: Width, from: Precision) {
        self.masm.load_float(from, X, right(from.width()));
        self.masm.float_to_integer(to, from, A, X);
        self.replace(slots(from.width()), slots(to), A);
    }

    pub(super) fn change_precision(&mut self, to: Precision, from: Precision) {
        self.masm.load_float(from, X, right(from.width()));
        self.masm.change_precision(from, X, X);
        self.replace_with_float(slots(from.width()), to);
    }

    pub(super) fn compare_longs(&mut self) {
        self.masm.load(W64, A, left(W64));
        self.masm.compare_to_sign(W64, A, A, right(W64));
        self.replace(2 * slots(W64), 1, A);
    }

    pub(super) fn compare_floats(&mut self, precision: Precision, unordered: i32) {
        self.load_floats(precision);
        self.masm.float_compare_to_sign(precision, A, X, Y, unordered);
        self.replace(2 * slots(precision.width()), 1, A);
    }
}
