//! Adds proof edges from each node in a loop that dereferences an object to the earlier tests of that object.
//!
//! The parser cannot add these: the test that makes a dereference safe may belong to another instruction, and only GVN
//! shows that both are of the same value. So this is conservative. Every earlier test of the object's nullness or
//! header counts as a proof, and a select stands for both of its choices.

use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Block, Graph, Node, Op, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The objects that a value says something about: those that a reference may be, or those from whose headers a number
/// is derived. An address of metadata counts as an object.
type Subjects = SmallVec<[Value; 2]>;

pub fn add_object_proofs(graph: &mut Graph, cfg: &Cfg, loops: &Loops) {
    let mut subjects = SubjectMap::default();
    let mut tests = FxHashMap::<Value, Vec<(Block, Value)>>::default();
    for &block in &cfg.order {
        let is_in_loop = loops.enclosing(block).next().is_some();
        for index in 0..graph[block].nodes.len() {
            let node = graph[block].nodes[index];
            subjects.define(graph, node);
            if is_in_loop && graph[node].op.is_test() {
                subjects
                    .tested(graph, &graph[node])
                    .iter()
                    .for_each(|&it| tests.entry(it).or_default().push((block, node)));
            } else if is_in_loop && graph[node].op.dereferences() {
                // Reverse postorder may put a loop's exit before its body. A test after the exit proves nothing inside.
                let may_lead_here = |from: Block| {
                    let has_left = |around| {
                        !loops.contains(around, from) && cfg.position(loops.loops[around].header) < cfg.position(from)
                    };
                    !loops.enclosing(block).any(has_left)
                };
                let objects = subjects.dereferenced(graph, &graph[node]);
                let earlier = objects.iter().filter_map(|object| tests.get(object)).flatten();
                if !graph.needs_check(node) || graph.proofs.of(node).is_some() {
                    graph.proofs.add(node, earlier.filter(|test| may_lead_here(test.0)).map(|test| test.1));
                }
            }
        }
    }
}

/// The subjects that each value inherits from its operands.
#[derive(Default)]
struct SubjectMap(SecondaryMap<Value, Subjects>);

fn is_object(graph: &Graph, value: Value) -> bool {
    matches!(graph[value].ty, Type::Ref | Type::Word)
}

impl SubjectMap {
    fn define(&mut self, graph: &Graph, value: Value) {
        let node = &graph[value];
        let inherited = match node.op {
            // A test of a field proves nothing about its holder, unless the field is the header, at offset zero.
            Op::Load(access) if is_object(graph, value) || is_object(graph, node.args[0]) && access.offset != 0 => {
                return;
            }
            Op::Select(_) if is_object(graph, value) => self.of(graph, &node.args[2..], false),
            op if op.dereferences() => self.dereferenced(graph, node),
            op if op.is_pure() => self.of(graph, &node.args, false),
            _ => return,
        };
        if !inherited.is_empty() {
            self.0[value] = inherited;
        }
    }

    fn of(&self, graph: &Graph, values: &[Value], may_be_addresses: bool) -> Subjects {
        let mut all = Subjects::new();
        for &value in values.iter().filter(|&&value| !matches!(graph[value].op, Op::Const(_) | Op::Thread)) {
            let is_subject = is_object(graph, value) || may_be_addresses && graph[value].ty == Type::I64;
            all.extend(self.0[value].iter().copied().chain(is_subject.then_some(value)));
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    fn dereferenced(&self, graph: &Graph, node: &Node) -> Subjects {
        self.of(graph, if matches!(node.op, Op::Load(_)) { &node.args[..1] } else { &node.args }, true)
    }

    /// A comparison of two references that are not constants proves nothing about either.
    fn tested(&self, graph: &Graph, test: &Node) -> Subjects {
        let is_with_constant = test.args.iter().any(|&arg| graph.bits(arg).is_some());
        if is_object(graph, test.args[0]) && !is_with_constant {
            return Subjects::new();
        }
        self.of(graph, &test.args, is_with_constant)
    }
}
