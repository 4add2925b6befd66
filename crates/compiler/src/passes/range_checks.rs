//! Range check elimination by loop predication: guards on the first and the last index, before a counted loop, replace
//! the checks inside it. Alignment checks are treated alike.
//!
//! An index that is linear in the counter lies between its values at the two ends. Those are computed in 64 bits, and
//! further guards keep each `long` operand small enough for that not to overflow.

use super::canonical_loop::CanonicalLoop;
use super::counters::{Counter, MAX_STEP, find_counter};
use super::division::divide_by_constant;
use crate::ir::{BinaryOp, Cond, Graph, Op, Range, Test, Type, UnaryOp, Value};
use crate::unit::Unit;

/// Checks before a loop with fewer iterations than this would cost more than they save.
const MIN_TRIPS: f32 = 4.0;
const MAX_DEPTH: usize = 5;
/// A number of `n` bits lies between `-2^n` and `2^n`. A `long` is speculated to have this many, by its role in the
/// index.
const COUNTER_BITS: u32 = 40;
const FACTOR_BITS: u32 = 20;
const TERM_BITS: u32 = 56;
const INT_BITS: u32 = 31;

pub fn eliminate(unit: &mut Unit, lp: &CanonicalLoop) {
    let Some(counter) = lp.body.blocks.iter().find_map(|&block| find_counter(unit, lp, block)) else { return };
    let entries = unit.graph[lp.preheader].frequency;
    for &block in lp.body.blocks.iter().filter(|&&block| lp.cfg.dominates(counter.inside, block)) {
        // A conditional check may be skipped on purpose in the first or last iteration, where its predicate would fail.
        let frequency = unit.graph[block].frequency;
        let is_on_most_trips = frequency >= 0.9 * unit.graph[counter.inside].frequency;
        let is_worth_speculating = is_on_most_trips && frequency >= MIN_TRIPS * entries;
        let mut nodes = std::mem::take(&mut unit.graph[block].nodes);
        nodes.retain(|&node| {
            let (op, args) = (unit.graph[node].op, unit.graph[node].args.clone());
            let Op::Guard(cond, _) = op else { return true };
            let test = Test::new(cond, args[0], args[1]);
            !(counter.proves(unit, test) || is_worth_speculating && counter.check_before(unit, lp, test))
        });
        unit.graph[block].nodes = nodes;
    }
}

impl Counter {
    /// Whether the test holds for a counter that goes up by one from zero or more.
    fn proves(&self, unit: &Unit, test: Test) -> bool {
        let stays_positive = self.step == 1 && !self.is_inclusive && unit.graph.range(self.start).is_non_negative();
        let follows = test.cond == Cond::ULt && test.b == self.limit || test.cond == Cond::Ge && unit.is_null(test.b);
        stays_positive && test.a == self.param && follows
    }

    /// Replaces `test` by guards in the preheader, if it can. Says whether it did.
    fn check_before(&self, unit: &mut Unit, lp: &CanonicalLoop, test: Test) -> bool {
        let is_alignment = test.cond == Cond::NoBits
            && unit.graph.bits(test.b).is_some_and(|mask| (0..=MAX_STEP).contains(&mask) && mask & (mask + 1) == 0);
        let is_range = test.cond == Cond::ULt && unit.ty(test.a).is_integer() && lp.is_invariant(test.b);
        let is_linear = || self.magnitude(&unit.graph, lp, test.a, MAX_DEPTH).is_some();
        if !(is_range || is_alignment) || lp.state.is_none() || !is_linear() {
            return false;
        }
        unit.before_terminator(lp.preheader, |unit| {
            let (first, limit) = (unit.as_long(self.start), unit.as_long(self.limit));
            self.rule_out_wrapping(unit, lp);
            let (from, to) = if self.step > 0 { (first, limit) } else { (limit, first) };
            let difference = unit.binary(BinaryOp::Sub, to, from);
            let distance = unit.binary_with(BinaryOp::Add, difference, if self.is_inclusive { 0 } else { -1 });
            let ends = Ends { counter: self, lp, is_entered: unit.test(Cond::Ge, distance, 0) };
            let bound = unit.as_long(test.b);
            if is_alignment {
                // If the low bits are clear in two consecutive iterations, they are clear in all.
                for counter in [first, unit.binary_with(BinaryOp::Add, first, self.step)] {
                    let address = ends.evaluate(unit, test.a, counter);
                    ends.require(unit, Test::new(Cond::NoBits, address, bound));
                }
                return;
            }
            let is_length = unit.test(Cond::Ge, bound, 0);
            ends.require(unit, is_length);
            let whole_steps = self.whole_steps(unit, distance);
            let last = unit.binary(if self.step > 0 { BinaryOp::Add } else { BinaryOp::Sub }, first, whole_steps);
            for counter in [first, last] {
                let index = ends.evaluate(unit, test.a, counter);
                ends.require(unit, Test::new(Cond::ULt, index, bound));
            }
        });
        true
    }

