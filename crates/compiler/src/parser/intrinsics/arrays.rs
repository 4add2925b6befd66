//! Creating, copying and cloning arrays, and the characters of UTF-16 strings.

use super::{Call, Outcome, Parser, Step};
use crate::builder::RARE;
use crate::environment::MethodInfo;
use crate::environment::stubs::{MOVE_BYTES, MOVE_ELEMENTS, REFERENCE_ARRAY_CLASS, TRY_ARRAYCOPY};
use crate::ir::{Access, BinaryOp, Cond, HighOp, Op, RefType, Storage, Test, Type, Value};
use classfile::BasicType;
use std::mem::offset_of;
use vmdata::ClassHead;
use vmdata::LowAddress;

const VALUE_CLASS: &str = "jdk/internal/value/ValueClass";

impl Parser<'_, '_> {
    pub(super) fn array_intrinsic(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let args = call.args;
        match (info.holder_name, info.name) {
            ("java/lang/System", "arraycopy") => self.arraycopy(call),
            ("java/lang/Object", "clone") => self.clone_array(args[0]),
            ("java/util/Arrays", "copyOf") if args.len() == 3 => self.copy_of(call, args[0], args[1], args[2]),
            ("java/lang/reflect/Array", "newArray") => self.new_array_of(call, args[0], args[1]),
            ("java/lang/reflect/Array", "getLength") if self.may_guard() => self.length_of_object(args[0]).map(Some),
            // The library takes every array for one of references, and the VM's accesses make that true.
            (VALUE_CLASS, "isFlatArray0") => Ok(Some(self.unit.int(0))),
            (VALUE_CLASS, "isAtomicArray0") => Ok(Some(self.unit.int(1))),
            (VALUE_CLASS, "isNullRestrictedArray0") => {
                let is_plain = self.holds_references(args[0]);
                self.choose(is_plain, 0.9, |parser| Ok(parser.unit.int(0)), |parser| parser.call_directly(call))
                    .map(Some)
            }
            ("java/lang/StringUTF16", "getChar") => {
                Ok(Some(self.unit.emit(Op::Load(self.character_access()), Type::I32, args)))
            }
            ("java/lang/StringUTF16", "putChar") => {
                let character = self.narrow(args[2], BasicType::Char);
                self.unit.emit(Op::Store(self.character_access()), Type::Void, &[args[0], args[1], character]);
                self.done()
            }
            _ => Ok(None),
        }
    }

    /// Two elements of a `byte[]`, whose bounds the caller has checked.
    fn character_access(&self) -> Access {
        Access { storage: Storage::U16, scale: 2, pinned: true, ..self.element_access(BasicType::Byte) }
    }

    fn length_of_object(&mut self, object: Value) -> Step<Value> {
        self.require_non_null(object)?;
        let class = self.class_of(object);
        let instance_size = self.unit.load_immutable(class, Storage::I32, offset_of!(ClassHead, instance_size));
        let is_array = self.unit.test(Cond::Eq, instance_size, 0);
        self.require(is_array)?;
        self.allow_escape(&[object]);
        Ok(self.load_pinned(object, Storage::I32, self.unit.settings.model.array_length_offset()))
    }

    fn element_type(&self, array: Value) -> Option<BasicType> {
        self.unit.cache.class(self.type_of(array).class?).element
    }

    fn copying_stub(&self, element: BasicType) -> Option<LowAddress> {
        self.unit.env.intrinsic_stub(match element {
            BasicType::Reference => TRY_ARRAYCOPY,
            BasicType::Byte | BasicType::Boolean => MOVE_BYTES,
            _ => MOVE_ELEMENTS,
        })
    }

