//! The instructions that name a field or a method, and with them the rules of construction.
//!
//! Before `super(...)` or `this(...)`, all that a constructor may do with `this` is to write its class's own fields.
//! Every strict field must be written before `super(...)`, and a strict final one never after.

use super::error::{Rejection, check};
use super::frame::Construction;
use super::method::MethodVerifier;
use super::types::{Signature, Type};
use super::{Checked, Hierarchy};
use crate::bytecode::{Instruction, InvokeKind, decode, opcode};
use crate::{BasicType, Constant, FieldFlags, MemberKind, MemberRef, NameAndType, names};

impl<'a, H: Hierarchy> MethodVerifier<'a, '_, H> {
    pub(super) fn access_field(&mut self, instruction: Instruction, index: u16) -> Checked<(), H> {
        let (field, named) = self.member(index, |kind| kind == MemberKind::Field)?;
        check!(
            named.as_class().is_some(),
            "Expecting reference to class in class {} at constant pool index {index}",
            self.class.file.name
        );
        let value = self.class.types.value_at(index, field.descriptor);
        match instruction {
            Instruction::GetStatic(_) => self.push(value),
            Instruction::PutStatic(_) => self.pop(value).map(drop),
            Instruction::GetField(_) => {
                let object = self.pop(named)?;
                self.check_protected(&field, named, object)?;
                self.push(value)
            }
            _ => self.pop(value).and_then(|_| self.put_field(&field, named)),
        }
    }

    fn put_field(&mut self, field: &MemberRef<'a>, named: Type) -> Checked<(), H> {
        let object = self.frame.pop()?;
        let key = NameAndType { name: field.name, descriptor: field.descriptor };
        if named == self.class.types.current
            && let Some(&own) = self.class.instance_fields.get(&key)
        {
            if object == Type::UninitializedThis {
                let unset = &mut self.frame.construction.unset_fields;
                if let Ok(position) = unset.binary_search(&own) {
                    unset.remove(position);
                }
                return Ok(());
            }
            let flags = self.class.file.fields[usize::from(own)].flags;
            check!(
                !flags.contains(FieldFlags::STRICT_INIT | FieldFlags::FINAL),
                "Illegal use of putfield on a strict field"
            );
        }
        self.class.assign(object, named, self.popped(), "Bad type on operand stack in putfield")?;
        self.check_protected(field, named, object)
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Checked<(), H> {
        if kind == InvokeKind::Dynamic {
            return self.invoke_dynamic(index);
        }
        let has_interface_bodies = self.class.file.version.since_java(8);
        let (method, named) = self.member(index, |member| match member {
            MemberKind::Field => false,
            MemberKind::Method => kind != InvokeKind::Interface,
            MemberKind::InterfaceMethod => {
                kind == InvokeKind::Interface || (kind != InvokeKind::Virtual && has_interface_bodies)
            }
        })?;
        let signature = self.class.types.signature_at(index, method.descriptor);
        if kind == InvokeKind::Interface {
            let slots = 1 + signature.parameters.iter().map(|parameter| parameter.slots()).sum::<usize>();
            check!(usize::from(self.byte(3)) == slots, "Inconsistent args count operand in invokeinterface");
            check!(self.byte(4) == 0, "Fourth operand byte of invokeinterface must be zero");
        }
        let is_constructor = kind == InvokeKind::Special && method.name == names::CONSTRUCTOR;
        check!(is_constructor || !method.name.starts_with("<"), "Illegal call to internal method");
        if kind == InvokeKind::Special && !is_constructor {
            self.check_special_target(&method, named)?;
        }

        self.pop_arguments(&signature)?;
        match kind {
            InvokeKind::Special if is_constructor => {
                check!(signature.result.is_none(), "Return type must be void in <init> method");
                self.construct(&method, named)?;
            }
            InvokeKind::Special => _ = self.pop(self.class.types.current)?,
            InvokeKind::Virtual => {
                let receiver = self.pop(named)?;
                self.check_protected(&method, named, receiver)?;
            }
            InvokeKind::Interface => _ = self.pop(named)?,
            InvokeKind::Static | InvokeKind::Dynamic => {}
        }
        signature.result.map_or(Ok(()), |result| self.push(result))
    }

    fn invoke_dynamic(&mut self, index: u16) -> Checked<(), H> {
        let pool = &self.class.file.pool;
        let site = pool.dynamic(index).filter(|_| matches!(pool.get(index), Constant::InvokeDynamic { .. }));
        let site = site.ok_or_else(|| self.class.types.wrong_constant(index))?;
        check!(self.byte(3) == 0 && self.byte(4) == 0, "Third and fourth operand bytes of invokedynamic must be zero");
        check!(!site.name.starts_with("<"), "Illegal call to internal method");
        let signature = self.class.types.signature_at(index, site.descriptor);
        self.pop_arguments(&signature)?;
        signature.result.map_or(Ok(()), |result| self.push(result))
    }

    fn pop_arguments(&mut self, signature: &Signature) -> Checked<(), H> {
        signature.parameters.iter().rev().try_for_each(|&parameter| self.pop(parameter).map(drop))
    }

    /// The reference at `index`, with the class that it names.
    fn member(&mut self, index: u16, fits: impl Fn(MemberKind) -> bool) -> Result<(MemberRef<'a>, Type), Rejection> {
        let member = self.class.file.pool.member_ref(index).filter(|member| fits(member.kind));
        let member = member.ok_or_else(|| self.class.types.wrong_constant(index))?;
        Ok((member, self.class.types.class_at(member.class_index)?))
    }

    /// `invokespecial` reaches only this class, its superclasses and its direct superinterfaces.
    fn check_special_target(&mut self, method: &MemberRef, named: Type) -> Checked<(), H> {
        let (file, current) = (self.class.file, self.class.types.current);
        if named == current || file.super_name == Some(method.class) || file.interfaces.contains(&method.class) {
            return Ok(());
        }
        check!(
            self.class.is_assignable(current, named)?,
            "Bad invokespecial instruction: current class isn't assignable to reference class."
        );
        check!(
            method.kind != MemberKind::InterfaceMethod && !self.class.is_interface(named)?,
            "Bad invokespecial instruction: interface method to invoke is not in a direct superinterface."
        );
        Ok(())
    }

    fn construct(&mut self, constructor: &MemberRef, named: Type) -> Checked<(), H> {
        let object = self.pop_kind(BasicType::Reference)?;
        let constructed = match object {
            Type::UninitializedThis => {
                if named != self.class.types.current {
                    check!(self.class.file.super_name == Some(constructor.class), "Bad <init> method call");
                    self.check_strict_fields_are_set()?;
                }
                self.class.types.current
            }
            Type::Uninitialized(bci) => {
                let Ok((Instruction::New(index), _)) = decode(self.code.bytecode, bci.into()) else {
                    return Err(Rejection::new("Expecting new instruction").into());
                };
                check!(self.class.types.class_at(index)? == named, "Call to wrong <init> method");
                check!(self.class.may_access(constructor, named, named)?, "Bad access to protected <init> method");
                named
            }
            _ => {
                let summary = "Bad operand type when invoking <init>";
                return Err(self.class.mismatch(object, "an uninitialized object", self.popped(), summary).into());
            }
        };
        // A constructor can throw when it has done any part of its work, so a handler must accept the object both as
        // uninitialized and as constructed. That leaves it no way to use the object, or to construct it again.
        self.frame.replace(object, constructed);
        self.check_handlers()?;
        if object == Type::UninitializedThis {
            self.frame.construction = Construction::default();
        }
        Ok(())
    }

    fn check_strict_fields_are_set(&self) -> Result<(), Rejection> {
        let (file, unset) = (self.class.file, &self.frame.construction.unset_fields);
        let Some(&first) = unset.first() else { return Ok(()) };
        let (count, class, field) = (unset.len(), file.name, file.fields[usize::from(first)].name);
        let summary = format!("All strict fields must be initialized before super(): {count} field(s) in {class}");
        Err(Rejection::new(summary).because(format_args!("Field {field} may be unset")))
    }

    fn check_protected(&mut self, member: &MemberRef, named: Type, object: Type) -> Checked<(), H> {
        if self.class.may_access(member, named, object)? {
            return Ok(());
        }
        let summary = format!("Bad access to protected data in {}", opcode::name(self.byte(0)).unwrap_or_default());
        Err(self
            .class
            .mismatch(object, &self.class.types.describe(self.class.types.current), self.popped(), &summary)
            .into())
    }
}
