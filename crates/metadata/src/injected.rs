//! Injected fields: hidden fields that tie objects of the library to the structures of the VM.

use classfile::{BasicType, Utf8};

/// Fields that the VM adds to library classes, invisible to Java. No field of a class file can have such a name.
pub(crate) fn injected_fields(class: Utf8) -> &'static [(&'static str, BasicType)] {
    match class.as_bytes() {
        b"java/lang/Class" => &[
            ("vm.class", BasicType::Int),
            ("vm.size", BasicType::Int),
            ("vm.staticReferences", BasicType::Int),
            ("vm.version", BasicType::Reference),
        ],
        b"java/lang/ClassLoader" => &[("vm.loader", BasicType::Long)],
        b"java/lang/Module" => &[("vm.module", BasicType::Long)],
        b"java/lang/invoke/MemberName" => &[("vm.target", BasicType::Int)],
        b"java/lang/invoke/ResolvedMethodName" => &[("vm.target", BasicType::Int), ("vm.keeper", BasicType::Reference)],
        b"jdk/internal/reflect/ConstantPool" => &[("vm.class", BasicType::Reference)],
        b"jdk/internal/vm/StackChunk" => &[("vm.frames", BasicType::Reference)],
        b"java/lang/VirtualThread" => &[("vm.queued", BasicType::Boolean)],
        _ => &[],
    }
}
