//! Copies the blocks of a loop, for the passes that unroll, peel or unswitch it.

use rustc_hash::FxHashMap;

use super::substitution::Substitution;
use crate::ir::{Block, Graph, Value};
use crate::unit::Unit;

/// The copy of each block, and of each of their parameters and nodes.
pub struct Copies {
    pub blocks: FxHashMap<Block, Block>,
    pub values: FxHashMap<Value, Value>,
}

impl Copies {
    /// Copies the nodes that `keep` accepts. `blocks` are in reverse postorder, and their copies have no successors yet.
    pub fn new(
        unit: &mut Unit,
        blocks: &[Block],
        frequency: impl Fn(f32) -> f32,
        keep: impl Fn(&Graph, Value) -> bool,
    ) -> Self {
        let (mut copies, mut substitution) =
            (Copies { blocks: FxHashMap::default(), values: FxHashMap::default() }, Substitution::default());
        let values = &mut copies.values;
        for &block in blocks {
            let own = unit.graph.add_block(frequency(unit.graph[block].frequency));
            copies.blocks.insert(block, own);
            values.extend(unit.graph[block].params.clone().into_iter().zip(unit.copy_params(block, own)));
            let graph = &mut unit.graph;
            let nodes: Vec<Value> = graph[block].nodes.iter().copied().filter(|&node| keep(graph, node)).collect();
            for node in nodes {
                let copy = graph.nodes.push(graph[node].clone());
                substitution.node(graph, copy, &mut |_, value| values.get(&value).copied().unwrap_or(value));
                graph[own].nodes.push(copy);
                graph.types[copy] = graph.types[node];
                if let Some(&need) = graph.explanation.needs.get(&node) {
                    graph.explanation.needs.insert(copy, need);
                }
                if let Some(tests) = graph.proofs.of(node) {
                    graph.proofs.add(copy, tests.iter().map(|test| *values.get(test).unwrap_or(test)));
                }
                values.insert(node, copy);
            }
        }
        copies
    }
}
