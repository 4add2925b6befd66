//! The memory effects of nodes and loops, and the table of known contents that load forwarding uses.

use crate::ir::alias::Place;
use crate::ir::cfg::Loop;
use crate::ir::{Alias, Fence, Graph, Op, Value};
use smallvec::SmallVec;
use vmdata::RuntimeCall;

/// How many contents are remembered at once.
const CAPACITY: usize = 40;

/// The alias class that a node may write. A node after which other threads' writes must be seen counts as writing all.
pub fn clobbered(op: Op) -> Option<Alias> {
    use RuntimeCall::*;
    match op {
        Op::Store(access) | Op::InitRef(access) => Some(access.alias),
        Op::CallRuntime(Substitutable | HotCode | SampleReceiver) => None,
        Op::Fence(Fence::Release | Fence::Freeze | Fence::Loads) => None,
        // If the holder takes the way back meanwhile, the frame is deoptimized.
        Op::CallRuntime(LoadField | LoadElement) => Some(Alias::OwnerWord),
        Op::Atomic(..) | Op::Fence(_) | Op::Lock | Op::Unlock | Op::Call(_) | Op::CallRuntime(_) => Some(Alias::Any),
        Op::Vector(op, _) if op.is_store() => op.access().map(|access| access.alias),
        Op::CallLeaf { pure: false, .. } => Some(Alias::Any),
        _ => None,
    }
}

/// The alias classes that a loop may write.
pub struct LoopEffects(SmallVec<[Alias; 8]>);

impl LoopEffects {
    pub fn new(graph: &Graph, of: &Loop) -> Self {
        let mut aliases = SmallVec::new();
        let nodes = of.blocks.iter().flat_map(|&block| &graph[block].nodes);
        for alias in nodes.filter_map(|&node| clobbered(graph[node].op)) {
            if !aliases.contains(&alias) {
                aliases.push(alias);
            }
            if alias == Alias::Any {
                break;
            }
        }
        LoopEffects(aliases)
    }

    pub fn changes(&self, alias: Alias) -> bool {
        match alias {
            Alias::Immutable | Alias::Length => false,
            Alias::Any => true,
            _ => self.0.iter().any(|&changed| changed == alias || changed == Alias::Any),
        }
    }
}

/// Mutable places whose contents are known.
#[derive(Clone, Default)]
pub struct Contents(Vec<(Place, Value)>);

impl Contents {
    pub fn get(&self, place: Place) -> Option<Value> {
        self.0.iter().find(|known| known.0 == place).map(|known| known.1)
    }

    pub fn insert(&mut self, place: Place, value: Value) {
        if self.0.len() == CAPACITY {
            self.0.remove(0);
        }
        self.0.push((place, value));
    }

    /// Applies the memory effect of a node that is not a load.
    pub fn apply(&mut self, graph: &Graph, node: Value) {
        match (graph[node].op, clobbered(graph[node].op)) {
            (_, None) => {}
            (Op::Store(access), Some(alias)) if alias != Alias::Any => {
                let place = Place::new(access, &graph[node].args);
                self.0.retain(|known| !known.0.may_overlap(graph, place));
                self.insert(place, graph[node].args[2]);
            }
            (_, Some(Alias::OwnerWord)) => self.0.retain(|known| known.0.access.alias != Alias::OwnerWord),
            _ => self.0.clear(),
        }
    }

    pub fn intersect(&mut self, other: &Contents) {
        self.0.retain(|known| other.0.contains(known));
    }

    pub fn enter_loop(&mut self, effects: &LoopEffects) {
        self.0.retain(|known| !effects.changes(known.0.access.alias));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
