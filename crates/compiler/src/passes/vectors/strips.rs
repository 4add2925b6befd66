//! Builds a strip-mined vector loop: it runs in strips of a bounded number of iterations, with a poll between them.
//!
//! A strip has no safepoint, so it can use raw addresses, and the thread cannot lose ownership of an array during it.
//! The null markers of flat arrays are not vectorized. A strip first searches those that the loop tests, and stops
//! before the first null. At its end it fills those that the loop sets.
//!
//! So at the poll, memory is as the scalar loop would have left it. The frame state is that loop's, with the sum given
//! as a reduction of the accumulator's lanes. The arrays are live in the state, so the frame is deoptimized if another
//! thread takes one over.

use super::plan::{Plan, Step};
use crate::environment::stubs::{COUNT_NONZERO_BYTES, FILL_BYTES};
use crate::ir::{BinaryOp, Block, Cond, HighOp, Op, Test, Type, UnaryOp, Value, Values, VectorOp};
use crate::passes::canonical_loop::CanonicalLoop;
use crate::passes::counters::Counter;
use crate::unit::Unit;
use asm::Width;

/// Enough that starting a strip costs nothing beside it, and few enough that it ends well within a millisecond.
const STRIP_TRIPS: i64 = 1 << 15;

pub struct Strips<'a> {
    plan: &'a Plan,
    counter: &'a Counter,
    /// The position of the counter among the scalar loop's parameters.
    position: usize,
    expected_trips: f32,
    count_nonzero: usize,
    fill: usize,
}

impl<'a> Strips<'a> {
    pub fn new(
        unit: &Unit,
        lp: &CanonicalLoop,
        counter: &'a Counter,
        plan: &'a Plan,
        expected_trips: f32,
    ) -> Option<Self> {
        let (graph, count_nonzero, fill) =
            (&unit.graph, unit.env.intrinsic_stub(COUNT_NONZERO_BYTES)?, unit.env.intrinsic_stub(FILL_BYTES)?);
        let position = graph[lp.body.header].params.iter().position(|&param| param == counter.param)?;
        Some(Strips { plan, counter, position, expected_trips, count_nonzero, fill })
    }

    /// Takes the initial arguments of the scalar loop, and returns those that it has after the vector loop.
    pub fn build(&self, unit: &mut Unit, initial: Values) -> Values {
        let (start, limit) = (unit.widen(self.counter.start), unit.widen(self.counter.limit));
        let mut trips = unit.binary(BinaryOp::Sub, limit, start);
        for &(a, b) in &self.plan.distinct {
            let none = unit.long(0);
            trips = unit.select(Test::new(Cond::Ne, a, b), trips, none);
        }
        let is_long = unit.test(Cond::Ge, trips, self.plan.min_trips().max(self.plan.lanes()));
        unit.choose(is_long, 0.9, |unit| self.all_strips(unit, start, limit, &initial), |_| initial.clone())
    }

    fn all_strips(&self, unit: &mut Unit, start: Value, limit: Value, initial: &Values) -> Values {
        let sum = self.plan.sum.map(|(position, _)| self.vector(unit, VectorOp::First, &[initial[position]]));
        let strips = 1.0 + self.expected_trips / STRIP_TRIPS as f32;
        let (head, params) = enter_loop(unit, [start].into_iter().chain(sum).collect(), strips);
        let (first, sum) = (params[0], params.get(1).copied());

        let trips = self.trips_of_strip(unit, first, limit);
        let sum = self.rounds(unit, first, trips, sum, self.expected_trips / strips);
        if sum.is_none() || !self.plan.set_markers.is_empty() {
            self.end_vectors(unit);
        }
        for markers in &self.plan.set_markers {
            let args = [markers.address(unit, first), unit.int(1), trips];
            unit.effect(Op::CallLeaf { address: self.fill, pure: false }, Type::Void, &args, None);
        }
        let next = unit.binary(BinaryOp::Add, first, trips);

        let is_full = unit.test(Cond::Eq, trips, STRIP_TRIPS);
        repeat_while(unit, head, is_full, strips, |unit| {
            self.poll(unit, initial.clone(), next, sum);
            [next].into_iter().chain(sum).collect()
        });
        let mut advanced = initial.clone();
        advanced[self.position] = unit.unary(UnaryOp::Convert, Type::I32, next);
        if let Some(((position, by), sum)) = self.plan.sum.zip(sum) {
            let reduce = Op::Vector(VectorOp::Reduce(by), self.plan.lane);
            advanced[position] = unit.effect(reduce, unit.ty(initial[position]), &[sum], None);
            self.end_vectors(unit);
        }
        advanced
    }

    /// The scalar iterations that a strip covers: a multiple of the lanes, perhaps zero.
    fn trips_of_strip(&self, unit: &mut Unit, first: Value, limit: Value) -> Value {
        let left = unit.binary(BinaryOp::Sub, limit, first);
        let is_last = unit.test(Cond::Lt, left, STRIP_TRIPS);
        let mut trips = unit.select(is_last, left, is_last.b);
        if self.plan.sum.is_some() && !self.plan.tested_markers.is_empty() {
            self.end_vectors(unit);
        }
        for markers in &self.plan.tested_markers {
            let args = [markers.address(unit, first), trips];
            trips = unit.effect(Op::CallLeaf { address: self.count_nonzero, pure: false }, Type::I64, &args, None);
        }
        unit.binary_with(BinaryOp::And, trips, -self.plan.lanes())
    }

