//! Escape analysis and scalar replacement: an object that is only read, written and locked at known offsets is not
//! allocated. Its fields become SSA values, and its locks are elided.
//!
//! Frame states still refer to the object, and get a snapshot of its fields for deoptimization. A value under
//! construction is treated like any other object up to its `Seal`, which becomes a `MakeValue` of the fields.

use super::merged_objects::split_parameters;
use super::simplify::{MAX_ROUNDS, simplify};
use super::ssa_builder::SsaBuilder;
use crate::ir::alias::Use;
use crate::ir::cfg::Cfg;
use crate::ir::{
    Access, Alias, BinaryOp, Block, Graph, HighOp, LayoutId, ObjectLayout, Op, StateId, Storage, Type, Value, Values,
    storage_of,
};
use crate::unit::Unit;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use vmdata::value_word;

/// The variable that counts an object's locks, at an offset where no field lies.
const LOCK_DEPTH: (i32, Storage) = (-1, Storage::I32);

struct Candidate {
    layout: ObjectLayout,
    /// The last block that writes or locks the object. `None` unless each such block dominates the next.
    last_change: Option<Block>,
    is_locked: bool,
}

/// Repeats, because an object that only a replaced one referred to no longer escapes. Leaves the graph simplified.
pub fn replace_allocations(unit: &mut Unit) {
    for _ in 0..MAX_ROUNDS {
        if !replace_once(unit) {
            break;
        }
        simplify(unit);
    }
}

/// Says whether it replaced any object.
fn replace_once(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    split_parameters(unit, &cfg);
    let candidates = find_candidates(unit, &cfg);
    if candidates.is_empty() {
        return false;
    }
    let graph = &mut unit.graph;
    let with_layout =
        |(object, candidate): (Value, Candidate)| (object, (graph.layouts.push(candidate.layout.clone()), candidate));
    let objects = candidates.into_iter().map(with_layout).collect();
    let mut removal = Removal { cfg: &cfg, objects, variables: SsaBuilder::new(&cfg), named: FxHashMap::default() };
    for &block in &cfg.order {
        unit.rebuild(block, |unit, node| removal.keeps(unit, node));
    }
    for &object in removal.objects.keys() {
        let node = &mut unit.graph[object];
        (node.op, node.args, node.state) = (Op::High(HighOp::Removed), Values::new(), None);
    }
    removal.variables.finish(&mut unit.graph, |block| block);
    unit.graph.apply_replacements();
    true
}

fn find_candidates(unit: &Unit, cfg: &Cfg) -> FxHashMap<Value, Candidate> {
    let graph = &unit.graph;
    let mut candidates: FxHashMap<Value, Candidate> = FxHashMap::default();
    for &block in &cfg.order {
        for &node in &graph[block].nodes {
            for &arg in &graph[node].args {
                if let Some(candidate) = candidates.get_mut(&arg)
                    && !graph.use_of(arg, &graph[node]).is_some_and(|it| candidate.admits(unit, cfg, block, it))
                {
                    candidates.remove(&arg);
                }
            }
            if let Some(layout) = unit.empty_layout(node) {
                candidates.insert(node, Candidate { layout, last_change: Some(block), is_locked: false });
            }
        }
    }
    candidates
}

impl Candidate {
    /// Whether this use in `block` allows scalar replacement.
    fn admits(&mut self, unit: &Unit, cfg: &Cfg, block: Block, usage: Use) -> bool {
        if matches!(usage, Use::Store(_) | Use::Monitor) {
            self.last_change = self.last_change.filter(|&last| cfg.dominates(last, block)).map(|_| block);
        }
        match usage {
            Use::Load(access) | Use::Store(access) => unit.admit_field(&mut self.layout, access),
            Use::Monitor => {
                self.is_locked = true;
                unit.cache.class(self.layout.class).value_fields.is_none()
            }
            Use::Seal(class) => unit.cache.value_fields(class).iter().all(|field| {
                let access = Access::new(storage_of(field.ty), field.offset as i32, Alias::Immutable);
                unit.admit_field(&mut self.layout, access)
            }),
            Use::Indexed | Use::Class | Use::Escape => false,
        }
    }
}

