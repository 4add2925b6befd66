//! `MethodHandleNatives`: resolving a `MemberName` to a field or a method.
//!
//! A resolved name holds its member in a hidden field, and its reference kind says how a call selects from there.

use classfile::{MethodDescriptor, ReferenceKind, Utf8, names};
use code::dependencies;
use metadata::known::member_name;
use metadata::{Class, Field, Method, MethodKind, known, polymorphic};
use mutator::{Object, Result, Thread, Value, strings};
use runtime::builtin;
use runtime::exceptions::{ILLEGAL_ARGUMENT, INCOMPATIBLE_CLASS_CHANGE_ERROR, NO_SUCH_METHOD_ERROR};
use runtime::loading::{access, resolve};
use runtime::natives::Builtin;
use runtime::objects::boxing;
use runtime::prelude::*;
use runtime::sites::dynamic;
use vmdata::LowAddress;

use crate::reflection::{self, member_flags, new_resolved_method};

metadata::known_classes! {
    method_type = "java/lang/invoke/MethodType" {
        field RESULT = "rtype";
        field PARAMETERS = "ptypes";
    }
}

/// Bits of `MemberName.flags`, above the modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const IS_TRUSTED_FINAL: i32 = 0x20_0000;
const IS_NULL_RESTRICTED: i32 = 0x80_0000;
const KIND_SHIFT: i32 = 24;

/// The mode of `publicLookup`, whose lookup class is only a stand-in.
const UNCONDITIONAL: i32 = 0x20;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "init" => builtin!(init),
        "expand" => builtin!(expand),
        "resolve" => {
            builtin!(|thread: &mut Thread, name: Object, caller: Option<Object>, mode: i32, is_speculative: bool| {
                let caller = caller.as_ref().filter(|_| mode != UNCONDITIONAL).map(Class::of_mirror);
                match resolve_name(thread, &name, caller) {
                    Ok(()) => Ok(Some(name)),
                    Err(_) if is_speculative => Ok(None),
                    Err(error) => Err(error),
                }
            })
        }
        "objectFieldOffset" | "staticFieldOffset" => {
            builtin!(|thread: &mut Thread, name: Object| {
                resolved_field(thread, &name).map(|field| i64::from(field.offset))
            })
        }
        "staticFieldBase" => {
            builtin!(|thread: &mut Thread, name: Object| {
                resolved_field(thread, &name).map(|field| field.holder().mirror(thread))
            })
        }
        "setCallSiteTargetNormal" | "setCallSiteTargetVolatile" => {
            builtin!(|thread: &mut Thread, site: Object, target: Option<Object>| {
                dependencies::set_call_site_target(thread, &site, target.as_ref());
                Ok(())
            })
        }
        // The library's assertions use the next two. The VM lists no constants to be checked.
        "getMemberVMInfo" => builtin!(vm_info),
        "getNamedCon" => builtin!(|_: &mut Thread, _: i32, _: Object| Ok(0)),
        _ => return None,
    })
}

fn reference_kind(name: &Object) -> Option<ReferenceKind> {
    ReferenceKind::from_u8((name.get::<i32>(&member_name::FLAGS) >> KIND_SHIFT) as u8 & 0xf)
}

fn field_target(name: &Object) -> Option<&Field> {
    let target = LowAddress(name.get::<i32>(&member_name::VM_TARGET).cast_unsigned());
    let is_field = name.get::<i32>(&member_name::FLAGS) & IS_FIELD != 0;
    // SAFETY: the hidden field of such a name holds zero or a field.
    (is_field && !target.is_null()).then(|| unsafe { Field::at(target) })
}

fn resolved_field<'a>(thread: &mut Thread, name: &'a Object) -> Result<&'a Field> {
    field_target(name).ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "mname not resolved"))
}

fn set_field(thread: &Thread, name: &Object, field: &Field, is_setter: bool) {
    let kind = match (field.flags.is_static(), is_setter) {
        (false, false) => ReferenceKind::GetField,
        (true, false) => ReferenceKind::GetStatic,
        (false, true) => ReferenceKind::PutField,
        (true, true) => ReferenceKind::PutStatic,
    };
    let trust = if field.is_trusted_final() { IS_TRUSTED_FINAL } else { 0 };
    let restriction = if field.is_null_restricted() { IS_NULL_RESTRICTED } else { 0 };
    name.set(
        &member_name::FLAGS,
        i32::from(field.flags.bits()) | IS_FIELD | trust | restriction | (kind as i32) << KIND_SHIFT,
    );
    name.set(&member_name::VM_TARGET, field.address().0.cast_signed());
    name.set_reference(&member_name::CLAZZ, Some(&field.holder().mirror(thread)));
}

/// `named` is the class through which the method was found.
fn set_method(thread: &mut Thread, name: &Object, named: &Class, method: &Method, is_special: bool) -> Result<()> {
    named.link(thread)?;
    method.holder().link(thread)?;
    let (kind, class) = match method.holder() {
        holder if method.is_static() => (ReferenceKind::InvokeStatic, holder),
        holder if is_special || method.is_statically_bound() => (ReferenceKind::InvokeSpecial, holder),
        holder if !holder.is_interface() => (ReferenceKind::InvokeVirtual, holder),
        holder if named.is_interface() => (ReferenceKind::InvokeInterface, holder),
        _ => (ReferenceKind::InvokeVirtual, named),
    };
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    name.set_reference(&member_name::METHOD, Some(&new_resolved_method(thread, method)?));
    name.set(&member_name::FLAGS, member_flags(method) | sort | (kind as i32) << KIND_SHIFT);
    name.set(&member_name::VM_TARGET, method.address().0.cast_signed());
    name.set_reference(&member_name::CLAZZ, Some(&class.mirror(thread)));
    Ok(())
}

