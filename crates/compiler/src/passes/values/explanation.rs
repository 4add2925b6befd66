//! For `-XX:+ExplainValues`: adds a counter to each allocation of a value that remains in the graph.

use crate::ir::cfg::Cfg;
use crate::ir::{Access, Alias, AtomicOp, Need, Op, Storage, Type};
use crate::unit::Unit;

/// Runs late, so that it counts only allocations that remain, and its side effects hinder no optimization.
pub fn count_heap_copies(unit: &mut Unit) {
    if !unit.settings.explains_values {
        return;
    }
    for block in Cfg::new(&unit.graph).order {
        let mut pending = None;
        unit.rebuild(block, |unit, node| {
            // Count after the allocation. One that deoptimizes is repeated by the interpreter.
            if let Some(counter) = pending.take() {
                let args = [unit.long(counter as i64), unit.long(0), unit.long(1)];
                let access = Access { pinned: true, ..Access::new(Storage::I64, 0, Alias::Any) };
                unit.effect(Op::Atomic(AtomicOp::Add, access), Type::I64, &args, None);
            }
            if let Op::Allocate { class, is_value: true, .. } = unit.graph[node].op {
                let states = std::iter::successors(unit.graph[node].state, |&state| unit.graph[state].parent);
                let frames: Vec<_> = states.map(|it| (unit.graph[it].method, unit.graph[it].bci.into())).collect();
                let need = unit.graph.explanation.needs.get(&node).copied().unwrap_or(Need::Constructor);
                pending = Some(unit.env.heap_copy_counter(class, &frames, need));
            }
            true
        });
    }
}
