//! Removes redundant block parameters (trivial phis), and infers the types of those that are references.

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, RefType, Type, Value};
use crate::unit::Unit;
use rustc_hash::FxHashMap;

/// Keeps the parameters of `block` that `keep` accepts, and the matching arguments of its predecessors.
pub fn retain(graph: &mut Graph, block: Block, predecessors: &[Block], keep: impl Fn(&Graph, Value) -> bool) {
    if graph[block].params.iter().all(|&param| keep(graph, param)) {
        return;
    }
    let kept: Vec<bool> = graph[block].params.iter().map(|&param| keep(graph, param)).collect();
    for &from in predecessors {
        let (jump, mut flags) = (graph.terminator(from), kept.iter());
        graph[jump].args.retain(|_| flags.next() == Some(&true));
    }
    let mut flags = kept.iter();
    graph[block].params.retain(|_| flags.next() == Some(&true));
}

/// Replaces the parameters of `block` that get only one value besides themselves. Says whether there were any.
pub fn remove_trivial_of(graph: &mut Graph, block: Block, predecessors: &[Block]) -> bool {
    let mut found = false;
    for index in 0..graph[block].params.len() {
        let param = graph[block].params[index];
        let mut inputs = predecessors.iter().map(|&from| graph.argument(from, index)).filter(|&input| input != param);
        if let Some(first) = inputs.next()
            && inputs.all(|input| input == first)
        {
            graph.replace(param, first);
            found = true;
        }
    }
    if found {
        retain(graph, block, predecessors, |graph, param| graph.resolve(param) == param);
    }
    found
}

pub fn remove_trivial(graph: &mut Graph, cfg: &Cfg) -> bool {
    let mut rounds = 0;
    loop {
        let mut found = false;
        for &block in &cfg.order[1..] {
            found |= remove_trivial_of(graph, block, &cfg.predecessors[block]);
        }
        if !found {
            return rounds > 0;
        }
        rounds += 1;
    }
}

/// What reaches a parameter.
#[derive(Clone, Copy, PartialEq, Default)]
struct Reaching {
    /// `None` while no object does.
    objects: Option<RefType>,
    null: bool,
}

/// Optimistic type inference: starts with nothing reaching any parameter, and joins the inputs up to a fixed point.
pub fn infer_types(unit: &mut Unit, cfg: &Cfg) {
    let graph = &unit.graph;
    let mut params = Vec::new();
    for &block in &cfg.order[1..] {
        let references = graph[block].params.iter().enumerate().filter(|&(_, &param)| graph[param].ty == Type::Ref);
        params.extend(references.map(|(index, &param)| (block, index, param)));
    }
    let mut reaching: FxHashMap<Value, Reaching> = params.iter().map(|entry| (entry.2, Reaching::default())).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &(block, index, param) in &params {
            let mut all = reaching[&param];
            for &from in &cfg.predecessors[block] {
                let input = graph.argument(from, index);
                let declared = unit.graph.types[input];
                let one = match reaching.get(&input) {
                    Some(inner) => Reaching {
                        objects: inner.objects.map(|ty| unit.lattice.meet(declared, ty)),
                        null: inner.null && !declared.non_null,
                    },
                    None if unit.is_null(input) => Reaching { objects: None, null: true },
                    None => Reaching { objects: Some(declared), null: !declared.non_null },
                };
                all.null |= one.null;
                all.objects = all.objects.into_iter().chain(one.objects).reduce(|a, b| unit.lattice.join(a, b));
            }
            changed |= reaching.insert(param, all) != Some(all);
        }
    }
    for (param, Reaching { objects, null }) in reaching {
        if let Some(ty) = objects {
            unit.graph.types[param] = unit.lattice.meet(unit.graph.types[param], RefType { non_null: !null, ..ty });
        }
    }
}
