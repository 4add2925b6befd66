//! Code sinking: moves loads and arithmetic into the rare side of a branch, if only that side uses them. An example is
//! the fields of a flat value that is mostly null.
//!
//! A node moves only to the start of a successor that has no other predecessor, so all its checks still dominate it. A
//! load does not pass a node that may write memory or be a safepoint.

use crate::ir::cfg::Cfg;
use crate::ir::{Alias, Block, Graph, Op, Value};
use cranelift_entity::SecondaryMap;
use std::cmp::{max_by_key, min_by_key};

/// Nothing sinks into a side that is taken more often: after a misprediction it is faster to have its values ready.
const MOST_FREQUENT_SIDE: f32 = 0.25;

pub fn sink_into_rare_sides(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    // For each value, its first and its last using block in a preorder of the dominator tree. A block that dominates
    // these two dominates all uses. The sweep goes backwards, so it sees every use before the definition.
    let mut needed_in = SecondaryMap::<Value, Option<[Block; 2]>>::with_capacity(graph.nodes.len());
    for &block in cfg.order.iter().rev() {
        let rare = rare_side(graph, &cfg, block);
        let (mut sunk, mut loads_may_move) = (Vec::new(), true);
        for &node in graph[block].nodes.iter().rev() {
            let data = &graph[node];
            let is_movable = match data.op {
                Op::Load(access) => loads_may_move && access.alias != Alias::Any && !access.pinned,
                Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Select(_) => true,
                _ => false,
            };
            let is_only_for = |to| needed_in[node].is_some_and(|ends| ends.iter().all(|&at| cfg.dominates(to, at)));
            let target = rare.filter(|&to| is_movable && is_only_for(to));
            sunk.extend(target.map(|_| node));
            loads_may_move &= is_movable || matches!(data.op, Op::Branch(_) | Op::Guard(..) | Op::LoadClass);

            let placed_in = target.unwrap_or(block);
            let in_state = data.state.into_iter().flat_map(|state| graph.state_values(state));
            for used in data.args.iter().copied().chain(in_state) {
                let [first, last] = needed_in[used].unwrap_or([placed_in; 2]);
                let number = |&block: &Block| cfg.preorder_number(block);
                needed_in[used] = Some([min_by_key(first, placed_in, number), max_by_key(last, placed_in, number)]);
            }
        }
        if let Some(rare) = rare {
            let mut leaving = sunk.iter().rev().peekable();
            graph[block].nodes.retain(|node| leaving.next_if_eq(&node).is_none());
            graph[rare].nodes.splice(..0, sunk.into_iter().rev());
        }
    }
}

fn rare_side(graph: &Graph, cfg: &Cfg, block: Block) -> Option<Block> {
    let branches = matches!(graph[graph.terminator(block)].op, Op::Branch(_));
    let is_rare = |to: Block| graph[to].frequency <= MOST_FREQUENT_SIDE * graph[block].frequency;
    graph[block].successors.iter().copied().find(|&to| branches && cfg.predecessors[to].len() == 1 && is_rare(to))
}
