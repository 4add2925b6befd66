//! Floating-point and vector instructions.
//!
//! Each has the three-operand form of AVX and uses it where the CPU has AVX. Elsewhere it becomes the SSE instruction,
//! after a move if `dst` is not `left`; then `right` must not be `dst`, and a packed memory operand must be aligned.

use abi::{Fpr, Gpr};

use super::encoding::{Map, Opcode, Prefix};
use super::{Assembler, Rm, Shift};
use crate::{Address, Precision, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorSize {
    V128,
    V256,
}

/// An operation on the lowest element. `Sqrt` reads only its right operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Sqrt = 0x51,
    Add = 0x58,
    Mul = 0x59,
    Sub = 0x5c,
    Min = 0x5d,
    Div = 0x5e,
    Max = 0x5f,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Down,
    Up,
    TowardZero,
}

/// An operation on whole vectors, with the width of its elements where that matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packed {
    And,
    /// `!left & right`
    AndNot,
    Or,
    Xor,
    Float(Scalar, Precision),
    Add(Width),
    Sub(Width),
    /// Needs SSE4.1 for 64-bit elements.
    CompareEqual(Width),
    /// Alternates the elements of the low halves.
    InterleaveLow(Width),
    InterleaveHigh(Width),
    /// Narrows elements of twice this width, saturating.
    PackSigned(Width),
    /// Of 8 or 16 bits.
    Saturating {
        subtracts: bool,
        is_signed: bool,
        width: Width,
    },
    /// In each 64 bits, the unsigned product of the low halves.
    MultiplyHalves,
    /// Of 16 or 32 bits. This and the rest need AVX2.
    MultiplyLow(Width),
    CompareGreater(Width),
    /// Signed, and of up to 32 bits.
    Min(Width),
    Max(Width),
    /// By the counts on the right, of 32 or 64 bits. The wider ones cannot be shifted with their sign.
    ShiftEach(Shift, Width),
    /// In each 128 bits, the bytes on the left that those on the right pick.
    ShuffleBytes,
    /// The 32-bit elements on the right that those on the left pick. For 256 bits only.
    PermuteWords,
}

pub(super) const fn later_vector(byte: u8) -> Opcode {
    Opcode::new(Prefix::X66, Map::X0F38, byte)
}

pub(super) const fn integer_vector(byte: u8) -> Opcode {
    Opcode::new(Prefix::X66, Map::X0F, byte)
}

const fn scalar_opcode(precision: Precision, byte: u8) -> Opcode {
    Opcode::new(if matches!(precision, Precision::Single) { Prefix::XF3 } else { Prefix::XF2 }, Map::X0F, byte)
}

pub(super) const fn packed_opcode(precision: Precision, byte: u8) -> Opcode {
    Opcode::new(if matches!(precision, Precision::Single) { Prefix::None } else { Prefix::X66 }, Map::X0F, byte)
}

impl Packed {
    fn opcode(self) -> Opcode {
        match self {
            Packed::And => Opcode::escaped(0x54),
            Packed::AndNot => Opcode::escaped(0x55),
            Packed::Or => Opcode::escaped(0x56),
            Packed::Xor => Opcode::escaped(0x57),
            Packed::Float(op, precision) => packed_opcode(precision, op as u8),
            Packed::Add(width) => integer_vector([0xfc, 0xfd, 0xfe, 0xd4][width as usize]),
            Packed::Sub(width) => integer_vector(0xf8 + width as u8),
            Packed::CompareEqual(Width::W64) => Opcode::new(Prefix::X66, Map::X0F38, 0x29),
            Packed::CompareEqual(width) => integer_vector(0x74 + width as u8),
            Packed::InterleaveLow(width) => integer_vector([0x60, 0x61, 0x62, 0x6c][width as usize]),
            Packed::InterleaveHigh(width) => integer_vector([0x68, 0x69, 0x6a, 0x6d][width as usize]),
            Packed::PackSigned(width) => integer_vector([0x63, 0x6b][width as usize]),
            Packed::Saturating { subtracts, is_signed, width } => integer_vector(
                [[0xdc, 0xd8], [0xec, 0xe8]][usize::from(is_signed)][usize::from(subtracts)] + width as u8,
            ),
            Packed::MultiplyHalves => integer_vector(0xf4),
            Packed::MultiplyLow(Width::W16) => integer_vector(0xd5),
            Packed::MultiplyLow(_) => later_vector(0x40),
            Packed::CompareGreater(Width::W64) => later_vector(0x37),
            Packed::CompareGreater(width) => integer_vector(0x64 + width as u8),
            Packed::Min(Width::W16) => integer_vector(0xea),
            Packed::Min(width) => later_vector(0x38 + width as u8 / 2),
            Packed::Max(Width::W16) => integer_vector(0xee),
            Packed::Max(width) => later_vector(0x3c + width as u8 / 2),
            Packed::ShiftEach(Shift::Sar, _) => later_vector(0x46),
            Packed::ShiftEach(op, width) => {
                later_vector(if op == Shift::Shl { 0x47 } else { 0x45 }).wide_if(width == Width::W64)
            }
            Packed::ShuffleBytes => later_vector(0x00),
            Packed::PermuteWords => later_vector(0x36),
        }
    }
}

