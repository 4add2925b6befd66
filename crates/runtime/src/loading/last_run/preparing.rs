//! The helper thread that builds the last run's boot classes on another processor, shortly before they are needed.
//!
//! It makes only metadata that follows from the image alone: classes, vtables, decoded methods, and member references into
//! classes that will be loaded before the reference can be used. It allocates no object, runs no Java code, lists no
//! class and changes no class's state, so nothing can observe it. It keeps near the program, which bounds the memory
//! that it wastes when this run differs from the last.

use std::time::Duration;

use classfile::{Checks, ClassFlags, MemberKind, MethodFlags, Utf8};
use metadata::{
    Class, ClassBytes, ClassParts, Module, Provenance, Resolution, ResolutionKey, boot_loader, polymorphic,
};
use mutator::thread::Unstarted;
use mutator::{SafeThread, Thread};

use super::boot_classes::{BootClasses, Use};
use crate::loading::define::parse_options;
use crate::loading::flat_fields::plan_without_loading;
use crate::runtime;

/// With a smaller lead over the program, in classes, building the next comes before finishing those that are built.
const SAFE_LEAD: usize = 24;
const LONGEST_LEAD: usize = 128;
const SHORTEST_NAP: Duration = Duration::from_micros(250);
/// Naps double while the program loads none of the expected classes, and the helper ends when they pass this.
const LONGEST_NAP: Duration = Duration::from_millis(150);
const METADATA_LEAD: usize = 128 << 10;
const STACK_BYTES: usize = 192 << 10;

pub(super) fn spawn(helper: Unstarted, classes: &'static BootClasses, saved: &'static [u8]) -> Result<(), Unstarted> {
    helper.spawn("Class Preparer".into(), STACK_BYTES, move |safe| {
        let uses: Vec<_> = Use::decode_all(saved).collect();
        metadata::allocate_apart();
        os::c_heap::grow_arena();
        prepare(safe, classes, &uses);
        // SAFETY: the thread has no Java frames and no handles, and nothing else has it.
        unsafe { safe.detach(|_| {}) };
    })
}

fn prepare(safe: SafeThread, classes: &BootClasses, uses: &[Use]) {
    let (mut built, mut finished, mut nap) = (0, 0, SHORTEST_NAP);
    while finished < uses.len() && nap < LONGEST_NAP {
        metadata::populate_ahead(METADATA_LEAD);
        let lead = if finished < built { SAFE_LEAD } else { LONGEST_LEAD };
        if built < uses.len().min(classes.progress() + lead) {
            let name = Utf8(uses[built].name);
            safe.run(|thread| classes.offer(name, || build(thread, classes, name)));
            (built, nap) = (built + 1, SHORTEST_NAP);
        } else if finished < built {
            safe.run(|_| finish(classes, &uses[finished]));
            finished += 1;
        } else {
            std::thread::sleep(nap);
            nap *= 2;
        }
    }
}

/// The class as loading would derive it, unless that depends on more than its supertypes. The thread must be running, since
/// a safepoint may not see a class that is half made.
fn build(_: &Thread, classes: &BootClasses, name: Utf8) -> Option<&'static Class> {
    let (loader, module) = (boot_loader(), Module::base());
    let expected = classes.file_of(name);
    let found = runtime().library.find_boot_class(module.name.as_deref(), name, expected.as_ref());
    let found = found.filter(|file| file.is_from_image)?;
    let bytes = ClassBytes::of(&found.bytes);
    let data = loader.loader_data();
    let bytes = data.keep_file(bytes, Provenance::File);
    expected.inspect(|file| bytes.share_digest(file));
    // Saved code is looked up by it.
    bytes.digest();
    let parsed = data.parse(bytes, Some(name), &parse_options(Checks::Waived)).ok()?;
    let file = Some(parsed.file).filter(|file| file.name == name)?;
    let parts = ClassParts {
        parsed,
        loader,
        module,
        superclass: match file.super_name {
            Some(name) => Some(classes.foresee(name)?),
            None => None,
        },
        interfaces: file.interfaces.iter().map(|&name| classes.foresee(name)).collect::<Option<_>>()?,
        field_plans: plan_without_loading(file)?,
        hidden_name: None,
        nest_host: None,
        is_trusted: true,
    };
    // SAFETY: all of the boot loader's metadata is permanent.
    Some(unsafe { Class::new(parts) })
}

/// Does what linking the class and running it would do first. The class may be in use already: threads may race for each
/// of these steps.
fn finish(classes: &BootClasses, used: &Use) {
    let Some(class) = classes.foresee(Utf8(used.name)) else { return };
    let is_plain =
        class.file().is_some_and(|file| file.loadable_descriptors.is_empty()) && !class.flags.is_value_class();
    if used.is_linked && is_plain && !class.is_interface() && class.superclass().is_none_or(Class::has_vtable) {
        // Without loadable descriptors nothing is loaded. Linking meets any error again.
        _ = class.fix_signature_values(&mut |_, _| Err(())).map(|()| class.link_methods());
    }
    used.called_methods().filter_map(|index| class.methods().get(index)).for_each(|method| _ = method.code());
    used.resolved_members().for_each(|index| _ = resolve_member(class, index));
}

/// Resolves a reference to a member, if that needs no loading by the time that `user` runs, and cannot fail.
fn resolve_member(user: &'static Class, index: u16) -> Option<()> {
    let member = user.pool().member_ref(index)?;
    let listed = || boot_loader().find_loaded(member.class);
    let named = user.ancestry().find(|class| class.name() == member.class).or_else(listed)?;
    let (outcome, holder, flags) = if member.kind == MemberKind::Field {
        let field = named.find_field(member.name, member.descriptor)?;
        (Resolution::Field(field), field.holder(), MethodFlags::from_bits_retain(field.flags.bits()))
    } else {
        let method = named.find_method(member.name, member.descriptor)?;
        let is_plain = named.is_interface() == (member.kind == MemberKind::InterfaceMethod);
        (is_plain && !polymorphic::is_polymorphic(method)).then_some(())?;
        (Resolution::Method(method), method.holder(), method.flags)
    };
    let may_name = named.module() == user.module()
        && (named.flags.contains(ClassFlags::PUBLIC) || user.is_in_runtime_package_of(named));
    // Whether a nestmate's private member may be used depends on the nest's host, which may have to be loaded.
    let may_use = flags.contains(MethodFlags::PUBLIC)
        || holder == user
        || !flags.contains(MethodFlags::PRIVATE) && user.is_in_runtime_package_of(holder);
    (may_name && may_use).then_some(())?;
    let record = |index, outcome| user.resolution(ResolutionKey::Constant(index), |_| Ok::<_, ()>(outcome)).ok();
    // An error that has been recorded for the class stands.
    matches!(record(member.class_index, Resolution::Class(named))?, (Resolution::Class(_), _)).then_some(())?;
    record(index, outcome).map(drop)
}
