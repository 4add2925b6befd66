//! The body of a loop as straight code, by if-conversion, and all that it does apart from computing.
//!
//! Each block gets a *predicate*, which says whether an iteration runs it, and each parameter of a merge becomes a
//! select. Those are nodes that lie in no block.
//!
//! A vector loop loads for iterations that the scalar loop might not have made, and on both sides of a branch. So no
//! load may rely on a test in the loop, other than those that a strip makes for all its iterations.

use layout::flat::MARKER;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reductions::{self, Reduction};
use super::streams::{Linear, Place};
use crate::ir::{Access, Alias, BinaryOp, Block, Cond, Graph, HighOp, Lane, Op, Test, Type, Value, Values, storage_of};
use crate::passes::canonical_loop::CanonicalLoop;
use crate::passes::counters::{Counter, step_of};
use crate::unit::Unit;

const MAX_NODES: usize = 160;

/// `None` for every iteration.
pub type Predicate = Option<Value>;

/// A load or a store.
pub struct Touch {
    pub node: Value,
    pub place: Place,
    pub access: Access,
    pub lane: Lane,
    pub stored: Option<Value>,
    pub when: Predicate,
}

impl Touch {
    /// Whether consecutive iterations access adjacent elements.
    pub fn is_dense(&self) -> bool {
        self.place.stream.stride.unsigned_abs() == self.lane.bytes()
    }
}

pub struct Body<'a> {
    pub lp: &'a CanonicalLoop<'a>,
    pub params: Values,
    /// What the back edge passes.
    pub next: Values,
    /// The parameters that change by a constant, with that.
    pub steps: FxHashMap<Value, i64>,
    pub reductions: Vec<Reduction>,
    /// In their order.
    pub touches: Vec<Touch>,
    /// The predicates of the iterations that leave the loop, which they do before their first store.
    pub exits: Vec<Value>,
    /// Each index must be below its length.
    pub bounds: Vec<(Linear, Value)>,
    pub tested_markers: Vec<Place>,
    pub set_markers: Vec<Place>,
    /// Stores to a field of what the parameter at this position gets next. Only the last of each matters.
    pub last_stores: Vec<(Value, usize)>,
    /// Whether addresses fall from one iteration to the next.
    pub descends: bool,
    /// The nodes that one iteration runs.
    pub size: usize,
    selects: FxHashMap<Value, Value>,
    /// The predicates and the selects.
    invented: FxHashSet<Value>,
    /// The tests that a strip makes for all its iterations.
    settled: FxHashSet<Value>,
}

impl<'a> Body<'a> {
    pub fn new(unit: &mut Unit, lp: &'a CanonicalLoop<'a>, counter: &Counter) -> Option<Self> {
        let (graph, header) = (&mut unit.graph, lp.body.header);
        let nodes = || lp.body.blocks.iter().flat_map(|&block| &graph[block].nodes);
        let size = nodes().filter(|&&node| graph[node].op != Op::High(HighOp::Checkpoint)).count();
        let (test, before) = graph[header].nodes.split_last()?;
        if size > MAX_NODES || before.iter().any(|&node| !graph[node].op.is_pure()) {
            return None;
        }
        let (params, latch) = (Values::from(&graph[header].params[..]), lp.only_latch()?);
        let next = graph[graph.terminator(latch)].args.clone();
        let step = |(&param, &next): (&Value, &Value)| Some((param, step_of(graph, param, next)?));
        let mut body = Body {
            lp,
            steps: params.iter().zip(&next).filter_map(step).collect(),
            params,
            next,
            reductions: Vec::new(),
            touches: Vec::new(),
            exits: Vec::new(),
            bounds: Vec::new(),
            tested_markers: Vec::new(),
            set_markers: Vec::new(),
            last_stores: Vec::new(),
            descends: false,
            size,
            selects: FxHashMap::default(),
            invented: FxHashSet::default(),
            settled: FxHashSet::from_iter([*test]),
        };
        let mut walk = Walk { edges: FxHashMap::default(), marker_loads: FxHashMap::default() };
        walk.edges.insert((header, counter.inside), None);
        for &block in &lp.body.blocks[1..] {
            let when = body.enter(graph, &walk, block, latch)?;
            graph[block]
                .nodes
                .clone()
                .into_iter()
                .try_for_each(|node| body.add(graph, &mut walk, block, node, when))?;
        }
        body.reductions = reductions::find(graph, &body)?;
        body.finish(graph)
    }

    /// What stands for a value in straight code.
    pub fn straight(&self, value: Value) -> Value {
        self.selects.get(&value).copied().unwrap_or(value)
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.lp.is_invariant(value) && !self.invented.contains(&value)
    }

    /// For the operand of a test, which is never an invented select.
    pub fn is_predicate(&self, value: Value) -> bool {
        self.invented.contains(&value)
    }

    /// In bytes.
    pub fn widest_element(&self) -> u32 {
        self.touches.iter().map(|touch| touch.lane.bytes()).fold(1, u32::max)
    }

