//! Fields and methods (JVMS 4.5, 4.6).

use crate::attribute::{Attribute, Context};
use crate::error::{Result, require};
use crate::pool::{check_constructor_result, check_field_signature, check_method_signature};
use crate::reader::{Reader, Table, row};
use crate::{Annotations, BasicType, ClassFlags, Code, Constant, FieldFlags, FieldType, MethodDescriptor, MethodFlags};
use crate::{Utf8, names};

const MAX_ARGUMENT_SLOTS: usize = 255;

#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub flags: FieldFlags,
    pub name: Utf8<'a>,
    pub descriptor: FieldType<'a>,
    /// The pool index of a static field's initial value, whose kind fits the field's type.
    pub constant_value: Option<u16>,
    pub signature: Option<Utf8<'a>>,
    pub annotations: Annotations<'a>,
}

impl<'a> Field<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>, context: &Context<'a, '_>, holder: ClassFlags) -> Result<Self> {
        let mut flags = FieldFlags::normalize(reader.u16()?, context.version);
        let name = context.utf8(reader.u16()?, "field name")?;
        let descriptor = FieldType::new(context.utf8(reader.u16()?, "field signature")?);
        if !context.trusted {
            require!(flags.are_legal(holder, context.version), "Illegal field modifiers {:#X} of {name}", flags.bits());
            check_field_signature(name, descriptor.descriptor())?;
        }
        let mut constant_value = None;
        let common = context.declaration_attributes(reader, |attribute, body| {
            if attribute != Attribute::ConstantValue || !flags.is_static() {
                return Ok(false);
            }
            let index = *constant_value.insert(body.u16()?);
            let fits = match (descriptor.basic_type().stack_type(), context.pool.get(index)) {
                (BasicType::Int, Constant::Integer(_))
                | (BasicType::Long, Constant::Long(_))
                | (BasicType::Float, Constant::Float(_))
                | (BasicType::Double, Constant::Double(_)) => true,
                (_, Constant::String { .. }) => descriptor.descriptor() == "Ljava/lang/String;",
                _ => false,
            };
            require!(fits, "Inconsistent constant value type");
            Ok(true)
        })?;
        if common.synthetic {
            flags |= FieldFlags::SYNTHETIC;
        }
        Ok(Self {
            flags,
            name,
            descriptor,
            constant_value,
            signature: common.signature,
            annotations: common.annotations,
        })
    }
}

row! {
    /// A row of `MethodParameters`. It is unchecked: reflection reports a bad one.
    MethodParameter {
        /// The index of a `Utf8` constant, or zero.
        name,
        flags,
    }
}

/// What is needed of a method before it is used.
#[derive(Clone, Copy, Debug)]
pub struct MethodHeading<'a> {
    pub flags: MethodFlags,
    pub name: Utf8<'a>,
    pub descriptor: MethodDescriptor<'a>,
    pub annotations: Annotations<'a>,
}

impl<'a> MethodHeading<'a> {
    pub(crate) fn parse(reader: &mut Reader<'a>, context: &Context<'a, '_>) -> Result<Self> {
        let mut heading = Self::before_attributes(reader, context)?;
        let common = context.declaration_attributes(reader, |_, _| Ok(false))?;
        heading.flags.set(MethodFlags::SYNTHETIC, common.synthetic || heading.flags.contains(MethodFlags::SYNTHETIC));
        Ok(Self { annotations: common.annotations, ..heading })
    }

    #[inline]
    fn before_attributes(reader: &mut Reader<'a>, context: &Context<'a, '_>) -> Result<Self> {
        let mut flags = MethodFlags::from_bits_truncate(reader.u16()?);
        let name = context.utf8(reader.u16()?, "method name")?;
        let descriptor = MethodDescriptor::new(context.utf8(reader.u16()?, "method signature")?);
        if name == names::CLASS_INITIALIZER {
            require!(flags.is_static() || !context.version.since_java(7), "Method <clinit> is not static");
            flags = MethodFlags::STATIC;
        }
        Ok(Self { flags, name, descriptor, annotations: Annotations::default() })
    }
}

