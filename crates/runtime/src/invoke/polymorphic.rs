//! Signature-polymorphic methods (JVMS 2.9.3).
//!
//! `invokeBasic` and the `linkTo*` are the VM's: each erased descriptor gets a method whose code is a linker. The others
//! are linked by the library, for each reference to them.

use std::sync::LazyLock;

use classfile::{BasicType, FieldType, MethodDescriptor, MethodFlags, Utf8};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::class::MethodKind;
use crate::{Class, Method, Result, Thread, known};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linker {
    InvokeBasic,
    ToStatic,
    ToSpecial,
    ToVirtual,
    ToInterface,
}

/// The signature-polymorphic method of this name that the class declares.
pub fn declaration(class: &Class, name: Utf8) -> Option<&'static Method> {
    if class.name != known::method_handle::CLASS.name() && class.name != known::var_handle::CLASS.name() {
        return None;
    }
    let flags = MethodFlags::NATIVE | MethodFlags::VARARGS;
    class.methods().iter().find(|method| method.name == name && method.flags.contains(flags))
}

pub fn is_polymorphic(method: &Method) -> bool {
    method.flags.contains(MethodFlags::VARARGS)
        && declaration(method.holder, method.name).is_some_and(|it| it == method)
}

/// The method that implements a signature-polymorphic one for `descriptor`, if it is one of the VM's.
pub fn linker(
    thread: &Thread,
    declared: &'static Method,
    descriptor: MethodDescriptor,
) -> Result<Option<&'static Method>> {
    type Table = FxHashMap<(&'static Method, Vec<u8>), &'static Method>;
    static LINKERS: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

    let kind = match declared.name.as_bytes() {
        b"invokeBasic" => MethodKind::Linker(Linker::InvokeBasic),
        b"linkToStatic" => MethodKind::Linker(Linker::ToStatic),
        b"linkToSpecial" => MethodKind::Linker(Linker::ToSpecial),
        b"linkToVirtual" => MethodKind::Linker(Linker::ToVirtual),
        b"linkToInterface" => MethodKind::Linker(Linker::ToInterface),
        b"linkToNative" => MethodKind::NativeLinker,
        _ => return Ok(None),
    };
    known::lambda_form::CLASS.load(thread)?;
    known::member_name::CLASS.load(thread)?;
    declared.holder.link(thread)?;
    let mut linkers = LINKERS.lock();
    let method = linkers.entry((declared, erase(descriptor))).or_insert_with_key(|(_, erased)| {
        let arena = declared.holder.arena();
        let descriptor = MethodDescriptor::new(Utf8(arena.copy_bytes(erased)));
        let flags = (declared.flags - MethodFlags::VARARGS) | MethodFlags::FINAL | MethodFlags::SYNTHETIC;
        arena.put(Method::new(declared.holder, declared.name, descriptor, flags, kind))
    });
    Ok(Some(method))
}

fn erase(descriptor: MethodDescriptor) -> Vec<u8> {
    let erased = |ty: FieldType| match ty.basic_type().stack_type() {
        BasicType::Reference => b"Ljava/lang/Object;".to_vec(),
        primitive => vec![primitive.descriptor_char()],
    };
    let parameters = descriptor.parameters().flat_map(erased);
    [b'('].into_iter().chain(parameters).chain([b')']).chain(erased(descriptor.result())).collect()
}
