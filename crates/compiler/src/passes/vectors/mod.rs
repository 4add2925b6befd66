//! Loop vectorization: puts a vector loop in front of a simple loop over arrays, which becomes the scalar post loop.
//!
//! The loop must count up by one, and have a single block for its body with no range check left in it. So each access
//! is valid in every iteration. [`translation`] makes a [`plan`] of the loop, and [`strips`] builds that.

mod interleaving;
mod plan;
mod streams;
mod strips;
mod translation;

use super::canonical_loop::CanonicalLoop;
use super::counters::find_counter;
use crate::backend::has_vector_instruction;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Graph, Op, Type};
use crate::unit::Unit;
use strips::Strips;

/// The iterations that the post loop is expected to make.
const FEW_TRIPS: f32 = 6.0;

pub fn vectorize(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let loops = Loops::new(&cfg);
    let mut changed = false;
    for index in (0..loops.loops.len()).filter(|&index| loops.loops[index].blocks.len() == 2) {
        let Some(lp) = CanonicalLoop::new(unit, &cfg, &loops, index) else { continue };
        let trips = expected_trips(&unit.graph, &lp);
        let counter = find_counter(unit, &lp, lp.body.header)
            .filter(|it| it.step == 1 && !it.is_inclusive && unit.ty(it.param) == Type::I32);
        if let Some(counter) = counter
            && let Some(plan) = translation::plan(&unit.graph, &lp, counter.param, unit.target.vector_bytes)
            && trips >= plan.min_trips() as f32
            && plan.steps.iter().all(|step| has_vector_instruction(unit.settings.features, step.op(), plan.lane))
            && let Some(strips) = Strips::new(unit, &lp, &counter, &plan, trips)
        {
            unit.rebuild(lp.preheader, |unit, node| {
                if unit.graph[node].op == Op::Jump {
                    let initial = unit.graph[node].args.clone();
                    unit.graph[node].args = strips.build(unit, initial);
                }
                true
            });
            lp.body.blocks.iter().for_each(|&block| unit.graph[block].frequency *= FEW_TRIPS / trips);
            changed = true;
        }
    }
    changed
}

fn expected_trips(graph: &Graph, lp: &CanonicalLoop) -> f32 {
    graph[lp.body.header].frequency / graph[lp.preheader].frequency.max(f32::MIN_POSITIVE)
}
