//! The passes that give a loop a better shape once its invariants are out: a counted one, a copy without a branch, or none.
//!
//! Each makes more code invariant or more checks predictable, so LICM and range check elimination run again afterwards.

mod dead_loops;
mod exit_tests;
mod promotion;
mod versions;

pub use dead_loops::remove;
pub use exit_tests::make_counted;
pub use promotion::promote;
pub use versions::{peel, unswitch};

use super::canonical_loop::CanonicalLoop;
use super::licm::hoist_invariants;
use super::simplify::simplify;
use super::substitution::Substitution;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Block, Graph, Value};
use crate::unit::Unit;

/// How often one pass may change the control flow, and up to how many nodes in the graph.
const MAX_CHANGES: usize = 6;
const MAX_GRAPH_SIZE: usize = 12_000;
/// A loop with fewer iterations does not repay a test before it.
const MIN_TRIPS: f32 = 6.0;

#[derive(PartialEq)]
pub enum Changed {
    Nodes,
    Edges,
}

/// Applies `change` to each loop that runs long enough, inner ones first. Says whether the graph needs simplifying.
pub fn reshape(unit: &mut Unit, change: fn(&mut Unit, &CanonicalLoop) -> Option<Changed>) -> bool {
    let mut has_changed = false;
    for _ in 0..MAX_CHANGES {
        let cfg = Cfg::new(&unit.graph);
        let (loops, mut last) = (Loops::new(&cfg), None);
        for index in 0..loops.loops.len() {
            let lp =
                CanonicalLoop::new(unit, &cfg, &loops, index).filter(|lp| lp.expected_trips(&unit.graph) >= MIN_TRIPS);
            last = lp.and_then(|lp| change(unit, &lp)).or(last);
            if last == Some(Changed::Edges) {
                break;
            }
        }
        if last.is_some() {
            has_changed = true;
            simplify(unit);
        }
        if last != Some(Changed::Edges) || unit.graph.nodes.len() > MAX_GRAPH_SIZE {
            break;
        }
    }
    has_changed && hoist_invariants(unit)
}

impl CanonicalLoop<'_> {
    fn nodes(&self, graph: &Graph) -> impl Iterator<Item = Value> + Clone {
        self.body.blocks.iter().flat_map(|&block| &graph[block].nodes).copied()
    }

    /// The edges that leave the loop.
    fn exits(&self, graph: &Graph) -> Vec<(Block, Block)> {
        let edges = self.body.blocks.iter().flat_map(|&from| graph[from].successors.iter().map(move |&to| (from, to)));
        edges.filter(|edge| !self.contains(edge.1)).collect()
    }

    /// Replaces the loop's values where the code after it uses them. `map` also gets the block of the use.
    fn substitute_outside(&self, graph: &mut Graph, mut map: impl FnMut(&mut Graph, Block, Value) -> Value) {
        let is_after = |&&block: &&Block| self.cfg.dominates(self.body.header, block) && !self.contains(block);
        for &block in self.cfg.order.iter().filter(is_after) {
            let mut substitution = Substitution::default();
            for node in graph[block].nodes.clone() {
                substitution
                    .node(graph, node, &mut |graph, it| if self.is_invariant(it) { it } else { map(graph, block, it) });
            }
        }
    }

    /// The loop's values that the code after it uses.
    fn results(&self, graph: &mut Graph) -> Vec<Value> {
        let mut results = Vec::new();
        self.substitute_outside(graph, |_, _, value| {
            results.push(value);
            value
        });
        results.sort_unstable();
        results.dedup();
        results
    }
}
