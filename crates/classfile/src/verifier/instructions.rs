//! What each instruction demands of the frame, and does to it (JVMS 4.10.1.9). Fields and calls are in `members`.

use super::error::{Rejection, check};
use super::method::MethodVerifier;
use super::subtyping::Place;
use super::types::{ClassId, Element, ObjectType, Type};
use super::{Checked, Hierarchy};
use crate::bytecode::{Instruction, StackOp, Switch, opcode};
use crate::{BasicType, Constant};
use smallvec::SmallVec;

const BAD_OPERAND: &str = "Bad type on operand stack";
const BAD_LOCAL: &str = "Bad local variable type";
const ANY_REFERENCE: &str = "reference type";

impl<H: Hierarchy> MethodVerifier<'_, '_, H> {
    /// Branch targets are left to the caller.
    pub(super) fn execute(&mut self, instruction: Instruction) -> Checked<(), H> {
        use {BasicType::*, Instruction as I};
        match instruction {
            I::Nop | I::Goto(_) => Ok(()),
            I::NullConstant => self.push(Type::Null),
            I::IntConstant(_) => self.push(Type::Int),
            I::LongConstant(_) => self.push(Type::Long),
            I::FloatConstant(_) => self.push(Type::Float),
            I::DoubleConstant(_) => self.push(Type::Double),
            I::LoadConstant { index, two_slots } => self.load_constant(index, two_slots),
            I::Load { kind, local } => self.load(kind, local).and_then(|loaded| self.push(loaded)),
            I::Store { kind, local } => {
                let stored = self.pop_kind(kind)?;
                Ok(self.frame.store(local.into(), stored)?)
            }
            I::Increment { local, .. } => self.load(Int, local).map(drop),
            I::ArrayLoad(kind) => self.pop_array_and_index(kind).and_then(|element| self.push(element)),
            I::ArrayStore(kind) => self.pop(Type::of(kind)).and_then(|_| self.pop_array_and_index(kind)).map(drop),
            I::Stack(op) => self.rearrange(op),
            I::Arithmetic(op, kind) => self.compute(&[if op.is_shift() { Int } else { kind }, kind], kind),
            I::Negate(kind) => self.compute(&[kind], kind),
            I::Convert { from, to } => self.compute(&[from], to),
            I::Compare { kind, .. } => self.compute(&[kind, kind], Int),
            I::IfZero { kind, .. } => self.pop_compared(kind),
            I::IfCompare { kind, .. } => self.pop_compared(kind).and_then(|()| self.pop_compared(kind)),
            I::Jsr(_) | I::Ret { .. } => {
                Err(Rejection::new(format_args!("Bad instruction: {:x}", self.byte(0))).into())
            }
            I::Switch(switch) => self.switch(switch),
            I::Return(kind) => self.leave(kind),
            I::GetStatic(index) | I::PutStatic(index) | I::GetField(index) | I::PutField(index) => {
                self.access_field(instruction, index)
            }
            I::Invoke(kind, index) => self.invoke(kind, index),
            I::New(index) => self.allocate(index),
            I::NewPrimitiveArray(kind) => {
                self.pop(Type::Int)?;
                self.push(Type::Object(ObjectType { dimensions: 1, element: Element::Primitive(kind) }))
            }
            I::NewReferenceArray(index) => self.allocate_array(index),
            I::NewMultiArray { class, dimensions } => self.allocate_arrays(class, dimensions),
            I::ArrayLength => {
                let array = self.pop_kind(Reference)?;
                if array != Type::Null && array.dimensions() == 0 {
                    return Err(self.bad_array(array, "an array").into());
                }
                self.push(Type::Int)
            }
            I::Throw => self.pop(Type::class(ClassId::THROWABLE)).map(drop),
            I::CheckCast(index) | I::InstanceOf(index) => {
                let class = self.class.types.class_at(index)?;
                self.pop(Type::OBJECT)?;
                self.push(if matches!(instruction, I::CheckCast(_)) { class } else { Type::Int })
            }
            I::MonitorEnter | I::MonitorExit => self.pop_kind(Reference).map(drop),
        }
    }

