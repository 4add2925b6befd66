//! Stores that update memory in place, and atomic operations on primitives.

use abi::x86_64::RAX;
use asm::MacroAssembler;

use super::Form;
use super::arithmetic::alu_of;
use crate::backend::encoder::{Encoder, SECOND_SCRATCH};
use crate::backend::program::Inst;
use crate::ir::{AtomicOp, Storage};

impl Encoder<'_> {
    pub fn store(&mut self, inst: &Inst, storage: Storage) {
        let Form::Update(op) = inst.form else { return self.store_plainly(inst, storage) };
        let (address, width) = inst.memory();
        match inst.immediate(1) {
            Some(immediate) => self.masm.alu_imm(alu_of(op), width, address, immediate),
            None => self.masm.alu_store(alu_of(op), width, address, inst.gpr(1)),
        }
    }

    pub fn atomic(&mut self, inst: &Inst, op: AtomicOp) {
        let ((address, width), dst, new) = (inst.memory(), inst.gpr_output(), SECOND_SCRATCH);
        self.masm.copy(new, inst.gpr(inst.operands.len() - 1));
        let old = match op {
            AtomicOp::CompareExchange => {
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
        self.masm.load(width, dst, old);
    }
}
