//! Branches, merges and loops.
//!
//! Passes that add guards or allocations need frame states, which checkpoints provide. Every edge into a loop ends in
//! one. Where a pass may add allocations, so does every edge into a merge. Where it may move them, each side of a
//! branch starts with one.

use super::{Edge, OpenLoop, Parser, Step, Stop};
use crate::Bailout;
use crate::builder::RARE;
use crate::ir::{Block, Cond, DeoptReason, HighOp, Op, RefType, Resume, Test, Type, Value, Values};
use classfile::bytecode::{Condition, Switch};
use smallvec::smallvec;
use std::collections::BTreeMap;

/// How often a branch must have run before a side that it never took is left out.
const MATURE_COUNT: u64 = 24;
/// The most nodes that a compilation may make.
const MAX_NODES: usize = 120_000;

/// Lets the caller go on with other paths when this one has ended.
pub fn unless_ended<T>(step: Step<T>) -> Step<Option<T>> {
    match step {
        Ok(value) => Ok(Some(value)),
        Err(Stop::PathEnded) => Ok(None),
        Err(bailout) => Err(bailout),
    }
}

impl Parser<'_, '_> {
    /// Parses the current scope from `bci` on, with the current frame.
    pub(super) fn parse_from(&mut self, bci: u32) -> Step {
        let flow = self.scope.flow.clone();
        let first = flow.blocks.index_of(bci);
        let edge = Edge { from: self.unit.block, frame: self.scope.frame.clone() };
        self.scope.pending.insert((flow.rank[first], first), vec![edge]);
        loop {
            // After an OSR entry inside a loop nest, each outer loop is parsed again from its header. That keeps the
            // graph reducible.
            let next = self.scope.pending.pop_first().or_else(|| {
                self.scope.open_loops.clear();
                self.scope.deferred.pop_last()
            });
            let Some(((_, index), edges)) = next else { return Ok(()) };
            if self.unit.graph.nodes.len() > MAX_NODES {
                return Err(Stop::Bailout(Bailout::TooLarge));
            }
            self.merge_frames(edges, flow.blocks[index].start, Resume::Execute);
            if flow.loops[index].is_some() {
                self.open_loop(index);
            } else if self.may_move_allocations && self.unit.graph[self.unit.block].nodes.is_empty() {
                let state = self.state_at(flow.blocks[index].start, Resume::Execute);
                self.checkpoint(state);
            }
            unless_ended(self.parse_block(index))?;
        }
    }

    /// Merges the edges, whose frames are about to resume at `bci`, and makes the result current.
    pub(super) fn merge_frames(&mut self, mut edges: Vec<Edge>, bci: u32, resume: Resume) {
        if edges.len() == 1 {
            let edge = edges.remove(0);
            (self.unit.block, self.scope.frame) = (edge.from, edge.frame);
            return;
        }
        let mut frame = edges[0].frame.clone();
        let type_in = |edge: &Edge, slot: usize| edge.frame.slots[slot].map(|value| self.unit.ty(value));
        let slots: Vec<usize> = (0..frame.top)
            .filter(|&slot| frame.slots[slot].is_some() && self.scope.is_live(bci, slot))
            .filter(|&slot| edges.iter().all(|edge| type_in(edge, slot) == type_in(&edges[0], slot)))
            .collect();
        let mut inputs = Vec::with_capacity(edges.len());
        for edge in edges {
            inputs.push((edge.from, slots.iter().filter_map(|&slot| edge.frame.slots[slot]).collect()));
            if self.merges_need_checkpoints() {
                (self.unit.block, self.scope.frame) = (edge.from, edge.frame);
                let state = self.state_at(bci, resume);
                self.checkpoint(state);
            }
        }
        frame.slots.fill(None);
        for (slot, value) in slots.into_iter().zip(self.merge(&inputs)) {
            frame.slots[slot] = Some(value);
        }
        self.scope.frame = frame;
    }

