//! Signature-polymorphic methods (JVMS 2.9.3).
//!
//! The VM implements `invokeBasic` and the `linkTo*` methods: each erased descriptor gets a method whose code is a
//! *linker*, a stub that finds the target and calls it. The library links the others, once for each symbolic reference.

use classfile::{BasicType, FieldType, MethodDescriptor, MethodFlags, Utf8};
use rustc_hash::FxHashMap;

use super::{Class, Method, MethodKind, registry};
use crate::id::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linker {
    InvokeBasic,
    ToStatic,
    ToSpecial,
    ToVirtual,
    ToInterface,
}

/// The signature-polymorphic method of this name that the class declares.
pub fn declaration<'a>(class: &'a Class, name: Utf8) -> Option<&'a Method> {
    if class.name != "java/lang/invoke/MethodHandle" && class.name != "java/lang/invoke/VarHandle" {
        return None;
    }
    let flags = MethodFlags::NATIVE | MethodFlags::VARARGS;
    class.methods().iter().find(|method| method.name == name && method.flags.contains(flags))
}

pub fn is_polymorphic(method: &Method) -> bool {
    method.flags.contains(MethodFlags::VARARGS)
        && declaration(method.holder, method.name).is_some_and(|it| it == method)
}

pub(super) type Table = FxHashMap<(Id<Method>, Vec<u8>), &'static Method>;

/// How the VM implements a signature-polymorphic method, if it is one of the VM's.
pub fn linker_kind(name: Utf8) -> Option<MethodKind<'static>> {
    Some(match name.as_bytes() {
        b"invokeBasic" => MethodKind::Linker(Linker::InvokeBasic),
        b"linkToStatic" => MethodKind::Linker(Linker::ToStatic),
        b"linkToSpecial" => MethodKind::Linker(Linker::ToSpecial),
        b"linkToVirtual" => MethodKind::Linker(Linker::ToVirtual),
        b"linkToInterface" => MethodKind::Linker(Linker::ToInterface),
        b"linkToNative" => MethodKind::NativeLinker,
        _ => return None,
    })
}

/// The method that implements `declared` for one descriptor.
pub fn linker<'a>(declared: &'a Method, kind: MethodKind<'static>, descriptor: MethodDescriptor) -> &'a Method {
    assert!(declared.holder.loader_data.is_permanent());
    let mut linkers = registry().linkers.lock();
    linkers.entry((Id::of(declared), erase(descriptor))).or_insert_with_key(|(_, erased)| {
        let arena = declared.holder.arena();
        let descriptor = MethodDescriptor::new(Utf8(arena.copy_bytes(erased)));
        let flags = (declared.flags - MethodFlags::VARARGS) | MethodFlags::FINAL | MethodFlags::SYNTHETIC;
        arena.keep(Method::new(declared.holder, declared.name, descriptor, flags, kind))
    })
}

fn erase(descriptor: MethodDescriptor) -> Vec<u8> {
    let erased = |ty: FieldType| match ty.basic_type().stack_type() {
        BasicType::Reference => b"Ljava/lang/Object;".to_vec(),
        primitive => vec![primitive.descriptor_char()],
    };
    let parameters = descriptor.parameters().flat_map(erased);
    [b'('].into_iter().chain(parameters).chain([b')']).chain(erased(descriptor.result())).collect()
}
