//! Builds operations on vectors from the instructions that the CPU has. The vectorizer and the Vector API share it.
//!
//! Each function appends nodes to the unit's current block, and gives `None` if the CPU cannot do the operation at that
//! size. What it has added by then is unused and has no effect.

mod arithmetic;
mod conversions;
mod masks;
mod permutations;

use crate::backend::has_vector_instruction;
use crate::ir::vector::GROUP_BYTES;
use crate::ir::{Access, BinaryOp, Lane, Lanes, Op, Storage, Type, UnaryOp, Value, VectorOp};
use crate::unit::Unit;

/// Builds vectors of one shape.
pub struct Lanewise<'u, 'e> {
    pub unit: &'u mut Unit<'e>,
    pub lanes: Lanes,
}

impl<'e> Unit<'e> {
    pub fn lanewise(&mut self, lanes: Lanes) -> Lanewise<'_, 'e> {
        Lanewise { unit: self, lanes }
    }

    /// Whether a vector of this shape fits a register.
    pub fn has_vectors_of(&self, lanes: Lanes) -> bool {
        self.settings.features.has_vectors() && lanes.bytes() <= self.target.vector_bytes
    }
}

impl<'e> Lanewise<'_, 'e> {
    fn lane(&self) -> Lane {
        self.lanes.lane
    }

    /// The builder for as many lanes of another type.
    pub fn of(&mut self, lane: Lane) -> Lanewise<'_, 'e> {
        self.unit.lanewise(self.lanes.of(lane))
    }

    /// The builder for the same bytes as other lanes.
    pub fn seen_as(&mut self, lane: Lane) -> Lanewise<'_, 'e> {
        self.unit.lanewise(self.lanes.seen_as(lane))
    }

    pub fn integers(&mut self) -> Lanewise<'_, 'e> {
        self.of(self.lane().as_integer())
    }

    pub fn has(&self, op: VectorOp) -> bool {
        self.unit.has_vectors_of(op.widest(self.lanes))
            && has_vector_instruction(self.unit.settings.features, op, self.lanes)
    }

    /// One instruction.
    pub fn emit(&mut self, op: VectorOp, args: &[Value]) -> Option<Value> {
        self.has(op).then(|| self.unit.effect(Op::Vector(op, self.lanes), op.result(self.lanes), args, None))
    }

    /// Of an integer it takes the low bits.
    pub fn broadcast(&mut self, mut scalar: Value) -> Option<Value> {
        if self.unit.ty(scalar) != self.lane().ty() {
            scalar = self.unit.unary(UnaryOp::Convert, self.lane().ty(), scalar);
        }
        self.emit(VectorOp::Broadcast, &[scalar])
    }

    /// These bits in every lane.
    pub fn splat(&mut self, bits: i64) -> Option<Value> {
        let scalar = self.unit.graph.constant(self.lane().ty(), bits);
        self.broadcast(scalar)
    }

    /// A vector of integers, each of which `at` gives for its index.
    pub fn constant(&mut self, at: impl Fn(i64) -> i64) -> Option<Value> {
        let size = self.lane().bytes() as usize;
        let lane = |index: u8| at(index.into()).to_le_bytes().into_iter().take(size);
        let mut bytes: Vec<u8> = (0..self.lanes.count).flat_map(lane).collect();
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let words: Vec<Value> =
            bytes.as_chunks().0.iter().map(|&word| self.unit.long(i64::from_le_bytes(word))).collect();
        self.of_words(&words)
    }

    /// The vector that consists of these `I64`s.
    fn of_words(&mut self, words: &[Value]) -> Option<Value> {
        let lanes = Lanes { lane: Lane::I64, count: words.len() as u8 };
        if let [_] = words {
            return self.unit.lanewise(lanes).emit(VectorOp::First, words);
        }
        let (low, high) = words.split_at(words.len() / 2);
        let halves = [self.of_words(low)?, self.of_words(high)?];
        self.unit.lanewise(lanes).emit(VectorOp::Join, &halves)
    }

    /// The vector of these scalars, one for each lane.
    pub fn of_scalars(&mut self, scalars: &[Value]) -> Option<Value> {
        let (lane, unit) = (self.lane(), &mut *self.unit);
        let pack = |scalars: &[Value]| {
            (0..).zip(scalars).fold(unit.long(0), |word, (index, &scalar)| {
                let bits = unit.bits_of_lane(scalar);
                let bits = unit.binary_with(BinaryOp::And, bits, (u64::MAX >> (64 - lane.bits())) as i64);
                let placed = unit.binary_with(BinaryOp::Shl, bits, index * i64::from(lane.bits()));
                unit.binary(BinaryOp::Or, word, placed)
            })
        };
        let words: Vec<Value> = scalars.chunks(8 / lane.bytes() as usize).map(pack).collect();
        self.of_words(&words)
    }

    /// The bytes of a vector from this one on, which is not in the second group unless it is the first there.
    fn slide(&mut self, vector: Value, byte: u32) -> Option<Value> {
        if byte == 0 { Some(vector) } else { self.emit(VectorOp::Slide(byte as u8), &[vector]) }
    }

    /// The scalar in one lane, sign-extended.
    pub fn extract(&mut self, vector: Value, index: u32) -> Option<Value> {
        let (byte, group) = (index * self.lane().bytes(), GROUP_BYTES as u32);
        let vector = self.slide(vector, byte / group * group)?;
        let vector = self.slide(vector, byte % group)?;
        let extension = match self.lane() {
            Lane::I8 => UnaryOp::ExtendI8,
            Lane::I16 => UnaryOp::ExtendI16,
            _ => return self.emit(VectorOp::Extract, &[vector]),
        };
        let word = self.seen_as(Lane::I32).emit(VectorOp::Extract, &[vector])?;
        Some(self.unit.unary(extension, Type::I32, word))
    }

    /// Combines all lanes into one scalar, by halves.
    pub fn reduce(&mut self, op: BinaryOp, vector: Value) -> Option<Value> {
        if self.lanes.count == 1 {
            return self.extract(vector, 0);
        }
        let half = Lanes { count: self.lanes.count / 2, ..self.lanes };
        let upper = self.slide(vector, half.bytes())?;
        let mut half = self.unit.lanewise(half);
        let combined = half.binary(op, vector, upper)?;
        half.reduce(op, combined)
    }

    /// Scalar accesses stand in for vectors of less than four bytes.
    fn as_scalar(&self, access: Access) -> Option<Access> {
        let storage = *[Storage::U8, Storage::U16].get(self.lanes.bytes() as usize - 1)?;
        Some(Access { storage, pinned: true, ..access })
    }

    pub fn load(&mut self, access: Access, base: Value, index: Value) -> Option<Value> {
        let Some(access) = self.as_scalar(access) else { return self.emit(VectorOp::Load(access), &[base, index]) };
        let bits = self.unit.effect(Op::Load(access), Type::I32, &[base, index], None);
        let word = self.unit.widen(bits);
        self.of_words(&[word])
    }

    pub fn store(&mut self, access: Access, base: Value, index: Value, vector: Value) -> Option<Value> {
        let Some(access) = self.as_scalar(access) else {
            return self.emit(VectorOp::Store(access), &[base, index, vector]);
        };
        let bits = self.seen_as(Lane::I32).emit(VectorOp::Extract, &[vector])?;
        Some(self.unit.effect(Op::Store(access), Type::Void, &[base, index, bits], None))
    }
}

impl Unit<'_> {
    /// The bits of a number, sign-extended to an `I64`.
    pub fn bits_of_lane(&mut self, scalar: Value) -> Value {
        match self.ty(scalar) {
            Type::I64 => scalar,
            Type::F64 => self.unary(UnaryOp::Bitcast, Type::I64, scalar),
            Type::F32 => {
                let bits = self.unary(UnaryOp::Bitcast, Type::I32, scalar);
                self.widen(bits)
            }
            _ => self.widen(scalar),
        }
    }
}
