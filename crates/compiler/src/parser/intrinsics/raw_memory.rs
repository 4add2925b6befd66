//! `jdk.internal.misc.Unsafe`: accesses, atomic updates, fences and allocation.

use super::{Call, Outcome, Parser};
use crate::builder::RARE;
use crate::environment::{FieldInfo, MethodInfo, Mutability, stubs};
use crate::ir::{Access, Alias, AtomicOp, BinaryOp, Cond, Fence, Op, Storage, Test, Type, UnaryOp, Value, storage_of};
use crate::parser::Step;
use classfile::BasicType;
use layout::MarkWord;
use std::mem::offset_of;
use vmdata::ClassHead;

const TYPES: [(&str, BasicType); 9] = [
    ("Reference", BasicType::Reference),
    ("Boolean", BasicType::Boolean),
    ("Byte", BasicType::Byte),
    ("Short", BasicType::Short),
    ("Char", BasicType::Char),
    ("Int", BasicType::Int),
    ("Long", BasicType::Long),
    ("Float", BasicType::Float),
    ("Double", BasicType::Double),
];

/// Splits a name such as `getIntVolatile` into its verb, type and ordering.
fn split(name: &str) -> Option<(&str, BasicType, &str)> {
    TYPES.iter().find_map(|&(word, ty)| name.split_once(word).map(|(verb, order)| (verb, ty, order)))
}

/// The field as a plain access sees it, as through a constant handle, if `getfield` would do the same.
fn as_plain_field(field: FieldInfo) -> Option<FieldInfo> {
    let is_written_once = matches!(field.mutability, Mutability::Strict | Mutability::Trusted { is_settled: true });
    // Nothing checks what `Unsafe` stores, so a reference is not taken to be of the field's class.
    (is_written_once || field.mutability == Mutability::Mutable)
        .then_some(FieldInfo { class: field.class.filter(|_| is_written_once), ..field })
}

