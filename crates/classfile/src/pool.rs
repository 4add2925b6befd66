//! The constant pool (JVMS 4.4).
//!
//! In a parsed pool every index inside a constant names a constant of the right kind. An accessor therefore answers
//! `None` only when its own argument is out of range or names another kind.

use crate::error::{Result, reject, require};
use crate::reader::Reader;
use crate::{FieldType, MethodDescriptor, Utf8, Version, names};

/// An entry of the pool. Each `u16` is the index of another entry, but `bootstrap` indexes `BootstrapMethods`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant<'a> {
    /// Index zero, the entry after a `Long` or `Double`, or an index out of range.
    Unusable,
    Utf8(Utf8<'a>),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class {
        name: u16,
    },
    String {
        text: u16,
    },
    Member {
        kind: MemberKind,
        class: u16,
        name_and_type: u16,
    },
    NameAndType {
        name: u16,
        descriptor: u16,
    },
    MethodHandle {
        kind: ReferenceKind,
        member: u16,
    },
    MethodType {
        descriptor: u16,
    },
    Dynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
}

impl Constant<'_> {
    /// Whether `ldc` or a bootstrap argument may name this constant.
    pub fn is_loadable(self) -> bool {
        !matches!(
            self,
            Self::Unusable
                | Self::Utf8(_)
                | Self::Member { .. }
                | Self::NameAndType { .. }
                | Self::InvokeDynamic { .. }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemberKind {
    Field,
    Method,
    InterfaceMethod,
}

/// What a method handle does with its member (JVMS 5.4.3.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    pub fn from_u8(kind: u8) -> Option<Self> {
        use ReferenceKind::*;
        let fields = [GetField, GetStatic, PutField, PutStatic];
        let methods = [InvokeVirtual, InvokeStatic, InvokeSpecial, NewInvokeSpecial, InvokeInterface];
        fields.into_iter().chain(methods).find(|&candidate| candidate as u8 == kind)
    }

    pub fn is_field_access(self) -> bool {
        self as u8 <= Self::PutStatic as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameAndType<'a> {
    pub name: Utf8<'a>,
    pub descriptor: Utf8<'a>,
}

/// A reference to a field or a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemberRef<'a> {
    pub kind: MemberKind,
    pub class_index: u16,
    pub class: Utf8<'a>,
    pub name: Utf8<'a>,
    pub descriptor: Utf8<'a>,
}

/// A dynamic constant or call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DynamicRef<'a> {
    /// An index into the class's bootstrap methods.
    pub bootstrap: u16,
    pub name: Utf8<'a>,
    pub descriptor: Utf8<'a>,
}

#[derive(Clone, Debug, Default)]
pub struct ConstantPool<'a>(Vec<Constant<'a>>);

