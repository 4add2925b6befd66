//! Box elimination, for the wrappers that `valueOf` gives and for the objects of the Vector API.
//!
//! A box is its payload wherever it can be, through merges and loops too, and a virtual object in frame states. It is
//! allocated at the *sites* where a reference is needed. The Vector API's classes are value-based, so any copy will do.
//! A wrapper has an identity, so no execution may see two objects for one box.

mod objects;
mod plan;

use rustc_hash::FxHashMap;

use super::block_params;
use super::substitution::Substitution;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, HighOp, Op, Value};
use crate::unit::Unit;
use plan::Plan;

/// Leaves no `Box` and no `Unbox`. Says whether there was any.
pub fn eliminate_boxes(unit: &mut Unit) -> bool {
    if !unit.graph.nodes.values().any(|node| matches!(node.op, Op::High(HighOp::Box(_) | HighOp::Unbox(_)))) {
        return false;
    }
    let cfg = Cfg::new(&unit.graph);
    let plan = Plan::new(unit, &cfg);
    let payloads = split_params(unit, &cfg, &plan);
    let mut rewriting = Rewriting { cfg: &cfg, plan: &plan, payloads, allocated: Vec::new() };
    cfg.order.iter().for_each(|&block| rewriting.rewrite(unit, block));
    unit.graph.apply_replacements();
    true
}

/// Replaces each parameter that is a box by one for its payload. Gives the payload of every box.
fn split_params(unit: &mut Unit, cfg: &Cfg, plan: &Plan) -> FxHashMap<Value, Value> {
    let payload = |(&value, it): (&Value, &plan::Boxed)| match unit.graph[value].op {
        Op::Param => (value, unit.graph.add_node(Op::Param, objects::payload_type(unit, it.class), &[], None)),
        _ => (value, unit.graph[value].args[0]),
    };
    let payloads: FxHashMap<Value, Value> = plan.boxes.iter().map(payload).collect();
    for &block in &cfg.order {
        for (index, param) in unit.graph[block].params.clone().into_iter().enumerate() {
            let Some(boxed) = plan.boxes.get(&param) else { continue };
            unit.graph[block].params.push(payloads[&param]);
            for &from in &cfg.predecessors[block] {
                let (input, jump) = (unit.graph.argument(from, index), unit.graph.terminator(from));
                let unbox = |unit: &mut Unit| objects::unbox(unit, boxed.class, input);
                let payload = payloads.get(&input).copied().unwrap_or_else(|| unit.before_terminator(from, unbox));
                unit.graph[jump].args.push(payload);
            }
        }
        block_params::retain(&mut unit.graph, block, &cfg.predecessors[block], |_, param| {
            !plan.boxes.contains_key(&param)
        });
    }
    payloads
}

struct Rewriting<'a> {
    cfg: &'a Cfg,
    plan: &'a Plan,
    payloads: FxHashMap<Value, Value>,
    /// A box, the block of one of its sites, and the object from there on.
    allocated: Vec<(Value, Block, Value)>,
}

impl Rewriting<'_> {
    fn rewrite(&mut self, unit: &mut Unit, block: Block) {
        let (mut substitution, mut stand_ins) = (Substitution::default(), FxHashMap::default());
        self.describe(unit, block, &mut stand_ins);
        unit.rebuild(block, |unit, node| {
            let (op, args) = (unit.graph[node].op, unit.graph[node].args.clone());
            if let Some(&boxed) = args.first().filter(|&&arg| self.plan.is_unboxing(unit, arg, node)) {
                unit.graph.replace(node, self.payloads[&boxed]);
                return false;
            }
            for &boxed in self.plan.sites.get(&node).into_iter().flatten() {
                let state = unit.graph[node].state.expect("a site has a state");
                let state = substitution.state(&mut unit.graph, state, &mut |_, it| *stand_ins.get(&it).unwrap_or(&it));
                let payload = unit.graph.resolve(self.payloads[&boxed]);
                let object = objects::allocate(unit, self.plan.boxes[&boxed].class, payload, state);
                self.allocated.push((boxed, block, object));
                stand_ins.insert(boxed, object);
                substitution = Substitution::default();
            }
            if !stand_ins.is_empty() {
                substitution.node(&mut unit.graph, node, &mut |_, it| *stand_ins.get(&it).unwrap_or(&it));
            }
            if let Op::High(HighOp::Unbox(class)) = op {
                let vector = objects::unbox(unit, class, unit.graph[node].args[0]);
                unit.graph.replace(node, vector);
            }
            !matches!(op, Op::High(HighOp::Box(_) | HighOp::Unbox(_)))
        });
    }

    /// Finds what stands for each box that the block names.
    fn describe(&self, unit: &mut Unit, block: Block, stand_ins: &mut FxHashMap<Value, Value>) {
        for (&value, boxed) in self.plan.boxes.iter().filter(|(value, _)| self.plan.users.of(**value).contains(&block))
        {
            let real = self.allocated.iter().rfind(|it| it.0 == value && self.cfg.dominates(it.1, block));
            stand_ins.insert(
                value,
                real.map_or_else(|| objects::describe(unit, boxed.class, self.payloads[&value]), |it| it.2),
            );
        }
    }
}
