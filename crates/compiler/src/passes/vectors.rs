//! Hands the bulk of a simple loop over arrays to a [`Kernel`], and leaves the loop the trips that fill no vector.
//!
//! The loop counts up by one and has a single block for its body, with no check left in it, so each of its accesses is
//! valid on every trip. Trips are independent if a store shares elements only with accesses at its own index. Where the
//! indexes differ the arrays must too, which is tested before the call.

use super::argument;
use super::hoisting::Nest;
use super::range_checks::{Counter, find_counter};
use crate::fold::Test;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Access, Alias, BinaryOp, Cond, Graph, HighOp, Op, Storage, Type, UnaryOp, Value};
use crate::kernel::{Elements, Kernel, Step, StepId, VECTOR_BYTES, element_width};
use crate::unit::Unit;
use asm::Width;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// A call pays from this many trips, in the profile and then each time.
const MIN_TRIPS: i64 = 16;
/// What the kernel is expected to leave to the loop.
const FEW_TRIPS: f32 = 6.0;
const MAX_NODES: usize = 100;
const MAX_INDEX_CONSTANT: i64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Trips,
    Scalar(Value),
    /// The address of the array's element at the counter's start, plus the invariant if there is one.
    Start(Value, Option<Value>, Width),
}

/// An array and its index: the counter, plus an invariant, plus a constant.
#[derive(Clone, Copy)]
struct Touch {
    array: Value,
    index: (Option<Value>, i64),
    alias: Alias,
    is_store: bool,
}

struct Translation<'a> {
    graph: &'a Graph,
    nest: &'a Nest<'a>,
    counter: Value,
    lane: Option<Width>,
    arguments: Vec<Argument>,
    steps: Vec<Step>,
    translated: FxHashMap<Value, StepId>,
    touches: Vec<Touch>,
}

struct Plan {
    kernel: Kernel,
    arguments: Vec<Argument>,
    /// The pairs of arrays that must not be the same.
    distinct: Vec<(Value, Value)>,
    /// The position among the loop's parameters of the one that sums, and how it does.
    sum: Option<(usize, BinaryOp)>,
}

pub fn vectorize(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let loops = Loops::new(&cfg);
    let mut changed = false;
    for index in (0..loops.loops.len()).filter(|&index| loops.loops[index].blocks.len() == 2) {
        let Some(nest) = Nest::new(unit, &cfg, &loops, index) else { continue };
        let counter = find_counter(unit, &nest, nest.body.header)
            .filter(|it| it.step == 1 && !it.is_inclusive && unit.ty(it.param) == Type::I32);
        if let Some(counter) = counter
            && let Some(plan) = plan(&unit.graph, &nest, counter.param)
            && let Some(code) = plan.kernel.emit(unit.settings.features)
            && let Some(address) = unit.env.install_leaf(&code)
        {
            unit.rebuild(nest.preheader, |unit, node| {
                if unit.graph[node].op == Op::Jump {
                    call_before_loop(unit, &nest, &counter, &plan, address, node);
                }
                true
            });
            let scale = FEW_TRIPS * unit.graph[nest.preheader].frequency / unit.graph[nest.body.header].frequency;
            nest.body.blocks.iter().for_each(|&block| unit.graph[block].frequency *= scale);
            changed = true;
        }
    }
    changed
}

fn plan(graph: &Graph, nest: &Nest, counter: Value) -> Option<Plan> {
    let (header, body) = (&graph[nest.body.header], nest.body.blocks[1]);
    let is_long = header.frequency >= MIN_TRIPS as f32 * graph[nest.preheader].frequency;
    if !is_long || header.nodes.len() > 1 || header.params.len() > 2 || graph[body].nodes.len() > MAX_NODES {
        return None;
    }
    let mut translation = Translation {
        graph,
        nest,
        counter,
        lane: None,
        arguments: vec![Argument::Trips],
        steps: Vec::new(),
        translated: FxHashMap::default(),
        touches: Vec::new(),
    };
    for &node in &graph[body].nodes {
        translation.in_order(node)?;
    }
    let sum = match header.params.iter().position(|&param| param != counter) {
        Some(position) => Some((position, translation.sum(header.params[position], argument(graph, body, position))?)),
        None => None,
    };
    let distinct = translation.distinct_arrays()?;
    let Translation { lane, arguments, steps, .. } = translation;
    let type_of =
        |argument: &Argument| if let Argument::Scalar(value) = *argument { graph[value].ty } else { Type::I64 };
    // A loop that only fills an array has nothing to compute in wider lanes than its elements.
    let lane = match steps[..] {
        [Step::Argument(_) | Step::Constant(_), Step::Store(elements, _)] => Some(element_width(elements.storage)),
        _ => lane,
    };
    let kernel = Kernel { lane: lane?, arguments: arguments.iter().map(type_of).collect(), steps };
    Some(Plan { kernel, arguments, distinct, sum })
}