    /// A byte of the current instruction, for operands that decoding drops.
    pub(super) fn byte(&self, offset: usize) -> u8 {
        self.code.bytecode[self.bci as usize + offset]
    }

    pub(super) fn push(&mut self, pushed: Type) -> Checked<(), H> {
        Ok(self.frame.push(pushed)?)
    }

    /// The place of the slot that was popped last.
    pub(super) fn popped(&self) -> Place {
        Place::Stack(self.frame.stack.len())
    }

    /// Pops a value that is assignable to `expected`, and answers its own type.
    pub(super) fn pop(&mut self, expected: Type) -> Checked<Type, H> {
        let mut found = self.frame.pop()?;
        if expected.is_wide() && found == Type::SecondHalf {
            found = self.frame.pop()?;
        }
        self.class.assign(found, expected, self.popped(), BAD_OPERAND)?;
        Ok(found)
    }

    /// Pops a primitive, or any reference, even to an uninitialized object.
    pub(super) fn pop_kind(&mut self, kind: BasicType) -> Checked<Type, H> {
        if !kind.is_reference() {
            return self.pop(Type::of(kind));
        }
        match self.frame.pop()? {
            found if found.is_reference() => Ok(found),
            found => Err(self.class.mismatch(found, ANY_REFERENCE, self.popped(), BAD_OPERAND).into()),
        }
    }

    fn pop_compared(&mut self, kind: BasicType) -> Checked<(), H> {
        let needs_object = kind.is_reference() && !self.class.hierarchy.may_compare_uninitialized();
        if needs_object { self.pop(Type::OBJECT) } else { self.pop_kind(kind) }.map(drop)
    }

    /// The operands are listed from the top of the stack down.
    fn compute(&mut self, operands: &[BasicType], result: BasicType) -> Checked<(), H> {
        operands.iter().try_for_each(|&operand| self.pop(Type::of(operand)).map(drop))?;
        self.push(Type::of(result))
    }

    fn load(&mut self, kind: BasicType, local: u16) -> Checked<Type, H> {
        let (found, place) = (self.frame.load(local.into())?, Place::Local(local.into()));
        if !kind.is_reference() {
            self.class.assign(found, Type::of(kind), place, BAD_LOCAL)?;
        } else if !found.is_reference() {
            return Err(self.class.mismatch(found, ANY_REFERENCE, place, BAD_LOCAL).into());
        }
        Ok(found)
    }

    fn load_constant(&mut self, index: u16, two_slots: bool) -> Checked<(), H> {
        let (pool, types) = (&self.class.file.pool, &mut self.class.types);
        let loaded = match pool.get(index) {
            Constant::String { .. } => Some(Type::class(ClassId::STRING)),
            Constant::Class { .. } => Some(Type::class(ClassId::CLASS)),
            Constant::MethodHandle { .. } => Some(Type::class(ClassId::METHOD_HANDLE)),
            Constant::MethodType { .. } => Some(Type::class(ClassId::METHOD_TYPE)),
            Constant::Dynamic { .. } => pool.descriptor(index).map(|descriptor| types.value_at(index, descriptor)),
            _ => pool.loadable_type(index).map(Type::of),
        };
        let loaded =
            loaded.filter(|loaded| loaded.is_wide() == two_slots).ok_or_else(|| types.wrong_constant(index))?;
        self.push(loaded)
    }

    /// Answers the type of the elements.
    fn pop_array_and_index(&mut self, kind: BasicType) -> Checked<Type, H> {
        self.pop(Type::Int)?;
        let array = self.pop_kind(BasicType::Reference)?;
        let found = match array {
            Type::Null if kind.is_reference() => return Ok(Type::Null),
            Type::Null => kind,
            Type::Object(ObjectType { dimensions: 1, element: Element::Primitive(BasicType::Boolean) }) => {
                BasicType::Byte
            }
            Type::Object(ObjectType { dimensions: 1, element: Element::Primitive(primitive) }) => primitive,
            Type::Object(ObjectType { dimensions: dimensions @ 1.., element }) if kind.is_reference() => {
                return Ok(Type::Object(ObjectType { dimensions: dimensions - 1, element }));
            }
            _ => BasicType::Void,
        };
        if found == kind {
            Ok(Type::of(kind))
        } else {
            Err(self.bad_array(array, &format!("{}[]", kind.java_name())).into())
        }
    }

