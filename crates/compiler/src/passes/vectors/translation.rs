//! Dependence analysis of a loop's body, and its translation into vector steps.
//!
//! Iterations are independent if no other iteration accesses what one stores. Where that depends on two arrays being
//! different, the plan records the pair for a test at run time. Null markers are only tested and set, never cleared, so
//! their order does not matter.

use super::interleaving::Interleaving;
use super::plan::{Plan, Step, StepId, StreamId};
use super::streams::{Place, Stream};
use crate::ir::vector::{Elements, combining, element_width};
use crate::ir::{
    Access, Alias, BinaryOp, Cond, Graph, HighOp, Op, Reduction, Storage, Type, UnaryOp, Value, VectorOp, storage_of,
};
use crate::passes::canonical_loop::CanonicalLoop;
use asm::Width;
use layout::flat::MARKER;
use rustc_hash::FxHashMap;

const MAX_NODES: usize = 100;

struct Touch {
    node: Value,
    place: Place,
    storage: Storage,
    is_store: bool,
}

struct Translation<'a> {
    graph: &'a Graph,
    lp: &'a CanonicalLoop<'a>,
    /// All accesses that the vector loop makes.
    touches: &'a [Touch],
    lane: Option<Width>,
    streams: Vec<Stream>,
    steps: Vec<Step>,
    translated: FxHashMap<Value, StepId>,
    /// The stores so far of an element with several fields, which wait for the rest.
    partial_element: Vec<(&'a Place, StepId)>,
}

pub(super) fn plan(graph: &Graph, lp: &CanonicalLoop, counter: Value, vector_bytes: u32) -> Option<Plan> {
    let (header, body) = (&graph[lp.body.header], lp.body.blocks[1]);
    if header.nodes.len() > 1 || header.params.len() > 2 || graph[body].nodes.len() > MAX_NODES {
        return None;
    }
    let Accesses { touches, tested_markers, set_markers } = Accesses::new(graph, lp, counter)?;
    let mut translation = Translation {
        graph,
        lp,
        touches: &touches,
        lane: None,
        streams: Vec::new(),
        steps: Vec::new(),
        translated: FxHashMap::default(),
        partial_element: Vec::new(),
    };
    touches.iter().try_for_each(|touch| translation.access(touch))?;
    let sum = match header.params.iter().position(|&param| param != counter) {
        Some(position) => Some((position, translation.sum(header.params[position], graph.argument(body, position))?)),
        None => None,
    };
    let Translation { lane, streams, steps, translated, partial_element, .. } = translation;
    let origins = translated.into_iter().map(|(value, step)| (step, value)).collect();
    // A loop that only fills an array has nothing to compute in wider lanes than its elements.
    let lane = match steps[..] {
        _ if !partial_element.is_empty() => None,
        [Step::Invariant(_) | Step::Constant(_), Step::Store(_, elements, _)] => Some(elements.width()),
        _ => lane,
    };
    let (distinct, state) = (distinct_arrays(&touches)?, lp.back_edge_state(graph)?);
    Some(Plan { lane: lane?, vector_bytes, steps, origins, streams, distinct, sum, tested_markers, set_markers, state })
}

/// All that a loop's body does, apart from computing.
#[derive(Default)]
struct Accesses {
    /// In their order.
    touches: Vec<Touch>,
    tested_markers: Vec<Place>,
    set_markers: Vec<Place>,
}

