//! Checks a graph's structure, types and dominance, and that no node has moved above a test that it relies on.

use super::HighOp;
use super::cfg::Cfg;
use super::{Block, Graph, Op, Type, Value, VectorOp};
use cranelift_entity::SecondaryMap;

/// Says what is wrong with the reachable part of `graph`, if anything.
pub fn verify(graph: &Graph) -> Result<(), String> {
    let cfg = Cfg::new(graph);
    let mut definitions = SecondaryMap::<Value, Option<(Block, usize)>>::with_capacity(graph.nodes.len());
    for &block in &cfg.order {
        for (index, &value) in graph[block].params.iter().chain(&graph[block].nodes).enumerate() {
            if definitions[value].replace((block, index)).is_some() {
                return Err(format!("{value} is defined twice"));
            }
        }
    }
    for &block in &cfg.order {
        check_edges(graph, &cfg, block).map_err(|problem| format!("{block}: {problem}"))?;
        for (index, &value) in graph[block].nodes.iter().enumerate() {
            let node = &graph[value];
            let in_state = node.state.map(|state| graph.state_values(state)).unwrap_or_default();
            for &used in node.args.iter().chain(&in_state) {
                let is_available = match definitions[used] {
                    Some((defined_in, position)) if defined_in == block => position < graph[block].params.len() + index,
                    Some((defined_in, _)) => cfg.dominates(defined_in, block),
                    None => graph[used].op.is_constant() || graph[used].op.is_virtual() && graph.order.is_empty(),
                };
                if !is_available {
                    return Err(format!("{value} in {block} uses {used}, whose definition does not dominate it"));
                }
            }
            let is_below = |test: &Value| match definitions[*test] {
                Some((defined_in, position)) if defined_in == block => position > graph[block].params.len() + index,
                Some((defined_in, _)) => cfg.dominates(block, defined_in),
                None => false,
            };
            if let Some(test) = graph.proofs.of(value).into_iter().flatten().find(is_below) {
                return Err(format!("{value} in {block} has moved above {test}, which makes it safe"));
            }
            if !is_well_typed(graph, value) {
                return Err(format!("{value} in {block} has the wrong operands or no state: {node:?}"));
            }
            if node.op.is_terminator() != (index + 1 == graph[block].nodes.len()) {
                return Err(format!("{block} does not end in its only terminator"));
            }
        }
    }
    Ok(())
}

fn check_edges(graph: &Graph, cfg: &Cfg, block: Block) -> Result<(), &'static str> {
    let terminator = &graph[*graph[block].nodes.last().ok_or("is empty")?];
    let successors = &graph[block].successors;
    let expected = match terminator.op {
        Op::Jump => 1,
        Op::Branch(_) | Op::Catch => 2,
        Op::Switch(id) => graph.switches[id].iter().map(|case| case.1 as usize + 1).fold(successors.len(), usize::max),
        _ => 0,
    };
    if successors.len() != expected {
        return Err("has the wrong number of successors");
    }
    let types = |values: &[Value]| values.iter().map(|&value| graph[value].ty).collect::<Vec<_>>();
    if terminator.op == Op::Jump {
        if types(&terminator.args) != types(&graph[successors[0]].params) {
            return Err("passes arguments that do not match the parameters");
        }
    } else if successors.iter().any(|&to| cfg.predecessors[to].len() != 1 || !graph[to].params.is_empty()) {
        return Err("branches to a merge");
    }
    if terminator.op == Op::Catch {
        let mut before = graph[block].nodes.iter().rev().skip(1).map(|&node| graph[node].op);
        if !matches!(before.find(|op| !matches!(op, Op::Result(_))), Some(Op::Call(_))) {
            return Err("catches without a call");
        }
        if graph[graph[successors[1]].nodes[0]].op != Op::CaughtException {
            return Err("has a landing pad that does not take the exception");
        }
    }
    Ok(())
}

