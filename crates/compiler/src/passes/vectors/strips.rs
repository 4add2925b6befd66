//! Builds a strip-mined vector loop: it runs in strips of a bounded number of iterations, with a poll between them.
//!
//! A strip has no safepoint, so it can use raw addresses, and the thread cannot lose ownership of an array during it.
//! The null markers of flat arrays are not vectorized. A strip first searches those that the loop tests, and stops
//! before the first null. At its end it fills those that the loop sets, and reduces its accumulators.
//!
//! So at the poll, memory and the frame state are as the scalar loop would have left them. The arrays are live in the
//! state, so the frame is deoptimized if another thread takes one over.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Body;
use super::dependences;
use super::round::Round;
use super::streams::{Iteration, Stream};
use super::translation::Translation;
use crate::environment::stubs::{COUNT_NONZERO_BYTES, FILL_BYTES};
use crate::ir::{Access, Alias, BinaryOp, Block, Cond, Lane, Lanes, Op, Test, Type, UnaryOp, Value, Values};
use crate::lanewise::Lanewise;
use crate::passes::canonical_loop::BackEdgeState;
use crate::passes::counters::Counter;
use crate::unit::Unit;

/// Enough that starting a strip costs nothing beside it, and few enough that it ends well within a millisecond.
const STRIP_TRIPS: i64 = 1 << 15;
/// How many more iterations a strip needs to pay for each call that searches or fills null markers.
const TRIPS_PER_MARKER_CALL: i64 = 6;
/// The most rounds in one pass of the main loop, and the most nodes and accumulators that they have together.
const MAX_ROUNDS: usize = 4;
const MAX_UNROLLED_SIZE: usize = 64;
const MAX_ACCUMULATORS: usize = 8;
/// The probability that a strip passes one of its tests.
const PASSES: f32 = 0.99;

pub struct Strips<'a> {
    pub body: &'a Body<'a>,
    pub counter: &'a Counter,
    pub state: &'a BackEdgeState,
    /// The number of lanes.
    pub count: u8,
    pub expected_trips: f32,
}

/// What is computed once for a strip.
struct Strip {
    /// The scalar loop's parameters at its start.
    params: Values,
    /// How many iterations it may make, at least as many as there are lanes.
    trips: Value,
    addresses: Vec<(Stream, Value)>,
    fixed_loads: Vec<(Value, Value)>,
}

