//! Replaces the range checks of a counted loop by checks of its first and last index, before the loop.
//!
//! A loop is counted if an `int` parameter changes by a constant on every trip, and a test against an invariant limit
//! comes before each back edge. An index that is linear in the counter lies between its values at the two ends. Those
//! are computed in 64 bits, where they cannot wrap.

use super::hoisting::Nest;
use super::{argument, before_terminator};
use crate::fold::Test;
use crate::ir::{BinaryOp, Block, Cond, DeoptReason, Graph, Op, Type, Value};
use crate::unit::Unit;

/// Checks before a loop with fewer trips than this would cost more than they save.
const MIN_TRIPS: f32 = 4.0;
const MAX_STEP: i64 = 1 << 16;
const MAX_TERMS: usize = 3;

pub struct Counter {
    pub param: Value,
    pub start: Value,
    pub step: i64,
    pub limit: Value,
    pub is_inclusive: bool,
    /// The block from which the counter is known to be within the limit.
    inside: Block,
}

pub fn remove(unit: &mut Unit, nest: &Nest) {
    let Some(counter) = nest.body.blocks.iter().find_map(|&block| find_counter(unit, nest, block)) else { return };
    let entries = unit.graph[nest.preheader].frequency;
    let mut is_bounded = false;
    for &block in nest.body.blocks.iter().filter(|&&block| nest.cfg.dominates(counter.inside, block)) {
        // A check that only some trips reach may be skipped at the ends on purpose.
        let frequency = unit.graph[block].frequency;
        let is_worth_a_bet =
            frequency >= MIN_TRIPS * entries && frequency >= 0.9 * unit.graph[counter.inside].frequency;
        let mut nodes = std::mem::take(&mut unit.graph[block].nodes);
        nodes.retain(|&node| {
            let (op, args) = (unit.graph[node].op, unit.graph[node].args.clone());
            let Op::Guard(cond, _) = op else { return true };
            let test = Test::new(cond, args[0], args[1]);
            let is_removed = counter.proves(unit, test) || is_worth_a_bet && counter.check_before(unit, nest, test);
            is_bounded |= is_removed && cond == Cond::ULt;
            !is_removed
        });
        unit.graph[block].nodes = nodes;
    }
    if is_bounded && !nest.body.has_inner_loops {
        remove_polls(&mut unit.graph, nest);
    }
}

/// A loop over an array, without calls, ends soon enough for a safepoint to wait.
fn remove_polls(graph: &mut Graph, nest: &Nest) {
    let mut nodes = nest.body.blocks.iter().flat_map(|&block| &graph[block].nodes);
    if nodes.any(|&node| matches!(graph[node].op, Op::Call(_) | Op::CallLeaf { .. })) {
        return;
    }
    for &block in &nest.body.blocks {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&node| graph[node].op != Op::Poll);
        graph[block].nodes = nodes;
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
    let index = graph[header].params.iter().position(|&param| param == test.a && graph[param].ty == Type::I32)?;
    let mut steps = latches().map(|latch| {
        let next = &graph[argument(graph, latch, index)];
        (next.op == Op::Binary(BinaryOp::Add) && next.args[0] == test.a).then(|| graph.bits(next.args[1]))?
    });
    let step = steps.next()?.filter(|step| step.abs() <= MAX_STEP && step.abs().count_ones() == 1)?;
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

    /// Says whether it has made the test before the loop.
    fn check_before(&self, unit: &mut Unit, nest: &Nest, test: Test) -> bool {
        let is_range_check = test.cond == Cond::ULt && unit.ty(test.a) == Type::I32 && nest.is_invariant(test.b);
        if !is_range_check || nest.state.is_none() || !self.is_linear(&unit.graph, nest, test.a, MAX_TERMS) {
            return false;
        }
        before_terminator(unit, nest.preheader, |unit| {
            let (first, distance) = (unit.widen(self.start), self.distance(unit));
            let whole_steps = unit.binary_with(BinaryOp::And, distance, -self.step.abs());
            let last = unit.binary(if self.step > 0 { BinaryOp::Add } else { BinaryOp::Sub }, first, whole_steps);
            let (is_entered, length) = (unit.test(Cond::Ge, distance, 0), unit.widen(test.b));
            let (zero, one) = (unit.long(0), unit.long(1));
            let length = unit.select(is_entered, length, one);
            let mut require = |unit: &mut Unit, cond, a, b| {
                unit.effect(Op::Guard(cond, DeoptReason::LoopGuard), Type::Void, &[a, b], nest.state);
            };
            require(unit, Cond::Ge, length, zero);
            for end in [first, last] {
                let index = self.evaluate(unit, nest, test.a, end);
                let index = unit.select(is_entered, index, zero);
                require(unit, Cond::ULt, index, length);
            }
            self.rule_out_wrapping(unit, &mut require);
        });
        true
    }

    /// How far the counter may go from its start. Negative if the loop is not entered.
    fn distance(&self, unit: &mut Unit) -> Value {
        let (start, limit) = (unit.widen(self.start), unit.widen(self.limit));
        let (from, to) = if self.step > 0 { (start, limit) } else { (limit, start) };
        let difference = unit.binary(BinaryOp::Sub, to, from);
        unit.binary_with(BinaryOp::Add, difference, if self.is_inclusive { 0 } else { -1 })
    }

    fn rule_out_wrapping(&self, unit: &mut Unit, require: &mut impl FnMut(&mut Unit, Cond, Value, Value)) {
        let overshoot = (self.step.abs() - i64::from(!self.is_inclusive)) as i32;
        let (cond, bound) =
            if self.step > 0 { (Cond::Le, i32::MAX - overshoot) } else { (Cond::Ge, i32::MIN + overshoot) };
        let bound = unit.int(bound);
        require(unit, cond, self.limit, bound);
    }

    /// Whether `value` is the counter, perhaps times an invariant, plus or minus a few invariants.
    fn is_linear(&self, graph: &Graph, nest: &Nest, value: Value, terms: usize) -> bool {
        let node = &graph[value];
        let varying = || match node.args[..] {
            [a, b] if nest.is_invariant(b) => Some(a),
            [a, b] if nest.is_invariant(a) && node.op != Op::Binary(BinaryOp::Shl) => Some(b),
            _ => None,
        };
        match node.op {
            Op::Binary(BinaryOp::Add | BinaryOp::Sub) if terms > 0 => {
                varying().is_some_and(|inner| self.is_linear(graph, nest, inner, terms - 1))
            }
            Op::Binary(BinaryOp::Shl) if graph.bits(node.args[1]).is_none() => false,
            Op::Binary(BinaryOp::Mul | BinaryOp::Shl) => varying() == Some(self.param),
            _ => value == self.param,
        }
    }

    /// A linear `value` in 64 bits, for one value of the counter.
    fn evaluate(&self, unit: &mut Unit, nest: &Nest, value: Value, counter: Value) -> Value {
        match unit.graph[value].op {
            _ if value == self.param => counter,
            Op::Binary(op) if !nest.is_invariant(value) => {
                let (a, b) = (unit.graph[value].args[0], unit.graph[value].args[1]);
                let a = self.evaluate(unit, nest, a, counter);
                let b = if op.is_shift() { b } else { self.evaluate(unit, nest, b, counter) };
                unit.binary(op, a, b)
            }
            _ => unit.widen(value),
        }
    }
}
