//! The operands of AArch64 instructions: any registers, a shift or a product on the right, and the immediates that fit.
//!
//! A constant that does not fit gets a register, where the allocator can keep it throughout a loop.

use asm::aarch64::{Shift, is_arithmetic_immediate, is_logical_immediate};

use super::Form;
use crate::backend::program::Operand;
use crate::backend::select::{Operands, width_of};
use crate::ir::{Access, BinaryOp, Cond, Op, Storage, Type, UnaryOp, Value};

impl Operands<'_> {
    /// The memory that an `int` is loaded from, which only a widening can read, or else a register.
    pub fn register_or_memory(&mut self, value: Value) {
        match self.foldable_load(value).filter(|access| access.storage == Storage::I32) {
            Some(access) => self.memory(access, value),
            None => self.register(value),
        }
    }

    fn immediate_if(&mut self, value: Value, fits: impl FnOnce(i64) -> bool) {
        match self.immediate_of(value).filter(|&immediate| fits(immediate.into())) {
            Some(immediate) => self.inst.operands.push(Operand::Immediate(immediate)),
            None => self.register(value),
        }
    }

    fn mask(&mut self, value: Value) {
        let width = width_of(self.graph[value].ty);
        self.immediate_if(value, |bits| is_logical_immediate(width, bits));
    }

    pub fn fused_multiply_add(&mut self, left: Value, right: Value, addend: Value) {
        [left, right, addend].into_iter().for_each(|value| self.register(value));
    }

    /// One of the two results of a selection.
    pub fn choice(&mut self, value: Value) {
        self.immediate_if(value, |bits| bits == 0);
    }

    /// `values` are the new one, or the expected and the new one.
    pub fn atomic(&mut self, access: Access, values: &[Value]) {
        self.is_late = true;
        self.memory(access, self.inst.node);
        values.iter().for_each(|&value| self.register(value));
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type, value: Value) {
        let is_widening = op == UnaryOp::Convert && (self.graph[value].ty, ty) == (Type::I32, Type::I64);
        if op == UnaryOp::ZeroExtend || is_widening && self.is_never_negative(value) {
            self.zero_extend(value);
        } else if is_widening {
            self.register_or_memory(value);
        } else {
            self.register(value);
        }
    }

    pub fn float_binary(&mut self, _: BinaryOp, a: Value, b: Value) {
        self.register(a);
        self.register(b);
    }

    pub fn integer_binary(&mut self, op: BinaryOp, a: Value, b: Value) {
        use BinaryOp::*;
        let (a, b) = if op.is_commutative() && self.graph[a].op.is_constant() { (b, a) } else { (a, b) };
        match op {
            And if self.low_bits(a, b) => {}
            Or | Xor | Add if self.rotation(a, b) || self.rotation(b, a) => {}
            Mul if self.shifted_sum(a, b) => {}
            Add | Sub | And | Or | Xor if self.folded(op, a, b) || op != Sub && self.folded(op, b, a) => {}
            _ => {
                self.register(a);
                match op {
                    Add | Sub => self.immediate_if(b, is_arithmetic_immediate),
                    And | Or | Xor => self.mask(b),
                    _ => self.immediate_if(b, |_| op.is_shift()),
                }
            }
        }
    }

    /// Selects an addition for a factor that is one more than a power of two.
    fn shifted_sum(&mut self, value: Value, factor: Value) -> bool {
        let Some(factor @ 3..) = self.immediate_of(factor) else { return false };
        if (factor - 1).count_ones() != 1 {
            return false;
        }
        (self.inst.op, self.inst.form) = (Op::Binary(BinaryOp::Add), Form::Shifted(Shift::Lsl, factor.ilog2() as u8));
        self.register(value);
        self.register(value);
        true
    }

    /// Has the instruction compute `right` too, if that is a shift by a constant, or a product in a sum.
    fn folded(&mut self, op: BinaryOp, left: Value, right: Value) -> bool {
        let node = &self.graph[right];
        let Op::Binary(inner) = node.op else { return false };
        let bits = i64::from(width_of(node.ty).bytes() * 8);
        let count = self.graph.bits(node.args[1]).map(|count| count.rem_euclid(bits) as u8);
        let (form, operands) = match (inner, count) {
            _ if !self.uses.can_fold(right, self.inst.node) || self.graph[left].op.is_constant() => return false,
            (BinaryOp::Mul, _) if matches!(op, BinaryOp::Add | BinaryOp::Sub) => (Form::Product, 2),
            (BinaryOp::Shl, Some(count)) => (Form::Shifted(Shift::Lsl, count), 1),
            (BinaryOp::Shr, Some(count)) => (Form::Shifted(Shift::Asr, count), 1),
            (BinaryOp::UShr, Some(count)) => (Form::Shifted(Shift::Lsr, count), 1),
            _ => return false,
        };
        self.inst.form = form;
        self.register(left);
        node.args[..operands].iter().for_each(|&value| self.register(value));
        true
    }

    /// Adds two operands, and gives the condition between them.
    pub fn comparison(&mut self, cond: Cond, a: Value, b: Value) -> Cond {
        let (cond, a, b) = if self.graph[a].op.is_constant() { (cond.swapped(), b, a) } else { (cond, a, b) };
        self.register(a);
        match cond {
            Cond::NoBits | Cond::AnyBits => self.mask(b),
            _ => self.immediate_if(b, is_arithmetic_immediate),
        }
        cond
    }

    /// What a store writes.
    pub fn stored(&mut self, access: Access, value: Value) {
        let value = self.without_extension(value, access.storage);
        match self.graph.bits(value) {
            Some(0) => self.inst.operands.push(Operand::Immediate(0)),
            _ => self.register(value),
        }
    }
}
