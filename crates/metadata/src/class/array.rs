//! The classes that no class file defines: primitive types and arrays (JVMS 5.3.3).

use classfile::{BasicType, ClassFlags, FieldType, Utf8};
use vmdata::{ClassHead, LowAddress, ObjectMap};

use super::creation::Outline;
use super::{ArrayStorage, Class, ClassKind, ClassState, Module, boot_loader, registry};
use crate::id::extend;

impl Class {
    /// The class that a descriptor names, if `find` has its element and the array classes have been made.
    pub fn find_type<'a>(ty: FieldType, find: impl FnOnce(Utf8) -> Option<&'a Class>) -> Option<&'a Class> {
        let element = ty.element().class_name().map_or_else(|| Some(Class::primitive(ty.element().basic_type())), find);
        (0..ty.dimensions()).try_fold(element?, |class, _| class.array_class_if_made())
    }

    /// # Panics
    /// For `Reference`.
    pub fn primitive(ty: BasicType) -> &'static Class {
        registry().primitives[ty as usize].get().expect("a primitive type")
    }

    pub fn primitive_array(ty: BasicType) -> &'static Class {
        Self::primitive(ty).array_class_if_made().expect("a type that arrays can hold")
    }

    pub fn array_class_if_made(&self) -> Option<&Class> {
        self.array_class.get()
    }

    /// This class, and the array classes over it that have been made.
    pub fn with_its_array_classes(&self) -> impl Iterator<Item = &Class> {
        std::iter::successors(Some(self), |class| class.array_class_if_made())
    }

    /// Makes the class of a primitive type, once. It has no mirror yet.
    pub fn new_primitive(ty: BasicType) -> &'static Class {
        registry().primitives[ty as usize].get_or_init(|| {
            create(Outline {
                name: Utf8::new(ty.java_name()),
                kind: ClassKind::Primitive(ty),
                flags: ClassFlags::PUBLIC | ClassFlags::ABSTRACT | ClassFlags::FINAL,
                superclass: None,
                interfaces: Vec::new(),
                display_parent: None,
                is_primary: true,
                loader: boot_loader(),
                loader_data: boot_loader().loader_data,
                module: Module::base(),
                object_map: ObjectMap::Instance { references: &[] },
            })
        })
    }

    /// The nearest proper supertype in the class's display. That of `String[]` is `Object[]`, as that of `String` is
    /// `Object`.
    pub fn primary_parent(&self) -> Option<&Class> {
        let parent = self.head.supers.iter().rfind(|entry| !entry.is_null() && **entry != self.address())?;
        // SAFETY: a display holds supertypes, which outlive their subtypes.
        Some(unsafe { Class::at(*parent) })
    }

    /// Makes the class of arrays of this one, and has `complete` give it a mirror. If threads race, all get the class
    /// that was completed first. The array class of the [primary parent](Self::primary_parent) must exist.
    pub fn make_array_class<E>(
        &self,
        object: &'static Class,
        interfaces: [&'static Class; 2],
        complete: impl FnOnce(&Class) -> Result<(), E>,
    ) -> Result<&Class, E> {
        let array_of = |parent| Class::array_class_if_made(parent).expect("the parent's array class is made first");
        let array = create(Outline {
            name: Utf8(self.arena().copy_bytes(&[b"[", self.descriptor().as_slice()].concat())),
            // SAFETY: the two classes lie in one arena.
            kind: ClassKind::Array { component: unsafe { extend(self) } },
            flags: self.flags & ClassFlags::PUBLIC | ClassFlags::ABSTRACT | ClassFlags::FINAL | ClassFlags::IDENTITY,
            superclass: Some(object),
            interfaces: interfaces.into(),
            display_parent: Some(self.primary_parent().map_or(object, array_of)),
            is_primary: self.head.display_offset != ClassHead::NOT_IN_DISPLAY,
            loader: self.loader,
            loader_data: self.loader_data,
            module: self.module,
            object_map: ObjectMap::Array { element: self.basic_type() },
        });
        complete(array)?;
        let array = self.array_class.get_or_init(|| array);
        // The compiler cannot make classes, so the flat variant is made in advance.
        array.flat_variant();
        Ok(array)
    }

    /// Makes the [variant](super::flat) of this array class for a storage: a subtype that no program can tell from it.
    pub(super) fn create_variant(&self, storage: ArrayStorage<'static>) -> &'static Class {
        let flat_map = storage.flat.map(|flat| ObjectMap::FlatArray(flat.layout.elements(&flat.class.cell_types())));
        // A generic variant is unloaded with its value class.
        let keeper = storage.flat.map(|flat| flat.class).filter(|&class| Some(class) != self.component());
        let loader_data = keeper.map_or(self.loader_data, |class| class.loader_data);
        let outline = Outline {
            name: self.name,
            kind: self.kind,
            flags: self.flags,
            superclass: self.superclass,
            interfaces: self.interfaces.to_vec(),
            display_parent: Some(self),
            is_primary: self.head.display_offset != ClassHead::NOT_IN_DISPLAY,
            loader: self.loader,
            loader_data,
            module: self.module,
            object_map: flat_map.unwrap_or(self.head.object_map),
        };
        let variant = loader_data.arena.put_with(|address| {
            let mut variant = outline.into_class(address);
            variant.mirror = self.mirror;
            variant.head.mirror = self.head.mirror;
            variant.head.initial_mark = variant.head.initial_mark.of_special_array();
            if let Some(keeper) = keeper {
                let view = variant.head.view(0, keeper.head.mirror, variant.head.object_map);
                variant.head.special_view = LowAddress::of(loader_data.arena.put(view));
            }
            variant.storage.array = storage;
            variant.storage.owner = storage.flat.and_then(|flat| flat.layout.owner);
            variant
        });
        variant.share_dispatch_of(self.superclass.expect("arrays extend Object"));
        variant.set_state(ClassState::Initialized);
        variant
    }
}

fn create(outline: Outline) -> &'static Class {
    let class = outline.loader_data.arena.put_with(|address| outline.into_class(address));
    if let Some(object) = class.superclass {
        class.share_dispatch_of(object);
    }
    class.set_state(ClassState::Initialized);
    class
}
