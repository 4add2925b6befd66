//! Translates the computations of a loop's body into vectors, with a lane for each of several iterations.
//!
//! Java computes with `int`s, but where only the low bits of a result matter, or where ranges show that the operands
//! are small, the lanes are narrower. Values are translated on demand, for the lanes that their user asks for.

use rustc_hash::FxHashMap;

use super::body::Body;
use super::reductions::as_extreme;
use crate::ir::{BinaryOp, Cond, Lane, Lanes, Op, Range, Storage, Test, UnaryOp, Value, VectorOp};
use crate::lanewise::Lanewise;
use crate::unit::Unit;

const MAX_RANGE_DEPTH: usize = 5;

pub struct Translation<'a, 'e> {
    pub unit: &'a mut Unit<'e>,
    pub body: &'a Body<'a>,
    pub count: u8,
    /// The value of each counter in the first of the iterations.
    pub counters: FxHashMap<Value, Value>,
    pub known: FxHashMap<(Value, Lane), Value>,
}

impl<'e> Translation<'_, 'e> {
    pub fn build(&mut self, lane: Lane) -> Lanewise<'_, 'e> {
        self.unit.lanewise(Lanes { lane, count: self.count })
    }

    /// The lanes of a value in its own type.
    pub fn whole(&mut self, value: Value) -> Option<Value> {
        self.lanes(value, Lane::of_type(self.unit.ty(value))?)
    }

    /// The lanes of a float, or the low bits of an integer.
    pub fn lanes(&mut self, value: Value, lane: Lane) -> Option<Value> {
        let value = self.body.straight(value);
        if let Some(&known) = self.known.get(&(value, lane)) {
            return Some(known);
        }
        let outer = self.unit.graph.position;
        self.unit.graph.position = self.unit.graph[value].position.expand().or(outer.expand()).into();
        let vector = self.translate(value, lane);
        self.unit.graph.position = outer;
        self.known.insert((value, lane), vector?);
        vector
    }

    fn translate(&mut self, value: Value, lane: Lane) -> Option<Value> {
        let (op, args, own) =
            (self.unit.graph[value].op, self.unit.graph[value].args.clone(), Lane::of_type(self.unit.ty(value))?);
        if self.body.is_invariant(value) {
            return self.build(lane).broadcast(value);
        }
        if let Some((op, [a, b])) = as_extreme(&self.unit.graph, value) {
            let exact = self.exact_lane(&[a, b]);
            let (a, b) = (self.lanes(a, exact)?, self.lanes(b, exact)?);
            let extreme = self.build(exact).binary(op, a, b)?;
            return self.build(lane).resize(exact, true, extreme);
        }
        match op {
            Op::Param => self.counter(value, lane),
            Op::Load(access) => {
                let stored = Lane::of_storage(access.storage)?;
                let loaded = *self.known.get(&(value, stored))?;
                self.build(lane).resize(
                    stored,
                    !matches!(access.storage, Storage::U8 | Storage::U16 | Storage::U32),
                    loaded,
                )
            }
            Op::Binary(op) if op.is_shift() => self.shift(op, args[0], args[1], own, lane),
            Op::Binary(op) if own.is_float() || wraps(op) => {
                let (a, b) = (self.lanes(args[0], lane)?, self.lanes(args[1], lane)?);
                self.build(lane).binary(op, a, b)
            }
            Op::Unary(op) => self.unary(op, args[0], own, lane),
            Op::Fma => {
                let operands = [self.whole(args[0])?, self.whole(args[1])?, self.whole(args[2])?];
                self.build(lane).emit(VectorOp::Fma, &operands)
            }
            Op::Compare(cond) => {
                let mask = self.mask_of_test(Test::new(cond, args[0], args[1]), lane)?;
                self.build(lane).unary(UnaryOp::Neg, mask)
            }
            Op::Select(cond) => {
                let mask = self.mask_of_test(Test::new(cond, args[0], args[1]), lane)?;
                let (yes, no) = (self.lanes(args[2], lane)?, self.lanes(args[3], lane)?);
                self.build(lane).blend(mask, yes, no)
            }
            _ => None,
        }
    }

    fn counter(&mut self, param: Value, lane: Lane) -> Option<Value> {
        let (first, step) = (*self.counters.get(&param)?, self.body.steps[&param]);
        let (last, descends) = (i64::from(self.count - 1), self.body.descends);
        let mut build = self.build(lane);
        let steps = build.constant(|index| step * if descends { last - index } else { index })?;
        build.broadcast(first).and_then(|first| build.binary(BinaryOp::Add, first, steps))
    }

    fn shift(&mut self, op: BinaryOp, a: Value, count: Value, own: Lane, lane: Lane) -> Option<Value> {
        let Some(count) = self.unit.graph.bits(count).map(|count| count as u32 % own.bits()) else {
            let (a, counts) = (self.whole(a)?, self.whole(count)?);
            let mut build = self.build(own);
            let counts = build.resize(Lane::I32, false, counts)?;
            let counts = build.with(BinaryOp::And, counts, (own.bits() - 1).into())?;
            let shifted = build.binary(op, a, counts)?;
            return self.build(lane).resize(own, true, shifted);
        };
        let range = self.range(a, MAX_RANGE_DEPTH);
        let (op, wide) = match op {
            BinaryOp::Shl => (op, Some(lane)),
            BinaryOp::RotateLeft => (op, None),
            _ if range.is_non_negative() => (BinaryOp::UShr, narrowest(range, false)),
            BinaryOp::Shr => (op, narrowest(range, true)),
            _ => (op, None),
        };
        // Lanes that hold the bits which end up in the result are wide enough too.
        let reaching =
            Lane::INTEGERS.into_iter().find(|wide| wide.bits() >= lane.bits() + count && op != BinaryOp::RotateLeft);
        let wide =
            [wide, reaching].into_iter().flatten().filter(|wide| count < wide.bits()).fold(own, Lane::min).max(lane);
        let a = self.lanes(a, wide)?;
        let shifted = self.build(wide).shift(op, a, count)?;
        self.build(lane).resize(wide, true, shifted)
    }

    fn unary(&mut self, op: UnaryOp, a: Value, own: Lane, lane: Lane) -> Option<Value> {
        let from = Lane::of_type(self.unit.ty(a))?;
        let (computed, vector) = match op {
            UnaryOp::Neg => (lane, self.lanes(a, lane).and_then(|a| self.build(lane).unary(op, a))?),
            UnaryOp::Convert if from.is_float() || own.is_float() => {
                (own, self.whole(a).and_then(|a| self.build(own).convert(from, a))?)
            }
            UnaryOp::Convert | UnaryOp::ZeroExtend | UnaryOp::ExtendI8 | UnaryOp::ExtendI16 => {
                let kept = match op {
                    UnaryOp::ExtendI8 => Lane::I8,
                    UnaryOp::ExtendI16 => Lane::I16,
                    _ => from,
                };
                let a = self.lanes(a, kept.min(lane))?;
                return self.build(lane).resize(kept.min(lane), op != UnaryOp::ZeroExtend, a);
            }
            UnaryOp::Bitcast => (own, self.whole(a)?),
            UnaryOp::FromHalf => {
                (own, self.lanes(a, Lane::I16).and_then(|a| self.build(own).emit(VectorOp::FromHalves, &[a]))?)
            }
            UnaryOp::ToHalf => {
                (Lane::I16, self.whole(a).and_then(|a| self.build(Lane::I16).emit(VectorOp::ToHalves, &[a]))?)
            }
            _ => (from, self.whole(a).and_then(|a| self.build(from).unary(op, a))?),
        };
        self.build(lane).resize(computed, true, vector)
    }

    /// The mask of a predicate.
    pub fn mask(&mut self, predicate: Value, lane: Lane) -> Option<Value> {
        let (op, args) = (self.unit.graph[predicate].op, self.unit.graph[predicate].args.clone());
        let Op::Binary(op) = op else { return self.mask_of_test(self.unit.graph.test_of(predicate)?, lane) };
        // Its lanes as a number are never asked for, so its mask can take their place.
        if let Some(&known) = self.known.get(&(predicate, lane)) {
            return Some(known);
        }
        let (a, b) = (self.mask(args[0], lane)?, self.mask(args[1], lane)?);
        let mask = self.build(lane).binary(op, a, b)?;
        self.known.insert((predicate, lane), mask);
        Some(mask)
    }

    /// The lanes in which a predicate's first test is made.
    pub fn lane_of_predicate(&self, predicate: Value) -> Lane {
        match self.unit.graph.test_of(predicate) {
            Some(test) => self.lane_of_test(test),
            None => self.lane_of_predicate(self.unit.graph[predicate].args[1]),
        }
    }

    fn lane_of_test(&self, test: Test) -> Lane {
        let exact = self.exact_lane(&[test.a, test.b]);
        let is_equality = matches!(test.cond, Cond::Eq | Cond::Ne | Cond::NoBits | Cond::AnyBits) && !exact.is_float();
        let unsigned = is_equality.then(|| narrowest(self.range_of_all(&[test.a, test.b]), false));
        unsigned.flatten().map_or(exact, |unsigned| unsigned.min(exact))
    }

    fn mask_of_test(&mut self, test: Test, lane: Lane) -> Option<Value> {
        if self.body.is_predicate(test.a) {
            return self.mask(test.a, lane);
        }
        Lane::of_type(self.unit.ty(test.a))?;
        let exact = self.lane_of_test(test);
        let (a, b) = (self.lanes(test.a, exact)?, self.lanes(test.b, exact)?);
        let mask = self.build(exact).compare(test.cond, a, b)?;
        self.build(lane).resize(exact, true, mask)
    }

    /// The narrowest lanes that hold all of these values, with their signs.
    fn exact_lane(&self, values: &[Value]) -> Lane {
        match Lane::of_type(self.unit.ty(values[0])) {
            Some(lane) if lane.is_float() => lane,
            _ => narrowest(self.range_of_all(values), true).unwrap_or(Lane::I64),
        }
    }

    fn range_of_all(&self, values: &[Value]) -> Range {
        values.iter().map(|&value| self.range(value, MAX_RANGE_DEPTH)).reduce(Range::join).expect("there are operands")
    }

    fn range(&self, value: Value, depth: usize) -> Range {
        let (graph, value) = (&self.unit.graph, self.body.straight(value));
        let derived = depth
            .checked_sub(1)
            .and_then(|depth| Range::from_operands(graph, &graph[value], |arg| self.range(arg, depth)));
        derived.map_or(graph.range(value), |derived| derived.meet(graph.range(value)))
    }
}

/// Whether the low bits of the result depend only on those of the operands.
fn wraps(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Add | Sub | Mul | And | Or | Xor)
}

fn narrowest(range: Range, is_signed: bool) -> Option<Lane> {
    Lane::INTEGERS.into_iter().find(|lane| match is_signed {
        true => Range::new(lane.sign_bit(), !lane.sign_bit()).contains(range),
        false => range.is_non_negative() && range.max.unbounded_shr(lane.bits()) == 0,
    })
}
