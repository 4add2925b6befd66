//! Escape analysis through merges and loops: prepares new objects that meet in a parameter for scalar replacement.
//!
//! The parameter becomes a new object of its own, which takes the fields of whichever one arrives. Nothing can tell if
//! none of them escapes or is locked, and none has another name beyond the merge. Then all of them are replaced, so the
//! new allocations need no frame state.

use std::collections::BTreeMap;

use super::users::Users;
use crate::ir::alias::Use;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Block, Graph, ObjectLayout, Op, Type, Value};
use crate::unit::Unit;

/// An allocation, or a parameter that one reaches.
#[derive(Clone, Copy)]
struct Member {
    origin: Block,
    /// An allocation that it is like.
    model: Value,
}

type Members = BTreeMap<Value, Member>;

/// Scalar replacement must follow at once.
pub fn split_parameters(unit: &mut Unit, cfg: &Cfg) {
    let mut members = reached(unit, cfg);
    if members.is_empty() {
        return;
    }
    let fields = drop_unfit(unit, cfg, &mut members);
    let (index, graph) = (unit.long(0), &mut unit.graph);
    let params: Vec<_> = members.iter().filter(|(value, _)| graph[**value].op == Op::Param).collect();
    for (&param, &Member { origin, model }) in params {
        let position = graph[origin].params.iter().position(|&own| own == param).expect("the block has it");
        let (mut nodes, fields) = (
            vec![param],
            fields.iter().filter(|field| is_alike(graph, field.0, model)).map(|field| field.1).collect::<Vec<_>>(),
        );
        graph[origin].params.remove(position);
        for &access in &fields {
            let contents = graph.add_param(origin, Type::of(access.storage));
            nodes.push(graph.add_node(Op::Store(access), Type::Void, &[param, index, contents], None));
        }
        (graph[param].op, graph[param].args) = (graph[model].op, graph[model].args.clone());
        graph[origin].nodes.splice(0..0, nodes);
        for &from in &cfg.predecessors[origin] {
            let jump = graph[from].nodes.pop().expect("a block has a terminator");
            let object = graph[jump].args.remove(position);
            for &access in &fields {
                let contents = graph.append(from, Op::Load(access), Type::of(access.storage), &[object, index], None);
                graph[jump].args.push(contents);
            }
            graph[from].nodes.push(jump);
        }
    }
}

fn is_alike(graph: &Graph, a: Value, b: Value) -> bool {
    (graph[a].op, &graph[a].args) == (graph[b].op, &graph[b].args)
}

/// Each argument of a jump, with the block that it ends and the parameter.
fn handovers<'a>(graph: &'a Graph, cfg: &'a Cfg) -> impl Iterator<Item = (Block, Value, Value)> {
    let jumps = cfg.order.iter().filter(|&&from| graph[graph.terminator(from)].op == Op::Jump);
    jumps.flat_map(|&from| {
        let pairs = graph[graph.terminator(from)].args.iter().zip(&graph[graph[from].successors[0]].params);
        pairs.filter(|pair| graph[*pair.1].ty == Type::Ref).map(move |(&arg, &param)| (from, arg, param))
    })
}

/// The allocations that a jump passes, and the parameters that they reach.
fn reached(unit: &Unit, cfg: &Cfg) -> Members {
    let (graph, mut members) = (&unit.graph, Members::new());
    let is_new = |value: Value| {
        !matches!(graph[value].op, Op::Allocate { is_value: true, .. }) && unit.empty_layout(value).is_some()
    };
    let passed: Vec<Value> = handovers(graph, cfg).map(|it| it.1).filter(|&arg| is_new(arg)).collect();
    for &origin in cfg.order.iter().filter(|_| !passed.is_empty()) {
        members.extend(
            graph[origin]
                .nodes
                .iter()
                .filter(|node| graph[**node].op.is_allocation() && passed.contains(node))
                .map(|&model| (model, Member { origin, model })),
        );
    }
    let mut count = 0;
    while std::mem::replace(&mut count, members.len()) < members.len() {
        for (from, arg, param) in handovers(graph, cfg) {
            if let Some(&Member { model, .. }) = members.get(&arg) {
                members.entry(param).or_insert(Member { origin: graph[from].successors[0], model });
            }
        }
    }
    members
}

/// Returns the fields that the remaining members use, each with a model that has it.
fn drop_unfit(unit: &Unit, cfg: &Cfg, members: &mut Members) -> Vec<(Value, Access)> {
    let (graph, mut fields) = (&unit.graph, Vec::<(Value, Access)>::new());
    let mut kinds = Vec::<(Value, ObjectLayout)>::new();
    for node in cfg
        .order
        .iter()
        .flat_map(|&block| &graph[block].nodes)
        .map(|&node| &graph[node])
        .filter(|node| node.op != Op::Jump)
    {
        for &arg in &node.args {
            let Some(&Member { model, .. }) = members.get(&arg) else { continue };
            let Some(Use::Load(access) | Use::Store(access)) = graph.use_of(arg, node) else {
                members.remove(&arg);
                continue;
            };
            let kind = kinds.iter().position(|kind| is_alike(graph, kind.0, model)).unwrap_or_else(|| {
                kinds.push((model, unit.empty_layout(model).expect("a model has a layout")));
                kinds.len() - 1
            });
            let layout = &mut kinds[kind].1;
            let before = layout.fields.len();
            if !unit.admit_field(layout, access) {
                members.remove(&arg);
            } else if layout.fields.len() > before {
                fields.push((model, access));
            }
        }
    }
    let mut count = usize::MAX;
    let mut users = None;
    while std::mem::replace(&mut count, members.len()) > members.len() {
        for (from, arg, param) in handovers(graph, cfg) {
            let is_fit = members.get(&arg).zip(members.get(&param)).is_some_and(|(given, taken)| {
                let users = users.get_or_insert_with(|| Users::new(graph, cfg, members.keys().copied()));
                is_alike(graph, given.model, taken.model) && users.is_handed_over(graph, cfg, (arg, given.origin), from)
            });
            if !is_fit {
                members.remove(&arg);
                members.remove(&param);
            }
        }
    }
    fields
}
