//! Class redefinition, for agents: gives the methods of a loaded class new code.
//!
//! The new class file becomes a *version* of the class, with a constant pool of its own in which its name resolves to
//! the original. Each method of the original then forwards to its counterpart. Frames that run old code finish in it.
//! All that can fail is done by [`new_version`], so a batch is installed whole or not at all.

mod rules;

use classfile::ClassFlags;
use code::{EntryWords, dependencies};
use metadata::{Class, ClassBytes, ClassState, Field, Method, UnfinishedData, known, known_classes};
use mutator::thread::StoppedWorld;
use mutator::{ClassMirror, Kept, Object, SlotAccess, Thread};
pub use rules::{Refusal, check_retransformable, is_modifiable};
use rustc_hash::FxHashSet;

use crate::events::Event;
use crate::loading::{Definition, Linking, Resolving, derive, make_room, verify};
use crate::{config, events};

known_classes! {
    mirror = "java/lang/Class" {
        field REDEFINITIONS = "classRedefinedCount";
        field LATEST_VERSION = "vm.version";
    }
}

/// A class file that has been checked, and is not in use yet. It is garbage if it is dropped.
pub struct Version(Kept<Class>);

pub fn new_version(thread: &mut Thread, class: &Class, bytes: &[u8]) -> Result<Version, Refusal> {
    let class = class.original();
    check_retransformable(class)?;
    class.link(thread).and_then(|()| class.nest_host(thread)).map_err(Refusal::of_linking)?;
    let holder = make_room(thread, bytes.len()).and_then(|()| Object::allocate(thread, known::object::CLASS.loaded()));
    let holder = holder.map_err(|_| Refusal::OutOfMemory)?;
    let data = UnfinishedData::for_version(|slot| slot.fill(&holder));
    let definition = Definition { name: Some(class.name()), ..Definition::default() };
    let version = derive(thread, class.loader(), Some(&data), ClassBytes::Copied(bytes), &definition);
    let version = version.map_err(Refusal::of_deriving)?;
    let original_indexes = rules::compare(class, version)?;
    // SAFETY: the slot is filled next.
    unsafe { version.become_version_of(class, &original_indexes) };
    version.mirror_slot().fill(&class.mirror(thread));
    if config().verify {
        verify(thread, version).map_err(|thrown| Refusal::FailsVerification.unless_exhausted(&thrown))?;
    }
    version.set_state(ClassState::Initialized);
    Ok(Version(version.keep_alive(thread)))
}

/// Installs all the versions in one safepoint, and invalidates the compiled code that depends on their classes.
pub fn install_versions(world: &StoppedWorld, versions: &[Version]) {
    versions.iter().for_each(|Version(version)| install(world, version));
    let changed: FxHashSet<_> = versions.iter().map(|Version(version)| version.original()).collect();
    let is_changed = |method: &Method| changed.contains(method.holder().original());
    dependencies::invalidate_code_of(world, is_changed, format_args!("a class was redefined"));
    discard_reflection_caches(world, &changed);
    for Version(version) in versions {
        events::emit(world.thread(), Event::ClassRedefined { class: version.original() });
    }
}

fn install(world: &StoppedWorld, version: &Class) {
    let thread = world.thread();
    for new in version.methods().iter().filter(|method| !method.is_abstract()) {
        let original = new.original();
        // A method that stays native keeps its binding.
        let stays_native = original.is_native() && new.is_native();
        original.forward_to(world, if stays_native { original } else { new });
    }
    version.mirror(thread).set_reference(&mirror::LATEST_VERSION, version.keeper_slot().get(thread).as_ref());
    // SAFETY: that field keeps the version alive.
    unsafe { version.become_latest() };
}

/// The library drops its reflection data when a class's `classRedefinedCount` changes. Subtypes cache inherited
/// members, so theirs changes too.
fn discard_reflection_caches(world: &StoppedWorld, changed: &FxHashSet<&Class>) {
    let discard = |class: &Class| {
        let mirror = class.mirror(world.thread());
        mirror.set(&mirror::REDEFINITIONS, mirror.get::<i32>(&mirror::REDEFINITIONS).wrapping_add(1));
    };
    changed.iter().copied().for_each(discard);
    if changed.iter().any(|class| !class.flags.contains(ClassFlags::FINAL)) {
        let inherits = |class: &Class| {
            class.ancestry().skip(1).chain(class.all_interfaces().iter().copied()).any(|it| changed.contains(it))
        };
        world.classes().filter(|class| inherits(class) && class.is_defined()).for_each(discard);
    }
}

/// A class or a member as the latest class file has it, for use across safepoints. Another redefinition may come
/// meanwhile.
pub trait KeepLatest: Sized {
    fn keep_latest(&self, thread: &Thread) -> Kept<Self>;
}

impl KeepLatest for Class {
    fn keep_latest(&self, thread: &Thread) -> Kept<Self> {
        self.latest(thread).keep_alive(thread)
    }
}

impl KeepLatest for Method {
    fn keep_latest(&self, thread: &Thread) -> Kept<Self> {
        let latest = self.latest(thread);
        let index = latest.index().expect("only declared methods have versions");
        latest.holder().keep_alive(thread).map(|holder| &holder.methods()[usize::from(index)])
    }
}

impl KeepLatest for Field {
    fn keep_latest(&self, thread: &Thread) -> Kept<Self> {
        self.holder().keep_latest(thread).map(|holder| &holder.fields()[usize::from(self.index)])
    }
}
