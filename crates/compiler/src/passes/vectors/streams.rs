//! The addresses that a loop accesses, as linear functions of its counter.
//!
//! They are computed in 64 bits. An index whose range check has left the loop does not wrap, so the two agree.

use crate::ir::{Access, BinaryOp, Graph, Op, Type, UnaryOp, Value};
use crate::passes::canonical_loop::CanonicalLoop;
use crate::unit::Unit;
use layout::flat::MAX_MUTABLE_BYTES;
use smallvec::{SmallVec, smallvec};

const MAX_DEPTH: usize = 6;
/// The limit of offsets and factors. It keeps their sums well within an instruction's displacement.
const MAX_CONSTANT: i64 = 1 << 23;

/// Invariants, each with its factor.
type Terms = SmallVec<[(Value, i64); 2]>;

/// The address `array + stride * counter + terms`.
#[derive(Clone, PartialEq)]
pub struct Stream {
    pub array: Value,
    pub stride: i32,
    terms: Terms,
}

/// What one access of the loop touches.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub stream: Stream,
    pub offset: i32,
}

impl Stream {
    pub fn address(&self, unit: &mut Unit, counter: Value) -> Value {
        let mut address = unit.effect(Op::RawAddress, Type::I64, &[self.array], None);
        for &(term, factor) in self.terms.iter().chain(&[(counter, self.stride.into())]) {
            let wide = if unit.ty(term) == Type::I32 { unit.widen(term) } else { term };
            let bytes = unit.binary_with(BinaryOp::Mul, wide, factor);
            address = unit.binary(BinaryOp::Add, address, bytes);
        }
        address
    }
}

impl Place {
    /// `None` unless the array is invariant, and the address rises by at most the size of a flat element in each
    /// iteration.
    pub fn of(graph: &Graph, lp: &CanonicalLoop, counter: Value, access: Access, args: &[Value]) -> Option<Place> {
        let (array, mut sum) = (args[0], Linear { stride: 0, terms: smallvec![], constant: access.offset.into() });
        sum.add(&Loop { graph, lp, counter }, args[1], access.scale.into(), MAX_DEPTH)?;
        let fits = (1..=MAX_MUTABLE_BYTES.into()).contains(&sum.stride) && sum.constant.abs() <= MAX_CONSTANT;
        let stream = Stream { array, stride: sum.stride as i32, terms: sum.terms };
        (fits && lp.is_invariant(array)).then_some(Place { stream, offset: sum.constant as i32 })
    }

    pub fn address(&self, unit: &mut Unit, counter: Value) -> Value {
        let start = self.stream.address(unit, counter);
        unit.binary_with(BinaryOp::Add, start, self.offset.into())
    }

    /// Whether the two accesses could have a loop-carried dependence, if they are of one type and in one array.
    pub fn may_carry_dependence(&self, other: &Place) -> bool {
        let (mine, its, distance) = (&self.stream, &other.stream, self.offset - other.offset);
        mine.stride != its.stride || mine.terms != its.terms || distance != 0 && distance % mine.stride == 0
    }
}

struct Loop<'a> {
    graph: &'a Graph,
    lp: &'a CanonicalLoop<'a>,
    counter: Value,
}

struct Linear {
    stride: i64,
    terms: Terms,
    constant: i64,
}

impl Linear {
    /// Adds `value * factor`.
    fn add(&mut self, within: &Loop, value: Value, factor: i64, depth: usize) -> Option<()> {
        let (graph, depth) = (within.graph, depth.checked_sub(1)?);
        let times = |by: i64| factor.checked_mul(by).filter(|product| product.unsigned_abs() <= MAX_CONSTANT as u64);
        match (graph[value].op, &graph[value].args[..]) {
            (Op::Const(constant), _) => self.constant += times(constant)?,
            _ if value == within.counter => self.stride += factor,
            _ if within.lp.is_invariant(value) => self.terms.push((value, factor)),
            (Op::Unary(UnaryOp::Convert), &[a]) if graph[a].ty == Type::I32 => self.add(within, a, factor, depth)?,
            (Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[a, b]) => {
                self.add(within, a, factor, depth)?;
                self.add(within, b, if op == BinaryOp::Add { factor } else { -factor }, depth)?;
            }
            (Op::Binary(BinaryOp::Mul), &[a, b]) => self.add(within, a, times(graph.bits(b)?)?, depth)?,
            (Op::Binary(BinaryOp::Shl), &[a, b]) => {
                let count = graph.bits(b).filter(|count| (0..31).contains(count))?;
                self.add(within, a, times(1 << count)?, depth)?;
            }
            _ => return None,
        }
        Some(())
    }
}
