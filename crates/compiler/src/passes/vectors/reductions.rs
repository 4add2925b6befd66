//! Reductions: carried values that each iteration only combines with terms, by one associative operation.
//!
//! Each lane can then keep a partial result. Sums and products of floats are left out, since they depend on the order.

use rustc_hash::FxHashMap;

use super::body::Body;
use crate::ir::{BinaryOp, Cond, Graph, Lane, Op, Value};

pub struct Reduction {
    /// Among the loop's parameters.
    pub position: usize,
    pub op: BinaryOp,
    pub lane: Lane,
}

/// `None` unless each parameter is a counter or a reduction.
pub fn find(graph: &Graph, body: &Body) -> Option<Vec<Reduction>> {
    let others = body.params.iter().enumerate().filter(|(_, param)| !body.steps.contains_key(param));
    let reduction = |(position, &param): (usize, &Value)| {
        let mut chain = Chain { graph, body, param, op: None, reaches: FxHashMap::default() };
        chain.check(body.next[position])?;
        Some(Reduction { position, op: chain.op?, lane: Lane::of_type(graph[param].ty)? })
    };
    others.map(reduction).collect()
}

/// The operation and the operands of a select that picks the lesser or the greater of two integers.
pub fn as_extreme(graph: &Graph, value: Value) -> Option<(BinaryOp, [Value; 2])> {
    let (Op::Select(cond), &[a, b, yes, no]) = (graph[value].op, &graph[value].args[..]) else { return None };
    let cond = match graph[value].ty.is_integer() {
        true if [yes, no] == [a, b] => cond,
        true if [yes, no] == [b, a] => cond.swapped(),
        _ => return None,
    };
    match cond {
        Cond::Lt | Cond::Le => Some((BinaryOp::Min, [a, b])),
        Cond::Gt | Cond::Ge => Some((BinaryOp::Max, [a, b])),
        _ => None,
    }
}

/// The way from a parameter to its next value. That nothing else uses a partial result shows in the translation,
/// which knows the parameter only while it computes this.
struct Chain<'a> {
    graph: &'a Graph,
    body: &'a Body<'a>,
    param: Value,
    op: Option<BinaryOp>,
    /// Whether a value depends on the parameter, and whether it has been checked.
    reaches: FxHashMap<Value, (bool, bool)>,
}

impl Chain<'_> {
    fn depends(&mut self, value: Value) -> bool {
        let value = self.body.straight(value);
        if value == self.param || self.body.is_invariant(value) {
            return value == self.param;
        }
        if let Some(known) = self.reaches.get(&value) {
            return known.0;
        }
        let depends = self.graph[value].args.iter().any(|&arg| self.depends(arg));
        self.reaches.insert(value, (depends, false));
        depends
    }

    fn check(&mut self, value: Value) -> Option<()> {
        use BinaryOp::*;
        let value = self.body.straight(value);
        self.depends(value).then_some(())?;
        if self.reaches.insert(value, (true, true)) == Some((true, true)) || value == self.param {
            return Some(());
        }
        let node = &self.graph[value];
        let (op, [a, b]) = match (as_extreme(self.graph, value), node.op, &node.args[..]) {
            (Some(extreme), ..) => extreme,
            (_, Op::Select(_), &[a, b, yes, no]) if !self.depends(a) && !self.depends(b) => {
                return self.check(yes).and(self.check(no));
            }
            (_, Op::Binary(op @ (Min | Max)), &[a, b]) => (op, [a, b]),
            (_, Op::Binary(op @ (Add | Mul | And | Or | Xor)), &[a, b]) if node.ty.is_integer() => (op, [a, b]),
            (_, Op::Binary(Sub), &[a, b]) if node.ty.is_integer() && !self.depends(b) => (Add, [a, b]),
            _ => return None,
        };
        let (earlier, term) = if self.depends(a) { (a, b) } else { (b, a) };
        (*self.op.get_or_insert(op) == op && !self.depends(term)).then(|| self.check(earlier))?
    }
}
