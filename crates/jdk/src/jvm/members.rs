//! Listing the members of a class, and calling them, for core reflection.

use classfile::AnnotationFormat::{Declarations, Types};
use classfile::{FieldFlags, MethodFlags, names};
use metadata::known::KnownClass;
use metadata::{Class, Method};
use mutator::{Object, Result, Thread, strings};
use runtime::bootstraps::is_lambda_factory;
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::prelude::*;
use runtime::redefinition::KeepLatest;

use super::exports;
use crate::reflection::{self, annotation_bytes, field_of, method_of, optional_string};

metadata::known_classes! {
    parameter = "java/lang/reflect/Parameter" {
        field NAME = "name";
        field MODIFIERS = "modifiers";
        field EXECUTABLE = "executable";
        field INDEX = "index";
    }
    component = "java/lang/reflect/RecordComponent" {
        field CLAZZ = "clazz";
        field NAME = "name";
        field TYPE = "type";
        field ACCESSOR = "accessor";
        field SIGNATURE = "signature";
        field ANNOTATIONS = "annotations";
        field TYPE_ANNOTATIONS = "typeAnnotations";
    }
}

fn executables(
    thread: &mut Thread,
    class: &Class,
    only_public: bool,
    kind: &KnownClass,
    is_wanted: impl Fn(&Method) -> bool,
) -> Result<Object> {
    class.link(thread)?;
    let is_listed =
        |method: &&Method| is_wanted(method) && (!only_public || method.flags.contains(MethodFlags::PUBLIC));
    let methods: Vec<_> = class.methods().iter().filter(is_listed).collect();
    kind.array_of(thread, methods, reflection::new_executable)
}

fn new_component(thread: &mut Thread, class: &Class, info: &classfile::RecordComponent) -> Result<Object> {
    let object = component::CLASS.allocate(thread)?;
    let getter = [b"()", info.descriptor.descriptor().as_bytes()].concat();
    let accessor = class.declared_method(info.name, classfile::Utf8(&getter));
    for (field, value) in [
        (&component::CLAZZ, Some(class.mirror(thread))),
        (&component::NAME, Some(strings::literal(thread, info.name)?)),
        (&component::TYPE, Some(class.loader().resolve_type(thread, info.descriptor)?.mirror(thread))),
        (&component::ACCESSOR, accessor.map(|method| reflection::new_executable(thread, method)).transpose()?),
        (&component::SIGNATURE, optional_string(thread, info.signature)?),
        (&component::ANNOTATIONS, annotation_bytes(thread, class, Declarations, info.annotations.visible)?),
        (&component::TYPE_ANNOTATIONS, annotation_bytes(thread, class, Types, info.annotations.visible_type)?),
    ] {
        object.set_reference(field, value.as_ref());
    }
    Ok(object)
}

exports!(
    fn JVM_GetClassDeclaredFields(thread: &mut Thread, class: &Class, only_public: bool) -> Result<Object> {
        class.link(thread)?;
        let fields = class.fields().iter().filter(|field| !only_public || field.flags.contains(FieldFlags::PUBLIC));
        reflection::field::CLASS.array_of(thread, fields.collect::<Vec<_>>(), reflection::new_field)
    }

    fn JVM_GetClassDeclaredMethods(thread: &mut Thread, class: &Class, only_public: bool) -> Result<Object> {
        let is_method = |method: &Method| {
            !method.is_constructor() && method.name() != names::CLASS_INITIALIZER && !is_lambda_factory(method)
        };
        executables(thread, class, only_public, &reflection::method::CLASS, is_method)
    }

    fn JVM_GetClassDeclaredConstructors(thread: &mut Thread, class: &Class, only_public: bool) -> Result<Object> {
        executables(thread, class, only_public, &reflection::constructor::CLASS, Method::is_constructor)
    }

    /// As on HotSpot, a redefinition does not change their annotations.
    fn JVM_GetRecordComponents(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
        let components = class.file().and_then(|file| file.record_components.as_ref());
        components
            .map(|all| component::CLASS.array_of(thread, all, |thread, info| new_component(thread, class, info)))
            .transpose()
    }

    fn JVM_GetFieldTypeAnnotations(thread: &mut Thread, field: Object) -> Result<Option<Object>> {
        let field = field_of(&field).keep_latest(thread);
        annotation_bytes(thread, field.holder(), Types, field.info().and_then(|info| info.annotations.visible_type))
    }

    fn JVM_GetMethodTypeAnnotations(thread: &mut Thread, executable: Object) -> Result<Option<Object>> {
        let method = method_of(&executable).keep_latest(thread);
        annotation_bytes(thread, method.holder(), Types, method.info().and_then(|info| info.annotations.visible_type))
    }

    fn JVM_GetMethodParameters(thread: &mut Thread, executable: Object) -> Result<Option<Object>> {
        let method = method_of(&executable).keep_latest(thread);
        let Some(rows) = method.info().and_then(|info| info.parameters) else { return Ok(None) };
        let new_parameter = |thread: &mut Thread, (index, row): (usize, classfile::MethodParameter)| {
            let name = method.holder().pool().utf8(row.name);
            if name.is_none() && row.name != 0 {
                return Err(thread.throw(&ILLEGAL_ARGUMENT, "Wrong type at constant pool index"));
            }
            let object = parameter::CLASS.allocate(thread)?;
            object.set_reference(&parameter::NAME, optional_string(thread, name)?.as_ref());
            object.set(&parameter::MODIFIERS, i32::from(row.flags));
            object.set_reference(&parameter::EXECUTABLE, Some(&executable));
            object.set(&parameter::INDEX, index as i32);
            Ok(object)
        };
        parameter::CLASS.array_of(thread, rows.enumerate(), new_parameter).map(Some)
    }

    fn JVM_InvokeMethod(
        thread: &mut Thread,
        method: Object,
        receiver: Option<Object>,
        arguments: Option<Object>,
    ) -> Result<Option<Object>> {
        reflection::invoke(thread, &method_of(&method), receiver, arguments)
    }

    fn JVM_NewInstanceFromConstructor(
        thread: &mut Thread,
        constructor: Object,
        arguments: Option<Object>,
    ) -> Result<Object> {
        let constructor = method_of(&constructor);
        let object = crate::jni::allocate(thread, constructor.holder())?;
        reflection::invoke(thread, &constructor, Some(object.clone()), arguments).map(|_| object)
    }
);
