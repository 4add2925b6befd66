//! Decides which parameters are boxes, and where each box is allocated.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::environment::Class;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, HighOp, Op, Value};
use crate::passes::memory::clobbered;
use crate::passes::users::Users;
use crate::unit::Unit;

#[derive(Clone, Copy)]
pub struct Boxed {
    pub class: Class,
    origin: Block,
    has_identity: bool,
}

pub struct Plan {
    /// The `Box` nodes, and the parameters that are split.
    pub boxes: BTreeMap<Value, Boxed>,
    /// The boxes to allocate before a checkpoint, or in place of their own node.
    pub sites: FxHashMap<Value, Vec<Value>>,
    pub users: Users,
}

impl Plan {
    /// Starts with every parameter that a box reaches, and drops those that fail until none does.
    pub fn new(unit: &Unit, cfg: &Cfg) -> Plan {
        let boxes = reached_by_boxes(unit, cfg);
        let users = Users::new(&unit.graph, cfg, boxes.keys().copied());
        let mut plan = Plan { boxes, sites: FxHashMap::default(), users };
        loop {
            plan.sites.clear();
            let mut failed = Vec::new();
            for (&value, &boxed) in &plan.boxes {
                let is_param = unit.graph[value].op == Op::Param;
                let sites = plan.sites_of(unit, cfg, value, boxed);
                if is_param && (sites.is_none() || !plan.takes_only_boxes(&unit.graph, cfg, value, boxed)) {
                    failed.push(value);
                } else if sites.is_none() && boxed.has_identity {
                    failed.extend(
                        plan.users.of(value).iter().flat_map(|&from| plan.params_given(&unit.graph, value, from)),
                    );
                }
                sites
                    .unwrap_or(vec![value])
                    .into_iter()
                    .for_each(|site| plan.sites.entry(site).or_default().push(value));
            }
            if failed.is_empty() {
                return plan;
            }
            plan.boxes.retain(|value, _| !failed.contains(value));
        }
    }

    /// Whether `value` is a box, and `node` only takes its payload out.
    pub fn is_unboxing(&self, unit: &Unit, value: Value, node: Value) -> bool {
        let node = &unit.graph[node];
        self.boxes.get(&value).is_some_and(|boxed| match node.op {
            Op::High(HighOp::Unbox(class)) => class == boxed.class,
            Op::Load(access) => unit.reads_number(boxed.class, access, &node.args),
            _ => false,
        })
    }

    /// The split parameters to which the end of a block passes the value.
    fn params_given(&self, graph: &Graph, value: Value, from: Block) -> Vec<Value> {
        let jump = &graph[graph.terminator(from)];
        let params = graph[from].successors.iter().filter(|_| jump.op == Op::Jump).flat_map(|&to| &graph[to].params);
        jump.args
            .iter()
            .zip(params)
            .filter(|(arg, param)| **arg == value && self.boxes.contains_key(param))
            .map(|it| *it.1)
            .collect()
    }

    /// A wrapper's parameter must be the only name that its inputs have from there on.
    fn takes_only_boxes(&self, graph: &Graph, cfg: &Cfg, param: Value, boxed: Boxed) -> bool {
        let index = graph[boxed.origin].params.iter().position(|&own| own == param).expect("the block has it");
        let is_handed_over = |&from: &Block| {
            let input = graph.argument(from, index);
            self.boxes.get(&input).is_some_and(|it| self.users.is_handed_over(graph, cfg, (input, it.origin), from))
        };
        !boxed.has_identity || cfg.predecessors[boxed.origin].iter().all(is_handed_over)
    }

    /// The checkpoints before the nodes that need a reference. `None` if allocating there is not possible or no gain.
    fn sites_of(&self, unit: &Unit, cfg: &Cfg, value: Value, boxed: Boxed) -> Option<Vec<Value>> {
        let (graph, mut sites) = (&unit.graph, Vec::<(Block, Value)>::new());
        for &block in self.users.of(value) {
            let needs_object = |&node: &Value| match graph[node].args.iter().filter(|&&arg| arg == value).count() {
                0 => false,
                count if graph[node].op == Op::Jump => count > self.params_given(graph, value, block).len(),
                _ => !self.is_unboxing(unit, value, node),
            };
            let nodes = &graph[block].nodes;
            if let Some(first) = nodes.iter().position(needs_object)
                && !sites.iter().any(|site| cfg.dominates(site.0, block))
            {
                let before = nodes[..first]
                    .iter()
                    .rev()
                    .take_while(|&&node| node != value && clobbered(graph[node].op).is_none());
                sites.push((block, before.copied().find(|&node| graph[node].op == Op::High(HighOp::Checkpoint))?));
            }
        }
        let frequency: f32 = sites.iter().map(|site| graph[site.0].frequency).sum();
        let is_single =
            |site: &(Block, Value)| !boxed.has_identity || self.owns_what_follows(graph, cfg, value, boxed, site.0);
        (frequency < 0.99 * graph[boxed.origin].frequency && sites.iter().all(is_single))
            .then(|| sites.iter().map(|site| site.1).collect())
    }

    /// Whether all that names the box after a site can use that site's object.
    fn owns_what_follows(&self, graph: &Graph, cfg: &Cfg, value: Value, boxed: Boxed, site: Block) -> bool {
        let live = self.users.live_in(cfg, value, boxed.origin);
        let (mut pending, mut seen) = (vec![site], FxHashSet::default());
        while let Some(block) = pending.pop() {
            let mut next = graph[block].successors.iter().filter(|to| live.contains(to));
            if !self.params_given(graph, value, block).is_empty()
                || next.clone().any(|&to| to == site || !cfg.dominates(site, to))
            {
                return false;
            }
            pending.extend(next.by_ref().filter(|&&to| seen.insert(to)));
        }
        true
    }
}

/// The `Box` nodes, and the parameters that they reach and that have exactly their class.
fn reached_by_boxes(unit: &Unit, cfg: &Cfg) -> BTreeMap<Value, Boxed> {
    let (graph, mut boxes) = (&unit.graph, BTreeMap::new());
    for &origin in &cfg.order {
        for &node in &graph[origin].nodes {
            if let Op::High(HighOp::Box(class)) = graph[node].op {
                boxes.insert(node, Boxed { class, origin, has_identity: unit.cache.class(class).vector.is_none() });
            }
        }
    }
    loop {
        let count = boxes.len();
        for &from in cfg.order.iter().filter(|&&from| graph[graph.terminator(from)].op == Op::Jump) {
            let origin = graph[from].successors[0];
            for (arg, &param) in graph[graph.terminator(from)].args.iter().zip(&graph[origin].params) {
                let ty = graph.types[param];
                if let Some(&boxed) = boxes.get(arg).filter(|it| ty.non_null && ty.exact_class() == Some(it.class)) {
                    boxes.insert(param, Boxed { origin, ..boxed });
                }
            }
        }
        if boxes.len() == count {
            return boxes;
        }
    }
}