    fn arraycopy(&mut self, call: Call) -> Outcome {
        let &[from, from_index, to, to_index, count] = call.args else { return Ok(None) };
        let element = self.element_type(from).filter(|&ty| !ty.is_reference() && self.element_type(to) == Some(ty));
        if let Some((element, stub)) =
            element.and_then(|ty| Some((ty, self.copying_stub(ty)?))).filter(|_| self.may_guard())
        {
            let indexes = self.unit.binary(BinaryOp::Or, from_index, to_index);
            let neither_is_negative = self.unit.test(Cond::Ge, indexes, 0);
            self.require(neither_is_negative)?;
            self.expect_short_copy(count)?;
            for (array, index) in [(from, from_index), (to, to_index)] {
                self.require_non_null(array)?;
                let (end, length) = (self.unit.binary(BinaryOp::Add, index, count), self.unit.array_length(array));
                self.require(Test::new(Cond::ULe, end, length))?;
            }
            self.move_elements(stub, element, [(to, to_index), (from, from_index)], count);
            return self.done();
        }
        let Some(stub) = self.unit.env.intrinsic_stub(TRY_ARRAYCOPY) else { return Ok(None) };
        self.allow_escape(call.args);
        let copied = self.call_leaf(stub, Type::I32, call.args);
        let is_copied = self.unit.test(Cond::Ne, copied, 0);
        self.choose(is_copied, 1.0 - RARE, |_| Ok(copied), |parser| parser.call_directly(call).map(|_| copied))
            .map(Some)
    }

    /// A stub does not poll, so long copies are left to the runtime. So are negative counts.
    fn expect_short_copy(&mut self, count: Value) -> Step {
        let is_short = self.unit.test(Cond::ULe, count, vmdata::MOST_UNPOLLED_ELEMENTS as i64);
        self.require(is_short)
    }

    fn move_elements(&mut self, stub: LowAddress, element: BasicType, to_and_from: [(Value, Value); 2], count: Value) {
        let Access { scale, offset, .. } = self.element_access(element);
        let mut bytes_of = |elements| {
            let wide = self.unit.widen(elements);
            self.unit.binary_with(BinaryOp::Mul, wide, scale.into())
        };
        let (bytes, positions) = (bytes_of(count), to_and_from.map(|(array, index)| (array, bytes_of(index))));
        let [to, from] = positions.map(|(array, position)| {
            let start = self.unit.effect(Op::RawAddress, Type::I64, &[array], None);
            let position = self.unit.binary_with(BinaryOp::Add, position, offset.into());
            self.unit.binary(BinaryOp::Add, start, position)
        });
        self.call_leaf(stub, Type::Void, &[to, from, bytes]);
    }

    fn clone_array(&mut self, array: Value) -> Outcome {
        let Some(element) = self.element_type(array) else { return Ok(None) };
        let Some(stub) = self.copying_stub(element).filter(|_| self.may_guard()) else { return Ok(None) };
        if !self.expect_references(array)? {
            return Ok(None);
        }
        let (class, length, zero) = (self.class_of(array), self.unit.array_length(array), self.unit.int(0));
        self.expect_short_copy(length)?;
        let copy = self.allocate_array(class, element, length);
        self.refine(copy, self.type_of(array));
        if element.is_reference() {
            self.fill_new_array(stub, copy, array, length)?;
        } else {
            self.move_elements(stub, element, [(copy, zero), (array, zero)], length);
        }
        Ok(Some(copy))
    }

    /// Speculates that an array is neither flat nor null-restricted, unless its type makes that likely. Says whether it
    /// did.
    fn expect_references(&mut self, array: Value) -> Step<bool> {
        let component = self.type_of(array).class.and_then(|class| self.unit.cache.class(class).component);
        if self.unit.lattice.value_class(self.unit.lattice.declared(component)).is_some() {
            return Ok(false);
        }
        let is_plain = self.holds_references(array);
        self.require(is_plain).map(|()| true)
    }

    /// The copy has not escaped yet, so a deoptimization can still execute the whole call again.
    fn fill_new_array(&mut self, stub: LowAddress, copy: Value, original: Value, count: Value) -> Step {
        let zero = self.unit.int(0);
        let copied = self.call_leaf(stub, Type::I32, &[original, zero, copy, zero, count]);
        self.require(Test::new(Cond::Ne, copied, zero))
    }

