//! Jump threading by tail duplication.
//!
//! Where a merge soon tests something that one of its predecessors knows, such as whether an inlined method has
//! returned null, the nodes up to the test are copied into every predecessor. The values that the merge defined then
//! have several definitions, so SSA form is rebuilt for them.

use super::ssa_builder::SsaBuilder;
use super::substitution::Substitution;
use crate::builder::RARE;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, HighOp, Op, Test, Type, Value, Values};
use crate::unit::Unit;
use cranelift_entity::SecondaryMap;

/// How many nodes may come before the test, and how many copies of them there may be in all.
const MAX_PREFIX: usize = 8;
const MAX_COPIES: usize = 32;

/// For each predecessor, the values of the merge and its own copies of them.
type Definitions = SecondaryMap<Block, Vec<(Value, Value)>>;

/// Says whether it has threaded any jump.
pub fn thread_jumps(unit: &mut Unit) -> bool {
    bypass_empty_merges(&mut unit.graph);
    let cfg = Cfg::new(&unit.graph);
    let (mut definitions, mut is_variable) = (Definitions::new(), SecondaryMap::<Value, bool>::new());
    let mut changed = false;
    for &block in &cfg.order[1..] {
        let predecessors = &cfg.predecessors[block];
        if predecessors.iter().any(|&from| cfg.position(from) >= cfg.position(block)) {
            continue;
        }
        let Some(length) = prefix_length(unit, block, predecessors) else { continue };
        let prefix: Vec<Value> = unit.graph[block].nodes.drain(..length).collect();
        let params = std::mem::take(&mut unit.graph[block].params);
        params.iter().chain(&prefix).for_each(|&value| is_variable[value] = true);
        let mut branches = Vec::new();
        for &from in predecessors {
            let (copies, test) = copy_prefix(unit, from, &params, &prefix);
            definitions[from].extend(copies);
            match test {
                Some(test) => branches.push((from, test)),
                None => _ = unit.graph.terminate(from, Op::Jump, &[], &[block]),
            }
        }
        copy_branch(unit, block, &branches);
        changed = true;
    }
    if changed {
        repair(&mut unit.graph, &definitions, &is_variable);
    }
    changed
}

/// Bypasses each merge that only jumps to another merge, whose test the first one's predecessors may then decide.
fn bypass_empty_merges(graph: &mut Graph) {
    let mut cfg = Cfg::new(graph);
    for block in cfg.order.clone() {
        let (&[jump], &[next]) = (&graph[block].nodes[..], &graph[block].successors[..]) else { continue };
        let is_plain_merge = |merge: Block| {
            let predecessors = &cfg.predecessors[merge];
            predecessors.len() > 1 && predecessors.iter().all(|&from| cfg.position(from) < cfg.position(merge))
        };
        if !is_plain_merge(block) || !is_plain_merge(next) {
            continue;
        }
        // The block dominates no other, so only its jump uses its parameters.
        let predecessors = std::mem::take(&mut cfg.predecessors[block]);
        for &from in &predecessors {
            let args = graph[jump].args.iter().map(|&arg| incoming(graph, from, block, arg).unwrap_or(arg)).collect();
            let own_jump = graph.terminator(from);
            graph[own_jump].args = args;
            graph[from].successors[0] = next;
        }
        cfg.predecessors[next].retain(|from| *from != block);
        cfg.predecessors[next].extend(predecessors);
    }
}

/// What `from` passes for `value`, if that is a parameter of `block`.
fn incoming(graph: &Graph, from: Block, block: Block, value: Value) -> Option<Value> {
    let index = graph[block].params.iter().position(|&param| param == value)?;
    Some(graph[graph.terminator(from)].args[index])
}

/// How many of the block's nodes to copy, if that pays.
fn prefix_length(unit: &mut Unit, block: Block, predecessors: &[Block]) -> Option<usize> {
    if unit.graph[block].params.is_empty() {
        return None;
    }
    for index in 0..=MAX_PREFIX.min(MAX_COPIES / predecessors.len()) {
        let node = unit.graph[block].nodes[index];
        if predecessors.iter().any(|&from| decides(unit, from, block, node)) {
            return Some(index + 1);
        }
        let op = unit.graph[node].op;
        if op.is_terminator() || op.is_safepoint() || op == Op::High(HighOp::Checkpoint) {
            break;
        }
    }
    None
}

