//! Classes and their members. They refer to each other, so they are one module.
//!
//! A [`Class`] lies in the arena of its [`ClassLoaderData`], and starts with the [`ClassHead`] that objects point to.
//! Primitive types and arrays are classes too. Classes, methods, fields and loaders compare by address.

mod annotations;
mod array;
pub mod constraints;
mod copies;
mod creation;
mod equivalence;
mod field;
mod file_bytes;
mod flat;
mod limits;
mod loader;
mod loader_data;
mod lookup;
mod member_index;
mod merged_pool;
mod method;
mod mirror;
mod module;
mod placement;
pub mod polymorphic;
mod pool;
mod relatives;
mod select;
mod selector_table;
mod shape;
mod side_table;
mod sites;
mod subtype;
mod unloading;
mod versions;
mod vtable;
mod wide;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

pub use annotations::Annotations;
use classfile::{BasicType, ClassFile, ClassFlags, Utf8, names};
pub use creation::{ClassBytes, ClassParts, ParsedFile};
pub use field::Field;
pub use file_bytes::{DigestedFile, FileBytes, Provenance};
pub use flat::{ArrayStorage, Cell, Drawback, FieldPlan, Flat, FlatArrays, NotFlat, Storage};
use layout::FieldLayout;
pub use limits::{keep_spare, permanent_bytes, usage};
pub use loader::{Loader, boot_loader};
pub use loader_data::{ClassLoaderData, UnfinishedData};
use locks::{Mutex, rank};
pub use method::{Failure, Method, MethodKind, SelectionError, signature_text};
pub use module::{Module, Package, Readers};
pub use polymorphic::Linker;
pub use pool::{Resolution, ResolutionKey};
use rustc_hash::FxHashSet;
pub use selector_table::has_spare_selectors;
pub use side_table::SideTable;
pub use sites::Site;
pub use unloading::Dead;
use vmdata::{ClassHead, LowAddress, Shape, ValueShape};
pub use vtable::LinkError;

use crate::arena::Arena;
use crate::low::LowOnce;
use crate::metadata;
use crate::root_slot::RootSlot;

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

/// The tables that span all class loaders.
#[derive(Default)]
pub(crate) struct Registry {
    loader_data: Mutex<rank::LoaderList, Vec<&'static ClassLoaderData>>,
    loaders: Mutex<rank::LoaderList, Vec<&'static Loader>>,
    boot_loader: OnceLock<&'static Loader>,
    base_module: module::BaseModule,
    /// Indexed by `BasicType`.
    primitives: [OnceLock<&'static Class>; BasicType::ALL.len()],
    constraints: Mutex<rank::LoaderConstraints, constraints::Table>,
    linkers: Mutex<rank::Linkers, polymorphic::Table>,
    shapes: Mutex<rank::Leaf, FxHashSet<&'static Shape>>,
    selectors: selector_table::Selectors,
    copies: Mutex<rank::MethodCopies, copies::Counts>,
    side_tables: side_table::Counts,
}

fn registry() -> &'static Registry {
    &metadata().classes
}

#[repr(C, align(256))]
pub struct Class {
    pub head: ClassHead,
    /// The internal name: `java/lang/String`, `[I`, `int`. A hidden class's ends in `+` and its address.
    name: Utf8<'static>,
    kind: ClassKind<'static>,
    pub flags: ClassFlags,
    pub annotations: Annotations,
    pub is_hidden: bool,
    /// Whether it implements `Cloneable`.
    pub is_cloneable: bool,
    state: AtomicU8,
    /// `Object` for an interface or an array.
    superclass: Option<&'static Class>,
    /// The direct superinterfaces.
    interfaces: &'static [&'static Class],
    /// Every superinterface, once each.
    all_interfaces: &'static [&'static Class],
    loader: &'static Loader,
    loader_data: &'static ClassLoaderData,
    module: &'static Module,
    /// The class file that it was defined from.
    file_bytes: Option<&'static FileBytes>,
    pub storage: flat::Storage,
    side_entries: side_table::Entries,
    mirror: &'static RootSlot,
    /// `None` for a class that cannot be extended.
    instance_layout: Option<Box<FieldLayout>>,
    members: OnceLock<Members>,
    vtable: OnceLock<vtable::Vtable>,
    nest_host: OnceLock<&'static Class>,
    /// Once initialization has failed, the cause of the error that later attempts throw.
    failure: LowOnce<RootSlot>,
    /// Present if this is a later version of another class; see [`versions`].
    lineage: LowOnce<versions::Lineage>,
    versions: LowOnce<versions::Versions>,
    array_class: LowOnce<Class>,
    value_shape: LowOnce<Option<&'static ValueShape>>,
    signature_values: LowOnce<&'static [&'static Class]>,
    resolutions: pool::Resolutions,
}

identified_by_address!(Class);
const _: () = assert!(align_of::<Class>() == layout::CLASS_ALIGNMENT);
// One more byte would cost every class a whole step of its alignment.
const _: () = assert!(size_of::<Class>() == 2 * layout::CLASS_ALIGNMENT);

#[derive(Clone, Copy)]
pub enum ClassKind<'a> {
    /// A class or an interface.
    Instance(&'a ClassFile<'a>),
    Array {
        component: &'a Class,
    },
    Primitive(BasicType),
}

