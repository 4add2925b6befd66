//! The table of passes, and the driver that runs, prints and verifies them.
//!
//! A pass relies only on facts that the graph records. A node that can fault has [proof edges](crate::ir::Proofs) to
//! its tests, [alias analysis](crate::ir::alias) says what may refer to an object, and the profile only chooses among
//! correct alternatives. Every pass leaves the graph with its replacements applied.
//!
//! Each pass has file tests in the crate's `filetests/NAME`.

mod block_layout;
mod block_params;
mod boxes;
mod branches;
mod canonical_loop;
mod casts;
mod code_sinking;
mod conditions;
mod copying;
mod counters;
mod dead_code;
mod division;
mod gvn;
mod jump_threading;
mod licm;
mod locks;
mod lower;
mod memory;
mod merged_objects;
mod partial_escape;
mod proof_edges;
mod range_checks;
mod reshaping;
mod safepoints;
mod scalar_replacement;
mod simplify;
mod smearing;
mod ssa_builder;
mod stores;
mod strip_mining;
mod substitution;
mod unrolling;
mod users;
mod values;
mod vectors;
mod virtual_fields;
mod wide_accesses;

use crate::ir::verify::verify;
use crate::unit::Unit;
use crate::{Bailout, Options};
use Level::{Optional, Required, Tier2};
use reshaping::reshape;

pub(crate) struct Pass {
    /// As `-XX:DisablePass=` takes it, and as printed graphs show it.
    pub name: &'static str,
    level: Level,
    transform: Transform,
}

/// Says whether the graph needs simplifying afterwards.
type Transform = fn(&mut Unit) -> Result<bool, Bailout>;

#[derive(Clone, Copy, PartialEq)]
enum Level {
    /// No code can be emitted without the pass.
    Required,
    Optional,
    /// Optional, and left out of tier 1.
    Tier2,
}

pub(crate) const PASSES: &[Pass] = &[
    // The parser has run by now. This row shows its graph, and has that simplified.
    pass("parse", Required, |_| Ok(true)),
    pass("flatten", Tier2, |unit| without_simplifying(unit, unrolling::unroll_fully)),
    pass("escape", Optional, |unit| without_simplifying(unit, scalar_replacement::replace_allocations)),
    pass("boxes", Required, |unit| Ok(boxes::eliminate_boxes(unit))),
    pass("sink", Tier2, |unit| Ok(partial_escape::move_allocations(unit))),
    pass("merges", Optional, |unit| without_simplifying(unit, values::split_merges)),
    pass("equality", Required, |unit| Ok(values::expand_comparisons(unit))),
    pass("materialize", Required, values::materialize),
    // Only the passes for values can have made new work for it.
    pass("escape", Optional, |unit| match unit.settings.has_values {
        true => without_simplifying(unit, scalar_replacement::replace_allocations),
        false => Ok(false),
    }),
    pass("lower", Required, |unit| Ok(lower::lower(unit))),
    pass("branches", Tier2, |unit| Ok(branches::optimize_branches(unit))),
    pass("loops", Tier2, |unit| Ok(licm::hoist_invariants(unit))),
    pass("unswitch", Tier2, |unit| Ok(reshape(unit, reshaping::unswitch))),
    pass("peel", Tier2, |unit| Ok(reshape(unit, reshaping::peel))),
    pass("promote", Tier2, |unit| Ok(reshape(unit, reshaping::promote))),
    pass("count", Tier2, |unit| Ok(reshape(unit, reshaping::make_counted))),
    pass("idle", Tier2, |unit| Ok(reshape(unit, reshaping::remove))),
    pass("vectors", Tier2, |unit| Ok(vectors::vectorize(unit))),
    pass("strips", Tier2, |unit| Ok(strip_mining::strip_mine(unit))),
    pass("unroll", Tier2, |unit| Ok(unrolling::unroll_partially(unit))),
    pass("locks", Tier2, |unit| Ok(locks::coarsen(&mut unit.graph))),
    pass("smear", Tier2, |unit| Ok(smearing::smear(unit))),
    pass("bytes", Tier2, |unit| Ok(wide_accesses::merge_bytes(unit))),
    pass("stores", Tier2, |unit| Ok(stores::eliminate_dead_stores(&mut unit.graph))),
    pass("casts", Tier2, |unit| without_simplifying(unit, casts::sink_casts)),
    pass("delay", Tier2, |unit| without_simplifying(&mut unit.graph, code_sinking::sink_into_rare_sides)),
    pass("safepoints", Required, |unit| without_simplifying(unit, safepoints::optimize_between_safepoints)),
    pass("explain", Required, |unit| without_simplifying(unit, values::count_heap_copies)),
    pass("order", Required, |unit| without_simplifying(&mut unit.graph, block_layout::lay_out_blocks)),
];

const fn pass(name: &'static str, level: Level, transform: Transform) -> Pass {
    Pass { name, level, transform }
}

/// For a pass that simplifies as it goes, or that leaves nothing to simplify.
fn without_simplifying<T>(subject: &mut T, transform: impl FnOnce(&mut T)) -> Result<bool, Bailout> {
    transform(subject);
    Ok(false)
}

pub fn is_optional_pass(name: &str) -> bool {
    PASSES.iter().any(|pass| pass.level != Required && pass.name == name)
}

pub(crate) fn run(unit: &mut Unit, options: &Options, is_tier_1: bool) -> Result<(), Bailout> {
    let is_left_out = |pass: &Pass| {
        let is_disabled = options.disabled_passes.iter().any(|disabled| disabled == pass.name);
        pass.level != Required && is_disabled || pass.level == Tier2 && is_tier_1
    };
    PASSES.iter().filter(|pass| !is_left_out(pass)).try_for_each(|pass| pass.run(unit, options))
}

impl Pass {
    /// Runs the pass, and then the simplifier if the pass asks for it.
    pub fn run(&self, unit: &mut Unit, options: &Options) -> Result<(), Bailout> {
        let needs_simplifying = (self.transform)(unit)?;
        check(unit, self.name, options);
        if needs_simplifying {
            simplify::simplify(unit);
            check(unit, "simplify", options);
        }
        Ok(())
    }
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
