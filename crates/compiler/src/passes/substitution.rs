//! Replaces values in some nodes only. Frame states are shared, and so are copied where they change.

use crate::ir::{Graph, StateId, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Remembers its copies, so `map` must give the same answers throughout.
#[derive(Default)]
pub struct Substitution {
    states: FxHashMap<StateId, StateId>,
    objects: FxHashMap<Value, Value>,
}

impl Substitution {
    /// Replaces the values that `node` uses, as arguments and in its state.
    pub fn node(&mut self, graph: &mut Graph, node: Value, map: &mut dyn FnMut(&mut Graph, Value) -> Value) {
        for position in 0..graph[node].args.len() {
            graph[node].args[position] = map(graph, graph[node].args[position]);
        }
        graph[node].state = graph[node].state.map(|state| self.state(graph, state, map));
    }

    pub fn state(
        &mut self,
        graph: &mut Graph,
        state: StateId,
        map: &mut dyn FnMut(&mut Graph, Value) -> Value,
    ) -> StateId {
        if let Some(&known) = self.states.get(&state) {
            return known;
        }
        let parent = graph[state].parent.map(|parent| self.state(graph, parent, map));
        let old: SmallVec<[Value; 16]> = graph[state].values().collect();
        let new: SmallVec<[Value; 16]> = old.iter().map(|&value| self.value(graph, value, map)).collect();
        let mut result = state;
        if parent != graph[state].parent || old != new {
            let mut copy = graph[state].clone();
            copy.parent = parent;
            copy.values_mut().zip(new).for_each(|(slot, value)| *slot = value);
            result = graph.states.push(copy);
        }
        self.states.insert(state, result);
        result
    }

    fn value(&mut self, graph: &mut Graph, value: Value, map: &mut dyn FnMut(&mut Graph, Value) -> Value) -> Value {
        if !graph[value].op.is_virtual() {
            return map(graph, value);
        }
        if let Some(&known) = self.objects.get(&value) {
            return known;
        }
        let old = graph[value].args.clone();
        let new: Values = old.iter().map(|&arg| self.value(graph, arg, map)).collect();
        let result = if old == new { value } else { graph.add_node(graph[value].op, graph[value].ty, &new, None) };
        self.objects.insert(value, result);
        result
    }
}
