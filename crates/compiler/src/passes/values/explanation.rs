//! For `-XX:+ExplainValues`: adds a counter to each allocation of a value that remains in the graph, and a call that lets
//! the runtime sample the stack.

use std::mem::offset_of;

use vmdata::{CopyCount, RuntimeCall};

use crate::builder::RARE;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Alias, AtomicOp, Cond, Need, Op, RefType, StateId, Storage, Test, Type, Value, Values};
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
                let args = [counter, unit.long(0), unit.long(1)];
                unit.effect(Op::Atomic(AtomicOp::Add, word_at(offset_of!(CopyCount, count))), Type::I64, &args, None);
            }
            if let Op::Allocate { class, is_value: true, .. } = unit.graph[node].op {
                let state = unit.graph[node].state;
                let states = std::iter::successors(state, |&state| unit.graph[state].parent);
                let frames: Vec<_> = states.map(|it| (unit.graph[it].method, unit.graph[it].bci.into())).collect();
                let need = unit.graph.explanation.needs.get(&node).copied().unwrap_or(Need::Constructor);
                let counter = unit.long(unit.env.heap_copy_counter(class, &frames, need) as i64);
                sample_if_due(unit, counter, state);
                pending = Some(counter);
            }
            true
        });
    }
}

/// The call comes right before the allocation and has its state, so it is no safepoint that earlier passes have not allowed for.
fn sample_if_due(unit: &mut Unit, counter: Value, state: Option<StateId>) {
    let [count, due] = [offset_of!(CopyCount, count), offset_of!(CopyCount, due)]
        .map(|offset| unit.load(counter, word_at(offset), RefType::default()));
    let sample = |unit: &mut Unit| {
        unit.effect(Op::CallRuntime(RuntimeCall::SampleCopy), Type::Void, &[counter], state);
        Values::new()
    };
    unit.choose(Test { cond: Cond::Ge, a: count, b: due }, RARE, sample, |_| Values::new());
}

fn word_at(offset: usize) -> Access {
    Access { pinned: true, ..Access::new(Storage::I64, offset as i32, Alias::Any) }
}
