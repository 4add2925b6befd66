//! The classes that no class file defines: primitive types and arrays (JVMS 5.3.3).

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use classfile::{BasicType, ClassFlags, Utf8};
use vmdata::{ClassHead, ObjectMap};

use super::define::Outline;
use super::{ArrayStorage, Class, ClassKind, ClassState, Definition};
use crate::exceptions::ILLEGAL_ARGUMENT;
use crate::{Result, Thread, known, vm};

const MAX_DIMENSIONS: usize = 255;

/// Indexed by `BasicType`.
static PRIMITIVES: [OnceLock<&'static Class>; BasicType::ALL.len()] = [const { OnceLock::new() }; BasicType::ALL.len()];

pub(super) fn create_primitives(thread: &Thread) -> Result<()> {
    for ty in BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()) {
        let outline = Outline {
            name: Utf8::new(ty.java_name()),
            kind: ClassKind::Primitive(ty),
            flags: ClassFlags::PUBLIC | ClassFlags::ABSTRACT | ClassFlags::FINAL,
            superclass: None,
            interfaces: Vec::new(),
            display_parent: None,
            is_primary: true,
            loader: vm().boot_loader(),
            loader_data: vm().boot_loader().loader_data,
            module: vm().modules.base(),
            object_map: ObjectMap::Instance { references: &[] },
        };
        let class = create(thread, outline)?;
        PRIMITIVES[ty as usize].get_or_init(|| class);
        if ty != BasicType::Void {
            class.array_class(thread)?;
        }
    }
    Ok(())
}

fn create(thread: &Thread, outline: Outline) -> Result<&'static Class> {
    let class = outline.loader_data.arena.put_with(|address| outline.into_class(address));
    if let Some(object) = class.superclass {
        class.share_dispatch_of(object);
    }
    class.state.store(ClassState::Initialized as u8, Ordering::Release);
    class.create_mirror(thread, &Definition::default())?;
    Ok(class)
}

impl Class {
    /// # Panics
    /// For `Reference`.
    pub fn primitive(ty: BasicType) -> &'static Class {
        PRIMITIVES[ty as usize].get().expect("a primitive type")
    }

    pub fn primitive_array(ty: BasicType) -> &'static Class {
        Self::primitive(ty).array_class_if_made().expect("a type that arrays can hold")
    }

    pub fn array_class_if_made(&self) -> Option<&'static Class> {
        self.array_class.get().copied()
    }

    /// This class, and the array classes over it that have been made.
    pub(super) fn with_its_array_classes(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.array_class_if_made())
    }

    /// The class of arrays of this one.
    pub fn array_class(&'static self, thread: &Thread) -> Result<&'static Class> {
        if let Some(array) = self.array_class_if_made() {
            return Ok(array);
        }
        let dimensions = self.name.as_bytes().iter().take_while(|&&byte| byte == b'[').count();
        if self.basic_type() == BasicType::Void || dimensions >= MAX_DIMENSIONS {
            return Err(thread.throw_without_message(&ILLEGAL_ARGUMENT));
        }
        thread.check_stack()?;
        let _kept = self.keep_alive(thread);
        crate::unloading::keep_spare(thread, self)?;
        let object = known::object::CLASS.loaded();
        // `String[]` follows `Object[]` in a display as `String` follows `Object`.
        let primary_parent = self.head.supers.iter().rfind(|entry| !entry.is_null() && **entry != self.address());
        let display_parent = match primary_parent {
            // SAFETY: a display holds classes.
            Some(&parent) => unsafe { Class::at(parent) }.array_class(thread)?,
            None => object,
        };
        let outline = Outline {
            name: Utf8(self.arena().copy_bytes(&[b"[", self.descriptor().as_slice()].concat())),
            kind: ClassKind::Array { component: self },
            flags: self.flags & ClassFlags::PUBLIC | ClassFlags::ABSTRACT | ClassFlags::FINAL | ClassFlags::IDENTITY,
            superclass: Some(object),
            interfaces: vec![known::cloneable::CLASS.load(thread)?, known::serializable::CLASS.load(thread)?],
            display_parent: Some(display_parent),
            is_primary: self.head.display_offset != ClassHead::NOT_IN_DISPLAY,
            loader: self.loader,
            loader_data: self.loader_data,
            module: self.module,
            object_map: ObjectMap::Array { element: self.basic_type() },
        };
        let array = create(thread, outline)?;
        let array = *self.array_class.get_or_init(|| array);
        // The compiler cannot make classes.
        array.flat_variant();
        Ok(array)
    }

    /// A subtype of this array class that no program can tell from it.
    pub(super) fn create_variant(&'static self, storage: ArrayStorage) -> &'static Class {
        let flat_map = storage.flat.map(|flat| ObjectMap::FlatArray(flat.layout.elements(&flat.class.cell_types())));
        let outline = Outline {
            name: self.name,
            kind: self.kind,
            flags: self.flags,
            superclass: self.superclass,
            interfaces: self.interfaces.to_vec(),
            display_parent: Some(self),
            is_primary: self.head.display_offset != ClassHead::NOT_IN_DISPLAY,
            loader: self.loader,
            loader_data: self.loader_data,
            module: self.module,
            object_map: flat_map.unwrap_or(self.head.object_map),
        };
        let variant = self.arena().put_with(|address| {
            let mut variant = outline.into_class(address);
            variant.mirror = self.mirror;
            variant.head.mirror = self.head.mirror;
            variant.head.initial_mark = variant.head.initial_mark.of_special_array();
            variant.storage.array = storage;
            variant.storage.owner = storage.flat.and_then(|flat| flat.layout.owner);
            variant
        });
        variant.share_dispatch_of(known::object::CLASS.loaded());
        variant.state.store(ClassState::Initialized as u8, Ordering::Release);
        variant
    }
}
