//! Removes a counted loop that has no effect. The induction variables that are used afterwards get their final values.

use super::{CanonicalLoop, Changed};
use crate::ir::{BinaryOp, Block, Cond, Graph, HighOp, Op, Test, Type, UnaryOp, Value};
use crate::passes::counters::{Counter, find_counter};
use crate::unit::Unit;

pub fn remove(unit: &mut Unit, lp: &CanonicalLoop) -> Option<Changed> {
    let (graph, header, latch) = (&unit.graph, lp.body.header, lp.only_latch()?);
    let is_idle =
        |op: Op| op.is_removable() || matches!(op, Op::Jump | Op::Branch(_) | Op::Poll | Op::High(HighOp::Checkpoint));
    // A cycle that avoids the header need not end.
    let is_acyclic = lp.body.blocks.iter().all(|&from| {
        graph[from]
            .successors
            .iter()
            .all(|&to| to == header || !lp.contains(to) || lp.cfg.position(to) > lp.cfg.position(from))
    });
    let [(from, exit)] =
        (lp.nodes(graph).all(|node| is_idle(graph[node].op)) && is_acyclic).then(|| lp.exits(graph))?[..]
    else {
        return None;
    };
    let counter = find_counter(unit, lp, header).filter(|_| from == header)?;
    let results = lp.results(&mut unit.graph);
    let steps = results.iter().map(|&result| step_of(&unit.graph, lp, latch, result)).collect::<Option<Vec<_>>>()?;
    let never_wraps = counter.never_wraps(unit);
    if lp.state.is_none() && unit.fold_test(never_wraps) != Err(true) {
        return None;
    }
    unit.block = lp.preheader;
    let entry = unit.graph[lp.preheader].nodes.pop()?;
    if lp.state.is_some() {
        lp.speculate(unit, never_wraps);
    }
    let trips = trips_of(unit, &counter);
    for (result, (index, step)) in results.into_iter().zip(steps) {
        let trips = if unit.ty(result) == Type::I32 { unit.unary(UnaryOp::Convert, Type::I32, trips) } else { trips };
        let total = unit.binary(BinaryOp::Mul, trips, step);
        let last = unit.binary(BinaryOp::Add, unit.graph[entry].args[index], total);
        unit.graph.replace(result, last);
    }
    unit.graph.terminate(lp.preheader, Op::Jump, &[], &[exit]);
    unit.graph.apply_replacements();
    Some(Changed::Edges)
}

/// The position of an integer parameter to which each iteration adds an invariant, and that invariant.
fn step_of(graph: &Graph, lp: &CanonicalLoop, latch: Block, value: Value) -> Option<(usize, Value)> {
    let index =
        graph[lp.body.header].params.iter().position(|&param| param == value && graph[param].ty.is_integer())?;
    let next = &graph[graph.argument(latch, index)];
    let (Op::Binary(BinaryOp::Add), &[a, b]) = (next.op, &next.args[..]) else { return None };
    [(a, b), (b, a)].into_iter().find(|&(own, step)| own == value && lp.is_invariant(step)).map(|it| (index, it.1))
}

/// The number of iterations, as an unsigned `long`, if the counter does not overflow.
fn trips_of(unit: &mut Unit, counter: &Counter) -> Value {
    let [start, limit] = [counter.start, counter.limit].map(|end| unit.as_long(end));
    let (low, high) = if counter.step > 0 { (start, limit) } else { (limit, start) };
    let distance = unit.binary(BinaryOp::Sub, high, low);
    let distance = unit.binary_with(BinaryOp::Sub, distance, (!counter.is_inclusive).into());
    let later = unit.binary_with(BinaryOp::UDiv, distance, counter.step.abs());
    let (trips, none) = (unit.binary_with(BinaryOp::Add, later, 1), unit.long(0));
    unit.select(Test::new(if counter.is_inclusive { Cond::Le } else { Cond::Lt }, low, high), trips, none)
}
