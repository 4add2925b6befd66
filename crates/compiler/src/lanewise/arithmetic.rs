//! Arithmetic on lanes. Integers wrap in their own width.

use super::Lanewise;
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Cond, Lane, UnaryOp, Value, VectorOp};

impl Lanewise<'_, '_> {
    /// The counts of a shift or rotation are less than a lane's bits, and not negative.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        if self.has(VectorOp::Binary(op)) {
            return self.emit(VectorOp::Binary(op), &[a, b]);
        }
        match (op, self.lane()) {
            (Min | Max, Lane::I64) => {
                let keeps_first = self.compare(if op == Min { Cond::Lt } else { Cond::Gt }, a, b)?;
                self.blend(keeps_first, a, b)
            }
            (Mul, Lane::I64) => self.multiply_by_halves(a, b),
            (Shr, Lane::I64) => self.keeping_sign(a, |it, magnitude| it.binary(UShr, magnitude, b)),
            (Mul | Shl | Shr | UShr, Lane::I8 | Lane::I16) => self.by_pairs(op, a, b),
            (RotateLeft, lane) => {
                let back = self.unary(UnaryOp::Neg, b)?;
                let back = self.with(And, back, (lane.bits() - 1).into())?;
                let (high, low) = (self.binary(Shl, a, b)?, self.binary(UShr, a, back)?);
                self.binary(Or, high, low)
            }
            _ => None,
        }
    }

    /// An operation with constant bits on the right.
    pub fn with(&mut self, op: BinaryOp, a: Value, bits: i64) -> Option<Value> {
        let b = self.splat(bits)?;
        self.binary(op, a, b)
    }

    /// Schoolbook multiplication, without the product of the upper halves.
    fn multiply_by_halves(&mut self, a: Value, b: Value) -> Option<Value> {
        let (a_high, b_high) = (self.shift(UShr, a, 32)?, self.shift(UShr, b, 32)?);
        let [low, left, right] =
            [[a, b], [a_high, b], [a, b_high]].map(|pair| self.emit(VectorOp::MultiplyHalves, &pair));
        let middle = self.binary(Add, left?, right?)?;
        let middle = self.shift(Shl, middle, 32)?;
        self.binary(Add, low?, middle)
    }

    /// An arithmetic shift from a logical one, which gets the complement of each negative lane.
    fn keeping_sign(&mut self, a: Value, shift: impl FnOnce(&mut Self, Value) -> Option<Value>) -> Option<Value> {
        let zero = self.splat(0)?;
        let signs = self.compare(Cond::Lt, a, zero)?;
        let magnitude = self.binary(Xor, a, signs)?;
        let shifted = shift(self, magnitude)?;
        self.binary(Xor, shifted, signs)
    }

    /// Does the even lanes and the odd ones apart, each in lanes of twice the width.
    fn by_pairs(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let (bits, low) = (self.lane().bits(), (1 << self.lane().bits()) - 1);
        let mut wide = self.seen_as(Lane::integer(2 * self.lane().bytes()));
        let (extension, odd_b) = (if op == Shr { Shr } else { UShr }, wide.shift(UShr, b, bits)?);
        let odd_a = wide.shift(extension, a, bits)?;
        let (even_a, even_b) = match op {
            Mul => (a, b),
            _ => (
                wide.shift(Shl, a, bits).and_then(|raised| wide.shift(extension, raised, bits))?,
                wide.with(And, b, low)?,
            ),
        };
        let (even, odd) = (wide.binary(op, even_a, even_b)?, wide.binary(op, odd_a, odd_b)?);
        let (even, odd) = (wide.with(And, even, low)?, wide.shift(Shl, odd, bits)?);
        wide.binary(Or, even, odd)
    }

    /// A shift or rotation by a count below a lane's bits.
    pub fn shift(&mut self, op: BinaryOp, a: Value, count: u32) -> Option<Value> {
        match op {
            _ if count == 0 => Some(a),
            RotateLeft => {
                let (high, low) = (self.shift(Shl, a, count)?, self.shift(UShr, a, self.lane().bits() - count)?);
                self.binary(Or, high, low)
            }
            _ if self.has(VectorOp::Shift(op, count as u8)) => self.emit(VectorOp::Shift(op, count as u8), &[a]),
            Shr => self.keeping_sign(a, |it, magnitude| it.shift(UShr, magnitude, count)),
            _ if self.lane() == Lane::I8 => {
                let shifted = self.seen_as(Lane::I16).shift(op, a, count)?;
                self.with(And, shifted, if op == Shl { 0xff << count } else { 0xff >> count })
            }
            _ => None,
        }
    }

    /// The result has the same lanes, also where the scalar one is an `I32`.
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Option<Value> {
        let lane = self.lane();
        match op {
            _ if self.has(VectorOp::Unary(op)) => self.emit(VectorOp::Unary(op), &[a]),
            UnaryOp::Neg if lane.is_float() => self.integers().with(Xor, a, lane.sign_bit()),
            UnaryOp::Abs if lane.is_float() => self.integers().with(And, a, !lane.sign_bit()),
            _ if lane.is_float() => None,
            UnaryOp::Neg => self.splat(0).and_then(|zero| self.binary(Sub, zero, a)),
            UnaryOp::Abs => self.unary(UnaryOp::Neg, a).and_then(|negated| self.binary(Max, a, negated)),
            UnaryOp::BitCount => self.count_bits(a),
            UnaryOp::TrailingZeros => {
                let (less, inverse) = (self.with(Add, a, -1)?, self.not(a)?);
                self.binary(And, less, inverse).and_then(|below| self.count_bits(below))
            }
            UnaryOp::LeadingZeros => {
                let smear =
                    |bits, step| self.shift(UShr, bits, 1_u32 << step).and_then(|lower| self.binary(Or, bits, lower));
                let smeared = (0..lane.bits().ilog2()).try_fold(a, smear)?;
                self.not(smeared).and_then(|above| self.count_bits(above))
            }
            UnaryOp::ByteSwap => {
                let mut bytes = self.seen_as(Lane::I8);
                let order = bytes.constant(|index| (index % 16) ^ i64::from(lane.bytes() - 1))?;
                bytes.emit(VectorOp::Permute, &[a, order])
            }
            _ => None,
        }
    }

    /// Counts in each byte, by a table of nibbles if need be, and then adds up the bytes of each lane.
    fn count_bits(&mut self, a: Value) -> Option<Value> {
        let mut bytes = self.seen_as(Lane::I8);
        bytes.lanes.count = bytes.lanes.count.max(16);
        let counts = bytes.emit(VectorOp::Unary(UnaryOp::BitCount), &[a]).or_else(|| {
            let table = bytes.constant(|index| (index % 16).count_ones().into())?;
            let nibbles = [bytes.with(And, a, 15)?, bytes.shift(UShr, a, 4)?];
            let [low, high] = nibbles.map(|nibble| bytes.emit(VectorOp::Permute, &[table, nibble]));
            bytes.binary(Add, low?, high?)
        })?;
        let steps = 0..self.lane().bytes().ilog2();
        let add_up = |sums, step| self.shift(UShr, sums, 8_u32 << step).and_then(|upper| self.binary(Add, sums, upper));
        let sums = steps.into_iter().try_fold(counts, add_up)?;
        self.with(And, sums, 0xff)
    }

    /// `Min` or `Max` without a sign.
    pub fn unsigned_extreme(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let keeps_first = self.compare(if op == Min { Cond::ULt } else { Cond::UGt }, a, b)?;
        self.blend(keeps_first, a, b)
    }

    pub fn saturating(&mut self, op: BinaryOp, is_signed: bool, a: Value, b: Value) -> Option<Value> {
        if self.has(VectorOp::Saturating { op, is_signed }) {
            return self.emit(VectorOp::Saturating { op, is_signed }, &[a, b]);
        }
        if !is_signed {
            let room = if op == Add { self.not(a)? } else { a };
            return self.unsigned_extreme(Min, b, room).and_then(|b| self.binary(op, a, b));
        }
        // The result has overflowed if it has moved from `a` the other way than the sign of `b` says.
        let (result, zero) = (self.binary(op, a, b)?, self.splat(0)?);
        let moved = self.compare(if op == Add { Cond::Lt } else { Cond::Gt }, result, a)?;
        let is_negative = self.compare(Cond::Lt, b, zero)?;
        let overflows = self.binary(Xor, moved, is_negative)?;
        let sign = self.lane().sign_bit();
        let end = self.with(Xor, is_negative, if op == Add { !sign } else { sign })?;
        self.blend(overflows, end, result)
    }

    /// What leaves the other operand of a reduction as it is.
    pub fn identity(&mut self, op: BinaryOp) -> Option<Value> {
        let lane = self.lane();
        if lane.is_float() {
            let number = match op {
                Min => f64::INFINITY,
                Max => f64::NEG_INFINITY,
                Mul => 1.0,
                _ => 0.0,
            };
            let scalar = self.unit.float_constant(lane.ty(), number);
            return self.broadcast(scalar);
        }
        self.splat(match op {
            Min => !lane.sign_bit(),
            Max => lane.sign_bit(),
            Mul => 1,
            And => -1,
            _ => 0,
        })
    }
}
