//! For `-XX:+ExplainValues`: remembers why each value is put on the heap, and counts the allocations that remain.

use crate::environment::Need;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Alias, AtomicOp, Op, Storage, Type, Value};
use crate::unit::Unit;
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

/// Stays empty unless the settings ask for it.
#[derive(Default)]
pub(crate) struct Explanation {
    /// The field that a reference was loaded from, or that a store is to.
    pub fields: FxHashMap<Value, LowAddress>,
    /// By allocation. One that is not listed is that of a `new`.
    pub needs: FxHashMap<Value, Need>,
}

impl Unit<'_> {
    pub(crate) fn note_field(&mut self, node: Value, field: LowAddress) {
        if self.settings.explains_values {
            self.explanation.fields.insert(node, field);
        }
    }

    /// A merged reference goes by the name of any of its inputs.
    pub(crate) fn note_merge(&mut self, merged: Value, mut inputs: impl Iterator<Item = Value>) {
        if let Some(field) = inputs.find_map(|input| self.explanation.fields.get(&input).copied()) {
            self.note_field(merged, field);
        }
    }

    /// Why `user` wants its arguments as references.
    pub(super) fn need_of(&self, user: Value) -> Need {
        let field_of = |node| self.explanation.fields.get(&node).copied();
        match self.graph[user].op {
            Op::Jump => Need::Merge,
            Op::Store(Access { alias: Alias::Element(_), .. }) => {
                Need::Element { array: field_of(self.graph[user].args[0]) }
            }
            _ => field_of(user).map_or(Need::Other, Need::Field),
        }
    }
}

/// Runs after the passes that remove allocations, or that a side effect would hinder.
pub fn count_heap_copies(unit: &mut Unit) -> bool {
    if !unit.settings.explains_values {
        return false;
    }
    for block in Cfg::new(&unit.graph).order {
        let mut pending = None;
        unit.rebuild(block, |unit, node| {
            // After the allocation, which may deoptimize and then be done again.
            if let Some(counter) = pending.take() {
                let args = [unit.long(counter as i64), unit.long(0), unit.long(1)];
                let access = Access { pinned: true, ..Access::new(Storage::I64, 0, Alias::Any) };
                unit.effect(Op::Atomic(AtomicOp::Add, access), Type::I64, &args, None);
            }
            if let Op::Allocate { class, is_value: true, .. } = unit.graph[node].op {
                let states = std::iter::successors(unit.graph[node].state, |&state| unit.graph[state].parent);
                let frames: Vec<_> = states.map(|it| (unit.graph[it].method, unit.graph[it].bci.into())).collect();
                let need = unit.explanation.needs.get(&node).copied().unwrap_or(Need::Constructor);
                pending = Some(unit.env.heap_copy_counter(class, &frames, need));
            }
            true
        });
    }
    false
}
