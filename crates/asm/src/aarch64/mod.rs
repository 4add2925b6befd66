//! The AArch64 encoder, and its side of the macro assembler.
//!
//! The methods in `integer`, `memory`, `control`, `float` and `vector` emit one instruction each, with the operands in
//! assembly order, and panic on one that it cannot encode. Those in `sequences`, `atomics` and `macros` take any operand,
//! and may clobber the [`TEMPORARIES`] to reach it.

mod atomics;
mod control;
mod features;
mod float;
mod immediates;
mod integer;
mod macros;
mod memory;
mod sequences;
mod vector;

use std::ops::{Deref, DerefMut};

pub use abi::aarch64::*;
use abi::{Fpr, Gpr};
pub use control::{Barrier, Cc};
pub use features::CpuFeatures;
pub use float::{FloatBinary, FloatUnary};
pub use immediates::{is_arithmetic_immediate, is_logical_immediate};
pub use integer::{Alu, Choice, Shift, Unary};
pub use memory::{Mode, Part};
pub use vector::{Across, FloatComparison, Half, Lanewise, LanewiseUnary, Permute};

use crate::{CodeBuffer, Width};

/// The register that reads as zero. It shares its number in instructions with [`SP`], and each field means one of them.
pub const ZR: Gpr = Gpr(32);
pub const INSTRUCTION_BYTES: u32 = 4;

/// Dereferences to its [`CodeBuffer`] for labels, offsets and data.
#[derive(Debug)]
pub struct Assembler {
    buffer: CodeBuffer,
    features: CpuFeatures,
}

impl Assembler {
    pub fn new(features: CpuFeatures) -> Assembler {
        Assembler { buffer: CodeBuffer::with_capacity(1024), features }
    }

    /// The bytes of the code, as they must be when the first lies at `base`.
    pub fn finish(self, base: u32) -> Vec<u8> {
        self.buffer.finish(base)
    }

    #[inline]
    fn emit(&mut self, instruction: u32) {
        self.emit_i32(instruction as i32);
    }
}

/// A field in which 31 is the zero register.
fn or_zr(register: Gpr) -> u32 {
    assert_ne!(register, SP, "this operand cannot be the stack pointer");
    register.0.min(SP.0).into()
}

/// A field in which 31 is the stack pointer.
fn or_sp(register: Gpr) -> u32 {
    assert_ne!(register, ZR, "this operand cannot be the zero register");
    register.0.into()
}

fn v(register: Fpr) -> u32 {
    register.0.into()
}

/// The bit that makes an operation one of 64 bits. Anything narrower is done in 32.
fn sf(width: Width) -> u32 {
    u32::from(width == Width::W64) << 31
}

/// The bits of the registers that an operation of this width works on.
fn register_bits(width: Width) -> u32 {
    if width == Width::W64 { 64 } else { 32 }
}

impl Deref for Assembler {
    type Target = CodeBuffer;

    #[inline]
    fn deref(&self) -> &CodeBuffer {
        &self.buffer
    }
}

impl DerefMut for Assembler {
    #[inline]
    fn deref_mut(&mut self) -> &mut CodeBuffer {
        &mut self.buffer
    }
}
