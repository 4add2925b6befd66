//! The walk over a list of attributes, and the context that every part of the parser shares.

use crate::error::{Result, reject, require};
use crate::reader::{Reader, Table};
use crate::{Annotations, ConstantPool, Utf8, Version};

/// Declares the attributes that the VM reads, each with the first Java release whose files can have it.
macro_rules! attributes {
    ($($name:ident since $release:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Attribute { $($name,)+ }

        impl Attribute {
            #[inline]
            fn recognize(name: Utf8, version: Version) -> Option<Self> {
                $(if name == stringify!($name) {
                    return version.since_java($release).then_some(Self::$name);
                })+
                None
            }
        }
    };
}

attributes! {
    Code since 1,
    LineNumberTable since 1,
    LocalVariableTable since 1,
    StackMapTable since 6,
    LocalVariableTypeTable since 5,
    Signature since 5,
    Exceptions since 1,
    ConstantValue since 1,
    RuntimeVisibleAnnotations since 5,
    RuntimeVisibleParameterAnnotations since 5,
    RuntimeVisibleTypeAnnotations since 5,
    AnnotationDefault since 5,
    MethodParameters since 1,
    Synthetic since 1,
    Deprecated since 1,
    SourceFile since 1,
    SourceDebugExtension since 1,
    InnerClasses since 1,
    EnclosingMethod since 5,
    BootstrapMethods since 7,
    NestHost since 11,
    NestMembers since 11,
    Record since 16,
    PermittedSubclasses since 17,
    LoadableDescriptors since 28,
}

impl Attribute {
    fn may_repeat(self) -> bool {
        use Attribute::*;
        matches!(self, LineNumberTable | LocalVariableTable | LocalVariableTypeTable | Synthetic | Deprecated)
    }
}

/// The attributes that classes, fields, methods and record components all may have.
#[derive(Default)]
pub(crate) struct CommonAttributes<'a> {
    pub signature: Option<Utf8<'a>>,
    pub annotations: Annotations<'a>,
    pub synthetic: bool,
}

pub(crate) struct Context<'a, 'p> {
    pub pool: &'p ConstantPool<'a>,
    pub version: Version,
    pub trusted: bool,
}

impl<'a> Context<'a, '_> {
    #[inline]
    pub fn utf8(&self, index: u16, what: &str) -> Result<Utf8<'a>> {
        let Some(text) = self.pool.utf8(index) else { reject!("Invalid constant pool index {index} for {what}") };
        Ok(text)
    }

    #[inline]
    pub fn class_name(&self, index: u16, what: &str) -> Result<Utf8<'a>> {
        let Some(name) = self.pool.class_name(index) else { reject!("Invalid constant pool index {index} for {what}") };
        Ok(name)
    }

    /// A counted table of `Class` indexes.
    pub fn classes(&self, reader: &mut Reader<'a>, what: &str) -> Result<Table<'a, u16>> {
        let classes = reader.table()?;
        classes.iter().try_for_each(|index| self.class_name(index, what).map(drop))?;
        Ok(classes)
    }

    /// Passes the body of each known attribute to `read`, which says whether it belongs here. One that does must be
    /// read to its end, and most may appear only once.
    #[inline]
    pub fn attributes(
        &self,
        reader: &mut Reader<'a>,
        mut read: impl FnMut(Attribute, &mut Reader<'a>) -> Result<bool>,
    ) -> Result<()> {
        let mut seen = 0u32;
        for _ in 0..reader.u16()? {
            let name = self.utf8(reader.u16()?, "attribute name")?;
            let length = reader.u32()?;
            let mut body = Reader(reader.bytes(length as usize)?);
            let Some(attribute) = Attribute::recognize(name, self.version) else { continue };
            if read(attribute, &mut body)? {
                require!(body.0.is_empty(), "Wrong {name} attribute length {length}");
                require!(seen & 1 << attribute as u32 == 0 || attribute.may_repeat(), "Multiple '{name}' attributes");
                seen |= 1 << attribute as u32;
            }
        }
        Ok(())
    }

    /// Like [`Self::attributes`], but reads the common ones itself.
    #[inline]
    pub fn declaration_attributes(
        &self,
        reader: &mut Reader<'a>,
        mut read: impl FnMut(Attribute, &mut Reader<'a>) -> Result<bool>,
    ) -> Result<CommonAttributes<'a>> {
        let mut common = CommonAttributes::default();
        self.attributes(reader, |attribute, body| {
            match attribute {
                Attribute::Signature => common.signature = Some(self.utf8(body.u16()?, "Signature attribute")?),
                Attribute::RuntimeVisibleAnnotations => common.annotations.visible = Some(body.rest()),
                Attribute::RuntimeVisibleTypeAnnotations => common.annotations.visible_type = Some(body.rest()),
                Attribute::Synthetic => common.synthetic = true,
                Attribute::Deprecated => {}
                _ => return read(attribute, body),
            }
            Ok(true)
        })?;
        Ok(common)
    }
}

/// An item that appears twice, if there is one.
pub(crate) fn find_duplicate<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}
