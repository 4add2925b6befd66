//! `ResolvedMethodName`: how a `MemberName` or a frame of a stack walk refers to a method, and keeps its class alive.

use metadata::{Annotations, Method};
use mutator::{Object, Result, Thread};
use runtime::prelude::*;
use vmdata::LowAddress;

metadata::known_classes! {
    resolved_method = "java/lang/invoke/ResolvedMethodName" {
        field VM_TARGET = "vm.target";
        field HOLDER = "vmholder";
        field KEEPER = "vm.keeper";
    }
}

/// Bits of `MemberName.flags` and `ClassFrameInfo.flags`, above the modifiers.
const IS_CALLER_SENSITIVE: i32 = 0x10_0000;
const IS_HIDDEN: i32 = 0x40_0000;

/// The modifiers of a method, with the bits that stack walks test too.
pub fn member_flags(method: &Method) -> i32 {
    let bit = |bit, is_set| if is_set { bit } else { 0 };
    i32::from(method.flags.bits())
        | bit(IS_CALLER_SENSITIVE, method.annotations.contains(Annotations::CALLER_SENSITIVE))
        | bit(IS_HIDDEN, method.is_hidden())
}

pub fn new_resolved_method(thread: &mut Thread, method: &Method) -> Result<Object> {
    let object = resolved_method::CLASS.allocate(thread)?;
    object.set(&resolved_method::VM_TARGET, method.address().0.cast_signed());
    object.set_reference(&resolved_method::HOLDER, Some(&method.holder().mirror(thread)));
    // The mirror does not keep an old version of a redefined class.
    object.set_reference(&resolved_method::KEEPER, method.holder().keeper_slot().get(thread).as_ref());
    Ok(object)
}

pub fn resolved_method_of(object: &Object) -> &Method {
    // SAFETY: only `new_resolved_method` makes objects that have the field.
    unsafe { Method::at(LowAddress(object.get::<i32>(&resolved_method::VM_TARGET).cast_unsigned())) }
}
