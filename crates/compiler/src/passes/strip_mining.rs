//! Takes the poll out of an innermost counted loop, and still polls after bounded work.
//!
//! A loop whose ends are known to lie close together needs no poll. A long one is strip-mined: it stops at a nearer
//! bound, and an outer loop polls and moves that bound on. The profile only chooses whether that pays.
//!
//! ```text
//! outer(i): bound = min(limit, i + STRIP_TRIPS * step)
//! header(i): if i < bound { body; go to header } else if i < limit { poll; go to outer } else { leave }
//! ```

use super::before_terminator;
use super::hoisting::Nest;
use super::memory::clobbered;
use super::range_checks::{Counter, find_counter};
use super::substitution::Substitution;
use super::unrolling::copy_params;
use crate::fold::Test;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{BinaryOp, Block, Cond, Graph, Op, StateId, Type, Value};
use crate::unit::Unit;

/// Enough that the outer loop costs nothing, and few enough that a strip ends well within a millisecond.
const STRIP_TRIPS: i64 = 1 << 12;
/// Fewer polls than this cost less than finding the bound does.
const MIN_TRIPS: f32 = 16.0;

pub fn mine_strips(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let (loops, mut changed) = (Loops::new(&cfg), false);
    for (index, body) in loops.loops.iter().enumerate().filter(|(_, body)| !body.has_inner_loops) {
        let graph = &unit.graph;
        let ops = || body.blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&node| graph[node].op);
        if ops().any(|op| op == Op::Poll)
            && !ops().any(|op| matches!(op, Op::Call(_) | Op::CallLeaf { .. }))
            && !has_other_cycle(graph, &cfg, &loops, index)
            && let Some(nest) = Nest::new(unit, &cfg, &loops, index)
            && let Some(counter) = body.blocks.iter().find_map(|&block| find_counter(unit, &nest, block))
        {
            let is_mined = !is_short(unit, &counter) && mine(unit, &nest, &counter).is_some();
            if is_mined || is_short(unit, &counter) {
                remove_polls(&mut unit.graph, &body.blocks);
            }
            changed |= is_mined;
        }
    }
    changed
}

/// A cycle with several entries is no inner loop, but the counter does not bound it either.
fn has_other_cycle(graph: &Graph, cfg: &Cfg, loops: &Loops, index: usize) -> bool {
    let body = &loops.loops[index];
    body.blocks.iter().any(|&from| {
        let is_back =
            |&to: &Block| to != body.header && loops.contains(index, to) && cfg.position(to) <= cfg.position(from);
        graph[from].successors.iter().any(is_back)
    })
}

fn is_short(unit: &mut Unit, counter: &Counter) -> bool {
    let (start, limit) = (unit.range(counter.start), unit.range(counter.limit));
    let distance = if counter.step > 0 { limit.1.checked_sub(start.0) } else { start.1.checked_sub(limit.0) };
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

fn mine(unit: &mut Unit, nest: &Nest, counter: &Counter) -> Option<()> {
    let (graph, header) = (&unit.graph, nest.body.header);
    let (entries, trips) = (graph[nest.preheader].frequency, graph[header].frequency);
    let exit_side = 1 - graph[header].successors.iter().position(|&side| side == counter.inside)?;
    // The header runs once more for each strip.
    let can_repeat = |&node: &Value| clobbered(graph[node].op).is_none() && !graph[node].op.is_safepoint();
    if trips < MIN_TRIPS * entries || graph[header].successors.len() != 2 || !graph[header].nodes.iter().all(can_repeat)
    {
        return None;
    }
    let state = state_at_header(&mut unit.graph, nest)?;
    // A counter that wrapped would be below its bound for billions of trips.
    let never_wraps = counter.never_wraps(unit);
    match unit.fold_test(never_wraps) {
        Err(true) => {}
        Ok(test) if nest.state.is_some() => before_terminator(unit, nest.preheader, |unit| nest.speculate(unit, test)),
        _ => return None,
    }

    let repeats = (trips / STRIP_TRIPS as f32).min(entries / 2.0);
    let [outer, strip_end, again] = [entries, entries, repeats].map(|it| unit.graph.add_block(it));
    let (params, inner_params) = (copy_params(unit, header, outer), unit.graph[header].params.clone());
    let first =
        params[inner_params.iter().position(|&param| param == counter.param).expect("a counter is a parameter")];
    if counter.step > 0 && unit.range(counter.start).0 >= 0 {
        unit.ranges.insert(first, (0, unit.range(first).1));
    }
    unit.block = outer;
    let bound = strip_bound(unit, counter, first);

    let graph = &mut unit.graph;
    graph[nest.preheader].successors[0] = outer;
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
    if counter.step > 0 && unit.range(first).0 >= 0 && unit.range(counter.limit).0 >= 0 {
        return unit.select(Test::new(Cond::ULt, end, counter.limit), end, counter.limit);
    }
    end = unit.select(Test::new(before, first, end), end, counter.limit);
    unit.select(Test::new(before, end, counter.limit), end, counter.limit)
}

/// The state of the loop's poll, in terms of the header's parameters. It holds once the loop has made a trip.
fn state_at_header(graph: &mut Graph, nest: &Nest) -> Option<StateId> {
    let (latch, state) = nest.state_between_trips(graph)?;
    let (passed, params) = (graph[graph.terminator(latch)].args.clone(), graph[nest.body.header].params.clone());
    let renamed = |value: Value| {
        let position = passed.iter().position(|&arg| arg == value).filter(|_| !nest.is_invariant(value));
        position.map_or(value, |position| params[position])
    };
    Some(Substitution::default().state(graph, state, &mut |_, value| renamed(value)))
}