impl Accesses {
    fn new(graph: &Graph, lp: &CanonicalLoop, counter: Value) -> Option<Self> {
        let (mut all, mut marker_loads) = (Accesses::default(), FxHashMap::default());
        let marker = storage_of(MARKER);
        for &node in &graph[lp.body.blocks[1]].nodes {
            let (op, args) = (graph[node].op, &graph[node].args[..]);
            match op {
                Op::Load(access @ Access { storage, .. }) | Op::Store(access @ Access { storage, .. })
                    if access.alias == Alias::Element(storage) && !access.pinned =>
                {
                    let place = Place::of(graph, lp, counter, access, args)?;
                    // The index of a marker is a `long`, unlike that of a `byte[]`.
                    let is_marker = storage == marker && place.stream.stride == 1 && graph[args[1]].ty == Type::I64;
                    match args.get(2) {
                        None if is_marker => drop(marker_loads.insert(node, place)),
                        Some(&value) if is_marker && graph.bits(value) == Some(1) => all.set_markers.push(place),
                        stored => all.touches.push(Touch { node, place, storage, is_store: stored.is_some() }),
                    }
                }
                Op::Guard(Cond::Ne, _) if graph.bits(args[1]) == Some(0) => {
                    all.tested_markers.push(marker_loads.get(&args[0])?.clone());
                }
                Op::Jump | Op::Poll | Op::High(HighOp::Checkpoint) => {}
                _ if op.is_pure() && !matches!(op, Op::Load(_)) => {}
                _ => return None,
            }
        }
        let has_markers = !(all.tested_markers.is_empty() && all.set_markers.is_empty());
        all.set_markers.retain(|place| !all.tested_markers.contains(place));
        (!has_markers || all.touches.iter().all(|touch| touch.storage != marker)).then_some(all)
    }
}

fn distinct_arrays(touches: &[Touch]) -> Option<Vec<(Value, Value)>> {
    let mut pairs = Vec::new();
    for store in touches.iter().filter(|touch| touch.is_store) {
        for other in
            touches.iter().filter(|it| it.storage == store.storage && it.place.may_carry_dependence(&store.place))
        {
            let pair = (store.place.stream.array, other.place.stream.array);
            if pair.0 == pair.1 {
                return None;
            }
            if !pairs.contains(&pair) {
                pairs.push(pair);
            }
        }
    }
    Some(pairs)
}

