//! What the CPUs' vector operations have in common.

use abi::{Gpr, HOST, Location};
use asm::entries::emit_move;
use asm::{BinaryOp, HostAssembler, MacroAssembler, Width};

use super::{Encoder, SCRATCH, stack_slot};
use crate::ir::Reduction;
use crate::ir::vector::GROUP_BYTES;

impl Encoder<'_> {
    pub(super) fn move_vector(&mut self, from: Location, to: Location) {
        match (from, to) {
            (Location::Fpr(from), Location::Fpr(to)) => self.masm.copy_vector(to, from),
            (Location::Fpr(from), Location::Stack(to)) => self.masm.store_vector(stack_slot(to), from),
            (Location::Stack(from), Location::Fpr(to)) => self.masm.load_vector(to, stack_slot(from)),
            // The floating-point scratch register may be breaking a cycle.
            (Location::Stack(from), Location::Stack(to)) => HOST.vector_words().for_each(|word| {
                let (from, to) = (Location::Stack(from + word), Location::Stack(to + word));
                emit_move(&mut self.masm, abi::shuffle::Move { from, to }, stack_slot(0));
            }),
            _ => panic!("a general register has no room for a vector"),
        }
    }

    /// Combines the other lanes of a group with the first, which is in `sum`. `read` gives the lane with an index.
    pub fn combine_lanes(&mut self, sum: Gpr, by: Reduction, lane: Width, read: impl Fn(&mut HostAssembler, Gpr, u8)) {
        let op = match by {
            Reduction::Add => BinaryOp::Add,
            Reduction::Or => BinaryOp::Or,
            Reduction::Xor => BinaryOp::Xor,
        };
        for index in 1..GROUP_BYTES as u8 / lane.bytes() as u8 {
            read(&mut self.masm, SCRATCH, index);
            self.masm.binary(op, lane, sum, sum, SCRATCH);
        }
    }
}
