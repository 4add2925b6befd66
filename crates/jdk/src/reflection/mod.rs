//! The objects of `java.lang.reflect`, to and from the VM's fields and methods, and calls with boxed arguments.
//!
//! An object's `slot` is the member's position in its class. Its attributes come from the class's latest version.

mod constant_pools;
mod resolved_methods;

use classfile::AnnotationFormat::{self, Declarations, Parameters};
use classfile::{BasicType, ClassFlags, Utf8};
pub use constant_pools::{class_of_constant_pool, constant_tag, new_constant_pool};
use metadata::{Class, Field, Method, known};
use mutator::{Argument, Kept, Object, Result, Thread, Value, arguments, strings};
pub use resolved_methods::{member_flags, new_resolved_method, resolved_method_of};
use runtime::exceptions::{ILLEGAL_ARGUMENT, INTERNAL_ERROR};
use runtime::objects::boxing;
use runtime::prelude::*;
use runtime::redefinition::KeepLatest;

metadata::known_classes! {
    field = "java/lang/reflect/Field" {
        field CLAZZ = "clazz";
        field SLOT = "slot";
        field NAME = "name";
        field TYPE = "type";
        field MODIFIERS = "modifiers";
        field FLAGS = "flags";
        field TRUSTED_FINAL = "trustedFinal";
        field SIGNATURE = "signature";
        field ANNOTATIONS = "annotations";
    }
    method = "java/lang/reflect/Method" {
        field CLAZZ = "clazz";
        field SLOT = "slot";
        field NAME = "name";
        field RETURN_TYPE = "returnType";
        field PARAMETER_TYPES = "parameterTypes";
        field EXCEPTION_TYPES = "exceptionTypes";
        field MODIFIERS = "modifiers";
        field SIGNATURE = "signature";
        field ANNOTATIONS = "annotations";
        field PARAMETER_ANNOTATIONS = "parameterAnnotations";
        field ANNOTATION_DEFAULT = "annotationDefault";
        field ACCESSOR = "methodAccessor";
    }
    direct_accessor = "jdk/internal/reflect/DirectMethodHandleAccessor" {
        method NATIVE = "nativeAccessor" "(Ljava/lang/reflect/Method;Z)Ljdk/internal/reflect/MethodAccessorImpl;";
    }
    constructor = "java/lang/reflect/Constructor" {
        field CLAZZ = "clazz";
        field SLOT = "slot";
        field PARAMETER_TYPES = "parameterTypes";
        field EXCEPTION_TYPES = "exceptionTypes";
        field MODIFIERS = "modifiers";
        field SIGNATURE = "signature";
        field ANNOTATIONS = "annotations";
        field PARAMETER_ANNOTATIONS = "parameterAnnotations";
    }
    invocation_target = "java/lang/reflect/InvocationTargetException" {}
}

/// A bit of `Field.flags`, which releases without it keep in `trustedFinal`.
const TRUSTED_FINAL_FLAG: i32 = 0x10;
const NULL_RESTRICTED_FLAG: i32 = 0x20;

pub fn optional_string(thread: &mut Thread, text: Option<Utf8>) -> Result<Option<Object>> {
    text.map(|text| strings::from_utf8(thread, text)).transpose()
}

/// The `byte[]` from which the library parses an attribute of this version of a class.
pub fn annotation_bytes(
    thread: &mut Thread,
    version: &Class,
    format: AnnotationFormat,
    body: Option<&[u8]>,
) -> Result<Option<Object>> {
    let Some(body) = body else { return Ok(None) };
    let is_full = || thread.throw(&INTERNAL_ERROR, format_args!("the versions of {version} have too many constants"));
    let merged = version.merged_annotations(format, body).ok_or_else(is_full)?;
    Object::new_byte_array(thread, &merged).map(Some)
}

pub fn class_array(thread: &mut Thread, classes: &[&Class]) -> Result<Object> {
    known::class::CLASS.array_of(thread, classes, |thread, class| Ok(class.mirror(thread)))
}

