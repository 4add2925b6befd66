//! Comparisons, and what is done with their masks.

use super::Lanewise;
use crate::ir::{Access, BinaryOp, Cond, Lane, Lanes, Type, UnaryOp, Value, VectorOp};

/// Each byte has the bit of its index.
const BIT_OF_EACH_BYTE: i64 = 0x8040_2010_0804_0201_u64 as i64;
const ONE_IN_EACH_BYTE: i64 = 0x0101_0101_0101_0101;

impl Lanewise<'_, '_> {
    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        use Cond::*;
        let lane = self.lane();
        match cond {
            _ if self.has(VectorOp::Compare(cond)) => self.emit(VectorOp::Compare(cond), &[a, b]),
            Eq | Gt => None,
            Ge if lane.is_float() => None,
            Lt | Le => self.compare(cond.swapped(), b, a),
            NoBits => {
                let (common, zero) = (self.binary(BinaryOp::And, a, b)?, self.splat(0)?);
                self.compare(Eq, common, zero)
            }
            ULt | UGt if !lane.is_float() => {
                let [a, b] = [a, b].map(|it| self.with(BinaryOp::Xor, it, lane.sign_bit()));
                self.compare(if cond == ULt { Lt } else { Gt }, a?, b?)
            }
            _ => self.compare(cond.negated(lane.ty()), a, b).and_then(|fails| self.not(fails)),
        }
    }

    pub fn not(&mut self, a: Value) -> Option<Value> {
        self.integers().with(BinaryOp::Xor, a, -1)
    }

    pub fn blend(&mut self, mask: Value, yes: Value, no: Value) -> Option<Value> {
        self.emit(VectorOp::Blend, &[mask, yes, no])
    }

    /// The `I32` that [`Self::bits_of_mask`] gives if all lanes are set.
    pub fn all_bits(&self) -> i64 {
        (u32::MAX >> (32 - self.lanes.count)).cast_signed().into()
    }

    /// An `I32` with a bit for each lane, and no others.
    pub fn bits_of_mask(&mut self, mask: Value) -> Option<Value> {
        let lane = self.lane();
        let bits = match self.emit(VectorOp::Signs, &[mask]) {
            Some(bits) => bits,
            None if lane != Lane::I8 => {
                let mut bytes = self.of(Lane::I8);
                return bytes.resize(lane, true, mask).and_then(|narrow| bytes.bits_of_mask(narrow));
            }
            None => (0..self.lanes.bytes().div_ceil(8)).try_fold(self.unit.int(0), |bits, index| {
                // The multiplication adds up the bytes in the top one.
                let word = self.seen_as(Lane::I64).extract(mask, index)?;
                let spread = self.unit.binary_with(BinaryOp::And, word, BIT_OF_EACH_BYTE);
                let sums = self.unit.binary_with(BinaryOp::Mul, spread, ONE_IN_EACH_BYTE);
                let sum = self.unit.binary_with(BinaryOp::UShr, sums, 56);
                let byte = self.unit.unary(UnaryOp::Convert, Type::I32, sum);
                let placed = self.unit.binary_with(BinaryOp::Shl, byte, (8 * index).into());
                Some(self.unit.binary(BinaryOp::Or, bits, placed))
            })?,
        };
        let all = self.all_bits();
        Some(self.unit.binary_with(BinaryOp::And, bits, all))
    }

    /// The inverse, from an `I64`.
    pub fn mask_of_bits(&mut self, bits: Value) -> Option<Value> {
        let mut bytes = self.of(Lane::I8);
        let copies = Lanes { lane: Lane::I64, count: bytes.lanes.count.div_ceil(8) };
        let (copies, own_byte) = (bytes.unit.lanewise(copies).broadcast(bits)?, bytes.constant(|index| index / 8)?);
        let (spread, own_bit) =
            (bytes.emit(VectorOp::Permute, &[copies, own_byte])?, bytes.constant(|index| 1 << (index % 8))?);
        let mask = bytes.compare(Cond::AnyBits, spread, own_bit)?;
        self.resize(Lane::I8, true, mask)
    }

    /// Loads a vector, or a mask from `boolean`s.
    pub fn load_lanes(&mut self, is_mask: bool, access: Access, base: Value, index: Value) -> Option<Value> {
        if !is_mask {
            return self.load(access, base, index);
        }
        let mut bytes = self.of(Lane::I8);
        let mask = bytes.load(access, base, index).and_then(|booleans| bytes.unary(UnaryOp::Neg, booleans))?;
        self.resize(Lane::I8, true, mask)
    }

    pub fn store_lanes(&mut self, is_mask: bool, access: Access, base: Value, index: Value, a: Value) -> Option<Value> {
        if !is_mask {
            return self.store(access, base, index, a);
        }
        let lane = self.lane();
        let mut bytes = self.of(Lane::I8);
        let booleans = bytes.resize(lane, true, a).and_then(|narrow| bytes.with(BinaryOp::And, narrow, 1))?;
        bytes.store(access, base, index, booleans)
    }

    /// Compares the index of each lane with a small integer.
    pub fn mask_of_indexes(&mut self, cond: Cond, scalar: Value) -> Option<Value> {
        let mut integers = self.integers();
        let (indexes, bound) = (integers.constant(|index| index)?, integers.broadcast(scalar)?);
        integers.compare(cond, indexes, bound)
    }
}
