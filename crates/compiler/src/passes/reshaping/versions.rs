//! Loop unswitching and loop peeling. Both copy an innermost loop, and leave it to the simplifier to use what is then known.

use super::{CanonicalLoop, Changed};
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, HighOp, Op, StateId, Type, Value};
use crate::passes::copying::Copies;
use crate::passes::ssa_builder::SsaBuilder;
use crate::unit::Unit;

/// The most nodes of a loop that is copied.
const MAX_SIZE: usize = 160;
/// The share of the iterations in which a test must run to be worth a copy.
const MIN_SHARE: f32 = 0.5;

/// Tests an invariant condition before the loop, and runs one of two copies, in each of which its outcome is known.
pub fn unswitch(unit: &mut Unit, lp: &CanonicalLoop) -> Option<Changed> {
    let graph = &unit.graph;
    let is_switch = |&block: &Block| {
        matches!(graph[graph.terminator(block)].op, Op::Branch(_)) && is_invariant(graph, lp, graph.terminator(block))
    };
    let block = frequent_blocks(graph, lp).find(is_switch)?;
    let share = (graph[graph[block].successors[1]].frequency / graph[block].frequency).clamp(0.01, 0.99);
    let (branch, entries) = (graph[graph.terminator(block)].clone(), graph[lp.preheader].frequency);
    let copies = copy_loop(unit, lp, share)?;
    let graph = &mut unit.graph;
    let args = graph[graph.terminator(lp.preheader)].args.clone();
    let sides = [(lp.body.header, 1.0 - share), (copies.blocks[&lp.body.header], share)].map(|(header, share)| {
        let side = graph.add_block(entries * share);
        enter(graph, side, lp.state, &args, header);
        side
    });
    graph[lp.preheader].nodes.pop();
    graph.terminate(lp.preheader, branch.op, &branch.args, &sides);
    merge_results(graph, lp, &copies)
}

/// Runs the first iteration before the loop. That pays if a parameter is invariant from then on, or if the loop has an
/// invariant guard that may not be hoisted.
pub fn peel(unit: &mut Unit, lp: &CanonicalLoop) -> Option<Changed> {
    let (graph, header, latch) = (&unit.graph, lp.body.header, lp.only_latch()?);
    let settles = |index| Some(graph.argument(latch, index)).filter(|&next| lp.is_invariant(next));
    let is_tested =
        |param: &Value| lp.nodes(graph).any(|node| graph[node].op.is_test() && graph[node].args.contains(param));
    let has_flag =
        graph[header].params.iter().enumerate().any(|(index, param)| settles(index).is_some() && is_tested(param));
    let mut always_run =
        lp.body.blocks.iter().filter(|&&block| lp.cfg.dominates(block, latch)).flat_map(|&block| &graph[block].nodes);
    let has_guard = always_run.any(|&node| matches!(graph[node].op, Op::Guard(..)) && is_invariant(graph, lp, node));
    let (back_edge, entries) =
        ((has_flag || has_guard).then(|| lp.back_edge_state(graph))?, graph[lp.preheader].frequency);
    let copies = copy_loop(unit, lp, 1.0 / lp.expected_trips(graph))?;
    let preheader = unit.graph.add_block(entries);
    let params = unit.copy_params(header, preheader);
    let graph = &mut unit.graph;
    let state = back_edge.map(|state| state.instantiate(graph, &params));
    enter(graph, preheader, state, &params, header);
    graph[lp.preheader].successors[0] = copies.blocks[&header];
    graph[copies.blocks[&latch]].successors[0] = preheader;
    merge_results(graph, lp, &copies)
}

fn is_invariant(graph: &Graph, lp: &CanonicalLoop, node: Value) -> bool {
    graph[node].args.iter().all(|&arg| lp.is_invariant(arg))
}

fn frequent_blocks(graph: &Graph, lp: &CanonicalLoop) -> impl Iterator<Item = Block> {
    lp.body
        .blocks
        .iter()
        .copied()
        .filter(|&block| graph[block].frequency >= MIN_SHARE * graph[lp.body.header].frequency)
}

/// Makes `block` a preheader.
fn enter(graph: &mut Graph, block: Block, state: Option<StateId>, args: &[Value], header: Block) {
    if state.is_some() {
        graph.append(block, Op::High(HighOp::Checkpoint), Type::Void, &[], state);
    }
    graph.terminate(block, Op::Jump, args, &[header]);
}

/// A loop that nothing enters yet, with this share of the executions. Each of its exits merges with the original's.
fn copy_loop(unit: &mut Unit, lp: &CanonicalLoop, share: f32) -> Option<Copies> {
    let (graph, exits) = (&unit.graph, lp.exits(&unit.graph));
    let is_landing_pad = |edge: &(Block, Block)| graph[graph.terminator(edge.0)].op == Op::Catch;
    let calls = frequent_blocks(graph, lp)
        .any(|block| graph[block].nodes.iter().any(|&node| matches!(graph[node].op, Op::Call(_))));
    if lp.body.has_inner_loops || lp.nodes(graph).count() > MAX_SIZE || calls || exits.iter().any(is_landing_pad) {
        return None;
    }
    let copies = Copies::new(unit, &lp.body.blocks, |frequency| frequency * share, |_, _| true);
    let graph = &mut unit.graph;
    for &block in &lp.body.blocks {
        graph[block].frequency *= 1.0 - share;
        graph[copies.blocks[&block]].successors =
            graph[block].successors.iter().map(|to| *copies.blocks.get(to).unwrap_or(to)).collect();
    }
    for (from, to) in exits {
        for (from, share) in [(from, 1.0 - share), (copies.blocks[&from], share)] {
            let side = graph.add_block(graph[to].frequency * share);
            graph.terminate(side, Op::Jump, &[], &[to]);
            graph[from].successors.iter_mut().filter(|old| **old == to).for_each(|old| *old = side);
        }
    }
    Some(copies)
}

/// Makes the code after the loop use the values of whichever version has run last.
fn merge_results(graph: &mut Graph, lp: &CanonicalLoop, copies: &Copies) -> Option<Changed> {
    let cfg = Cfg::new(graph);
    let mut variables = SsaBuilder::new(&cfg);
    for &block in &lp.body.blocks {
        for &value in graph[block].params.iter().chain(&graph[block].nodes) {
            variables.write(block, value, value);
            variables.write(copies.blocks[&block], value, copies.values[&value]);
        }
    }
    lp.substitute_outside(graph, |graph, block, value| variables.read(graph, block, value, graph[value].ty));
    variables.finish(graph, |block| block);
    Some(Changed::Edges)
}
