//! Three rewrites of control flow: jump threading, turning a branch to a deoptimization into a guard, and
//! if-conversion, which turns an unpredictable branch into selects.
//!
//! They make merges without checkpoints, so they run after the passes that need those.

use super::jump_threading::thread_jumps;
use super::simplify::{MAX_ROUNDS, simplify};
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Op, Test, Type, Value, Values};
use crate::unit::Unit;
use smallvec::smallvec;

/// The least share of the executions that each side must have for a select to beat the branch predictor.
const UNPREDICTABLE: f32 = 0.15;
const MAX_SELECTS: usize = 2;
/// How many nodes one side may compute for a select.
const MAX_SPECULATED: usize = 2;

pub fn optimize_branches(unit: &mut Unit) -> bool {
    for _ in 0..MAX_ROUNDS {
        if !thread_jumps(unit) {
            break;
        }
        simplify(unit);
    }
    let cfg = Cfg::new(&unit.graph);
    let mut changed = false;
    for &block in &cfg.order {
        let terminator = &unit.graph[unit.graph.terminator(block)];
        if let Op::Branch(cond) = terminator.op {
            let test = Test::new(cond, terminator.args[0], terminator.args[1]);
            changed |= make_guard(unit, block, test) || make_selects(unit, block, test);
        }
    }
    unit.graph.apply_replacements();
    changed
}

fn make_guard(unit: &mut Unit, block: Block, test: Test) -> bool {
    let sides = unit.graph[block].successors.clone();
    for (side, avoids) in [(0, unit.negated(test)), (1, test)] {
        let first = &unit.graph[unit.graph[sides[side]].nodes[0]];
        if let (Op::Deoptimize(reason), state) = (first.op, first.state) {
            // The branch node itself becomes the guard, so proof edges to it stay valid.
            let branch = unit.graph.terminator(block);
            let node = &mut unit.graph[branch];
            (node.op, node.args, node.state) = (Op::Guard(avoids.cond, reason), smallvec![avoids.a, avoids.b], state);
            unit.graph.terminate(block, Op::Jump, &[], &[sides[1 - side]]);
            return true;
        }
    }
    false
}

fn make_selects(unit: &mut Unit, block: Block, test: Test) -> bool {
    let graph = &unit.graph;
    let sides = [0, 1].map(|side| graph[block].successors[side]);
    let is_cheap = |&node: &Value| match graph[node].op {
        Op::Binary(op) => !op.is_division() && graph[node].ty.is_integer(),
        op => op == Op::Jump,
    };
    let is_simple =
        |&side: &Block| graph[side].nodes.len() <= MAX_SPECULATED + 1 && graph[side].nodes.iter().all(is_cheap);
    if !sides.iter().all(is_simple) || graph[sides[0]].successors != graph[sides[1]].successors {
        return false;
    }
    let [yes, no] = sides.map(|side| graph[graph.terminator(side)].args.clone());
    let differing: Vec<(Value, Value)> =
        yes.iter().copied().zip(no.iter().copied()).filter(|pair| pair.0 != pair.1).collect();
    let truth = |&(a, b): &(Value, Value)| {
        let bits = graph.bits(a).zip(graph.bits(b)).filter(|_| graph[a].ty == Type::I32);
        bits.filter(|bits| matches!(bits, (0, 1) | (1, 0))).map(|bits| bits.0 == 1)
    };
    let rarer = graph[sides[0]].frequency.min(graph[sides[1]].frequency);
    let selects_pay = rarer >= UNPREDICTABLE * graph[block].frequency && !unit.ty(test.a).is_float();
    let is_fit = |pair: &(Value, Value)| truth(pair).is_some() || selects_pay && !graph[pair.0].ty.is_float();
    if differing.len() > MAX_SELECTS || !differing.iter().all(is_fit) {
        return false;
    }
    let truths: Vec<Option<bool>> = yes.iter().zip(&no).map(|(&a, &b)| truth(&(a, b))).collect();
    let merge = graph[sides[0]].successors[0];
    unit.graph[block].nodes.pop();
    for side in sides {
        let nodes = &unit.graph[side].nodes;
        let computed = nodes[..nodes.len() - 1].to_vec();
        unit.graph[block].nodes.extend(computed);
    }
    unit.block = block;
    let select = |((yes, no), truth): ((Value, Value), Option<bool>)| match truth {
        Some(true) => unit.compare(test),
        Some(false) => unit.compare(unit.negated(test)),
        None => unit.select(test, yes, no),
    };
    let args: Values = yes.into_iter().zip(no).zip(truths).map(select).collect();
    unit.graph.terminate(block, Op::Jump, &args, &[merge]);
    true
}
