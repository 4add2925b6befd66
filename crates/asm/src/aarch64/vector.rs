//! NEON, on whole 128-bit registers. A [`Width`] or [`Precision`] is that of one lane.

use abi::{Fpr, Gpr};

use super::float::ftype;
use super::{Assembler, FloatBinary, FloatUnary, Shift, or_sp, or_zr, v};
use crate::Precision;
use crate::Width::{self, W8, W64};

/// Operations on the integer lanes of two vectors. A comparison gives all ones where it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanewise {
    Add = 0x4e20_8400,
    Sub = 0x6e20_8400,
    CompareEqual = 0x6e20_8c00,
    CompareGreater = 0x4e20_3400,
    /// To the left by the signed low byte of each lane on the right, and so to the right by a negative one.
    ShiftSigned = 0x4e20_4400,
    ShiftUnsigned = 0x6e20_4400,
    /// The sums of neighbouring lanes: those of the left vector, then those of the right.
    AddPairs = 0x4e20_bc00,
    SaturatingAdd = 0x4e20_0c00,
    SaturatingSub = 0x4e20_2c00,
    SaturatingAddUnsigned = 0x6e20_0c00,
    SaturatingSubUnsigned = 0x6e20_2c00,
    /// This and the next two have no 64-bit lanes.
    Mul = 0x4e20_9c00,
    Max = 0x4e20_6400,
    Min = 0x4e20_6c00,
    /// This and the rest ignore the width.
    And = 0x4e20_1c00,
    AndNot = 0x4e60_1c00,
    Or = 0x4ea0_1c00,
    Xor = 0x6e20_1c00,
    /// The bits of the left vector where the destination has ones, and of the right one elsewhere.
    Select = 0x6e60_1c00,
    /// Copies the bits of the left vector into the destination where the right one has ones.
    InsertIfSet = 0x6ea0_1c00,
    InsertIfClear = 0x6ee0_1c00,
}

/// None holds for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatComparison {
    Equal = 0x4e20_e400,
    GreaterOrEqual = 0x6e20_e400,
    Greater = 0x6ea0_e400,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LanewiseUnary {
    Abs = 0x4e20_b800,
    Neg = 0x6e20_b800,
    /// This and the next are for bytes only.
    Not = 0x6e20_5800,
    BitCount = 0x4e20_5800,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permute {
    /// The even lanes of the left vector, then those of the right.
    UnzipEven = 1,
    UnzipOdd = 5,
    /// The lanes of the two low halves, in turns.
    ZipLow = 3,
    ZipHigh = 7,
    /// The even lanes of the two, in turns.
    TransposeEven = 2,
    TransposeOdd = 6,
}

/// Operations that make one lane of all. Only `Add` has 64-bit lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Across {
    Add = 0x4e31_b800,
    Max = 0x4e30_a800,
    Min = 0x4e31_a800,
    MaxUnsigned = 0x6e30_a800,
    MinUnsigned = 0x6e31_a800,
}

/// The half of a vector that holds narrow lanes. Writing the low one clears the high one, but not the other way round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Low = 0,
    High = 0x4000_0000,
}

const VECTOR_BYTES: u32 = 16;

fn size(lane: Width) -> u32 {
    u32::from(lane.log2_bytes()) << 22
}

/// The field that names both the width and the number of a lane.
fn lane_field(lane: Width, index: u8) -> u32 {
    assert!(u32::from(index) < VECTOR_BYTES / lane.bytes());
    (u32::from(index) * 2 + 1) << lane.log2_bytes() << 16
}

impl Assembler {
    pub(super) fn two_vectors(&mut self, opcode: u32, dst: Fpr, src: Fpr) {
        self.emit(opcode | v(src) << 5 | v(dst));
    }

    pub(super) fn three_vectors(&mut self, opcode: u32, dst: Fpr, left: Fpr, right: Fpr) {
        self.two_vectors(opcode | v(right) << 16, dst, left);
    }

    pub fn lanewise(&mut self, op: Lanewise, lane: Width, dst: Fpr, left: Fpr, right: Fpr) {
        use Lanewise::*;
        assert!(lane != W64 || !matches!(op, Mul | Max | Min));
        let size =
            if matches!(op, And | AndNot | Or | Xor | Select | InsertIfSet | InsertIfClear) { 0 } else { size(lane) };
        self.three_vectors(op as u32 | size, dst, left, right);
    }

