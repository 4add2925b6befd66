//! `jdk.internal.reflect.ConstantPool` objects, which hold their class in a hidden field, and the tags of constants.

use classfile::{Constant, MemberKind};
use metadata::Class;
use mutator::{Kept, Object, Result, Thread};
use runtime::prelude::*;

metadata::known_classes! {
    pool = "jdk/internal/reflect/ConstantPool" {
        field VM_CLASS = "vm.class";
    }
}

pub fn new_constant_pool(thread: &mut Thread, class: &Class) -> Result<Object> {
    let object = pool::CLASS.allocate(thread)?;
    object.set_reference(&pool::VM_CLASS, Some(&class.mirror(thread)));
    Ok(object)
}

pub fn class_of_constant_pool(thread: &mut Thread, object: &Object) -> Result<Kept<Class>> {
    Ok(Kept::through(thread.non_null(object.reference(&pool::VM_CLASS))?, Class::of_mirror))
}

/// The tag that a constant has in a class file (JVMS 4.4).
pub fn constant_tag(constant: Constant) -> u8 {
    match constant {
        Constant::Unusable => 0,
        Constant::Utf8(_) => 1,
        Constant::Integer(_) => 3,
        Constant::Float(_) => 4,
        Constant::Long(_) => 5,
        Constant::Double(_) => 6,
        Constant::Class { .. } => 7,
        Constant::String { .. } => 8,
        Constant::Member { kind: MemberKind::Field, .. } => 9,
        Constant::Member { kind: MemberKind::Method, .. } => 10,
        Constant::Member { kind: MemberKind::InterfaceMethod, .. } => 11,
        Constant::NameAndType { .. } => 12,
        Constant::MethodHandle { .. } => 15,
        Constant::MethodType { .. } => 16,
        Constant::Dynamic { .. } => 17,
        Constant::InvokeDynamic { .. } => 18,
    }
}
