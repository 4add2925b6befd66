//! Loop vectorization: puts a vector loop in front of an innermost counted loop, which becomes the scalar post loop.
//!
//! The vector loop speculates on nothing. Wherever it cannot go on, the scalar loop takes over between two iterations.
//!
//! [`body`] turns the loop into straight code, whose addresses are [`streams`] and whose carried values are counters or
//! [`reductions`]. [`strips`] builds the new loops, from the [`dependences`] to test and [`round`]s, each a
//! [`translation`] of the body. All that is built apart from the graph, and linked in only if the CPU turns out to have every operation.

mod body;
mod dependences;
mod interleaving;
mod reductions;
mod round;
mod streams;
mod strips;
mod translation;

use super::canonical_loop::CanonicalLoop;
use super::counters::find_counter;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Op, Values};
use crate::unit::Unit;
use body::Body;
use strips::Strips;

/// The fewest iterations, by the profile, for which vectors pay.
const MIN_TRIPS: f32 = 16.0;
/// The iterations that the post loop is expected to make.
const FEW_TRIPS: f32 = 6.0;

pub fn vectorize(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let (loops, mut changed) = (Loops::new(&cfg), false);
    for index in (0..loops.loops.len()).filter(|&index| !loops.loops[index].has_inner_loops) {
        if let Some(lp) = CanonicalLoop::new(unit, &cfg, &loops, index)
            && lp.expected_trips(&unit.graph) >= MIN_TRIPS
            && !loops.has_irreducible_cycle(&unit.graph, &cfg, index)
        {
            changed |= vectorize_loop(unit, &lp).is_some();
        }
    }
    changed
}

fn vectorize_loop(unit: &mut Unit, lp: &CanonicalLoop) -> Option<()> {
    let counter = find_counter(unit, lp, lp.body.header).filter(|it| it.step.unsigned_abs().is_power_of_two())?;
    let state = lp.back_edge_state(&unit.graph)?;
    let body = Body::new(unit, lp, &counter)?;
    let (trips, jump) = (lp.expected_trips(&unit.graph), unit.graph.terminator(lp.preheader));
    let initial = unit.graph[jump].args.clone();
    unit.graph.position = unit.graph[jump].position;

    let most = (unit.target.vector_bytes / body.widest_element()).min(trips as u32 / 2);
    let built = (1..=most.ilog2()).rev().find_map(|power| {
        let entry = unit.graph.add_block(unit.graph[lp.preheader].frequency);
        unit.block = entry;
        let strips = Strips { body: &body, counter: &counter, state: &state, count: 1 << power, expected_trips: trips };
        Some((entry, strips.build(unit, initial.clone())?))
    });
    unit.graph.position = None.into();
    let (entry, advanced) = built?;
    unit.graph.terminate(unit.block, Op::Jump, &advanced, &[lp.body.header]);
    (unit.graph[jump].args, unit.graph[lp.preheader].successors[0]) = (Values::new(), entry);
    lp.body.blocks.iter().for_each(|&block| unit.graph[block].frequency *= FEW_TRIPS / trips);
    Some(())
}