    fn invent(&mut self, graph: &mut Graph, op: Op, ty: Type, args: &[Value]) -> Value {
        let node = graph.add_node(op, ty, args, None);
        self.invented.insert(node);
        node
    }

    /// The predicate of the iterations that get as far as `when` says, and in which the test holds.
    fn and(&mut self, graph: &mut Graph, when: Predicate, test: Test) -> Value {
        let holds = self.invent(graph, Op::Compare(test.cond), Type::I32, &[test.a, test.b]);
        when.map_or(holds, |when| self.invent(graph, Op::Binary(BinaryOp::And), Type::I32, &[when, holds]))
    }

    /// Makes selects of the block's parameters, and gives its predicate.
    fn enter(&mut self, graph: &mut Graph, walk: &Walk, block: Block, latch: Block) -> Option<Predicate> {
        let (cfg, sources) = (self.lp.cfg, &self.lp.cfg.predecessors[block]);
        let edges: Vec<Predicate> =
            sources.iter().map(|&from| walk.edges.get(&(from, block)).copied()).collect::<Option<_>>()?;
        // Where one branch decides between two edges, its own test selects, which keeps the pattern of `max` plain.
        let fork = cfg.dominator(block)?;
        let side_of = |from: Block| graph[fork].successors.iter().position(|&side| cfg.dominates(side, from));
        let sides: Option<Vec<usize>> = sources.iter().map(|&from| side_of(from)).collect();
        let own_test =
            graph.test_of(graph.terminator(fork)).zip(sides).filter(|it| matches!(it.1[..], [0, 1] | [1, 0]));
        for (index, param) in graph[block].params.clone().into_iter().enumerate() {
            let (ty, inputs): (_, Values) =
                (graph[param].ty, sources.iter().map(|&from| graph.argument(from, index)).collect());
            let mut select = inputs[0];
            if let Some((test, sides)) = &own_test {
                select = self.invent(
                    graph,
                    Op::Select(test.cond),
                    ty,
                    &[test.a, test.b, inputs[sides[0]], inputs[sides[1]]],
                );
            } else {
                for (&input, &edge) in inputs.iter().zip(&edges).skip(1) {
                    let args = [edge?, graph.int(0), input, select];
                    select = self.invent(graph, Op::Select(Cond::Ne), ty, &args);
                }
            }
            self.selects.insert(param, self.straight(select));
        }
        if cfg.dominates(block, latch) {
            return Some(None);
        }
        let edges: Vec<Value> = edges.into_iter().collect::<Option<_>>()?;
        Some(edges.into_iter().reduce(|a, b| self.invent(graph, Op::Binary(BinaryOp::Or), Type::I32, &[a, b])))
    }

    fn add(&mut self, graph: &mut Graph, walk: &mut Walk, block: Block, node: Value, when: Predicate) -> Option<()> {
        let (op, successors) = (graph[node].op, graph[block].successors.clone());
        match op {
            Op::Load(access) | Op::Store(access) => self.add_access(graph, walk, node, access, when)?,
            Op::Guard(..) => {
                let test = graph.test_of(node)?;
                let index =
                    Linear::of(graph, self, test.a).filter(|_| test.cond == Cond::ULt && self.is_invariant(test.b));
                match (index, walk.marker_loads.get(&test.a)) {
                    (Some(index), _) => self.bounds.push((index, test.b)),
                    (_, Some(place)) if test.cond == Cond::Ne && graph.bits(test.b) == Some(0) && when.is_none() => {
                        self.tested_markers.push(place.clone());
                    }
                    _ => return self.add_exit(graph, when, graph.negated(test)),
                }
                self.settled.insert(node);
            }
            Op::Branch(_) => {
                let (test, leaves) = (graph.test_of(node)?, successors.iter().any(|to| !self.lp.contains(*to)));
                for (side, test) in successors.into_iter().zip([test, graph.negated(test)]) {
                    match (self.lp.contains(side), leaves) {
                        (false, _) => self.add_exit(graph, when, test)?,
                        (true, true) => drop(walk.edges.insert((block, side), when)),
                        (true, false) => drop(walk.edges.insert((block, side), Some(self.and(graph, when, test)))),
                    }
                }
            }
            Op::Jump => drop(walk.edges.insert((block, successors[0]), when)),
            Op::KeepAlive if self.is_invariant(graph[node].args[0]) => {}
            Op::Poll | Op::High(HighOp::Checkpoint) => {}
            _ if op.is_pure() => {}
            _ => return None,
        }
        Some(())
    }

    fn add_exit(&mut self, graph: &mut Graph, when: Predicate, test: Test) -> Option<()> {
        let exit = self.and(graph, when, test);
        self.exits.push(exit);
        self.touches.iter().all(|touch| touch.stored.is_none()).then_some(())
    }