use VectorSize::{V128, V256};

impl Assembler {
    /// Without AVX2 no code has vector values, and moving one need only keep a scalar.
    pub(super) fn vector_size(&self) -> VectorSize {
        if self.features.avx2 { V256 } else { V128 }
    }

    fn two_operands(&mut self, opcode: Opcode, size: VectorSize, reg: u8, rm: Rm) {
        if self.features.avx {
            self.vex(opcode, size == V256, reg, 0, rm);
        } else {
            assert!(size == V128, "256-bit vectors need AVX");
            self.legacy(opcode, reg, rm);
        }
    }

    fn three_operands(&mut self, opcode: Opcode, size: VectorSize, dst: Fpr, left: Fpr, right: Rm) {
        if self.features.avx {
            return self.vex(opcode, size == V256, dst.0, left.0, right);
        }
        if dst != left {
            assert!(right != dst.into(), "without AVX the destination must not be the right operand");
            self.movaps(V128, dst, left);
        }
        self.two_operands(opcode, size, dst.0, right);
    }

    /// For instructions that keep the upper part of a register: takes it from the source, to avoid waiting for `dst`.
    fn merging(&mut self, opcode: Opcode, dst: Fpr, src: Rm) {
        let upper = match src {
            Rm::Register(number) if self.features.avx => Fpr(number),
            _ => dst,
        };
        self.three_operands(opcode, V128, dst, upper, src);
    }

    /// `movss` or `movsd` from memory.
    pub fn movs_load(&mut self, precision: Precision, dst: Fpr, src: impl Into<Rm>) {
        let src = src.into();
        debug_assert!(!matches!(src, Rm::Register(_)), "movaps copies between registers");
        self.two_operands(scalar_opcode(precision, 0x10), V128, dst.0, src);
    }

    pub fn movs_store(&mut self, precision: Precision, dst: Address, src: Fpr) {
        self.two_operands(scalar_opcode(precision, 0x11), V128, src.0, dst.into());
    }

    /// Copies a register, or loads from aligned memory.
    pub fn movaps(&mut self, size: VectorSize, dst: Fpr, src: impl Into<Rm>) {
        self.two_operands(Opcode::escaped(0x28), size, dst.0, src.into());
    }

    pub fn movaps_store(&mut self, size: VectorSize, dst: Address, src: Fpr) {
        self.two_operands(Opcode::escaped(0x29), size, src.0, dst.into());
    }

    pub fn movups(&mut self, size: VectorSize, dst: Fpr, src: impl Into<Rm>) {
        self.two_operands(Opcode::escaped(0x10), size, dst.0, src.into());
    }

    pub fn movups_store(&mut self, size: VectorSize, dst: Address, src: Fpr) {
        self.two_operands(Opcode::escaped(0x11), size, src.0, dst.into());
    }

    /// `movd` or `movq` from a general register.
    pub fn mov_to_fpr(&mut self, width: Width, dst: Fpr, src: Gpr) {
        self.two_operands(integer_vector(0x6e).wide_if(width == Width::W64), V128, dst.0, src.into());
    }

    /// `movd` or `movq` to a general register.
    pub fn mov_from_fpr(&mut self, width: Width, dst: Gpr, src: Fpr) {
        self.two_operands(integer_vector(0x7e).wide_if(width == Width::W64), V128, src.0, dst.into());
    }

    pub fn scalar(&mut self, op: Scalar, precision: Precision, dst: Fpr, left: Fpr, right: impl Into<Rm>) {
        match op {
            Scalar::Sqrt => self.merging(scalar_opcode(precision, op as u8), dst, right.into()),
            _ => self.three_operands(scalar_opcode(precision, op as u8), V128, dst, left, right.into()),
        }
    }

    pub fn packed(&mut self, op: Packed, size: VectorSize, dst: Fpr, left: Fpr, right: impl Into<Rm>) {
        match op {
            Packed::Float(Scalar::Sqrt, _) => self.two_operands(op.opcode(), size, dst.0, right.into()),
            _ => self.three_operands(op.opcode(), size, dst, left, right.into()),
        }
    }

    /// Sets the flags as an unsigned comparison does. If either is NaN it sets zero, parity and carry.
    pub fn ucomis(&mut self, precision: Precision, left: Fpr, right: impl Into<Rm>) {
        self.two_operands(packed_opcode(precision, 0x2e), V128, left.0, right.into());
    }

    /// `cvtsi2ss` or `cvtsi2sd`, which keep the upper part of `dst`: clear it first to avoid waiting for it.
    pub fn cvt_from_int(&mut self, to: Precision, from: Width, dst: Fpr, src: impl Into<Rm>) {
        self.three_operands(scalar_opcode(to, 0x2a).wide_if(from == Width::W64), V128, dst, dst, src.into());
    }

