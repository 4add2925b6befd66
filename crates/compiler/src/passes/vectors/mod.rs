//! Puts a vector loop in front of a simple loop over arrays, and leaves that the trips that fill no vector.
//!
//! The loop counts up by one and has a single block for its body, with no range check left in it, so each of its accesses
//! is valid on every trip. [`translation`] makes a [`Plan`] of it, and [`strips`] builds that.

mod interleaving;
mod steps;
mod streams;
mod strips;
mod translation;

use super::hoisting::Nest;
use super::range_checks::find_counter;
use crate::backend::has_vector_instruction;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Graph, Op, Reduction, StateId, Type, Value};
use crate::unit::Unit;
use asm::Width;
use steps::Step;
use streams::{Place, Stream};
use strips::Strips;

/// Vectors pay from this many trips, in the profile and then each time.
const MIN_TRIPS: i64 = 16;
/// What each search or fill of markers adds to that.
const TRIPS_PER_MARKER_CALL: i64 = 4;
/// What the vector loop is expected to leave to the other.
const FEW_TRIPS: f32 = 6.0;

struct Plan {
    /// Of every value. Elements in memory may be narrower.
    lane: Width,
    steps: Vec<Step>,
    streams: Vec<Stream>,
    /// The pairs of arrays that must not be the same.
    distinct: Vec<(Value, Value)>,
    /// The position among the loop's parameters of the one that sums, and how it does.
    sum: Option<(usize, Reduction)>,
    tested_markers: Vec<Place>,
    set_markers: Vec<Place>,
    /// The state after a trip, in terms of what that passes to the next.
    state: StateId,
}

impl Plan {
    /// The trips that one round of the steps makes.
    fn lanes(&self) -> i64 {
        (abi::HOST.vector_bytes / self.lane.bytes()).into()
    }

    fn min_trips(&self) -> i64 {
        let marker_calls = (self.tested_markers.len() + self.set_markers.len()) as i64;
        MIN_TRIPS + TRIPS_PER_MARKER_CALL * marker_calls
    }
}

pub fn vectorize(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let loops = Loops::new(&cfg);
    let mut changed = false;
    for index in (0..loops.loops.len()).filter(|&index| loops.loops[index].blocks.len() == 2) {
        let Some(nest) = Nest::new(unit, &cfg, &loops, index) else { continue };
        let trips = expected_trips(&unit.graph, &nest);
        let counter = find_counter(unit, &nest, nest.body.header)
            .filter(|it| it.step == 1 && !it.is_inclusive && unit.ty(it.param) == Type::I32);
        if let Some(counter) = counter
            && let Some(plan) = translation::plan(&unit.graph, &nest, counter.param)
            && trips >= plan.min_trips() as f32
            && plan.steps.iter().all(|step| has_vector_instruction(unit.settings.features, step.op(), plan.lane))
            && let Some(strips) = Strips::new(unit, &nest, &counter, &plan, trips)
        {
            unit.rebuild(nest.preheader, |unit, node| {
                if unit.graph[node].op == Op::Jump {
                    let initial = unit.graph[node].args.clone();
                    unit.graph[node].args = strips.build(unit, initial);
                }
                true
            });
            nest.body.blocks.iter().for_each(|&block| unit.graph[block].frequency *= FEW_TRIPS / trips);
            changed = true;
        }
    }
    changed
}

fn expected_trips(graph: &Graph, nest: &Nest) -> f32 {
    graph[nest.body.header].frequency / graph[nest.preheader].frequency.max(f32::MIN_POSITIVE)
}
