//! The table of passes, and the driver that runs, prints and verifies them.
//!
//! No pass relies on a fact that the graph does not record. A node that can fault has [edges](crate::ir::Proofs) to its
//! tests, [one oracle](crate::ir::alias) says what may name an object, and the profile only chooses among right codes.
//! Every pass leaves the graph with its replacements applied.

mod anchoring;
mod branches;
mod conditions;
mod dead_code;
mod delaying;
mod division;
mod escape;
mod hoisting;
mod lower;
mod memory;
mod numbering;
mod order;
mod parameters;
mod range_checks;
mod ranges;
mod safepoints;
mod sinking;
mod stores;
mod strip_mining;
mod substitution;
mod threading;
mod unrolling;
mod values;
mod variables;
mod vectors;

pub(crate) use values::Explanation;

use crate::ir::verify::verify;
use crate::ir::{Block, Graph, Value};
use crate::unit::Unit;
use crate::{Bailout, Options};
use Need::{Optional, Required, Thorough};

/// Says whether it changed enough for the graph to need simplifying.
type Pass = fn(&mut Unit) -> Result<bool, Bailout>;

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// No code can be emitted without the pass.
    Required,
    Optional,
    /// Optional, and left out of quick code.
    Thorough,
}

const PASSES: &[(&str, Need, Pass)] = &[
    ("parse", Required, |_| Ok(true)),
    ("flatten", Thorough, |unit| Ok(unrolling::flatten_loops(unit))),
    ("escape", Optional, |unit| Ok(remove_allocations(unit))),
    ("sink", Thorough, |unit| Ok(sink_allocations(unit))),
    ("merges", Optional, |unit| Ok(values::split_merges(unit))),
    ("equality", Required, |unit| Ok(values::expand_comparisons(unit))),
    ("materialize", Required, values::materialize),
    ("escape", Optional, |unit| Ok(unit.settings.has_values && remove_allocations(unit))),
    ("lower", Required, |unit| Ok(lower::lower(unit))),
    ("branches", Thorough, |unit| Ok(branches::improve(unit))),
    ("loops", Thorough, |unit| Ok(hoisting::optimize_loops(unit))),
    ("vectors", Thorough, |unit| Ok(vectors::vectorize(unit))),
    ("strips", Thorough, |unit| Ok(strip_mining::mine_strips(unit))),
    ("unroll", Thorough, |unit| Ok(unrolling::unroll_loops(unit))),
    ("stores", Thorough, |unit| Ok(stores::remove_overwritten(&mut unit.graph))),
    ("delay", Thorough, |unit| Ok(delaying::delay_rare_work(&mut unit.graph))),
    ("safepoints", Required, |unit| Ok(safepoints::finish(unit))),
    ("explain", Required, |unit| Ok(values::count_heap_copies(unit))),
    ("order", Required, |unit| Ok(order::order_blocks(unit))),
];

/// How often simplifying and escape analysis are repeated while one round makes work for the next.
const MAX_ROUNDS: usize = 5;

pub fn is_optional_pass(name: &str) -> bool {
    PASSES.iter().any(|&(known, need, _)| need != Required && known == name)
}

pub(crate) fn run(unit: &mut Unit, options: &Options, is_tier_1: bool) -> Result<(), Bailout> {
    for &(name, need, pass) in PASSES {
        let is_disabled = options.disabled_passes.iter().any(|disabled| disabled == name);
        if need != Required && is_disabled || need == Thorough && is_tier_1 {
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

/// Sinking an object lets those that it refers to follow.
fn sink_allocations(unit: &mut Unit) -> bool {
    for _ in 0..MAX_ROUNDS {
        if !sinking::copy_where_they_escape(unit) {
            break;
        }
        remove_allocations(unit);
    }
    !unit.settings.has_values && sinking::drop_checkpoints(&mut unit.graph)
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
