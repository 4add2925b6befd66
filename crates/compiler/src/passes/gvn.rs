//! Global value numbering (GVN), combined with constant folding, load forwarding and the removal of implied tests.
//!
//! It is one sweep in reverse postorder. The sweep only removes edges, so the dominators computed at its start stay
//! valid.

use super::conditions::{Cause, Conditions};
use super::memory::{Contents, LoopEffects};
use super::{block_params, counters};
use crate::fold::Folded;
use crate::ir::alias::Place;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Alias, BinaryOp, Block, Graph, Op, Range, Test, Type, Value, Values};
use crate::unit::Unit;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// The nodes that have one value number, with their blocks.
type Copies = SmallVec<[(Block, Value); 1]>;

struct Sweep<'a, 'e> {
    unit: &'a mut Unit<'e>,
    cfg: &'a Cfg,
    loops: Loops,
    conditions: Conditions<'a>,
    computed: FxHashMap<(Op, Type, Values), Copies>,
    /// The known contents of memory at the end of each block that is reachable.
    contents: SecondaryMap<Block, Option<Contents>>,
    has_cut_edges: bool,
}

/// Says whether another sweep may find more.
pub fn number_values(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    block_params::remove_trivial(&mut unit.graph, &cfg);
    block_params::infer_types(unit, &cfg);
    let mut sweep = Sweep {
        unit,
        cfg: &cfg,
        loops: Loops::new(&cfg),
        conditions: Conditions::new(&cfg),
        computed: FxHashMap::default(),
        contents: SecondaryMap::new(),
        has_cut_edges: false,
    };
    for &block in &cfg.order {
        if let Some(contents) = sweep.enter(block) {
            sweep.visit(block, contents);
        }
    }
    let cfg = if sweep.has_cut_edges { Cfg::new(&unit.graph) } else { cfg };
    let found_more = block_params::remove_trivial(&mut unit.graph, &cfg);
    unit.graph.apply_replacements();
    found_more
}

impl Sweep<'_, '_> {
    /// The known contents of memory at the start of the block. `None` if it has become unreachable.
    fn enter(&mut self, block: Block) -> Option<Contents> {
        let (cfg, graph) = (self.cfg, &mut self.unit.graph);
        let is_back = |from: Block| cfg.position(from) >= cfg.position(block);
        let all = cfg.predecessors[block].iter().copied();
        if block == Graph::ENTRY || all.clone().any(|from| is_back(from) && !cfg.dominates(block, from)) {
            return Some(Contents::default());
        }
        let is_live = |&from: &Block| self.contents[from].is_some() && graph[from].successors.contains(&block);
        let live: SmallVec<[Block; 4]> = all.clone().filter(is_live).collect();
        let mut incoming = live.iter().filter_map(|&from| self.contents[from].as_ref());
        let mut contents = incoming.next()?.clone();
        incoming.for_each(|other| contents.intersect(other));
        if !all.clone().any(is_back) {
            block_params::remove_trivial_of(graph, block, &live);
        } else if !contents.is_empty() {
            let index = self.loops.enclosing(block).next().expect("a back edge closes a loop");
            contents.enter_loop(&LoopEffects::new(graph, &self.loops.loops[index]));
        }
        Some(contents)
    }

    fn visit(&mut self, block: Block, mut contents: Contents) {
        if let Some((counter, start)) = counters::rising_counter(&self.unit.graph, self.cfg, block) {
            let least = self.conditions.range(self.unit, block, start).min;
            self.conditions.narrow(self.unit, block, counter, Range::at_least(least), Cause::RangeOf(start));
        }
        let mut nodes = std::mem::take(&mut self.unit.graph[block].nodes);
        let mut has_ended = false;
        nodes.retain(|&node| {
            let is_kept = !has_ended && self.keeps(block, node, &mut contents);
            has_ended |= self.unit.graph[node].op.is_terminator();
            is_kept
        });
        self.unit.graph[block].nodes = nodes;
        self.contents[block] = Some(contents);
    }

    fn keeps(&mut self, block: Block, node: Value, contents: &mut Contents) -> bool {
        self.unit.graph.resolve_args(node);
        let (op, ty) = (self.unit.graph[node].op, self.unit.graph[node].ty);
        if op.is_test() {
            return self.keeps_test(block, node);
        }
        if !op.is_pure() && !matches!(op, Op::Load(_) | Op::Store(_)) {
            contents.apply(&self.unit.graph, node);
            return true;
        }
        let args = self.unit.graph[node].args.clone();
        let existing = match self.unit.fold(op, ty, &args) {
            Folded::Value(value) => Some(value),
            Folded::Node(op, args) => {
                (self.unit.graph[node].op, self.unit.graph[node].args) = (op, args);
                self.find_equal(block, node, contents)
            }
        };
        match existing {
            Some(existing) => self.unit.graph.replace(node, existing),
            None => self.find_range(block, node),
        }
        existing.is_none()
    }

