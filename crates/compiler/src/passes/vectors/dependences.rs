//! Dependence analysis: whether doing each access for several iterations at once keeps the order that matters.
//!
//! It does not if an access reaches, in one iteration, what an earlier access in the body reaches in one of the next
//! few. What the addresses' forms do not settle is tested before each strip, since objects may move in between.

use super::body::{Body, Touch};
use super::streams::Iteration;
use crate::ir::{Alias, BinaryOp, Cond, Test, Value};
use crate::unit::Unit;

const MAX_TESTS: usize = 24;

/// The tests that a strip of `trips` iterations must pass, with `count` lanes. `None` if it never would.
pub fn tests(unit: &mut Unit, body: &Body, count: u8, at: Iteration, trips: Value) -> Option<Vec<Test>> {
    let mut tests = Vec::new();
    for (index, later) in body.touches.iter().enumerate() {
        for earlier in body.touches[..index].iter().filter(|earlier| may_conflict(earlier, later)) {
            let (a, b) = (&earlier.place, &later.place);
            let is_in_step = a.stream.stride == b.stream.stride && earlier.lane.bytes() == later.lane.bytes();
            let (direction, vector_bytes) = (a.stream.stride.signum(), i32::from(count) * a.stream.stride.abs());
            if is_in_step && a.stream.runs_beside(&b.stream) {
                let distance = (b.offset - a.offset) * direction;
                let is_apart = match later.is_dense() {
                    true => !(1..vector_bytes).contains(&distance),
                    false => {
                        distance == 0 || distance % b.stream.stride != 0 && distance % later.lane.bytes() as i32 == 0
                    }
                };
                if is_apart {
                    continue;
                }
                (a.stream.base != b.stream.base).then_some(())?;
            }
            let [first, second] = [a, b].map(|place| place.address(unit, at));
            tests.push(if is_in_step && later.is_dense() {
                let (from, to) = if direction > 0 { (first, second) } else { (second, first) };
                let distance = unit.binary(BinaryOp::Sub, to, from);
                let beyond = unit.binary_with(BinaryOp::Add, distance, -1);
                unit.test(Cond::UGe, beyond, (vector_bytes - 1).into())
            } else {
                let ranges = [range(unit, earlier, first, trips), range(unit, later, second, trips)];
                are_disjoint(unit, ranges)
            });
        }
    }
    (tests.len() <= MAX_TESTS).then_some(tests)
}

fn may_conflict(a: &Touch, b: &Touch) -> bool {
    let aliases = [a.access.alias, b.access.alias];
    (a.stored.is_some() || b.stored.is_some()) && (aliases[0] == aliases[1] || aliases.contains(&Alias::Any))
}

/// The lowest address that the strip accesses, and the number of bytes from there on.
fn range(unit: &mut Unit, touch: &Touch, first: Value, trips: Value) -> (Value, Value) {
    let steps = unit.binary_with(BinaryOp::Add, trips, -1);
    let span = unit.binary_with(BinaryOp::Mul, steps, touch.place.stream.stride.abs().into());
    let start = if touch.place.stream.stride < 0 { unit.binary(BinaryOp::Sub, first, span) } else { first };
    (start, unit.binary_with(BinaryOp::Add, span, touch.lane.bytes().into()))
}

/// The ranges overlap if the distance from `a` to `b` is above `-b_bytes` and below `a_bytes`.
fn are_disjoint(unit: &mut Unit, [(a, a_bytes), (b, b_bytes)]: [(Value, Value); 2]) -> Test {
    let (distance, before) = (unit.binary(BinaryOp::Sub, b, a), unit.binary_with(BinaryOp::Add, b_bytes, -1));
    Test::new(Cond::UGe, unit.binary(BinaryOp::Add, distance, before), unit.binary(BinaryOp::Add, a_bytes, before))
}
