//! Class redefinition, for agents: gives the methods of a loaded class new code.
//!
//! The new class file becomes a *version* of the class, with a constant pool of its own in which its name resolves to
//! the original. Each method of the original then forwards to its counterpart. Frames that run old code finish in it.

use classfile::{ClassFile, MethodFlags, Utf8};
use code::{EntryWords, dependencies};
use metadata::{Class, ClassBytes, ClassState, known_classes};
use mutator::thread::StoppedWorld;
use mutator::{ClassMirror, Result, SlotAccess, Thread};
use rustc_hash::FxHashSet;

use crate::events::Event;
use crate::loading::{Definition, Linking, Resolving, derive, make_room, verify};
use crate::{config, events};

known_classes! {
    mirror = "java/lang/Class" {
        field REDEFINITIONS = "classRedefinedCount";
    }
}

/// A change that redefinition does not support.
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
pub struct Version<'a>(&'a Class);

/// Throws what defining and verifying such a class would. The class has a class file, and is not hidden.
pub fn new_version<'a>(
    thread: &mut Thread,
    class: &'a Class,
    bytes: &[u8],
) -> Result<std::result::Result<Version<'a>, Mismatch>> {
    class.link(thread)?;
    make_room(thread, bytes.len())?;
    let definition = Definition { name: Some(class.name()), ..Definition::default() };
    let version = derive(thread, class.loader(), None, ClassBytes::Copied(bytes), &definition)?;
    if let Some(mismatch) = class.file().zip(version.file()).and_then(|(old, new)| mismatch(old, new)) {
        return Ok(Err(mismatch));
    }
    class.nest_host(thread)?;
    version.become_version_of(class);
    version.mirror_slot().fill(&class.mirror(thread));
    if config().verify {
        verify(thread, version)?;
    }
    version.set_state(ClassState::Initialized);
    Ok(Ok(Version(version)))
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

/// Installs all the versions in one safepoint, and invalidates all compiled code.
pub fn install_versions(thread: &mut Thread, versions: &[Version]) {
    let world = thread.stop_the_world();
    for Version(version) in versions {
        version.become_latest();
        for new in version.methods().iter().filter(|method| !method.is_abstract()) {
            let old = version.original().declared_method(new.name(), new.descriptor().descriptor());
            // A method that stays native keeps its binding.
            if let Some(old) = old.filter(|old| !(old.is_native() && new.is_native())) {
                old.forward_to(new);
            }
        }
    }
    dependencies::discard_all_code(&world, format_args!("a class was redefined"));
    discard_reflection_caches(&world, versions);
    for Version(version) in versions {
        events::emit(world.thread(), Event::ClassRedefined { class: version.original() });
    }
}

/// The library drops its reflection data when a class's `classRedefinedCount` changes. Subtypes cache inherited
/// members, so theirs changes too.
fn discard_reflection_caches(world: &StoppedWorld, versions: &[Version]) {
    let changed: FxHashSet<_> = versions.iter().map(|Version(version)| version.original()).collect();
    for class in world.classes().filter(|class| class.is_defined()) {
        if class.ancestry().chain(class.all_interfaces().iter().copied()).any(|it| changed.contains(it)) {
            let mirror = class.mirror(world.thread());
            mirror.set(&mirror::REDEFINITIONS, mirror.get::<i32>(&mirror::REDEFINITIONS).wrapping_add(1));
        }
    }
}
