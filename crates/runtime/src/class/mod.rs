//! Classes and their members, from loading through linking and initialization (JVMS 5).
//!
//! A [`Class`] lies in its domain's arena and starts with the [`ClassHead`] that objects point to. Primitive types and
//! arrays are classes too. Classes, methods, fields and loaders compare by address.

pub mod access;
mod annotations;
mod array;
mod constraints;
mod define;
mod field;
mod flat;
mod initialize;
mod link;
mod listing;
mod loader;
mod loader_data;
mod method;
mod mirror;
mod module;
mod nest;
mod placement;
mod pool;
mod redefine;
pub mod resolve;
mod select;
mod selector_table;
mod shape;
mod subtype;
mod verify;
mod versions;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use classfile::{BasicType, ClassFile, ClassFlags, Utf8, names};
use layout::FieldLayout;
use vmdata::{ClassHead, LowAddress, ValueShape};

pub use annotations::Annotations;
pub use define::{ClassCounts, Definition, class_counts};
pub use field::Field;
pub use flat::{ArrayStorage, Cell, Flat, NotFlat};
pub use listing::{all_mirrors, mirrors_known_to};
pub use loader::Loader;
pub(crate) use loader_data::ClassLoaderData;
pub(crate) use method::ENTRY_WORDS;
pub use method::{Method, MethodKind};
pub(crate) use mirror::bootstrap;
pub use module::{Module, Modules, Package, Readers};
pub(crate) use pool::{Resolution, ResolutionKey};
pub use redefine::{Mismatch, Version, install_versions};
pub(crate) use selector_table::has_spare_selectors;

use crate::thread::StoppedWorld;
use crate::unloading::Dead;
use crate::{Root, jit};

/// Gives a type of metadata equality and hashing by address.
macro_rules! identified_by_address {
    ($type:ty) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $type {}

        impl std::hash::Hash for $type {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }
    };
}
use identified_by_address;

#[repr(C, align(256))]
pub struct Class {
    pub head: ClassHead,
    /// The internal name: `java/lang/String`, `[I`, `int`. A hidden class's ends in `+` and its address.
    pub name: Utf8<'static>,
    pub kind: ClassKind,
    pub flags: ClassFlags,
    /// `Object` for an interface or an array.
    pub superclass: Option<&'static Class>,
    /// The direct superinterfaces.
    pub interfaces: &'static [&'static Class],
    /// Every superinterface, once each.
    pub all_interfaces: &'static [&'static Class],
    pub loader: &'static Loader,
    pub(crate) loader_data: &'static ClassLoaderData,
    pub module: &'static Module,
    /// The class file that it was defined from.
    pub file_bytes: &'static [u8],
    pub is_hidden: bool,
    pub annotations: Annotations,
    pub storage: flat::Storage,
    pub jit: jit::ClassState,
    state: AtomicU8,
    mirror: Root,
    /// What attempts to initialize it give as their cause, once one has failed.
    failure: OnceLock<Root>,
    /// The class of which this is a later version; see [`redefine`].
    original: OnceLock<&'static Class>,
    versions: OnceLock<Box<parking_lot::Mutex<versions::Versions>>>,
    /// `None` for a class that cannot be extended.
    instance_layout: Option<Box<FieldLayout>>,
    members: OnceLock<Members>,
    linked: OnceLock<link::Linked>,
    array_class: OnceLock<&'static Class>,
    nest_host: OnceLock<&'static Class>,
    value_shape: OnceLock<Option<&'static ValueShape>>,
    signature_values: OnceLock<&'static [&'static Class]>,
    resolutions: pool::Resolutions,
}

identified_by_address!(Class);
const _: () = assert!(align_of::<Class>() == layout::CLASS_ALIGNMENT);

#[derive(Clone, Copy)]
pub enum ClassKind {
    /// A class or an interface.
    Instance(&'static ClassFile<'static>),
    Array {
        component: &'static Class,
    },
    Primitive(BasicType),
}

#[derive(Default)]
struct Members {
    /// The declared fields in the class file's order, then the injected ones.
    fields: &'static [Field],
    methods: &'static [Method],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum ClassState {
    Loaded,
    Linked,
    Initializing,
    Failed,
    Initialized,
}

