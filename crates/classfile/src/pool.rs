//! The constant pool (JVMS 4.4).
//!
//! In a parsed pool every index inside a constant names a constant of the right kind. An accessor therefore answers
//! `None` only when its own argument is out of range or names another kind. Entries stay in the file's bytes, and are decoded
//! on each access.

use crate::error::{Result, reject, require};
use crate::offsets::Offsets;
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

const UTF8: u8 = 1;
const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const LONG: u8 = 5;
const DOUBLE: u8 = 6;
const CLASS: u8 = 7;
const STRING: u8 = 8;
const FIELD: u8 = 9;
const METHOD: u8 = 10;
const INTERFACE_METHOD: u8 = 11;
const NAME_AND_TYPE: u8 = 12;
const METHOD_HANDLE: u8 = 15;
const METHOD_TYPE: u8 = 16;
const DYNAMIC: u8 = 17;
const INVOKE_DYNAMIC: u8 = 18;
const MODULE: u8 = 19;
const PACKAGE: u8 = 20;

#[derive(Clone, Debug, Default)]
pub struct ConstantPool<'a> {
    bytes: &'a [u8],
    /// Where in `bytes` each entry's tag is. That of an unusable entry lies past the end.
    offsets: Offsets,
}

impl<'a> ConstantPool<'a> {
    /// The file's `constant_pool_count`: one more than the highest index.
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() <= 1
    }

    /// The entries as the class file has them.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// All entries, from index zero.
    pub fn constants(&self) -> impl Iterator<Item = Constant<'a>> {
        (0..self.len() as u16).map(|index| self.get(index))
    }

    /// The bytes from an entry's tag on, or none.
    #[inline]
    fn entry(&self, index: u16) -> &'a [u8] {
        self.offsets.get(index.into()).and_then(|offset| self.bytes.get(offset..)).unwrap_or_default()
    }

    #[inline]
    pub fn get(&self, index: u16) -> Constant<'a> {
        self.decode(index).unwrap_or(Constant::Unusable)
    }

    #[inline]
    fn decode(&self, index: u16) -> Option<Constant<'a>> {
        let (&tag, body) = self.entry(index).split_first()?;
        let at = |offset: usize| Some(u16::from_be_bytes(*body.get(offset..)?.first_chunk()?));
        let member = |kind| Some(Constant::Member { kind, class: at(0)?, name_and_type: at(2)? });
        Some(match tag {
            UTF8 => Constant::Utf8(self.utf8(index)?),
            INTEGER => Constant::Integer(i32::from_be_bytes(*body.first_chunk()?)),
            FLOAT => Constant::Float(f32::from_be_bytes(*body.first_chunk()?)),
            LONG => Constant::Long(i64::from_be_bytes(*body.first_chunk()?)),
            DOUBLE => Constant::Double(f64::from_be_bytes(*body.first_chunk()?)),
            CLASS => Constant::Class { name: at(0)? },
            STRING => Constant::String { text: at(0)? },
            FIELD => member(MemberKind::Field)?,
            METHOD => member(MemberKind::Method)?,
            INTERFACE_METHOD => member(MemberKind::InterfaceMethod)?,
            NAME_AND_TYPE => Constant::NameAndType { name: at(0)?, descriptor: at(2)? },
            METHOD_HANDLE => Constant::MethodHandle { kind: ReferenceKind::from_u8(*body.first()?)?, member: at(1)? },
            METHOD_TYPE => Constant::MethodType { descriptor: at(0)? },
            DYNAMIC => Constant::Dynamic { bootstrap: at(0)?, name_and_type: at(2)? },
            INVOKE_DYNAMIC => Constant::InvokeDynamic { bootstrap: at(0)?, name_and_type: at(2)? },
            _ => return None,
        })
    }

    #[inline]
    pub fn utf8(&self, index: u16) -> Option<Utf8<'a>> {
        let &[UTF8, high, low, ref rest @ ..] = self.entry(index) else { return None };
        rest.get(..u16::from_be_bytes([high, low]).into()).map(Utf8)
    }

    #[inline]
    pub fn class_name(&self, index: u16) -> Option<Utf8<'a>> {
        let &[CLASS, high, low, ..] = self.entry(index) else { return None };
        self.utf8(u16::from_be_bytes([high, low]))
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
        let bytes = reader.0;
        let mut offsets = Offsets::new(count, bytes.len());
        let mut has_module_constants = false;
        let mut indexes = 1..count;
        while let Some(index) = indexes.next() {
            offsets.set(index, bytes.len() - reader.0.len());
            if let Some(length) = reader.0.first_chunk().and_then(|&start| length_if_common(start)) {
                reader.bytes(length)?;
                continue;
            }
            let tag = reader.u8()?;
            let length = match tag {
                // The file ends within the entry.
                _ if length_if_common([tag, 0, 0]).is_some() => 2,
                LONG | DOUBLE => {
                    require!(indexes.next().is_some(), "Invalid constant pool entry {index}");
                    8
                }
                METHOD_HANDLE if version.since_java(7) => {
                    let is_known = ReferenceKind::from_u8(reader.u8()?).is_some();
                    require!(is_known, "Bad method handle kind at constant pool index {index}");
                    2
                }
                METHOD_TYPE if version.since_java(7) => 2,
                DYNAMIC if version.since_java(11) => 4,
                INVOKE_DYNAMIC if version.since_java(7) => 4,
                METHOD_HANDLE..=INVOKE_DYNAMIC => reject!("Class file version does not support constant tag {tag}"),
                MODULE | PACKAGE if version.since_java(9) => {
                    has_module_constants = true;
                    2
                }
                _ => reject!("Unknown constant tag {tag}"),
            };
            reader.bytes(length)?;
        }
        Ok((Self { bytes: &bytes[..bytes.len() - reader.0.len()], offsets }, has_module_constants))
    }

    /// Where a constant's tag lies, counted from that of the first.
    pub(crate) fn offset_of(&self, index: u16) -> usize {
        self.offsets.get(index.into()).expect("an index of the pool")
    }

    /// Checks that each index inside a constant names the right kind of constant.
    pub(crate) fn check_links(&self, version: Version) -> Result<()> {
        let is_name_and_type = |index| matches!(self.get(index), Constant::NameAndType { .. });
        for (index, constant) in self.constants().enumerate() {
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
        for (index, constant) in self.constants().enumerate() {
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

/// The bytes of the entry that starts so, if it is of a kind that needs no more attention. Kinds come in no order that the CPU
/// could predict, so it does not branch on them.
#[inline]
fn length_if_common([tag, high, low]: [u8; 3]) -> Option<usize> {
    const FIXED_BYTES: [u8; 256] = {
        let (mut table, mut tag) = ([0; 256], 0);
        while tag <= NAME_AND_TYPE {
            table[tag as usize] = match tag {
                UTF8 | CLASS | STRING => 3,
                INTEGER | FLOAT | FIELD | METHOD | INTERFACE_METHOD | NAME_AND_TYPE => 5,
                _ => 0,
            };
            tag += 1;
        }
        table
    };
    let text_bytes = std::hint::select_unpredictable(tag == UTF8, u16::from_be_bytes([high, low]), 0);
    Some(usize::from(FIXED_BYTES[usize::from(tag)]) + usize::from(text_bytes)).filter(|&length| length != 0)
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
