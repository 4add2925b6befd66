//! The induction variables of counted loops.
//!
//! A loop is counted if an integer parameter of its header, the counter, changes by a constant on every iteration, and
//! a test against an invariant limit dominates each back edge.

use super::canonical_loop::CanonicalLoop;
use crate::ir::cfg::Cfg;
use crate::ir::{BinaryOp, Block, Cond, Graph, Op, Range, Test, Value};
use crate::unit::Unit;

pub const MAX_STEP: i64 = 1 << 16;

#[derive(Clone, Copy)]
pub struct Counter {
    pub param: Value,
    pub start: Value,
    pub step: i64,
    pub limit: Value,
    pub is_inclusive: bool,
    /// In the blocks that this one dominates, the counter is within the limit.
    pub inside: Block,
}

/// The small constant that `next` adds to the integer `param`.
pub fn step_of(graph: &Graph, param: Value, next: Value) -> Option<i64> {
    let adds =
        graph[next].op == Op::Binary(BinaryOp::Add) && graph[next].args[0] == param && graph[param].ty.is_integer();
    adds.then(|| graph.bits(graph[next].args[1]))?.filter(|step| (1..=MAX_STEP as u64).contains(&step.unsigned_abs()))
}

/// The counter that the branch at the end of `block` tests.
pub fn find_counter(unit: &Unit, lp: &CanonicalLoop, block: Block) -> Option<Counter> {
    let (graph, header) = (&unit.graph, lp.body.header);
    let branch = &graph[graph.terminator(block)];
    let Op::Branch(cond) = branch.op else { return None };
    let latches = || lp.cfg.predecessors[header].iter().copied().filter(|&from| from != lp.preheader);
    let side = graph[block].successors.iter().position(|&side| latches().all(|latch| lp.cfg.dominates(side, latch)))?;
    let test = Test::new(cond, branch.args[0], branch.args[1]);
    let test = if side == 0 { test } else { unit.negated(test) };
    let test = if lp.is_invariant(test.b) { test } else { test.swapped() };
    let index = graph[header].params.iter().position(|&param| param == test.a && graph[param].ty.is_integer())?;
    let mut steps = latches().map(|latch| step_of(graph, test.a, graph.argument(latch, index)));
    let step = steps.next()??;
    let is_inclusive = match (test.cond, step > 0) {
        (Cond::Lt, true) | (Cond::Gt, false) => false,
        (Cond::Le, true) | (Cond::Ge, false) => true,
        _ => return None,
    };
    (lp.is_invariant(test.b) && steps.all(|other| other == Some(step))).then(|| Counter {
        param: test.a,
        start: graph.argument(lp.preheader, index),
        step,
        limit: test.b,
        is_inclusive,
        inside: graph[block].successors[side],
    })
}

impl Counter {
    /// The condition on the limit under which the counter's last step does not overflow.
    pub fn never_wraps(&self, unit: &mut Unit) -> Test {
        let greatest = Range::of_type(unit.ty(self.param)).max;
        let furthest = greatest - (self.step.abs() - i64::from(!self.is_inclusive));
        if self.step > 0 {
            unit.test(Cond::Le, self.limit, furthest)
        } else {
            unit.test(Cond::Ge, self.limit, !furthest)
        }
    }
}

/// The parameter that `header` tests, and its initial value, if it only ever goes up by one while it is less than some
/// value. It cannot overflow, so it is never less than its initial value. GVN uses this: the limit need not be
/// invariant.
pub fn rising_counter(graph: &Graph, cfg: &Cfg, header: Block) -> Option<(Value, Value)> {
    let branch = &graph[graph.terminator(header)];
    let (operand, side) = match branch.op {
        Op::Branch(Cond::Lt) => (0, 0),
        Op::Branch(Cond::Ge) => (0, 1),
        Op::Branch(Cond::Gt) => (1, 0),
        Op::Branch(Cond::Le) => (1, 1),
        _ => return None,
    };
    let (counter, inside) = (graph.resolve(branch.args[operand]), graph[header].successors[side]);
    let index = graph[header].params.iter().position(|&param| param == counter && graph[param].ty.is_integer())?;
    let steps = |from: Block| {
        let next = &graph[graph.argument(from, index)];
        cfg.dominates(inside, from)
            && next.op == Op::Binary(BinaryOp::Add)
            && (graph.resolve(next.args[0]), graph.bits(next.args[1])) == (counter, Some(1))
    };
    let is_live = |from: &Block| graph[*from].successors.contains(&header);
    let mut others = cfg.predecessors[header].iter().copied().filter(is_live).filter(|&from| !steps(from));
    let entry = others.next().filter(|&from| others.next().is_none() && cfg.position(from) < cfg.position(header))?;
    Some((counter, graph.argument(entry, index)))
}
