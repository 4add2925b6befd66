//! Flat fields, as far as their place depends on the holder.
//!
//! A wide field lies after the fields of the holder's own class, so its offset is a constant only if that class is known. Once
//! its family has short instances, an access also tests the holder's mark. That bit does not change while a frame has the object.

use super::flat::{FlatSlot, Position};
use super::{Parser, Step, Stop};
use crate::environment::{Class, FieldInfo, FlatInfo, WideInfo};
use crate::ir::{Access, Alias, Cond, Op, RefType, Storage, Type, Value};
use abi::code_metadata::Assumption;
use layout::MarkWord;
use smallvec::smallvec;
use std::mem::offset_of;
use vmdata::ClassHead;

impl Parser<'_, '_> {
    pub(super) fn load_flat_field(&mut self, holder: Value, field: FieldInfo, flat: FlatInfo) -> Step<Value> {
        let declared = self.unit.lattice.declared(Some(flat.class));
        self.by_form(
            (holder, field, flat),
            |parser, slot| {
                let value = parser.load_flat(slot, field.null_seen)?;
                parser.allow_escape(&[value][..slot.may_be_short.into()]);
                Ok(value)
            },
            |parser, access, index| {
                let value = parser.emit_checked(Op::Load(access), Type::Ref, &[holder, index], declared);
                parser.allow_escape(&[value]);
                value
            },
        )
    }

    pub(super) fn store_flat_field(&mut self, holder: Value, field: FieldInfo, flat: FlatInfo, value: Value) -> Step {
        let stored = self.by_form(
            (holder, field, flat),
            |parser, slot| parser.store_flat(slot, value).map(|()| holder),
            |parser, access, index| {
                parser.allow_escape(&[value]);
                let store = parser.unit.emit(Op::Store(access), Type::Void, &[holder, index, value]);
                parser.unit.note_field(store, field.address);
                holder
            },
        );
        stored.map(drop)
    }

    /// Makes an object that was just allocated short, if its family has come to that. Says whether it did. The object
    /// has the size of a long one until it is first copied.
    pub(super) fn shorten_new_object(&mut self, object: Value, class: Class) -> bool {
        let is_short = self.may_be_short(class);
        if is_short {
            let args = [object, self.unit.long(0), self.unit.int(MarkWord::NEW_SHORT_LOW_BYTE.into())];
            self.unit.effect(Op::Store(Access::LOW_BYTE_OF_MARK), Type::Void, &args, None);
        }
        is_short
    }

    fn may_be_short(&mut self, class: Class) -> bool {
        let Some(WideInfo { family, .. }) = self.unit.cache.class(class).wide else { return false };
        let has_short_instances = self.unit.short_size(class).is_some();
        if !has_short_instances {
            self.unit.assume(Assumption::NoShortInstances { class: family });
        }
        has_short_instances
    }

    /// Builds the access for a flat slot and, if the holder may be short, for a reference.
    fn by_form(
        &mut self,
        (holder, field, flat): (Value, FieldInfo, FlatInfo),
        long: impl FnOnce(&mut Self, FlatSlot) -> Step<Value>,
        short: impl FnOnce(&mut Self, Access, Value) -> Value,
    ) -> Step<Value> {
        let mut slot = self.slot_of(holder, Position::Field(field), flat);
        let Some(index) = flat.short_index else { return long(self, slot) };
        slot.shift = self.of_class(holder, field.holder, offset_of!(ClassHead, wide_shift), |wide| wide.shift);
        slot.may_be_short = self.may_be_short(field.holder);
        if !slot.may_be_short {
            return long(self, slot);
        }
        let start = self.of_class(holder, field.holder, offset_of!(ClassHead, short_start), |wide| wide.short_start);
        let offset = (index * self.unit.settings.model.reference_size()) as i32;
        let access = Access::new(Storage::Ref, offset, Alias::Field(field.offset as i32));
        let low_bits = self.unit.load(holder, Access::LOW_BYTE_OF_MARK, RefType::default());
        let is_short = self.unit.test(Cond::AnyBits, low_bits, MarkWord::SHORT_BIT as i64);
        let [holds, fails] = self.branch(is_short, 0.8);
        let exits =
            [self.follow(holds, |parser| Ok(short(parser, access, start)))?, self.follow(fails, |it| long(it, slot))?];
        let exits: Vec<_> = exits.into_iter().flatten().map(|(block, value)| (block, smallvec![value])).collect();
        if exits.is_empty() { Err(Stop::PathEnded) } else { Ok(self.merge(&exits)[0]) }
    }

    /// A number of the holder's class, which is a subtype of `declaring`, as an `I64`.
    fn of_class(&mut self, holder: Value, declaring: Class, offset: usize, pick: fn(WideInfo) -> u32) -> Value {
        let (known, env) = (self.type_of(holder), self.unit.env);
        let class = known.class.filter(|&class| env.is_subtype(class, declaring)).unwrap_or(declaring);
        let only = match known.exact_class() == Some(class) || self.unit.cache.class(class).is_final {
            true => Some(class),
            false => env.unique_class(class).inspect(|&only| self.unit.assume(Assumption::UniqueClass { class, only })),
        };
        match only.and_then(|only| self.unit.cache.class(only).wide) {
            Some(wide) => self.unit.long(pick(wide).into()),
            None => {
                let class = self.class_of(holder);
                self.unit.load_immutable(class, Storage::U32, offset)
            }
        }
    }
}
