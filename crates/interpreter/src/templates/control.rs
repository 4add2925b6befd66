//! Branches, switches, subroutines, returns and `athrow`.
//!
//! Every transfer to the same or an earlier instruction counts towards on-stack replacement and polls, with the
//! target as the current instruction.

use std::mem::offset_of;

use abi::Gpr;
use asm::BinaryOp::{Add, And, ShiftRightUnsigned, Sub};
use asm::Condition::{Above, AboveOrEqual, BelowOrEqual, Equal, Greater, LessOrEqual, NotEqual};
use asm::Precision::Double;
use asm::Width::{W8, W16, W32, W64};
use asm::{Address, Condition, Fence, Label, MacroAssembler, Objects, Width, locks};
use classfile::BasicType;
use vmdata::site::BranchSite;
use vmdata::{MethodBody, RuntimeCall, ThreadHead, frame};

use super::slots_of;
use crate::generator::Generator;
use crate::registers::*;

/// The size of each number in a switch.
const SWITCH_WORD: i32 = 4;

impl Generator {
    /// Goes on at the signed distance in `A`.
    fn transfer(&mut self) {
        let backward = self.masm.new_label();
        self.masm.add(INSTRUCTION, A);
        self.masm.branch(LessOrEqual, W64, A, 0, backward);
        self.dispatch(0);

        self.masm.bind(backward);
        let counted = self.masm.new_label();
        if self.config.profiling {
            let hot = self.out_of_line(move |g| g.try_on_stack_replacement(counted));
            self.load_body(C);
            self.masm.count_down(Address::field(C, offset_of!(MethodBody, back_edges_left)), hot);
        }
        self.masm.bind(counted);
        let poll = self.out_of_line(|g| {
            g.call_runtime(RuntimeCall::Poll, &[]);
            g.dispatch(0);
        });
        self.masm.branch(BelowOrEqual, W64, SP, thread(offset_of!(ThreadHead, limit)), poll);
        self.dispatch(0);
    }

    fn try_on_stack_replacement(&mut self, declined: Label) {
        self.call_runtime(RuntimeCall::HotLoop, &[]);
        self.masm.branch_if_zero(W64, ANSWER, declined);
        self.load_body(METHOD);
        self.masm.load(W32, METHOD, Address::field(METHOD, offset_of!(MethodBody, method)));
        self.masm.leave_frame();
        self.masm.jump_to(ANSWER);
    }

    pub(super) fn goto(&mut self, width: Width) {
        self.masm.load_big_endian(width, true, A, bytecode(1));
        self.transfer();
    }

    /// Emits both ways out of a conditional branch: it is taken from here, and falls through from `not_taken`.
    fn outcomes(&mut self, popped: i32, not_taken: Label) {
        self.grow(-popped);
        self.count(own_site(offset_of!(BranchSite, taken)));
        self.goto(W16);
        self.masm.bind(not_taken);
        self.count(own_site(offset_of!(BranchSite, not_taken)));
        self.next(-popped);
    }

    pub(super) fn branch_on_zero(&mut self, when: Condition, width: Width) {
        let not_taken = self.masm.new_label();
        self.masm.branch(when.negated(), width, operand(0), 0, not_taken);
        self.outcomes(1, not_taken);
    }

    pub(super) fn branch_on_pair(&mut self, when: Condition, width: Width) {
        let not_taken = self.masm.new_label();
        self.masm.load(width, A, operand(1));
        self.masm.branch(when.negated(), width, A, operand(0), not_taken);
        self.outcomes(2, not_taken);
    }

    pub(super) fn branch_on_substitutable(&mut self, when: Condition) {
        let (taken, not_taken) = (self.masm.new_label(), self.masm.new_label());
        let (same, different) = if when == Equal { (taken, not_taken) } else { (not_taken, taken) };
        let left_is_value = self.detour(different, move |g| {
            g.masm.branch_if_zero(W64, B, different);
            Objects::branch_if_identity(&mut g.masm, B, different);
            g.call_runtime(RuntimeCall::Substitutable, &[A, B]);
            g.masm.branch_if_not_zero(W32, ANSWER, same);
        });
        self.masm.load(W64, A, operand(1));
        self.masm.load(W64, B, operand(0));
        self.masm.branch(Equal, W64, A, B, same);
        self.masm.branch_if_zero(W64, A, different);
        Objects::branch_if_value(&mut self.masm, A, left_is_value);
        if different != taken {
            self.masm.jump(different);
        }
        self.masm.bind(taken);
        self.outcomes(2, not_taken);
    }

    fn load_first_instruction(&mut self, dst: Gpr) {
        self.load_body(dst);
        self.masm.load(W64, dst, Address::field(dst, offset_of!(MethodBody, bytecode)));
    }

    /// A return address is the index of the instruction after the `jsr`.
    pub(super) fn jump_to_subroutine(&mut self, width: Width) {
        self.load_first_instruction(B);
        self.masm.load_address(A, bytecode(self.length));
        self.masm.subtract(A, B);
        self.masm.store(W64, operand(-1), A);
        self.grow(1);
        self.goto(width);
    }

    pub(super) fn return_from_subroutine(&mut self, width: Width) {
        let local = self.named_local(width);
        self.masm.load(W32, A, local);
        self.load_first_instruction(B);
        self.masm.add(A, B);
        self.masm.subtract(A, INSTRUCTION);
        self.transfer();
    }

