//! Mirrors: the `java.lang.Class` of each class, with the class's static fields at its end.
//!
//! A class gets its mirror before anyone can see it, but for the few that load before `java.lang.Class` has.

use classfile::{BasicType, ClassFlags};
use layout::{FieldLayout, OBJECT_ALIGNMENT};
use vmdata::LowAddress;

use super::{Class, ClassKind, Definition};
use crate::{Object, Result, Root, Thread, known, vm};

/// Where static fields start. It is fixed beforehand because `Class` itself, and its supertypes, have static fields.
pub(super) fn statics_offset() -> u32 {
    const ROOM_FOR_REFERENCES: u32 = 20;
    const ROOM_FOR_PRIMITIVES: u32 = 24;
    let model = vm().model;
    (model.header_size() + ROOM_FOR_REFERENCES * model.reference_size() + ROOM_FOR_PRIMITIVES).next_multiple_of(8)
}

/// The instance size of `java.lang.Class`.
pub(super) fn size_before_statics(fields: &FieldLayout) -> u32 {
    assert!(fields.object_size() <= statics_offset(), "this JDK's java.lang.Class has more fields than were foreseen");
    statics_offset()
}

/// Loads what every object needs: `Object`, `Class`, `String`, and the primitive types with their arrays.
pub(crate) fn bootstrap(thread: &Thread) {
    let load = || {
        known::class::CLASS.load(thread)?;
        for class in vm().boot_loader().loaded_classes() {
            class.create_mirror(thread, &Definition::default())?;
        }
        known::object::CLASS.loaded().link(thread)?;
        super::array::create_primitives(thread)?;
        for class in
            [&known::string::CLASS, &known::class_loader::CLASS, &known::module::CLASS, &known::throwable::CLASS]
        {
            class.load(thread)?.link(thread)?;
        }
        known::class::CLASS.loaded().link(thread)
    };
    load().expect("the JDK's core classes load");
}

impl Class {
    #[inline]
    pub fn mirror(&self, thread: &Thread) -> Object {
        self.mirror.get(thread).expect("a loaded class has a mirror")
    }

    pub fn mirror_root(&self) -> Root {
        self.mirror
    }

    #[inline]
    pub fn of_mirror(mirror: &Object) -> &'static Class {
        let address = LowAddress(mirror.get::<i32>(&known::class::VM_CLASS).cast_unsigned());
        assert!(!address.is_null(), "a java.lang.Class that the VM did not make");
        // SAFETY: the hidden field holds what `create_mirror` stored.
        unsafe { Class::at(address) }
    }

    pub(super) fn create_mirror(&'static self, thread: &Thread, definition: &Definition) -> Result<()> {
        if known::class::CLASS.if_loaded().is_none() {
            return Ok(());
        }
        let statics = || self.fields().iter().filter(|field| field.flags.is_static());
        let end = statics().map(|field| field.offset + vm().model.size_of(field.basic_type())).max();
        let size = end.unwrap_or(statics_offset()).next_multiple_of(OBJECT_ALIGNMENT as u32);
        let references = statics().filter(|field| field.basic_type() == BasicType::Reference).count();
        let mirror = Object::new_mirror(thread, size, references as u32)?;

        mirror.set(&known::class::VM_CLASS, self.address().0.cast_signed());
        mirror.set(&known::class::MODIFIERS, self.modifiers());
        mirror.set_boolean(&known::class::PRIMITIVE, self.is_primitive());
        if let Some(field) = known::class::CLASS_FILE_FLAGS.find() {
            mirror.set(field, self.class_file_flags());
        }
        mirror.set_reference(&known::class::LOADER, self.loader.object(thread).as_ref());
        mirror.set_reference(&known::class::MODULE, self.module.object(thread).as_ref());
        mirror.set_reference(&known::class::PROTECTION_DOMAIN, definition.protection_domain);
        mirror.set_reference(&known::class::CLASS_DATA, definition.class_data);
        mirror
            .set_reference(&known::class::COMPONENT_TYPE, self.component().map(|class| class.mirror(thread)).as_ref());
        self.mirror.set(Some(&mirror));
        Ok(())
    }

    /// The flags at the top of the class file.
    pub fn class_file_flags(&self) -> u16 {
        if self.is_array() { 0 } else { self.flags.bits() }
    }

    /// `Class.getModifiers`: a member class has those of its `InnerClasses` entry.
    pub fn modifiers(&'static self) -> u16 {
        let flags = match self.kind {
            ClassKind::Instance(file) => {
                let own_entry =
                    file.inner_classes.iter().find(|entry| file.pool.class_name(entry.inner) == Some(file.name));
                own_entry.map_or(self.flags, |entry| entry.flags(file.version))
            }
            ClassKind::Array { .. } => {
                let visibility = ClassFlags::PUBLIC | ClassFlags::PROTECTED | ClassFlags::PRIVATE;
                (self.flags - visibility) | (ClassFlags::from_bits_retain(self.element().modifiers()) & visibility)
            }
            ClassKind::Primitive(_) => self.flags,
        };
        if vm().config.preview { flags.bits() } else { (flags - ClassFlags::IDENTITY).bits() }
    }
}
