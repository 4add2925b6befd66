//! What a redefinition may not change, and why one is refused, by JVMTI's specification of `RedefineClasses`.

use classfile::{ClassFile, MethodFlags, Utf8};
use metadata::{Class, ClassState};
use mutator::Thrown;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::exceptions::{
    CLASS_CIRCULARITY_ERROR, CLASS_FORMAT_ERROR, NO_CLASS_DEF_FOUND_ERROR, OUT_OF_MEMORY_ERROR,
    UNSUPPORTED_CLASS_VERSION_ERROR,
};

/// Each stands for one of JVMTI's errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// See [`is_modifiable`].
    Unmodifiable,
    /// The class is in error, or needs a class that is missing.
    InvalidClass,
    InvalidFormat,
    UnsupportedVersion,
    Circular,
    NamesDiffer,
    FailsVerification,
    OutOfMemory,
    /// The class as it is now does not link.
    Internal,
    Supertypes,
    Modifiers,
    /// The nest, the record components or the permitted subclasses.
    Attributes,
    Fields,
    MethodAdded,
    MethodDeleted,
    MethodModifiers,
}

impl Refusal {
    pub(super) fn unless_exhausted(self, thrown: &Thrown) -> Self {
        if thrown.is(&OUT_OF_MEMORY_ERROR) { Self::OutOfMemory } else { self }
    }

    /// For what linking the loaded class has thrown.
    pub(super) fn of_linking(thrown: Thrown) -> Self {
        if thrown.is(&NO_CLASS_DEF_FOUND_ERROR) { Self::InvalidClass } else { Self::Internal.unless_exhausted(&thrown) }
    }

    /// For what deriving a class from the new file has thrown.
    pub(super) fn of_deriving(thrown: Thrown) -> Self {
        let refusals = [
            (&UNSUPPORTED_CLASS_VERSION_ERROR, Self::UnsupportedVersion),
            (&CLASS_FORMAT_ERROR, Self::InvalidFormat),
            (&CLASS_CIRCULARITY_ERROR, Self::Circular),
            (&NO_CLASS_DEF_FOUND_ERROR, Self::NamesDiffer),
        ];
        let known = refusals.into_iter().find(|(class, _)| thrown.is(class));
        known.map_or_else(|| Self::FailsVerification.unless_exhausted(&thrown), |(_, refusal)| refusal)
    }
}

/// Primitive types, arrays and hidden classes are not. Nor is `Continuation`, since stack switching relies on the
/// identity of its methods.
pub fn is_modifiable(class: &Class) -> bool {
    class.file().is_some()
        && !class.is_hidden
        && !(class.loader().is_boot() && class.name() == "jdk/internal/vm/Continuation")
}

/// What can be refused before there is a new class file. [`new_version`](super::new_version) checks it too.
pub fn check_retransformable(class: &Class) -> Result<(), Refusal> {
    require(is_modifiable(class), Refusal::Unmodifiable)?;
    require(class.state() != ClassState::Failed, Refusal::InvalidClass)
}

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}

/// Checks that `new` changes only what it may. Returns, for each of its methods, the index of that method in `old`.
pub(super) fn compare(old: &Class, new: &Class) -> Result<Vec<u16>, Refusal> {
    let (old_file, new_file) = old.file().zip(new.file()).ok_or(Refusal::Unmodifiable)?;
    require(old.superclass() == new.superclass() && old.interfaces() == new.interfaces(), Refusal::Supertypes)?;
    require(old.flags == new.flags, Refusal::Modifiers)?;
    let same_attributes = have_same_relatives(old_file, new_file) && components(old_file) == components(new_file);
    require(same_attributes, Refusal::Attributes)?;
    require(fields(old_file).eq(fields(new_file)), Refusal::Fields)?;
    pair_methods(old, new)
}

fn pair_methods(old: &Class, new: &Class) -> Result<Vec<u16>, Refusal> {
    let indexes: FxHashMap<_, _> = old
        .methods()
        .iter()
        .map(|method| ((method.name(), method.descriptor().descriptor()), method.index()))
        .collect();
    let paired = new.methods().iter().map(|method| *indexes.get(&(method.name(), method.descriptor().descriptor()))?);
    let paired: Vec<_> = paired.collect::<Option<_>>().ok_or(Refusal::MethodAdded)?;
    // The boot loader's files are not checked for duplicates.
    let distinct = paired.iter().collect::<FxHashSet<_>>().len();
    require(distinct == paired.len(), Refusal::InvalidFormat)?;
    require(distinct == old.methods().len(), Refusal::MethodDeleted)?;
    // An agent wraps a native method by giving it code.
    let same_flags = new.methods().iter().zip(&paired).all(|(method, &index)| {
        method.flags - MethodFlags::NATIVE == old.methods()[usize::from(index)].flags - MethodFlags::NATIVE
    });
    require(same_flags, Refusal::MethodModifiers).map(|()| paired)
}

fn fields<'a>(file: &'a ClassFile<'a>) -> impl Iterator<Item = (Utf8<'a>, Utf8<'a>, classfile::FieldFlags)> {
    file.fields.iter().map(|field| (field.name, field.descriptor.descriptor(), field.flags))
}

fn have_same_relatives(old: &ClassFile, new: &ClassFile) -> bool {
    fn names<'a>(file: &ClassFile<'a>, indexes: impl IntoIterator<Item = u16>) -> FxHashSet<Utf8<'a>> {
        indexes.into_iter().filter_map(|index| file.pool.class_name(index)).collect()
    }
    names(old, old.nest_host) == names(new, new.nest_host)
        && names(old, old.nest_members) == names(new, new.nest_members)
        && old.permitted_subclasses.map(|it| names(old, it)) == new.permitted_subclasses.map(|it| names(new, it))
}

fn components<'a>(file: &ClassFile<'a>) -> Option<Vec<(Utf8<'a>, Utf8<'a>)>> {
    Some(file.record_components.as_ref()?.iter().map(|it| (it.name, it.descriptor.descriptor())).collect())
}
