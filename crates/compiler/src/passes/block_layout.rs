//! Block layout: likely successors fall through, loops are contiguous, and cold blocks come last.

use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Block, Graph, Op};
use cranelift_entity::SecondaryMap;

/// A block is cold if it has less than this share of the frequency of its loop's header, or of the entry outside loops.
const COLD_SHARE: f32 = 0.004;

pub fn lay_out_blocks(graph: &mut Graph) {
    let cfg = Cfg::new(graph);
    let loops = Loops::new(&cfg);
    // A loop's header counts as outside of it.
    let around =
        |block: Block| loops.enclosing(block).map(|index| loops.loops[index].header).filter(move |&head| head != block);
    let (mut is_cold, mut waiting) = (SecondaryMap::<Block, bool>::new(), SecondaryMap::<Block, usize>::new());
    for &block in &cfg.order[1..] {
        let is_hot_and_before = |&&from: &&Block| cfg.position(from) < cfg.position(block) && !is_cold[from];
        waiting[block] = cfg.predecessors[block].iter().filter(is_hot_and_before).count();
        let reference = graph[around(block).next().unwrap_or(Graph::ENTRY)].frequency;
        is_cold[block] = waiting[block] == 0
            || graph[block].frequency < COLD_SHARE * reference
            || matches!(graph[graph.terminator(block)].op, Op::Deoptimize(_) | Op::Unreachable);
    }
    let (mut order, mut ready) = (Vec::with_capacity(cfg.order.len()), vec![(0, Graph::ENTRY)]);
    while let Some(next) = (0..ready.len()).max_by_key(|&index| ready[index].0) {
        let block = ready.remove(next).1;
        order.push(block);
        let mut successors = graph[block].successors.clone();
        successors.sort_by(|&a, &b| graph[a].frequency.total_cmp(&graph[b].frequency));
        for successor in successors.into_iter().filter(|&to| !is_cold[to] && cfg.position(to) > cfg.position(block)) {
            waiting[successor] -= 1;
            if waiting[successor] == 0 {
                ready.push((around(successor).count(), successor));
            }
        }
    }
    order.extend(cfg.order.iter().filter(|&&block| is_cold[block]));
    graph.order = order;
}
