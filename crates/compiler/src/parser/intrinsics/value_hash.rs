//! The identity hash of a value of a known class, from its fields. It must be what the runtime gets from a heap copy.

use super::{Call, Outcome, Parser};
use crate::environment::FieldInfo;
use crate::ir::{BinaryOp, Cond, Test, Type, UnaryOp, Value};
use classfile::BasicType;
use layout::{MarkWord, ValueHash};

const WORD_BYTES: u32 = u32::BITS / 8;
const MAX_FIELDS: usize = 16;

impl Parser<'_, '_> {
    /// For a receiver that is not null. Declines one that may hold other values.
    pub(super) fn value_hash(&mut self, call: Call) -> Outcome {
        let (value, model) = (call.args[0], self.unit.settings.model);
        let Some(class) = self.unit.lattice.value_class(self.type_of(value)) else { return Ok(None) };
        let fields = self.unit.cache.value_fields(class);
        let may_nest = |field: &FieldInfo| {
            field.flat.is_some()
                || field.ty.is_reference() && self.unit.lattice.may_be_value(self.unit.lattice.declared(field.class))
        };
        if fields.len() > MAX_FIELDS || fields.iter().any(may_nest) {
            return Ok(None);
        }
        let mirror = self.unit.object(self.unit.env.mirror(class));
        let (of_class, mut words) = (self.identity_hash(Call { args: &[mirror], ..call })?, Vec::new());
        let mut offset = model.header_size();
        while offset < self.unit.cache.class(class).instance_size {
            let (mut word, mut length) = (self.unit.int(0), WORD_BYTES);
            for field in &fields {
                if field.offset >= offset + WORD_BYTES || field.offset + model.size_of(field.ty) <= offset {
                    continue;
                }
                let contents = self.load_field(value, *field);
                let part = if field.ty == BasicType::Reference {
                    length = model.reference_size();
                    self.if_non_null(contents, |parser| parser.identity_hash(Call { args: &[contents], ..call }))?
                } else {
                    self.bits_in_word(contents, field, offset)
                };
                word = self.unit.binary(BinaryOp::Or, word, part);
            }
            words.push(word);
            offset += length;
        }
        let unit = &mut *self.unit;
        let mut hash = unit.int(0);
        for word in words {
            hash = unit.binary_with(BinaryOp::RotateLeft, hash, ValueHash::ROTATION.into());
            hash = unit.binary(BinaryOp::Xor, hash, word);
            hash = unit.binary_with(BinaryOp::Mul, hash, ValueHash::FACTOR.into());
        }
        let upper = unit.binary_with(BinaryOp::UShr, hash, ValueHash::FOLD.into());
        hash = unit.binary(BinaryOp::Xor, hash, upper);
        hash = unit.binary(BinaryOp::Xor, hash, of_class);
        hash = unit.binary_with(BinaryOp::And, hash, MarkWord::HASH_MASK.into());
        let one = unit.int(1);
        Ok(Some(unit.select(Test::new(Cond::Ge, hash, one), hash, one)))
    }

    /// What a primitive field puts into the word at `offset`. The target is little-endian.
    fn bits_in_word(&mut self, contents: Value, field: &FieldInfo, offset: u32) -> Value {
        let unit = &mut *self.unit;
        let bits = match unit.ty(contents) {
            Type::F32 => unit.unary(UnaryOp::Bitcast, Type::I32, contents),
            Type::F64 => unit.unary(UnaryOp::Bitcast, Type::I64, contents),
            _ => contents,
        };
        if unit.ty(bits) == Type::I64 {
            let half = unit.binary_with(BinaryOp::UShr, bits, (8 * (offset - field.offset)).into());
            return unit.unary(UnaryOp::Convert, Type::I32, half);
        }
        let unsigned = unit.binary_with(BinaryOp::And, bits, (1 << (8 * unit.settings.model.size_of(field.ty))) - 1);
        unit.binary_with(BinaryOp::Shl, unsigned, (8 * (field.offset - offset)).into())
    }
}
