//! Full and partial unrolling of innermost counted loops whose only exit is the test in the header.
//!
//! The copies of the body go in front of the loop and end by entering it, so the code after it still uses the loop's
//! own values. Full unrolling makes a copy for each iteration, and the header then exits at once. Partial unrolling
//! adds a main loop of several copies, and the original becomes the post loop.

use super::canonical_loop::CanonicalLoop;
use super::copying::Copies;
use super::counters::{Counter, find_counter};
use super::simplify::simplify;
use super::smearing::split_offset;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Access, Alias, BinaryOp, Block, Cond, Graph, HighOp, Node, Op, Range, Type, UnaryOp, Value};
use crate::unit::Unit;

/// Longer loops are better left to vectors.
const MAX_FULL_TRIPS: i64 = 8;
/// Sizes in nodes: of all copies of a fully and of a partially unrolled loop, and of the graph.
const MAX_FULL_SIZE: usize = 240;
const MAX_PARTIAL_SIZE: usize = 48;
const MAX_GRAPH_SIZE: usize = 12_000;
const MAX_FULL_DEPTH: usize = 2;
const FACTORS: [i64; 2] = [4, 2];
/// A loop is unrolled if it is expected to make this many iterations.
const MIN_TRIPS: f32 = 24.0;

pub fn unroll_fully(unit: &mut Unit) {
    for _ in 0..MAX_FULL_DEPTH {
        if !for_simple_loops(unit, replace_by_copies) {
            break;
        }
        simplify(unit);
    }
}

pub fn unroll_partially(unit: &mut Unit) -> bool {
    for_simple_loops(unit, add_main_loop)
}

/// `change` gets the number of nodes that an iteration runs, and says whether it has changed the loop.
fn for_simple_loops(unit: &mut Unit, change: fn(&mut Unit, &CanonicalLoop, &Counter, usize) -> bool) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let (loops, mut changed) = (Loops::new(&cfg), false);
    for index in (0..loops.loops.len()).filter(|&index| !loops.loops[index].has_inner_loops) {
        let (graph, body) = (&unit.graph, &loops.loops[index]);
        let exits = |&block: &Block| graph[block].successors.iter().any(|&to| !loops.contains(index, to));
        let ops = || body.blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&node| graph[node].op);
        let size = ops().filter(|op| !matches!(op, Op::Jump | Op::Poll | Op::High(HighOp::Checkpoint))).count();
        let calls = ops().any(|op| matches!(op, Op::Call(_) | Op::CallLeaf { .. } | Op::CallRuntime(_)));
        if !calls
            && graph.nodes.len() < MAX_GRAPH_SIZE
            && !body.blocks[1..].iter().any(exits)
            && !loops.has_irreducible_cycle(graph, &cfg, index)
            && let Some(lp) = CanonicalLoop::new(unit, &cfg, &loops, index)
            && let Some(counter) = find_counter(unit, &lp, body.header)
            && graph[counter.param].ty == Type::I32
            && exits(&body.header)
        {
            changed |= change(unit, &lp, &counter, size);
        }
    }
    changed
}

fn replace_by_copies(unit: &mut Unit, lp: &CanonicalLoop, counter: &Counter, size: usize) -> bool {
    let graph = &unit.graph;
    let (Some(start), Some(limit)) = (graph.bits(counter.start), graph.bits(counter.limit)) else { return false };
    let distance = (limit - start) * counter.step.signum() + i64::from(counter.is_inclusive);
    let trips = (distance.max(0) + counter.step.abs() - 1) / counter.step.abs();
    let wraps = i32::try_from(start + trips * counter.step).is_err();
    if wraps || trips > MAX_FULL_TRIPS || trips as usize * size > MAX_FULL_SIZE {
        return false;
    }
    let (header, entries) = (lp.body.header, graph[lp.preheader].frequency);
    let test = graph.terminator(header);
    unit.graph.proofs.forward(test, []);
    let first = (0..trips).fold(header, |next, _| copy_iteration(unit, lp, counter, next, entries, false));
    let graph = &mut unit.graph;
    graph[lp.preheader].successors[0] = first;
    let exit = graph[header].successors.iter().copied().find(|&to| to != counter.inside);
    graph[header].nodes.pop();
    graph.terminate(header, Op::Jump, &[], exit.as_slice());
    graph[header].frequency = entries;
    true
}

