//! A natural loop with a preheader, as all loop passes need it: its invariants, and the frame states at its two edges.

use super::memory::clobbered;
use super::substitution::Substitution;
use crate::ir::cfg::{Cfg, Loop, Loops};
use crate::ir::{Alias, Block, DeoptReason, Graph, HighOp, Op, StateId, Test, Type, Value};
use crate::unit::Unit;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// A natural loop whose header has only one predecessor outside it, the preheader.
pub struct CanonicalLoop<'a> {
    pub cfg: &'a Cfg,
    pub body: &'a Loop,
    pub preheader: Block,
    /// The frame state for guards in the preheader. `None` if there is no checkpoint, or if such a guard has failed
    /// before.
    pub state: Option<StateId>,
    /// The parameters and nodes that the loop defines.
    pub variant: FxHashSet<Value>,
}

impl<'a> CanonicalLoop<'a> {
    pub fn new(unit: &Unit, cfg: &'a Cfg, loops: &'a Loops, index: usize) -> Option<Self> {
        let (graph, body, preheader) = (&unit.graph, &loops.loops[index], loops.preheader(cfg, index)?);
        let variant = body.blocks.iter().flat_map(|&block| graph[block].params.iter().chain(&graph[block].nodes));
        let state = entry_state(graph, preheader).filter(|&state| {
            !unit.env.has_failed(graph[state].method, graph[state].bci.into(), DeoptReason::LoopGuard)
        });
        Some(CanonicalLoop { cfg, body, preheader, state, variant: variant.copied().collect() })
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.variant.contains(&value)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.body.blocks.binary_search_by_key(&self.cfg.position(block), |&own| self.cfg.position(own)).is_ok()
    }

    /// The block that jumps back to the header, if there is just one.
    pub fn only_latch(&self) -> Option<Block> {
        let mut latches = self.cfg.predecessors[self.body.header].iter().filter(|&&from| from != self.preheader);
        latches.next().copied().filter(|_| latches.next().is_none())
    }

    /// How often the header runs for each entry, by the profile.
    pub fn expected_trips(&self, graph: &Graph) -> f32 {
        graph[self.body.header].frequency / graph[self.preheader].frequency.max(f32::MIN_POSITIVE)
    }

    /// Appends a speculative guard to the current block, which must be the preheader. There must be a [`Self::state`].
    pub fn speculate(&self, unit: &mut Unit, test: Test) {
        unit.effect(Op::Guard(test.cond, DeoptReason::LoopGuard), Type::Void, &[test.a, test.b], self.state);
    }

    /// The state of the poll that ends the loop's only latch, if it has nothing but invariants and arguments of the
    /// back edge.
    pub fn back_edge_state(&self, graph: &Graph) -> Option<BackEdgeState> {
        let (&jump, nodes) = graph[self.only_latch()?].nodes.split_last()?;
        let mut effects = nodes.iter().rev().map(|&node| &graph[node]);
        let last = effects.find(|node| !node.op.is_pure() && node.op != Op::High(HighOp::Checkpoint))?;
        let is_known = |value: &Value| self.is_invariant(*value) || graph[jump].args.contains(value);
        let state =
            last.state.filter(|&state| last.op == Op::Poll && graph.state_values(state).iter().all(is_known))?;
        let carried = graph[jump].args.iter().copied().enumerate().filter(|arg| !self.is_invariant(arg.1));
        Some(BackEdgeState { state, carried: carried.collect() })
    }
}

fn entry_state(graph: &Graph, preheader: Block) -> Option<StateId> {
    // The checkpoint is usable if no side effect follows it. The stores that initialize a new value do not count.
    let has_no_effect = |node: &&Value| clobbered(graph[**node].op).is_none_or(|alias| alias == Alias::Immutable);
    let mut latest = graph[preheader].nodes.iter().rev().take_while(has_no_effect);
    graph[*latest.find(|&&node| graph[node].op == Op::High(HighOp::Checkpoint))?].state
}

/// The frame state between two iterations of a loop, as a function of the values that the loop carries.
pub struct BackEdgeState {
    state: StateId,
    /// The arguments of the back edge that the loop computes, each with its position.
    carried: SmallVec<[(usize, Value); 4]>,
}

impl BackEdgeState {
    /// The state before the iteration in which the header's parameters are `params`.
    pub fn instantiate(&self, graph: &mut Graph, params: &[Value]) -> StateId {
        let renamed = |value| self.carried.iter().find(|arg| arg.1 == value).map_or(value, |arg| params[arg.0]);
        Substitution::default().state(graph, self.state, &mut |_, value| renamed(value))
    }
}
