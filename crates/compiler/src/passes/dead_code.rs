//! Dead code elimination, of nodes and block parameters. It also appends each block to its only predecessor, if that
//! jumps to it.

use super::block_params;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, Op, StateId, Value};
use cranelift_entity::SecondaryMap;

pub fn eliminate(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let is_needed = needed_values(graph, &cfg);
    for &block in &cfg.order {
        if block != Graph::ENTRY {
            block_params::retain(graph, block, &cfg.predecessors[block], |_, param| is_needed[param]);
        }
        graph[block].nodes.retain(|&node| is_needed[node]);
    }
    for &block in &cfg.order {
        while let [next] = graph[block].successors[..]
            && graph[graph.terminator(block)].op == Op::Jump
            && cfg.predecessors[next].len() == 1
            && graph[next].params.is_empty()
        {
            let absorbed = std::mem::take(&mut graph[next]);
            graph[block].nodes.pop();
            graph[block].nodes.extend(absorbed.nodes);
            graph[block].successors = absorbed.successors;
        }
    }
}

fn needed_values(graph: &Graph, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let mut is_needed = SecondaryMap::with_capacity(graph.nodes.len());
    let mut is_visited = SecondaryMap::<StateId, bool>::with_capacity(graph.states.len());
    let mut param_positions = SecondaryMap::<Value, Option<(Block, u32)>>::new();
    let mut pending = Vec::new();
    for &block in &cfg.order {
        for (index, &param) in graph[block].params.iter().enumerate() {
            param_positions[param] = Some((block, index as u32));
        }
        pending.extend(graph[block].nodes.iter().filter(|&&node| !graph[node].op.is_removable()));
    }
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_needed[value], true) {
            continue;
        }
        let node = &graph[value];
        if let Some((block, index)) = param_positions[value] {
            pending.extend(cfg.predecessors[block].iter().map(|&from| graph.argument(from, index as usize)));
        } else if node.op != Op::Jump {
            pending.extend(&node.args);
        }
        let mut next = node.state;
        while let Some(state) = next.filter(|&state| !std::mem::replace(&mut is_visited[state], true)) {
            pending.extend(graph[state].values());
            next = graph[state].parent;
        }
    }
    is_needed
}
