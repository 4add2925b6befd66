//! Materialization: allocates a scalarized value where a reference is needed. In frame states it becomes a virtual
//! object.
//!
//! A value's word is treated as a variable. Once the value has a heap copy, the word is that copy, so later uses share
//! it, in later iterations of a loop too. A stale word only costs another copy, since copies of a value cannot be told
//! apart.
//!
//! An allocation takes the latest frame state that no side effect has followed. The parser puts a checkpoint wherever a
//! value may escape. This pass removes them, except those before loops.

use super::scalarized;
use crate::Bailout;
use crate::environment::{Class, Need};
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{
    Access, Alias, Block, Cond, Graph, HighOp, LayoutId, ObjectLayout, Op, RefType, StateId, Type, UnaryOp, Value,
    Values, storage_of,
};
use crate::passes::memory::clobbered;
use crate::passes::ssa_builder::SsaBuilder;
use crate::unit::Unit;
use classfile::BasicType;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use vmdata::value_word;

struct Materializer<'c> {
    cfg: &'c Cfg,
    /// The block of the `Cfg` that is being rebuilt.
    block: Block,
    words: SsaBuilder<'c, Value>,
    /// The values whose word may differ from the one that they were made with.
    varying: FxHashSet<Value>,
    /// Each value's heap copies, with the blocks from which they are certain.
    copies: FxHashMap<Value, SmallVec<[(Block, Value); 1]>>,
    /// A state at which the interpreter could take over now.
    resumable: Option<StateId>,
    /// Whether nodes go into a branch that only some executions of the block take.
    is_conditional: bool,
    /// Why the node at hand wants references.
    need: Need,
    layouts: FxHashMap<Class, LayoutId>,
    /// The rewritten states and values so far. They are valid until the block ends or a word changes.
    described_states: FxHashMap<StateId, StateId>,
    described_values: FxHashMap<Value, Value>,
}

pub fn materialize(unit: &mut Unit) -> Result<bool, Bailout> {
    if !unit.settings.has_values {
        return Ok(false);
    }
    let cfg = Cfg::new(&unit.graph);
    let nodes = cfg.order.iter().flat_map(|&block| &unit.graph[block].nodes);
    let has_work = nodes.copied().any(|node| scalarized(&unit.graph, node).is_some());
    let mut pass = Materializer {
        cfg: &cfg,
        block: Graph::ENTRY,
        words: SsaBuilder::new(&cfg),
        varying: escaping_in_loops(&unit.graph, &cfg),
        copies: FxHashMap::default(),
        resumable: None,
        is_conditional: false,
        need: Need::Other,
        layouts: FxHashMap::default(),
        described_states: FxHashMap::default(),
        described_values: FxHashMap::default(),
    };
    let mut ends = SecondaryMap::<Block, Option<(Block, Option<StateId>)>>::new();
    let mut outcome = Ok(has_work);
    for &block in &cfg.order {
        let incoming = cfg.predecessors[block].iter().map(|&from| ends[from].and_then(|end| end.1));
        pass.resumable = incoming.reduce(|a, b| a.filter(|_| a == b)).flatten();
        pass.block = block;
        pass.forget_descriptions();
        let loop_checkpoint = checkpoint_before_loop(&unit.graph, &cfg, block);
        unit.rebuild(block, |unit, node| {
            pass.keeps(unit, node, loop_checkpoint).unwrap_or_else(|bailout| {
                outcome = Err(bailout);
                true
            })
        });
        ends[block] = Some((unit.block, pass.resumable));
    }
    pass.words.finish(&mut unit.graph, |block| ends[block].map_or(block, |end| end.0));
    unit.graph.apply_replacements();
    outcome
}

fn checkpoint_before_loop(graph: &Graph, cfg: &Cfg, block: Block) -> Option<Value> {
    let [next] = graph[block].successors[..] else { return None };
    let enters_loop =
        !cfg.dominates(next, block) && cfg.predecessors[next].iter().any(|&from| cfg.dominates(next, from));
    let mut latest = graph[block].nodes.iter().rev().copied().filter(|_| enters_loop);
    latest.find(|&node| graph[node].op == Op::High(HighOp::Checkpoint))
}

