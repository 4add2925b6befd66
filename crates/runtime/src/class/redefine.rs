//! Giving the methods of a loaded class new code, for agents.
//!
//! The new class file becomes a *version*: a class that no loader lists, that has no instances and that shares the
//! original's mirror. Its methods resolve their own constant pool, where its name means the original. Each method of the
//! original forwards to its counterpart as a bridge does, and frames that run old code go on in it.

use std::sync::atomic::Ordering::{Relaxed, Release};

use classfile::{ClassFile, MethodFlags, Utf8};
use rustc_hash::FxHashSet;

use super::method::ENTRY_WORDS;
use super::{Class, ClassState, Definition, Method, MethodKind, listing};
use crate::thread::{StoppedWorld, stop_the_world};
use crate::{Result, Thread, jit, vm};

crate::known_classes! {
    mirror = "java/lang/Class" {
        field REDEFINITIONS = "classRedefinedCount";
    }
}

/// What a new class file changes, of that which must stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Modifiers,
    Supertypes,
    Fields,
    MethodAdded,
    MethodDeleted,
    MethodModifiers,
    /// The nest, the record components or the permitted subclasses.
    Attributes,
}

/// A class file that has been checked, and is not in use yet.
pub struct Version(&'static Class);

impl Class {
    /// This class or, for a version, the one that it gives code to.
    pub fn original(&'static self) -> &'static Class {
        self.original.get().copied().unwrap_or(self)
    }

    #[inline]
    pub(super) fn is_version(&self) -> bool {
        self.original.get().is_some()
    }

    /// Throws what defining and verifying such a class would. This class has a class file, and is not hidden.
    pub fn new_version(&'static self, thread: &Thread, bytes: &[u8]) -> Result<std::result::Result<Version, Mismatch>> {
        self.link(thread)?;
        crate::unloading::make_room(thread, bytes.len())?;
        let definition = Definition { name: Some(self.name), ..Definition::default() };
        let version = self.loader.derive(thread, self.loader_data, self.arena().copy_bytes(bytes), &definition)?;
        if let Some(mismatch) = self.file().zip(version.file()).and_then(|(old, new)| mismatch(old, new)) {
            return Ok(Err(mismatch));
        }
        let host = self.nest_host(thread)?;
        version.original.get_or_init(|| self);
        version.mirror.set(Some(&self.mirror(thread)));
        version.nest_host.get_or_init(|| host);
        version.value_shape.get_or_init(|| self.value_shape());
        version.signature_values.get_or_init(|| self.signature_values.get().copied().unwrap_or_default());
        if vm().config.verify {
            super::verify::verify(thread, version)?;
        }
        version.state.store(ClassState::Initialized as u8, Release);
        Ok(Ok(Version(version)))
    }
}

fn mismatch(old: &ClassFile, new: &ClassFile) -> Option<Mismatch> {
    let same_fields = old.fields.len() == new.fields.len()
        && old.fields.iter().zip(&new.fields).all(|(old, new)| {
            (old.name, old.descriptor.descriptor(), old.flags) == (new.name, new.descriptor.descriptor(), new.flags)
        });
    let flags_in = |file: &ClassFile, method: classfile::MethodHeading| {
        file.find_method(method.name, method.descriptor.descriptor()).map(|found| found.flags - MethodFlags::NATIVE)
    };
    let changes = [
        (Mismatch::Supertypes, old.super_name != new.super_name || old.interfaces != new.interfaces),
        (Mismatch::Modifiers, old.flags != new.flags),
        (Mismatch::Attributes, !have_same_relatives(old, new) || components(old) != components(new)),
        (Mismatch::Fields, !same_fields),
        (Mismatch::MethodAdded, new.method_headings().any(|method| flags_in(old, method).is_none())),
        (Mismatch::MethodDeleted, old.method_headings().any(|method| flags_in(new, method).is_none())),
        (Mismatch::MethodModifiers, old.method_headings().any(|method| flags_in(old, method) != flags_in(new, method))),
    ];
    changes.into_iter().find_map(|(mismatch, happened)| happened.then_some(mismatch))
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

/// Puts all the versions to use at one moment.
pub fn install_versions(thread: &Thread, versions: &[Version]) {
    let world = stop_the_world(thread);
    for Version(version) in versions {
        version.original().set_latest(version);
        for new in version.methods().iter().filter(|method| !method.is_abstract()) {
            let old = version.original().declared_method(new.name, new.descriptor.descriptor());
            // A method that stays native keeps its binding.
            if let Some(old) = old.filter(|old| !(old.is_native() && new.is_native())) {
                old.prepare();
                let _held = ENTRY_WORDS.lock();
                old.head.bridge_target.store(new.address().0, Relaxed);
                old.head.from_interpreter.store(old.interpreter_entry(), Release);
            }
        }
    }
    jit::discard_all_code(&world, format_args!("a class was redefined"));
    discard_reflection_caches(thread, &world, versions);
}

/// The library drops what it has cached about a class when its count changes. Subtypes cache what they inherit.
fn discard_reflection_caches(thread: &Thread, world: &StoppedWorld, versions: &[Version]) {
    let changed: FxHashSet<_> = versions.iter().map(|Version(version)| version.original()).collect();
    for class in listing::defined_classes(world) {
        if class.ancestry().chain(class.all_interfaces.iter().copied()).any(|it| changed.contains(it)) {
            let mirror = class.mirror(thread);
            mirror.set(&mirror::REDEFINITIONS, mirror.get::<i32>(&mirror::REDEFINITIONS).wrapping_add(1));
        }
    }
}

impl Method {
    /// Whether calls of this method run the code of a later version.
    pub fn is_replaced(&self) -> bool {
        matches!(self.kind, MethodKind::Declared(_)) && self.head.bridge_target.load(Relaxed) != 0
    }
}
