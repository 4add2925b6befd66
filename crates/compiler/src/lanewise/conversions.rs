//! Conversions from lanes of another type, of which there are as many.

use super::Lanewise;
use crate::ir::{BinaryOp, Cond, Lane, Value, VectorOp};

impl Lanewise<'_, '_> {
    /// Extends integers, or cuts them down. It also resizes a mask, if signed.
    pub fn resize(&mut self, from: Lane, is_signed: bool, a: Value) -> Option<Value> {
        let (from, to) = (from.as_integer(), self.lane().as_integer());
        let mut it = self.of(to);
        if from == to {
            Some(a)
        } else if from > to {
            let wide = it.of(Lane::integer(2 * to.bytes())).resize(from, is_signed, a)?;
            it.emit(VectorOp::Narrow, &[wide])
        } else if it.has(VectorOp::Extend { from, is_signed }) {
            it.emit(VectorOp::Extend { from, is_signed }, &[a])
        } else {
            let half = Some(Lane::integer(to.bytes() / 2)).filter(|&half| half != from)?;
            let narrow = it.of(half).resize(from, is_signed, a)?;
            it.resize(half, is_signed, narrow)
        }
    }

    /// Java's cast.
    pub fn convert(&mut self, from: Lane, a: Value) -> Option<Value> {
        use Lane::*;
        let to = self.lane();
        let through = match (from, to) {
            _ if from == to || !from.is_float() && !to.is_float() => return self.resize(from, true, a),
            (I8 | I16, _) | (_, I8 | I16) => I32,
            _ if self.has(VectorOp::Convert(from)) => return self.emit(VectorOp::Convert(from), &[a]),
            (_, I32) => return self.saturate(from, a),
            (I32, F64) => I64,
            (F32, I64) => F64,
            _ => return None,
        };
        let between = self.of(through).convert(from, a)?;
        self.convert(through, between)
    }

    /// Floats to `int`s, from an instruction that gives the least `int` for whatever does not fit.
    fn saturate(&mut self, from: Lane, a: Value) -> Option<Value> {
        let mut floats = self.of(from);
        let limit = floats.unit.float_constant(from.ty(), -f64::from(i32::MIN));
        let (limit, is_number) = (floats.broadcast(limit)?, floats.compare(Cond::Eq, a, a)?);
        let (is_large, number) = (floats.compare(Cond::Ge, a, limit)?, floats.binary(BinaryOp::And, a, is_number)?);
        let (truncated, is_large) =
            (self.emit(VectorOp::Truncate(from), &[number])?, self.resize(from, true, is_large)?);
        self.binary(BinaryOp::Xor, truncated, is_large)
    }
}