    /// As [`Unit::merge`](crate::unit::Unit::merge), and gives each merged reference the join of its types.
    pub(super) fn merge(&mut self, inputs: &[(Block, Values)]) -> Values {
        let merged = self.unit.merge(inputs);
        if inputs.len() == 1 {
            return merged;
        }
        let dominator = inputs.iter().fold(inputs[0].0, |found, input| self.facts.common_dominator(found, input.0));
        self.facts.set_dominator(self.unit.block, dominator);
        for (index, &value) in merged.iter().enumerate() {
            let incoming = || inputs.iter().map(|(from, values)| (*from, values[index]));
            let is_new = value != inputs[0].1[index];
            if self.unit.ty(value) == Type::Ref {
                self.unit.graph.explanation.note_merge(value, incoming().map(|(_, input)| input));
                let objects = incoming().filter(|&(_, input)| !self.unit.is_null(input));
                let types = objects.map(|(from, input)| self.type_in(from, input));
                let mut ty = types.reduce(|a, b| self.unit.lattice.join(a, b)).unwrap_or_default();
                ty.non_null &= incoming().all(|(_, input)| !self.unit.is_null(input));
                if is_new { self.unit.graph.types[value] = ty } else { self.refine(value, ty) }
            }
        }
        merged
    }

    /// Merges the paths on which the current instruction completes, with its result, which is not pushed yet. The
    /// result is ignored unless `is_pushed`.
    pub(super) fn merge_results(&mut self, results: &[(Block, Value)], is_pushed: bool) -> Step<Value> {
        if results.is_empty() {
            return Err(Stop::PathEnded);
        }
        if self.merges_need_checkpoints() && results.len() > 1 {
            let frame = self.scope.frame.clone();
            for &(from, result) in results {
                self.unit.block = from;
                if is_pushed {
                    self.push(result);
                }
                let state = self.state_at(self.scope.next_bci, Resume::Execute);
                self.checkpoint(state);
                self.scope.frame.clone_from(&frame);
            }
        }
        let unused = self.unit.int(0);
        let inputs = results.iter().map(|&(from, result)| (from, smallvec![if is_pushed { result } else { unused }]));
        Ok(self.merge(&inputs.collect::<Vec<_>>())[0])
    }

    /// Builds `if test { yes } else { no }` inside an instruction. Neither side may store to a field.
    pub(super) fn choose(
        &mut self,
        test: Test,
        probability: f32,
        yes: impl FnOnce(&mut Self) -> Step<Value>,
        no: impl FnOnce(&mut Self) -> Step<Value>,
    ) -> Step<Value> {
        let [holds, fails] = self.branch(test, probability);
        let mut inputs = Vec::new();
        inputs.extend(self.follow(holds, yes)?.map(|(from, value)| (from, smallvec![value])));
        inputs.extend(self.follow(fails, no)?.map(|(from, value)| (from, smallvec![value])));
        if inputs.is_empty() { Err(Stop::PathEnded) } else { Ok(self.merge(&inputs)[0]) }
    }

    /// Builds one side of a branch, if it exists. Returns its last block and result, if it completes.
    pub(super) fn follow<T>(
        &mut self,
        side: Option<Block>,
        build: impl FnOnce(&mut Self) -> Step<T>,
    ) -> Step<Option<(Block, T)>> {
        let Some(block) = side else { return Ok(None) };
        self.unit.block = block;
        Ok(unless_ended(build(self))?.map(|result| (self.unit.block, result)))
    }

    fn open_loop(&mut self, index: usize) {
        self.facts.nodes_before_latest_loop = self.unit.graph.nodes.len();
        let flow = self.scope.flow.clone();
        let (head, bci) = (flow.loops[index].as_ref().expect("a loop head"), flow.blocks[index].start);
        let state = self.state_at(bci, Resume::Execute);
        self.checkpoint(state);
        let dominator = if flow.is_irreducible { self.scope.first_block } else { self.unit.block };
        let block = self.new_block(dominator, self.unit.frequency() * head.trips);
        let (mut slots, mut args, mut vectors) = (Vec::new(), Vec::new(), Vec::new());
        let may_expect =
            !flow.is_irreducible && !self.unit.env.has_failed(self.scope.method, bci, DeoptReason::MergedClass);
        for slot in 0..self.scope.frame.top {
            let value = self.scope.frame.slots[slot].filter(|_| self.scope.is_live(bci, slot));
            let varies = flow.is_irreducible || head.is_assigned.get(slot).is_none_or(|&is_assigned| is_assigned);
            self.scope.frame.slots[slot] = value;
            if let Some(value) = value.filter(|_| varies) {
                slots.push(slot);
                args.push(self.with_value_class(value));
                let (param, known) = (self.unit.graph.add_param(block, self.unit.ty(value)), self.type_of(value));
                self.scope.frame.slots[slot] = Some(param);
                // The calls on a vector are inlined only if its class is known, and so before the back edge is parsed.
                if let Some(class) = known
                    .exact_class()
                    .filter(|&class| may_expect && known.non_null && self.unit.cache.class(class).vector.is_some())
                {
                    self.unit.graph.types[param] = known;
                    vectors.push((slot, class));
                }
            }
        }
        self.unit.graph.terminate(self.unit.block, Op::Jump, &args, &[block]);
        self.unit.block = block;
        self.scope.open_loops.insert(index, OpenLoop { block, slots, vectors });
    }

