//! The optimizations that depend on where the safepoints finally are. Checkpoints are removed here too.
//!
//! An object that was allocated since the last safepoint is young, so a store to it needs no card mark. A store of zero
//! is dropped if nothing can have written the field, and adjacent constant stores are merged. A small leaf method needs
//! no stack check.

use super::{dead_code, stores};
use crate::ir::alias::Use;
use crate::ir::cfg::Cfg;
use crate::ir::{Alias, Block, DeoptReason, Graph, HighOp, Node, Op, Resume, Storage, Value};
use crate::unit::Unit;
use abi::code_metadata::Assumption;
use vmdata::RuntimeCall;

/// A method with no more nodes than this has a frame that fits below the stack limit.
const MAX_LEAF_NODES: usize = 300;

pub fn optimize_between_safepoints(unit: &mut Unit) {
    note_ownership(unit);
    let graph = &mut unit.graph;
    let cfg = Cfg::new(graph);
    for &block in &cfg.order {
        optimize_initializing_stores(graph, block);
        stores::merge_initializing_stores(graph, block);
    }
    dead_code::eliminate(graph);
    let cfg = Cfg::new(graph);
    let nodes = || cfg.order.iter().flat_map(|&block| &graph[block].nodes).copied();
    // Past a debugger's trap the interpreter goes on, and may call this code again.
    let may_recurse = |node: Value| match graph[node].op {
        Op::Call(_) | Op::Deoptimize(DeoptReason::Debugger) | Op::Guard(_, DeoptReason::Debugger) => true,
        op => op == Op::CallRuntime(RuntimeCall::Throw) && unit.settings.traps_exceptions,
    };
    if nodes().count() <= MAX_LEAF_NODES && !nodes().any(may_recurse) {
        let is_stack_check =
            |&node: &Value| graph[node].state.is_some_and(|state| graph[state].resume == Resume::Entry);
        if let Some(index) = graph[Graph::ENTRY].nodes.iter().position(is_stack_check) {
            graph[Graph::ENTRY].nodes.remove(index);
        }
    }
}

/// A loaded owner word is reused across safepoints. The assumption makes the runtime deoptimize the frame if its thread
/// loses the object meanwhile.
fn note_ownership(unit: &mut Unit) {
    let graph = &unit.graph;
    let loads_owner = |node: &&Node| matches!(node.op, Op::Load(access) if access.alias == Alias::OwnerWord);
    let holders = graph.nodes.values().filter(loads_owner).map(|load| graph.resolve(load.args[0]));
    let kinds: Vec<bool> = holders.map(|holder| graph[holder].op.is_constant()).collect();
    kinds.into_iter().for_each(|of_constant| unit.assume(Assumption::KeepsOwnership { of_constant }));
}

fn optimize_initializing_stores(graph: &mut Graph, block: Block) {
    let mut nodes = std::mem::take(&mut graph[block].nodes);
    let mut young = None;
    // The offsets in `young` that may not be zero, or `None` if any may not.
    let mut written: Option<Vec<i32>> = None;
    nodes.retain(|&node| {
        let data = &graph[node];
        match (data.op, young.and_then(|object| graph.use_of(object, data))) {
            (Op::High(HighOp::Checkpoint), _) => return false,
            (Op::Allocate { .. }, _) => (young, written) = (Some(node), Some(Vec::new())),
            (op, _) if op.is_safepoint() => young = None,
            (_, Some(Use::Store(access))) => {
                let is_zero = graph.bits(data.args[2]) == Some(0);
                if is_zero && written.as_ref().is_some_and(|offsets| !offsets.contains(&access.offset)) {
                    return false;
                }
                written.iter_mut().for_each(|offsets| offsets.push(access.offset));
                if access.storage == Storage::Ref {
                    graph[node].op = Op::InitRef(access);
                }
            }
            (_, None | Some(Use::Load(_) | Use::Class)) => {}
            (_, Some(_)) => written = None,
        }
        true
    });
    graph[block].nodes = nodes;
}
