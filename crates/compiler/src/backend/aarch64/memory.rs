//! Stores and atomic operations on primitives.

use crate::backend::encoder::Encoder;
use crate::backend::program::Inst;
use crate::ir::{AtomicOp, Storage};

impl Encoder<'_> {
    pub fn store(&mut self, inst: &Inst, storage: Storage) {
        self.store_plainly(inst, storage);
    }

    pub fn atomic(&mut self, inst: &Inst, op: AtomicOp) {
        let ((address, width), old, first) = (inst.memory(), inst.gpr_output(), inst.gpr(1));
        match op {
            AtomicOp::CompareExchange => self.masm.compare_exchange(width, old, address, first, inst.gpr(2)),
            AtomicOp::Exchange => self.masm.exchange(width, old, address, first),
            AtomicOp::Add => self.masm.fetch_add(width, old, address, first),
        }
    }
}
