//! What a graph records for `-XX:+ExplainValues`: why each value is put on the heap, and which fields are involved.

use super::{Access, Alias, Graph, Op, Value};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

/// Why compiled code puts a value on the heap. Fields are given by the address by which the runtime knows them.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Constructor,
    Merge,
    Field(LowAddress),
    /// With the field that the array came from, if that is known.
    Element {
        array: Option<LowAddress>,
    },
    /// The instruction tells.
    Other,
}

/// Empty unless the settings ask for explanations.
#[derive(Clone, Default)]
pub struct Explanation {
    /// The field that a reference was loaded from, or that a store is to.
    pub fields: FxHashMap<Value, LowAddress>,
    /// The cause of each allocation of a value. One that is not listed comes from a `new`.
    pub needs: FxHashMap<Value, Need>,
}

impl Explanation {
    /// Attributes a merged reference to the field of the first input that has one.
    pub fn note_merge(&mut self, merged: Value, mut inputs: impl Iterator<Item = Value>) {
        if let Some(field) = inputs.find_map(|input| self.fields.get(&input).copied()) {
            self.fields.insert(merged, field);
        }
    }
}

impl Graph {
    /// Why `user` needs its arguments as references.
    pub fn need_of(&self, user: Value) -> Need {
        let field_of = |node| self.explanation.fields.get(&node).copied();
        match self[user].op {
            Op::Jump => Need::Merge,
            Op::Store(Access { alias: Alias::Element(_), .. }) => Need::Element { array: field_of(self[user].args[0]) },
            _ => field_of(user).map_or(Need::Other, Need::Field),
        }
    }
}