/// Fills a name from a `Field`, `Method` or `Constructor`. A signature-polymorphic method leaves it unresolved.
fn init(thread: &mut Thread, name: Object, reflected: Object) -> Result<()> {
    if reflection::field::CLASS.is_instance(&reflected) {
        set_field(thread, &name, &reflection::field_of(&reflected), false);
        return Ok(());
    }
    let method = &*reflection::method_of(&reflected);
    if polymorphic::is_polymorphic(method) { Ok(()) } else { set_method(thread, &name, method.holder(), method, false) }
}

/// Gives a resolved name whichever of its name and type it lacks.
fn expand(thread: &mut Thread, name: Object) -> Result<()> {
    let texts = match dynamic::member_target(&name) {
        Some(method) => [method.name(), method.descriptor().descriptor()],
        None => resolved_field(thread, &name).map(|field| [field.name(), field.descriptor().descriptor()])?,
    };
    for (field, text) in [&member_name::NAME, &member_name::TYPE].into_iter().zip(texts) {
        if name.reference(field).is_none() {
            name.set_reference(field, Some(&strings::literal(thread, text)?));
        }
    }
    Ok(())
}

/// The descriptor of a `Class`, a `MethodType` or a `String`.
fn descriptor_of(ty: &Object) -> Vec<u8> {
    let of_mirror = |mirror: Object| Class::of_mirror(&mirror).descriptor();
    if method_type::CLASS.is_instance(ty) {
        let parameters = ty.reference(&method_type::PARAMETERS);
        let parameters = parameters.iter().flat_map(Object::elements).flatten().flat_map(of_mirror);
        let result = ty.reference(&method_type::RESULT).into_iter().flat_map(of_mirror);
        [b'('].into_iter().chain(parameters).chain([b')']).chain(result).collect()
    } else if known::string::CLASS.is_instance(ty) {
        strings::to_utf8(ty)
    } else {
        of_mirror(ty.clone())
    }
}

fn resolve_name(thread: &mut Thread, name: &Object, caller: Option<&Class>) -> Result<()> {
    if name.get::<i32>(&member_name::VM_TARGET) != 0 {
        return Ok(());
    }
    let parts = [&member_name::CLAZZ, &member_name::NAME, &member_name::TYPE].map(|field| name.reference(field));
    let ([Some(class), Some(simple_name), Some(ty)], Some(kind)) = (parts, reference_kind(name)) else {
        return Err(thread.throw(&ILLEGAL_ARGUMENT, "nothing to resolve"));
    };
    let (class, simple_name, descriptor) =
        (Class::of_mirror(&class), strings::to_utf8(&simple_name), descriptor_of(&ty));
    let (simple_name, descriptor) = (Utf8(&simple_name), Utf8(&descriptor));
    if let Some(caller) = caller {
        access::check_class(thread, caller, class)?;
    }
    class.link(thread)?;
    if kind.is_field_access() {
        let field = resolve::field(thread, None, class, simple_name, descriptor)?;
        // The library checks access to fields itself, with its own messages. Loader constraints are still the VM's.
        if let Some(caller) = caller
            && access::may_use_member(thread, caller, class, field.holder(), field.flags.bits())?
        {
            resolve::field(thread, Some(caller), class, simple_name, descriptor)?;
        }
        set_field(thread, name, field, matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic));
        return Ok(());
    }
    let wants_constructor = name.get::<i32>(&member_name::FLAGS) & IS_CONSTRUCTOR != 0;
    let descriptor = MethodDescriptor::new(descriptor);
    let missing =
        |thread: &mut Thread| thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("{class}.{simple_name}{descriptor}"));
    if wants_constructor != (simple_name == names::CONSTRUCTOR) || simple_name == names::CLASS_INITIALIZER {
        return Err(missing(thread));
    }
    let names_interface = match kind {
        ReferenceKind::InvokeVirtual => false,
        ReferenceKind::InvokeInterface => true,
        _ => class.is_interface(),
    };
    let mut method = resolve::method(thread, caller, class, names_interface, simple_name, descriptor)?;
    if polymorphic::is_polymorphic(method) {
        method = dynamic::linker(thread, method, descriptor)?.ok_or_else(|| missing(thread))?;
    }
    if method.is_static() != (kind == ReferenceKind::InvokeStatic) {
        let expected = if method.is_static() { "non-static" } else { "static" };
        let message = format_args!("Expected {expected} method '{}'", method.signature());
        return Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
    }
    let is_special = kind == ReferenceKind::InvokeSpecial;
    if is_special && method.is_virtual() {
        method = caller.unwrap_or(class).select_special(class, method).unbridged();
        if let MethodKind::Failure(failure) = method.kind() {
            return Err(thread.throw_for_selection(failure));
        }
    }
    set_method(thread, name, class, method, is_special)
}

/// `getMemberVMInfo`: a pair of an index, which is negative for a method that is not dispatched, and either the
/// member's class or the name itself.
fn vm_info(thread: &mut Thread, name: Object) -> Result<Object> {
    let is_dispatched =
        matches!(reference_kind(&name), Some(ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface));
    let (index, target) = match (field_target(&name), dynamic::member_target(&name)) {
        (Some(field), _) => (field.offset.into(), field.holder().mirror(thread)),
        (_, Some(method)) if is_dispatched => (method.vtable_index().unwrap_or(method.head.selector).into(), name),
        _ => (-1, name),
    };
    let index = boxing::to_object(thread, classfile::BasicType::Long, Value::Long(index))?;
    let index = thread.non_null(index)?;
    known::object::CLASS.array_of(thread, [index, target], |_, element| Ok(element))
}
