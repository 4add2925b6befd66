//! Integer ranges: the interval lattice, and every rule that gives a value a range.
//!
//! There are three sources of knowledge, by rising cost. [`Graph::range`] looks at one node, so folding can ask it at
//! any time. [`Range::from_operands`] is the transfer function that GVN applies in dominator order.
//! [`Range::implied_by`] is what a test proves where it holds.

use super::{Alias, BinaryOp, Cond, Graph, HighOp, Node, Op, Storage, Test, Type, UnaryOp, Value};

/// The signed integers from `min` to `max`, both included.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub const fn new(min: i64, max: i64) -> Range {
        Range { min, max }
    }

    pub const fn at_least(min: i64) -> Range {
        Range::new(min, i64::MAX)
    }

    pub const fn at_most(max: i64) -> Range {
        Range::new(i64::MIN, max)
    }

    /// All values of an integer type.
    pub fn of_type(ty: Type) -> Range {
        if ty == Type::I32 { Range::new(i32::MIN.into(), i32::MAX.into()) } else { Range::new(i64::MIN, i64::MAX) }
    }

    fn of_storage(storage: Storage) -> Range {
        match storage {
            Storage::I8 => Range::new(i8::MIN.into(), i8::MAX.into()),
            Storage::U8 => Range::new(0, u8::MAX.into()),
            Storage::I16 => Range::new(i16::MIN.into(), i16::MAX.into()),
            Storage::U16 => Range::new(0, u16::MAX.into()),
            _ => Range::of_type(Type::of(storage)),
        }
    }

    /// The range of a value that lies in both.
    pub fn meet(self, other: Range) -> Range {
        Range::new(self.min.max(other.min), self.max.min(other.max))
    }

    /// The range of a value that lies in one or the other.
    pub fn join(self, other: Range) -> Range {
        Range::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub fn contains(self, other: Range) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn is_disjoint(self, other: Range) -> bool {
        self.max < other.min || self.min > other.max
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// The range of `node`, given those of its operands. `None` if there is no rule, or if the result may overflow.
    pub fn from_operands(graph: &Graph, node: &Node, range_of: impl Fn(Value) -> Range) -> Option<Range> {
        let operand = |index: usize| {
            let Range { min, max } = range_of(node.args[index]);
            (i128::from(min), i128::from(max))
        };
        let constant = || graph.bits(node.args[1]).map(i128::from);
        let width = if node.ty == Type::I32 { i32::BITS } else { i64::BITS };
        let (min, max) = match node.op {
            _ if !node.ty.is_integer() => return None,
            Op::Unary(UnaryOp::Convert) if graph[node.args[0]].ty.is_integer() => operand(0),
            Op::Unary(UnaryOp::Neg) => (-operand(0).1, -operand(0).0),
            Op::Select(_) => (operand(2).0.min(operand(3).0), operand(2).1.max(operand(3).1)),
            Op::Binary(op) => match (op, operand(0), operand(1)) {
                (BinaryOp::Add, a, b) => (a.0 + b.0, a.1 + b.1),
                (BinaryOp::Sub, a, b) => (a.0 - b.1, a.1 - b.0),
                (BinaryOp::Mul, a, b) => {
                    let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
                    (corners.into_iter().min()?, corners.into_iter().max()?)
                }
                (BinaryOp::Shl | BinaryOp::Shr, a, _) => {
                    let count = constant().filter(|count| (0..i128::from(width)).contains(count))?;
                    if op == BinaryOp::Shl { (a.0 << count, a.1 << count) } else { (a.0 >> count, a.1 >> count) }
                }
                (BinaryOp::Div, a, _) => constant().filter(|&divisor| divisor > 0).map(|by| (a.0 / by, a.1 / by))?,
                (BinaryOp::Rem, a, b @ (0.., 1..)) => (a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1)),
                (BinaryOp::And, (0.., max), _) | (BinaryOp::And, _, (0.., max)) => (0, max),
                _ => return None,
            },
            _ => return None,
        };
        let range = Range::new(min.try_into().ok()?, max.try_into().ok()?);
        (min <= max && Range::of_type(node.ty).contains(range)).then_some(range)
    }

    /// The range of the integer `test.a` where `test` holds. A constant operand must be `test.b`.
    pub fn implied_by(graph: &Graph, test: Test) -> Option<Range> {
        Some(match (test.cond, graph.bits(test.b)) {
            _ if !graph[test.a].ty.is_integer() => return None,
            (Cond::Eq, Some(bound)) => Range::new(bound, bound),
            (Cond::Lt, Some(bound)) => Range::at_most(bound.saturating_sub(1)),
            (Cond::Le, Some(bound)) => Range::at_most(bound),
            (Cond::Gt, Some(bound)) => Range::at_least(bound.saturating_add(1)),
            (Cond::Ge, Some(bound)) => Range::at_least(bound),
            (Cond::ULt, Some(bound @ 1..)) => Range::new(0, bound - 1),
            (Cond::ULt | Cond::ULe, None) if graph.range(test.b).is_non_negative() => Range::at_least(0),
            _ => return None,
        })
    }
}

impl Graph {
    /// The range that an integer has everywhere, judged from its own node and its constant operands.
    pub fn range(&self, value: Value) -> Range {
        let node = &self[value];
        let all = Range::of_type(node.ty);
        let right = node.args.get(1).and_then(|&b| self.bits(b));
        match (node.op, right) {
            (Op::Const(bits), _) => Range::new(bits, bits),
            (Op::Param, _) => self.ranges.get(&value).copied().unwrap_or(all),
            (Op::Compare(_) | Op::IsSubtype { .. } | Op::High(HighOp::IsSubclass(_) | HighOp::SameValue), _) => {
                Range::new(0, 1)
            }
            (Op::Load(access), _) if access.alias == Alias::Length => Range::new(0, all.max),
            (Op::Load(access), _) => Range::of_storage(access.storage),
            (Op::Unary(UnaryOp::ExtendI8), _) => Range::of_storage(Storage::I8),
            (Op::Unary(UnaryOp::ExtendI16 | UnaryOp::ToHalf), _) => Range::of_storage(Storage::I16),
            (Op::Unary(UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::BitCount), _) => Range::new(0, 64),
            (Op::Binary(BinaryOp::And), Some(mask)) if mask >= 0 => Range::new(0, mask),
            (Op::Binary(BinaryOp::UShr), Some(count)) if count > 0 => Range::new(0, all.max >> (count - 1)),
            _ => all,
        }
    }
}
