//! Resolving a field or a method by name (JVMS 5.4.3.2 to 5.4.3.4), for constant pools, method handles and JNI.
//!
//! `user` is the class that asks. With one, access is checked and loader constraints are imposed.

use classfile::{FieldType, MethodDescriptor, MethodFlags, Utf8};
use metadata::{Class, Field, Method, constraints, signature_text};
use mutator::{Result, Thread};

use super::access;
use super::link::constraint_error;
use crate::exceptions::{
    ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, NO_SUCH_FIELD_ERROR, NO_SUCH_METHOD_ERROR, Throwing,
};

pub fn field<'a>(
    thread: &mut Thread,
    user: Option<&Class>,
    class: &'a Class,
    name: Utf8,
    descriptor: Utf8,
) -> Result<&'a Field> {
    let Some(field) = class.find_field(name, descriptor) else {
        let ty = FieldType::parse(descriptor).map_or_else(|| descriptor.to_string(), FieldType::java_name);
        return Err(
            thread.throw(&NO_SUCH_FIELD_ERROR, format_args!("Class {class} does not have member field '{ty} {name}'"))
        );
    };
    if let Some(user) = user {
        check_access(thread, user, class, field.holder(), field.flags.bits(), || format!("field {field}"))?;
        constraints::require([user, field.holder()], [field.descriptor()])
            .map_err(|it| constraint_error(thread, it, field))?;
    }
    Ok(field)
}

/// `names_interface` is whether the reference claims that `class` is one.
pub fn method<'a>(
    thread: &mut Thread,
    user: Option<&Class>,
    class: &'a Class,
    names_interface: bool,
    name: Utf8,
    descriptor: MethodDescriptor,
) -> Result<&'a Method> {
    if class.is_interface() != names_interface {
        let (found, expected) = if names_interface { ("class", "interface") } else { ("interface", "class") };
        let message = format_args!("Found {found} {class}, but {expected} was expected");
        return Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
    }
    let Some(method) = class.find_method(name, descriptor.descriptor()) else {
        let signature = signature_text(&format!("{class}.{name}"), descriptor);
        return Err(thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("'{signature}'")));
    };
    // The `clone` of an array is public.
    if let Some(user) = user.filter(|_| !(class.is_array() && name == "clone")) {
        check_access(thread, user, class, method.holder(), method.flags.bits(), || {
            format!("method '{}'", method.signature())
        })?;
        constraints::require([user, method.holder()], constraints::types_of(method.descriptor()))
            .map_err(|it| constraint_error(thread, it, method))?;
    }
    Ok(method)
}

fn check_access(
    thread: &mut Thread,
    user: &Class,
    named: &Class,
    holder: &Class,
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
