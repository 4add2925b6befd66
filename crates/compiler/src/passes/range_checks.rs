//! Replaces the range checks of a counted loop by checks of its first and last index, before the loop.
//!
//! A loop is counted if an integer parameter changes by a constant on every trip, and a test against an invariant limit
//! comes before each back edge. An index that is linear in the counter lies between its values at the two ends. Those
//! are computed in 64 bits, where they cannot wrap: each `long` that goes into them is bet to be small enough.

use super::division::divide_by_constant;
use super::hoisting::Nest;
use super::{argument, before_terminator};
use crate::fold::Test;
use crate::ir::{BinaryOp, Block, Cond, Graph, Op, Type, UnaryOp, Value};
use crate::unit::Unit;

/// Checks before a loop with fewer trips than this would cost more than they save.
const MIN_TRIPS: f32 = 4.0;
const MAX_STEP: i64 = 1 << 16;
const MAX_DEPTH: usize = 5;
/// A number of `n` bits lies between `-2^n` and `2^n`. These are the bets on a `long` in each part that it can play.
const COUNTER_BITS: u32 = 40;
const FACTOR_BITS: u32 = 20;
const TERM_BITS: u32 = 56;
const INT_BITS: u32 = 31;

pub struct Counter {
    pub param: Value,
    pub start: Value,
    pub step: i64,
    pub limit: Value,
    pub is_inclusive: bool,
    /// The block from which the counter is known to be within the limit.
    pub inside: Block,
}

pub fn remove(unit: &mut Unit, nest: &Nest) {
    let Some(counter) = nest.body.blocks.iter().find_map(|&block| find_counter(unit, nest, block)) else { return };
    let entries = unit.graph[nest.preheader].frequency;
    for &block in nest.body.blocks.iter().filter(|&&block| nest.cfg.dominates(counter.inside, block)) {
        // A check that only some trips reach may be skipped at the ends on purpose.
        let frequency = unit.graph[block].frequency;
        let is_on_most_trips = frequency >= 0.9 * unit.graph[counter.inside].frequency;
        let is_worth_a_bet = is_on_most_trips && frequency >= MIN_TRIPS * entries;
        let mut nodes = std::mem::take(&mut unit.graph[block].nodes);
        nodes.retain(|&node| {
            let (op, args) = (unit.graph[node].op, unit.graph[node].args.clone());
            let Op::Guard(cond, _) = op else { return true };
            let test = Test::new(cond, args[0], args[1]);
            !(counter.proves(unit, test) || is_worth_a_bet && counter.check_before(unit, nest, test))
        });
        unit.graph[block].nodes = nodes;
    }
}

/// The counter that the branch at the end of `block` tests.
pub fn find_counter(unit: &Unit, nest: &Nest, block: Block) -> Option<Counter> {
    let (graph, header) = (&unit.graph, nest.body.header);
    let branch = &graph[graph.terminator(block)];
    let Op::Branch(cond) = branch.op else { return None };
    let latches = || nest.cfg.predecessors[header].iter().copied().filter(|&from| from != nest.preheader);
    let side =
        graph[block].successors.iter().position(|&side| latches().all(|latch| nest.cfg.dominates(side, latch)))?;
    let test = Test::new(cond, branch.args[0], branch.args[1]);
    let test = if side == 0 { test } else { unit.negated(test) };
    let test = if nest.is_invariant(test.b) { test } else { test.swapped() };
    let index = graph[header].params.iter().position(|&param| param == test.a && graph[param].ty.is_integer())?;
    let mut steps = latches().map(|latch| {
        let next = &graph[argument(graph, latch, index)];
        (next.op == Op::Binary(BinaryOp::Add) && next.args[0] == test.a).then(|| graph.bits(next.args[1]))?
    });
    let step = steps.next()?.filter(|step| (1..=MAX_STEP as u64).contains(&step.unsigned_abs()))?;
    let is_inclusive = match (test.cond, step > 0) {
        (Cond::Lt, true) | (Cond::Gt, false) => false,
        (Cond::Le, true) | (Cond::Ge, false) => true,
        _ => return None,
    };
    (nest.is_invariant(test.b) && steps.all(|other| other == Some(step))).then(|| Counter {
        param: test.a,
        start: argument(graph, nest.preheader, index),
        step,
        limit: test.b,
        is_inclusive,
        inside: graph[block].successors[side],
    })
}

impl Counter {
    /// Whether the test holds for a counter that goes up by one from zero or more.
    fn proves(&self, unit: &Unit, test: Test) -> bool {
        let stays_positive = self.step == 1 && !self.is_inclusive && unit.range(self.start).0 >= 0;
        let follows = test.cond == Cond::ULt && test.b == self.limit || test.cond == Cond::Ge && unit.is_null(test.b);
        stays_positive && test.a == self.param && follows
    }

    /// The test of the limit under which the step after the last trip does not wrap.
    pub fn never_wraps(&self, unit: &mut Unit) -> Test {
        let greatest = if unit.ty(self.param) == Type::I32 { i32::MAX.into() } else { i64::MAX };
        let furthest = greatest - (self.step.abs() - i64::from(!self.is_inclusive));
        if self.step > 0 {
            unit.test(Cond::Le, self.limit, furthest)
        } else {
            unit.test(Cond::Ge, self.limit, !furthest)
        }
    }

