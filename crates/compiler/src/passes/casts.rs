//! Sinks the cast of a receiver to an interface below the tests for its frequent classes, which imply it.
//!
//! A cast from a generic collection mostly stands right before a call. Only the receivers that are left then probe their
//! class's table. Nothing lies between the cast and a test, so the cast's frame state is still right.

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Cond, Op, Type, Value};
use crate::unit::Unit;

pub fn sink_casts(unit: &mut Unit) {
    let cfg = Cfg::new(&unit.graph);
    // In reverse postorder a cast goes down a whole chain of tests.
    for &block in &cfg.order {
        let Some((guard, rest)) = implied_cast(unit, &cfg, block) else { continue };
        let graph = &mut unit.graph;
        let (op, args, state) = (graph[guard].op, graph[guard].args.clone(), graph[guard].state);
        let (test_op, test_args) = (graph[args[0]].op, graph[args[0]].args.clone());
        let test = graph.add_node(test_op, Type::I32, &test_args, None);
        let sunk = graph.add_node(op, Type::Void, &[test, args[1]], state);
        graph[block].nodes.retain(|&node| node != guard);
        graph[rest].nodes.splice(..0, [test, sunk]);
    }
}

/// The guard before the block's branch, if it holds for the class that this tests for, and the side for other classes.
fn implied_cast(unit: &Unit, cfg: &Cfg, block: Block) -> Option<(Value, Block)> {
    let graph = &unit.graph;
    let &[.., guard, branch] = &graph[block].nodes[..] else { return None };
    let rest = match graph[branch].op {
        Op::Branch(Cond::Eq) => graph[block].successors[1],
        Op::Branch(Cond::Ne) => graph[block].successors[0],
        _ => return None,
    };
    let (Op::Guard(Cond::Ne, _), &[test, zero]) = (graph[guard].op, &graph[guard].args[..]) else { return None };
    let (Op::IsSubtype { .. }, &[class, wanted]) = (graph[test].op, &graph[test].args[..]) else { return None };
    let is_implied = graph.bits(zero) == Some(0)
        && graph[branch].args[0] == class
        && unit.env.is_subtype(unit.class_at(graph[branch].args[1])?, unit.class_at(wanted)?);
    (is_implied && cfg.predecessors[rest].len() == 1).then_some((guard, rest))
}