/// The values that escape inside a loop that they were made outside of, and so may have a copy from an earlier
/// iteration.
fn escaping_in_loops(graph: &Graph, cfg: &Cfg) -> FxHashSet<Value> {
    let loops = Loops::new(cfg);
    let (mut defined_in, mut found) = (FxHashMap::default(), FxHashSet::default());
    for &block in &cfg.order {
        for &node in &graph[block].nodes {
            if scalarized(graph, node).is_some() {
                defined_in.insert(node, block);
            } else if let Some(inner) = loops.enclosing(block).next()
                && graph[node].op != Op::High(HighOp::ValueWord)
            {
                let (mut pending, mut seen) = (graph[node].args.clone(), Values::new());
                while let Some(value) = pending.pop() {
                    if let Some(&definition) = defined_in.get(&value).filter(|_| !seen.contains(&value)) {
                        seen.push(value);
                        found.extend((!loops.contains(inner, definition)).then_some(value));
                        pending.extend_from_slice(&graph[value].args);
                    }
                }
            }
        }
    }
    found
}

impl Materializer<'_> {
    fn keeps(&mut self, unit: &mut Unit, node: Value, loop_checkpoint: Option<Value>) -> Result<bool, Bailout> {
        let (op, state) = (unit.graph[node].op, unit.graph[node].state);
        let first = unit.graph[node].args.first().copied();
        match (op, first) {
            (Op::High(HighOp::MakeValue(_)), Some(word)) => {
                self.words.write(self.block, node, word);
                return Ok(false);
            }
            (Op::High(HighOp::ValueWord), Some(value)) if scalarized(&unit.graph, value).is_some() => {
                let word = self.word(unit, value);
                unit.graph.replace(node, word);
                return Ok(false);
            }
            (Op::High(HighOp::Checkpoint), _) => {
                self.resumable = state;
                if Some(node) != loop_checkpoint {
                    return Ok(false);
                }
            }
            _ => {}
        }
        self.need = unit.graph.need_of(node);
        for index in 0..unit.graph[node].args.len() {
            let arg = unit.graph[node].args[index];
            unit.graph[node].args[index] = self.reference(unit, arg)?;
        }
        unit.graph[node].state = state.map(|state| self.describe_state(unit, state));
        if clobbered(op).is_some() {
            self.resumable = None;
        }
        Ok(true)
    }

    fn copy(&self, value: Value) -> Option<Value> {
        self.copies.get(&value)?.iter().rev().find(|copy| self.cfg.dominates(copy.0, self.block)).map(|copy| copy.1)
    }

    fn word(&mut self, unit: &mut Unit, value: Value) -> Value {
        match self.copy(value) {
            Some(copy) => unit.unary(UnaryOp::Bitcast, Type::Word, copy),
            None if self.varying.contains(&value) => self.words.read(&mut unit.graph, self.block, value, Type::Word),
            None => unit.graph.resolve(unit.graph[value].args[0]),
        }
    }

    /// A reference for `value`: its heap copy if it is scalarized, and else itself.
    fn reference(&mut self, unit: &mut Unit, value: Value) -> Result<Value, Bailout> {
        let Some(class) = scalarized(&unit.graph, value) else { return Ok(value) };
        if let Some(copy) = self.copy(value) {
            return Ok(copy);
        }
        let word = self.word(unit, value);
        let has_no_copy = unit.test(Cond::Eq, word, value_word::FIELDS_ONLY as i64);
        let [missing, present] = unit.branch(has_no_copy, 0.5);
        let mut edges = Vec::new();
        if let Some(block) = missing {
            unit.block = block;
            let was_conditional = self.is_conditional;
            self.is_conditional |= present.is_some();
            let copy = self.allocate(unit, class, value)?;
            self.is_conditional = was_conditional;
            edges.push((unit.block, smallvec![copy]));
        }
        if let Some(block) = present {
            unit.block = block;
            edges.push((block, smallvec![unit.unary(UnaryOp::Bitcast, Type::Ref, word)]));
        }
        let copy = unit.merge(&edges)[0];
        if !self.is_conditional {
            let word = unit.unary(UnaryOp::Bitcast, Type::Word, copy);
            self.words.write(self.block, value, word);
            self.varying.insert(value);
            self.copies.entry(value).or_default().push((self.block, copy));
            self.forget_descriptions();
        }
        Ok(copy)
    }

    fn allocate(&mut self, unit: &mut Unit, class: Class, value: Value) -> Result<Value, Bailout> {
        let mut fields = Values::new();
        for index in 1..unit.graph[value].args.len() {
            fields.push(self.reference(unit, unit.graph[value].args[index])?);
        }
        let state = self.describe_state(unit, self.resumable.ok_or(Bailout::NoFrameState)?);
        let op = Op::Allocate { class, size: unit.cache.class(class).instance_size, is_value: true };
        let (object, index) = (unit.effect(op, Type::Ref, &[], Some(state)), unit.long(0));
        unit.graph.types[object] = RefType::instance(class);
        if unit.settings.explains_values {
            unit.graph.explanation.needs.insert(object, self.need);
        }
        for (field, contents) in unit.cache.value_fields(class).into_iter().zip(fields) {
            // Nothing but this object's own fields changes, and those are only ever loaded as immutable.
            let access = Access::new(storage_of(field.ty), field.offset as i32, Alias::Immutable);
            unit.effect(Op::Store(access), Type::Void, &[object, index, contents], None);
        }
        Ok(object)
    }

    fn forget_descriptions(&mut self) {
        self.described_states.clear();
        self.described_values.clear();
    }

    fn describe_state(&mut self, unit: &mut Unit, state: StateId) -> StateId {
        if let Some(&known) = self.described_states.get(&state) {
            return known;
        }
        let parent = unit.graph[state].parent.map(|parent| self.describe_state(unit, parent));
        let needs_description = |value: Value| is_or_holds_scalarized(&unit.graph, value);
        let mut described = state;
        if parent != unit.graph[state].parent || unit.graph[state].values().any(needs_description) {
            let mut copy = unit.graph[state].clone();
            copy.parent = parent;
            for value in copy.values_mut() {
                *value = self.describe(unit, *value);
            }
            described = unit.graph.states.push(copy);
        }
        self.described_states.insert(state, described);
        described
    }

    fn describe(&mut self, unit: &mut Unit, value: Value) -> Value {
        if !is_or_holds_scalarized(&unit.graph, value) {
            return value;
        }
        if let Some(known) = self.copy(value).or_else(|| self.described_values.get(&value).copied()) {
            return known;
        }
        let (mut op, ty, mut args) = (unit.graph[value].op, unit.ty(value), unit.graph[value].args.clone());
        for arg in &mut args {
            *arg = self.describe(unit, *arg);
        }
        if let Op::High(HighOp::MakeValue(class)) = op {
            args[0] = self.word(unit, value);
            // Storing a narrow field truncates it, so no extension need be computed for a state's sake.
            for (arg, field) in args[1..].iter_mut().zip(unit.cache.value_fields(class)) {
                let node = &unit.graph[unit.graph.resolve(*arg)];
                if let (Op::Unary(UnaryOp::ExtendI8), BasicType::Byte)
                | (Op::Unary(UnaryOp::ExtendI16), BasicType::Short) = (node.op, field.ty)
                {
                    *arg = node.args[0];
                }
            }
            op = Op::High(HighOp::VirtualValue(self.layout(unit, class)));
        }
        let described = unit.graph.add_node(op, ty, &args, None);
        self.described_values.insert(value, described);
        described
    }

    fn layout(&mut self, unit: &mut Unit, class: Class) -> LayoutId {
        *self.layouts.entry(class).or_insert_with(|| {
            let fields = unit
                .cache
                .value_fields(class)
                .iter()
                .map(|field| (field.offset as i32, storage_of(field.ty)))
                .collect();
            unit.graph.layouts.push(ObjectLayout { class, array_length: None, cache: None, fields })
        })
    }
}

fn is_or_holds_scalarized(graph: &Graph, value: Value) -> bool {
    match graph[value].op {
        Op::High(HighOp::MakeValue(_)) => true,
        Op::High(HighOp::Snapshot(_)) => graph[value].args.iter().any(|&field| scalarized(graph, field).is_some()),
        _ => false,
    }
}