impl<'a> Translation<'a> {
    fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn stream(&mut self, wanted: &Stream) -> StreamId {
        self.streams.iter().position(|known| known == wanted).unwrap_or_else(|| {
            self.streams.push(wanted.clone());
            self.streams.len() - 1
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

    /// Accesses keep their order. Other nodes are translated when they are needed.
    fn access(&mut self, touch: &'a Touch) -> Option<()> {
        let (Touch { node, place, storage, is_store }, lane) = (touch, self.require_lane(Type::of(touch.storage))?);
        let (stream, width) = (&place.stream, element_width(*storage));
        let is_dense = stream.stride == width.bytes() as i32;
        let has_whole_lanes = width == lane && stream.stride % lane.bytes() as i32 == 0;
        let continues = self.partial_element.iter().all(|(waiting, _)| *is_store && waiting.stream == *stream);
        if !(is_dense || has_whole_lanes) || !continues {
            return None;
        }
        let (stream, elements) = (self.stream(stream), Elements { offset: place.offset, storage: *storage });
        if *is_store {
            let value = self.value(self.graph[*node].args[2])?;
            if !is_dense {
                return self.store_field(place, value, lane);
            }
            self.add(Step::Store(stream, elements, value));
        } else {
            let id = if is_dense { self.add(Step::Load(stream, elements)) } else { self.load_field(place, lane)? };
            self.translated.insert(*node, id);
        }
        Some(())
    }

    fn interleaving(&mut self, stream: &Stream, lane: Width) -> Interleaving<'_> {
        Interleaving { stream: self.stream(stream), steps: &mut self.steps, lane, stride: stream.stride }
    }

    fn load_field(&mut self, place: &Place, lane: Width) -> Option<StepId> {
        let offsets = self.touches.iter().filter(|it| it.place.stream == place.stream).map(|it| it.place.offset);
        let fields = offsets.clone().min()?..=offsets.max()?;
        Some(self.interleaving(&place.stream, lane).load(place.offset, fields))
    }

    fn store_field(&mut self, place: &'a Place, value: StepId, lane: Width) -> Option<()> {
        self.partial_element.push((place, value));
        if self.partial_element.len() * lane.bytes() as usize == place.stream.stride as usize {
            let mut stores = std::mem::take(&mut self.partial_element);
            stores.sort_by_key(|(place, _)| place.offset);
            if stores.windows(2).any(|pair| pair[1].0.offset - pair[0].0.offset != lane.bytes() as i32) {
                return None;
            }
            let fields: Vec<StepId> = stores.iter().map(|&(_, value)| value).collect();
            self.interleaving(&place.stream, lane).store(stores[0].0.offset, &fields);
        }
        Some(())
    }

    fn value(&mut self, value: Value) -> Option<StepId> {
        if let Some(&known) = self.translated.get(&value) {
            return Some(known);
        }
        let (graph, lane) = (self.graph, self.require_lane(self.graph[value].ty)?);
        let (ty, args) = (graph[value].ty, &graph[value].args[..]);
        let sign = 1_i64 << (8 * lane.bytes() - 1);
        let integers = |op, a, b| Step::Binary(VectorOp::Integer(op), a, b);
        let shift = |op, a, count| Step::Unary(VectorOp::Shift(op, count), a);
        let step = match graph[value].op {
            Op::Const(bits) => Step::Constant(bits),
            _ if self.lp.is_invariant(value) => Step::Invariant(value),
            Op::Binary(op) if op.is_shift() => match graph.bits(args[1])? as u8 % (8 * lane.bytes() as u8) {
                0 => return self.value(args[0]),
                count => shift(op, self.value(args[0])?, count),
            },
            Op::Binary(op) if ty.is_float() => {
                Step::Binary(VectorOp::Float(op), self.value(args[0])?, self.value(args[1])?)
            }
            Op::Binary(op) => integers(op, self.value(args[0])?, self.value(args[1])?),
            Op::Select(cond) if ty == Type::I32 && (args[..2] == args[2..] || [args[1], args[0]] == args[2..]) => {
                let op = match if args[0] == args[2] { cond } else { cond.swapped() } {
                    Cond::Lt | Cond::Le => BinaryOp::Min,
                    Cond::Gt | Cond::Ge => BinaryOp::Max,
                    _ => return None,
                };
                integers(op, self.value(args[0])?, self.value(args[1])?)
            }
            Op::Unary(op) => match (op, self.value(args[0])?) {
                (UnaryOp::Bitcast, a) => return Some(a),
                (UnaryOp::Sqrt, a) => Step::Unary(VectorOp::Sqrt, a),
                (UnaryOp::Convert, a) if ty == Type::F32 => Step::Unary(VectorOp::ToFloat, a),
                (UnaryOp::Neg, a) if ty.is_integer() => integers(BinaryOp::Sub, self.add(Step::Constant(0)), a),
                (UnaryOp::Neg, a) => integers(BinaryOp::Xor, a, self.add(Step::Constant(sign))),
                (UnaryOp::Abs, a) => integers(BinaryOp::And, a, self.add(Step::Constant(!sign))),
                (UnaryOp::ExtendI8 | UnaryOp::ExtendI16, a) => {
                    let storage = if op == UnaryOp::ExtendI8 { Storage::I8 } else { Storage::I16 };
                    let excess = (8 * (lane.bytes() - element_width(storage).bytes())) as u8;
                    shift(BinaryOp::Shr, self.add(shift(BinaryOp::Shl, a, excess)), excess)
                }
                _ => return None,
            },
            _ => return None,
        };
        let id = self.add(step);
        self.translated.insert(value, id);
        Some(id)
    }

    /// Translates a reduction. Floats are left out, since their sum depends on the order.
    fn sum(&mut self, param: Value, next: Value) -> Option<Reduction> {
        let node = &self.graph[next];
        let op = [Reduction::Add, Reduction::Or, Reduction::Xor]
            .into_iter()
            .find(|&by| node.op == Op::Binary(combining(by)))?;
        let term = match node.args[..] {
            _ if !node.ty.is_integer() || self.lp.is_invariant(next) => return None,
            [sum, term] | [term, sum] if sum == param => term,
            [earlier, term] if self.sum(param, earlier) == Some(op) => term,
            _ => return None,
        };
        let term = self.value(term)?;
        self.add(Step::Sum(op, term));
        Some(op)
    }
}