    /// `cvttss2si` or `cvttsd2si`, which give the least integer for NaN and on overflow.
    pub fn cvtt_to_int(&mut self, to: Width, from: Precision, dst: Gpr, src: impl Into<Rm>) {
        self.two_operands(scalar_opcode(from, 0x2c).wide_if(to == Width::W64), V128, dst.0, src.into());
    }

    /// `cvtss2sd` or `cvtsd2ss`.
    pub fn cvt_precision(&mut self, from: Precision, dst: Fpr, src: impl Into<Rm>) {
        self.merging(scalar_opcode(from, 0x5a), dst, src.into());
    }

    pub fn round(&mut self, mode: Rounding, precision: Precision, dst: Fpr, src: impl Into<Rm>) {
        const SUPPRESS_INEXACT: u8 = 8;
        debug_assert!(self.features.sse4_1);
        self.merging(Opcode::new(Prefix::X66, Map::X0F3A, 0x0a + precision as u8).with_immediate(1), dst, src.into());
        self.emit_u8(mode as u8 | SUPPRESS_INEXACT);
    }

    /// `sum += left * right`, rounded once.
    pub fn fmadd231(&mut self, precision: Precision, sum: Fpr, left: Fpr, right: impl Into<Rm>) {
        debug_assert!(self.features.fma);
        let opcode = Opcode::new(Prefix::X66, Map::X0F38, 0xb9).wide_if(precision == Precision::Double);
        self.vex(opcode, false, sum.0, left.0, right.into());
    }

    /// Gathers the top bit of each byte.
    pub fn pmovmskb(&mut self, size: VectorSize, dst: Gpr, src: Fpr) {
        self.two_operands(integer_vector(0xd7), size, dst.0, src.into());
    }

    /// Sets the zero flag if `left & right` is zero.
    pub fn ptest(&mut self, size: VectorSize, left: Fpr, right: impl Into<Rm>) {
        debug_assert!(self.features.sse4_1);
        self.two_operands(Opcode::new(Prefix::X66, Map::X0F38, 0x17), size, left.0, right.into());
    }

    /// Picks each 32-bit element of `dst` by two bits of `order`.
    pub fn pshufd(&mut self, size: VectorSize, dst: Fpr, src: impl Into<Rm>, order: u8) {
        self.two_operands(integer_vector(0x70).with_immediate(1), size, dst.0, src.into());
        self.emit_u8(order);
    }

    /// In each 128 bits, picks two 32-bit elements of `left` and then two of `right`.
    pub fn shufps(&mut self, size: VectorSize, dst: Fpr, left: Fpr, right: Fpr, [a, b, c, d]: [u8; 4]) {
        self.three_operands(Opcode::escaped(0xc6), size, dst, left, right.into());
        self.emit_u8(a | b << 2 | c << 4 | d << 6);
    }

    /// `pinsrd` or `pinsrq`: `dst` is `left` with element `lane` replaced.
    pub fn pinsr(&mut self, width: Width, dst: Fpr, left: Fpr, src: Gpr, lane: u8) {
        debug_assert!(self.features.sse4_1 && width >= Width::W32);
        let opcode = Opcode::new(Prefix::X66, Map::X0F3A, 0x22).wide_if(width == Width::W64);
        self.three_operands(opcode, V128, dst, left, src.into());
        self.emit_u8(lane);
    }

    /// `pextrd` or `pextrq`.
    pub fn pextr(&mut self, width: Width, dst: Gpr, src: Fpr, lane: u8) {
        debug_assert!(self.features.sse4_1 && width >= Width::W32);
        let opcode = Opcode::new(Prefix::X66, Map::X0F3A, 0x16).wide_if(width == Width::W64);
        self.two_operands(opcode, V128, src.0, dst.into());
        self.emit_u8(lane);
    }

    /// Fills `dst` with the lowest element of `src`.
    pub fn vpbroadcast(&mut self, element: Width, size: VectorSize, dst: Fpr, src: impl Into<Rm>) {
        debug_assert!(self.features.avx2);
        let opcode = Opcode::new(Prefix::X66, Map::X0F38, [0x78, 0x79, 0x58, 0x59][element as usize]);
        self.vex(opcode, size == V256, dst.0, 0, src.into());
    }

    /// Copies the upper 128 bits of `src`.
    pub fn vextract_high(&mut self, dst: impl Into<Rm>, src: Fpr) {
        debug_assert!(self.features.avx2);
        self.vex(Opcode::new(Prefix::X66, Map::X0F3A, 0x39).with_immediate(1), true, src.0, 0, dst.into());
        self.emit_u8(1);
    }

    /// `dst` is `left` with its upper 128 bits replaced.
    pub fn vinsert_high(&mut self, dst: Fpr, left: Fpr, src: impl Into<Rm>) {
        self.three_operands(Opcode::new(Prefix::X66, Map::X0F3A, 0x18).with_immediate(1), V256, dst, left, src.into());
        self.emit_u8(1);
    }

    /// Must follow 256-bit instructions, or SSE code in libraries becomes slow.
    pub fn vzeroupper(&mut self) {
        debug_assert!(self.features.avx);
        self.emit_bytes(&[0xc5, 0xf8, 0x77]);
    }
}