    /// Says whether it has made the test before the loop.
    fn check_before(&self, unit: &mut Unit, nest: &Nest, test: Test) -> bool {
        let is_alignment = test.cond == Cond::NoBits
            && unit.graph.bits(test.b).is_some_and(|mask| (0..=MAX_STEP).contains(&mask) && mask & (mask + 1) == 0);
        let is_range = test.cond == Cond::ULt && unit.ty(test.a).is_integer() && nest.is_invariant(test.b);
        let is_linear = || self.magnitude(&unit.graph, nest, test.a, MAX_DEPTH).is_some();
        if !(is_range || is_alignment) || nest.state.is_none() || !is_linear() {
            return false;
        }
        before_terminator(unit, nest.preheader, |unit| {
            let (first, limit) = (wide(unit, self.start), wide(unit, self.limit));
            self.rule_out_wrapping(unit, nest);
            let (from, to) = if self.step > 0 { (first, limit) } else { (limit, first) };
            let difference = unit.binary(BinaryOp::Sub, to, from);
            let distance = unit.binary_with(BinaryOp::Add, difference, if self.is_inclusive { 0 } else { -1 });
            let ends = Ends { counter: self, nest, is_entered: unit.test(Cond::Ge, distance, 0) };
            let bound = wide(unit, test.b);
            if is_alignment {
                // Low bits that are clear on two trips in a row are so on all.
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
        let rest = divide_by_constant(unit, BinaryOp::Rem, (distance, (0, i64::MAX)), step);
        let rest = rest.unwrap_or_else(|| unit.binary(BinaryOp::Rem, distance, step));
        unit.binary(BinaryOp::Sub, distance, rest)
    }

    fn rule_out_wrapping(&self, unit: &mut Unit, nest: &Nest) {
        if unit.ty(self.param) == Type::I64 {
            for end in [self.start, self.limit] {
                let is_small = fits(unit, end, COUNTER_BITS);
                nest.speculate(unit, is_small);
            }
            return;
        }
        let never_wraps = self.never_wraps(unit);
        nest.speculate(unit, never_wraps);
    }

    /// If `value` is the counter, converted, scaled and offset by invariants: how far from zero it can be, were no `int`
    /// to wrap. `None` too if a `long` could.
    fn magnitude(&self, graph: &Graph, nest: &Nest, value: Value, depth: usize) -> Option<i64> {
        let node = &graph[value];
        if value == self.param {
            return Some(1 << if node.ty == Type::I32 { INT_BITS } else { COUNTER_BITS });
        }
        let inner = |value| self.magnitude(graph, nest, value, depth.checked_sub(1)?);
        let (op, varying, invariant) = match (node.op, &node.args[..]) {
            _ if nest.is_invariant(value) || !node.ty.is_integer() => return None,
            (Op::Unary(UnaryOp::Convert), &[a]) => {
                return inner(a).map(|inner| if node.ty == Type::I64 { 1 << INT_BITS } else { inner });
            }
            (Op::Binary(op), &[a, b]) if nest.is_invariant(b) => (op, a, b),
            (Op::Binary(op), &[a, b]) if nest.is_invariant(a) && !op.is_shift() => (op, b, a),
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

fn wide(unit: &mut Unit, value: Value) -> Value {
    if unit.ty(value) == Type::I32 { unit.widen(value) } else { value }
}

/// Whether a `long` is at least `-2^bits`, and less than `2^bits`.
fn fits(unit: &mut Unit, value: Value, bits: u32) -> Test {
    let shifted = unit.binary_with(BinaryOp::Add, value, 1 << bits);
    unit.test(Cond::ULt, shifted, 2 << bits)
}

/// Builds the tests of a loop's ends.
struct Ends<'a> {
    counter: &'a Counter,
    nest: &'a Nest<'a>,
    is_entered: Test,
}

impl Ends<'_> {
    /// A test of two `long`s that must hold only if the loop makes a trip.
    fn require(&self, unit: &mut Unit, test: Test) {
        if unit.fold_test(test) == Err(true) {
            return;
        }
        let (zero, one) = (unit.long(0), unit.long(1));
        let a = unit.select(self.is_entered, test.a, zero);
        let b = if test.cond == Cond::ULt { unit.select(self.is_entered, test.b, one) } else { test.b };
        self.nest.speculate(unit, Test::new(test.cond, a, b));
    }

    /// A linear `value` in 64 bits, for one value of the counter.
    fn evaluate(&self, unit: &mut Unit, value: Value, counter: Value) -> Value {
        if value == self.counter.param {
            return counter;
        }
        let (op, args) = (unit.graph[value].op, unit.graph[value].args.clone());
        let Op::Binary(op) = op else {
            // Narrowing keeps the low bits of a result, but widening shows whether an `int` has wrapped.
            let exact = self.evaluate(unit, args[0], counter);
            if unit.ty(value) == Type::I64 && args[0] != self.counter.param {
                let is_int = fits(unit, exact, INT_BITS);
                self.require(unit, is_int);
            }
            return exact;
        };
        let [a, b] = [args[0], args[1]].map(|arg| match unit.ty(arg) {
            _ if !self.nest.is_invariant(arg) => self.evaluate(unit, arg, counter),
            _ if op.is_shift() => arg,
            Type::I64 if unit.graph.bits(arg).is_none() => {
                let is_small = fits(unit, arg, operand_bits(op));
                self.require(unit, is_small);
                arg
            }
            _ => wide(unit, arg),
        });
        unit.binary(op, a, b)
    }
}