    fn copy_of(&mut self, call: Call, original: Value, length: Value, mirror: Value) -> Outcome {
        let is_own_class = self.unit.graph[mirror].op == Op::High(HighOp::Mirror) && {
            let class = &self.unit.graph[self.unit.graph[mirror].args[0]];
            class.op == Op::LoadClass && class.args[0] == original
        };
        let wanted = self.constant_class(mirror).map(|class| self.unit.cache.class(class));
        let is_array = wanted.is_some_and(|wanted| wanted.component.is_some() && wanted.flat_variant.is_none());
        let stub =
            self.unit.env.intrinsic_stub(TRY_ARRAYCOPY).filter(|_| self.may_guard() && (is_own_class || is_array));
        let Some(stub) = stub else { return Ok(None) };
        self.require_non_null(original)?;
        let in_line = |parser: &mut Self| {
            let copy =
                parser.new_checked_array(|parser| parser.class_of_mirror(mirror), BasicType::Reference, length)?;
            let available = parser.unit.array_length(original);
            let count = parser.unit.select(Test::new(Cond::Le, length, available), length, available);
            parser.fill_new_array(stub, copy, original, count).map(|()| copy)
        };
        let may_be_flat = self.unit.lattice.may_be_special_array(self.type_of(original));
        let Some(is_short) = self.is_too_short_to_be_flat(length).filter(|_| may_be_flat) else {
            return if self.expect_references(original)? { in_line(self).map(Some) } else { Ok(None) };
        };
        // The method itself makes the copy if that may be flat.
        let (is_special, is_long) = (self.holds_references(original).a, self.unit.compare(self.unit.negated(is_short)));
        let either = self.unit.binary(BinaryOp::Or, is_special, is_long);
        let is_plain = self.unit.test(Cond::Eq, either, 0);
        let copy = self.choose(is_plain, 0.9, in_line, |parser| parser.call_directly(call))?;
        self.refine(copy, RefType::NON_NULL);
        Ok(Some(copy))
    }

    fn new_checked_array(
        &mut self,
        class: impl FnOnce(&mut Self) -> Value,
        element: BasicType,
        length: Value,
    ) -> Step<Value> {
        let is_length = self.unit.test(Cond::Ge, length, 0);
        self.require(is_length)?;
        let class = class(self);
        Ok(self.allocate_array(class, element, length))
    }

    pub(super) fn new_array_of(&mut self, call: Call, component: Value, length: Value) -> Outcome {
        if !self.may_guard() {
            return Ok(None);
        }
        let env = self.unit.env;
        if let Some(mirror) = self.unit.root_of(component) {
            let Some(class) = env.array_class_of_mirror(mirror) else { return Ok(None) };
            let is_length = self.unit.test(Cond::Ge, length, 0);
            self.require(is_length)?;
            return self.new_array_of_class(class, length).map(Some);
        }
        let Some(stub) = env.intrinsic_stub(REFERENCE_ARRAY_CLASS) else { return Ok(None) };
        self.require_non_null(component)?;
        let mut class = self.call_leaf(stub, Type::I64, &[component]);
        if let Some(is_short) = self.is_too_short_to_be_flat(length) {
            let (objects, none) = (env.basic_array_class(BasicType::Reference), self.unit.long(0));
            let is_of_objects = self.unit.test_address(Cond::Eq, class, objects);
            let if_long = self.unit.select(is_of_objects, none, class);
            class = self.unit.select(is_short, class, if_long);
        }

        let is_at_hand = self.non_null(class);
        let in_line = |parser: &mut Self| parser.new_checked_array(|_| class, BasicType::Reference, length);
        let array = self.choose(is_at_hand, 0.9, in_line, |parser| parser.call_directly(call))?;
        self.refine(array, RefType::NON_NULL);
        Ok(Some(array))
    }
}