    /// Rounds a distance that is not negative down to a multiple of the step.
    fn whole_steps(&self, unit: &mut Unit, distance: Value) -> Value {
        if self.step.unsigned_abs().is_power_of_two() {
            return unit.binary_with(BinaryOp::And, distance, -self.step.abs());
        }
        let step = unit.long(self.step.abs());
        let rest = divide_by_constant(unit, BinaryOp::Rem, (distance, Range::at_least(0)), step);
        let rest = rest.unwrap_or_else(|| unit.binary(BinaryOp::Rem, distance, step));
        unit.binary(BinaryOp::Sub, distance, rest)
    }

    fn rule_out_wrapping(&self, unit: &mut Unit, lp: &CanonicalLoop) {
        if unit.ty(self.param) == Type::I64 {
            for end in [self.start, self.limit] {
                let is_small = fits(unit, end, COUNTER_BITS);
                lp.speculate(unit, is_small);
            }
            return;
        }
        let never_wraps = self.never_wraps(unit);
        lp.speculate(unit, never_wraps);
    }

    /// A bound on the magnitude of `value`, computed without `int` overflow. `None` unless the value is the counter,
    /// converted, scaled and offset by invariants, and unless the bound fits a `long`.
    fn magnitude(&self, graph: &Graph, lp: &CanonicalLoop, value: Value, depth: usize) -> Option<i64> {
        let node = &graph[value];
        if value == self.param {
            return Some(1 << if node.ty == Type::I32 { INT_BITS } else { COUNTER_BITS });
        }
        let inner = |value| self.magnitude(graph, lp, value, depth.checked_sub(1)?);
        let (op, varying, invariant) = match (node.op, &node.args[..]) {
            _ if lp.is_invariant(value) || !node.ty.is_integer() => return None,
            (Op::Unary(UnaryOp::Convert), &[a]) => {
                return inner(a).map(|inner| if node.ty == Type::I64 { 1 << INT_BITS } else { inner });
            }
            (Op::Binary(op), &[a, b]) if lp.is_invariant(b) => (op, a, b),
            (Op::Binary(op), &[a, b]) if lp.is_invariant(a) && !op.is_shift() => (op, b, a),
            _ => return None,
        };
        let operand = match graph.bits(invariant) {
            Some(constant) => constant.checked_abs()?,
            None => 1 << if node.ty == Type::I32 { INT_BITS } else { operand_bits(op) },
        };
        match op {
            BinaryOp::Add | BinaryOp::Sub => inner(varying)?.checked_add(operand),
            BinaryOp::Mul => inner(varying)?.checked_mul(operand),
            BinaryOp::Shl if graph.bits(invariant).is_some_and(|count| (0..32).contains(&count)) => {
                inner(varying)?.checked_mul(1 << operand)
            }
            _ => None,
        }
    }
}

fn operand_bits(op: BinaryOp) -> u32 {
    if op == BinaryOp::Mul { FACTOR_BITS } else { TERM_BITS }
}

/// Whether a `long` is at least `-2^bits`, and less than `2^bits`.
fn fits(unit: &mut Unit, value: Value, bits: u32) -> Test {
    let shifted = unit.binary_with(BinaryOp::Add, value, 1 << bits);
    unit.test(Cond::ULt, shifted, 2 << bits)
}

/// Builds the guards for a loop's first and last iteration.
struct Ends<'a> {
    counter: &'a Counter,
    lp: &'a CanonicalLoop<'a>,
    is_entered: Test,
}

impl Ends<'_> {
    /// Guards a test of two `long`s. The guard passes anyway if the loop makes no iteration.
    fn require(&self, unit: &mut Unit, test: Test) {
        if unit.fold_test(test) == Err(true) {
            return;
        }
        let (zero, one) = (unit.long(0), unit.long(1));
        let a = unit.select(self.is_entered, test.a, zero);
        let b = if test.cond == Cond::ULt { unit.select(self.is_entered, test.b, one) } else { test.b };
        self.lp.speculate(unit, Test::new(test.cond, a, b));
    }

    /// A linear `value` in 64 bits, for one value of the counter.
    fn evaluate(&self, unit: &mut Unit, value: Value, counter: Value) -> Value {
        if value == self.counter.param {
            return counter;
        }
        let (op, args) = (unit.graph[value].op, unit.graph[value].args.clone());
        let Op::Binary(op) = op else {
            // Narrowing needs no guard. Widening an `int` equals the 64-bit result only if the `int` has not
            // overflowed.
            let exact = self.evaluate(unit, args[0], counter);
            if unit.ty(value) == Type::I64 && args[0] != self.counter.param {
                let is_int = fits(unit, exact, INT_BITS);
                self.require(unit, is_int);
            }
            return exact;
        };
        let [a, b] = [args[0], args[1]].map(|arg| match unit.ty(arg) {
            _ if !self.lp.is_invariant(arg) => self.evaluate(unit, arg, counter),
            _ if op.is_shift() => arg,
            Type::I64 if unit.graph.bits(arg).is_none() => {
                let is_small = fits(unit, arg, operand_bits(op));
                self.require(unit, is_small);
                arg
            }
            _ => unit.as_long(arg),
        });
        unit.binary(op, a, b)
    }
}
