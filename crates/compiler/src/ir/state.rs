//! Frame states: what the interpreter would hold at a point of compiled code.
//!
//! A state describes one frame, and its parent the frame that inlined it. States are shared, so a pass that changes
//! one for a single node copies it first.

use super::BoxCache;
use super::{Graph, Resume, Storage, Value};
use cranelift_entity::entity_impl;
use smallvec::SmallVec;
use vmdata::LowAddress;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StateId(u32);
entity_impl!(StateId, "s");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LayoutId(u32);
entity_impl!(LayoutId, "layout");

#[derive(Clone, Debug)]
pub struct FrameState {
    pub parent: Option<StateId>,
    pub method: LowAddress,
    pub bci: u16,
    pub resume: Resume,
    /// In slots.
    pub stack_depth: u16,
    /// The live slots. The operand stack is numbered on from the last local.
    pub slots: SmallVec<[(u16, Value); 4]>,
    /// The object that a `synchronized` method holds.
    pub locked: Option<Value>,
    /// A snapshot of each removed object that this frame or a parent reaches. Empty in a parent.
    pub snapshots: Vec<Value>,
}

impl FrameState {
    /// The values that this frame names directly.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.slots.iter().map(|slot| slot.1).chain(self.locked).chain(self.snapshots.iter().copied())
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.slots.iter_mut().map(|slot| &mut slot.1).chain(&mut self.locked).chain(&mut self.snapshots)
    }
}

/// Where the fields of a virtual object go when deoptimization builds it.
#[derive(Clone, Debug)]
pub struct ObjectLayout {
    pub class: LowAddress,
    pub array_length: Option<u32>,
    /// For the box of a number: the library's array of small ones, one of which may be the object.
    pub cache: Option<BoxCache>,
    pub fields: Vec<(i32, Storage)>,
}

impl Graph {
    /// `state` and its parents, from the inside out.
    pub fn frames(&self, state: StateId) -> impl Iterator<Item = &FrameState> {
        std::iter::successors(Some(&self[state]), |frame| frame.parent.map(|parent| &self[parent]))
    }

    /// The values that must have a location for `state` to be encoded: no constants, no virtual objects, no repeats.
    ///
    /// They must survive the node that has the state, since a safepoint may deoptimize when it is returned to.
    pub fn state_values(&self, state: StateId) -> SmallVec<[Value; 16]> {
        let mut values: SmallVec<[Value; 16]> = self.frames(state).flat_map(FrameState::values).collect();
        let mut expanded = SmallVec::<[Value; 8]>::new();
        let mut next = 0;
        while let Some(&value) = values.get(next) {
            next += 1;
            if self[value].op.is_virtual() && !expanded.contains(&value) {
                expanded.push(value);
                values.extend_from_slice(&self[value].args);
            }
        }
        values.retain(|value| !self[*value].op.is_constant() && !self[*value].op.is_virtual());
        values.sort_unstable();
        values.dedup();
        values
    }
}
