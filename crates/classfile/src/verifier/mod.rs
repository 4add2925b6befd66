//! Verification by type checking (JVMS 4.10.1), with the rules for strict fields (JEP 539).
//!
//! Each method gets one pass in code order, checked against its `StackMapTable`. Programs can see which classes a
//! verifier loads, and many rely on an absent one going unnoticed, so a class is loaded only where HotSpot loads it: to
//! compare two different class names, or to check access through a superclass. Messages open as HotSpot's do.

mod error;
mod frame;
mod instructions;
mod members;
mod method;
mod stack_map;
mod subtyping;
mod transcript;
mod types;

pub use error::VerifyError;
pub use transcript::{replay_transcript, verify_with_transcript};

use crate::{ClassFile, MemberRef, NameAndType, Utf8};
use error::Fault;
use rustc_hash::FxHashMap;
use types::{ClassId, Types};

/// What the verifier asks about the classes around the one being verified.
pub trait Hierarchy {
    type Class: Copy;
    /// Why a class did not load.
    type Error;

    /// The class being verified.
    fn current(&self) -> Self::Class;

    /// Whether the current class is hidden, so that its name means another class wherever it is spelled out.
    fn is_hidden(&self) -> bool;

    /// Whether `ifnull` and `if_acmpeq` take an object whose constructor has not run. They do before release 28, whatever
    /// the file's version. Since then the object may be a value, which has nothing to compare yet.
    fn may_compare_uninitialized(&self) -> bool {
        false
    }

    /// Loads a class, never an array, through the current class's loader.
    fn load(&self, name: Utf8) -> Result<Self::Class, Self::Error>;

    fn name(&self, class: Self::Class) -> Utf8<'_>;

    fn is_interface(&self, class: Self::Class) -> bool;

    /// Whether `ancestor` is `class` or one of its superclasses.
    fn is_subclass(&self, class: Self::Class, ancestor: Self::Class) -> bool;

    fn superclass(&self, class: Self::Class) -> Option<Self::Class>;

    /// Whether looking `member` up from `class` finds a protected one outside the current run-time package.
    fn is_protected_elsewhere(&self, class: Self::Class, member: &MemberRef) -> bool;
}

/// Verifies every method of a class of version 50 or later.
pub fn verify<H: Hierarchy>(file: &ClassFile, hierarchy: &H) -> Result<(), VerifyError<H::Error>> {
    let mut class = ClassVerifier::new(file, hierarchy);
    file.methods().try_for_each(|method| method::verify(&mut class, &method))
}

/// What the methods of one class share.
struct ClassVerifier<'a, H: Hierarchy> {
    file: &'a ClassFile<'a>,
    hierarchy: &'a H,
    types: Types<'a>,
    /// The position of each instance field in the file.
    instance_fields: FxHashMap<NameAndType<'a>, u16>,
    /// The positions of the strict ones, ascending.
    strict_fields: Vec<u16>,
    loaded: FxHashMap<ClassId, H::Class>,
}

type Checked<T, H> = Result<T, Fault<<H as Hierarchy>::Error>>;

impl<'a, H: Hierarchy> ClassVerifier<'a, H> {
    fn new(file: &'a ClassFile<'a>, hierarchy: &'a H) -> Self {
        let fields = || file.fields.iter().zip(0..=u16::MAX).filter(|(field, _)| !field.flags.is_static());
        let key =
            |field: &crate::Field<'a>| NameAndType { name: field.name, descriptor: field.descriptor.descriptor() };
        let strict = fields().filter(|(field, _)| field.flags.contains(crate::FieldFlags::STRICT_INIT));
        Self {
            file,
            hierarchy,
            types: Types::new(file, hierarchy.is_hidden()),
            instance_fields: fields().map(|(field, position)| (key(field), position)).collect(),
            strict_fields: strict.map(|(_, position)| position).collect(),
            loaded: FxHashMap::from_iter([(ClassId::CURRENT, hierarchy.current())]),
        }
    }

    fn is_strict(&self, field: u16) -> bool {
        self.strict_fields.binary_search(&field).is_ok()
    }
}
