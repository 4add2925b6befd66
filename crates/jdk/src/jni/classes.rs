//! The JNI functions that find classes and their members, and that bind native methods.

use std::ffi::c_char;
use std::sync::atomic::Ordering::Relaxed;

use classfile::Utf8;
use runtime::class::{Definition, resolve};
use runtime::exceptions::{NO_SUCH_FIELD_ERROR, NO_SUCH_METHOD_ERROR};
use runtime::{Class, Field, Loader, Method, Object, Result, Thread, known, stack};

use super::convert::Status;
use super::native_prefixes::wrapped_native;
use super::{Buffer, FromJni, Unused, c_functions};
use crate::library::system_loader;
use crate::reflection;

runtime::known_classes! {
    native_libraries = "jdk/internal/loader/NativeLibraries" {
        method LOADING_CLASS = "getFromClass" "()Ljava/lang/Class;";
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct NativeMethod {
    name: *const c_char,
    descriptor: *const c_char,
    function: usize,
}

/// The loader of the native method that is running, of the class that is loading a library, or else the system's.
fn context_loader(thread: &Thread) -> Result<&'static Loader> {
    match stack::activations(thread).next().map(|top| top.method.holder) {
        Some(class) if class.name == native_libraries::CLASS.name() && class.loader.is_boot() => {
            let loading = native_libraries::LOADING_CLASS.call(thread, &[])?.into_object();
            Ok(loading.map_or(class, |mirror| Class::of_mirror(&mirror)).loader)
        }
        Some(class) => Ok(class.loader),
        None => Ok(Loader::of(Some(&system_loader(thread)?))),
    }
}

fn find_method(
    thread: &Thread,
    class: &'static Class,
    name: Utf8,
    ty: Utf8,
    is_static: bool,
) -> Result<&'static Method> {
    class.initialize(thread)?;
    resolve::find_method(class, name, ty).filter(|method| method.is_static() == is_static).ok_or_else(|| {
        let prefix = if is_static { "static " } else { "" };
        thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("{prefix}{}.{name}{ty}", Utf8(&class.descriptor())))
    })
}

fn find_field(thread: &Thread, class: &'static Class, name: Utf8, ty: Utf8, is_static: bool) -> Result<&'static Field> {
    class.initialize(thread)?;
    let field = resolve::find_field(class, name, ty).filter(|field| field.flags.is_static() == is_static);
    field.ok_or_else(|| thread.throw(&NO_SUCH_FIELD_ERROR, format_args!("{class}.{name} {ty}")))
}

c_functions!(
    pub fn define_class(
        thread: &Thread,
        name: Option<Utf8<'static>>,
        loader: Option<Object>,
        bytes: Buffer<u8>,
        length: i32,
    ) -> Result<&'static Class> {
        let definition = Definition { name, ..Definition::default() };
        Loader::of(loader.as_ref()).define(thread, bytes.slice(length.max(0) as usize), &definition)
    }

    pub fn find_class(thread: &Thread, name: Utf8<'static>) -> Result<&'static Class> {
        // HotSpot takes a descriptor too, and libraries rely on it.
        let bare = name.as_bytes().strip_prefix(b"L").and_then(|rest| rest.strip_suffix(b";"));
        let class = context_loader(thread)?.resolve(thread, bare.map_or(name, Utf8))?;
        class.initialize(thread).map(|()| class)
    }

    pub fn superclass(_thread: &Thread, class: &'static Class) -> Result<Option<&'static Class>> {
        Ok(class.superclass.filter(|_| !class.is_interface()))
    }

    pub fn is_assignable(_thread: &Thread, from: &'static Class, to: &'static Class) -> Result<bool> {
        Ok(from.is_subtype_of(to))
    }

    pub fn module(thread: &Thread, class: &'static Class) -> Result<Option<Object>> {
        Ok(class.mirror(thread).reference(&known::class::MODULE))
    }

    pub fn method_id(
        thread: &Thread,
        class: &'static Class,
        name: Utf8<'static>,
        descriptor: Utf8<'static>,
    ) -> Result<&'static Method> {
        find_method(thread, class, name, descriptor, false)
    }

    pub fn static_method_id(
        thread: &Thread,
        class: &'static Class,
        name: Utf8<'static>,
        descriptor: Utf8<'static>,
    ) -> Result<&'static Method> {
        find_method(thread, class, name, descriptor, true)
    }

    pub fn field_id(
        thread: &Thread,
        class: &'static Class,
        name: Utf8<'static>,
        descriptor: Utf8<'static>,
    ) -> Result<&'static Field> {
        find_field(thread, class, name, descriptor, false)
    }

    pub fn static_field_id(
        thread: &Thread,
        class: &'static Class,
        name: Utf8<'static>,
        descriptor: Utf8<'static>,
    ) -> Result<&'static Field> {
        find_field(thread, class, name, descriptor, true)
    }

    pub fn from_reflected_method(thread: &Thread, executable: Object) -> Result<&'static Method> {
        let method = reflection::method_of(&executable);
        method.holder.initialize(thread).map(|()| method)
    }

    pub fn from_reflected_field(thread: &Thread, reflected: Object) -> Result<&'static Field> {
        let field = reflection::field_of(&reflected);
        field.holder.initialize(thread).map(|()| field)
    }

    pub fn to_reflected_method(thread: &Thread, _class: Unused, method: &'static Method) -> Result<Object> {
        reflection::new_executable(thread, method)
    }

    pub fn to_reflected_field(thread: &Thread, _class: Unused, field: &'static Field) -> Result<Object> {
        reflection::new_field(thread, field)
    }

    pub fn register_natives(
        thread: &Thread,
        class: &'static Class,
        natives: Buffer<NativeMethod>,
        count: i32,
    ) -> Result<Status> {
        for native in natives.slice(count.max(0) as usize) {
            // SAFETY: both are C strings, by the function's contract.
            let [name, descriptor] =
                [native.name, native.descriptor].map(|text| unsafe { Utf8::from_jni(thread, text) });
            let (name, descriptor) = (name?, descriptor?);
            let Some(method) = resolve::find_method(class, name, descriptor).and_then(wrapped_native) else {
                let message = format_args!("Method '{class}.{name}{descriptor}' not found, or not declared as native");
                return Err(thread.throw(&NO_SUCH_METHOD_ERROR, message));
            };
            method.foreign_function().store(native.function, Relaxed);
        }
        Ok(Status)
    }

    pub fn unregister_natives(_thread: &Thread, class: &'static Class) -> Result<Status> {
        class.methods().iter().for_each(|method| method.foreign_function().store(0, Relaxed));
        Ok(Status)
    }
);