fn is_well_typed(graph: &Graph, value: Value) -> bool {
    use Type::*;
    let node = &graph[value];
    let args: Vec<Type> = node.args.iter().map(|&arg| graph[arg].ty).collect();
    let is_address = || matches!(args[..], [Ref | I64, I32 | I64, ..]);
    let is_pair = || args.len() >= 2 && args[0] == args[1];
    let needs_state = match node.op {
        Op::CallRuntime(_) => false,
        op => op.is_safepoint() || matches!(op, Op::Guard(..) | Op::Deoptimize(_)),
    };
    let operands_fit = match node.op {
        Op::Const(_) | Op::Object(_) | Op::Param => false,
        Op::High(_) => graph.order.is_empty() && !node.op.is_virtual(),
        Op::Unary(_) => args.len() == 1,
        Op::Binary(op) => args == [node.ty, if op.is_shift() { I32 } else { node.ty }],
        Op::Fma => args == [node.ty; 3],
        Op::Compare(_) | Op::Guard(..) | Op::Branch(_) => is_pair() && args.len() == 2,
        Op::Select(_) => is_pair() && args[2..] == [node.ty; 2],
        Op::Vector(op, lanes) => {
            let (scalars, vectors) = args.split_at(args.len().saturating_sub(op.vector_arguments()));
            let scalars_fit = match op {
                VectorOp::Broadcast => scalars == [lanes.lane.ty()],
                VectorOp::First => scalars == [I64],
                _ if op.access().is_some() => scalars.len() == 2 && is_address(),
                _ => scalars.is_empty(),
            };
            scalars_fit && vectors == vec![Vector; op.vector_arguments()] && node.ty == op.result(lanes)
        }
        Op::Load(access) => is_address() && node.ty == Type::of(access.storage),
        Op::Store(access) | Op::InitRef(access) => is_address() && args[2..] == [Type::of(access.storage)],
        Op::Atomic(_, access) => is_address() && args[2..].iter().all(|&ty| ty == Type::of(access.storage)),
        Op::KeepAlive => args.len() == 1,
        Op::LoadClass | Op::RawAddress | Op::Lock | Op::Unlock => args == [Ref],
        Op::IsSubtype { .. } | Op::LookupSelector { .. } => args == [I64, I64],
        Op::AllocateArray(_) => args == [I64, I32],
        Op::Switch(_) => args == [I32],
        Op::Call(call) => {
            let parts = graph[call].shape.arguments(graph[call].entry).flat_map(|passed| passed.parts());
            args.iter().copied().eq(std::iter::once(I64).chain(parts.map(Type::of_part)))
        }
        _ => true,
    };
    let may_take_vectors = matches!(node.op, Op::Vector(..) | Op::Jump | Op::High(HighOp::Box(_)));
    operands_fit
        && (may_take_vectors || !args.contains(&Vector))
        && !args.contains(&Void)
        && (!needs_state || node.state.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{BinaryOp, Cond};

    #[test]
    fn a_node_stays_below_the_test_that_decided_its_check() {
        let mut graph = Graph::new();
        let (divisor, zero) = (graph.add_param(Graph::ENTRY, Type::I32), graph.int(0));
        let sides = [graph.add_block(0.5), graph.add_block(0.5)];
        let branch = graph.terminate(Graph::ENTRY, Op::Branch(Cond::Gt), &[divisor, zero], &sides);
        let quotient = graph.append(sides[0], Op::Binary(BinaryOp::Div), Type::I32, &[zero, divisor], None);
        sides.into_iter().for_each(|side| _ = graph.terminate(side, Op::Return, &[], &[]));
        let removed_check = graph.add_node(Op::Branch(Cond::Ne), Type::Void, &[divisor, zero], None);
        graph.proofs.add(quotient, [removed_check]);
        graph.proofs.forward(removed_check, [branch]);
        assert_eq!(verify(&graph), Ok(()));

        graph[sides[0]].nodes.remove(0);
        graph[Graph::ENTRY].nodes.insert(0, quotient);
        assert_eq!(verify(&graph), Err(format!("{quotient} in b0 has moved above {branch}, which makes it safe")));
    }
}