impl Translation<'_> {
    fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn argument(&mut self, wanted: Argument) -> usize {
        self.arguments.iter().position(|&known| known == wanted).unwrap_or_else(|| {
            self.arguments.push(wanted);
            self.arguments.len() - 1
        })
    }

    fn require_lane(&mut self, ty: Type) -> Option<Width> {
        let width = match ty {
            Type::I32 | Type::F32 => Width::W32,
            Type::I64 | Type::F64 => Width::W64,
            _ => return None,
        };
        (*self.lane.get_or_insert(width) == width).then_some(width)
    }

    /// Takes the accesses, which keep their order. Other nodes are translated when they are needed.
    fn in_order(&mut self, node: Value) -> Option<()> {
        let data = &self.graph[node];
        match data.op {
            Op::Load(access) => {
                let step = Step::Load(self.elements(access, &data.args, false)?);
                let id = self.add(step);
                self.translated.insert(node, id);
            }
            Op::Store(access) => {
                let step = Step::Store(self.elements(access, &data.args, true)?, self.value(data.args[2])?);
                self.add(step);
            }
            op => return (op.is_pure() || matches!(op, Op::Jump | Op::High(HighOp::Checkpoint))).then_some(()),
        }
        Some(())
    }

    fn elements(&mut self, access: Access, args: &[Value], is_store: bool) -> Option<Elements> {
        let (array, storage) = (args[0], access.storage);
        self.require_lane(Type::of(storage))?;
        if access.alias != Alias::Element(storage) || access.pinned || !self.nest.is_invariant(array) {
            return None;
        }
        let index = self.index(args[1]).filter(|index| index.1.abs() <= MAX_INDEX_CONSTANT)?;
        self.touches.push(Touch { array, index, alias: access.alias, is_store });
        let start = self.argument(Argument::Start(array, index.0, element_width(storage)));
        Some(Elements { start, offset: access.offset + index.1 as i32 * i32::from(access.scale), storage })
    }

    fn index(&self, value: Value) -> Option<(Option<Value>, i64)> {
        let node = &self.graph[value];
        let (varying, term) = match (node.op, &node.args[..]) {
            _ if value == self.counter => return Some((None, 0)),
            (Op::Binary(BinaryOp::Add), &[a, b]) if self.nest.is_invariant(b) => (a, b),
            (Op::Binary(BinaryOp::Add), &[a, b]) if self.nest.is_invariant(a) => (b, a),
            _ => return None,
        };
        match (self.index(varying)?, self.graph.bits(term)) {
            ((invariant, constant), Some(more)) => Some((invariant, constant + more)),
            ((None, constant), None) => Some((Some(term), constant)),
            _ => None,
        }
    }

    fn value(&mut self, value: Value) -> Option<StepId> {
        if let Some(&known) = self.translated.get(&value) {
            return Some(known);
        }
        let (graph, lane) = (self.graph, self.require_lane(self.graph[value].ty)?);
        let (ty, args) = (graph[value].ty, &graph[value].args[..]);
        let sign = 1_i64 << (8 * lane.bytes() - 1);
        let bits_of = if lane == Width::W32 { Type::I32 } else { Type::I64 };
        let step = match graph[value].op {
            Op::Const(bits) => Step::Constant(bits),
            _ if self.nest.is_invariant(value) => Step::Argument(self.argument(Argument::Scalar(value))),
            Op::Binary(op) if op.is_shift() => Step::Shift(op, self.value(args[0])?, graph.bits(args[1])? as u8),
            Op::Binary(op) => Step::Binary(op, ty, self.value(args[0])?, self.value(args[1])?),
            Op::Select(cond) if ty == Type::I32 && args[..2] == args[2..] => match cond {
                Cond::Lt | Cond::Le => Step::Min(self.value(args[0])?, self.value(args[1])?),
                Cond::Gt | Cond::Ge => Step::Max(self.value(args[0])?, self.value(args[1])?),
                _ => return None,
            },
            Op::Select(cond) if ty == Type::I32 && [args[1], args[0]] == args[2..] => match cond {
                Cond::Lt | Cond::Le => Step::Max(self.value(args[0])?, self.value(args[1])?),
                Cond::Gt | Cond::Ge => Step::Min(self.value(args[0])?, self.value(args[1])?),
                _ => return None,
            },
            Op::Unary(op) => match (op, self.value(args[0])?) {
                (UnaryOp::Bitcast, a) => return Some(a),
                (UnaryOp::Sqrt, a) => Step::Sqrt(a),
                (UnaryOp::Convert, a) if ty == Type::F32 => Step::ToFloat(a),
                (UnaryOp::Neg, a) if ty.is_integer() => Step::Binary(BinaryOp::Sub, ty, self.add(Step::Constant(0)), a),
                (UnaryOp::Neg, a) => Step::Binary(BinaryOp::Xor, bits_of, a, self.add(Step::Constant(sign))),
                (UnaryOp::Abs, a) => Step::Binary(BinaryOp::And, bits_of, a, self.add(Step::Constant(!sign))),
                (UnaryOp::ExtendI8 | UnaryOp::ExtendI16, a) => {
                    let storage = if op == UnaryOp::ExtendI8 { Storage::I8 } else { Storage::I16 };
                    let excess = (8 * (lane.bytes() - element_width(storage).bytes())) as u8;
                    Step::Shift(BinaryOp::Shr, self.add(Step::Shift(BinaryOp::Shl, a, excess)), excess)
                }
                _ => return None,
            },
            _ => return None,
        };
        let id = self.add(step);
        self.translated.insert(value, id);
        Some(id)
    }

    /// Floats are left out, whose sum depends on the order.
    fn sum(&mut self, param: Value, next: Value) -> Option<BinaryOp> {
        let node = &self.graph[next];
        let Op::Binary(op @ (BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor)) = node.op else { return None };
        let term = match node.args[..] {
            _ if !node.ty.is_integer() => return None,
            [sum, term] | [term, sum] if sum == param => self.value(term)?,
            _ => return None,
        };
        self.add(Step::Sum(op, term));
        Some(op)
    }

    fn distinct_arrays(&self) -> Option<Vec<(Value, Value)>> {
        let mut pairs = Vec::new();
        for store in self.touches.iter().filter(|touch| touch.is_store) {
            for other in self.touches.iter().filter(|it| it.alias == store.alias && it.index != store.index) {
                if other.array == store.array {
                    return None;
                }
                pairs.push((store.array, other.array));
            }
        }
        pairs.dedup();
        Some(pairs)
    }
}

