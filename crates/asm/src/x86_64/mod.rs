//! The x86-64 encoder. Each method of [`Assembler`] emits one instruction, with its operands in Intel order.

mod control;
mod encoding;
mod features;
mod integer;
mod lanes;
mod length;
mod macros;
mod vector;

use std::ops::{Deref, DerefMut};

pub use abi::x86_64::*;
pub use control::Cc;
pub use encoding::Rm;
pub use features::CpuFeatures;
pub use integer::{Alu, BitTest, Shift, Unary};
pub use lanes::{Comparison, Conversion};
pub use length::memory_access_length;
pub use vector::{Packed, Rounding, Scalar, VectorSize};

use crate::CodeBuffer;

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

    pub fn features(&self) -> CpuFeatures {
        self.features
    }

    /// The bytes of the code, as they must be when the first lies at `base`.
    pub fn finish(self, base: u32) -> Vec<u8> {
        self.buffer.finish(base)
    }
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
