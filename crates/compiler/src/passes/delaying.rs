//! Moves work past a branch, if only the rare side needs it: the cells of a flat value that is mostly null, say.
//!
//! A node goes no further than the start of a successor that has no other way in, so it runs under all the checks that
//! it did. A load passes nothing that could change memory, or be a safepoint.

use crate::ir::cfg::Cfg;
use crate::ir::{Alias, Block, Graph, Op, Value};
use cranelift_entity::SecondaryMap;

/// A side that is taken more often is better off with its values ready when the branch is mispredicted.
const MOST_FREQUENT_SIDE: f32 = 0.25;

pub fn delay_rare_work(graph: &mut Graph) -> bool {
    let cfg = Cfg::new(graph);
    // For each value, the last block that dominates the uses seen so far. Going backwards, they all come before it.
    let mut needed_in = SecondaryMap::<Value, Option<Block>>::with_capacity(graph.nodes.len());
    for &block in cfg.order.iter().rev() {
        let rare = rare_side(graph, &cfg, block);
        let (mut delayed, mut loads_may_move) = (Vec::new(), true);
        for &node in graph[block].nodes.iter().rev() {
            let data = &graph[node];
            let is_movable = match data.op {
                Op::Load(access) => loads_may_move && access.alias != Alias::Any && !access.pinned,
                Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Select(_) => true,
                _ => false,
            };
            let target = rare.filter(|&to| is_movable && needed_in[node].is_some_and(|at| cfg.dominates(to, at)));
            delayed.extend(target.map(|_| node));
            loads_may_move &= is_movable || matches!(data.op, Op::Branch(_) | Op::Guard(..) | Op::LoadClass);

            let home = target.unwrap_or(block);
            let in_state = data.state.into_iter().flat_map(|state| graph.state_values(state));
            for used in data.args.iter().copied().chain(in_state) {
                needed_in[used] = Some(needed_in[used].map_or(home, |other| common_dominator(&cfg, home, other)));
            }
        }
        if let Some(rare) = rare {
            graph[block].nodes.retain(|node| !delayed.contains(node));
            graph[rare].nodes.splice(..0, delayed.into_iter().rev());
        }
    }
    false
}

fn rare_side(graph: &Graph, cfg: &Cfg, block: Block) -> Option<Block> {
    let branches = matches!(graph[graph.terminator(block)].op, Op::Branch(_));
    let is_rare = |to: Block| graph[to].frequency <= MOST_FREQUENT_SIDE * graph[block].frequency;
    graph[block].successors.iter().copied().find(|&to| branches && cfg.predecessors[to].len() == 1 && is_rare(to))
}

fn common_dominator(cfg: &Cfg, a: Block, b: Block) -> Block {
    let mut above = std::iter::successors(Some(a), |&block| cfg.dominator(block));
    above.find(|&block| cfg.dominates(block, b)).expect("the entry dominates every block")
}
