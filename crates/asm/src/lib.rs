//! Instruction encoders and the macro assembler.
//!
//! [`MacroAssembler`] is all that portable generators see of a CPU. The sequences that the interpreter and the compiler
//! share are written once over it: [`barriers`] for references, [`Objects`] for headers and allocation, [`locks`],
//! [`classes`] and [`entries`]. This crate never knows bytecode or the compiler's IR, and never runs what it emits.

#![forbid(unsafe_code)]

pub mod aarch64;
pub mod barriers;
mod buffer;
pub mod classes;
pub mod entries;
pub mod locks;
mod macro_assembler;
mod objects;
mod operands;
mod relocation;
pub mod x86_64;

/// The assembler and the features of the CPU that this build runs on.
#[cfg(target_arch = "aarch64")]
pub use aarch64::{Assembler as HostAssembler, CpuFeatures};
pub use buffer::{CodeBuffer, Label};
pub use macro_assembler::{BinaryOp, Division, Exchange, Fence, FloatOp, MacroAssembler};
pub use objects::Objects;
pub use operands::{Address, Condition, Operand, Precision, Width};
pub use relocation::RelocatableCode;
/// The assembler and the features of the CPU that this build runs on.
#[cfg(target_arch = "x86_64")]
pub use x86_64::{Assembler as HostAssembler, CpuFeatures};
