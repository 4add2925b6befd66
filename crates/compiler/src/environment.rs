//! All that the compiler knows of the running VM.
//!
//! A class or a method is the address of its `ClassHead` or `MethodHead`. A constant object is the address of a root
//! slot that holds it. Within one compilation an object has only one such slot, so different slots mean different
//! objects. Profiles keep changing, so the same question about one may get two answers.
//!
//! Any of these addresses, and any selector, may be a [`vmdata::Symbol`] that stands for the real one.

use crate::ir::DeoptReason;
use crate::ir::{Alias, BoxCache};
pub use crate::ir::{Lane, Lanes, Need};
use asm::CpuFeatures;
use classfile::{BasicType, Code, MethodFlags};
use layout::ObjectModel;
use layout::flat::FlatLayout;
use vmdata::RuntimeCall;
use vmdata::site::CallKind;
use vmdata::{LinkerOffsets, LowAddress, Shape};

pub type Class = LowAddress;
pub type Method = LowAddress;
pub type Root = LowAddress;

pub trait Environment {
    fn settings(&self) -> &Settings;

    fn class(&self, class: Class) -> ClassInfo;
    fn is_subtype(&self, class: Class, supertype: Class) -> bool;
    fn instance_fields(&self, class: Class) -> Vec<FieldInfo>;
    /// Class hierarchy analysis: the class of every instance of `class`, if there is just one. Code that relies on the
    /// answer must record an assumption.
    fn unique_class(&self, class: Class) -> Option<Class>;
    /// The class of arrays of a primitive type, or `Object[]` for `Reference`.
    fn basic_array_class(&self, element: BasicType) -> Class;
    /// The class of arrays of the type that a `java.lang.Class` stands for, if it exists already.
    fn array_class_of_mirror(&self, mirror: Root) -> Option<Class>;

    fn method(&self, method: Method) -> MethodInfo;
    /// The method that a call of `method` selects for a receiver of exactly `class`, unless selection throws.
    fn select(&self, class: Class, method: Method) -> Option<Method>;
    /// Class hierarchy analysis: the method that every loaded subtype of `class` selects, if they agree. Code that
    /// relies on the answer must record an assumption.
    fn unique_target(&self, class: Class, method: Method) -> Option<Method>;

    /// The copy of a generic method for a call site's context, or else the method. A copy has a profile of its own.
    fn copy_of(&self, method: Method, context: u8) -> Method;

    fn is_copy(&self, method: Method) -> bool;

    /// A new, empty inline cache for a call of `method`, which lives as long as the code.
    fn inline_cache(&self, method: Method) -> LowAddress;

    /// This and the other `_site` methods return `None` for an instruction that the interpreter has not finally
    /// resolved.
    fn field_site(&self, method: Method, bci: u32) -> Option<FieldInfo>;
    fn call_site(&self, method: Method, bci: u32) -> Option<CallSiteInfo>;
    /// What compiled code has seen at a call. `place` has that instruction, and then the calls that it is inlined through.
    fn sampled_receivers(&self, place: &[(Method, u32)]) -> Option<SampledReceivers>;
    fn constant_site(&self, method: Method, bci: u32) -> Option<(BasicType, Constant)>;
    /// The class of the new object.
    fn new_site(&self, method: Method, bci: u32) -> Option<Class>;
    fn type_check_site(&self, method: Method, bci: u32) -> (Option<Class>, TypeProfile);
    fn element_site(&self, method: Method, bci: u32) -> ElementProfile;
    /// The class that the method's constant pool entry names, if it is resolved.
    fn catch_class(&self, method: Method, index: u16) -> Option<Class>;
    /// The profile at `bci`. For a branch: how often it was taken, and how often not. For a switch target: its count
    /// first.
    fn counts(&self, method: Method, bci: u32) -> [u32; 2];
    /// Whether compiled code has ever deoptimized at this site for this reason.
    fn has_failed(&self, method: Method, bci: u32, reason: DeoptReason) -> bool;

    /// Whether a debugger wants to see this instruction. Asked only of methods with [`Hints::HAS_TRAPS`].
    fn is_trap(&self, method: Method, bci: u32) -> bool;