    fn add_access(
        &mut self,
        graph: &mut Graph,
        walk: &mut Walk,
        node: Value,
        access: Access,
        when: Predicate,
    ) -> Option<()> {
        let (args, lane) = (graph[node].args.clone(), Lane::of_storage(access.storage)?);
        let (place, stored) = (Place::of(graph, self, access, &args)?, args.get(2).copied());
        if let Alias::Field(_) = access.alias {
            let position = self.next.iter().position(|&next| Some(next) == stored && when.is_none())?;
            self.last_stores.push((node, position));
            return args[..2].iter().all(|&arg| self.is_invariant(arg)).then_some(());
        }
        let is_element = access.alias == Alias::Element(access.storage) && !access.pinned;
        let is_raw = access.pinned && matches!(access.alias, Alias::Element(_) | Alias::OffHeap | Alias::Any);
        // The index of a marker is a `long`, unlike that of a `byte[]`.
        let is_marker = is_element
            && access.storage == storage_of(MARKER)
            && place.stream.stride == 1
            && graph[args[1]].ty == Type::I64;
        let mut touch = Touch { node, place, access, lane, stored, when };
        match stored {
            None if is_marker => drop(walk.marker_loads.insert(node, touch.place)),
            Some(value) if is_marker && graph.bits(value) == Some(1) && when.is_none() => {
                self.set_markers.push(touch.place)
            }
            // A raw access to one place may be waiting for another thread.
            _ if touch.place.stream.stride == 0 && (is_raw || stored.is_some()) || !(is_element || is_raw) => {
                return None;
            }
            _ => {
                self.join_with_other_side(graph, &mut touch);
                self.touches.push(touch);
            }
        }
        Some(())
    }

    /// Makes one store of two, if the sides of a branch both store to the same place, and nothing else.
    fn join_with_other_side(&mut self, graph: &mut Graph, touch: &mut Touch) -> Option<()> {
        let (stored, test) = (touch.stored?, graph.test_of(touch.when?)?);
        let position = self.touches.iter().rposition(|earlier| earlier.stored.is_some())?;
        let other = &self.touches[position];
        let is_opposite = graph.test_of(other.when?)? == graph.negated(test);
        let is_last_of_its_side = self.touches[position + 1..].iter().all(|later| later.when == touch.when);
        if is_opposite && is_last_of_its_side && (&other.place, other.access) == (&touch.place, touch.access) {
            let args = [test.a, test.b, stored, self.touches.remove(position).stored?];
            (touch.stored, touch.when) =
                (Some(self.invent(graph, Op::Select(test.cond), graph[stored].ty, &args)), None);
        }
        Some(())
    }

    /// A test in the loop sees an `int` that may have wrapped into range, and the address is computed in 64 bits. So a
    /// strip requires that they agree, for each `int` that is widened on the way to this index.
    fn forbid_wrapping(&mut self, graph: &mut Graph, index: Value) -> Option<()> {
        if self.is_invariant(index) {
            return Some(());
        }
        if graph[index].ty == Type::I32 {
            let above_least = Linear::of(graph, self, index)?.plus(-i64::from(i32::MIN));
            self.bounds.push((above_least, graph.long(1 << i32::BITS)));
        } else if !self.steps.contains_key(&index) {
            graph[index].args.clone().into_iter().try_for_each(|arg| self.forbid_wrapping(graph, arg))?;
        }
        Some(())
    }

    /// Checks what depends on the whole body.
    fn finish(mut self, graph: &mut Graph) -> Option<Self> {
        let in_loop = |test: &Value| !self.is_invariant(*test) && !self.settled.contains(test);
        let is_proven = |touch: &Touch| {
            graph.proofs.of(touch.node).is_some_and(|tests| !touch.access.pinned && !tests.iter().any(in_loop))
        };
        let is_safe =
            |touch: &Touch| touch.stored.is_some() || touch.when.is_none() && self.exits.is_empty() || is_proven(touch);
        let unproven: Values =
            self.touches.iter().filter(|touch| !is_proven(touch)).map(|touch| graph[touch.node].args[1]).collect();
        let strides = || self.touches.iter().map(|touch| touch.place.stream.stride);
        let descends = strides().any(|stride| stride < 0);
        let has_markers = !(self.tested_markers.is_empty() && self.set_markers.is_empty());
        let may_be_marker = |touch: &Touch| touch.access.pinned || touch.access.storage == storage_of(MARKER);
        let may_be_field = |touch: &Touch| touch.access.alias == Alias::Any && !self.last_stores.is_empty();
        let is_fit = self
            .touches
            .iter()
            .all(|touch| is_safe(touch) && !(has_markers && may_be_marker(touch)) && !may_be_field(touch))
            && !(descends && (has_markers || strides().any(|stride| stride > 0)))
            && !(self.touches.is_empty() && self.reductions.is_empty());
        self.descends = descends;
        unproven.into_iter().try_for_each(|index| self.forbid_wrapping(graph, index))?;
        let tested = self.tested_markers.clone();
        self.set_markers.retain(|place| !tested.contains(place));
        is_fit.then_some(self)
    }
}

/// What only the walk over the blocks needs.
struct Walk {
    edges: FxHashMap<(Block, Block), Predicate>,
    marker_loads: FxHashMap<Value, Place>,
}