fn add_main_loop(unit: &mut Unit, lp: &CanonicalLoop, counter: &Counter, size: usize) -> bool {
    let (graph, header) = (&unit.graph, lp.body.header);
    let (entries, trips) = (graph[lp.preheader].frequency, graph[header].frequency);
    let budget = if has_recurrence(graph, lp) { MAX_FULL_SIZE } else { MAX_PARTIAL_SIZE };
    let factor = FACTORS.into_iter().find(|&factor| factor as usize * size <= budget);
    // Beside a branch in the body, the loop's own test costs little.
    let Some(factor) = factor.filter(|_| trips >= MIN_TRIPS * entries && lp.body.blocks.len() == 2) else {
        return false;
    };
    let is_rising = counter.step > 0;
    // The main loop's limit is nearer by the extra copies. It saturates, so that the main loop is skipped where it
    // would overflow.
    let limit = unit.before_terminator(lp.preheader, |unit| {
        let shift = counter.step.signum() * i64::from(counter.is_inclusive) - (factor - 1) * counter.step;
        let limit = unit.widen(counter.limit);
        let limit = unit.binary_with(BinaryOp::Add, limit, shift);
        let (cond, extreme) = if is_rising { (Cond::Ge, i32::MIN) } else { (Cond::Le, i32::MAX) };
        let is_int = unit.test(cond, limit, extreme.into());
        let limit = unit.select(is_int, limit, is_int.b);
        unit.unary(UnaryOp::Convert, Type::I32, limit)
    });
    let rounds = trips / factor as f32;
    let head = unit.graph.add_block(rounds);
    let params = unit.copy_params(header, head);
    let position = unit.graph[header].params.iter().position(|&param| param == counter.param);
    let own_counter = params[position.expect("the counter is a parameter of the loop")];
    if counter.step == 1 && !counter.is_inclusive && unit.graph.range(counter.start).is_non_negative() {
        unit.graph.ranges.insert(own_counter, Range::new(0, i32::MAX.into()));
    }
    let first = (0..factor).fold(head, |next, made| copy_iteration(unit, lp, counter, next, rounds, made == 0));
    let graph = &mut unit.graph;
    let sides = [rounds, entries].map(|frequency| graph.add_block(frequency));
    graph.terminate(head, Op::Branch(if is_rising { Cond::Lt } else { Cond::Gt }), &[own_counter, limit], &sides);
    graph.terminate(sides[0], Op::Jump, &params, &[first]);
    graph.terminate(sides[1], Op::Jump, &params, &[header]);
    graph[lp.preheader].successors[0] = head;
    lp.body.blocks.iter().for_each(|&block| graph[block].frequency *= entries * factor as f32 / 2.0 / trips);
    true
}

/// Whether an iteration may read an element that the previous one has stored. Between two copies of the body, load
/// forwarding takes the store and the load out of that chain.
fn has_recurrence(graph: &Graph, lp: &CanonicalLoop) -> bool {
    let nodes = || lp.body.blocks.iter().flat_map(|&block| &graph[block].nodes).map(|&node| &graph[node]);
    nodes().any(|store| {
        let Op::Store(stored @ Access { alias: Alias::Element(_), .. }) = store.op else { return false };
        let is_other_element = |load: &Node, loaded: Access| {
            loaded.alias == stored.alias
                && load.args[0] == store.args[0]
                && is_neighbour(
                    graph,
                    load.args[1],
                    store.args[1],
                    loaded.offset != stored.offset && graph[store.args[1]].ty == Type::I32,
                )
        };
        nodes().any(|load| matches!(load.op, Op::Load(loaded) if is_other_element(load, loaded)))
    })
}

/// Whether two indexes are computed alike from one value, with a constant added somewhere to only one of them, or
/// else if their accesses are `apart`.
fn is_neighbour(graph: &Graph, a: Value, b: Value, apart: bool) -> bool {
    let ((first, one), (second, other)) = (split_offset(graph, a), split_offset(graph, b));
    let Some((a, b)) = first.zip(second) else { return false };
    let apart = apart || one != other;
    match (&graph[a].args[..], &graph[b].args[..]) {
        _ if a == b => apart,
        ([a_rest, a_others @ ..], [b_rest, b_others @ ..]) => {
            graph[a].op == graph[b].op
                && graph[a].op.is_pure()
                && a_others == b_others
                && is_neighbour(graph, *a_rest, *b_rest, apart)
        }
        _ => false,
    }
}

/// Copies one iteration, without the loop's test. The copy takes the header's parameters, and passes them on to `next`.
fn copy_iteration(
    unit: &mut Unit,
    lp: &CanonicalLoop,
    counter: &Counter,
    next: Block,
    frequency: f32,
    polls: bool,
) -> Block {
    let header = lp.body.header;
    let scale = frequency / unit.graph[counter.inside].frequency.max(f32::MIN_POSITIVE);
    let test = unit.graph.terminator(header);
    let is_copied = |graph: &Graph, node: Value| node != test && (polls || graph[node].op != Op::Poll);
    let blocks = Copies::new(unit, &lp.body.blocks, |own| (own * scale).min(frequency), is_copied).blocks;
    for &block in &lp.body.blocks {
        let own = blocks[&block];
        let target = |to: &Block| if *to == header { next } else { blocks[to] };
        if block == header {
            unit.graph.terminate(own, Op::Jump, &[], &[target(&counter.inside)]);
        } else {
            unit.graph[own].successors = unit.graph[block].successors.iter().map(target).collect();
        }
    }
    blocks[&header]
}
