//! Loop-invariant code motion, inner loops first, followed by the removal of range checks.
//!
//! A guard that moves is a bet that it would have been reached. It takes the state of the checkpoint before the loop,
//! and if it fails that loop gets no bets again.
//!
//! A node that can fault moves only once every test that it has an [edge](crate::ir::Proofs) to lies outside the loop.

use super::anchoring::anchor_to_object_tests;
use super::memory::{LoopEffects, clobbered};
use super::range_checks;
use crate::fold::Test;
use crate::ir::cfg::{Cfg, Loop, Loops};
use crate::ir::{Alias, Block, DeoptReason, Graph, HighOp, Op, StateId, Type, UnaryOp, Value};
use crate::unit::Unit;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// A loop with one way in.
pub struct Nest<'a> {
    pub cfg: &'a Cfg,
    pub body: &'a Loop,
    pub preheader: Block,
    /// The state for guards before the loop, unless those have failed here.
    pub state: Option<StateId>,
    /// The parameters and nodes inside.
    pub variant: FxHashSet<Value>,
}

impl<'a> Nest<'a> {
    pub fn new(unit: &Unit, cfg: &'a Cfg, loops: &'a Loops, index: usize) -> Option<Self> {
        let (graph, body, preheader) = (&unit.graph, &loops.loops[index], loops.preheader(cfg, index)?);
        let variant = body.blocks.iter().flat_map(|&block| graph[block].params.iter().chain(&graph[block].nodes));
        let state = entry_state(graph, preheader).filter(|&state| {
            !unit.env.has_failed(graph[state].method, graph[state].bci.into(), DeoptReason::LoopGuard)
        });
        Some(Nest { cfg, body, preheader, state, variant: variant.copied().collect() })
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.variant.contains(&value)
    }

    /// Appends a guard that belongs before the loop. There must be a [`Self::state`].
    pub fn speculate(&self, unit: &mut Unit, test: Test) {
        unit.effect(Op::Guard(test.cond, DeoptReason::LoopGuard), Type::Void, &[test.a, test.b], self.state);
    }

    /// The only block that goes back to the header, with the state of the poll that ends it, if that state has nothing of
    /// the trip but what is passed to the next.
    pub fn state_between_trips(&self, graph: &Graph) -> Option<(Block, StateId)> {
        let mut latches = self.cfg.predecessors[self.body.header].iter().filter(|&&from| from != self.preheader);
        let latch = *latches.next().filter(|_| latches.next().is_none())?;
        let (&jump, nodes) = graph[latch].nodes.split_last()?;
        let mut effects = nodes.iter().rev().map(|&node| &graph[node]);
        let last = effects.find(|node| !node.op.is_pure() && node.op != Op::High(HighOp::Checkpoint))?;
        let is_known = |value: &Value| self.is_invariant(*value) || graph[jump].args.contains(value);
        let state =
            last.state.filter(|&state| last.op == Op::Poll && graph.state_values(state).iter().all(is_known))?;
        Some((latch, state))
    }
}

/// The block of each test. One that has left a loop for checks of its ends still counts as inside.
type Homes = SecondaryMap<Value, Option<Block>>;

pub fn optimize_loops(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let loops = Loops::new(&cfg);
    if loops.loops.is_empty() {
        return false;
    }
    anchor_to_object_tests(&mut unit.graph, &cfg, &loops);
    let mut homes = Homes::new();
    for &block in &cfg.order {
        let tests = unit.graph[block].nodes.iter().filter(|&&node| unit.graph[node].op.is_test());
        tests.for_each(|&test| homes[test] = Some(block));
    }
    for index in 0..loops.loops.len() {
        let Some(mut nest) = Nest::new(unit, &cfg, &loops, index) else { continue };
        hoist(&mut unit.graph, &mut nest, &mut homes, |block| loops.contains(index, block));
        range_checks::remove(unit, &nest);
    }
    true
}

fn entry_state(graph: &Graph, preheader: Block) -> Option<StateId> {
    // The stores that fill a new value have no effect that the interpreter could repeat.
    let has_no_effect = |node: &&Value| clobbered(graph[**node].op).is_none_or(|alias| alias == Alias::Immutable);
    let mut latest = graph[preheader].nodes.iter().rev().take_while(has_no_effect);
    graph[*latest.find(|&&node| graph[node].op == Op::High(HighOp::Checkpoint))?].state
}

/// The values that the invariant tests which stay in a loop depend on.
#[derive(Default)]
struct Tested(FxHashSet<Value>);

impl Tested {
    fn add(&mut self, graph: &Graph, value: Value) {
        let node = &graph[value];
        if !matches!(node.op, Op::Const(_)) && self.0.insert(value) && node.op.is_pure() {
            // A test of a field says nothing of the object that holds it.
            let is_field = matches!(node.op, Op::Load(_)) && graph[node.args[0]].ty == Type::Ref;
            node.args.iter().filter(|_| !is_field).for_each(|&arg| self.add(graph, arg));
        }
    }

    fn contains(&self, graph: &Graph, value: Value) -> bool {
        self.0.contains(&value)
            || graph[value].op == Op::Unary(UnaryOp::Bitcast) && self.contains(graph, graph[value].args[0])
    }
}

fn hoist(graph: &mut Graph, nest: &mut Nest, homes: &mut Homes, is_inside: impl Fn(Block) -> bool) {
    let effects = LoopEffects::new(graph, nest.body);
    let (mut tested, mut moved) = (Tested::default(), Vec::new());
    let entries = graph[nest.preheader].frequency;
    for &block in &nest.body.blocks {
        let is_frequent = graph[block].frequency >= entries * 0.9;
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&node| {
            let data = &graph[node];
            if !data.args.iter().all(|&arg| nest.is_invariant(arg)) {
                return true;
            }
            let is_outside = |test: &Value| homes[*test].is_some_and(|home| !is_inside(home));
            let may_move = match data.op {
                _ if !is_frequent => false,
                // Before the loop, a guard that an earlier test of the same value protects would fail.
                Op::Guard(..) => nest.state.is_some() && !data.args.iter().any(|&arg| tested.contains(graph, arg)),
                Op::Load(access) if access.pinned || effects.changes(access.alias) => false,
                // A word that is not a reference must never be in a stack map as one.
                Op::Unary(UnaryOp::Bitcast) if data.ty == Type::Ref => false,
                op if op.dereferences() || graph.needs_check(node) => {
                    graph.proofs.of(node).is_some_and(|tests| tests.iter().all(is_outside))
                }
                op => op.is_pure(),
            };
            if may_move {
                if let Op::Guard(cond, _) = data.op {
                    (graph[node].op, graph[node].state) = (Op::Guard(cond, DeoptReason::LoopGuard), nest.state);
                    homes[node] = Some(nest.preheader);
                }
                nest.variant.remove(&node);
                moved.push(node);
            } else if data.op.is_test() {
                data.args.iter().for_each(|&arg| tested.add(graph, arg));
            }
            !may_move
        });
        graph[block].nodes = nodes;
    }
    let end = graph[nest.preheader].nodes.len() - 1;
    graph[nest.preheader].nodes.splice(end..end, moved);
}