    #[cold]
    fn bad_array(&self, found: Type, expected: &str) -> Rejection {
        let summary = format!("{BAD_OPERAND} in {}", opcode::name(self.byte(0)).unwrap_or_default());
        self.class.mismatch(found, expected, self.popped(), &summary)
    }

    /// The slots may hold anything usable, so long as no `long` or `double` is cut in two.
    fn rearrange(&mut self, op: StackOp) -> Checked<(), H> {
        let (count, pushes) = op.effect();
        let mut slots = SmallVec::<[Type; 4]>::from_elem(Type::Top, count);
        for position in (0..count).rev() {
            let slot = self.frame.pop()?;
            let starts_a_group = position == 0 || pushes.first() == Some(&position);
            if slot == Type::Top || (starts_a_group && slot == Type::SecondHalf) {
                return Err(self.class.mismatch(slot, "a whole value", self.popped(), BAD_OPERAND).into());
            }
            slots[position] = slot;
        }
        let mut values = pushes.iter().map(|&position| slots[position]).filter(|&slot| slot != Type::SecondHalf);
        values.try_for_each(|value| self.push(value))
    }

    fn switch(&mut self, switch: Switch) -> Checked<(), H> {
        let padding = 1..(self.bci as usize + 1).next_multiple_of(4) - self.bci as usize;
        check!(
            self.class.file.version.since_java(7) || padding.into_iter().all(|offset| self.byte(offset) == 0),
            "Nonzero padding byte in lookupswitch or tableswitch"
        );
        check!(switch.cases().is_sorted_by(|(first, _), (second, _)| first < second), "Bad lookupswitch instruction");
        self.pop(Type::Int).map(drop)
    }

    fn leave(&mut self, kind: BasicType) -> Checked<(), H> {
        if kind == BasicType::Void {
            check!(self.result.is_none(), "Method expects a return value");
            check!(!self.frame.construction.is_pending, "Constructor must call super() or this() before return");
            return Ok(());
        }
        let returned = self.pop_kind(kind)?;
        let Some(result) = self.result else {
            return Err(Rejection::new("Method does not expect a return value").into());
        };
        self.class.assign(returned, result, self.popped(), "Bad return type")
    }

    fn allocate(&mut self, index: u16) -> Checked<(), H> {
        check!(self.class.types.class_at(index)?.as_class().is_some(), "Illegal new instruction");
        // An object from an earlier turn of a loop must not count as constructed when this one is.
        let fresh = Type::Uninitialized(self.bci as u16);
        check!(
            !self.frame.stack.contains(&fresh),
            "Uninitialized object exists on the stack at its own new instruction"
        );
        self.frame.replace(fresh, Type::Top);
        self.push(fresh)
    }

    fn allocate_array(&mut self, component: u16) -> Checked<(), H> {
        let component = self.class.types.class_at(component)?;
        self.pop(Type::Int)?;
        match component {
            Type::Object(ObjectType { dimensions, element }) if dimensions < u8::MAX => {
                self.push(Type::Object(ObjectType { dimensions: dimensions + 1, element }))
            }
            _ => Err(Rejection::new("Illegal anewarray instruction, array has more than 255 dimensions").into()),
        }
    }

    fn allocate_arrays(&mut self, index: u16, dimensions: u8) -> Checked<(), H> {
        let array = self.class.types.class_at(index)?;
        check!(array.dimensions() > 0, "Illegal constant pool index {index} in multianewarray instruction");
        check!(
            (1..=array.dimensions()).contains(&dimensions),
            "Illegal dimension in multianewarray instruction: {dimensions}"
        );
        (0..dimensions).try_for_each(|_| self.pop(Type::Int).map(drop))?;
        self.push(array)
    }
}
