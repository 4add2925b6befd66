//! Resolving the classes and members that a constant pool names (JVMS 5.4.3), and a class's nest host.

use classfile::{ClassFile, MemberKind, MethodDescriptor};
use easy_ext::ext;
use metadata::{Class, Field, Method, Resolution, ResolutionKey, known};
use mutator::{LoaderRoots, Result, SlotAccess, Thread, Thrown};

use super::{Loading, access, resolve};
use crate::exceptions::{LINKAGE_ERROR, Throwing, VIRTUAL_MACHINE_ERROR};

/// Resolving a class's symbolic references. The class keeps each result alive.
#[ext(Resolving)]
pub impl Class {
    /// The recorded outcome for `key`, which `resolve` gives if there is none yet. A `LinkageError` is recorded too.
    fn resolve_once(
        &self,
        thread: &mut Thread,
        key: ResolutionKey,
        resolve: impl for<'c> FnOnce(&mut Thread, &'c Class) -> Result<Resolution<'c>>,
    ) -> Result<Resolution<'_>> {
        let (resolution, is_own) = self.resolution(key, |class| match resolve(thread, class) {
            Err(error) if error.is(&LINKAGE_ERROR) => Ok(Resolution::Failed(class.loader_data().root(Some(&error.0)))),
            outcome => outcome,
        })?;
        let Resolution::Failed(slot) = resolution else { return Ok(resolution) };
        let recorded = Thrown(slot.get(thread).expect("a recorded error"));
        Err(if is_own { recorded } else { repeat(thread, recorded) })
    }

    fn resolve_class(&self, thread: &mut Thread, index: u16) -> Result<&Class> {
        let resolution = self.resolve_once(thread, ResolutionKey::Constant(index), |thread, user| {
            let name = user.pool().class_name(index).expect("a Class constant");
            // A hidden class has no name by which a loader could find it.
            if user.file().is_some_and(|file| file.name == name) {
                return Ok(Resolution::Class(user.original()));
            }
            let class = user.loader().resolve(thread, name)?;
            access::check_class(thread, user, class)?;
            Ok(Resolution::Class(class))
        })?;
        let Resolution::Class(class) = resolution else { unreachable!("a Class constant resolves to a class") };
        Ok(class)
    }

    fn resolve_field(&self, thread: &mut Thread, index: u16) -> Result<&Field> {
        let resolution = self.resolve_once(thread, ResolutionKey::Constant(index), |thread, user| {
            let member = user.member_ref(index);
            let class = user.resolve_class(thread, member.class_index)?;
            resolve::field(thread, Some(user.original()), class, member.name, member.descriptor).map(Resolution::Field)
        })?;
        let Resolution::Field(field) = resolution else { unreachable!("a field reference resolves to a field") };
        Ok(field)
    }

    fn resolve_method(&self, thread: &mut Thread, index: u16) -> Result<&Method> {
        let resolution = self.resolve_once(thread, ResolutionKey::Constant(index), |thread, user| {
            let member = user.member_ref(index);
            let class = user.resolve_class(thread, member.class_index)?;
            let (names_interface, descriptor) =
                (member.kind == MemberKind::InterfaceMethod, MethodDescriptor::new(member.descriptor));
            resolve::method(thread, Some(user.original()), class, names_interface, member.name, descriptor)
                .map(Resolution::Method)
        })?;
        let Resolution::Method(method) = resolution else { unreachable!("a method reference resolves to a method") };
        Ok(method)
    }

    /// A class whose `NestHost` attribute fails validation is its own host (JVMS 5.4.4).
    fn nest_host(&self, thread: &mut Thread) -> Result<&Class> {
        self.nest_host_with(|member| {
            let claim = member.file().and_then(|file| file.nest_host).filter(|_| !member.is_hidden);
            let claimed = match claim.map(|index| member.resolve_class(thread, index)).transpose() {
                Err(failure) if failure.is(&VIRTUAL_MACHINE_ERROR) => return Err(failure),
                resolved => resolved.ok().flatten(),
            };
            let lists_member =
                |file: &ClassFile| file.nest_members.iter().any(|it| file.pool.class_name(it) == Some(member.name()));
            let holds_up =
                |host: &&Class| member.is_in_runtime_package_of(host) && host.file().is_some_and(lists_member);
            Ok(claimed.filter(holds_up).unwrap_or(member))
        })
    }
}

/// A fresh error with the class, message and cause of a recorded one.
fn repeat(thread: &mut Thread, recorded: Thrown) -> Thrown {
    let error = thread.throw_instance_of(recorded.0.class(), recorded.message().as_deref());
    match recorded.0.reference(&known::throwable::CAUSE).filter(|cause| !cause.is_same(&recorded.0)) {
        Some(cause) => error.caused_by(&cause),
        None => error,
    }
}
