//! Instruction encoders and the macro assembler.

mod buffer;
mod operands;
pub mod x86_64;

pub use buffer::{CodeBuffer, Label};
pub use operands::{Address, Condition, Precision, Width};
