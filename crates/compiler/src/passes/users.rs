//! Where some values are named, in frame states too, and so where they are live.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, StateId, Value};

/// The blocks that name each value, in reverse postorder.
pub struct Users(FxHashMap<Value, Vec<Block>>);

impl Users {
    pub fn new(graph: &Graph, cfg: &Cfg, values: impl IntoIterator<Item = Value>) -> Users {
        let mut users: FxHashMap<Value, Vec<Block>> = values.into_iter().map(|value| (value, Vec::new())).collect();
        let mut last_seen = FxHashMap::<StateId, Block>::default();
        for &block in &cfg.order {
            let (mut pending, mut expanded) = (Vec::new(), FxHashSet::default());
            for &node in &graph[block].nodes {
                pending.extend_from_slice(&graph[node].args);
                let mut next = graph[node].state;
                while let Some(state) = next.filter(|&state| last_seen.insert(state, block) != Some(block)) {
                    pending.extend(graph[state].values());
                    next = graph[state].parent;
                }
            }
            while let Some(value) = pending.pop() {
                if graph[value].op.is_virtual() && expanded.insert(value) {
                    pending.extend_from_slice(&graph[value].args);
                } else if let Some(blocks) = users.get_mut(&value).filter(|blocks| blocks.last() != Some(&block)) {
                    blocks.push(block);
                }
            }
        }
        Users(users)
    }

    pub fn of(&self, value: Value) -> &[Block] {
        &self.0[&value]
    }

    /// The blocks at whose start the value is live. `origin` defines it.
    pub fn live_in(&self, cfg: &Cfg, value: Value, origin: Block) -> FxHashSet<Block> {
        let (mut live, mut pending) = (FxHashSet::default(), self.of(value).to_vec());
        while let Some(block) = pending.pop() {
            if block != origin && live.insert(block) {
                pending.extend(&cfg.predecessors[block]);
            }
        }
        live
    }

    /// Whether the jump that ends `from` hands the value over: it passes it once, and nothing else names it afterwards.
    pub fn is_handed_over(&self, graph: &Graph, cfg: &Cfg, (value, origin): (Value, Block), from: Block) -> bool {
        let passed = graph[graph.terminator(from)].args.iter().filter(|&&arg| arg == value).count();
        passed == 1 && !self.live_in(cfg, value, origin).contains(&graph[from].successors[0])
    }
}
