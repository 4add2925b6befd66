//! The links between metadata and the Java objects that stand for it: mirrors, `ClassLoader`s and `Module`s.
//!
//! Such an object keeps its metadata alive, so a reference that is found through a handle borrows that handle.

use std::ops::Deref;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use easy_ext::ext;
use metadata::{Class, ClassLoaderData, Id, Loader, Module, RootSlot, boot_loader, known};
use vmdata::LowAddress;

use crate::mutator;
use crate::object::Object;
use crate::roots::SlotAccess;
use crate::thread::Thread;

/// A class, a method or a field, with a handle that keeps it alive.
pub struct Kept<T> {
    item: Id<T>,
    /// `None` for a class that is never unloaded.
    object: Option<Object>,
}

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the item lives as long as that object.
        unsafe { self.item.get(&self.object) }
    }
}

impl<T> Kept<T> {
    /// Keeps the metadata that `find` reaches from an object, such as the class of a mirror.
    pub fn through(object: Object, find: impl FnOnce(&Object) -> &T) -> Self {
        Self { item: Id::of(find(&object)), object: Some(object) }
    }

    /// Keeps the metadata that `find` reaches from this item, with the same handle.
    pub fn map<U>(self, find: impl FnOnce(&T) -> &U) -> Kept<U> {
        Kept { item: Id::of(find(&self)), object: self.object }
    }
}

/// A class's `java.lang.Class`.
#[ext(ClassMirror)]
pub impl Class {
    #[inline]
    fn mirror(&self, thread: &Thread) -> Object {
        self.mirror_slot().get(thread).expect("a loaded class has a mirror")
    }

    #[inline]
    fn of_mirror(mirror: &Object) -> &Class {
        let address = LowAddress(mirror.get::<i32>(&known::class::VM_CLASS).cast_unsigned());
        assert!(!address.is_null(), "a java.lang.Class that the VM did not make");
        // SAFETY: the hidden field holds what `Object::new_mirror` stored, and a mirror keeps its class alive.
        unsafe { Class::at(address) }
    }

    /// Keeps the class alive by a handle, so that it can outlive whatever it is borrowed from.
    #[inline]
    fn keep_alive(&self, thread: &Thread) -> Kept<Class> {
        let data = self.loader_data();
        // A class without a mirror yet is still being defined, in data that has a holder or is unfinished.
        let keeper = || self.keeper_slot().get(thread).or_else(|| data.holder()?.get(thread));
        let object = (!data.is_permanent()).then(|| keeper().expect("a hidden class has its mirror before it is used"));
        Kept { item: Id::of(self), object }
    }
}

/// What a class loader's data keeps alive.
#[ext(LoaderRoots)]
pub impl ClassLoaderData {
    /// A slot that keeps its object alive for as long as this data is.
    fn root(&self, object: Option<&Object>) -> &RootSlot {
        let slot = self.new_slot();
        object.inspect(|object| slot.fill(object));
        slot
    }

    /// Keeps a class alive for as long as this data is.
    fn depend_on<'a>(&'a self, thread: &Thread, class: &Class) -> &'a Class {
        if class.loader_data() != self && !class.loader_data().is_permanent() {
            self.root(Some(&class.mirror(thread)));
        }
        // SAFETY: it is permanent, or is this data's, or has just got a root here.
        unsafe { Id::of(class).get(self) }
    }
}

/// A loader's `java.lang.ClassLoader`.
#[ext(LoaderObject)]
pub impl Loader {
    /// The loader behind a `ClassLoader`, or the boot loader.
    fn of(object: Option<&Object>) -> &Loader {
        let Some(object) = object else { return boot_loader() };
        let existing = || {
            let address = object.get::<i64>(&known::class_loader::VM_LOADER) as usize;
            // SAFETY: the hidden field holds zero or what is stored below, which the object keeps alive.
            unsafe { std::ptr::with_exposed_provenance::<Loader>(address).as_ref() }
        };
        existing().unwrap_or_else(|| {
            let _held = mutator().loader_creation.lock();
            existing().unwrap_or_else(|| {
                let class = object.class();
                let is_builtin =
                    class.loader().is_boot() && class.name().starts_with("jdk/internal/loader/ClassLoaders$");
                // SAFETY: the result borrows the handle of the object.
                let loader = unsafe { Loader::new(is_builtin, |slot| slot.fill(object)) };
                fence(Release);
                object.set(&known::class_loader::VM_LOADER, std::ptr::from_ref(loader).expose_provenance() as i64);
                loader
            })
        })
    }

    fn object(&self, thread: &Thread) -> Option<Object> {
        self.object_slot().get(thread)
    }

    /// Whether this is the boot or the platform loader, whose classes are the JDK's.
    fn is_trusted(&self, thread: &Thread) -> bool {
        self.object(thread)
            .is_none_or(|object| object.class().name() == "jdk/internal/loader/ClassLoaders$PlatformClassLoader")
    }

    fn unnamed_module(&self, thread: &Thread) -> &Module {
        self.unnamed_module_with(|module| {
            let object = self.object(thread).and_then(|loader| loader.reference(&known::class_loader::UNNAMED_MODULE));
            object.inspect(|object| module.attach(object));
        })
    }
}

/// A module's `java.lang.Module`.
#[ext(ModuleObject)]
pub impl Module {
    /// Ties the module to its object, whose loader is the module's.
    fn attach(&self, object: &Object) {
        self.object_slot().fill(object);
        object.set(&known::module::VM_MODULE, std::ptr::from_ref(self).expose_provenance() as i64);
    }

    /// The module behind a `java.lang.Module`, unless that is a named one that the VM was never told of.
    fn of<'a>(thread: &Thread, object: &'a Object) -> Option<&'a Module> {
        let address = match object.reference(&known::module::NAME) {
            None => Id::of(Loader::of(object.reference(&known::module::LOADER).as_ref()).unnamed_module(thread))
                .address()
                .get(),
            Some(_) => object.get::<i64>(&known::module::VM_MODULE) as usize,
        };
        // SAFETY: that is zero or a module of the object's loader, which the object keeps alive.
        unsafe { std::ptr::with_exposed_provenance::<Module>(address).as_ref() }
    }

    fn object(&self, thread: &Thread) -> Option<Object> {
        self.object_slot().get(thread)
    }
}