impl Strips<'_> {
    /// Takes the initial arguments of the scalar loop, and returns those that it has after the vector loop.
    pub fn build(&self, unit: &mut Unit, initial: Values) -> Option<Values> {
        let strips = 1.0 + self.expected_trips / STRIP_TRIPS as f32;
        let (head, params) = enter_loop(unit, &initial, strips);
        let at =
            |value: Value| self.body.params.iter().position(|&param| param == value).map_or(value, |it| params[it]);
        let mut ends = Vec::new();
        let mut require = |unit: &mut Unit, test: Test| {
            let [holds, fails] = unit.branch(test, PASSES);
            ends.extend(fails.map(|block| (block, params.clone())));
            holds.map(|block| unit.block = block)
        };
        let trips = self.trips(unit, &at, &mut require)?;
        let strip = self.prepare(unit, &params, trips, &at)?;
        let (done, advanced) = self.vector_loops(unit, &strip)?;
        self.finish(unit, done, &advanced, &at)?;

        let is_full = unit.test(Cond::Eq, done, STRIP_TRIPS);
        let [again, last] = unit.branch(is_full, (1.0 - 1.0 / strips).max(1.0 - PASSES));
        ends.push((last?, advanced.clone()));
        let state = self.state.instantiate(&mut unit.graph, &advanced);
        unit.graph.append(again?, Op::Poll, Type::Void, &[], Some(state));
        unit.graph.terminate(again?, Op::Jump, &advanced, &[head]);
        Some(unit.merge(&ends))
    }

    /// How many iterations a strip may make. It is skipped unless it meets all that this `require`s.
    fn trips(
        &self,
        unit: &mut Unit,
        at: Iteration,
        require: &mut dyn FnMut(&mut Unit, Test) -> Option<()>,
    ) -> Option<Value> {
        let (Counter { step, limit, is_inclusive, .. }, first) = (*self.counter, at(self.counter.param));
        let (from, to) = if step > 0 { (first, limit) } else { (limit, first) };
        require(unit, Test::new(Cond::Lt, from, to))?;
        let [from, to] = [from, to].map(|end| unit.as_long(end));
        let distance = unit.binary(BinaryOp::Sub, to, from);
        let is_near = unit.test(Cond::ULt, distance, STRIP_TRIPS * step.abs());
        let distance = unit.select(is_near, distance, is_near.b);
        let rounded = unit.binary_with(BinaryOp::Add, distance, i64::from(is_inclusive) + step.abs() - 1);
        let mut trips = unit.binary_with(BinaryOp::UShr, rounded, step.abs().ilog2().into());

        let marker_calls = (self.body.tested_markers.len() + self.body.set_markers.len()) as i64;
        let is_long = unit.test(Cond::Ge, trips, i64::from(self.count) + TRIPS_PER_MARKER_CALL * marker_calls);
        require(unit, is_long)?;
        trips = unit.binary_with(BinaryOp::And, trips, -i64::from(self.count));
        for (index, length) in &self.body.bounds {
            let (first, length, steps) =
                (index.evaluate(unit, at), unit.as_long(*length), unit.binary_with(BinaryOp::Add, trips, -1));
            let span = unit.binary_with(BinaryOp::Mul, steps, index.stride);
            let (last, is_length) = (unit.binary(BinaryOp::Add, first, span), unit.test(Cond::Ge, length, 0));
            let tests = [is_length, Test::new(Cond::ULt, first, length), Test::new(Cond::ULt, last, length)];
            tests.into_iter().try_for_each(|test| require(unit, test))?;
        }
        dependences::tests(unit, self.body, self.count, at, trips)?
            .into_iter()
            .try_for_each(|test| require(unit, test))?;
        for markers in &self.body.tested_markers {
            let (args, address) = ([markers.address(unit, at), trips], unit.env.intrinsic_stub(COUNT_NONZERO_BYTES)?);
            trips = unit.effect(Op::CallLeaf { address, pure: false }, Type::I64, &args, None);
        }
        if !self.body.tested_markers.is_empty() {
            let is_long = unit.test(Cond::Ge, trips, self.count.into());
            require(unit, is_long)?;
        }
        Some(trips)
    }

    fn prepare(&self, unit: &mut Unit, params: &Values, trips: Value, at: Iteration) -> Option<Strip> {
        let mut strip = Strip { params: params.clone(), trips, addresses: Vec::new(), fixed_loads: Vec::new() };
        for touch in &self.body.touches {
            let stream = &touch.place.stream;
            if stream.stride == 0 {
                let access = Access { offset: 0, scale: 1, alias: Alias::Any, ..touch.access };
                let address = touch.place.address(unit, at);
                let scalar = unit.load(address, access, Default::default());
                strip.fixed_loads.push((touch.node, self.lanes(unit, touch.lane).broadcast(scalar)?));
            } else if !strip.addresses.iter().any(|known| known.0 == *stream) {
                strip.addresses.push((stream.clone(), stream.address(unit, at)));
            }
        }
        Some(strip)
    }

    fn lanes<'u, 'e>(&self, unit: &'u mut Unit<'e>, lane: Lane) -> Lanewise<'u, 'e> {
        unit.lanewise(Lanes { lane, count: self.count })
    }

    /// A main loop of several rounds, and one of single rounds. Gives the iterations done, and the parameters after them.
    fn vector_loops(&self, unit: &mut Unit, strip: &Strip) -> Option<(Value, Values)> {
        let (reductions, mut carried) = (&self.body.reductions, Values::from_iter([unit.long(0)]));
        for reduction in reductions {
            carried.push(self.lanes(unit, reduction.lane).identity(reduction.op)?);
        }
        let fits = |rounds: &usize| {
            let is_long = self.expected_trips >= (2 * rounds * usize::from(self.count)) as f32;
            is_long && rounds * self.body.size <= MAX_UNROLLED_SIZE && rounds * reductions.len() <= MAX_ACCUMULATORS
        };
        let mut left = self.expected_trips.min(STRIP_TRIPS as f32);
        if let Some(rounds) = [MAX_ROUNDS, MAX_ROUNDS / 2].into_iter().find(fits).filter(|_| self.body.exits.is_empty())
        {
            let initial: Values = carried.iter().chain(carried[1..].repeat(rounds - 1).iter()).copied().collect();
            let after = self.vector_loop(unit, strip, rounds, &initial, left)?;
            carried = after[..carried.len()].into();
            for (index, &accumulator) in after.iter().enumerate().skip(carried.len()) {
                let (own, reduction) =
                    (1 + (index - 1) % reductions.len(), &reductions[(index - 1) % reductions.len()]);
                carried[own] = self.lanes(unit, reduction.lane).binary(reduction.op, carried[own], accumulator)?;
            }
            left = (rounds * usize::from(self.count)) as f32 / 2.0;
        }
        let after = self.vector_loop(unit, strip, 1, &carried, left)?;
        let done = if self.body.descends { unit.unary(UnaryOp::Neg, Type::I64, after[0]) } else { after[0] };
        let mut advanced: Values = strip.params.clone();
        for (param, own) in self.body.params.iter().zip(&mut advanced) {
            *own = self.body.steps.get(param).map_or(*own, |&step| advance(unit, *own, done, step));
        }
        for (reduction, &accumulator) in reductions.iter().zip(&after[1..]) {
            let reduced = self.lanes(unit, reduction.lane).reduce(reduction.op, accumulator)?;
            advanced[reduction.position] = unit.combine(reduction.op, strip.params[reduction.position], reduced);
        }
        Some((done, advanced))
    }

    /// It carries the index, and the accumulators of each round. Gives their values after it.
    fn vector_loop(
        &self,
        unit: &mut Unit,
        strip: &Strip,
        rounds: usize,
        initial: &[Value],
        trips: f32,
    ) -> Option<Values> {
        let (body, step, sign) =
            (self.body, rounds as i64 * i64::from(self.count), if self.body.descends { -1 } else { 1 });
        let whole = unit.binary_with(BinaryOp::And, strip.trips, -step);
        let end = if body.descends { unit.unary(UnaryOp::Neg, Type::I64, whole) } else { whole };
        let (before, times) = (unit.block, 1.0 + trips / step as f32);
        let (head, params) = enter_loop(unit, initial, times);
        let (index, goes_on) = (params[0], if body.descends { Cond::Gt } else { Cond::Lt });
        let [inside, after] = unit.branch(Test::new(goes_on, index, end), 1.0 - 1.0 / times);
        unit.block = inside?;

        let (mut next, mut ends) = (Values::from_iter([index]), vec![(after?, params.clone())]);
        for round in 0..rounds {
            let ahead = round as i64 * i64::from(self.count);
            let counter = |(param, &first): (&Value, &Value)| {
                let step = *body.steps.get(param)?;
                let current = advance(unit, first, index, sign * step);
                Some((*param, unit.binary_with(BinaryOp::Add, current, ahead * step)))
            };
            let counters = body.params.iter().zip(&strip.params).filter_map(counter).collect();
            let values = Translation { unit, body, count: self.count, counters, known: FxHashMap::default() };
            let built = Round {
                values,
                addresses: &strip.addresses,
                fixed_loads: &strip.fixed_loads,
                index,
                ahead: ahead as i32,
            };
            let (accumulators, exit) = built.build(&params[1 + round * body.reductions.len()..])?;
            next.extend(accumulators);
            ends.extend(exit.map(|block| (block, params.clone())));
        }
        next[0] = unit.binary_with(BinaryOp::Add, index, sign * step);
        unit.graph.terminate(unit.block, Op::Jump, &next, &[head]);
        let size = hoist_invariants(unit, before, &params, [inside?, unit.block]);
        (size <= rounds * usize::from(self.count) * body.size * 3 / 4).then(|| unit.merge(&ends))
    }

    /// Does the stores that the rounds have left out.
    fn finish(&self, unit: &mut Unit, done: Value, advanced: &Values, at: Iteration) -> Option<()> {
        for markers in &self.body.set_markers {
            let (args, address) =
                ([markers.address(unit, at), unit.int(1), done], unit.env.intrinsic_stub(FILL_BYTES)?);
            unit.effect(Op::CallLeaf { address, pure: false }, Type::Void, &args, None);
        }
        let has_run = unit.test(Cond::Ne, done, 0);
        for &(store, position) in &self.body.last_stores {
            let (op, args) = (unit.graph[store].op, unit.graph[store].args.clone());
            let store = |unit: &mut Unit| {
                unit.effect(op, Type::Void, &[args[0], args[1], advanced[position]], None);
                Values::new()
            };
            unit.choose(has_run, PASSES, store, |_| Values::new());
        }
        Some(())
    }
}