    fn mirror(&self, class: Class) -> Root;
    /// The class that a `java.lang.Class` stands for. Primitive types are classes too.
    fn mirrored_class(&self, mirror: Root) -> Option<Class>;
    fn class_of(&self, object: Root) -> Class;
    /// The current contents of a field, an element or an array's length. `None` if the object has none there.
    fn read(&self, object: Root, offset: u32, ty: BasicType) -> Option<Constant>;
    /// The same for a variable that is constant only once it is set: `None` for zero or null too.
    fn read_if_set(&self, object: Root, offset: u32, ty: BasicType) -> Option<Constant> {
        self.read(object, offset, ty).filter(|&constant| constant != Constant::Bits(0))
    }
    /// Whether an `int` in which the library keeps a profile has counted anything.
    fn has_counted(&self, counters: Root, offset: u32) -> Option<bool> {
        Some(self.read(counters, offset, BasicType::Int)? != Constant::Bits(0))
    }
    /// The boxes that `valueOf` of this wrapper class keeps, once it has made them.
    fn box_cache(&self, class: Class) -> Option<BoxCache>;
    /// An exception of the class that this runtime call throws, for a handler that never looks at it.
    fn unseen_exception(&self, throw: RuntimeCall) -> Option<Root>;
    /// The address of a [`vmdata::CopyCount`] for a value class. `frames` are instructions, from the inside out.
    fn heap_copy_counter(&self, class: Class, frames: &[(Method, u32)], need: Need) -> usize;
    /// The word that has the address of the intrinsic stub with this name, which is one of [`stubs`].
    fn intrinsic_stub(&self, name: &str) -> Option<LowAddress>;
}

