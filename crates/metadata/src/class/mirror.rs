//! The layout of a class's *mirror*, which is its `java.lang.Class` object and has its static fields at the end, and
//! the modifiers that the mirror reports.

use classfile::{BasicType, ClassFlags};
use layout::{FieldLayout, OBJECT_ALIGNMENT};

use super::{Class, ClassKind};
use crate::{config, model};

/// The offset of the static fields in a mirror. It cannot come from the layout of `Class`, because `Class` itself and
/// its supertypes have static fields, which are placed before that layout is known.
pub(super) fn statics_offset() -> u32 {
    const ROOM_FOR_REFERENCES: u32 = 20;
    const ROOM_FOR_PRIMITIVES: u32 = 24;
    let model = model();
    (model.header_size() + ROOM_FOR_REFERENCES * model.reference_size() + ROOM_FOR_PRIMITIVES).next_multiple_of(8)
}

/// The instance size of `java.lang.Class`.
pub(super) fn size_before_statics(fields: &FieldLayout) -> u32 {
    assert!(fields.object_size() <= statics_offset(), "this JDK's java.lang.Class has more fields than were foreseen");
    statics_offset()
}

impl Class {
    /// The bytes of the class's mirror, and the number of static references in it.
    pub fn mirror_layout(&self) -> (u32, u32) {
        let statics = || self.fields().iter().filter(|field| field.flags.is_static());
        let end = statics().map(|field| field.offset + model().size_of(field.basic_type())).max();
        let size = end.unwrap_or(statics_offset()).next_multiple_of(OBJECT_ALIGNMENT as u32);
        (size, statics().filter(|field| field.basic_type() == BasicType::Reference).count() as u32)
    }

    /// The flags at the top of the class file.
    pub fn class_file_flags(&self) -> u16 {
        if self.is_array() { 0 } else { self.flags.bits() }
    }

    /// `Class.getModifiers`: a member class has those of its `InnerClasses` entry.
    pub fn modifiers(&self) -> u16 {
        let flags = match self.kind {
            ClassKind::Instance(file) => file.own_entry.map_or(self.flags, |entry| entry.flags(file.version)),
            ClassKind::Array { .. } => {
                let visibility = ClassFlags::PUBLIC | ClassFlags::PROTECTED | ClassFlags::PRIVATE;
                (self.flags - visibility) | (ClassFlags::from_bits_retain(self.element().modifiers()) & visibility)
            }
            ClassKind::Primitive(_) => self.flags,
        };
        if config().preview { flags.bits() } else { (flags - ClassFlags::IDENTITY).bits() }
    }
}