    /// Ends the path with a jump to `bci`.
    pub(super) fn go_to(&mut self, bci: u32) -> Step {
        self.jump(bci, false)
    }

    fn jump(&mut self, bci: u32, has_polled: bool) -> Step {
        let scope = &mut self.scope;
        let index = scope.flow.blocks.index_of(bci);
        let Some(open) = scope.open_loops.get(&index) else {
            let rank = scope.flow.rank[index];
            let is_backward = rank <= scope.flow.rank[scope.flow.blocks.index_of(scope.bci)];
            let queue =
                if is_backward && !scope.flow.is_irreducible { &mut scope.deferred } else { &mut scope.pending };
            queue.entry((rank, index)).or_default().push(Edge { from: self.unit.block, frame: scope.frame.clone() });
            return Err(Stop::PathEnded);
        };
        let (head, vectors, graph) = (open.block, open.vectors.clone(), &self.unit.graph);
        let arg =
            |(&slot, &param): (&usize, &Value)| scope.frame.slots[slot].filter(|&v| graph[v].ty == graph[param].ty);
        let args: Option<Vec<Value>> = open.slots.iter().zip(&graph[head].params).map(arg).collect();
        let args = args.ok_or(Stop::Bailout(Bailout::InconsistentTypes))?;
        let state = self.state_at(bci, Resume::Execute);
        for (slot, class) in vectors {
            let vector = self.slot(slot, classfile::BasicType::Reference)?;
            let is_present = self.non_null(vector);
            self.guard_with(is_present, DeoptReason::MergedClass, state)?;
            let has_class = self.has_class(vector, class);
            self.guard_with(has_class, DeoptReason::MergedClass, state)?;
        }
        self.count_trip(state)?;
        if !has_polled {
            self.unit.effect(Op::Poll, Type::Void, &[], Some(state));
        }
        self.checkpoint(state);
        self.unit.graph.terminate(self.unit.block, Op::Jump, &args, &[head]);
        Err(Stop::PathEnded)
    }

    pub(super) fn two_way(&mut self, condition: Condition, a: Value, b: Value, target: u32) -> Step {
        let cond = match condition {
            Condition::Eq => Cond::Eq,
            Condition::Ne => Cond::Ne,
            Condition::Lt => Cond::Lt,
            Condition::Ge => Cond::Ge,
            Condition::Gt => Cond::Gt,
            Condition::Le => Cond::Le,
        };
        let may_be_value = |value| !self.unit.is_null(value) && self.unit.lattice.may_be_value(self.type_of(value));
        let test = if self.unit.ty(a) == Type::Ref && may_be_value(a) && may_be_value(b) {
            self.allow_escape(&[a, b]);
            let same = self.unit.emit(Op::High(HighOp::SameValue), Type::I32, &[a, b]);
            self.unit.test(cond, same, 1)
        } else {
            if self.unit.ty(a) == Type::Ref && !self.unit.is_null(b) {
                self.allow_escape(&[a, b]);
            }
            Test::new(cond, a, b)
        };
        let counts = self.unit.env.counts(self.scope.method, self.scope.bci).map(u64::from);
        let (total, targets) = (counts[0] + counts[1], [target, self.scope.next_bci]);
        let is_open = self.known_outcome(test).is_none() && self.unit.fold_test(test).is_ok();
        for (side, avoids) in [(0, self.unit.negated(test)), (1, test)] {
            if is_open && self.is_unreached(counts[side], total, targets[side]) {
                let state = self.state_at(targets[side], Resume::Execute);
                self.guard_with(avoids, DeoptReason::Unreached, state)?;
                return self.go_to(targets[1 - side]);
            }
        }
        // A loop that is tested at its end polls before the test, so that a pass can move the test to its top.
        let closes_loop = self.scope.open_loops.contains_key(&self.scope.flow.blocks.index_of(target));
        let polls = closes_loop && self.countdown.is_none() && self.unit.ty(a) == Type::I32 && counts[0] > counts[1];
        if polls {
            let state = self.state_before();
            self.unit.effect(Op::Poll, Type::Void, &[], Some(state));
        }
        let sides = self.branch(test, share(counts[0], total));
        for (side, bci) in sides.into_iter().zip(targets) {
            self.follow(side, |parser| parser.jump(bci, polls))?;
        }
        Err(Stop::PathEnded)
    }

