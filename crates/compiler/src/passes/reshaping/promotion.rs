//! Register promotion: a field or an element that a loop reads and writes is loaded once, and carried in a parameter.
//!
//! The stores stay, so memory is right wherever the loop is left or deoptimized.

use rustc_hash::FxHashSet;

use super::{CanonicalLoop, Changed};
use crate::ir::alias::Place;
use crate::ir::cfg::Loops;
use crate::ir::{Alias, Block, Graph, Op, Value};
use crate::passes::memory::clobbered;
use crate::passes::proof_edges::add_object_proofs;
use crate::passes::ssa_builder::SsaBuilder;
use crate::unit::Unit;

/// Each takes a register throughout the loop.
const MAX_PLACES: usize = 4;

pub fn promote(unit: &mut Unit, lp: &CanonicalLoop) -> Option<Changed> {
    let graph = &mut unit.graph;
    let mut loads = if lp.body.has_inner_loops { return None } else { candidates(graph, lp) };
    loads.first()?;
    add_object_proofs(graph, lp.cfg, &Loops::new(lp.cfg));
    let before = lp.cfg.order.iter().filter(|&&block| lp.cfg.dominates(block, lp.preheader));
    let passed: FxHashSet<Value> =
        before.flat_map(|&block| &graph[block].nodes).copied().filter(|&node| graph[node].op.is_test()).collect();
    loads.retain(|load| graph.proofs.of(load.1).is_some_and(|tests| tests.iter().all(|test| passed.contains(test))));
    loads.truncate(MAX_PLACES);
    loads.first()?;

    let mut variables = SsaBuilder::new(lp.cfg);
    for (variable, &(_, load)) in loads.iter().enumerate() {
        let (first, end) = (graph.nodes.push(graph[load].clone()), graph[lp.preheader].nodes.len() - 1);
        graph.types[first] = graph.types[load];
        graph[lp.preheader].nodes.insert(end, first);
        variables.write(lp.preheader, variable, first);
    }
    for &block in &lp.body.blocks {
        unit.rebuild(block, |unit, node| {
            let graph = &mut unit.graph;
            let Some(variable) = loads.iter().position(|load| Some(load.0) == place_of(graph, node)) else {
                return true;
            };
            if let Some(&stored) = graph[node].args.get(2) {
                variables.write(block, variable, stored);
                return true;
            }
            let contents = variables.read(graph, block, variable, graph[node].ty);
            graph.replace(node, contents);
            false
        });
    }
    variables.finish(&mut unit.graph, |block| block);
    unit.graph.apply_replacements();
    Some(Changed::Nodes)
}

fn place_of(graph: &Graph, node: Value) -> Option<Place> {
    let (Op::Load(access) | Op::Store(access)) = graph[node].op else { return None };
    Some(Place::new(access, &graph[node].args))
}

/// A load of each invariant place that most iterations read, and that only stores to the very same place change.
fn candidates(graph: &Graph, lp: &CanonicalLoop) -> Vec<(Place, Value)> {
    let writers: Vec<(Value, Alias)> =
        lp.nodes(graph).filter_map(|node| Some((node, clobbered(graph[node].op)?))).collect();
    let is_private = |place: Place| {
        let mut of_class = writers.iter().filter(|writer| [place.access.alias, Alias::Any].contains(&writer.1));
        let is_own = |writer: &(Value, Alias)| place_of(graph, writer.0) == Some(place);
        let is_apart = |writer: &(Value, Alias)| {
            writer.1 != Alias::Any && place_of(graph, writer.0).is_some_and(|other| !other.may_overlap(graph, place))
        };
        of_class.clone().any(is_own) && of_class.all(|writer| is_own(writer) || is_apart(writer))
    };
    let mut found: Vec<(Place, Value)> = Vec::new();
    let is_frequent = |block: &&Block| graph[**block].frequency >= 0.5 * graph[lp.body.header].frequency;
    for &node in lp.body.blocks.iter().filter(is_frequent).flat_map(|&block| &graph[block].nodes) {
        if let Op::Load(access) = graph[node].op
            && matches!(access.alias, Alias::Field(_) | Alias::Element(_))
            && !access.pinned
            && graph[node].args.iter().all(|&arg| lp.is_invariant(arg))
            && let place = Place::new(access, &graph[node].args)
            && found.iter().all(|known| known.0 != place)
            && is_private(place)
        {
            found.push((place, node));
        }
    }
    found
}
