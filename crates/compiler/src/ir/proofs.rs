//! Proof edges: from each node that can fault to the tests that make it safe, like Graal's guard edges.
//!
//! A *test* is a guard, a branch or a switch. A node never moves above one of its tests, and [`super::verify`] checks
//! that. A pass that removes a test records the tests that implied it, and the edges pass on to those. A node that has
//! no record, or whose test was removed without one, is never hoisted.

use super::{Alias, Graph, Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub type Tests = SmallVec<[Value; 4]>;

#[derive(Clone, Default)]
pub struct Proofs {
    /// The key is a node that can fault, or a test that has been removed.
    edges: FxHashMap<Value, Tests>,
}

impl Proofs {
    /// Whether no node has an edge, so that removing a test needs no record.
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }

    /// Makes `node` rely on more tests. With none, it says that the node is safe as it is.
    pub fn add(&mut self, node: Value, tests: impl IntoIterator<Item = Value>) {
        self.edges.entry(node).or_default().extend(tests);
    }

    /// `test` has left the graph, because its outcome follows from `deciders`.
    pub fn forward(&mut self, test: Value, deciders: impl IntoIterator<Item = Value>) {
        if !self.is_empty() {
            self.add(test, deciders);
        }
    }

    /// The tests that `node` relies on, with those that decided a removed one in its place.
    pub fn of(&self, node: Value) -> Option<Tests> {
        let (mut pending, mut seen, mut tests) = (self.edges.get(&node)?.clone(), Tests::new(), Tests::new());
        while let Some(test) = pending.pop() {
            if !seen.contains(&test) {
                seen.push(test);
                match self.edges.get(&test) {
                    Some(deciders) => pending.extend_from_slice(deciders),
                    None => tests.push(test),
                }
            }
        }
        Some(tests)
    }
}

impl Op {
    pub fn is_test(self) -> bool {
        matches!(self, Op::Guard(..) | Op::Branch(_) | Op::Switch(_))
    }

    /// Whether the node only reads, through an operand that must be a valid object or address.
    pub fn dereferences(self) -> bool {
        use Op::*;
        match self {
            Vector(op, _) => op.access().is_some() && self.is_pure(),
            _ => matches!(
                self,
                Load(_) | LoadClass | IsSubtype { .. } | LookupSelector { .. } | CallLeaf { pure: true, .. }
            ),
        }
    }
}

impl Graph {
    /// Whether the node faults on some numbers: an index out of bounds, or a divisor of zero.
    pub fn needs_check(&self, node: Value) -> bool {
        let node = &self[node];
        match node.op {
            Op::Load(access) => matches!(access.alias, Alias::Element(_)),
            Op::Binary(op) => {
                op.is_division() && node.ty.is_integer() && self.bits(node.args[1]).is_none_or(|by| by == 0)
            }
            _ => false,
        }
    }
}