/// Makes the call, and has `jump` enter the loop where the kernel has stopped.
fn call_before_loop(unit: &mut Unit, nest: &Nest, counter: &Counter, plan: &Plan, address: usize, jump: Value) {
    let (start, limit) = (unit.widen(counter.start), unit.widen(counter.limit));
    let mut trips = unit.binary(BinaryOp::Sub, limit, start);
    for &(a, b) in &plan.distinct {
        let none = unit.long(0);
        trips = unit.select(Test::new(Cond::Ne, a, b), trips, none);
    }
    let initial = unit.graph[jump].args.clone();
    let position = unit.graph[nest.body.header].params.iter().position(|&param| param == counter.param);
    let position = position.expect("the counter is a parameter of the loop");
    let lanes = i64::from(VECTOR_BYTES / plan.kernel.lane.bytes());
    let call = |unit: &mut Unit| {
        let trips = unit.binary_with(BinaryOp::And, trips, -lanes);
        let pass = |argument: &Argument| match *argument {
            Argument::Trips => trips,
            Argument::Scalar(value) => value,
            Argument::Start(array, invariant, width) => {
                let term = invariant.map_or(unit.long(0), |invariant| unit.widen(invariant));
                let index = unit.binary(BinaryOp::Add, start, term);
                let bytes = unit.binary_with(BinaryOp::Shl, index, width.log2_bytes().into());
                let array = unit.effect(Op::RawAddress, Type::I64, &[array], None);
                unit.binary(BinaryOp::Add, array, bytes)
            }
        };
        let args: Vec<Value> = plan.arguments.iter().map(pass).collect();
        let ty = plan.sum.map_or(Type::Void, |(sum, _)| unit.ty(initial[sum]));
        let result = unit.effect(Op::CallLeaf { address, pure: false }, ty, &args, None);
        let done = unit.unary(UnaryOp::Convert, Type::I32, trips);
        let mut advanced = smallvec![done; initial.len()];
        plan.sum.inspect(|&(sum, op)| advanced[sum] = unit.binary(op, initial[sum], result));
        advanced[position] = unit.binary(BinaryOp::Add, counter.start, done);
        advanced
    };
    let is_long = unit.test(Cond::Ge, trips, MIN_TRIPS.max(lanes));
    unit.graph[jump].args = unit.choose(is_long, 0.9, call, |_| initial.clone());
}
