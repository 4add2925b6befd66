//! The parser's flow-sensitive facts. A fact that is proved in a block holds in every block that it dominates.
//!
//! The dominator tree grows as blocks are made. It may miss a dominator, but never has a wrong one.

use crate::ir::{Block, RefType, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// How many of a value's latest facts are consulted, which keeps parsing linear.
const REMEMBERED: usize = 12;

#[derive(Clone, Copy, Default)]
struct Link {
    depth: u32,
    parent: Option<Block>,
    /// A jump pointer: a farther ancestor, chosen so that any ancestor is a logarithmic number of steps away.
    shortcut: Option<Block>,
}

#[derive(Default)]
pub struct Facts {
    tree: SecondaryMap<Block, Link>,
    types: FxHashMap<Value, SmallVec<[(Block, RefType); 2]>>,
    /// The only store to a final field of a new object, by offset. `None` once there is a second.
    final_stores: FxHashMap<(Value, u32), Option<(Block, Value)>>,
    /// New objects whose constructors are done and were all inlined.
    pub constructed: FxHashSet<Value>,
    /// New objects with a constructor that was not inlined.
    pub constructed_elsewhere: FxHashSet<Value>,
    pub nodes_before_latest_loop: usize,
    /// How many dimensions of a constant array are `@Stable`.
    pub stable_dimensions: FxHashMap<Value, u8>,
}

impl Facts {
    pub fn set_dominator(&mut self, block: Block, parent: Block) {
        let hop = |from: Block| self.tree[from].shortcut.unwrap_or(from);
        let (near, far) = (hop(parent), hop(hop(parent)));
        let [own, near_depth, far_depth] = [parent, near, far].map(|block| self.tree[block].depth);
        let shortcut = if own - near_depth == near_depth - far_depth { far } else { parent };
        self.tree[block] = Link { depth: own + 1, parent: Some(parent), shortcut: Some(shortcut) };
    }

    fn ancestor_at(&self, mut block: Block, depth: u32) -> Block {
        while let Link { depth: own, parent: Some(parent), shortcut: Some(shortcut) } = self.tree[block]
            && own > depth
        {
            block = if self.tree[shortcut].depth >= depth { shortcut } else { parent };
        }
        block
    }

    fn dominates(&self, a: Block, b: Block) -> bool {
        self.ancestor_at(b, self.tree[a].depth) == a
    }

    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        let (mut a, mut b) = (self.ancestor_at(a, self.tree[b].depth), self.ancestor_at(b, self.tree[a].depth));
        while a != b {
            let (left, right) = (self.tree[a], self.tree[b]);
            let step = if left.shortcut == right.shortcut {
                (left.parent, right.parent)
            } else {
                (left.shortcut, right.shortcut)
            };
            (a, b) = step.0.zip(step.1).expect("all blocks descend from the entry");
        }
        a
    }

    /// `ty` must include what was known in `block` before.
    pub fn add_type(&mut self, block: Block, value: Value, ty: RefType) {
        self.types.entry(value).or_default().push((block, ty));
    }

    pub fn type_in(&self, block: Block, value: Value) -> Option<RefType> {
        let mut latest = self.types.get(&value)?.iter().rev().take(REMEMBERED);
        latest.find(|fact| self.dominates(fact.0, block)).map(|fact| fact.1)
    }

    pub fn add_final_store(&mut self, block: Block, object: Value, offset: u32, value: Value) {
        self.final_stores.entry((object, offset)).and_modify(|store| *store = None).or_insert(Some((block, value)));
    }

    /// The value of a final field, with the block that stored it.
    pub fn final_field(&self, block: Block, object: Value, offset: u32) -> Option<(Block, Value)> {
        let store = (*self.final_stores.get(&(object, offset))?)?;
        (self.constructed.contains(&object) && self.dominates(store.0, block)).then_some(store)
    }
}