impl<'a> ConstantPool<'a> {
    /// The file's `constant_pool_count`: one more than the highest index.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() <= 1
    }

    /// All entries, from index zero.
    pub fn constants(&self) -> &[Constant<'a>] {
        &self.0
    }

    #[inline]
    pub fn get(&self, index: u16) -> Constant<'a> {
        self.0.get(usize::from(index)).copied().unwrap_or(Constant::Unusable)
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> Option<Utf8<'a>> {
        let Constant::Utf8(text) = self.get(index) else { return None };
        Some(text)
    }

    #[inline]
    pub fn class_name(&self, index: u16) -> Option<Utf8<'a>> {
        let Constant::Class { name } = self.get(index) else { return None };
        self.utf8(name)
    }

    pub fn string(&self, index: u16) -> Option<Utf8<'a>> {
        let Constant::String { text } = self.get(index) else { return None };
        self.utf8(text)
    }

    #[inline]
    pub fn name_and_type(&self, index: u16) -> Option<NameAndType<'a>> {
        let Constant::NameAndType { name, descriptor } = self.get(index) else { return None };
        Some(NameAndType { name: self.utf8(name)?, descriptor: self.utf8(descriptor)? })
    }

    pub fn member_ref(&self, index: u16) -> Option<MemberRef<'a>> {
        let Constant::Member { kind, class, name_and_type } = self.get(index) else { return None };
        let NameAndType { name, descriptor } = self.name_and_type(name_and_type)?;
        Some(MemberRef { kind, class_index: class, class: self.class_name(class)?, name, descriptor })
    }

    pub fn method_handle(&self, index: u16) -> Option<(ReferenceKind, MemberRef<'a>)> {
        let Constant::MethodHandle { kind, member } = self.get(index) else { return None };
        Some((kind, self.member_ref(member)?))
    }

    pub fn method_type(&self, index: u16) -> Option<MethodDescriptor<'a>> {
        let Constant::MethodType { descriptor } = self.get(index) else { return None };
        self.utf8(descriptor).map(MethodDescriptor::new)
    }

    /// A `Dynamic` or `InvokeDynamic` constant.
    pub fn dynamic(&self, index: u16) -> Option<DynamicRef<'a>> {
        let (Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type }) =
            self.get(index)
        else {
            return None;
        };
        let NameAndType { name, descriptor } = self.name_and_type(name_and_type)?;
        Some(DynamicRef { bootstrap, name, descriptor })
    }

    /// The descriptor of a member reference, a dynamic constant or a dynamic call site.
    pub fn descriptor(&self, index: u16) -> Option<Utf8<'a>> {
        match self.get(index) {
            Constant::Member { name_and_type, .. }
            | Constant::Dynamic { name_and_type, .. }
            | Constant::InvokeDynamic { name_and_type, .. } => Some(self.name_and_type(name_and_type)?.descriptor),
            _ => None,
        }
    }

    /// The type of the value that `ldc` pushes for this index.
    pub fn loadable_type(&self, index: u16) -> Option<crate::BasicType> {
        use crate::BasicType::*;
        match self.get(index) {
            Constant::Integer(_) => Some(Int),
            Constant::Float(_) => Some(Float),
            Constant::Long(_) => Some(Long),
            Constant::Double(_) => Some(Double),
            Constant::Dynamic { .. } => Some(FieldType::new(self.descriptor(index)?).basic_type()),
            other => other.is_loadable().then_some(Reference),
        }
    }

    /// Reads the entries without looking at what they refer to. Also says whether any belongs to a module.
    pub(crate) fn read(reader: &mut Reader<'a>, version: Version) -> Result<(Self, bool)> {
        let count = usize::from(reader.u16()?);
        require!(count > 0, "Illegal constant pool size 0");
        let mut constants = Vec::with_capacity(count.min(reader.0.len()));
        let mut has_module_constants = false;
        constants.push(Constant::Unusable);
        while constants.len() < count {
            let tag = reader.u8()?;
            let mut member = |kind| Ok(Constant::Member { kind, class: reader.u16()?, name_and_type: reader.u16()? });
            let constant = match tag {
                1 => {
                    let length = reader.u16()?;
                    Constant::Utf8(Utf8(reader.bytes(length.into())?))
                }
                3 => Constant::Integer(i32::from_be_bytes(reader.array()?)),
                4 => Constant::Float(f32::from_be_bytes(reader.array()?)),
                5 => Constant::Long(i64::from_be_bytes(reader.array()?)),
                6 => Constant::Double(f64::from_be_bytes(reader.array()?)),
                7 => Constant::Class { name: reader.u16()? },
                8 => Constant::String { text: reader.u16()? },
                9 => member(MemberKind::Field)?,
                10 => member(MemberKind::Method)?,
                11 => member(MemberKind::InterfaceMethod)?,
                12 => Constant::NameAndType { name: reader.u16()?, descriptor: reader.u16()? },
                15 if version.since_java(7) => {
                    let Some(kind) = ReferenceKind::from_u8(reader.u8()?) else {
                        reject!("Bad method handle kind at constant pool index {}", constants.len())
                    };
                    Constant::MethodHandle { kind, member: reader.u16()? }
                }
                16 if version.since_java(7) => Constant::MethodType { descriptor: reader.u16()? },
                17 if version.since_java(11) => {
                    Constant::Dynamic { bootstrap: reader.u16()?, name_and_type: reader.u16()? }
                }
                18 if version.since_java(7) => {
                    Constant::InvokeDynamic { bootstrap: reader.u16()?, name_and_type: reader.u16()? }
                }
                15..=18 => reject!("Class file version does not support constant tag {tag}"),
                19 | 20 if version.since_java(9) => {
                    reader.u16()?;
                    has_module_constants = true;
                    Constant::Unusable
                }
                _ => reject!("Unknown constant tag {tag}"),
            };
            constants.push(constant);
            if matches!(constant, Constant::Long(_) | Constant::Double(_)) {
                require!(constants.len() < count, "Invalid constant pool entry {}", constants.len() - 1);
                constants.push(Constant::Unusable);
            }
        }
        Ok((Self(constants), has_module_constants))
    }

    /// Checks that each index inside a constant names the right kind of constant.
    pub(crate) fn check_links(&self, version: Version) -> Result<()> {
        let is_name_and_type = |index| matches!(self.get(index), Constant::NameAndType { .. });
        for (index, &constant) in self.0.iter().enumerate() {
            let linked = match constant {
                Constant::Class { name: text }
                | Constant::String { text }
                | Constant::MethodType { descriptor: text } => self.utf8(text).is_some(),
                Constant::Member { class, name_and_type, .. } => {
                    matches!(self.get(class), Constant::Class { .. }) && is_name_and_type(name_and_type)
                }
                Constant::NameAndType { .. } => self.name_and_type(index as u16).is_some(),
                Constant::Dynamic { name_and_type, .. } | Constant::InvokeDynamic { name_and_type, .. } => {
                    is_name_and_type(name_and_type)
                }
                Constant::MethodHandle { kind, member } => {
                    self.member_ref(member).is_some_and(|member| handle_fits(kind, member, version))
                }
                _ => true,
            };
            require!(linked, "Invalid constant pool index in entry {index}");
        }
        Ok(())
    }

    /// Checks the grammar of all text. Requires checked links.
    pub(crate) fn check_text(&self, version: Version) -> Result<()> {
        let text = |index| self.utf8(index).unwrap_or_default();
        for (index, &constant) in self.0.iter().enumerate() {
            match constant {
                Constant::Utf8(text) => {
                    require!(text.is_valid(!version.since_java(4)), "Illegal UTF8 string in constant pool");
                }
                Constant::Class { name } => {
                    require!(names::is_class_or_array_name(text(name)), "Illegal class name \"{}\"", text(name));
                }
                Constant::NameAndType { name, descriptor } if text(descriptor).starts_with("(") => {
                    check_method_signature(text(name), text(descriptor))?;
                }
                Constant::NameAndType { name, descriptor } => check_field_signature(text(name), text(descriptor))?,
                Constant::MethodType { descriptor } => {
                    let descriptor = text(descriptor);
                    require!(MethodDescriptor::parse(descriptor).is_some(), "Illegal method type \"{descriptor}\"");
                }
                Constant::Member { name_and_type, .. }
                | Constant::Dynamic { name_and_type, .. }
                | Constant::InvokeDynamic { name_and_type, .. } => {
                    let Some(NameAndType { name, descriptor }) = self.name_and_type(name_and_type) else { continue };
                    let is_field =
                        matches!(constant, Constant::Member { kind: MemberKind::Field, .. } | Constant::Dynamic { .. });
                    let what = if is_field { "Field" } else { "Method" };
                    require!(
                        descriptor.starts_with("(") != is_field,
                        "{what} \"{name}\" has illegal signature \"{descriptor}\""
                    );
                    if let Constant::Member { kind: MemberKind::Method, .. } = constant {
                        require!(name != names::CLASS_INITIALIZER, "Bad method name at constant pool index {index}");
                        check_constructor_result(name, descriptor)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn handle_fits(kind: ReferenceKind, member: MemberRef, version: Version) -> bool {
    use ReferenceKind::*;
    let kind_fits = match member.kind {
        MemberKind::Field => return kind.is_field_access(),
        MemberKind::Method => matches!(kind, InvokeVirtual | InvokeStatic | InvokeSpecial | NewInvokeSpecial),
        MemberKind::InterfaceMethod => {
            kind == InvokeInterface || (matches!(kind, InvokeStatic | InvokeSpecial) && version.since_java(8))
        }
    };
    kind_fits && (kind == NewInvokeSpecial) == (member.name == names::CONSTRUCTOR)
}

pub(crate) fn check_field_signature(name: Utf8, descriptor: Utf8) -> Result<()> {
    require!(names::is_field_name(name), "Illegal field name \"{name}\"");
    require!(FieldType::parse(descriptor).is_some(), "Field \"{name}\" has illegal signature \"{descriptor}\"");
    Ok(())
}

pub(crate) fn check_method_signature(name: Utf8, descriptor: Utf8) -> Result<()> {
    require!(names::is_method_name(name), "Illegal method name \"{name}\"");
    require!(MethodDescriptor::parse(descriptor).is_some(), "Method \"{name}\" has illegal signature \"{descriptor}\"");
    Ok(())
}

pub(crate) fn check_constructor_result(name: Utf8, descriptor: Utf8) -> Result<()> {
    require!(
        name != names::CONSTRUCTOR || descriptor.0.ends_with(b")V"),
        "Method \"{name}\" has illegal signature \"{descriptor}\""
    );
    Ok(())
}