/// A counter, `trips` iterations after it was `first`.
fn advance(unit: &mut Unit, first: Value, mut trips: Value, step: i64) -> Value {
    if unit.ty(first) == Type::I32 {
        trips = unit.unary(UnaryOp::Convert, Type::I32, trips);
    }
    let distance = unit.binary_with(BinaryOp::Mul, trips, step);
    unit.binary(BinaryOp::Add, first, distance)
}

/// Goes on in the header of a new loop, which is expected to run so many times. Returns it and its parameters.
fn enter_loop(unit: &mut Unit, initial: &[Value], times: f32) -> (Block, Values) {
    let head = unit.graph.add_block(unit.frequency() * times);
    unit.graph.terminate(unit.block, Op::Jump, initial, &[head]);
    unit.block = head;
    (head, initial.iter().map(|&value| unit.graph.add_param(head, unit.ty(value))).collect())
}

/// Moves what the new loop computes from invariants alone before it, and gives the number of vector operations left.
fn hoist_invariants(unit: &mut Unit, before: Block, params: &[Value], blocks: [Block; 2]) -> usize {
    let (graph, mut variant, mut size) = (&mut unit.graph, FxHashSet::from_iter(params.iter().copied()), 0);
    for block in blocks.into_iter().skip(usize::from(blocks[0] == blocks[1])) {
        for node in std::mem::take(&mut graph[block].nodes) {
            if graph[node].op.is_pure() && !graph[node].args.iter().any(|arg| variant.contains(arg)) {
                let end = graph[before].nodes.len() - 1;
                graph[before].nodes.insert(end, node);
            } else {
                variant.insert(node);
                graph[block].nodes.push(node);
                size += usize::from(matches!(graph[node].op, Op::Vector(..)));
            }
        }
    }
    size
}