/// Whether the test that `node` makes folds, or gets simpler, with the arguments that `from` passes.
fn decides(unit: &mut Unit, from: Block, block: Block, node: Value) -> bool {
    let (Op::Branch(cond) | Op::Guard(cond, _)) = unit.graph[node].op else { return false };
    let incoming = |graph: &Graph, value| incoming(graph, from, block, value);
    let tested = [0, 1].map(|index| unit.graph[node].args[index]);
    let [a, b] = tested.map(|value| {
        let data = &unit.graph[value];
        let object = data.args.first().filter(|_| data.op == Op::LoadClass).and_then(|&arg| incoming(&unit.graph, arg));
        match object.and_then(|object| unit.graph.types[object].exact_class()) {
            Some(class) => unit.graph.address(class),
            None => incoming(&unit.graph, value).unwrap_or(value),
        }
    });
    [a, b] != tested && (unit.fold_test(Test::new(cond, a, b)).is_err() || matches!(unit.graph[a].op, Op::Compare(_)))
}

/// Replaces the jump of `from` by a copy of `prefix`. Returns each value with its copy, and the test if the last node
/// is a branch, which is not copied yet.
fn copy_prefix(
    unit: &mut Unit,
    from: Block,
    params: &[Value],
    prefix: &[Value],
) -> (Vec<(Value, Value)>, Option<Test>) {
    let jump = unit.graph[from].nodes.pop().expect("a finished block has a terminator");
    let mut copies: Vec<_> = params.iter().copied().zip(unit.graph[jump].args.iter().copied()).collect();
    unit.block = from;
    for &node in prefix {
        let copy_of = |value: Value| copies.iter().find(|copy| copy.0 == value).map_or(value, |copy| copy.1);
        let (op, ty, state) = (unit.graph[node].op, unit.graph[node].ty, unit.graph[node].state);
        let args: Values = unit.graph[node].args.iter().map(|&arg| copy_of(arg)).collect();
        if let Op::Branch(cond) = op {
            return (copies, Some(Test::new(cond, args[0], args[1])));
        }
        let copy = match state {
            Some(state) => {
                let state = Substitution::default().state(&mut unit.graph, state, &mut |_, value| copy_of(value));
                unit.effect(op, ty, &args, Some(state))
            }
            None => unit.emit_proved(op, ty, &args, unit.graph.types[node], unit.graph.proofs.of(node)),
        };
        copies.extend((ty != Type::Void).then_some((node, copy)));
    }
    (copies, None)
}

/// Ends each predecessor with its own copy of the branch. The copies that do not fold share the frequency that the
/// others leave.
fn copy_branch(unit: &mut Unit, block: Block, branches: &[(Block, Test)]) {
    if branches.is_empty() {
        return;
    }
    let targets = std::mem::take(&mut unit.graph[block].successors);
    let mut left = [0, 1].map(|side| unit.graph[targets[side]].frequency);
    for &(from, test) in branches {
        if let Err(holds) = unit.fold_test(test) {
            let side = &mut left[usize::from(!holds)];
            *side = (*side - unit.graph[from].frequency).max(*side * 0.01);
        }
    }
    let probability = (left[0] / (left[0] + left[1] + f32::MIN_POSITIVE)).clamp(RARE, 1.0 - RARE);
    for &(from, test) in branches {
        unit.block = from;
        for (side, &target) in unit.branch(test, probability).into_iter().zip(&targets) {
            side.map(|side| unit.graph.terminate(side, Op::Jump, &[], &[target]));
        }
    }
}

/// Rebuilds SSA form: each use of a duplicated value gets the definition that reaches it.
fn repair(graph: &mut Graph, definitions: &Definitions, is_variable: &SecondaryMap<Value, bool>) {
    let cfg = Cfg::new(graph);
    let mut variables = SsaBuilder::new(&cfg);
    for &block in &cfg.order {
        let mut read = |graph: &mut Graph, value: Value| match is_variable[value] {
            true => variables.read(graph, block, value, graph[value].ty),
            false => value,
        };
        let mut substitution = Substitution::default();
        for index in 0..graph[block].nodes.len() {
            substitution.node(graph, graph[block].nodes[index], &mut read);
        }
        let defined: Vec<_> =
            definitions[block].iter().map(|&(variable, value)| (variable, read(graph, value))).collect();
        defined.into_iter().for_each(|(variable, value)| variables.write(block, variable, value));
    }
    variables.finish(graph, |block| block);
}
