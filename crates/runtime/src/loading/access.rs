//! Access control (JVMS 5.4.4), and the text by which error messages name a class's module and loader.

use classfile::{ClassFlags, MethodFlags};
use metadata::{Class, dotted};
use mutator::{LoaderObject, Result, Thread};

use super::{Loading, Resolving};
use crate::exceptions::{ILLEGAL_ACCESS_ERROR, Throwing};

/// Why `user` may not name `class`, if it may not.
pub fn obstacle_to_class(thread: &Thread, user: &Class, class: &Class) -> Option<String> {
    let class = class.element();
    let is_public_nearby = class.module() == user.module() && class.flags.contains(ClassFlags::PUBLIC);
    if is_public_nearby || class.is_primitive() || user.is_in_runtime_package_of(class) {
        return None;
    }
    let (reader, exporter) = (user.module(), class.module());
    if !class.flags.contains(ClassFlags::PUBLIC) {
        Some(describe_places(thread, class, user))
    } else if !reader.reads(exporter) {
        Some(format!("{reader} does not read {exporter}"))
    } else if !exporter.exports(class.package_name(), reader) {
        Some(format!("{exporter} does not export {} to {reader}", dotted(class.package_name())))
    } else {
        None
    }
}

pub fn check_class(thread: &mut Thread, user: &Class, class: &Class) -> Result<()> {
    let Some(obstacle) = obstacle_to_class(thread, user, class) else { return Ok(()) };
    let class = class.element();
    let message = if class.flags.contains(ClassFlags::PUBLIC) {
        format!(
            "class {user} (in {}) cannot access class {class} (in {}) because {obstacle}",
            user.module(),
            class.module()
        )
    } else {
        format!("failed to access class {class} from class {user} ({obstacle})")
    };
    Err(thread.throw(&ILLEGAL_ACCESS_ERROR, message))
}

/// Whether `user` may use a member of `holder` that it names through the class `named`. Fields and methods have these
/// flags at the same bits.
pub fn may_use_member(thread: &mut Thread, user: &Class, named: &Class, holder: &Class, flags: u16) -> Result<bool> {
    let flags = MethodFlags::from_bits_retain(flags);
    if flags.contains(MethodFlags::PUBLIC) || user == holder {
        return Ok(true);
    }
    if flags.contains(MethodFlags::PRIVATE) {
        return Ok(user.nest_host(thread)? == holder.nest_host(thread)?);
    }
    let is_related = flags.is_static() || named.is_subtype_of(user) || user.is_subtype_of(named);
    let is_inherited = flags.contains(MethodFlags::PROTECTED) && user.is_subtype_of(holder) && is_related;
    Ok(is_inherited || user.is_in_runtime_package_of(holder))
}

fn place(thread: &Thread, class: &Class) -> String {
    let version = class.module().version.get().filter(|_| !class.loader().is_trusted(thread));
    let version = version.map(|version| format!("@{version}")).unwrap_or_default();
    format!("{}{version} of loader {}", class.module(), class.loader().describe(thread))
}

/// `java.lang.String is in module java.base of loader 'bootstrap'`.
pub fn describe_place(thread: &Thread, class: &Class) -> String {
    format!("{class} is in {}", place(thread, class))
}

pub fn describe_places(thread: &Thread, first: &Class, second: &Class) -> String {
    if first.module() == second.module() {
        format!("{first} and {second} are in {}", place(thread, first))
    } else {
        format!("{}; {}", describe_place(thread, first), describe_place(thread, second))
    }
}