    /// The inner loop. Returns the accumulator after it.
    fn rounds(&self, unit: &mut Unit, first: Value, trips: Value, sum: Option<Value>, expected: f32) -> Option<Value> {
        let (plan, zero) = (self.plan, unit.long(0));
        let mut addresses: Vec<Value> = plan.streams.iter().map(|stream| stream.address(unit, first)).collect();
        let mut values: Vec<Value> =
            plan.steps.iter().map(|&step| self.broadcast(unit, step).unwrap_or(zero)).collect();
        // No address mode scales by the stride of rows, so their addresses move with the iterations.
        let has_rows = |stream: &usize| plan.steps.iter().any(|step| step.stream_of_rows() == Some(*stream));
        let moving: Vec<usize> = (0..addresses.len()).filter(has_rows).collect();

        let rounds = 1.0 + expected / plan.lanes() as f32;
        let carried = [zero].into_iter().chain(moving.iter().map(|&stream| addresses[stream])).chain(sum);
        let (head, params) = enter_loop(unit, carried.collect(), rounds);
        moving.iter().zip(&params[1..]).for_each(|(&stream, &param)| addresses[stream] = param);
        let (trip, sum) = (params[0], sum.and(params.last().copied()));
        repeat_while(unit, head, Test::new(Cond::Lt, trip, trips), rounds, |unit| {
            let (mut sum, of_loop) = (sum, unit.graph.position);
            for (id, &step) in plan.steps.iter().enumerate() {
                let args: &[Value] = match step {
                    Step::Invariant(_) | Step::Constant(_) => continue,
                    Step::Load(stream, _) => &[addresses[stream], trip],
                    Step::Store(stream, _, a) => &[addresses[stream], trip, values[a]],
                    Step::LoadRow(stream, _) => &[addresses[stream], zero],
                    Step::StoreRow(stream, _, a) => &[addresses[stream], zero, values[a]],
                    Step::Unary(_, a) => &[values[a]],
                    Step::Binary(_, a, b) => &[values[a], values[b]],
                    Step::Sum(_, a) => &[sum.expect("the plan has a sum"), values[a]],
                };
                unit.graph.position = plan.origins.get(&id).map_or(of_loop, |&node| unit.graph[node].position);
                values[id] = self.vector(unit, step.op(), args);
                unit.graph.position = of_loop;
                if let Step::Sum(..) = step {
                    sum = Some(values[id]);
                }
            }
            let steps = moving.iter().map(|&stream| (addresses[stream], plan.streams[stream].stride.into()));
            let advance = |(value, step): (Value, i64)| unit.binary_with(BinaryOp::Add, value, step * plan.lanes());
            [(trip, 1)].into_iter().chain(steps).map(advance).chain(sum).collect()
        });
        sum
    }

    fn broadcast(&self, unit: &mut Unit, step: Step) -> Option<Value> {
        let scalar = match step {
            Step::Invariant(value) => value,
            Step::Constant(bits) if self.plan.lane == Width::W64 => unit.long(bits),
            Step::Constant(bits) => unit.int(bits as i32),
            _ => return None,
        };
        Some(self.vector(unit, VectorOp::Broadcast, &[scalar]))
    }

    /// Polls before scalar iteration `next`. The counter and the sum, the only `params` of the scalar loop, are
    /// replaced.
    fn poll(&self, unit: &mut Unit, mut params: Values, next: Value, sum: Option<Value>) {
        params[self.position] = unit.unary(UnaryOp::Convert, Type::I32, next);
        if let Some(((position, by), sum)) = self.plan.sum.zip(sum) {
            params[position] =
                unit.graph.add_node(Op::High(HighOp::Reduced(by)), unit.ty(params[position]), &[sum], None);
        }
        let state = self.plan.state.instantiate(&mut unit.graph, &params);
        unit.effect(Op::Poll, Type::Void, &[], Some(state));
    }

    fn vector(&self, unit: &mut Unit, op: VectorOp, args: &[Value]) -> Value {
        unit.effect(Op::Vector(op, self.plan.lane), if op.is_store() { Type::Void } else { Type::Vector }, args, None)
    }

    fn end_vectors(&self, unit: &mut Unit) {
        unit.effect(Op::Vector(VectorOp::End, self.plan.lane), Type::Void, &[], None);
    }
}

/// Goes on in the header of a new loop, which is expected to run so many times. Returns it and its parameters.
fn enter_loop(unit: &mut Unit, initial: Values, times: f32) -> (Block, Values) {
    let head = unit.graph.add_block(unit.frequency() * times);
    unit.graph.terminate(unit.block, Op::Jump, &initial, &[head]);
    unit.block = head;
    (head, initial.iter().map(|&value| unit.graph.add_param(head, unit.ty(value))).collect())
}

/// Closes that loop, and goes on after it. `body` gives the parameters for the next time.
fn repeat_while(unit: &mut Unit, head: Block, test: Test, times: f32, body: impl FnOnce(&mut Unit) -> Values) {
    let [inside, after] = [times - 1.0, 1.0].map(|share| unit.graph.add_block(unit.frequency() * share / times));
    unit.graph.terminate(unit.block, Op::Branch(test.cond), &[test.a, test.b], &[inside, after]);
    unit.block = inside;
    let next = body(unit);
    unit.graph.terminate(unit.block, Op::Jump, &next, &[head]);
    unit.block = after;
}