/// The names of the intrinsic stubs that the compiler calls by itself, and that replace no particular method.
pub mod stubs {
    /// `(to, from, bytes)`: moves bytes between ranges that may overlap.
    pub const MOVE_BYTES: &str = "move_bytes";
    /// The same for wider primitive elements, none of which another thread sees half written.
    pub const MOVE_ELEMENTS: &str = "move_elements";
    /// `(to, byte, count)`.
    pub const FILL_BYTES: &str = "fill_bytes";
    /// `(from, count)`: how many of these bytes come before the first zero.
    pub const COUNT_NONZERO_BYTES: &str = "count_nonzero_bytes";
    /// As `System.arraycopy`, and answers 1. If anything but a plain, short copy is called for it does nothing and answers 0.
    pub const TRY_ARRAYCOPY: &str = "try_arraycopy";
    /// `(mirror)`: the class of arrays of a reference type, or zero if that is not at hand or they may be flat.
    pub const REFERENCE_ARRAY_CLASS: &str = "reference_array_class";
    /// `(method, context)`: the address of the method's copy for a context if it has one, and else that of the method.
    pub const SELECT_COPY: &str = "select_copy";
    /// `(object, object)`: `==` on two values of one class, as 1 or 0.
    pub const SUBSTITUTABLE: &str = "substitutable";
    /// `(thread, object)`: `System.identityHashCode` of an object whose mark has no hash.
    pub const IDENTITY_HASH: &str = "identity_hash";
    /// `(thread, cache)`: `Thread.setScopedValueCache`. The cache may be null.
    pub const SET_SCOPED_VALUE_CACHE: &str = "set_scoped_value_cache";
    /// `(dividend, divisor)`: `%` on two `double`s.
    pub const REMAINDER: &str = "remainder";
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub model: ObjectModel,
    /// Whether value classes can exist.
    pub has_values: bool,
    /// The runtime picks the layout of an `Object[]` from this length on. `None` if none is ever flat.
    pub least_generic_length: Option<u32>,
    /// Whether code counts the values that it puts on the heap.
    pub explains_values: bool,
    /// Whether a value is returned as fields even if it has a heap copy.
    pub always_returns_fields: bool,
    /// Whether frame states have the variables that a debugger may look at, dead or not.
    pub keeps_variables: bool,
    /// Whether every exception goes through the runtime, where a debugger sees it.
    pub traps_exceptions: bool,
    pub object_class: Class,
    pub class_class: Class,
    pub throwable_class: Class,
    pub linkers: Option<LinkerOffsets>,
    /// The offset in a `java.lang.Class` of the `u32` address of its class.
    pub mirror_class_offset: u32,
    /// Known once `Reference` is loaded.
    pub referent_offset: Option<u32>,
    /// The address of the striped seqlocks that guard shared flat slots.
    pub stripe_table: usize,
    pub features: CpuFeatures,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct ClassInfo {
    pub superclass: Option<Class>,
    pub is_interface: bool,
    /// No other class is a subtype of it.
    pub is_final: bool,
    /// An instance of it or of a subtype may be a value.
    pub may_be_value: bool,
    /// Initialized, concrete, and needing no help from the runtime to allocate.
    pub is_plainly_allocatable: bool,
    /// Plainly allocatable, and `Object.clone` copies an instance field by field.
    pub is_plainly_cloneable: bool,
    pub has_finalizer: bool,
    pub instance_size: u32,
    /// Whether an instance has final fields, inherited ones included.
    pub has_final_fields: bool,
    /// Where each subtype has this class in its display of supertypes. `None` if it is in no display, as an interface
    /// is not.
    pub display_offset: Option<u32>,
    pub selector: u32,
    pub element: Option<BasicType>,
    pub component: Option<Class>,
    /// For a concrete value class, its cells in the order of its `ValueShape`. None of them is flat.
    pub value_fields: Option<Vec<FieldInfo>>,
    /// The offset of the owner word, if new instances start out owned by the allocating thread.
    pub owner_of_new_objects: Option<u32>,
    /// For a declared class of arrays of values, the subtype that has them flat.
    pub flat_variant: Option<Class>,
    pub flat_elements: Option<FlatInfo>,
    pub is_null_restricted: bool,
    /// Whether it is a declared class of arrays that special ones extend, and share their mirror with.
    pub has_variants: bool,
    /// For a class of special arrays, that class.
    pub declared: Option<Class>,
    /// For a value class, whether new arrays that are declared with it are still flat.
    pub has_flat_arrays: bool,
    pub wide: Option<WideInfo>,
    pub vector: Option<VectorClass>,
    /// Asked only of a [family](WideInfo::family), and of `Object`, which answers for all.
    pub has_short_instances: bool,
}

/// A concrete class of the Vector API: of vectors, of masks or of shuffles. An instance has its lanes in an array.
#[derive(Clone, Copy, Debug, Hash)]
pub struct VectorClass {
    pub lanes: Lanes,
    /// The array of a mask has a `boolean` for each lane.
    pub is_mask: bool,
    /// Of the field that has the array.
    pub offset: u32,
}

/// The short instances of a class, which have references in place of its wide flat fields.
#[derive(Clone, Copy, Debug, Hash)]
pub struct WideInfo {
    /// The topmost class that has any.
    pub family: Class,
    pub short_start: u32,
    pub short_size: u32,
}

impl ClassInfo {
    pub fn is_special_array(&self) -> bool {
        self.flat_elements.is_some() || self.is_null_restricted
    }
}

/// How values of `class` lie in a field or an array.
#[derive(Clone, Copy, Debug, Hash)]
pub struct FlatInfo {
    pub class: Class,
    pub layout: &'static FlatLayout,
    /// For a wide field, which of a short instance's references stands for it.
    pub short_index: Option<u32>,
}

/// What an `aaload` or `aastore` has seen.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct ElementProfile {
    /// Classes of flat or null-restricted arrays, and whether there were more.
    pub special: [Option<Class>; 2],
    pub has_others: bool,
    pub has_references: bool,
    /// Whether it has loaded null from a special array.
    pub null_seen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mutability {
    Mutable,
    Volatile,
    /// Final, and nothing can change it once its object's constructor or class's initializer is done.
    Trusted {
        /// Whether the object, or the class, becomes reachable only after that, so that even a zero in the field is
        /// final.
        is_settled: bool,
    },
    /// `@Stable`: never changes once it is not zero, nor do the elements of this many dimensions of arrays in it.
    Stable {
        dimensions: u8,
        is_volatile: bool,
    },
    /// A field of a value class, which is never read before its last write.
    Strict,
    /// The target of a `CallSite`, whose changes invalidate code.
    CallSiteTarget,
}

/// A short instance of `family` has a field `bytes` before its offset, since the wide fields of superclasses are gone.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Displacement {
    pub family: Class,
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct FieldInfo {
    pub offset: u32,
    pub displacement: Option<Displacement>,
    pub ty: BasicType,
    /// What the verifier guarantees of a reference in it: never an interface, or an array of them.
    pub class: Option<Class>,
    pub mutability: Mutability,
    /// For a static field, the mirror that it lies in.
    pub mirror: Option<Root>,
    /// The address of the runtime's description of the field.
    pub address: LowAddress,
    pub holder: Class,
    pub flat: Option<FlatInfo>,
    pub is_null_restricted: bool,
    /// Whether the instruction may have read null from the field, if that is flat.
    pub null_seen: bool,
}

impl FieldInfo {
    /// A plain field is an alias class of its own. Flat fields, whose parts overlap, have classes by offset.
    pub(crate) fn alias(&self) -> Alias {
        Alias::Field(self.offset.wrapping_add(if self.flat.is_none() { self.holder.0 } else { 0 }) as i32)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Hints: u16 {
        const FORCE_INLINE = 1;
        const DONT_INLINE = 2;
        /// Defined by the boot loader, so it may be an intrinsic.
        const TRUSTED = 4;
        /// The interpreter has run it.
        const HAS_RUN = 8;
        /// An exception has reached one of its handlers, or left it while it held its lock.
        const CATCHES = 16;
        /// No other method overrides it, ever.
        const FINAL = 32;
        /// Its class is initialized.
        const INITIALIZED = 64;
        /// It has accessed a guarded flat slot of an object that its thread did not own.
        const MEETS_SHARED_STORAGE = 128;
        /// A debugger wants to see some of its instructions.
        const HAS_TRAPS = 256;
        /// It is a [copy](Environment::copy_of), and has a parameter or a result of type `Object`.
 const PASSES_OBJECTS = 512;
        /// A call of it only keeps its arguments alive. It is static and empty.
        const BLACKHOLE = 1024;
    }
}

#[derive(Clone, Debug)]
pub struct MethodInfo {
    pub holder: Class,
    /// As in `java/lang/String`.
    pub holder_name: &'static str,
    pub name: &'static str,
    pub descriptor: &'static str,
    pub flags: MethodFlags,
    pub hints: Hints,
    pub code: Option<Code<'static>>,
    pub pool: Option<&'static classfile::ConstantPool<'static>>,
    /// How its arguments and its result travel. Calls through its vtable slot or selector use the same shape.
    pub shape: &'static Shape,
    pub vtable_index: Option<u32>,
    pub selector: u32,
    /// As [`FieldInfo::class`], for each declared parameter.
    pub parameter_classes: Vec<Option<Class>>,
    pub result_class: Option<Class>,
    /// As declared, so not widened to `int`.
    pub result_type: BasicType,
    pub intrinsic_stub: Option<IntrinsicStub>,
    /// The bytes of its own compiled code, if it has any.
    pub compiled_size: u32,
}

impl MethodInfo {
    /// The type of the argument that starts in each local, as far as there are arguments.
    pub fn argument_locals(&self) -> Vec<Option<BasicType>> {
        let types = self.shape.arguments(vmdata::EntryKind::AllReferences).map(|passed| passed.basic_type());
        types.flat_map(|ty| [Some(ty), None].into_iter().take(ty.slots())).collect()
    }
}

/// A C function that replaces a method. For each reference it takes the address of the object, which is never null.
#[derive(Clone, Copy, Debug, Hash)]
pub struct IntrinsicStub {
    /// Of the word that has the function's address.
    pub address: LowAddress,
    /// Whether the function may return [`IntrinsicStub::DECLINED`], having done nothing, so that the method itself is
    /// called. Such a function returns an `int`, and its method an `int` or nothing. Or both return an object, and null declines.
    pub may_decline: bool,
    /// Whether its first parameter is the `ThreadHead`.
    pub takes_thread: bool,
    /// How many leading arguments of the method the function does not take.
    pub unused_arguments: usize,
}

impl IntrinsicStub {
    pub const DECLINED: i32 = i32::MIN;
    /// A stub does not get the arguments after these.
    pub const MAX_ARGUMENTS: usize = 6;
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct CallSiteInfo {
    pub kind: CallKind,
    pub method: Method,
    /// With the receiver, and without the appendix.
    pub argument_slots: u32,
    pub result: BasicType,
    pub appendix: Option<Root>,
    pub receivers: TypeProfile,
    /// For [`Environment::copy_of`].
    pub context: u8,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct TypeProfile {
    /// The more frequent first.
    pub classes: [Option<(Class, u32)>; 2],
    pub others: u32,
    pub null_seen: bool,
}

/// A few of the receivers of a call, for one of its callers.
#[derive(Clone, Debug, Hash)]
pub struct SampledReceivers {
    /// The most frequent first. They may be any classes.
    pub classes: Vec<(Class, u32)>,
    pub others: u32,
    /// False if the outer calls of the place were not known, so that the samples may be those of other callers.
    pub is_of_whole_place: bool,
}

impl TypeProfile {
    pub fn total(&self) -> u32 {
        self.classes.iter().flatten().map(|seen| seen.1).sum::<u32>() + self.others
    }

    /// The one class that was seen, if there was just one.
    pub fn only_class(&self) -> Option<Class> {
        self.classes[0].filter(|seen| seen.1 == self.total()).map(|seen| seen.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A primitive, extended as on the operand stack, or zero for null.
    Bits(i64),
    Object(Root),
}
