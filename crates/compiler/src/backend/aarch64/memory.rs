//! Stores and atomic operations.

use asm::Width::W64;
use asm::aarch64::Shift;
use layout::ReferenceEncoding;

use crate::backend::encoder::{Encoder, SCRATCH, SECOND_SCRATCH};
use crate::backend::program::Inst;
use crate::ir::{AtomicOp, Storage};

impl Encoder<'_> {
    pub fn store(&mut self, inst: &Inst, storage: Storage, has_barrier: bool) {
        self.store_plainly(inst, storage, has_barrier);
    }

    pub fn atomic(&mut self, inst: &Inst, op: AtomicOp, storage: Storage) {
        let ((address, width), old) = (inst.memory(), inst.gpr_output());
        let shift = match (storage, self.machine.objects.model.references) {
            (Storage::Ref, ReferenceEncoding::Narrow { shift: shift @ 1.. }) => Some(u32::from(shift)),
            _ => None,
        };
        let mut encoded = |operand: usize, scratch| {
            shift.map_or(inst.gpr(operand), |shift| {
                self.masm.shift_imm(Shift::Lsr, W64, scratch, inst.gpr(operand), shift);
                scratch
            })
        };
        let first = encoded(1, SCRATCH);
        match op {
            AtomicOp::CompareExchange => {
                let new = encoded(2, SECOND_SCRATCH);
                self.masm.compare_exchange(width, old, address, first, new);
            }
            AtomicOp::Exchange => self.masm.exchange(width, old, address, first),
            AtomicOp::Add => self.masm.fetch_add(width, old, address, first),
        }
        if storage == Storage::Ref {
            self.mark_card(address);
        }
        if let Some(shift) = shift {
            self.masm.shift_imm(Shift::Lsl, W64, old, old, shift);
        }
    }
}