fn holder_and_slot(member: &Object, clazz: &Field, slot: &Field) -> (Kept<Class>, usize) {
    let mirror = member.reference(clazz).expect("a member has a declaring class");
    (Kept::through(mirror, Class::of_mirror), member.get::<i32>(slot) as usize)
}

pub fn field_of(reflected: &Object) -> Kept<Field> {
    let (holder, slot) = holder_and_slot(reflected, &field::CLAZZ, &field::SLOT);
    holder.map(|holder| &holder.fields()[slot])
}

/// The method behind a `Method` or a `Constructor`.
pub fn method_of(executable: &Object) -> Kept<Method> {
    let (holder, slot) = if method::CLASS.is_instance(executable) {
        holder_and_slot(executable, &method::CLAZZ, &method::SLOT)
    } else {
        holder_and_slot(executable, &constructor::CLAZZ, &constructor::SLOT)
    };
    holder.map(|holder| &holder.methods()[slot])
}

pub fn new_field(thread: &mut Thread, field: &Field) -> Result<Object> {
    let latest = field.keep_latest(thread);
    let info = latest.info().expect("only declared fields are reflected");
    let object = field::CLASS.allocate(thread)?;
    object.set(&field::SLOT, i32::from(field.index));
    object.set(&field::MODIFIERS, i32::from(field.flags.bits()));
    match field::FLAGS.find() {
        Some(flags) => {
            let trust = if field.is_trusted_final() { TRUSTED_FINAL_FLAG } else { 0 };
            object.set(flags, trust | if field.is_null_restricted() { NULL_RESTRICTED_FLAG } else { 0 });
        }
        None => object.set_boolean(&field::TRUSTED_FINAL, field.is_trusted_final()),
    }
    for (place, value) in [
        (&field::CLAZZ, Some(field.holder().mirror(thread))),
        (&field::NAME, Some(strings::literal(thread, field.name())?)),
        (&field::TYPE, Some(field.holder().loader().resolve_type(thread, field.descriptor())?.mirror(thread))),
        (&field::SIGNATURE, optional_string(thread, info.signature)?),
        (&field::ANNOTATIONS, annotation_bytes(thread, latest.holder(), Declarations, info.annotations.visible)?),
    ] {
        object.set_reference(place, value.as_ref());
    }
    Ok(object)
}

fn parameter_classes<'a>(thread: &mut Thread, method: &'a Method) -> Result<Vec<&'a Class>> {
    method.descriptor().parameters().map(|ty| method.holder().loader().resolve_type(thread, ty)).collect()
}

/// A `Method` or a `Constructor`.
pub fn new_executable(thread: &mut Thread, method: &Method) -> Result<Object> {
    let (holder, latest) = (method.holder(), method.keep_latest(thread));
    let (info, slot) = latest.info().zip(method.original().index()).expect("only declared methods are reflected");
    let exceptions: Result<Vec<_>> =
        info.exceptions.map(|index| latest.holder().resolve_class(thread, index)).collect();
    macro_rules! executable {
        ($kind:ident) => {{
            let object = $kind::CLASS.allocate(thread)?;
            object.set(&$kind::SLOT, i32::from(slot));
            object.set(&$kind::MODIFIERS, i32::from(latest.flags.bits()));
            let parameters = parameter_classes(thread, method)?;
            for (place, value) in [
                (&$kind::CLAZZ, Some(holder.mirror(thread))),
                (&$kind::PARAMETER_TYPES, Some(class_array(thread, &parameters)?)),
                (&$kind::EXCEPTION_TYPES, Some(class_array(thread, &exceptions?)?)),
                (&$kind::SIGNATURE, optional_string(thread, info.signature)?),
                (
                    &$kind::ANNOTATIONS,
                    annotation_bytes(thread, latest.holder(), Declarations, info.annotations.visible)?,
                ),
                (
                    &$kind::PARAMETER_ANNOTATIONS,
                    annotation_bytes(thread, latest.holder(), Parameters, info.parameter_annotations)?,
                ),
            ] {
                object.set_reference(place, value.as_ref());
            }
            object
        }};
    }
    if method.is_constructor() {
        return Ok(executable!(constructor));
    }
    let object = executable!(method);
    let result = holder.loader().resolve_type(thread, method.descriptor().result())?;
    object.set_reference(&method::NAME, Some(&strings::literal(thread, method.name())?));
    object.set_reference(&method::RETURN_TYPE, Some(&result.mirror(thread)));
    let default = annotation_bytes(thread, latest.holder(), AnnotationFormat::Default, info.annotation_default)?;
    object.set_reference(&method::ANNOTATION_DEFAULT, default.as_ref());
    if is_called_once(method) {
        let accessor = direct_accessor::NATIVE.call(thread, arguments![&object, false])?.into_object();
        object.set_reference(&method::ACCESSOR, accessor.as_ref());
    }
    Ok(object)
}

