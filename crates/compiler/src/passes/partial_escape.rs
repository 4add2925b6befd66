//! Partial escape analysis: an object that escapes only on some paths is allocated only on those.
//!
//! Each such path gets a copy of the object at a checkpoint, and uses the copy from there on. The original then escapes
//! nowhere, and [`super::scalar_replacement`] removes it.
//!
//! The blocks at whose end the copy is in use are the object's *region*. The region includes each of its successors in
//! which the object is live, and a block has a copy on all incoming edges or on none. So no execution uses two copies
//! of one object.

use super::scalar_replacement::replace_allocations;
use super::simplify::MAX_ROUNDS;
use super::ssa_builder::SsaBuilder;
use super::substitution::Substitution;
use super::users::Users;
use crate::ir::alias::Use;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Block, Graph, HighOp, ObjectLayout, Op, RefType, StateId, Storage, Type, Value};
use crate::unit::Unit;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// The allocation moves only if at most this share of its executions still allocate, at no more than this many sites.
const MAX_SHARE: f32 = 0.8;
const MAX_COPIES: usize = 8;

struct Candidate {
    origin: Block,
    /// The first node in each block that needs the object in memory.
    escapes: BTreeMap<Block, Value>,
    layout: ObjectLayout,
    stored: Vec<Access>,
    is_locked: bool,
}

struct Plan {
    region: FxHashSet<Block>,
    /// The blocks of the region that are entered without a copy, and the checkpoint before which each makes one.
    sites: FxHashMap<Block, Value>,
}

/// Repeats, because the objects that a moved one refers to can then follow it. Says whether the graph needs
/// simplifying.
pub fn move_allocations(unit: &mut Unit) -> bool {
    for _ in 0..MAX_ROUNDS {
        if !copy_where_they_escape(unit) {
            break;
        }
        replace_allocations(unit);
    }
    !unit.settings.has_values && drop_checkpoints(&mut unit.graph)
}

/// Says whether it has copied any object.
fn copy_where_they_escape(unit: &mut Unit) -> bool {
    let cfg = Cfg::new(&unit.graph);
    let candidates = find_candidates(unit, &cfg);
    if candidates.is_empty() {
        return false;
    }
    let users = Users::new(&unit.graph, &cfg, candidates.keys().copied());
    let mut changed = false;
    // A copy's frame state is that of a checkpoint beside it, so it changes no other object's plan.
    for (&object, candidate) in &candidates {
        if let Some(plan) = candidate.plan(&unit.graph, &cfg, &users, object) {
            plan.carry_out(unit, &cfg, object, &candidate.stored);
            changed = true;
        }
    }
    changed
}

/// Removes all checkpoints but those on edges into loops. Only the passes for values would use the others.
fn drop_checkpoints(graph: &mut Graph) -> bool {
    let (cfg, mut changed) = (Cfg::new(graph), false);
    for &block in &cfg.order {
        let is_loop = |head: Block| cfg.predecessors[head].iter().any(|&from| cfg.position(from) >= cfg.position(head));
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        let is_checkpoint = |node: &Value| graph[*node].op == Op::High(HighOp::Checkpoint);
        let kept = nodes
            .iter()
            .copied()
            .rfind(is_checkpoint)
            .filter(|_| graph[block].successors.iter().any(|&to| is_loop(to)));
        let count = nodes.len();
        nodes.retain(|node| !is_checkpoint(node) || Some(*node) == kept);
        changed |= nodes.len() < count;
        graph[block].nodes = nodes;
    }
    changed
}

/// The objects that escape, but not in the block that allocates them.
fn find_candidates(unit: &Unit, cfg: &Cfg) -> BTreeMap<Value, Candidate> {
    let graph = &unit.graph;
    let mut candidates = BTreeMap::<Value, Candidate>::new();
    for &block in &cfg.order {
        for &node in &graph[block].nodes {
            for arg in &graph[node].args {
                let Some(candidate) = candidates.get_mut(arg) else { continue };
                if !graph.use_of(*arg, &graph[node]).is_some_and(|usage| candidate.admits(unit, usage)) {
                    candidate.escapes.entry(block).or_insert(node);
                }
            }
            if !matches!(graph[node].op, Op::Allocate { is_value: true, .. })
                && let Some(layout) = unit.empty_layout(node)
            {
                let (escapes, stored) = Default::default();
                candidates.insert(node, Candidate { origin: block, escapes, layout, stored, is_locked: false });
            }
        }
    }
    candidates.retain(|_, it| !it.escapes.is_empty() && !it.escapes.contains_key(&it.origin));
    candidates
}

impl Candidate {
    /// Whether this use leaves the object unescaped.
    fn admits(&mut self, unit: &Unit, usage: Use) -> bool {
        match usage {
            Use::Load(access) | Use::Store(access) if !unit.admit_field(&mut self.layout, access) => return false,
            Use::Load(_) => {}
            Use::Store(access) if self.stored.contains(&access) => {}
            Use::Store(access) => self.stored.push(access),
            Use::Monitor => self.is_locked = true,
            Use::Indexed | Use::Class | Use::Seal(_) | Use::Escape => return false,
        }
        true
    }

