//! Range check smearing: the checks of nearby indexes into one array, within a block, become checks of the lowest and
//! the highest, at the place of the first. If those fail, the interpreter goes on from there, and finds which access throws.

use rustc_hash::FxHashMap;

use crate::ir::cfg::Cfg;
use crate::ir::{BinaryOp, Cond, DeoptReason, Graph, Op, Test, Type, Value};
use crate::unit::Unit;

/// Constants beyond this are not split off an index. So two indexes that are in bounds have no overflow between them.
const MAX_OFFSET: i64 = 1 << 10;

/// An integer as a value, if it is no constant, plus a small constant.
pub fn split_offset(graph: &Graph, index: Value) -> (Option<Value>, i64) {
    let small = |value| graph.bits(value).filter(|offset| (-MAX_OFFSET..=MAX_OFFSET).contains(offset));
    let split = match (graph[index].op, &graph[index].args[..]) {
        (Op::Binary(BinaryOp::Add), &[term, more]) => small(more).map(|offset| (Some(term), offset)),
        _ => small(index).map(|offset| (None, offset)),
    };
    split.unwrap_or((Some(index), 0))
}

/// Says whether it has changed any.
pub fn smear(unit: &mut Unit) -> bool {
    let mut changed = false;
    for block in Cfg::new(&unit.graph).order {
        let graph = &unit.graph;
        let check_of = |graph: &Graph, node: Value| {
            let Op::Guard(cond, DeoptReason::Throws) = graph[node].op else { return None };
            let test = Test::new(cond, graph[node].args[0], graph[node].args[1]);
            let test =
                [test, test.swapped()].into_iter().find(|it| it.cond == Cond::ULt && graph[it.a].ty == Type::I32)?;
            let (term, offset) = split_offset(graph, test.a);
            graph.range(test.b).is_non_negative().then_some(((term, test.b), offset))
        };
        let mut groups = FxHashMap::<_, Vec<(Value, i64)>>::default();
        for &node in &graph[block].nodes {
            check_of(graph, node)
                .into_iter()
                .for_each(|(key, offset)| groups.entry(key).or_default().push((node, offset)));
        }
        let may_widen = |first: Value| {
            graph[first].state.is_some_and(|state| {
                !unit.env.has_failed(graph[state].method, graph[state].bci.into(), DeoptReason::WidenedCheck)
            })
        };
        groups.retain(|_, checks| checks.len() > 1 && may_widen(checks[0].0));
        if groups.is_empty() {
            continue;
        }
        changed = true;
        unit.rebuild(block, |unit, node| {
            let Some((&(term, length), checks)) =
                check_of(&unit.graph, node).and_then(|it| groups.get_key_value(&it.0))
            else {
                return true;
            };
            if node == checks[0].0 {
                let offsets = checks.iter().map(|check| check.1);
                let ends = [offsets.clone().min(), offsets.max()].into_iter().flatten();
                let guards: Vec<Value> = ends
                    .map(|offset| {
                        let term = term.unwrap_or(unit.int(0));
                        let args = [unit.binary_with(BinaryOp::Add, term, offset), length];
                        unit.effect(
                            Op::Guard(Cond::ULt, DeoptReason::WidenedCheck),
                            Type::Void,
                            &args,
                            unit.graph[node].state,
                        )
                    })
                    .collect();
                checks.iter().for_each(|check| unit.graph.proofs.forward(check.0, guards.iter().copied()));
            }
            false
        });
    }
    changed
}