#[derive(Clone, Debug)]
pub struct Method<'a> {
    pub flags: MethodFlags,
    pub name: Utf8<'a>,
    pub descriptor: MethodDescriptor<'a>,
    /// Present unless the method is native or abstract.
    pub code: Option<Code<'a>>,
    /// The `Class` indexes of the `throws` clause.
    pub exceptions: Table<'a, u16>,
    pub parameters: Option<Table<'a, MethodParameter>>,
    pub signature: Option<Utf8<'a>>,
    pub annotations: Annotations<'a>,
    /// The body of `RuntimeVisibleParameterAnnotations`.
    pub parameter_annotations: Option<&'a [u8]>,
    /// The body of `AnnotationDefault`.
    pub annotation_default: Option<&'a [u8]>,
}

impl<'a> Method<'a> {
    /// The slots of the parameters and of the receiver, if there is one.
    pub fn argument_slots(&self) -> usize {
        self.descriptor.parameter_slots() + usize::from(!self.flags.is_static())
    }

    pub(crate) fn skip(reader: &mut Reader) -> Result<()> {
        let _flags_name_and_descriptor = reader.bytes(6)?;
        (0..reader.u16()?).try_for_each(|_| {
            let (_name, length) = (reader.u16()?, reader.u32()?);
            reader.bytes(length as usize).map(drop)
        })
    }

    pub(crate) fn parse(reader: &mut Reader<'a>, context: &Context<'a, '_>, holder: ClassFlags) -> Result<Self> {
        let MethodHeading { flags, name, descriptor, .. } = MethodHeading::before_attributes(reader, context)?;
        let mut method = Self {
            flags,
            name,
            descriptor,
            code: None,
            exceptions: Table::default(),
            parameters: None,
            signature: None,
            annotations: Annotations::default(),
            parameter_annotations: None,
            annotation_default: None,
        };
        let common = context.declaration_attributes(reader, |attribute, body| {
            match attribute {
                Attribute::Code => method.code = Some(Code::parse(body, context)?),
                Attribute::Exceptions => method.exceptions = context.classes(body, "thrown exception")?,
                Attribute::MethodParameters => {
                    let count = body.u8()?;
                    method.parameters = Some(body.rows(count.into())?);
                }
                Attribute::RuntimeVisibleParameterAnnotations => method.parameter_annotations = Some(body.rest()),
                Attribute::AnnotationDefault => method.annotation_default = Some(body.rest()),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        if !context.trusted {
            method.check(context, holder)?;
        }
        if method.flags.intersects(MethodFlags::NATIVE | MethodFlags::ABSTRACT) {
            require!(method.code.is_none(), "Code attribute in native or abstract methods");
        } else {
            require!(method.code.is_some(), "Absent Code attribute in method that is not native or abstract");
        }
        if common.synthetic {
            method.flags |= MethodFlags::SYNTHETIC;
        }
        (method.signature, method.annotations) = (common.signature, common.annotations);
        Ok(method)
    }

    fn check(&self, context: &Context, holder: ClassFlags) -> Result<()> {
        let (name, descriptor) = (self.name, self.descriptor.descriptor());
        check_method_signature(name, descriptor)?;
        check_constructor_result(name, descriptor)?;
        if name == names::CLASS_INITIALIZER {
            let legal = if context.version.since_java(7) { descriptor == "()V" } else { descriptor.0.ends_with(b")V") };
            require!(legal, "Method \"{name}\" has illegal signature \"{descriptor}\"");
        } else {
            let is_constructor = name == names::CONSTRUCTOR;
            require!(!(is_constructor && holder.is_interface()), "Interface cannot have a method named <init>");
            let legal = self.flags.are_legal(is_constructor, holder, context.version);
            require!(legal, "Method {name} has illegal modifiers {:#X}", self.flags.bits());
        }
        let slots = self.argument_slots();
        require!(slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature");
        require!(self.code.is_none_or(|code| slots <= code.max_locals.into()), "Arguments can't fit into locals");
        Ok(())
    }
}
