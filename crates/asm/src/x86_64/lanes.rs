//! The vector instructions that exist here only in the form of AVX2.

use abi::{Fpr, Gpr};

use super::encoding::{Map, Opcode, Prefix};
use super::vector::VectorSize::V256;
use super::vector::{integer_vector, later_vector, packed_opcode};
use super::{Assembler, Rm, Rounding, Shift, VectorSize};
use crate::{Address, Precision, Width};

/// An operation with one operand. Its size is that of the larger of source and result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// Of up to 32 bits.
    Abs(Width),
    Extend {
        from: Width,
        to: Width,
        is_signed: bool,
    },
    FromInts(Precision),
    /// Gives the least `int` for NaN and on overflow.
    TruncateToInts(Precision),
    ToOtherPrecision(Precision),
    FromHalves,
}

/// None holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal = 0x00,
    GreaterOrEqual = 0x1d,
    Greater = 0x1e,
}

impl Conversion {
    fn opcode(self) -> Opcode {
        match self {
            Conversion::Abs(width) => later_vector(0x1c + width as u8),
            Conversion::Extend { from, to, is_signed } => {
                let pair = [0, 3, 5][from as usize] + (to as u8 - from as u8 - 1);
                later_vector(pair + if is_signed { 0x20 } else { 0x30 })
            }
            Conversion::FromInts(Precision::Single) => Opcode::escaped(0x5b),
            Conversion::FromInts(Precision::Double) => Opcode::new(Prefix::XF3, Map::X0F, 0xe6),
            Conversion::TruncateToInts(Precision::Single) => Opcode::new(Prefix::XF3, Map::X0F, 0x5b),
            Conversion::TruncateToInts(Precision::Double) => integer_vector(0xe6),
            Conversion::ToOtherPrecision(from) => packed_opcode(from, 0x5a),
            Conversion::FromHalves => later_vector(0x13),
        }
    }
}

const fn with_immediate(byte: u8) -> Opcode {
    Opcode::new(Prefix::X66, Map::X0F3A, byte).with_immediate(1)
}

impl Assembler {
    pub fn vconvert(&mut self, op: Conversion, size: VectorSize, dst: Fpr, src: impl Into<Rm>) {
        self.vex(op.opcode(), size == V256, dst.0, 0, src.into());
    }

    /// Rounds floats to the nearest half floats.
    pub fn vcvtps2ph(&mut self, size: VectorSize, dst: Fpr, src: Fpr) {
        debug_assert!(self.features.f16c);
        self.vex(with_immediate(0x1d), size == V256, src.0, 0, dst.into());
        self.emit_u8(Rounding::NearestEven as u8);
    }

    pub fn vround(&mut self, mode: Rounding, precision: Precision, size: VectorSize, dst: Fpr, src: Fpr) {
        self.vex(with_immediate(0x08 + precision as u8), size == V256, dst.0, 0, src.into());
        self.emit_u8(mode as u8);
    }

    pub fn vcmp(&mut self, by: Comparison, precision: Precision, size: VectorSize, dst: Fpr, [left, right]: [Fpr; 2]) {
        self.vex(packed_opcode(precision, 0xc2), size == V256, dst.0, left.0, right.into());
        self.emit_u8(by as u8);
    }

    /// Takes each byte from `yes` if the top bit of the mask's byte is set.
    pub fn vpblendvb(&mut self, size: VectorSize, dst: Fpr, mask: Fpr, yes: Fpr, no: Fpr) {
        self.vex(with_immediate(0x4c), size == V256, dst.0, no.0, yes.into());
        self.emit_u8(mask.0 << 4);
    }

    /// `dst = left * right + term`, rounded once.
    pub fn vfmadd(&mut self, precision: Precision, size: VectorSize, dst: Fpr, [left, right, term]: [Fpr; 3]) {
        debug_assert!(self.features.fma);
        if ![left, right, term].contains(&dst) {
            self.movaps(size, dst, term);
        }
        let (byte, second, third) = match dst {
            _ if dst == left => (0xa8, right, term),
            _ if dst == right => (0xa8, left, term),
            _ => (0xb8, left, right),
        };
        self.vex(
            later_vector(byte).wide_if(precision == Precision::Double),
            size == V256,
            dst.0,
            second.0,
            third.into(),
        );
    }

    /// Shifts elements of at least 16 bits. Those of 64 cannot be shifted with their sign.
    pub fn vpshift(&mut self, op: Shift, element: Width, size: VectorSize, dst: Fpr, src: Fpr, count: u8) {
        let extension = match op {
            _ if element == Width::W8 => panic!("bytes are not shifted"),
            Shift::Shr => 2,
            Shift::Sar if element != Width::W64 => 4,
            Shift::Shl => 6,
            _ => panic!("vectors have no {op:?} of {element:?}"),
        };
        self.vex(integer_vector(0x70 + element as u8), size == V256, extension, dst.0, src.into());
        self.emit_u8(count);
    }

    /// Shifts 128 bits right by whole bytes.
    pub fn vpsrldq(&mut self, dst: Fpr, src: Fpr, bytes: u8) {
        self.vex(integer_vector(0x73), false, 3, dst.0, src.into());
        self.emit_u8(bytes);
    }

    /// Gathers the top bit of each element of this size.
    pub fn vmovmsk(&mut self, precision: Precision, size: VectorSize, dst: Gpr, src: Fpr) {
        self.vex(packed_opcode(precision, 0x50), size == V256, dst.0, 0, src.into());
    }

    /// Of 32-bit or 64-bit elements. Those that the mask leaves out do not fault.
    pub fn vpmaskmov_load(&mut self, element: Width, size: VectorSize, dst: Fpr, mask: Fpr, src: Address) {
        self.vex(later_vector(0x8c).wide_if(element == Width::W64), size == V256, dst.0, mask.0, src.into());
    }

    pub fn vpmaskmov_store(&mut self, element: Width, size: VectorSize, dst: Address, mask: Fpr, src: Fpr) {
        self.vex(later_vector(0x8e).wide_if(element == Width::W64), size == V256, src.0, mask.0, dst.into());
    }
}
