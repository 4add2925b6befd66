//! Finding a field or a method by name (JVMS 5.4.3.2 to 5.4.3.4), for constant pools, method handles and JNI.
//!
//! `user` is the class that asks. With one, access is checked and loader constraints are imposed.

use classfile::{FieldType, MethodDescriptor, MethodFlags, Utf8};

use super::method::signature_text;
use super::{Class, Field, Method, access, constraints};
use crate::exceptions::{
    ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, NO_SUCH_FIELD_ERROR, NO_SUCH_METHOD_ERROR,
};
use crate::invoke::polymorphic;
use crate::{Result, Thread};

/// The first that a search finds which takes a class, then its interfaces depth first, then its superclass.
pub fn find_field(class: &'static Class, name: Utf8, descriptor: Utf8) -> Option<&'static Field> {
    class.ancestry().find_map(|class| {
        let mut searched = [class].into_iter().chain(class.own_interfaces());
        searched.find_map(|holder| holder.declared_field(name, descriptor))
    })
}

pub fn field(
    thread: &Thread,
    user: Option<&'static Class>,
    class: &'static Class,
    name: Utf8,
    descriptor: Utf8,
) -> Result<&'static Field> {
    let Some(field) = find_field(class, name, descriptor) else {
        let ty = FieldType::parse(descriptor).map_or_else(|| descriptor.to_string(), FieldType::java_name);
        return Err(
            thread.throw(&NO_SUCH_FIELD_ERROR, format_args!("Class {class} does not have member field '{ty} {name}'"))
        );
    };
    if let Some(user) = user {
        check_access(thread, user, class, field.holder, field.flags.bits(), || format!("field {field}"))?;
        constraints::require(thread, [user, field.holder], [field.descriptor], field)?;
    }
    Ok(field)
}

/// The method of a class or of an interface. For a signature-polymorphic one, any descriptor finds its declaration.
pub fn find_method(class: &'static Class, name: Utf8, descriptor: Utf8) -> Option<&'static Method> {
    let is_inherited = |method: &&Method| {
        method.holder == class
            || !method.is_constructor()
                && (!class.is_interface() || method.flags.contains(MethodFlags::PUBLIC) && !method.is_static())
    };
    let declared = |class| polymorphic::declaration(class, name).or_else(|| class.declared_method(name, descriptor));
    class
        .ancestry()
        .find_map(|class| declared(class).filter(is_inherited))
        .or_else(|| class.sole_default_method(name, descriptor))
        .or_else(|| class.superinterface_methods(name, descriptor).next())
}

/// `names_interface` is whether the reference claims that `class` is one.
pub fn method(
    thread: &Thread,
    user: Option<&'static Class>,
    class: &'static Class,
    names_interface: bool,
    name: Utf8,
    descriptor: MethodDescriptor,
) -> Result<&'static Method> {
    if class.is_interface() != names_interface {
        let (found, expected) = if names_interface { ("class", "interface") } else { ("interface", "class") };
        let message = format_args!("Found {found} {class}, but {expected} was expected");
        return Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
    }
    let Some(method) = find_method(class, name, descriptor.descriptor()) else {
        let signature = signature_text(&format!("{class}.{name}"), descriptor);
        return Err(thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("'{signature}'")));
    };
    // The `clone` of an array is public.
    if let Some(user) = user.filter(|_| !(class.is_array() && name == "clone")) {
        check_access(thread, user, class, method.holder, method.flags.bits(), || {
            format!("method '{}'", method.signature())
        })?;
        constraints::require(thread, [user, method.holder], constraints::types_of(method.descriptor), method)?;
    }
    Ok(method)
}

fn check_access(
    thread: &Thread,
    user: &'static Class,
    named: &'static Class,
    holder: &'static Class,
    flags: u16,
    member: impl FnOnce() -> String,
) -> Result<()> {
    if access::may_use_member(thread, user, named, holder, flags)? {
        return Ok(());
    }
    let visibility = match MethodFlags::from_bits_retain(flags) {
        flags if flags.contains(MethodFlags::PRIVATE) => "private ",
        flags if flags.contains(MethodFlags::PROTECTED) => "protected ",
        _ => "",
    };
    let places = access::describe_places(thread, user, holder);
    let message = format!("class {user} tried to access {visibility}{} ({places})", member());
    Err(thread.throw(&ILLEGAL_ACCESS_ERROR, message))
}
