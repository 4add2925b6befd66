//! Scalar floating-point instructions, and conversions. Each gives Java's result as it is.

use abi::{Fpr, Gpr};

use super::{Assembler, or_zr, sf, v};
use crate::{Precision, Width};

/// `Max` and `Min` keep a NaN, and put -0.0 below 0.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatBinary {
    Mul,
    Div,
    Add,
    Sub,
    Max,
    Min,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatUnary {
    Abs = 1,
    Neg = 2,
    Sqrt = 3,
    RoundToEven = 8,
    RoundUp = 9,
    RoundDown = 10,
}

/// The bit that makes an operation one on doubles.
pub(super) fn ftype(precision: Precision) -> u32 {
    u32::from(precision == Precision::Double) << 22
}

impl Assembler {
    pub fn fbinary(&mut self, op: FloatBinary, precision: Precision, dst: Fpr, left: Fpr, right: Fpr) {
        self.three_vectors(0x1e20_0800 | ftype(precision) | (op as u32) << 12, dst, left, right);
    }

    pub fn funary(&mut self, op: FloatUnary, precision: Precision, dst: Fpr, src: Fpr) {
        self.two_vectors(0x1e20_4000 | ftype(precision) | (op as u32) << 15, dst, src);
    }

    /// `dst = term + left * right`, with one rounding.
    pub fn fmadd(&mut self, precision: Precision, dst: Fpr, left: Fpr, right: Fpr, term: Fpr) {
        self.three_vectors(0x1f00_0000 | ftype(precision) | v(term) << 10, dst, left, right);
    }

    /// Unordered operands set the carry and overflow flags.
    pub fn fcmp(&mut self, precision: Precision, left: Fpr, right: Fpr) {
        self.emit(0x1e20_2000 | ftype(precision) | v(right) << 16 | v(left) << 5);
    }

    /// To the other precision.
    pub fn fcvt(&mut self, from: Precision, dst: Fpr, src: Fpr) {
        self.two_vectors(if from == Precision::Single { 0x1e22_c000 } else { 0x1e62_4000 }, dst, src);
    }

    pub fn scvtf(&mut self, to: Precision, from: Width, dst: Fpr, src: Gpr) {
        self.emit(0x1e22_0000 | sf(from) | ftype(to) | or_zr(src) << 5 | v(dst));
    }

    /// Truncates and saturates, and makes zero of NaN.
    pub fn fcvtzs(&mut self, to: Width, from: Precision, dst: Gpr, src: Fpr) {
        self.emit(0x1e38_0000 | sf(to) | ftype(from) | v(src) << 5 | or_zr(dst));
    }

    pub fn fmov_to_fpr(&mut self, precision: Precision, dst: Fpr, src: Gpr) {
        self.emit(0x1e27_0000 | sf(precision.width()) | ftype(precision) | or_zr(src) << 5 | v(dst));
    }

    pub fn fmov_from_fpr(&mut self, precision: Precision, dst: Gpr, src: Fpr) {
        self.emit(0x1e26_0000 | sf(precision.width()) | ftype(precision) | v(src) << 5 | or_zr(dst));
    }
}