    /// Pops the key into `A`, and points `D` at the default offset, which is aligned from the start of the method.
    fn start_switch(&mut self) {
        self.masm.load(W32, A, operand(0));
        self.grow(-1);
        self.load_first_instruction(B);
        self.masm.binary(Sub, W64, D, INSTRUCTION, B);
        self.masm.binary(And, W64, D, D, -SWITCH_WORD);
        self.masm.load_address(D, Address::indexed(D, B, 0, SWITCH_WORD));
    }

    /// Counts and takes the offset that `D` points at.
    fn finish_switch(&mut self) {
        self.count(site_of(D));
        self.masm.load_big_endian(W32, true, A, Address::at(D, 0));
        self.transfer();
    }

    pub(super) fn table_switch(&mut self) {
        let (low, high, chosen) = (B, C, self.masm.new_label());
        self.start_switch();
        self.masm.load_big_endian(W32, false, low, Address::at(D, SWITCH_WORD));
        self.masm.load_big_endian(W32, false, high, Address::at(D, 2 * SWITCH_WORD));
        self.masm.binary(Sub, W32, A, A, low);
        self.masm.binary(Sub, W32, high, high, low);
        self.masm.branch(Above, W32, A, high, chosen);
        self.masm.load_address(D, Address::indexed(D, A, W32.log2_bytes(), 3 * SWITCH_WORD));
        self.masm.bind(chosen);
        self.finish_switch();
    }

    /// A binary search for the key among the pairs from `low` up to, but without, `high`.
    pub(super) fn lookup_switch(&mut self) {
        let (low, high, middle, candidate) = (B, C, E, SITE);
        let pair = Address::indexed(D, middle, W64.log2_bytes(), 2 * SWITCH_WORD);
        let [higher, found, chosen] = [(); 3].map(|()| self.masm.new_label());
        self.start_switch();
        self.masm.load_constant(low, 0);
        self.masm.load_big_endian(W32, false, high, Address::at(D, SWITCH_WORD));
        let search = self.masm.here();
        self.masm.branch(AboveOrEqual, W32, low, high, chosen);
        self.masm.binary(Add, W32, middle, low, high);
        self.masm.binary(ShiftRightUnsigned, W32, middle, middle, 1);
        self.masm.load_big_endian(W32, false, candidate, pair);
        self.masm.branch(Equal, W32, A, candidate, found);
        self.masm.branch(Greater, W32, A, candidate, higher);
        self.masm.copy(high, middle);
        self.masm.jump(search);
        self.masm.bind(higher);
        self.masm.binary(Add, W32, low, middle, 1);
        self.masm.jump(search);
        self.masm.bind(found);
        self.masm.load_address(D, pair.plus(SWITCH_WORD));
        self.masm.bind(chosen);
        self.finish_switch();
    }

    pub(super) fn return_from_method(&mut self, ty: BasicType) {
        self.trace_return();
        let unlocked = self.masm.new_label();
        let locked = self.detour(unlocked, move |g| {
            let slow = g.detour(unlocked, |g| g.call_runtime(RuntimeCall::MonitorExit, &[A]));
            g.masm.load(W64, A, in_frame(frame::LOCKED));
            // If unlocking throws, unwinding must not try again.
            g.masm.store(W64, in_frame(frame::LOCKED), 0);
            let overflow = g.throwing(RuntimeCall::ThrowDelayedOverflow, &[]);
            g.masm.branch(Equal, W64, A, frame::DELAYED_OVERFLOW as i32, overflow);
            locks::unlock(&mut g.masm, A, slow);
        });
        self.masm.branch_if_not_zero(W64, in_frame(frame::LOCKED), locked);
        self.masm.bind(unlocked);
        let result = operand(slots_of(ty) - 1);
        match ty {
            // A constructor's final fields are visible before its object is.
            BasicType::Void => self.masm.fence(Fence::StoreStore),
            BasicType::Float | BasicType::Double => self.masm.load_float(Double, FLOAT_RESULT, result),
            BasicType::Int => return self.return_narrowed(),
            _ => self.masm.load(W64, RESULT, result),
        }
        self.leave();
    }

    fn return_narrowed(&mut self) {
        self.load_body(B);
        self.masm.load(W8, B, Address::field(B, offset_of!(MethodBody, result)));
        for ty in [BasicType::Int, BasicType::Boolean, BasicType::Char, BasicType::Byte, BasicType::Short] {
            let other = self.masm.new_label();
            self.masm.branch(NotEqual, W32, B, ty as i32, other);
            self.objects.load_primitive(&mut self.masm, ty, RESULT, operand(0));
            self.normalize(ty, RESULT);
            self.leave();
            self.masm.bind(other);
        }
        self.masm.trap();
    }

    /// Only the lowest bit of an `int` counts when it becomes a `boolean`.
    pub(super) fn normalize(&mut self, ty: BasicType, value: Gpr) {
        if ty == BasicType::Boolean {
            self.masm.binary(And, W32, value, value, 1);
        }
    }

    fn leave(&mut self) {
        self.masm.leave_frame();
        self.masm.return_to_caller();
    }

    pub(super) fn throw(&mut self) {
        self.masm.load(W64, A, operand(0));
        self.call_runtime(RuntimeCall::Throw, &[A]);
        self.masm.trap();
    }
}
