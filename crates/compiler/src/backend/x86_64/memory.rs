//! Stores that update memory in place, and atomic operations.

use abi::Gpr;
use abi::x86_64::RAX;
use asm::MacroAssembler;
use asm::Width::W64;
use asm::x86_64::Shift;
use layout::ReferenceEncoding;

use super::Form;
use super::arithmetic::alu_of;
use crate::backend::encoder::{Encoder, SECOND_SCRATCH};
use crate::backend::program::Inst;
use crate::ir::{AtomicOp, Storage};

impl Encoder<'_> {
    pub fn store(&mut self, inst: &Inst, storage: Storage, has_barrier: bool) {
        let Form::Update(op) = inst.form else { return self.store_plainly(inst, storage, has_barrier) };
        let (address, width) = inst.memory();
        match inst.immediate(1) {
            Some(immediate) => self.masm.alu_imm(alu_of(op), width, address, immediate),
            None => self.masm.alu_store(alu_of(op), width, address, inst.gpr(1)),
        }
    }

    pub fn atomic(&mut self, inst: &Inst, op: AtomicOp, storage: Storage) {
        let ((address, width), dst, new) = (inst.memory(), inst.gpr_output(), SECOND_SCRATCH);
        let recode = |encoder: &mut Self, direction: Shift, register: Gpr| {
            if let (Storage::Ref, ReferenceEncoding::Narrow { shift: shift @ 1.. }) =
                (storage, encoder.machine.objects.model.references)
            {
                encoder.masm.shift_imm(direction, W64, register, shift);
            }
        };
        self.masm.copy(new, inst.gpr(inst.operands.len() - 1));
        recode(self, Shift::Shr, new);
        let old = match op {
            AtomicOp::CompareExchange => {
                recode(self, Shift::Shr, RAX);
                self.masm.lock_cmpxchg(width, address, new);
                RAX
            }
            AtomicOp::Exchange => {
                self.masm.xchg(width, address, new);
                new
            }
            AtomicOp::Add => {
                self.masm.lock_xadd(width, address, new);
                new
            }
        };
        if storage == Storage::Ref {
            self.mark_card(address);
        }
        self.masm.load(width, dst, old);
        recode(self, Shift::Shl, dst);
    }
}