#[derive(Default)]
struct Members {
    /// The declared fields in the class file's order, then the injected ones.
    fields: &'static [Field],
    methods: &'static [Method],
    field_index: member_index::MemberIndex,
    method_index: member_index::MemberIndex,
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
    /// `address` is that of a class that stays alive while the result is used.
    #[inline]
    pub unsafe fn at<'a>(address: LowAddress) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*address.as_ptr() }
    }

    pub fn address(&self) -> LowAddress {
        self.head.address
    }

    #[inline]
    pub fn name(&self) -> Utf8<'_> {
        self.name
    }

    #[inline]
    pub fn kind(&self) -> ClassKind<'_> {
        self.kind
    }

    #[inline]
    pub fn superclass(&self) -> Option<&Class> {
        self.superclass
    }

    #[inline]
    pub fn interfaces(&self) -> &[&Class] {
        self.interfaces
    }

    #[inline]
    pub fn all_interfaces(&self) -> &[&Class] {
        self.all_interfaces
    }

    #[inline]
    pub fn loader(&self) -> &Loader {
        self.loader
    }

    #[inline]
    pub fn loader_data(&self) -> &ClassLoaderData {
        self.loader_data
    }

    #[inline]
    pub fn module(&self) -> &Module {
        self.module
    }

    #[inline]
    pub fn file_bytes(&self) -> &[u8] {
        self.file_bytes.map_or(&[], FileBytes::as_slice)
    }

    /// `None` for an array or a primitive type.
    pub fn source(&self) -> Option<&FileBytes> {
        self.file_bytes
    }

    /// The slot of the `java.lang.Class`.
    #[inline]
    pub fn mirror_slot(&self) -> &RootSlot {
        self.mirror
    }

    /// The slot for the cause of the error that is thrown on each attempt to initialize the class after one has failed.
    pub fn failure_slot(&self) -> &RootSlot {
        self.failure.get_or_init(|| self.loader_data.own_slot())
    }

    fn arena(&self) -> &Arena {
        &self.loader_data.arena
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

    /// Sets the state with a release store, which publishes all that the thread has done to the class.
    pub fn set_state(&self, state: ClassState) {
        self.state.store(state as u8, Ordering::Release);
    }

    /// Says whether this thread is the first. If not, it does nothing.
    pub fn mark_linked(&self) -> bool {
        let (loaded, linked) = (ClassState::Loaded as u8, ClassState::Linked as u8);
        self.state.compare_exchange(loaded, linked, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    pub fn file(&self) -> Option<&ClassFile<'_>> {
        match self.kind {
            ClassKind::Instance(file) => Some(file),
            _ => None,
        }
    }

    pub fn component(&self) -> Option<&Class> {
        match self.kind {
            ClassKind::Array { component } => Some(component),
            _ => None,
        }
    }

    /// The class with every array dimension removed.
    pub fn element(&self) -> &Class {
        self.component().map_or(self, Self::element)
    }

    /// How a variable of this type is stored.
    pub fn basic_type(&self) -> BasicType {
        match self.kind {
            ClassKind::Primitive(ty) => ty,
            _ => BasicType::Reference,
        }
    }

    #[inline]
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
    pub fn package_name(&self) -> Utf8<'_> {
        names::package_of(self.element().name)
    }

    /// This class, then its superclasses.
    pub fn ancestry(&self) -> impl Iterator<Item = &Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// The direct superinterfaces and those that they extend, depth first and once each. Those of superclasses are left
    /// out.
    fn own_interfaces(&self) -> impl Iterator<Item = &Class> {
        let (mut pending, mut seen) = (Vec::from_iter(self.interfaces.iter().rev()), rustc_hash::FxHashSet::default());
        std::iter::from_fn(move || {
            let next = *std::iter::from_fn(|| pending.pop()).find(|&&interface| seen.insert(interface))?;
            pending.extend(next.interfaces.iter().rev());
            Some(next)
        })
    }

    /// The fields that the class file declares, in its order.
    pub fn fields(&self) -> &[Field] {
        &self.all_fields()[..self.file().map_or(0, |file| file.fields.len())]
    }

    /// The declared fields, then those that the VM injects.
    pub fn all_fields(&self) -> &[Field] {
        self.members.get().map_or(&[], |members| members.fields)
    }

    /// The fields of an instance, this class's first.
    pub fn instance_fields(&self) -> impl Iterator<Item = &Field> {
        self.ancestry().flat_map(Self::all_fields).filter(|field| !field.flags.is_static())
    }

    /// The methods that the class file declares, in its order.
    pub fn methods(&self) -> &[Method] {
        self.members.get().map_or(&[], |members| members.methods)
    }

    pub fn declared_method(&self, name: Utf8, descriptor: Utf8) -> Option<&Method> {
        self.members
            .get()?
            .method_index
            .find(self.methods(), (name, descriptor), |it| (it.name, it.descriptor.descriptor()))
    }

    pub fn declared_field(&self, name: Utf8, descriptor: Utf8) -> Option<&Field> {
        self.members
            .get()?
            .field_index
            .find(self.fields(), (name, descriptor), |it| (it.name, it.descriptor.descriptor()))
    }

    /// What `Class.getName` gives, in modified UTF-8.
    pub fn binary_name(&self) -> Vec<u8> {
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