struct Removal<'c> {
    cfg: &'c Cfg,
    objects: FxHashMap<Value, (LayoutId, Candidate)>,
    variables: SsaBuilder<'c, (Value, i32)>,
    /// The objects that a frame and its parents reach.
    named: FxHashMap<StateId, Values>,
}

impl Removal<'_> {
    fn keeps(&mut self, unit: &mut Unit, node: Value) -> bool {
        let (block, op) = (unit.block, unit.graph[node].op);
        if let Some((_, candidate)) = self.objects.get(&node) {
            for &(offset, storage) in candidate.layout.fields.iter().chain([&LOCK_DEPTH]) {
                self.variables.write(block, (node, offset), unit.zero(Type::of(storage)));
            }
            return false;
        }
        let Some(object) = unit.graph[node].args.first().copied().filter(|arg| self.objects.contains_key(arg)) else {
            unit.graph[node].state = unit.graph[node].state.map(|state| self.with_snapshots(unit, state));
            return true;
        };
        match op {
            Op::Load(access) if access.alias == Alias::Length => {
                let length = unit.int(self.objects[&object].1.layout.array_length.unwrap_or(0) as i32);
                unit.graph.replace(node, length);
            }
            Op::Load(access) => {
                let value = self.read(unit, object, (access.offset, access.storage));
                unit.graph.replace(node, value);
            }
            Op::Store(access) => self.variables.write(block, (object, access.offset), unit.graph[node].args[2]),
            Op::High(HighOp::Seal(class)) => {
                let mut args: Values = smallvec![unit.graph.constant(Type::Word, value_word::FIELDS_ONLY as i64)];
                for field in unit.cache.value_fields(class) {
                    args.push(self.read(unit, object, (field.offset as i32, storage_of(field.ty))));
                }
                (unit.graph[node].op, unit.graph[node].args) = (Op::High(HighOp::MakeValue(class)), args);
                return true;
            }
            _ => {
                let depth = self.read(unit, object, LOCK_DEPTH);
                let depth = unit.binary_with(BinaryOp::Add, depth, if op == Op::Lock { 1 } else { -1 });
                self.variables.write(block, (object, LOCK_DEPTH.0), depth);
            }
        }
        false
    }

    fn read(&mut self, unit: &mut Unit, object: Value, (offset, storage): (i32, Storage)) -> Value {
        let candidate = &self.objects[&object].1;
        if offset == LOCK_DEPTH.0 && !candidate.is_locked {
            return unit.int(0);
        }
        // Below the last change, read the field there. That saves a parameter at each merge in between.
        let block = candidate.last_change.filter(|&last| self.cfg.dominates(last, unit.block)).unwrap_or(unit.block);
        self.variables.read(&mut unit.graph, block, (object, offset), Type::of(storage))
    }

    fn with_snapshots(&mut self, unit: &mut Unit, state: StateId) -> StateId {
        let objects = self.objects_in(&unit.graph, state);
        if objects.is_empty() {
            return state;
        }
        let mut copy = unit.graph[state].clone();
        for object in objects {
            let layout = self.objects[&object].0;
            let mut args: Values = smallvec![object, self.read(unit, object, LOCK_DEPTH)];
            for index in 0..unit.graph.layouts[layout].fields.len() {
                args.push(self.read(unit, object, unit.graph.layouts[layout].fields[index]));
            }
            copy.snapshots.push(unit.graph.add_node(Op::High(HighOp::Snapshot(layout)), Type::Void, &args, None));
        }
        unit.graph.states.push(copy)
    }

    fn objects_in(&mut self, graph: &Graph, state: StateId) -> Values {
        if let Some(known) = self.named.get(&state) {
            return known.clone();
        }
        let mut found = graph[state].parent.map(|parent| self.objects_in(graph, parent)).unwrap_or_default();
        let mut pending: SmallVec<[Value; 16]> = graph[state].values().collect();
        let mut expanded = SmallVec::<[Value; 8]>::new();
        while let Some(value) = pending.pop() {
            if graph[value].op.is_virtual() && !expanded.contains(&value) {
                expanded.push(value);
                pending.extend_from_slice(&graph[value].args);
            } else if graph[value].ty == Type::Ref && self.objects.contains_key(&value) && !found.contains(&value) {
                found.push(value);
            }
        }
        self.named.insert(state, found.clone());
        found
    }
}