    pub fn lanewise_unary(&mut self, op: LanewiseUnary, lane: Width, dst: Fpr, src: Fpr) {
        assert!(lane == W8 || matches!(op, LanewiseUnary::Abs | LanewiseUnary::Neg));
        self.two_vectors(op as u32 | size(lane), dst, src);
    }

    /// `count` is less than the lane's bits, and to the right it is not zero.
    pub fn lanewise_shift(&mut self, shift: Shift, lane: Width, dst: Fpr, src: Fpr, count: u32) {
        let bits = lane.bytes() * 8;
        let (opcode, amount) = match shift {
            Shift::Lsl => (0x4f00_5400, bits + count),
            Shift::Lsr => (0x6f00_0400, 2 * bits - count),
            Shift::Asr => (0x4f00_0400, 2 * bits - count),
            Shift::Ror => panic!("lanes do not rotate"),
        };
        assert!((bits..2 * bits).contains(&amount));
        self.two_vectors(opcode | amount << 16, dst, src);
    }

    pub fn lanewise_fbinary(&mut self, op: FloatBinary, lane: Precision, dst: Fpr, left: Fpr, right: Fpr) {
        let opcode = match op {
            FloatBinary::Add => 0x4e20_d400,
            FloatBinary::Sub => 0x4ea0_d400,
            FloatBinary::Mul => 0x6e20_dc00,
            FloatBinary::Div => 0x6e20_fc00,
            FloatBinary::Max => 0x4e20_f400,
            FloatBinary::Min => 0x4ea0_f400,
        };
        self.three_vectors(opcode | ftype(lane), dst, left, right);
    }

    pub fn lanewise_funary(&mut self, op: FloatUnary, lane: Precision, dst: Fpr, src: Fpr) {
        let opcode = match op {
            FloatUnary::Abs => 0x4ea0_f800,
            FloatUnary::Neg => 0x6ea0_f800,
            FloatUnary::Sqrt => 0x6ea1_f800,
            FloatUnary::RoundToEven => 0x4e21_8800,
            FloatUnary::RoundUp => 0x4ea1_8800,
            FloatUnary::RoundDown => 0x4e21_9800,
        };
        self.two_vectors(opcode | ftype(lane), dst, src);
    }

    pub fn lanewise_fcmp(&mut self, by: FloatComparison, lane: Precision, dst: Fpr, left: Fpr, right: Fpr) {
        self.three_vectors(by as u32 | ftype(lane), dst, left, right);
    }

    /// `sum += left * right`, with one rounding.
    pub fn fmla(&mut self, lane: Precision, sum: Fpr, left: Fpr, right: Fpr) {
        self.three_vectors(0x4e20_cc00 | ftype(lane), sum, left, right);
    }

    /// From integers of the same width.
    pub fn lanewise_scvtf(&mut self, lane: Precision, dst: Fpr, src: Fpr) {
        self.two_vectors(0x4e21_d800 | ftype(lane), dst, src);
    }

    /// To integers of the same width.
    pub fn lanewise_fcvtzs(&mut self, lane: Precision, dst: Fpr, src: Fpr) {
        self.two_vectors(0x4ea1_b800 | ftype(lane), dst, src);
    }

    /// Extends the lanes of one half to twice their width.
    pub fn widen(&mut self, signed: bool, half: Half, from: Width, dst: Fpr, src: Fpr) {
        assert!(from != W64);
        self.two_vectors(0x0f00_a400 | half as u32 | u32::from(!signed) << 29 | from.bytes() << 19, dst, src);
    }

    /// Cuts lanes of twice the width down into one half.
    pub fn narrow(&mut self, half: Half, to: Width, dst: Fpr, src: Fpr) {
        assert!(to != W64);
        self.two_vectors(0x0e21_2800 | half as u32 | size(to), dst, src);
    }

    /// The same, but saturating, and into the low half.
    pub fn sqxtn(&mut self, to: Width, dst: Fpr, src: Fpr) {
        assert!(to != W64);
        self.two_vectors(0x0e21_4800 | size(to), dst, src);
    }

    /// Makes floats of the half floats in the low half.
    pub fn fcvtl_from_halves(&mut self, dst: Fpr, src: Fpr) {
        self.two_vectors(0x0e21_7800, dst, src);
    }

