//! Chooses the verifier for a class, and answers the type checker's questions about loaded classes.

use std::cell::RefCell;

use classfile::{ClassFile, FieldFlags, Hierarchy, MemberKind, MemberRef, MethodFlags, Utf8, VerifyError, Version};
use metadata::Class;
use mutator::counters::count;
use mutator::{Result, Thread, Thrown};
use vmdata::Counter;

use super::last_run::{Digest, checked_classes};
use super::{Loading, Phase};
use crate::exceptions::{CLASS_FORMAT_ERROR, Throwing, VERIFY_ERROR};
use crate::{config, runtime};

pub(crate) fn verify(thread: &mut Thread, class: &Class) -> Result<()> {
    let Some(file) = class.file() else { return Ok(()) };
    let _timer = Phase::Verifying.begin();
    if !file.version.since_java(6) {
        return runtime().library.verify_by_inference(thread, class);
    }
    match check_types(file, &Surroundings { thread: RefCell::new(thread), current: class }) {
        Ok(()) => Ok(()),
        Err(VerifyError::Loading(thrown)) => Err(thrown),
        // Tools for Java 6 often left stack maps out, or left stale ones in (JVMS 4.10).
        Err(_) if !file.version.since_java(7) => runtime().library.verify_by_inference(thread, class),
        Err(VerifyError::IllTyped(message)) => Err(thread.throw(&VERIFY_ERROR, message)),
        Err(VerifyError::Malformed(message)) => Err(thread.throw(&CLASS_FORMAT_ERROR, message)),
    }
}

fn check_types(file: &ClassFile, surroundings: &Surroundings) -> std::result::Result<(), VerifyError<Thrown>> {
    let class = surroundings.current;
    let memory = checked_classes().filter(|_| !class.loader().is_boot());
    let Some((checked, digest)) = memory.and_then(|it| Some((it, Digest::of(class.source()?)?))) else {
        return classfile::verify(file, surroundings);
    };
    if let Some(transcript) = checked.transcript(digest)
        && classfile::replay_transcript(file, transcript, surroundings).map_err(VerifyError::Loading)?
    {
        count(Counter::RememberedVerification);
        return Ok(());
    }
    classfile::verify_with_transcript(file, surroundings).map(|transcript| checked.add(digest, Some(&transcript)))
}

struct Surroundings<'t> {
    /// The verifier asks through a shared reference, and one question at a time.
    thread: RefCell<&'t mut Thread>,
    current: &'t Class,
}

impl<'t> Hierarchy for Surroundings<'t> {
    type Class = &'t Class;
    type Error = Thrown;

    fn current(&self) -> Self::Class {
        // Subclasses extend the original class, never a version that redefines it.
        self.current.original()
    }

    fn is_hidden(&self) -> bool {
        self.current.is_hidden
    }

    fn may_compare_uninitialized(&self) -> bool {
        !Version { major: config().class_file_version, minor: 0 }.since_java(28)
    }

    fn load(&self, name: Utf8) -> Result<Self::Class> {
        self.current.loader().resolve(&mut self.thread.borrow_mut(), name)
    }

    fn name(&self, class: Self::Class) -> Utf8<'_> {
        class.name()
    }

    fn is_interface(&self, class: Self::Class) -> bool {
        class.is_interface()
    }

    fn is_subclass(&self, class: Self::Class, ancestor: Self::Class) -> bool {
        class.ancestry().any(|class| class == ancestor)
    }

    fn superclass(&self, class: Self::Class) -> Option<Self::Class> {
        class.superclass()
    }

    fn is_protected_elsewhere(&self, class: Self::Class, member: &MemberRef) -> bool {
        let holder = if member.kind == MemberKind::Field {
            let field = class.find_field(member.name, member.descriptor);
            field.filter(|field| field.flags.contains(FieldFlags::PROTECTED)).map(|field| field.holder())
        } else {
            let method = class.ancestry().find_map(|class| class.declared_method(member.name, member.descriptor));
            method.filter(|method| method.flags.contains(MethodFlags::PROTECTED)).map(|method| method.holder())
        };
        holder.is_some_and(|holder| !holder.is_in_runtime_package_of(self.current))
    }
}
