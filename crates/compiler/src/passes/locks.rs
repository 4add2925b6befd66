//! Lock coarsening: an object that is unlocked and soon locked again in one block stays locked.
//!
//! Accesses may move into a critical section (JLS 17.4). Nothing in between may have a frame state, which would say that
//! the lock is free.

use crate::ir::cfg::Cfg;
use crate::ir::{Fence, Graph, HighOp, Op, Value};

/// Says whether it has removed any.
pub fn coarsen(graph: &mut Graph) -> bool {
    let mut changed = false;
    for block in Cfg::new(graph).order {
        let mut kept: Vec<Value> = Vec::new();
        for node in std::mem::take(&mut graph[block].nodes) {
            let is_checkpoint = |node: &Value| graph[*node].op == Op::High(HighOp::Checkpoint);
            let may_move_in = |node: &Value| match graph[*node].op {
                // A wait is for another thread, which may need the lock.
                Op::Fence(Fence::SpinWait) => false,
                Op::Load(_) | Op::Store(_) | Op::Fence(_) | Op::KeepAlive => true,
                op => op.is_pure() || is_checkpoint(node),
            };
            let previous =
                (graph[node].op == Op::Lock).then(|| kept.iter().rposition(|node| !may_move_in(node))).flatten();
            match previous.filter(|&at| graph[kept[at]].op == Op::Unlock && graph[kept[at]].args == graph[node].args) {
                Some(unlock) => {
                    let between = kept.split_off(unlock);
                    kept.extend(between[1..].iter().filter(|node| !is_checkpoint(node)));
                    changed = true;
                }
                None => kept.push(node),
            }
        }
        graph[block].nodes = kept;
    }
    changed
}
