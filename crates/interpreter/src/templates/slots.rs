//! Constants, locals and the rearranging of the operand stack: instructions that move slots without looking at them.

use std::mem::offset_of;

use asm::Condition::{Equal, NotEqual};
use asm::Width::{W8, W16, W32, W64};
use asm::{Address, BinaryOp, MacroAssembler, Width};
use classfile::bytecode::opcode::{self, ALOAD, ASTORE, IINC, ILOAD, ISTORE, RET};
use vmdata::frame;
use vmdata::site::ConstantSite;

use super::{TYPES, slots_of};
use crate::generator::Generator;
use crate::registers::*;

impl Generator {
    pub(super) fn push_constant(&mut self, slots: i32, bits: i64) {
        match i32::try_from(bits) {
            Ok(small) => self.replace(0, slots, small),
            Err(_) => {
                self.masm.load_constant(A, bits);
                self.replace(0, slots, A);
            }
        }
    }

    fn load_signed_operand(&mut self, width: Width, dst: abi::Gpr, at: i32) {
        match width {
            W8 => self.masm.load_signed(W32, W8, dst, bytecode(at)),
            _ => self.masm.load_big_endian(width, true, dst, bytecode(at)),
        }
    }

    pub(super) fn push_immediate(&mut self, width: Width) {
        self.load_signed_operand(width, A, 1);
        self.replace(0, 1, A);
    }

    pub(super) fn push_from_pool(&mut self, slots: i32) {
        let not_reference = self.masm.new_label();
        let unresolved = self.load_site_key(W8, B, offset_of!(ConstantSite, kind));
        self.masm.load(W64, A, resolved(offset_of!(ConstantSite, bits)));
        if slots == 1 {
            self.masm.branch(NotEqual, W32, B, i32::from(ConstantSite::REFERENCE), not_reference);
            self.load_root(A);
            self.replace(0, slots, A);
        }
        self.masm.bind(not_reference);
        self.masm.branch_if_zero(W32, B, unresolved);
        self.replace(0, slots, A);
    }

    /// The local that the instruction names with an index of `width`, which is 16 bits after `wide`. Uses `C`.
    pub(super) fn named_local(&mut self, width: Width) -> Address {
        match width {
            W8 => self.masm.load(W8, C, bytecode(1)),
            _ => self.masm.load_big_endian(W16, false, C, bytecode(2)),
        }
        self.masm.negate(W64, C);
        Address::indexed(FP, C, SLOT_SHIFT, frame::slot(0))
    }

    fn load_local(&mut self, slots: i32, local: Address) {
        self.masm.load(W64, A, local);
        self.replace(0, slots, A);
    }

    fn store_local(&mut self, slots: i32, local: Address) {
        self.masm.load(W64, A, operand(slots - 1));
        self.masm.store(W64, local, A);
        self.next(-slots);
    }

    pub(super) fn load_fixed_local(&mut self, (slots, index): (i32, u32)) {
        self.load_local(slots, local(index));
    }

    pub(super) fn store_fixed_local(&mut self, (slots, index): (i32, u32)) {
        self.store_local(slots, local(index));
    }

    pub(super) fn load_indexed_local(&mut self, slots: i32, width: Width) {
        let local = self.named_local(width);
        self.load_local(slots, local);
    }

    pub(super) fn store_indexed_local(&mut self, slots: i32, width: Width) {
        let local = self.named_local(width);
        self.store_local(slots, local);
    }

    pub(super) fn increment(&mut self, width: Width) {
        let local = self.named_local(width);
        self.load_signed_operand(width, A, self.length - width.bytes() as i32);
        self.masm.binary(BinaryOp::Add, W32, A, A, local);
        self.masm.store(W64, local, A);
        self.next(0);
    }

    pub(super) fn wide(&mut self) {
        for widened in [IINC, RET].into_iter().chain(ILOAD..=ALOAD).chain(ISTORE..=ASTORE) {
            // `wide` doubles an instruction's length: it adds the prefix, and a byte for each byte of operand.
            self.length = 2 * opcode::length(widened).expect("these have one length") as i32;
            let slots = move |first: u8| slots_of(TYPES[usize::from(widened - first)]);
            let template = self.out_of_line(move |g| match widened {
                IINC => g.increment(W16),
                RET => g.return_from_subroutine(W16),
                ILOAD..=ALOAD => g.load_indexed_local(slots(ILOAD), W16),
                _ => g.store_indexed_local(slots(ISTORE), W16),
            });
            self.masm.branch(Equal, W8, bytecode(1), i32::from(widened), template);
        }
        self.masm.trap();
    }

    /// Copies the top `copied` slots to beneath the `skipped` slots below them.
    pub(super) fn duplicate(&mut self, copied: i32, skipped: i32) {
        let moved = || (0..copied + skipped).zip([A, B, C, D]);
        for (depth, register) in moved() {
            self.masm.load(W64, register, operand(depth));
        }
        for (depth, register) in moved() {
            self.masm.store(W64, operand(depth - copied), register);
            if skipped != 0 && depth < copied {
                self.masm.store(W64, operand(depth + skipped), register);
            }
        }
        self.next(copied);
    }

    pub(super) fn swap(&mut self) {
        self.masm.load(W64, A, operand(0));
        self.masm.load(W64, B, operand(1));
        self.masm.store(W64, operand(1), A);
        self.replace(1, 1, B);
    }
}
