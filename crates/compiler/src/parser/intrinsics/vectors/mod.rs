//! The Vector API. Its library reduces every operation to a method of `VectorSupport`, whose constant arguments say
//! what to do, and whose last argument does it in Java.
//!
//! Here such a call becomes vector nodes between `Unbox` and `Box`, which cancel out. One that the CPU cannot do is
//! declined, and then runs that Java code on real objects.

mod memory;
mod operators;

use super::super::calls::Call;
use super::super::{Parser, Step};
use super::Outcome;
use crate::environment::{Class, VectorClass};
use crate::ir::{BinaryOp, Cond, HighOp, Lane, Lanes, Op, RefType, Type, Value};
use crate::lanewise::Lanewise;
use operators::{self as code, Operator};

/// Declines the call unless there is a value.
macro_rules! or_decline {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}
use or_decline;

#[derive(Clone, Copy)]
struct Species {
    class: Class,
    lanes: Lanes,
    is_mask: bool,
}

/// A mask argument, which may be null.
type Mask = Option<Value>;

impl<'e> Parser<'_, 'e> {
    pub(super) fn vector_intrinsic(&mut self, call: Call, name: &str) -> Outcome {
        if name == "maybeRebox" {
            self.allow_escape(call.args);
            return Ok(Some(call.args[0]));
        }
        let first_class = or_decline!(call.args.iter().find(|&&arg| self.unit.ty(arg) == Type::Ref));
        let species = or_decline!(self.species(*first_class).filter(|_| self.may_guard()));
        // The arguments for the lane's type and the length say nothing that the species does not.
        match (name, call.args) {
            ("fromBitsCoerced", &[_, _, _, bits, mode, ..]) => self.of_bits(species, bits, mode),
            ("unaryOp", &[op, _, mask_class, _, _, a, mask, _]) => self.operate(species, op, &[a], (mask_class, mask)),
            ("binaryOp", &[op, _, mask_class, _, _, a, b, mask, _]) => {
                self.operate(species, op, &[a, b], (mask_class, mask))
            }
            ("ternaryOp", &[op, _, mask_class, _, _, a, b, c, mask, _]) => {
                self.operate(species, op, &[a, b, c], (mask_class, mask))
            }
            ("broadcastInt", &[op, _, mask_class, _, _, a, count, mask, _]) => {
                self.operate(species, op, &[a, count], (mask_class, mask))
            }
            ("reductionCoerced", &[op, _, mask_class, _, _, a, mask, _]) => {
                self.reduction(species, op, a, (mask_class, mask))
            }
            ("compare", &[cond, _, mask_class, _, _, a, b, mask, _]) => {
                self.comparison(species, cond, [a, b], (mask_class, mask))
            }
            ("blend", &[_, mask_class, _, _, no, yes, mask, _]) => {
                let ([no, yes], mask) =
                    (self.unbox_all(species, [no, yes])?, or_decline!(self.mask((mask_class, mask))?.flatten()));
                Ok(self.boxed(species, |it| it.blend(mask, yes, no)))
            }
            ("test", &[cond, _, _, _, mask, ..]) | ("maskReductionCoerced", &[cond, _, _, _, mask, _]) => {
                self.mask_query(species, cond, mask)
            }
            ("indexPartiallyInUpperRange", &[_, _, _, offset, limit, _]) => {
                // The library calls this only where some lanes are in range, but not all.
                let left = self.unit.binary(BinaryOp::Sub, limit, offset);
                Ok(self.boxed(species, |it| it.mask_of_indexes(Cond::Lt, left)))
            }
            ("extract", &[_, _, _, a, index, _]) => self.lane(species, a, index),
            ("insert", &[_, _, _, a, index, bits, _]) => {
                let a = self.unbox(species, a)?;
                Ok(self.boxed(species, |it| {
                    let (mask, new) = (it.mask_of_indexes(Cond::Eq, index)?, it.integers().broadcast(bits)?);
                    it.blend(mask, new, a)
                }))
            }
            ("convert", &[op, _, _, _, to, _, _, a, ..]) => self.conversion(species, op, to, a),
            ("rearrangeOp", &[_, shuffle_class, mask_class, _, _, a, shuffle, mask, _]) => {
                let shuffles = or_decline!(self.species(shuffle_class));
                let (a, indexes, mask) = (
                    self.unbox(species, a)?,
                    self.unbox(shuffles, shuffle)?,
                    or_decline!(self.mask((mask_class, mask))?),
                );
                Ok(self.boxed(species, |it| it.rearrange(a, indexes).and_then(|moved| zero_unless(it, mask, moved))))
            }
            ("selectFromOp", &[_, mask_class, _, _, indexes, a, mask, _]) => {
                let ([indexes, a], mask) =
                    (self.unbox_all(species, [indexes, a])?, or_decline!(self.mask((mask_class, mask))?));
                Ok(self.boxed(species, |it| {
                    let moved = as_indexes(it, indexes).and_then(|indexes| it.rearrange(a, indexes))?;
                    zero_unless(it, mask, moved)
                }))
            }
            ("selectFromTwoVectorOp", &[_, _, _, indexes, a, b, _]) => {
                let [indexes, a, b] = self.unbox_all(species, [indexes, a, b])?;
                Ok(self
                    .boxed(species, |it| as_indexes(it, indexes).and_then(|indexes| it.rearrange_two([a, b], indexes))))
            }
            ("sliceOp", &[origin, _, _, _, a, b, _]) => {
                let pair = self.unbox_all(species, [a, b])?;
                Ok(self.boxed(species, |it| {
                    let (own, origin) = (it.integers().constant(|index| index)?, it.integers().broadcast(origin)?);
                    it.integers().binary(BinaryOp::Add, own, origin).and_then(|indexes| it.rearrange_two(pair, indexes))
                }))
            }
            _ => self.vector_access(call, species, name),
        }
    }

    /// `None` unless the mirror is a constant, of a class whose vectors fit a register.
    fn species(&self, mirror: Value) -> Option<Species> {
        let class = self.constant_class(mirror)?;
        let info = self.unit.cache.class(class);
        let VectorClass { lanes, is_mask, .. } = info.vector.filter(|_| info.is_plainly_allocatable)?;
        self.unit.has_vectors_of(lanes).then_some(Species {
            class,
            lanes: if is_mask { lanes.as_integers() } else { lanes },
            is_mask,
        })
    }

    fn unbox(&mut self, species: Species, object: Value) -> Step<Value> {
        self.require_non_null(object)?;
        let test = self.has_class(object, species.class);
        self.require(test)?;
        Ok(self.unit.emit(Op::High(HighOp::Unbox(species.class)), Type::Vector, &[object]))
    }

    fn unbox_all<const N: usize>(&mut self, species: Species, mut objects: [Value; N]) -> Step<[Value; N]> {
        objects.iter_mut().try_for_each(|object| self.unbox(species, *object).map(|vector| *object = vector))?;
        Ok(objects)
    }

    fn mask(&mut self, (class, object): (Value, Value)) -> Step<Option<Mask>> {
        if self.unit.is_null(object) {
            return Ok(Some(None));
        }
        let species = or_decline!(self.species(class));
        Ok(Some(Some(self.unbox(species, object)?)))
    }

    fn boxed(&mut self, species: Species, build: impl FnOnce(&mut Lanewise<'_, 'e>) -> Option<Value>) -> Option<Value> {
        let vector = build(&mut self.unit.lanewise(species.lanes))?;
        Some(self.new_box(species.class, vector))
    }

    pub(super) fn new_box(&mut self, class: Class, payload: Value) -> Value {
        let state = self.state_before();
        let object = self.unit.effect(Op::High(HighOp::Box(class)), Type::Ref, &[payload], Some(state));
        self.unit.graph.types[object] = RefType::instance(class);
        self.has_boxes = true;
        object
    }

    fn of_bits(&mut self, species: Species, bits: Value, mode: Value) -> Outcome {
        let is_broadcast = or_decline!(self.unit.graph.bits(mode)) == code::MODE_BROADCAST;
        Ok(self.boxed(species, |it| if is_broadcast { it.integers().broadcast(bits) } else { it.mask_of_bits(bits) }))
    }

    /// The lanes that a mask leaves out are those of the first operand. An `int` operand is the count of a shift.
    fn operate(&mut self, species: Species, op: Value, operands: &[Value], mask: (Value, Value)) -> Outcome {
        let (operator, mask) =
            (or_decline!(self.unit.graph.bits(op).and_then(Operator::of_code)), or_decline!(self.mask(mask)?));
        let unbox = |&operand: &Value| {
            if self.unit.ty(operand) == Type::Ref { self.unbox(species, operand) } else { Ok(operand) }
        };
        let operands: Vec<Value> = operands.iter().map(unbox).collect::<Step<_>>()?;
        Ok(self.boxed(species, |it| {
            let result = operator.apply(it, &operands)?;
            mask.map_or(Some(result), |mask| it.blend(mask, result, operands[0]))
        }))
    }

    /// The order of a reduction is unspecified, for floats too.
    fn reduction(&mut self, species: Species, op: Value, a: Value, mask: (Value, Value)) -> Outcome {
        let Some(Operator::Binary(op)) = self.unit.graph.bits(op).and_then(Operator::of_code) else { return Ok(None) };
        let (a, mask) = (self.unbox(species, a)?, or_decline!(self.mask(mask)?));
        let mut it = self.unit.lanewise(species.lanes);
        let kept = mask.map_or(Some(a), |mask| it.identity(op).and_then(|identity| it.blend(mask, a, identity)));
        let mut scalar = or_decline!(kept.and_then(|kept| operators::reduce(&mut it, op, kept)));
        if op == BinaryOp::Add && species.lanes.lane.is_float() {
            // The library's sum starts from positive zero.
            let zero = self.unit.zero(species.lanes.lane.ty());
            scalar = self.unit.binary(op, scalar, zero);
        }
        Ok(Some(self.unit.bits_of_lane(scalar)))
    }

    fn comparison(&mut self, species: Species, cond: Value, operands: [Value; 2], mask: (Value, Value)) -> Outcome {
        let (cond, masks) =
            (or_decline!(self.unit.graph.bits(cond).and_then(code::condition)), or_decline!(self.species(mask.0)));
        let ([a, b], mask) = (self.unbox_all(species, operands)?, or_decline!(self.mask(mask)?));
        Ok(self.boxed(masks, |it| {
            it.of(species.lanes.lane).compare(cond, a, b).and_then(|holds| zero_unless(it, mask, holds))
        }))
    }

    fn mask_query(&mut self, species: Species, query: Value, mask: Value) -> Outcome {
        let (query, mask) = (or_decline!(self.unit.graph.bits(query)), self.unbox(species, mask)?);
        Ok(code::query_mask(&mut self.unit.lanewise(species.lanes), query, mask))
    }

    fn lane(&mut self, species: Species, a: Value, index: Value) -> Outcome {
        let a = self.unbox(species, a)?;
        let mut it = self.unit.lanewise(species.lanes.as_integers());
        let scalar = or_decline!(match it.unit.graph.bits(index) {
            Some(index) => u8::try_from(index)
                .ok()
                .filter(|&index| index < it.lanes.count)
                .and_then(|index| it.extract(a, index.into())),
            None => it.broadcast(index).and_then(|indexes| it.rearrange(a, indexes)).and_then(|all| it.extract(all, 0)),
        });
        let scalar = if species.is_mask { self.unit.binary_with(BinaryOp::And, scalar, 1) } else { scalar };
        Ok(Some(self.unit.bits_of_lane(scalar)))
    }

    /// Lanes that the result has no room for are dropped, and those that the source lacks are zero.
    fn conversion(&mut self, from: Species, op: Value, to: Value, a: Value) -> Outcome {
        let (op, to) = (or_decline!(self.unit.graph.bits(op)), or_decline!(self.species(to)));
        let (a, lane) = (self.unbox(from, a)?, from.lanes.lane);
        Ok(self.boxed(to, |it| {
            let common = Lanes { count: from.lanes.count.min(to.lanes.count), ..to.lanes };
            let (converted, bytes) = match op {
                code::REINTERPRET => (a, from.lanes.bytes()),
                code::UNSIGNED_CAST => (it.unit.lanewise(common).resize(lane, false, a)?, common.bytes()),
                _ => (operators::convert(&mut it.unit.lanewise(common), lane, a)?, common.bytes()),
            };
            if bytes >= to.lanes.bytes() {
                return Some(converted);
            }
            let mut it = it.seen_as(Lane::I8);
            it.constant(|index| -i64::from(index < bytes.into()))
                .and_then(|kept| it.binary(BinaryOp::And, converted, kept))
        }))
    }
}

fn zero_unless(it: &mut Lanewise, mask: Mask, a: Value) -> Option<Value> {
    mask.map_or(Some(a), |mask| it.binary(BinaryOp::And, a, mask))
}

/// Indexes that are given in the lanes' own type, as integers of that width.
fn as_indexes(it: &mut Lanewise, indexes: Value) -> Option<Value> {
    let lane = it.lanes.lane;
    if !lane.is_float() {
        return Some(indexes);
    }
    let integer = if lane == Lane::F64 { Lane::I64 } else { Lane::I32 };
    operators::convert(&mut it.of(integer), lane, indexes)
}
