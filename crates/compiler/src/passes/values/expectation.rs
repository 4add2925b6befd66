//! Speculates that a reference has the class of the scalarized value that it is merged with, so that the merge can be split.
//!
//! Generic code knows no classes: `T result = initial; for (...) result = f(result)` merges an `Object` with a value, which
//! would then be allocated in each iteration. This is done in the copies of methods that exist for one value class, and
//! wherever the result of the merge is at once cast to the class, as after a call of one of several lambdas.

use super::scalarized;
use crate::environment::Class;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Cond, DeoptReason, HighOp, Op, RefType, StateId, Test, Type, Value};
use crate::passes::memory::clobbered;
use crate::unit::Unit;
use rustc_hash::FxHashMap;

/// Each edge into a parameter: the block that it leaves, and the index of the argument.
type Edges = Vec<(Value, Vec<(Block, usize)>)>;

/// The types of the parameters have been inferred. Says whether any parameter is now expected to have a class.
pub fn expect_classes(unit: &mut Unit, cfg: &Cfg) -> bool {
    let graph = &unit.graph;
    let is_open = |param: Value| graph[param].ty == Type::Ref && unit.lattice.value_class(graph.types[param]).is_none();
    let (mut edges, mut casts) = (Edges::new(), FxHashMap::default());
    for &block in &cfg.order[1..] {
        for (index, &param) in graph[block].params.iter().enumerate().filter(|it| is_open(*it.1)) {
            casts.extend(graph[block].nodes.iter().find_map(|&node| match graph[node].op {
                Op::High(HighOp::Cast(class)) if graph[node].args[0] == param => Some((param, class)),
                _ => None,
            }));
            edges.push((param, cfg.predecessors[block].iter().map(|&from| (from, index)).collect()));
        }
    }
    let mut expected = reaching_classes(unit, &edges);
    let needs_guard = |unit: &Unit, expected: &FxHashMap<Value, Class>, input: Value, class| {
        let known = unit.lattice.value_class(unit.graph.types[input]).or(expected.get(&input).copied());
        !unit.is_null(input) && known != Some(class)
    };
    let guard_state = |unit: &Unit, param: Value, from: Block, input: Value, class: Class| {
        let state = guard_state(unit, from, input, class)?;
        (casts.get(&param) == Some(&class) || unit.env.is_copy(unit.graph[state].method)).then_some(state)
    };
    // A parameter is dropped if an edge into it cannot be guarded. The edges out of it then need guards themselves.
    while let Some(&(param, _)) = edges.iter().find(|(param, inputs)| {
        expected.get(param).is_some_and(|&class| {
            inputs.iter().any(|&(from, index)| {
                let input = unit.graph.argument(from, index);
                needs_guard(unit, &expected, input, class) && guard_state(unit, *param, from, input, class).is_none()
            })
        })
    }) {
        expected.remove(&param);
    }
    for (param, inputs) in &edges {
        let Some(&class) = expected.get(param) else { continue };
        for &(from, index) in inputs {
            let input = unit.graph.argument(from, index);
            if let Some(state) =
                guard_state(unit, *param, from, input, class).filter(|_| needs_guard(unit, &expected, input, class))
            {
                let (cast, jump) = (guard(unit, from, input, class, state), unit.graph.terminator(from));
                unit.graph[jump].args[index] = cast;
            }
        }
    }
    !expected.is_empty()
}

/// For each parameter that scalarized values reach, the class of the first that is found to.
fn reaching_classes(unit: &Unit, edges: &Edges) -> FxHashMap<Value, Class> {
    let (graph, mut found) = (&unit.graph, FxHashMap::default());
    loop {
        let count = found.len();
        for (param, inputs) in edges {
            let class_of = |input: Value| {
                let merged = || unit.lattice.value_class(graph.types[input]).filter(|_| graph[input].op == Op::Param);
                scalarized(graph, input).or_else(merged).or(found.get(&input).copied())
            };
            if let Some(class) = inputs.iter().find_map(|&(from, index)| class_of(graph.argument(from, index))) {
                found.entry(*param).or_insert(class);
            }
        }
        if found.len() == count {
            return found;
        }
    }
}

/// The state for a guard at the end of `block`, if there is one and the guard has a chance.
fn guard_state(unit: &Unit, block: Block, input: Value, class: Class) -> Option<StateId> {
    let graph = &unit.graph;
    let is_possible =
        graph.types[input].class.is_none_or(|known| !graph.types[input].exact && unit.env.is_subtype(class, known));
    let mut latest = graph[block].nodes.iter().rev().take_while(|&&node| clobbered(graph[node].op).is_none());
    let state = graph[*latest.find(|&&node| graph[node].op == Op::High(HighOp::Checkpoint))?].state?;
    let (method, bci) = (graph[state].method, graph[state].bci.into());
    (is_possible && !unit.env.has_failed(method, bci, DeoptReason::MergedClass)).then_some(state)
}

fn guard(unit: &mut Unit, block: Block, input: Value, class: Class, state: StateId) -> Value {
    unit.before_terminator(block, |unit| {
        let require = |unit: &mut Unit, test: Test| {
            unit.effect(Op::Guard(test.cond, DeoptReason::MergedClass), Type::Void, &[test.a, test.b], Some(state));
        };
        let is_present = unit.test(Cond::Ne, input, 0);
        require(unit, is_present);
        let actual = unit.emit(Op::LoadClass, Type::I64, &[input]);
        let has_class = unit.test_address(Cond::Eq, actual, class);
        require(unit, has_class);
        unit.emit_typed(Op::High(HighOp::Cast(class)), Type::Ref, &[input], RefType::instance(class))
    })
}