    fn find_range(&mut self, block: Block, node: Value) {
        let (graph, range_of) = (&self.unit.graph, |value| self.conditions.range(self.unit, block, value));
        let is_division = matches!(graph[node].op, Op::Binary(BinaryOp::Div | BinaryOp::Rem));
        let dividend = (is_division && graph[node].ty.is_integer()).then(|| range_of(graph[node].args[0]));
        if let Some(range) = Range::from_operands(graph, &graph[node], range_of) {
            self.conditions.narrow(self.unit, block, node, range, Cause::OperandsOf(node));
        }
        self.unit.graph.dividends.extend(dividend.map(|range| (node, range)));
    }

    /// An earlier value that equals the node. If there is none, the node is recorded for later ones.
    fn find_equal(&mut self, block: Block, node: Value, contents: &mut Contents) -> Option<Value> {
        let data = &self.unit.graph[node];
        match data.op {
            op if op.is_pure() => {
                let copies = self.computed.entry((op, data.ty, data.args.clone())).or_default();
                let found = copies.iter().rev().take(8).find(|copy| self.cfg.dominates(copy.0, block)).copied();
                if found.is_none() {
                    copies.push((block, node));
                }
                found.map(|copy| copy.1)
            }
            Op::Load(access) if access.alias != Alias::Any => {
                let place = Place::new(access, &data.args);
                let found = contents.get(place);
                if found.is_none() {
                    contents.insert(place, node);
                }
                found
            }
            _ => {
                contents.apply(&self.unit.graph, node);
                None
            }
        }
    }

    fn keeps_test(&mut self, block: Block, node: Value) -> bool {
        let graph = &self.unit.graph;
        let (op, args) = (graph[node].op, &graph[node].args);
        let (Op::Guard(cond, _) | Op::Branch(cond)) = op else {
            if let (Op::Switch(id), Some(key)) = (op, graph.bits(args[0])) {
                let case = graph.switches[id].iter().find(|case| i64::from(case.0) == key);
                self.always_go(block, node, case.map_or(0, |case| case.1 as usize));
            }
            return true;
        };
        let folded = self.unit.fold_test(Test::new(cond, args[0], args[1]));
        let decided = folded.and_then(|test| self.conditions.outcome(self.unit, block, test).map_or(Ok(test), Err));
        if decided.is_err() && !self.unit.graph.proofs.is_empty() {
            let deciders = folded.map(|test| self.conditions.deciders(self.unit, block, test));
            self.unit.graph.proofs.forward(node, deciders.unwrap_or_default());
        }
        match (op, decided) {
            (Op::Guard(..), Err(true)) => return false,
            (Op::Guard(_, reason), Err(false)) => self.end(block, node, Op::Deoptimize(reason), &[]),
            (Op::Guard(_, reason), Ok(test)) => {
                self.set_test(node, Op::Guard(test.cond, reason), test);
                self.conditions.add(self.unit, block, test, node);
            }
            (_, Err(holds)) => self.always_go(block, node, usize::from(!holds)),
            (_, Ok(test)) => {
                self.set_test(node, Op::Branch(test.cond), test);
                for (&side, test) in self.unit.graph[block].successors.iter().zip([test, self.unit.negated(test)]) {
                    self.conditions.add(self.unit, side, test, node);
                }
            }
        }
        true
    }

    fn set_test(&mut self, node: Value, op: Op, test: Test) {
        (self.unit.graph[node].op, self.unit.graph[node].args) = (op, smallvec![test.a, test.b]);
    }

    fn always_go(&mut self, block: Block, node: Value, side: usize) {
        let target = self.unit.graph[block].successors[side];
        self.unit.graph[target].frequency = self.unit.graph[block].frequency;
        self.end(block, node, Op::Jump, &[target]);
    }

    fn end(&mut self, block: Block, node: Value, op: Op, successors: &[Block]) {
        (self.unit.graph[node].op, self.unit.graph[node].args) = (op, Values::new());
        self.unit.graph[block].successors = successors.into();
        self.has_cut_edges = true;
    }
}
