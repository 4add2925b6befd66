//! The loads and stores of the Vector API, whose ranges the library has checked.

use super::super::Outcome;
use super::{Species, or_decline};
use crate::ir::{Access, Alias, BinaryOp, Cond, Lanes, Op, RefType, Storage, Type, Value, VectorOp, storage_of};
use crate::parser::Parser;
use crate::parser::calls::Call;

/// The probability that a mask has all lanes set, where anything else costs a call.
const WHOLE: f32 = 0.9;

impl Parser<'_, '_> {
    pub(super) fn vector_access(&mut self, call: Call, species: Species, name: &str) -> Outcome {
        match (name, call.args) {
            ("load", &[_, _, _, base, offset, ..]) => {
                let (access, index) = self.raw_place(base, offset, Alias::Any);
                Ok(self.boxed(species, |it| it.load_lanes(species.is_mask, access, base, index)))
            }
            ("store", &[_, _, _, base, offset, _, a, ..]) => {
                let (a, (access, index)) =
                    (self.unbox(species, a)?, self.raw_place(base, offset, self.raw_alias(base)));
                or_decline!(self.unit.lanewise(species.lanes).store_lanes(species.is_mask, access, base, index, a));
                self.done()
            }
            ("loadMasked", &[_, mask_class, _, _, base, offset, _, mask, is_in_range, ..]) => {
                let (mask, (access, index)) =
                    (or_decline!(self.mask((mask_class, mask))?.flatten()), self.raw_place(base, offset, Alias::Any));
                let is_in_range = self.unit.graph.bits(is_in_range) == Some(1);
                Ok(self.boxed(species, |it| match is_in_range {
                    true => it.load(access, base, index).and_then(|all| it.binary(BinaryOp::And, all, mask)),
                    false => it.emit(VectorOp::LoadMasked(access), &[base, index, mask]),
                }))
            }
            ("storeMasked", &[_, mask_class, _, _, base, offset, _, a, mask, ..]) => {
                let (a, mask) = (self.unbox(species, a)?, or_decline!(self.mask((mask_class, mask))?.flatten()));
                let place = self.raw_place(base, offset, self.raw_alias(base));
                self.store_masked(call, species.lanes, (base, place), a, mask)
            }
            // Later JDKs pass the length of the index vectors, and up to four of them.
            ("loadWithMap", &[_, mask_class, _, _, index_class, _, base, offset, indexes, _, _, _, mask, ..])
                if self.unit.ty(offset) == Type::I64 && self.unit.ty(base) == Type::Ref =>
            {
                self.gather(species, (index_class, indexes), base, offset, (mask_class, mask))
            }
            ("loadWithMap", &[_, mask_class, _, _, index_class, base, offset, indexes, mask, ..]) => {
                self.gather(species, (index_class, indexes), base, offset, (mask_class, mask))
            }
            _ => Ok(None),
        }
    }

    /// Folds the constant and the scale of an offset into the access.
    fn raw_place(&mut self, base: Value, mut index: Value, alias: Alias) -> (Access, Value) {
        self.allow_escape(&[base]);
        let (graph, mut access) = (&self.unit.graph, Access { pinned: true, ..Access::new(Storage::I8, 0, alias) });
        let operands = |value: Value, op| {
            (graph[value].op == Op::Binary(op))
                .then(|| Some((graph[value].args[0], graph.bits(graph[value].args[1])?)))?
        };
        if let Some((rest, offset @ 0..=0xffff)) = operands(index, BinaryOp::Add) {
            (index, access.offset) = (rest, offset as i32);
        }
        if let Some((rest, shift @ 1..=3)) = operands(index, BinaryOp::Shl) {
            (index, access.scale) = (rest, 1 << shift);
        }
        (access, index)
    }

    /// Other threads may own the lanes that the mask leaves out, so those are never written back.
    fn store_masked(
        &mut self,
        call: Call,
        lanes: Lanes,
        (base, (access, index)): (Value, (Access, Value)),
        a: Value,
        mask: Value,
    ) -> Outcome {
        let mut it = self.unit.lanewise(lanes);
        let (bits, all) = (or_decline!(it.bits_of_mask(mask)), it.all_bits());
        let (has_instruction, is_whole) = (it.has(VectorOp::StoreMasked(access)), self.unit.test(Cond::Eq, bits, all));
        let whole = |parser: &mut Self| {
            parser.unit.lanewise(lanes).store(access, base, index, a).expect("every species can be stored");
            Ok(parser.unit.int(0))
        };
        let partly = |parser: &mut Self| {
            match has_instruction {
                true => drop(parser.unit.lanewise(lanes).emit(VectorOp::StoreMasked(access), &[base, index, a, mask])),
                false => drop(parser.call_directly(call)?),
            }
            Ok(parser.unit.int(0))
        };
        self.choose(is_whole, WHOLE, whole, partly).map(Some)
    }

    /// Loads each lane by itself. The library has checked every index, also those that a mask leaves out.
    fn gather(
        &mut self,
        species: Species,
        indexes: (Value, Value),
        base: Value,
        offset: Value,
        mask: (Value, Value),
    ) -> Outcome {
        let (lanes, of_indexes) = (species.lanes, or_decline!(self.species(indexes.0)));
        let offset = or_decline!(
            self.unit.graph.bits(offset).filter(|_| lanes.lane.bytes() >= 4 && of_indexes.lanes.count >= lanes.count)
        );
        let (indexes, mask) = (self.unbox(of_indexes, indexes.1)?, or_decline!(self.mask(mask)?));
        let access = Access::new(storage_of(lanes.lane.as_integer().basic_type()), offset as i32, Alias::Any);
        let access = Access { scale: lanes.lane.bytes() as u8, pinned: true, ..access };
        self.allow_escape(&[base]);
        Ok(self.boxed(species, |it| {
            let load = |lane| {
                let index = it.unit.lanewise(of_indexes.lanes).extract(indexes, lane)?;
                Some(it.unit.emit_typed(Op::Load(access), Type::of(access.storage), &[base, index], RefType::default()))
            };
            let scalars: Vec<Value> = (0..lanes.count.into()).map(load).collect::<Option<_>>()?;
            it.of_scalars(&scalars).and_then(|all| super::zero_unless(it, mask, all))
        }))
    }
}
