//! Hands the bulk of a simple loop over arrays to a [`Kernel`], and leaves the loop the trips that fill no vector.
//!
//! The loop counts up by one and has a single block for its body, with no range check left in it, so each of its accesses
//! is valid on every trip. The markers of flat arrays stay out of the kernel. Those that the loop tests are searched
//! beforehand, and the kernel stops short of the first null; those that it sets are set afterwards. No safepoint lies between.

mod interleaving;
mod streams;
mod translation;

use super::hoisting::Nest;
use super::range_checks::{Counter, find_counter};
use crate::environment::leaves::{COUNT_NONZERO_BYTES, FILL_BYTES};
use crate::fold::Test;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{BinaryOp, Cond, Graph, Op, Type, UnaryOp, Value};
use crate::kernel::Kernel;
use crate::unit::Unit;
use smallvec::smallvec;
use streams::{Place, Stream};

/// A call pays from this many trips, in the profile and then each time.
const MIN_TRIPS: i64 = 16;
/// What each search or fill of markers adds to that.
const TRIPS_PER_MARKER_CALL: i64 = 4;
/// What the kernel is expected to leave to the loop.
const FEW_TRIPS: f32 = 6.0;

#[derive(Clone, PartialEq)]
enum Argument {
    Trips,
    Scalar(Value),
    /// The stream's address at the counter's start.
    Start(Stream),
}

struct Plan {
    kernel: Kernel,
    arguments: Vec<Argument>,
    /// The pairs of arrays that must not be the same.
    distinct: Vec<(Value, Value)>,
    /// The position among the loop's parameters of the one that sums, and how it does.
    sum: Option<(usize, BinaryOp)>,
    tested_markers: Vec<Place>,
    set_markers: Vec<Place>,
}

/// The addresses of the functions that do the work.
struct Leaves {
    kernel: usize,
    count_nonzero: usize,
    fill: usize,
}

impl Plan {
    fn min_trips(&self) -> i64 {
        let marker_calls = (self.tested_markers.len() + self.set_markers.len()) as i64;
        MIN_TRIPS + TRIPS_PER_MARKER_CALL * marker_calls
    }

    fn install(&self, unit: &Unit) -> Option<Leaves> {
        let (count_nonzero, fill) = (unit.env.leaf(COUNT_NONZERO_BYTES)?, unit.env.leaf(FILL_BYTES)?);
        Some(Leaves { kernel: unit.env.install_leaf(&self.kernel.emit(unit.settings.features)?)?, count_nonzero, fill })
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
            && let Some(leaves) = plan.install(unit)
        {
            unit.rebuild(nest.preheader, |unit, node| {
                if unit.graph[node].op == Op::Jump {
                    call_before_loop(unit, &nest, &counter, &plan, &leaves, node);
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

/// Makes the calls, and has `jump` enter the loop where the kernel has stopped.
fn call_before_loop(unit: &mut Unit, nest: &Nest, counter: &Counter, plan: &Plan, leaves: &Leaves, jump: Value) {
    let (start, limit) = (unit.widen(counter.start), unit.widen(counter.limit));
    let mut trips = unit.binary(BinaryOp::Sub, limit, start);
    for &(a, b) in &plan.distinct {
        let none = unit.long(0);
        trips = unit.select(Test::new(Cond::Ne, a, b), trips, none);
    }
    let initial = unit.graph[jump].args.clone();
    let position = unit.graph[nest.body.header].params.iter().position(|&param| param == counter.param);
    let position = position.expect("the counter is a parameter of the loop");
    let call = |unit: &mut Unit| {
        let sum_type = plan.sum.map_or(Type::Void, |(sum, _)| unit.ty(initial[sum]));
        let (done, result) = call_leaves(unit, plan, leaves, (start, trips), sum_type);
        let done = unit.unary(UnaryOp::Convert, Type::I32, done);
        let mut advanced = smallvec![done; initial.len()];
        plan.sum.inspect(|&(sum, op)| advanced[sum] = unit.binary(op, initial[sum], result));
        advanced[position] = unit.binary(BinaryOp::Add, counter.start, done);
        advanced
    };
    let is_long = unit.test(Cond::Ge, trips, plan.min_trips().max(plan.kernel.lanes().into()));
    unit.graph[jump].args = unit.choose(is_long, 0.9, call, |_| initial.clone());
}

/// Gives the number of trips that are done, and their sum.
fn call_leaves(
    unit: &mut Unit,
    plan: &Plan,
    leaves: &Leaves,
    (start, mut trips): (Value, Value),
    sum_type: Type,
) -> (Value, Value) {
    let call = |unit: &mut Unit, address, ty, args: &[Value]| {
        unit.effect(Op::CallLeaf { address, pure: false }, ty, args, None)
    };
    for markers in &plan.tested_markers {
        let first = markers.address(unit, start);
        trips = call(unit, leaves.count_nonzero, Type::I64, &[first, trips]);
    }
    let trips = unit.binary_with(BinaryOp::And, trips, -i64::from(plan.kernel.lanes()));
    let pass = |argument: &Argument| match argument {
        Argument::Trips => trips,
        Argument::Scalar(value) => *value,
        Argument::Start(stream) => stream.address(unit, start),
    };
    let args: Vec<Value> = plan.arguments.iter().map(pass).collect();
    let sum = call(unit, leaves.kernel, sum_type, &args);
    for markers in &plan.set_markers {
        let args = [markers.address(unit, start), unit.int(1), trips];
        call(unit, leaves.fill, Type::Void, &args);
    }
    (trips, sum)
}
