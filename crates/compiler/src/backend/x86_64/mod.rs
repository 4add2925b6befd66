//! What selection and encoding must know of x86-64.

mod arithmetic;
mod conditions;
mod memory;
mod select;
mod vectors;

use abi::x86_64::R14;
use abi::{Fpr, Gpr, Location};
use asm::x86_64::VectorSize::V128;
use asm::x86_64::{Alu, Packed, Rm};
use asm::{Address, Precision, Width};

pub use vectors::has_vector_instruction;

use super::allocator::Origin;
use super::encoder::{Encoder, stack_slot};
use super::program::{Inst, Operand};
use crate::ir::{BinaryOp, Op};

/// What a lookup in a selector table clobbers when it needs one register more than its result.
pub const LOOKUP_TEMPORARY: Gpr = R14;

/// How the operands stand for the operation's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One for each argument, but one [`Operand::Memory`] for the base and index of an access.
    Plain,
    /// The result is the address of the only operand.
    Address,
    /// A store of the result of this operation on what the memory held and the second operand.
    Update(BinaryOp),
}

impl Encoder<'_> {
    /// Clobbers the flags.
    pub fn clear(&mut self, register: Gpr) {
        self.masm.alu(Alu::Xor, Width::W32, register, register);
    }

    pub fn load_float_constant(&mut self, precision: Precision, dst: Fpr, bits: i64) {
        if bits == 0 {
            return self.masm.packed(Packed::Xor, V128, dst, dst, dst);
        }
        let literal = Rm::Data(self.literal(bits));
        self.masm.movs_load(precision, dst, literal);
    }

    /// An operand that is no immediate.
    fn rm(&mut self, inst: &Inst, operand: usize) -> Rm {
        let input = match inst.operands[operand] {
            Operand::Input(input) => input,
            Operand::Memory(mode, _) => return inst.address_of(mode).into(),
            Operand::Immediate(_) => panic!("operand {operand} of {:?} is an immediate", inst.op),
        };
        match self.origin(inst, input) {
            Origin::Location(Location::Gpr(register)) => register.into(),
            Origin::Location(Location::Fpr(register)) => register.into(),
            Origin::Location(Location::Stack(offset)) => stack_slot(offset).into(),
            Origin::Constant(constant) => match self.graph[constant].op {
                Op::Object(root) => Address::absolute(root.0).into(),
                Op::Const(bits) => Rm::Data(self.literal(bits)),
                _ => panic!("{constant} is no constant"),
            },
        }
    }
}
