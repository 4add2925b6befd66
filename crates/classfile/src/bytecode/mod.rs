//! Bytecode: opcodes, their decoding into a normalised [`Instruction`], and control flow.
//!
//! A *bci* is the offset of an instruction in its method's bytecode.

mod blocks;
mod decode;
mod instruction;
mod monitors;
pub mod opcode;

pub use blocks::{Block, Blocks};
pub use decode::{DecodeError, Instructions, decode};
pub use instruction::{Arithmetic, Condition, Instruction, InvokeKind, StackOp, Switch};
pub use monitors::{locked_locals, pairs_monitors};
