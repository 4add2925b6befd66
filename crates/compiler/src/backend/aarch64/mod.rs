//! What selection and encoding must know of AArch64.

mod arithmetic;
mod conditions;
mod memory;
mod select;
mod vectors;

use abi::{Fpr, Gpr};
use asm::Precision;
use asm::aarch64::{Shift, ZR};

pub use vectors::has_vector_instruction;

use super::encoder::Encoder;
use super::program::Inst;

/// What a lookup in a selector table clobbers when it needs one register more than its result.
pub const LOOKUP_TEMPORARY: Gpr = Gpr(27);

/// How the operands stand for the operation's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One for each argument, but one memory operand for the base and index of an access.
    Plain,
    /// The right argument is the second operand after this shift.
    Shifted(Shift, u8),
    /// The right argument is the product of the second and third operands.
    Product,
}

impl Encoder<'_> {
    pub fn clear(&mut self, register: Gpr) {
        self.masm.mov_imm(register, 0);
    }

    pub fn load_float_constant(&mut self, precision: Precision, dst: Fpr, bits: i64) {
        if bits == 0 {
            return self.masm.clear_vector(dst);
        }
        let literal = self.literal(bits);
        self.masm.ldr_literal(precision.into(), dst, literal);
    }
}

impl Inst {
    /// An operand that is a register or the immediate zero.
    fn gpr_or_zero(&self, operand: usize) -> Gpr {
        if self.immediate(operand) == Some(0) { ZR } else { self.gpr(operand) }
    }
}
