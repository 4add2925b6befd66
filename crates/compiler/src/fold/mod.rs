//! Constant folding and algebraic simplification of one node, from its arguments alone.
//!
//! Folding creates constants but no other nodes, and moves a constant operand to the right.

mod arithmetic;
mod conditions;
mod memory;

use crate::ir::{Cond, HighOp, Op, Test, Type, Value, Values};
use crate::unit::Unit;
use smallvec::smallvec;

pub(crate) enum Folded {
    Value(Value),
    Node(Op, Values),
}

impl Unit<'_> {
    pub fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Folded {
        let folded = match op {
            Op::Unary(op) => self.fold_unary(op, ty, args[0]).map(Folded::Value),
            Op::Binary(op) => self.fold_binary(op, ty, args[0], args[1]),
            Op::Compare(cond) => Some(match self.fold_test(Test::new(cond, args[0], args[1])) {
                Err(holds) => Folded::Value(self.int(holds.into())),
                Ok(test) => Folded::Node(Op::Compare(test.cond), smallvec![test.a, test.b]),
            }),
            Op::Select(_) if args[2] == args[3] => Some(Folded::Value(args[2])),
            Op::Select(cond) => match self.fold_test(Test::new(cond, args[0], args[1])) {
                Err(holds) => Some(Folded::Value(args[if holds { 2 } else { 3 }])),
                Ok(test) if self.ty(test.a).is_float() => None,
                Ok(test) => Some(Folded::Node(Op::Select(test.cond), smallvec![test.a, test.b, args[2], args[3]])),
            },
            Op::Load(access) => match self.fold_index(access, args) {
                Some((access, args)) => Some(self.fold(Op::Load(access), ty, &args)),
                None => self.fold_load(access, args).map(Folded::Value),
            },
            Op::Store(access) => self.fold_index(access, args).map(|(to, args)| Folded::Node(Op::Store(to), args)),
            Op::LoadClass => match self.graph.types[args[0]].exact_class() {
                Some(class) => Some(Folded::Value(self.graph.address(class))),
                None if matches!(self.graph[args[0]].op, Op::AllocateArray(_)) => {
                    Some(Folded::Value(self.graph[args[0]].args[0]))
                }
                None => None,
            },
            Op::IsSubtype { .. } if args[0] == args[1] => Some(Folded::Value(self.int(1))),
            Op::IsSubtype { selector: 0 } => {
                self.class_at(args[1]).map(|class| self.fold(Op::High(HighOp::IsSubclass(class)), ty, &args[..1]))
            }
            Op::High(op) => self.fold_high(op, ty, args),
            _ => None,
        };
        folded.unwrap_or_else(|| Folded::Node(op, args.into()))
    }

    fn fold_high(&mut self, op: HighOp, ty: Type, args: &[Value]) -> Option<Folded> {
        let value = match op {
            HighOp::Compare3 { .. } if !self.ty(args[0]).is_float() => {
                let order = self.graph.bits(args[0])?.cmp(&self.graph.bits(args[1])?);
                self.int(order as i32)
            }
            HighOp::IsSubclass(class) => match self.class_at(args[0]) {
                Some(known) => self.int(self.env.is_subtype(known, class).into()),
                None if self.cache.class(class).is_final => {
                    return Some(Folded::Node(Op::Compare(Cond::Eq), smallvec![args[0], self.graph.address(class)]));
                }
                None => return None,
            },
            HighOp::Unbox(class) if self.graph[args[0]].op == Op::High(HighOp::Box(class)) => {
                self.graph[args[0]].args[0]
            }
            HighOp::Mirror => self.object(self.env.mirror(self.class_at(args[0])?)),
            HighOp::IsSpecialArray if !self.lattice.may_be_special_array(self.graph.types[args[0]]) => self.int(0),
            HighOp::IsSpecialArray if self.graph.types[args[0]].exact => self.int(1),
            HighOp::SameValue => {
                let may_be_value =
                    |&arg: &Value| !self.is_null(arg) && self.lattice.may_be_value(self.graph.types[arg]);
                let by_address = args[0] == args[1] || !args.iter().all(may_be_value);
                return by_address.then(|| self.fold(Op::Compare(Cond::Eq), ty, args));
            }
            HighOp::Cast(class) if self.is_null(args[0]) || self.graph.types[args[0]].class == Some(class) => args[0],
            HighOp::Cast(_) if self.graph.types[args[0]].exact => self.graph.null(),
            HighOp::ValueWord | HighOp::ValueField { .. } if self.is_null(args[0]) => self.zero(ty),
            HighOp::ValueField { class, index } => self.known_value_field(args[0], class, index.into())?,
            _ => return None,
        };
        Some(Folded::Value(value))
    }
}
