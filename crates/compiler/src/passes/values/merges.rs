//! Keeps values scalarized through merges and loops, by splitting block parameters.
//!
//! A parameter that is null or of one value class, and that a scalarized value reaches, is replaced by parameters for
//! the word and the fields. The node of the old parameter becomes the `MakeValue` of the new ones.

use super::expectation::expect_classes;
use super::scalarized;
use crate::environment::Class;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, HighOp, Op, RefType, Type, Value, Values};
use crate::passes::block_params;
use crate::passes::simplify::simplify;
use crate::unit::Unit;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use vmdata::ValueShape;

/// Each round splits one more level of nested values.
const MAX_ROUNDS: usize = 8;

/// For a parameter that is a field of a split value, the classes of the values around it.
type Enclosing = FxHashMap<Value, Vec<Class>>;

pub fn split_merges(unit: &mut Unit) {
    if !unit.settings.has_values {
        return;
    }
    let mut enclosing = Enclosing::default();
    for round in 0..MAX_ROUNDS {
        let cfg = Cfg::new(&unit.graph);
        block_params::infer_types(unit, &cfg);
        if round == 0 && expect_classes(unit, &cfg) {
            block_params::infer_types(unit, &cfg);
        }
        let chosen = choose(unit, &cfg, &enclosing);
        if chosen.is_empty() {
            break;
        }
        let splits: Vec<_> = cfg.order[1..]
            .iter()
            .map(|&block| (block, split_parameters(unit, block, &chosen, &mut enclosing)))
            .collect();
        for (block, classes) in splits.into_iter().filter(|split| split.1.iter().any(Option::is_some)) {
            for &from in &cfg.predecessors[block] {
                split_arguments(unit, from, &classes);
            }
        }
        // Loads of the fields fold now, which shows where the values inside go.
        simplify(unit);
    }
}

fn choose(unit: &Unit, cfg: &Cfg, enclosing: &Enclosing) -> FxHashMap<Value, Class> {
    let graph = &unit.graph;
    let mut open = Vec::new();
    for &block in &cfg.order[1..] {
        for (index, &param) in graph[block].params.iter().enumerate() {
            if let Some(class) = unit.lattice.value_class(unit.graph.types[param])
                && unit.cache.value_fields(class).len() < ValueShape::MAX_PARTS
                && enclosing.get(&param).is_none_or(|outer| !outer.contains(&class))
            {
                open.push((block, index, class));
            }
        }
    }
    let mut chosen = FxHashMap::default();
    loop {
        let count = chosen.len();
        open.retain(|&(block, index, class)| {
            let mut inputs = cfg.predecessors[block].iter().map(|&from| graph.argument(from, index));
            let is_reached = inputs.any(|input| scalarized(graph, input).is_some() || chosen.contains_key(&input));
            if is_reached {
                chosen.insert(graph[block].params[index], class);
            }
            !is_reached
        });
        if chosen.len() == count {
            return chosen;
        }
    }
}

/// Returns the class of each former parameter that was split.
fn split_parameters(
    unit: &mut Unit,
    block: Block,
    chosen: &FxHashMap<Value, Class>,
    enclosing: &mut Enclosing,
) -> Vec<Option<Class>> {
    let params = std::mem::take(&mut unit.graph[block].params);
    for &param in &params {
        let Some(&class) = chosen.get(&param) else {
            unit.graph[block].params.push(param);
            continue;
        };
        let mut outer = enclosing.remove(&param).unwrap_or_default();
        outer.push(class);
        let mut parts: Values = smallvec![unit.graph.add_param(block, Type::Word)];
        for field in unit.cache.value_fields(class) {
            let part = unit.graph.add_param(block, Type::of_basic(field.ty));
            unit.graph.types[part] = unit.lattice.declared(field.class);
            enclosing.insert(part, outer.clone());
            parts.push(part);
        }
        (unit.graph[param].op, unit.graph[param].args) = (Op::High(HighOp::MakeValue(class)), parts);
        unit.graph.types[param] = RefType { exact: true, ..unit.graph.types[param] };
        unit.graph[block].nodes.insert(0, param);
    }
    params.iter().map(|param| chosen.get(param).copied()).collect()
}

fn split_arguments(unit: &mut Unit, from: Block, classes: &[Option<Class>]) {
    let jump = unit.graph.terminator(from);
    let args = std::mem::take(&mut unit.graph[jump].args);
    unit.graph[jump].args = unit.before_terminator(from, |unit| {
        let mut parts = Values::new();
        for (&arg, &class) in args.iter().zip(classes) {
            match class {
                Some(class) => {
                    parts.push(unit.emit(Op::High(HighOp::ValueWord), Type::Word, &[arg]));
                    parts.extend(unit.fields_or_zeros(class, arg));
                }
                None => parts.push(arg),
            }
        }
        parts
    });
}
