//! Turns a frame state into metadata, once its values have locations.

use super::{Graph, HighOp, Op, StateId, Value};
use abi::code_metadata::{DeoptState, MetadataBuilder, Scope, ScopeId, Source, VirtualObject};
use abi::{HOST, Location};
use smallvec::SmallVec;

/// Encodes one frame state.
pub struct StateEncoder<'a, L> {
    graph: &'a Graph,
    builder: &'a mut MetadataBuilder,
    locate: L,
    /// The virtual objects met so far, by their index in the metadata.
    objects: SmallVec<[Value; 8]>,
}

impl<'a, L: FnMut(Value) -> Location> StateEncoder<'a, L> {
    /// `locate` is asked about each of [`Graph::state_values`], perhaps more than once.
    pub fn encode(graph: &'a Graph, state: StateId, builder: &'a mut MetadataBuilder, locate: L) -> DeoptState {
        let mut encoder = StateEncoder { graph, builder, locate, objects: SmallVec::new() };
        let innermost = encoder.scope(state);
        let mut objects = Vec::new();
        while let Some(&object) = encoder.objects.get(objects.len()) {
            objects.push(encoder.object(object, &graph[state].snapshots));
        }
        DeoptState { innermost, objects: encoder.builder.objects(objects) }
    }

    fn scope(&mut self, state: StateId) -> ScopeId {
        let frame = &self.graph[state];
        let parent = frame.parent.map(|parent| self.scope(parent));
        let slots: SmallVec<[_; 16]> = frame.slots.iter().map(|&(slot, value)| (slot, self.source(value))).collect();
        let scope = Scope {
            parent,
            method: frame.method,
            bci: frame.bci,
            stack_depth: frame.stack_depth,
            resume: frame.resume,
            locked: frame.locked.map(|object| self.source(object)),
            slots: self.builder.slots(&slots),
        };
        self.builder.scope(scope)
    }

    fn source(&mut self, value: Value) -> Source {
        match self.graph[value].op {
            Op::Const(bits) => self.builder.constant(bits),
            Op::Object(root) => Source::Root(root),
            Op::High(HighOp::VectorPart { byte, is_flag }) => {
                Source::VectorPart { slot: HOST.slot_of((self.locate)(self.graph[value].args[0])), byte, is_flag }
            }
            op if op.is_virtual() => {
                let index = self.objects.iter().position(|&known| known == value).unwrap_or_else(|| {
                    self.objects.push(value);
                    self.objects.len() - 1
                });
                Source::Object(index as u32)
            }
            _ => Source::at((self.locate)(value)),
        }
    }

    fn object(&mut self, object: Value, snapshots: &[Value]) -> VirtualObject {
        let graph = self.graph;
        let node = snapshots.iter().map(|&s| &graph[s]).find(|s| s.args[0] == object).unwrap_or(&graph[object]);
        let (layout, word, lock_depth, fields) = match node.op {
            Op::High(HighOp::Snapshot(layout)) => (layout, None, self.source(node.args[1]), &node.args[2..]),
            Op::High(HighOp::VirtualValue(layout)) => {
                (layout, Some(self.source(node.args[0])), Source::Small(0), &node.args[1..])
            }
            _ => panic!("the state has no snapshot of {object}"),
        };
        let layout = &graph.layouts[layout];
        let fields = layout.fields.iter().zip(fields);
        let fields = fields.map(|(&(offset, storage), &value)| (offset, storage, self.source(value))).collect();
        VirtualObject {
            class: layout.class,
            array_length: layout.array_length,
            cache: layout.cache,
            word,
            lock_depth,
            fields,
        }
    }
}