impl Parser<'_, '_> {
    pub(super) fn unsafe_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let fence = match info.name {
            "loadFence" => Fence::Acquire,
            "storeFence" | "storeStoreFence" => Fence::Release,
            "fullFence" => Fence::Full,
            "allocateUninitializedArray0" => return self.new_array_of(call, call.args[1], call.args[2]),
            "copyMemory0" => return self.copy_memory(call),
            "allocateInstance" => {
                let class =
                    self.constant_class(call.args[1]).filter(|&c| self.unit.cache.class(c).is_plainly_allocatable);
                return Ok(class.map(|class| self.allocate(class)));
            }
            name if info.descriptor.starts_with("(Ljava/lang/Object;J") => {
                return split(name).map_or(Ok(None), |(verb, ty, order)| self.access(call, verb, ty, order));
            }
            _ => return Ok(None),
        };
        self.fence(fence);
        self.done()
    }

    /// The stub does not poll, so long copies are left to the native method.
    fn copy_memory(&mut self, call: Call) -> Outcome {
        let (&[_, from, from_offset, to, to_offset, bytes], Some(stub)) =
            (call.args, self.unit.env.intrinsic_stub(stubs::MOVE_BYTES))
        else {
            return Ok(None);
        };
        self.allow_escape(&call.args[1..]);
        let by_stub = |parser: &mut Self| {
            let [to, from] = [(to, to_offset), (from, from_offset)].map(|(base, offset)| {
                let start = parser.unit.effect(Op::RawAddress, Type::I64, &[base], None);
                parser.unit.binary(BinaryOp::Add, start, offset)
            });
            parser.call_leaf(stub, Type::Void, &[to, from, bytes]);
            Ok(bytes)
        };
        let is_short = self.unit.test(Cond::ULe, bytes, vmdata::MOST_UNPOLLED_ELEMENTS as i64);
        if self.may_guard() {
            self.require(is_short)?;
            by_stub(self)?;
        } else {
            self.choose(is_short, 1.0 - RARE, by_stub, |parser| parser.call_directly(call).map(|_| bytes))?;
        }
        self.done()
    }

    fn access(&mut self, call: Call, verb: &str, ty: BasicType, order: &str) -> Outcome {
        let args = &call.args[1..];
        if !matches!(order, "" | "Unaligned" | "Plain" | "Opaque" | "Acquire" | "Release" | "Volatile") {
            return Ok(None);
        }
        let is_ordinary = order.is_empty() && self.type_of(args[0]).non_null;
        let has_values = self.unit.settings.has_values;
        let field = (is_ordinary || has_values).then(|| self.field_at(ty, args[0], args[1])).flatten();
        match (verb, args, field.filter(|_| is_ordinary).and_then(as_plain_field)) {
            ("get", &[holder, _], Some(field)) => return self.load_any_field(holder, field).map(Some),
            ("put", &[holder, _, value], Some(field))
                if field.mutability == Mutability::Mutable && field.flat.is_none() =>
            {
                self.store_field(holder, field, value);
                return Ok(Some(value));
            }
            _ => {}
        }
        let is_word = matches!(ty, BasicType::Int | BasicType::Long | BasicType::Reference);
        let atomic = match (verb, args.len()) {
            ("get", 2) | ("put", 3) => None,
            ("compareAndSet" | "weakCompareAndSet" | "compareAndExchange", 4) if is_word => {
                Some(AtomicOp::CompareExchange)
            }
            ("getAndSet", 3) if is_word => Some(AtomicOp::Exchange),
            ("getAndAdd", 3) if is_word => Some(AtomicOp::Add),
            _ => return Ok(None),
        };
        if !has_values {
            return Ok(Some(self.raw_access(atomic, verb, ty, order, args)));
        }
        let (base, mut args) = (args[0], args.to_vec());
        let mut obstacle = if ty.is_reference() { self.may_be_flat(base, args[1], field)? } else { self.unit.int(0) };
        if let Some(field) = field.filter(|_| self.type_of(base).non_null) {
            let displacement = self.displacement(base, &field);
            args[1] = self.unit.binary(BinaryOp::Add, args[1], displacement);
        } else {
            let may_be_displaced = self.may_be_displaced(base)?;
            obstacle = self.unit.binary(BinaryOp::Or, obstacle, may_be_displaced);
        }
        let in_memory = |parser: &mut Self| {
            let result = parser.raw_access(atomic, verb, ty, order, &args);
            if ty.is_reference() && atomic == Some(AtomicOp::CompareExchange) {
                parser.retry_by_fields(call, verb, result)
            } else {
                Ok(result)
            }
        };
        let is_plain = self.unit.test(Cond::Eq, obstacle, 0);
        if self.unit.graph.bits(obstacle) == Some(0) {
            return in_memory(self).map(Some);
        }
        let result = self.choose(is_plain, 1.0 - RARE, in_memory, |parser| {
            let result = parser.call_directly(call)?;
            Ok(if verb == "put" { parser.unit.int(0) } else { result })
        });
        result.map(Some)
    }

    /// Zero if the base has everything where its offset says, as all but short instances do.
    fn may_be_displaced(&mut self, base: Value) -> Step<Value> {
        let zero = self.unit.int(0);
        if self.unit.is_null(base) || self.is_array(base) || !self.has_short_instances(self.unit.settings.object_class)
        {
            return Ok(zero);
        }
        let is_short = |parser: &mut Self| {
            let is_short = parser.is_short(base);
            Ok(parser.unit.compare(is_short))
        };
        let is_present = self.non_null(base);
        self.choose(is_present, 0.5, is_short, |_| Ok(zero))
    }

    fn is_array(&self, object: Value) -> bool {
        self.type_of(object).class.is_some_and(|class| self.unit.cache.class(class).element.is_some())
    }

    /// A value may have any number of heap copies. So if one was expected and the addresses differ, the runtime compares by `==`.
    fn retry_by_fields(&mut self, call: Call, verb: &str, result: Value) -> Step<Value> {
        let expected = call.args[3];
        if !self.unit.lattice.may_be_value(self.type_of(expected)) {
            return Ok(result);
        }
        let has_failed = match verb {
            "compareAndExchange" => Test::new(Cond::Ne, result, expected),
            _ => self.unit.test(Cond::Eq, result, 0),
        };
        let as_is = |_: &mut Self| Ok(result);
        let if_present = |parser: &mut Self| {
            let mark = parser.unit.load_mark(expected);
            let is_value = parser.unit.test(Cond::AnyBits, mark, MarkWord::VALUE_BIT as i64);
            parser.choose(is_value, RARE, |parser| parser.call_directly(call), as_is)
        };
        let if_failed = |parser: &mut Self| {
            let is_present = parser.non_null(expected);
            parser.choose(is_present, 0.5, if_present, as_is)
        };
        self.choose(has_failed, 0.1, if_failed, as_is)
    }

    /// Zero if a plain reference lies at the offset, where `field` may be known to. The base of a reference is never null.
    fn may_be_flat(&mut self, base: Value, offset: Value, field: Option<FieldInfo>) -> Step<Value> {
        let is_special = self.holds_references(base).a;
        if self.is_array(base) || field.is_some_and(|it| it.flat.is_none()) {
            return Ok(is_special);
        }
        self.require_non_null(base)?;
        let class = self.class_of(base);
        let filter = self.unit.load_immutable(class, Storage::I32, offset_of!(ClassHead, flat_offsets));
        let low_bits = self.unit.unary(UnaryOp::Convert, Type::I32, offset);
        let bit = self.unit.binary_with(BinaryOp::UShr, low_bits, ClassHead::FLAT_OFFSETS_SHIFT.into());
        let shifted = self.unit.binary(BinaryOp::UShr, filter, bit);
        let is_listed = self.unit.binary_with(BinaryOp::And, shifted, 1);
        Ok(self.unit.binary(BinaryOp::Or, is_listed, is_special))
    }

    /// The field of this type that a constant offset stands for.
    fn field_at(&self, ty: BasicType, base: Value, offset: Value) -> Option<FieldInfo> {
        let offset = self.unit.graph.bits(offset)?;
        let fields = self.unit.env.instance_fields(self.type_of(base).class?);
        fields.into_iter().find(|it| it.ty == ty && i64::from(it.offset) == offset)
    }

    fn raw_access(
        &mut self,
        atomic: Option<AtomicOp>,
        verb: &str,
        ty: BasicType,
        order: &str,
        args: &[Value],
    ) -> Value {
        let access = Access { pinned: true, ..Access::new(storage_of(ty), 0, Alias::Any) };
        let Some(atomic) = atomic else {
            return if verb == "get" {
                self.raw_load(access, ty, order, args)
            } else {
                self.raw_store(access, order, args)
            };
        };
        self.allow_escape(args);
        let old = self.unit.effect(Op::Atomic(atomic, access), Type::of_basic(ty), args, None);
        if verb.ends_with("ompareAndSet") { self.unit.compare(Test::new(Cond::Eq, old, args[2])) } else { old }
    }

    fn raw_load(&mut self, access: Access, ty: BasicType, order: &str, args: &[Value]) -> Value {
        self.allow_escape(args);
        let value = self.unit.emit(Op::Load(access), Type::of_basic(ty), args);
        if matches!(order, "Acquire" | "Volatile") {
            self.fence(Fence::Acquire);
        }
        if ty != BasicType::Boolean {
            return value;
        }
        let is_true = self.unit.test(Cond::Ne, value, 0);
        self.unit.compare(is_true)
    }

    /// The alias class of a plain store at any offset from `base`. A narrow class lets LICM hoist the other loads of
    /// its loop.
    pub(super) fn raw_alias(&self, base: Value) -> Alias {
        match self.type_of(base).class.and_then(|class| self.unit.cache.class(class).element) {
            _ if self.unit.is_null(base) => Alias::OffHeap,
            Some(element) if !element.is_reference() => Alias::Element(storage_of(element)),
            _ => Alias::Any,
        }
    }

    fn raw_store(&mut self, access: Access, order: &str, args: &[Value]) -> Value {
        self.allow_escape(args);
        if matches!(order, "Release" | "Volatile") {
            self.fence(Fence::Release);
        }
        let alias = if matches!(order, "" | "Unaligned") { self.raw_alias(args[0]) } else { access.alias };
        self.unit.emit(Op::Store(Access { alias, ..access }), Type::Void, args);
        if order == "Volatile" {
            self.fence(Fence::Full);
        }
        self.unit.int(0)
    }
}
