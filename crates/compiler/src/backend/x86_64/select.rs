//! The operands of x86-64 instructions: memory and immediates nearly anywhere, and a few fixed registers.

use abi::x86_64::{RAX, RCX, RDX};
use abi::{Gpr, Location};
use asm::{Width, barriers};

use super::Form;
use crate::backend::program::{Base, Mode, Need, Operand};
use crate::backend::registers::RegisterSet;
use crate::backend::select::Operands;
use crate::ir::{Access, BinaryOp, Cond, Op, Storage, Type, UnaryOp, Value};

impl Operands<'_> {
    /// The access of a load that this instruction can do itself, if the memory holds the value just as a register would.
    fn foldable_whole_load(&self, value: Value) -> Option<Access> {
        self.foldable_load(value).filter(|access| match access.storage {
            Storage::I32 | Storage::I64 | Storage::F32 | Storage::F64 | Storage::Root => true,
            Storage::Ref => barriers::may_compare_in_memory(self.machine.objects, false),
            _ => false,
        })
    }

    /// The memory that the value is loaded from, or wherever it is.
    pub fn register_or_memory(&mut self, value: Value) {
        match self.foldable_whole_load(value) {
            Some(access) => self.memory(access, value),
            None => self.anywhere(value),
        }
    }

    /// The operand of a `lea`.
    fn sum(&mut self, base: Option<Value>, index: Value, shift: u8, displacement: i32) {
        let base = base.map_or(Base::None, |base| Base::Input(self.input(base, Need::Register)));
        let mode = Mode { base, index: Some(self.input(index, Need::Register)), shift, displacement };
        self.inst.operands.push(Operand::Memory(mode, Width::W64));
    }

    fn result_in(&mut self, register: Gpr) {
        self.inst.add_output(self.inst.node, Some(Location::Gpr(register)));
    }

    /// The addend, and then the factors.
    pub fn fused_multiply_add(&mut self, left: Value, right: Value, addend: Value) {
        self.register(addend);
        self.is_late = true;
        self.register(left);
        self.register_or_memory(right);
    }

    /// One of the two results of a selection.
    pub fn choice(&mut self, value: Value) {
        self.immediate_or(value, Self::register);
    }

    /// `values` are the new one, or the expected and the new one.
    pub fn atomic(&mut self, access: Access, values: &[Value]) {
        self.memory(access, self.inst.node);
        if let &[expected, _] = values {
            self.fixed(expected, Location::Gpr(RAX));
            self.result_in(RAX);
        }
        self.register(values[values.len() - 1]);
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type, value: Value) {
        use UnaryOp::*;
        let is_widening = (self.graph[value].ty, ty) == (Type::I32, Type::I64);
        match op {
            Convert if is_widening && self.is_never_negative(value) => self.zero_extend(value),
            Convert if is_widening => self.register_or_memory(value),
            Convert if self.graph[value].ty.is_integer() => self.anywhere(value),
            ZeroExtend => self.zero_extend(value),
            LeadingZeros | TrailingZeros => self.register_or_memory(value),
            ExtendI8 | ExtendI16 => self.anywhere(value),
            _ => self.register(value),
        }
    }

    /// Whether the value is better read from memory, or as an immediate, than `other`.
    fn belongs_right(&self, value: Value, other: Value) -> bool {
        let is_constant = |value: Value| self.graph[value].op.is_constant();
        !is_constant(other)
            && (is_constant(value)
                || self.foldable_whole_load(value).is_some() && self.foldable_whole_load(other).is_none())
    }

    pub fn float_binary(&mut self, op: BinaryOp, a: Value, b: Value) {
        let (a, b) = if op.is_commutative() && self.belongs_right(a, b) { (b, a) } else { (a, b) };
        self.register(a);
        self.is_late = !self.machine.features.avx;
        if matches!(op, BinaryOp::Min | BinaryOp::Max) { self.register(b) } else { self.register_or_memory(b) }
    }

    pub fn integer_binary(&mut self, op: BinaryOp, a: Value, b: Value) {
        use BinaryOp::*;
        let (a, b) = if op.is_commutative() && self.belongs_right(a, b) { (b, a) } else { (a, b) };
        let immediate = self.immediate_of(b);
        match op {
            Div | Rem | UDiv | URem | MulHigh | UMulHigh => {
                let (in_rax, other) = if !op.is_division() && self.graph[b].op.is_constant() { (b, a) } else { (a, b) };
                self.fixed(in_rax, Location::Gpr(RAX));
                self.register(other);
                self.inst.clobbers = RegisterSet::of_gprs(&[RAX, RDX]);
                self.result_in(if matches!(op, Div | UDiv) { RAX } else { RDX });
            }
            _ if op.is_shift() => {
                self.register(a);
                if immediate.is_some() || self.machine.features.bmi2 && op != RotateLeft {
                    self.immediate_or(b, Self::register);
                } else {
                    self.fixed(b, Location::Gpr(RCX));
                }
            }
            Compress | Expand => [a, b].into_iter().for_each(|value| self.register(value)),
            And if self.low_bits(a, b) => {}
            Or | Xor | Add if self.rotation(a, b) || self.rotation(b, a) => {}
            Mul if matches!(immediate, Some(3 | 5 | 9)) => {
                self.inst.form = Form::Address;
                self.sum(Some(a), a, immediate.map_or(0, |factor| (factor - 1).trailing_zeros() as u8), 0);
            }
            Add if self.scaled_sum(a, b) || self.scaled_sum(b, a) => self.inst.form = Form::Address,
            _ => {
                self.register(a);
                self.is_late = !op.is_commutative() || self.foldable_whole_load(b).is_some();
                self.immediate_or(b, Self::register_or_memory);
            }
        }
    }

    /// Makes one address of `term + scaled`, if the second is a small shift.
    fn scaled_sum(&mut self, term: Value, scaled: Value) -> bool {
        let node = &self.graph[scaled];
        if node.op != Op::Binary(BinaryOp::Shl) || !self.uses.can_fold(scaled, self.inst.node) {
            return false;
        }
        let Some(shift @ 1..=3) = self.graph.bits(node.args[1]) else { return false };
        let displacement = self.immediate_of(term);
        self.sum(displacement.is_none().then_some(term), node.args[0], shift as u8, displacement.unwrap_or(0));
        true
    }

    /// Adds two operands, and gives the condition between them.
    pub fn comparison(&mut self, cond: Cond, a: Value, b: Value) -> Cond {
        let is_float = self.graph[a].ty.is_float();
        // An unordered comparison sets the flags of "below".
        let swaps = if is_float {
            matches!(cond, Cond::Lt | Cond::Le | Cond::UGt | Cond::UGe)
        } else {
            self.belongs_right(a, b)
        };
        let (cond, a, b) = if swaps { (cond.swapped(), b, a) } else { (cond, a, b) };
        let immediate = self.immediate_of(b);
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        let fits_stored = |access: &Access| match (access.storage, immediate) {
            (Storage::I32 | Storage::I64 | Storage::Root, Some(_)) => true,
            (Storage::Ref, Some(0)) => is_equality && barriers::may_compare_in_memory(self.machine.objects, true),
            (Storage::U32, Some(0..)) => is_equality,
            (Storage::I8, Some(-128..128)) | (Storage::U8, Some(0..128)) => is_equality,
            _ => false,
        };
        match self.foldable_load(a).filter(fits_stored) {
            Some(access) => self.memory(access, a),
            None if immediate.is_some() => self.anywhere(a),
            None => self.register(a),
        }
        self.immediate_or(b, Self::register_or_memory);
        cond
    }

    /// What a store writes.
    pub fn stored(&mut self, access: Access, value: Value) {
        let graph = self.graph;
        if let Some((op, operand)) = self.update(access, value) {
            self.inst.form = Form::Update(op);
            return self.immediate_or(operand, Self::register);
        }
        let value = self.without_extension(value, access.storage);
        // A floating-point constant is stored as an integer immediate.
        let bits = graph.bits(value).map(|bits| if access.storage == Storage::F32 { bits as i32 as i64 } else { bits });
        match bits.and_then(|bits| i32::try_from(bits).ok()) {
            Some(immediate) => self.inst.operands.push(Operand::Immediate(immediate)),
            None => self.register(value),
        }
    }

    /// The operation and its other operand, if `value` is computed from what the store overwrites.
    fn update(&self, access: Access, value: Value) -> Option<(BinaryOp, Value)> {
        use BinaryOp::*;
        let (graph, store) = (self.graph, self.inst.node);
        let Op::Binary(op @ (Add | Sub | And | Or | Xor)) = graph[value].op else { return None };
        if !matches!(access.storage, Storage::I32 | Storage::I64) || !self.uses.can_fold(value, store) {
            return None;
        }
        let place = |access: Access| (access.storage, access.scale, access.offset);
        let is_old = |old: Value| {
            self.foldable_load(old).map(place) == Some(place(access)) && graph[old].args[..] == graph[store].args[..2]
        };
        let (a, b) = (graph[value].args[0], graph[value].args[1]);
        if is_old(a) { Some((op, b)) } else { (op.is_commutative() && is_old(b)).then_some((op, a)) }
    }
}
