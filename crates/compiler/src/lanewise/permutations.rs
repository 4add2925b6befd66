//! Moving lanes by indexes that are known only at run time.

use super::Lanewise;
use crate::ir::vector::GROUP_BYTES;
use crate::ir::{BinaryOp, Cond, Lane, Value, VectorOp};

impl Lanewise<'_, '_> {
    /// Each lane gets the lane of `a` that its index names, modulo their number. The indexes are as wide as the lanes.
    pub fn rearrange(&mut self, a: Value, indexes: Value) -> Option<Value> {
        let last = i64::from(self.lanes.count - 1);
        let mut integers = self.integers();
        let indexes = integers.with(BinaryOp::And, indexes, last)?;
        let has_words = integers.lane() >= Lane::I32 && integers.seen_as(Lane::I32).has(VectorOp::Permute);
        let piece = if has_words { Lane::I32 } else { Lane::I8 };
        let indexes = integers.indexes_of_pieces(piece, indexes)?;
        let mut pieces = integers.seen_as(piece);
        if has_words || pieces.lanes.bytes() <= GROUP_BYTES as u32 {
            return pieces.emit(VectorOp::Permute, &[a, indexes]);
        }
        // Bytes stay in their group, so each group in turn is put into both.
        let [low, high] = [a, pieces.slide(a, GROUP_BYTES as u32)?].map(|group| {
            let twice = pieces.emit(VectorOp::Join, &[group, group])?;
            let within = pieces.with(BinaryOp::And, indexes, (GROUP_BYTES - 1).into())?;
            pieces.emit(VectorOp::Permute, &[twice, within])
        });
        let second = pieces.splat(GROUP_BYTES.into())?;
        let is_low = pieces.compare(Cond::Lt, indexes, second)?;
        pieces.blend(is_low, low?, high?)
    }

    /// Turns the index of each lane into those of its pieces.
    fn indexes_of_pieces(&mut self, piece: Lane, indexes: Value) -> Option<Value> {
        let count = self.lane().bytes() / piece.bytes();
        if count == 1 {
            return Some(indexes);
        }
        let first = self.shift(BinaryOp::Shl, indexes, count.ilog2())?;
        let copy = |copies, step| {
            self.shift(BinaryOp::Shl, copies, piece.bits() << step)
                .and_then(|more| self.binary(BinaryOp::Or, copies, more))
        };
        let copies = (0..count.ilog2()).try_fold(first, copy)?;
        self.with(BinaryOp::Or, copies, (0..count).map(|index| i64::from(index) << (index * piece.bits())).sum())
    }

    /// As [`Self::rearrange`], from the lanes of `a` and then of `b`.
    pub fn rearrange_two(&mut self, [a, b]: [Value; 2], indexes: Value) -> Option<Value> {
        let (from_a, from_b) = (self.rearrange(a, indexes)?, self.rearrange(b, indexes)?);
        let count = self.lanes.count.into();
        let mut integers = self.integers();
        let count = integers.splat(count)?;
        let is_in_a = integers.compare(Cond::NoBits, indexes, count)?;
        integers.blend(is_in_a, from_a, from_b)
    }
}
