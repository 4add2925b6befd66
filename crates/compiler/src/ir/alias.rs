//! Alias and escape queries: what a node does with an object, and which accesses may overlap. All passes ask here.
//!
//! Every answer is conservative. A use that is not listed here is an escape, even by a pure node: a select or a cast
//! yields an alias of the object, and a leaf call may read it.

use super::{Access, Graph, HighOp, Node, Op, Value};
use vmdata::LowAddress;

/// What a node does with an object among its arguments.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Use {
    /// Reads the variable at the access's offset.
    Load(Access),
    /// Writes something other than the object itself there.
    Store(Access),
    /// Loads or stores at an unknown offset, but creates no alias of the object.
    Indexed,
    /// Reads only its class, which never changes.
    Class,
    Monitor,
    /// Ends its construction as a value of this class. The node names the finished value.
    Seal(LowAddress),
    /// From here on anything may read and write the object.
    Escape,
}

impl Graph {
    /// `None` if `object` is not an argument of `node`.
    pub fn use_of(&self, object: Value, node: &Node) -> Option<Use> {
        let position = node.args.iter().rposition(|&arg| arg == object)?;
        Some(match node.op {
            _ if position > 0 => Use::Escape,
            Op::Load(access) | Op::Store(access) | Op::InitRef(access)
                if access.pinned || self.bits(node.args[1]) != Some(0) =>
            {
                Use::Indexed
            }
            Op::Load(access) => Use::Load(access),
            Op::Store(access) | Op::InitRef(access) => Use::Store(access),
            Op::LoadClass => Use::Class,
            Op::Lock | Op::Unlock => Use::Monitor,
            Op::High(HighOp::Seal(class)) => Use::Seal(class),
            _ => Use::Escape,
        })
    }

    /// Whether two references are never to the same object.
    pub fn are_distinct(&self, a: Value, b: Value) -> bool {
        // Each constant object has one root slot, and existed before any allocation that this code makes.
        let is_unique = |value: Value| self[value].op.is_allocation() || matches!(self[value].op, Op::Object(_));
        a != b && is_unique(a) && is_unique(b)
    }
}

impl Op {
    pub fn is_allocation(self) -> bool {
        matches!(self, Op::Allocate { .. } | Op::AllocateArray(_))
    }
}

/// The memory that one access touches.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    base: Value,
    index: Value,
    pub access: Access,
}

impl Place {
    pub fn new(access: Access, args: &[Value]) -> Place {
        Place { base: args[0], index: args[1], access }
    }

    /// For accesses whose alias classes are fields or elements.
    pub fn may_overlap(self, graph: &Graph, other: Place) -> bool {
        let (a, b) = (self.access, other.access);
        // Different offsets prove nothing unless both are aligned elements of one type.
        let is_alike = a.storage == b.storage && a.scale == b.scale && !a.pinned && !b.pinned;
        let is_beside = is_alike && self.index == other.index && a.offset != b.offset;
        a.alias == b.alias && !is_beside && !graph.are_distinct(self.base, other.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Alias, Cond, Storage, Type};

    #[test]
    fn a_use_that_may_alias_an_object_is_an_escape() {
        let mut graph = Graph::new();
        let [object, other] = [(); 2].map(|()| graph.add_param(Graph::ENTRY, Type::Ref));
        let (zero, one, field) = (graph.long(0), graph.long(1), Access::new(Storage::Ref, 8, Alias::Field(8)));
        for (op, args, expected) in [
            (Op::Store(field), &[object, zero, other][..], Some(Use::Store(field))),
            (Op::Store(field), &[object, one, other], Some(Use::Indexed)),
            (Op::Store(field), &[object, zero, object], Some(Use::Escape)),
            (Op::Store(field), &[other, zero, other], None),
            (Op::Select(Cond::Eq), &[zero, one, object, other], Some(Use::Escape)),
            (Op::High(HighOp::Cast(LowAddress(8))), &[object], Some(Use::Escape)),
            (Op::CallLeaf { address: LowAddress(8), pure: true }, &[object, other], Some(Use::Escape)),
        ] {
            let node = graph.add_node(op, Type::Void, args, None);
            assert_eq!(graph.use_of(object, &graph[node]), expected, "{op:?}");
        }
    }
}
