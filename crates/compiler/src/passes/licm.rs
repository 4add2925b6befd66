//! Loop-invariant code motion (LICM), inner loops first. Range check elimination follows it in each loop.
//!
//! Hoisting a guard speculates that the loop would have reached it. The guard takes the state of the checkpoint in the
//! preheader, and once such a guard has failed, no guard is hoisted out of that loop again.
//!
//! A node that can fault is hoisted only when all tests that it has [proof edges](crate::ir::Proofs) to are outside the
//! loop.

use super::canonical_loop::CanonicalLoop;
use super::memory::LoopEffects;
use super::proof_edges::add_object_proofs;
use super::range_checks;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Block, DeoptReason, Graph, Op, Type, UnaryOp, Value};
use crate::unit::Unit;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// The block of each test. A range check that was replaced by guards before its loop keeps its old block, so the
/// accesses that rely on it stay inside.
type TestBlocks = SecondaryMap<Value, Option<Block>>;

pub fn hoist_invariants(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let loops = Loops::new(&cfg);
    if loops.loops.is_empty() {
        return false;
    }
    add_object_proofs(&mut unit.graph, &cfg, &loops);
    let mut test_blocks = TestBlocks::new();
    for &block in &cfg.order {
        let tests = unit.graph[block].nodes.iter().filter(|&&node| unit.graph[node].op.is_test());
        tests.for_each(|&test| test_blocks[test] = Some(block));
    }
    for index in 0..loops.loops.len() {
        let Some(mut lp) = CanonicalLoop::new(unit, &cfg, &loops, index) else { continue };
        hoist(&mut unit.graph, &mut lp, &mut test_blocks, |block| loops.contains(index, block));
        range_checks::eliminate(unit, &lp);
    }
    true
}

/// The values that are tested by invariant tests which could not be hoisted.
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

fn hoist(graph: &mut Graph, lp: &mut CanonicalLoop, test_blocks: &mut TestBlocks, is_inside: impl Fn(Block) -> bool) {
    let effects = LoopEffects::new(graph, lp.body);
    let (mut tested, mut moved) = (Tested::default(), Vec::new());
    let entries = graph[lp.preheader].frequency;
    for &block in &lp.body.blocks {
        let is_frequent = graph[block].frequency >= entries * 0.9;
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        nodes.retain(|&node| {
            let data = &graph[node];
            if !data.args.iter().all(|&arg| lp.is_invariant(arg)) {
                return true;
            }
            let is_outside = |test: &Value| test_blocks[*test].is_some_and(|block| !is_inside(block));
            let may_move = match data.op {
                _ if !is_frequent => false,
                // Do not hoist a guard that an earlier test of the same value protects: before the loop it would fail.
                Op::Guard(..) => lp.state.is_some() && !data.args.iter().any(|&arg| tested.contains(graph, arg)),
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
                    (graph[node].op, graph[node].state) = (Op::Guard(cond, DeoptReason::LoopGuard), lp.state);
                    test_blocks[node] = Some(lp.preheader);
                }
                lp.variant.remove(&node);
                moved.push(node);
            } else if data.op.is_test() {
                data.args.iter().for_each(|&arg| tested.add(graph, arg));
            }
            !may_move
        });
        graph[block].nodes = nodes;
    }
    let end = graph[lp.preheader].nodes.len() - 1;
    graph[lp.preheader].nodes.splice(end..end, moved);
}