    fn is_unreached(&self, count: u64, total: u64, target: u32) -> bool {
        count == 0
            && total >= MATURE_COUNT
            && !self.unit.env.has_failed(self.scope.method, target, DeoptReason::Unreached)
    }

    pub(super) fn switch(&mut self, switch: Switch) -> Step {
        let key = self.pop(classfile::BasicType::Int)?;
        let default = switch.default_target();
        if let Some(key) = self.unit.graph.bits(key) {
            return self.go_to(switch.cases().find(|case| i64::from(case.0) == key).map_or(default, |case| case.1));
        }
        let (method, operands) = (self.scope.method, (self.scope.bci + 1).next_multiple_of(4));
        let stride = if switch.is_table() { 4 } else { 8 };
        let count_at = |bci| u64::from(self.unit.env.counts(method, bci)[0]);
        let mut targets = vec![(default, count_at(operands))];
        let mut index_of = BTreeMap::from([(default, 0)]);
        let mut cases = Vec::new();
        for (number, (key, bci)) in switch.cases().enumerate() {
            let index = *index_of.entry(bci).or_insert(targets.len());
            if index == targets.len() {
                targets.push((bci, 0));
            }
            targets[index].1 += count_at(operands + 12 + stride * number as u32);
            if index != 0 {
                cases.push((key, index as u32));
            }
        }
        if cases.is_empty() {
            return self.go_to(default);
        }
        let (from, frequency) = (self.unit.block, self.unit.frequency());
        let total = targets.iter().map(|target| target.1).sum();
        let blocks: Vec<Block> =
            targets.iter().map(|&(_, n)| self.new_block(from, frequency * share(n, total))).collect();
        let id = self.unit.graph.switches.push(cases);
        self.unit.graph.terminate(from, Op::Switch(id), &[key], &blocks);
        // Once one unreached case has been reached, others are likely to follow. Compile all, since each would cost a
        // compilation.
        let has_missed =
            targets.iter().any(|target| self.unit.env.has_failed(method, target.0, DeoptReason::Unreached));
        for (block, (bci, count)) in blocks.into_iter().zip(targets) {
            self.follow(Some(block), |parser| {
                if has_missed || !parser.is_unreached(count, total, bci) {
                    return parser.go_to(bci);
                }
                let state = parser.state_at(bci, Resume::Execute);
                Err(parser.deoptimize(DeoptReason::Unreached, state))
            })?;
        }
        Err(Stop::PathEnded)
    }

    /// The outcome of a null test that the facts decide.
    pub(super) fn known_outcome(&self, test: Test) -> Option<bool> {
        let is_null_test = self.unit.ty(test.a) == Type::Ref && self.unit.is_null(test.b);
        (is_null_test && self.type_of(test.a).non_null).then_some(test.cond == Cond::Ne)
    }

    /// Records in `block`, where `test` holds, what that proves about the type of a reference.
    pub(super) fn learn(&mut self, block: Block, test: Test) {
        if self.unit.ty(test.a) == Type::Ref && self.unit.is_null(test.b) {
            if test.cond == Cond::Ne {
                self.refine_in(block, test.a, RefType::NON_NULL);
            }
            return;
        }
        let Ok(Test { cond, a, b }) = self.unit.fold_test(test) else { return };
        let graph = &self.unit.graph;
        let (class, news) = match (graph[a].op, cond, graph.bits(b)) {
            (Op::High(HighOp::IsSubclass(of)), Cond::Ne, Some(0)) => {
                (graph[a].args[0], self.unit.lattice.declared(Some(of)))
            }
            (Op::LoadClass, Cond::Eq, Some(1..)) => {
                (a, RefType { class: self.unit.class_at(b), exact: true, non_null: true })
            }
            _ => return,
        };
        if graph[class].op == Op::LoadClass {
            self.refine_in(block, graph[class].args[0], news);
        }
    }
}

/// The probability that a count stands for, which is never quite 0 or 1.
fn share(count: u64, total: u64) -> f32 {
    ((count as f32 + 0.1) / (total as f32 + 0.2)).clamp(RARE, 1.0 - RARE)
}