impl Class {
    /// # Safety
    /// `address` is that of a class that stays alive while the answer is used.
    #[inline]
    pub unsafe fn at(address: LowAddress) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*address.as_ptr() }
    }

    pub fn address(&self) -> LowAddress {
        self.head.address
    }

    #[inline]
    pub fn state(&self) -> ClassState {
        use ClassState::*;
        [Loaded, Linked, Initializing, Failed, Initialized][usize::from(self.state.load(Ordering::Acquire))]
    }

    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.state.load(Ordering::Acquire) == ClassState::Initialized as u8
    }

    pub fn file(&self) -> Option<&'static ClassFile<'static>> {
        match self.kind {
            ClassKind::Instance(file) => Some(file),
            _ => None,
        }
    }

    pub fn component(&self) -> Option<&'static Class> {
        match self.kind {
            ClassKind::Array { component } => Some(component),
            _ => None,
        }
    }

    /// The class with every array dimension removed.
    pub fn element(&'static self) -> &'static Class {
        self.component().map_or(self, Self::element)
    }

    /// How a variable of this type is stored.
    pub fn basic_type(&self) -> BasicType {
        match self.kind {
            ClassKind::Primitive(ty) => ty,
            _ => BasicType::Reference,
        }
    }

    pub fn is_array(&self) -> bool {
        self.component().is_some()
    }

    pub fn is_primitive(&self) -> bool {
        !self.basic_type().is_reference()
    }

    pub fn is_interface(&self) -> bool {
        self.flags.is_interface()
    }

    /// Whether `new` can make one.
    pub fn is_instantiable(&self) -> bool {
        self.file().is_some() && !self.flags.intersects(ClassFlags::ABSTRACT | ClassFlags::INTERFACE)
    }

    /// Whether the instances of this very class are values.
    pub fn is_concrete_value_class(&self) -> bool {
        self.is_instantiable() && self.flags.is_value_class()
    }

    /// With slashes; empty for the unnamed package.
    pub fn package_name(&'static self) -> Utf8<'static> {
        names::package_of(self.element().name)
    }

    /// This class, then its superclasses.
    pub fn ancestry(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// The interfaces that the class names, each before those that it extends, and each once.
    fn own_interfaces(&self) -> impl Iterator<Item = &'static Class> {
        let (mut pending, mut seen) = (Vec::from_iter(self.interfaces.iter().rev()), rustc_hash::FxHashSet::default());
        std::iter::from_fn(move || {
            let next = *std::iter::from_fn(|| pending.pop()).find(|&&interface| seen.insert(interface))?;
            pending.extend(next.interfaces.iter().rev());
            Some(next)
        })
    }

    /// The fields that the class file declares, in its order.
    pub fn fields(&self) -> &'static [Field] {
        &self.all_fields()[..self.file().map_or(0, |file| file.fields.len())]
    }

    /// The declared fields, then those that the VM injects.
    pub fn all_fields(&self) -> &'static [Field] {
        self.members.get().map_or(&[], |members| members.fields)
    }

    /// The fields of an instance, this class's first.
    pub fn instance_fields(&'static self) -> impl Iterator<Item = &'static Field> {
        self.ancestry().flat_map(Self::all_fields).filter(|field| !field.flags.is_static())
    }

    /// The methods that the class file declares, in its order.
    pub fn methods(&self) -> &'static [Method] {
        self.members.get().map_or(&[], |members| members.methods)
    }

    pub fn declared_method(&self, name: Utf8, descriptor: Utf8) -> Option<&'static Method> {
        self.methods().iter().find(|method| method.name == name && method.descriptor.descriptor() == descriptor)
    }

    pub fn declared_field(&self, name: Utf8, descriptor: Utf8) -> Option<&'static Field> {
        self.fields().iter().find(|field| field.name == name && field.descriptor.descriptor() == descriptor)
    }

    /// What `Class.getName` gives, in modified UTF-8.
    pub fn binary_name(&'static self) -> Vec<u8> {
        self.binary_name_as(self.element().is_hidden)
    }

    fn binary_name_as(&self, hidden: bool) -> Vec<u8> {
        let mut name: Vec<u8> =
            self.name.as_bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        if let Some(plus) = name.iter_mut().rfind(|byte| hidden && **byte == b'+') {
            *plus = b'/';
        }
        name
    }

    /// The type's field descriptor.
    pub fn descriptor(&self) -> Vec<u8> {
        match self.kind {
            ClassKind::Instance(_) => [b"L", self.name.as_bytes(), b";"].concat(),
            ClassKind::Array { .. } => self.name.as_bytes().to_vec(),
            ClassKind::Primitive(ty) => vec![ty.descriptor_char()],
        }
    }
}

/// The name that `Class.getName` gives.
impl std::fmt::Display for Class {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let hidden = self.component().map_or(self.is_hidden, |component| component.element().is_hidden);
        Utf8(&self.binary_name_as(hidden)).fmt(out)
    }
}

impl std::fmt::Debug for Class {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}

/// An internal name with dots, for messages.
pub fn dotted(name: Utf8) -> String {
    name.to_string().replace('/', ".")
}

/// Takes what is being unloaded out of the tables that hold it weakly.
pub(crate) fn forget_unloaded(world: &StoppedWorld, dead: &Dead, survivors: &[&'static Class]) {
    define::count_unloaded(dead);
    loader::forget_unloaded(dead);
    constraints::forget_unloaded(dead);
    shape::forget_unloaded(world, dead);
    survivors.iter().for_each(|class| class.forget_failed_subtype_checks());
}