    pub fn fcvtn_to_halves(&mut self, dst: Fpr, src: Fpr) {
        self.two_vectors(0x0e21_6800, dst, src);
    }

    /// Makes doubles of the floats in one half.
    pub fn fcvtl(&mut self, half: Half, dst: Fpr, src: Fpr) {
        self.two_vectors(0x0e61_7800 | half as u32, dst, src);
    }

    /// Makes floats in one half of the doubles.
    pub fn fcvtn(&mut self, half: Half, dst: Fpr, src: Fpr) {
        self.two_vectors(0x0e61_6800 | half as u32, dst, src);
    }

    /// Into the first lane. The others are cleared.
    pub fn across(&mut self, op: Across, lane: Width, dst: Fpr, src: Fpr) {
        assert!(lane != W64 || op == Across::Add);
        self.two_vectors(if lane == W64 { 0x5ef1_b800 } else { op as u32 | size(lane) }, dst, src);
    }

    pub fn permute(&mut self, op: Permute, lane: Width, dst: Fpr, left: Fpr, right: Fpr) {
        self.three_vectors(0x4e00_0800 | size(lane) | (op as u32) << 12, dst, left, right);
    }

    /// Sixteen bytes of `low` and then `high`, from byte `start` on.
    pub fn ext(&mut self, dst: Fpr, low: Fpr, high: Fpr, start: u32) {
        assert!(start < VECTOR_BYTES);
        self.three_vectors(0x6e00_0000 | start << 11, dst, low, high);
    }

    /// Looks each byte of `indexes` up in `count` registers from `table` on. One that is out of range gives zero.
    pub fn tbl(&mut self, dst: Fpr, table: Fpr, count: u32, indexes: Fpr) {
        assert!((1..=4).contains(&count));
        self.three_vectors(0x4e00_0000 | (count - 1) << 13, dst, table, indexes);
    }

    pub fn clear_vector(&mut self, dst: Fpr) {
        self.emit(0x6f00_e400 | v(dst));
    }

    pub fn dup(&mut self, lane: Width, dst: Fpr, src: Gpr) {
        self.emit(0x4e00_0c00 | lane_field(lane, 0) | or_zr(src) << 5 | v(dst));
    }

    pub fn dup_lane(&mut self, lane: Width, dst: Fpr, src: Fpr, index: u8) {
        self.two_vectors(0x4e00_0400 | lane_field(lane, index), dst, src);
    }

    /// Keeps the other lanes.
    pub fn ins(&mut self, lane: Width, dst: Fpr, index: u8, src: Gpr) {
        self.emit(0x4e00_1c00 | lane_field(lane, index) | or_zr(src) << 5 | v(dst));
    }

    /// The same from a lane of a vector.
    pub fn ins_lane(&mut self, lane: Width, dst: Fpr, index: u8, src: Fpr, src_index: u8) {
        assert!(u32::from(src_index) < VECTOR_BYTES / lane.bytes());
        let source = u32::from(src_index) << lane.log2_bytes() << 11;
        self.two_vectors(0x6e00_0400 | lane_field(lane, index) | source, dst, src);
    }

    /// Extends by zeros.
    pub fn umov(&mut self, lane: Width, dst: Gpr, src: Fpr, index: u8) {
        self.emit(0x0e00_3c00 | u32::from(lane == W64) << 30 | lane_field(lane, index) | v(src) << 5 | or_zr(dst));
    }

    fn interleaved(&mut self, opcode: u32, lane: Width, first: Fpr, count: usize, address: Gpr) {
        let structure = [0x8000, 0x4000, 0][count - 2];
        self.emit(opcode | structure | u32::from(lane.log2_bytes()) << 10 | or_sp(address) << 5 | v(first));
    }

    /// Loads structures of two to four lanes, each member into a register of its own, from `first` on.
    pub fn ld_interleaved(&mut self, lane: Width, first: Fpr, count: usize, address: Gpr) {
        self.interleaved(0x4c40_0000, lane, first, count, address);
    }

    pub fn st_interleaved(&mut self, lane: Width, first: Fpr, count: usize, address: Gpr) {
        self.interleaved(0x4c00_0000, lane, first, count, address);
    }
}