    fn plan(&self, graph: &Graph, cfg: &Cfg, users: &Users, object: Value) -> Option<Plan> {
        let (live, depths) = (users.live_in(cfg, object, self.origin), self.lock_depths(graph, cfg, object)?);
        let mut plan = Plan { region: FxHashSet::default(), sites: FxHashMap::default() };
        let mut pending: Vec<Block> = self.escapes.keys().copied().collect();
        while let Some(block) = pending.pop() {
            if block == self.origin {
                return None;
            }
            let predecessors = &cfg.predecessors[block];
            let is_new = plan.region.insert(block);
            if is_new {
                pending.extend(graph[block].successors.iter().filter(|to| live.contains(to)));
            }
            if predecessors.iter().any(|from| plan.region.contains(from)) {
                plan.sites.remove(&block);
            } else if let Some(site) = self.site(graph, block, object, depths.get(&block).copied().unwrap_or(0)) {
                plan.sites.insert(block, site);
                continue;
            }
            pending.extend(predecessors.iter().filter(|from| !plan.region.contains(from)));
        }
        let copies: f32 = plan.sites.keys().map(|&block| graph[block].frequency).sum();
        (copies <= MAX_SHARE * graph[self.origin].frequency && plan.sites.len() <= MAX_COPIES).then_some(plan)
    }

    /// How often the object is locked at the start of each block, unless that depends on the path.
    fn lock_depths(&self, graph: &Graph, cfg: &Cfg, object: Value) -> Option<FxHashMap<Block, i32>> {
        let mut depths = FxHashMap::default();
        for &block in cfg.order.iter().filter(|&&block| self.is_locked && cfg.dominates(self.origin, block)) {
            let changes = graph[block].nodes.iter().map(|&node| lock_change(graph, node, object));
            let depth = depths.get(&block).copied().unwrap_or(0) + changes.sum::<i32>();
            for &to in graph[block].successors.iter().filter(|&&to| to != self.origin) {
                (*depths.entry(to).or_insert(depth) == depth).then_some(())?;
            }
        }
        Some(depths)
    }

    /// The last checkpoint before the object escapes at which it is not locked.
    fn site(&self, graph: &Graph, block: Block, object: Value, mut depth: i32) -> Option<Value> {
        let mut site = None;
        for &node in graph[block].nodes.iter().take_while(|&node| Some(node) != self.escapes.get(&block)) {
            depth += lock_change(graph, node, object);
            if depth == 0 && graph[node].op == Op::High(HighOp::Checkpoint) {
                site = Some(node);
            }
        }
        site
    }
}

fn lock_change(graph: &Graph, node: Value, object: Value) -> i32 {
    match graph[node].op {
        Op::Lock if graph[node].args[0] == object => 1,
        Op::Unlock if graph[node].args[0] == object => -1,
        _ => 0,
    }
}

impl Plan {
    fn carry_out(&self, unit: &mut Unit, cfg: &Cfg, object: Value, stored: &[Access]) {
        let mut copies = SsaBuilder::new(cfg);
        for &block in cfg.order.iter().filter(|block| self.region.contains(block)) {
            let site = self.sites.get(&block).copied();
            let mut copy = site.is_none().then(|| copies.read(&mut unit.graph, block, (), Type::Ref));
            let mut substitution = Substitution::default();
            unit.rebuild(block, |unit, node| {
                if Some(node) == site {
                    copies.write(block, (), *copy.insert(make_copy(unit, object, stored, unit.graph[node].state)));
                }
                if let Some(copy) = copy {
                    unit.graph.types[copy] = unit.graph.types[object];
                    substitution.node(&mut unit.graph, node, &mut |_, it| if it == object { copy } else { it });
                }
                true
            });
        }
        copies.finish(&mut unit.graph, |block| block);
    }
}

/// Nothing refers to the copy until it is complete, so deoptimization can resume at `state` with the original.
fn make_copy(unit: &mut Unit, object: Value, stored: &[Access], state: Option<StateId>) -> Value {
    let checkpoint = |unit: &mut Unit| unit.effect(Op::High(HighOp::Checkpoint), Type::Void, &[], state);
    checkpoint(unit);
    let (op, args, index) = (unit.graph[object].op, unit.graph[object].args.clone(), unit.long(0));
    let copy = unit.effect(op, Type::Ref, &args, state);
    for &access in stored {
        let contents = unit.load(object, access, RefType::default());
        if access.storage == Storage::Ref && unit.settings.has_values {
            checkpoint(unit);
        }
        unit.effect(Op::Store(access), Type::Void, &[copy, index, contents], None);
    }
    copy
}
