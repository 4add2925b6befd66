//! The table of passes, and the driver that runs, prints and verifies them.
//!
//! Nodes stay where the parser put them unless a pass proves a move safe: a load has no edge to the checks that protect
//! it. Every pass leaves the graph with its replacements applied.

mod branches;
mod conditions;
mod dead_code;
mod division;
mod escape;
mod hoisting;
mod lower;
mod memory;
mod numbering;
mod order;
mod parameters;
mod range_checks;
mod safepoints;
mod threading;
mod values;
mod variables;
mod vectors;

use crate::ir::verify::verify;
use crate::ir::{Block, Graph, Value};
use crate::unit::Unit;
use crate::{Bailout, Options};

/// Says whether it changed enough for the graph to need simplifying.
type Pass = fn(&mut Unit) -> Result<bool, Bailout>;

/// The name, whether code can be emitted without it, and the pass.
const PASSES: &[(&str, bool, Pass)] = &[
    ("parse", false, |_| Ok(true)),
    ("escape", true, |unit| Ok(remove_allocations(unit))),
    ("equality", false, |unit| Ok(values::expand_comparisons(unit))),
    ("merges", true, |unit| Ok(values::split_merges(unit))),
    ("materialize", false, values::materialize),
    ("escape", true, |unit| Ok(unit.settings.has_values && remove_allocations(unit))),
    ("lower", false, |unit| Ok(lower::lower(unit))),
    ("branches", true, |unit| Ok(branches::improve(unit))),
    ("loops", true, |unit| Ok(hoisting::optimize_loops(unit))),
    ("vectors", true, |unit| Ok(vectors::vectorize(unit))),
    ("safepoints", false, |unit| Ok(safepoints::finish(unit))),
    ("order", false, |unit| Ok(order::order_blocks(unit))),
];

/// How often simplifying and escape analysis are repeated while one round makes work for the next.
const MAX_ROUNDS: usize = 5;

pub fn is_optional_pass(name: &str) -> bool {
    PASSES.iter().any(|&(known, is_optional, _)| is_optional && known == name)
}

pub(crate) fn run(unit: &mut Unit, options: &Options) -> Result<(), Bailout> {
    for &(name, is_optional, pass) in PASSES {
        if is_optional && options.disabled_passes.iter().any(|disabled| disabled == name) {
            continue;
        }
        let needs_simplifying = pass(unit)?;
        check(unit, name, options);
        if needs_simplifying {
            simplify(unit);
            check(unit, "simplify", options);
        }
    }
    Ok(())
}

fn check(unit: &Unit, pass: &'static str, options: &Options) {
    if let Some(observe) = options.observer {
        observe(pass, &unit.graph);
    }
    if options.verify
        && let Err(problem) = verify(&unit.graph)
    {
        panic!("the graph is broken after {pass}: {problem}\n{}", unit.graph);
    }
}

fn simplify(unit: &mut Unit) {
    for _ in 0..MAX_ROUNDS {
        if !numbering::number_values(unit) {
            break;
        }
    }
    dead_code::remove(&mut unit.graph);
}

/// Removing an object frees those that only it referred to.
fn remove_allocations(unit: &mut Unit) -> bool {
    for _ in 0..MAX_ROUNDS {
        if !escape::remove_allocations(unit) {
            break;
        }
        simplify(unit);
    }
    false
}

/// Adds nodes at the end of a finished block, before its terminator. `build` must not branch.
fn before_terminator<'e, T>(unit: &mut Unit<'e>, block: Block, build: impl FnOnce(&mut Unit<'e>) -> T) -> T {
    let terminator = unit.graph[block].nodes.pop().expect("a finished block has a terminator");
    unit.block = block;
    let result = build(unit);
    unit.graph[block].nodes.push(terminator);
    result
}

/// What the jump that ends `from` passes for parameter `index`.
fn argument(graph: &Graph, from: Block, index: usize) -> Value {
    graph.resolve(graph[graph.terminator(from)].args[index])
}
