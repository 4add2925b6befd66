//! Loop-invariant code motion, inner loops first, followed by the removal of range checks.
//!
//! A guard that moves is a bet that it would have been reached. It takes the state of the checkpoint before the loop,
//! and if it fails that loop gets no bets again.
//!
//! A node that can fault is safe before the loop if the tests that protect it are. Those are tests of the same invariant
//! values, and they come earlier in reverse postorder. So each invariant test that stays *ties* the values that it
//! depends on, and nothing that can fault on a tied value moves.

use super::memory::{LoopEffects, clobbered};
use super::range_checks;
use crate::ir::cfg::{Cfg, Loop, Loops};
use crate::ir::{Alias, Block, DeoptReason, Graph, HighOp, Op, StateId, Type, UnaryOp, Value};
use crate::unit::Unit;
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
}

pub fn optimize_loops(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let loops = Loops::new(&cfg);
    for index in 0..loops.loops.len() {
        let Some(mut nest) = Nest::new(unit, &cfg, &loops, index) else { continue };
        hoist(&mut unit.graph, &mut nest);
        range_checks::remove(unit, &nest);
    }
    !loops.loops.is_empty()
}

fn entry_state(graph: &Graph, preheader: Block) -> Option<StateId> {
    // The stores that fill a new value have no effect that the interpreter could repeat.
    let has_no_effect = |node: &&Value| clobbered(graph[**node].op).is_none_or(|alias| alias == Alias::Immutable);
    let mut latest = graph[preheader].nodes.iter().rev().take_while(has_no_effect);
    graph[*latest.find(|&&node| graph[node].op == Op::High(HighOp::Checkpoint))?].state
}

#[derive(Default)]
struct Ties {
    values: FxHashSet<Value>,
    /// Whether any invariant test has stayed. An index may be protected by a test that does not name it.
    is_any: bool,
}

impl Ties {
    fn add(&mut self, graph: &Graph, value: Value) {
        self.is_any = true;
        let node = &graph[value];
        if !matches!(node.op, Op::Const(_)) && self.values.insert(value) && node.op.is_pure() {
            // A test of a field says nothing of the object that holds it.
            let is_field = matches!(node.op, Op::Load(_)) && graph[node.args[0]].ty == Type::Ref;
            node.args.iter().filter(|_| !is_field).for_each(|&arg| self.add(graph, arg));
        }
    }

    fn holds(&self, graph: &Graph, value: Value) -> bool {
        self.values.contains(&value)
            || graph[value].op == Op::Unary(UnaryOp::Bitcast) && self.holds(graph, graph[value].args[0])
    }
}

fn hoist(graph: &mut Graph, nest: &mut Nest) {
    let effects = LoopEffects::new(graph, nest.body);
    let (mut ties, mut moved) = (Ties::default(), Vec::new());
    let entries = graph[nest.preheader].frequency;
    for &block in &nest.body.blocks {
        let is_frequent = graph[block].frequency >= entries * 0.9;
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&node| {
            let data = &graph[node];
            if !data.args.iter().all(|&arg| nest.is_invariant(arg)) {
                return true;
            }
            let moves = is_frequent && may_move(graph, node, &ties, &effects, nest.state.is_some());
            if moves {
                if let Op::Guard(cond, _) = data.op {
                    (graph[node].op, graph[node].state) = (Op::Guard(cond, DeoptReason::LoopGuard), nest.state);
                }
                nest.variant.remove(&node);
                moved.push(node);
            } else if matches!(data.op, Op::Guard(..) | Op::Branch(_) | Op::Switch(_)) {
                data.args.iter().for_each(|&arg| ties.add(graph, arg));
            }
            !moves
        });
        graph[block].nodes = nodes;
    }
    let end = graph[nest.preheader].nodes.len() - 1;
    graph[nest.preheader].nodes.splice(end..end, moved);
}

fn may_move(graph: &Graph, node: Value, ties: &Ties, effects: &LoopEffects, may_bet: bool) -> bool {
    let node = &graph[node];
    let is_untied = || !node.args.iter().any(|&arg| ties.holds(graph, arg));
    match node.op {
        // A guard behind a test of the same value is a poor bet.
        Op::Guard(..) => may_bet && is_untied(),
        Op::Load(access) if access.pinned || effects.changes(access.alias) => false,
        Op::Load(access) if matches!(access.alias, Alias::Element(_)) => !ties.is_any,
        Op::Binary(op) if op.is_division() && node.ty.is_integer() => !ties.is_any,
        // A word that is not a reference must never be in a stack map as one.
        Op::Unary(UnaryOp::Bitcast) if node.ty == Type::Ref => false,
        Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Select(_) => true,
        op => (op.is_pure() || matches!(op, Op::Load(_))) && is_untied(),
    }
}
