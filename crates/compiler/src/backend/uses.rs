//! What instruction selection must know to fold one node into another: who uses it, and what happens in between.

use cranelift_entity::SecondaryMap;
use std::rc::Rc;

use crate::ir::{Alias, Graph, Op, StateId, Value};

pub struct Uses {
    counts: SecondaryMap<Value, u32>,
    /// Equal for the nodes of one block between which nothing writes memory or reaches a safepoint.
    epochs: SecondaryMap<Value, u32>,
    kept: SecondaryMap<StateId, Option<Rc<[Value]>>>,
}

impl Uses {
    pub fn new(graph: &Graph) -> Uses {
        let nodes = graph.nodes.len();
        let (mut counts, mut epochs) = (SecondaryMap::with_capacity(nodes), SecondaryMap::with_capacity(nodes));
        let (mut kept, mut epoch) = (SecondaryMap::<StateId, Option<Rc<[Value]>>>::new(), 1);
        for &node in graph.order.iter().flat_map(|&block| &graph[block].nodes) {
            let data = &graph[node];
            data.args.iter().for_each(|&arg| counts[arg] += 1);
            if let Some(state) = data.state.filter(|&state| kept[state].is_none()) {
                let values = graph.state_values(state);
                values.iter().for_each(|&value| counts[value] += 1);
                kept[state] = Some(values[..].into());
            }
            epochs[node] = epoch;
            let is_quiet = match data.op {
                Op::Load(access) => access.alias != Alias::Any,
                Op::CallLeaf { .. } => false,
                op => op.is_pure() || matches!(op, Op::Guard(..)),
            };
            epoch += u32::from(!is_quiet);
        }
        Uses { counts, epochs, kept }
    }

    pub fn count(&self, value: Value) -> u32 {
        self.counts[value]
    }

    /// Whether `user` may do the work of `value`, which nothing else uses.
    pub fn can_fold(&self, value: Value, user: Value) -> bool {
        self.counts[value] == 1 && self.epochs[value] == self.epochs[user]
    }

    /// The values that a node with this state must keep.
    pub fn kept(&self, state: StateId) -> Option<Rc<[Value]>> {
        self.kept[state].clone()
    }
}
