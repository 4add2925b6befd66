//! The addresses that a loop accesses, as linear functions of its counters.
//!
//! They are computed in 64 bits. An index that is in range at both ends does not wrap, so the two agree.

use layout::flat::MAX_MUTABLE_BYTES;
use smallvec::SmallVec;

use super::body::Body;
use crate::ir::{Access, BinaryOp, Graph, Op, Type, UnaryOp, Value};
use crate::unit::Unit;

const MAX_DEPTH: usize = 8;
/// The limit of offsets and factors. It keeps their sums well within an instruction's displacement.
const MAX_CONSTANT: i64 = 1 << 23;

/// Invariants and counters, each with its factor.
type Terms = SmallVec<[(Value, i64); 2]>;

/// What stands for an invariant or a counter in some iteration.
pub type Iteration<'a> = &'a dyn Fn(Value) -> Value;

/// An integer that is `terms + constant`, and so grows by `stride` in each iteration.
#[derive(Default)]
pub struct Linear {
    pub stride: i64,
    terms: Terms,
    constant: i64,
}

/// The address `base + terms`, which grows by `stride` in each iteration.
#[derive(Clone, PartialEq)]
pub struct Stream {
    pub base: Value,
    pub stride: i32,
    terms: Terms,
}

/// What one access of the loop touches.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub stream: Stream,
    pub offset: i32,
}

/// Whether a linear value is computed in 64 bits, but for its invariants.
fn never_converts(graph: &Graph, body: &Body, value: Value) -> bool {
    let is_leaf = |value: Value| body.is_invariant(value) || body.steps.contains_key(&value);
    match (graph[value].op, &graph[value].args[..]) {
        _ if is_leaf(value) => true,
        (Op::Unary(_), _) => false,
        (_, args) => args.iter().all(|&arg| never_converts(graph, body, arg)),
    }
}

fn add_terms(unit: &mut Unit, start: Value, terms: &Terms, at: Iteration) -> Value {
    terms.iter().fold(start, |sum, &(term, factor)| {
        let term = unit.as_long(at(term));
        let product = unit.binary_with(BinaryOp::Mul, term, factor);
        unit.binary(BinaryOp::Add, sum, product)
    })
}

impl Stream {
    pub fn address(&self, unit: &mut Unit, at: Iteration) -> Value {
        let start = match unit.is_null(self.base) {
            true => unit.long(0),
            false => unit.effect(Op::RawAddress, Type::I64, &[self.base], None),
        };
        add_terms(unit, start, &self.terms, at)
    }

    /// Whether the two are always equally far from their bases, which are one object or do not overlap.
    pub fn runs_beside(&self, other: &Stream) -> bool {
        self.terms == other.terms
    }
}

impl Place {
    /// `None` unless the base is an invariant object, and the address moves by at most the size of a flat element.
    pub fn of(graph: &Graph, body: &Body, access: Access, args: &[Value]) -> Option<Place> {
        let (base, mut sum) = (args[0], Linear { constant: access.offset.into(), ..Linear::default() });
        sum.add(graph, body, args[1], access.scale.into(), MAX_DEPTH)?;
        let fits = sum.stride.abs() <= MAX_MUTABLE_BYTES.into() && sum.constant.abs() <= MAX_CONSTANT;
        let stream = Stream { base, stride: sum.stride as i32, terms: sum.terms };
        (fits && body.is_invariant(base) && graph[base].ty == Type::Ref)
            .then_some(Place { stream, offset: sum.constant as i32 })
    }

    pub fn address(&self, unit: &mut Unit, at: Iteration) -> Value {
        let start = self.stream.address(unit, at);
        unit.binary_with(BinaryOp::Add, start, self.offset.into())
    }
}

impl Linear {
    pub fn of(graph: &Graph, body: &Body, value: Value) -> Option<Linear> {
        let mut sum = Linear::default();
        graph[value].ty.is_integer().then(|| sum.add(graph, body, value, 1, MAX_DEPTH))??;
        // A `long` may have been an `int` on the way, and wrapped there.
        let is_exact = graph[value].ty == Type::I32 || never_converts(graph, body, value);
        (is_exact && sum.stride.abs() <= MAX_CONSTANT).then_some(sum)
    }

    pub fn plus(self, constant: i64) -> Linear {
        Linear { constant: self.constant + constant, ..self }
    }

    pub fn evaluate(&self, unit: &mut Unit, at: Iteration) -> Value {
        let start = unit.long(self.constant);
        add_terms(unit, start, &self.terms, at)
    }

    /// Adds `value * factor`.
    fn add(&mut self, graph: &Graph, body: &Body, value: Value, factor: i64, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        let times = |by: i64| factor.checked_mul(by).filter(|product| product.unsigned_abs() <= MAX_CONSTANT as u64);
        match (graph[value].op, &graph[value].args[..]) {
            (Op::Const(constant), _) if times(constant).is_some() => self.constant += times(constant)?,
            _ if body.is_invariant(value) || body.steps.contains_key(&value) => {
                self.stride += factor * body.steps.get(&value).unwrap_or(&0);
                self.terms.push((value, factor));
                self.terms.sort_unstable();
            }
            (Op::Unary(UnaryOp::Convert), &[a]) if graph[a].ty.is_integer() => {
                self.add(graph, body, a, factor, depth)?
            }
            (Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[a, b]) => {
                self.add(graph, body, a, factor, depth)?;
                self.add(graph, body, b, if op == BinaryOp::Add { factor } else { -factor }, depth)?;
            }
            (Op::Binary(BinaryOp::Mul), &[a, b]) => self.add(graph, body, a, times(graph.bits(b)?)?, depth)?,
            (Op::Binary(BinaryOp::Shl), &[a, b]) => {
                let count = graph.bits(b).filter(|count| (0..31).contains(count))?;
                self.add(graph, body, a, times(1 << count)?, depth)?;
            }
            _ => return None,
        }
        Some(())
    }
}
