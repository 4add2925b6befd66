//! Loop strip mining: takes the safepoint poll out of an innermost counted loop, but keeps the time to a safepoint
//! bounded.
//!
//! A loop whose ends are known to lie close together needs no poll. A long one is strip-mined: it stops at a nearer
//! bound, and an outer loop polls and moves that bound on. The profile only chooses whether that pays.
//!
//! ```text
//! outer(i): bound = min(limit, i + STRIP_TRIPS * step)
//! header(i): if i < bound { body; go to header } else if i < limit { poll; go to outer } else { leave }
//! ```

use super::canonical_loop::CanonicalLoop;
use super::counters::{Counter, find_counter};
use super::memory::clobbered;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{BinaryOp, Block, Cond, Graph, Op, Range, Test, Type, Value};
use crate::unit::Unit;

/// Enough that the outer loop costs nothing, and few enough that a strip ends well within a millisecond.
const STRIP_TRIPS: i64 = 1 << 12;
/// In a loop with fewer iterations, the polls cost less than computing the bound.
const MIN_TRIPS: f32 = 16.0;

pub fn strip_mine(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let (loops, mut changed) = (Loops::new(&cfg), false);
    for (index, body) in loops.loops.iter().enumerate().filter(|(_, body)| !body.has_inner_loops) {
        let graph = &unit.graph;
        let ops = || body.blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&node| graph[node].op);
        if ops().any(|op| op == Op::Poll)
            && !ops().any(|op| matches!(op, Op::Call(_) | Op::CallLeaf { .. }))
            && !loops.has_irreducible_cycle(graph, &cfg, index)
            && let Some(lp) = CanonicalLoop::new(unit, &cfg, &loops, index)
            && let Some(counter) = body.blocks.iter().find_map(|&block| find_counter(unit, &lp, block))
        {
            let needs_no_poll = is_short(unit, &counter);
            let is_mined = !needs_no_poll && mine(unit, &lp, &counter).is_some();
            if needs_no_poll || is_mined {
                remove_polls(&mut unit.graph, &body.blocks);
            }
            changed |= is_mined;
        }
    }
    changed
}

fn is_short(unit: &mut Unit, counter: &Counter) -> bool {
    let (start, limit) = (unit.graph.range(counter.start), unit.graph.range(counter.limit));
    let distance = if counter.step > 0 { limit.max.checked_sub(start.min) } else { start.max.checked_sub(limit.min) };
    let never_wraps = counter.never_wraps(unit);
    distance.is_some_and(|distance| distance <= STRIP_TRIPS * counter.step.abs())
        && unit.fold_test(never_wraps) == Err(true)
}

fn remove_polls(graph: &mut Graph, blocks: &[Block]) {
    for &block in blocks {
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&node| graph[node].op != Op::Poll);
        graph[block].nodes = nodes;
    }
}

fn mine(unit: &mut Unit, lp: &CanonicalLoop, counter: &Counter) -> Option<()> {
    let (graph, header) = (&unit.graph, lp.body.header);
    let (entries, trips) = (graph[lp.preheader].frequency, graph[header].frequency);
    let exit_side = 1 - graph[header].successors.iter().position(|&side| side == counter.inside)?;
    // The header runs once more for each strip, so it must have no effect.
    let can_repeat = |&node: &Value| clobbered(graph[node].op).is_none() && !graph[node].op.is_safepoint();
    if trips < MIN_TRIPS * entries || graph[header].successors.len() != 2 || !graph[header].nodes.iter().all(can_repeat)
    {
        return None;
    }
    let inner_params = graph[header].params.clone();
    // The outer loop polls only after an iteration, so the state of the back edge holds there.
    let state = lp.back_edge_state(graph)?.instantiate(&mut unit.graph, &inner_params);
    // A counter that overflowed would stay below its bound for billions of iterations.
    let never_wraps = counter.never_wraps(unit);
    match unit.fold_test(never_wraps) {
        Err(true) => {}
        Ok(test) if lp.state.is_some() => unit.before_terminator(lp.preheader, |unit| lp.speculate(unit, test)),
        _ => return None,
    }

    let repeats = (trips / STRIP_TRIPS as f32).min(entries / 2.0);
    let [outer, strip_end, again] = [entries, entries, repeats].map(|it| unit.graph.add_block(it));
    let params = unit.copy_params(header, outer);
    let first =
        params[inner_params.iter().position(|&param| param == counter.param).expect("a counter is a parameter")];
    if counter.step > 0 && unit.graph.range(counter.start).is_non_negative() {
        unit.graph.ranges.insert(first, Range::new(0, unit.graph.range(first).max));
    }
    unit.block = outer;
    let bound = strip_bound(unit, counter, first);

    let graph = &mut unit.graph;
    graph[lp.preheader].successors[0] = outer;
    graph.terminate(outer, Op::Jump, &params, &[header]);
    let branch = graph.terminator(header);
    let (op, args) = (graph[branch].op, graph[branch].args.clone());
    graph[branch].args.iter_mut().filter(|arg| **arg == counter.limit).for_each(|arg| *arg = bound);
    let mut sides = [again; 2];
    sides[exit_side] = std::mem::replace(&mut graph[header].successors[exit_side], strip_end);
    graph.terminate(strip_end, op, &args, &sides);
    graph.append(again, Op::Poll, Type::Void, &[], Some(state));
    graph.terminate(again, Op::Jump, &inner_params, &[outer]);
    Some(())
}

/// The limit, unless a strip that starts at `first` ends before it.
fn strip_bound(unit: &mut Unit, counter: &Counter, first: Value) -> Value {
    let before = if counter.step > 0 { Cond::Lt } else { Cond::Gt };
    let mut end = unit.binary_with(BinaryOp::Add, first, STRIP_TRIPS * counter.step);
    if counter.step > 0
        && unit.graph.range(first).is_non_negative()
        && unit.graph.range(counter.limit).is_non_negative()
    {
        return unit.select(Test::new(Cond::ULt, end, counter.limit), end, counter.limit);
    }
    end = unit.select(Test::new(before, first, end), end, counter.limit);
    unit.select(Test::new(before, end, counter.limit), end, counter.limit)
}
