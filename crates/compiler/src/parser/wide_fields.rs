//! Fields whose place depends on whether the holder is short: wide ones, and those of subclasses, which wide ones displace.
//!
//! Once a family has short instances, an access tests the holder's mark. That bit does not change while a frame has the object.

use super::flat::{FlatSlot, Position};
use super::{Parser, Step, Stop};
use crate::environment::{Class, Displacement, FieldInfo, FlatInfo};
use crate::ir::{Access, Alias, Cond, Op, RefType, Storage, Test, Type, Value};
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

    /// The `I64` to add to the offset of a field that is not wide.
    pub(super) fn displacement(&mut self, holder: Value, field: &FieldInfo) -> Value {
        let none = self.unit.long(0);
        match field.displacement {
            Some(Displacement { family, bytes }) if self.has_short_instances(family) => {
                let (is_short, earlier) = (self.is_short(holder), self.unit.long(-i64::from(bytes)));
                self.unit.select(is_short, earlier, none)
            }
            _ => none,
        }
    }

    /// The test holds for special arrays too.
    pub(super) fn is_short(&mut self, object: Value) -> Test {
        let low_bits = self.unit.load(object, Access::LOW_BYTE_OF_MARK, RefType::default());
        self.unit.test(Cond::AnyBits, low_bits, MarkWord::SHORT_BIT as i64)
    }

    /// If the family, or `Object`, has none, the code depends on that.
    pub(super) fn has_short_instances(&mut self, class: Class) -> bool {
        let has_some = self.unit.cache.class(class).has_short_instances;
        if !has_some {
            self.unit.assume(Assumption::NoShortInstances { class });
        }
        has_some
    }

    fn may_be_short(&mut self, class: Class) -> bool {
        self.unit.cache.class(class).wide.is_some_and(|wide| self.has_short_instances(wide.family))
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
        slot.may_be_short = self.may_be_short(field.holder);
        if !slot.may_be_short {
            return long(self, slot);
        }
        let start = self.short_start(holder, field.holder);
        let offset = (index * self.unit.settings.model.reference_size()) as i32;
        let access = Access::new(Storage::Ref, offset, Alias::Field(field.offset as i32));
        let is_short = self.is_short(holder);
        let [holds, fails] = self.branch(is_short, 0.8);
        let exits =
            [self.follow(holds, |parser| Ok(short(parser, access, start)))?, self.follow(fails, |it| long(it, slot))?];
        let exits: Vec<_> = exits.into_iter().flatten().map(|(block, value)| (block, smallvec![value])).collect();
        if exits.is_empty() { Err(Stop::PathEnded) } else { Ok(self.merge(&exits)[0]) }
    }

    /// The `short_start` of the holder's class, which is a subtype of `declaring`, as an `I64`.
    fn short_start(&mut self, holder: Value, declaring: Class) -> Value {
        let (known, env) = (self.type_of(holder), self.unit.env);
        let class = known.class.filter(|&class| env.is_subtype(class, declaring)).unwrap_or(declaring);
        let only = match known.exact_class() == Some(class) || self.unit.cache.class(class).is_final {
            true => Some(class),
            false => env.unique_class(class).inspect(|&only| self.unit.assume(Assumption::UniqueClass { class, only })),
        };
        match only.and_then(|only| self.unit.cache.class(only).wide) {
            Some(wide) => self.unit.long(wide.short_start.into()),
            None => {
                let class = self.class_of(holder);
                self.unit.load_immutable(class, Storage::U32, offset_of!(ClassHead, short_start))
            }
        }
    }
}