/// The library calls an enum's `values` through reflection, once, for `EnumSet`, `EnumMap` and `valueOf`. A method handle
/// for that call would often be the only one that a short program needs, and the first takes milliseconds to make. The
/// program's own enums are left alone, since a trace from their initializers would show the difference.
fn is_called_once(method: &Method) -> bool {
    let holder = method.holder();
    holder.flags.contains(ClassFlags::ENUM)
        && holder.loader().is_boot()
        && method.is_static()
        && method.name() == "values"
}

/// A primitive after an identity or widening conversion (JLS 5.1.2), if there is one between the types.
pub fn widen(value: Value, from: BasicType, to: BasicType) -> Option<Value> {
    use BasicType::{Boolean, Byte, Double, Float, Int, Long, Short};
    match (value, to) {
        (value, _) if from == to => Some(value),
        _ if from == Boolean => None,
        (Value::Int(number), Short) if from == Byte => Some(Value::Int(number)),
        (Value::Int(number), Int) => Some(Value::Int(number)),
        (Value::Int(number), Long) => Some(Value::Long(number.into())),
        (Value::Int(number), Float) => Some(Value::Float(number as f32)),
        (Value::Int(number), Double) => Some(Value::Double(number.into())),
        (Value::Long(number), Float) => Some(Value::Float(number as f32)),
        (Value::Long(number), Double) => Some(Value::Double(number as f64)),
        (Value::Float(number), Double) => Some(Value::Double(number.into())),
        _ => None,
    }
}

/// `Method.invoke`, once access has been checked.
pub fn invoke(
    thread: &mut Thread,
    method: &Method,
    receiver: Option<Object>,
    boxed: Option<Object>,
) -> Result<Option<Object>> {
    method.holder().initialize(thread)?;
    let mut values = Vec::new();
    if !method.is_static() {
        let receiver = thread.non_null(receiver)?;
        if !receiver.class().is_subtype_of(method.holder()) {
            let message = format_args!("object of type {} is not an instance of {}", receiver.class(), method.holder());
            return Err(thread.throw(&ILLEGAL_ARGUMENT, message));
        }
        values.push(Value::from(receiver));
    }
    let (classes, given) = (parameter_classes(thread, method)?, boxed.as_ref().map_or(0, Object::length));
    if given != classes.len() {
        let message = format_args!("wrong number of arguments: {given} expected: {}", classes.len());
        return Err(thread.throw(&ILLEGAL_ARGUMENT, message));
    }
    for (class, argument) in classes.into_iter().zip(boxed.iter().flat_map(Object::elements)) {
        let value = if class.is_primitive() {
            argument.as_ref().and_then(boxing::unbox).and_then(|(ty, value)| widen(value, ty, class.basic_type()))
        } else {
            argument.as_ref().is_none_or(|object| object.class().is_subtype_of(class)).then_some(argument.into())
        };
        values.push(value.ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "argument type mismatch"))?);
    }
    let arguments: Vec<Argument> = values.iter().map(Value::borrow).collect();
    let result = method.call_virtual(thread, &arguments);
    let result = result.map_err(|thrown| thread.throw_wrapping(&invocation_target::CLASS, &thrown.0))?;
    boxing::to_object(thread, method.descriptor().result().basic_type(), result.borrow())
}
