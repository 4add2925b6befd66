//! A call of the placeholder in a dispatch slot for which selection has failed.

use classfile::BasicType;
use classfile::bytecode::{self, Instruction, InvokeKind};
use metadata::{Failure, Linker, MethodKind, SelectionError, polymorphic};
use mutator::{Argument, Result, Thread, Value};

use super::Arguments;
use crate::calls::Calling;
use crate::exceptions::Throwing;
use crate::stack;

/// Throws, unless the method is merely not public and the call is an `invokevirtual`, which allows that (JVMS 6.5).
pub(super) fn run(thread: &mut Thread, failure: &Failure, arguments: &Arguments) -> Result<Value> {
    if !matches!(failure.error, SelectionError::IllegalAccess) || !is_invokevirtual(thread) {
        return Err(thread.throw_for_selection(failure));
    }
    let object = |(slot, ty): (u32, BasicType)| ty.is_reference().then(|| arguments.object(thread, slot)).flatten();
    let objects: Vec<_> = arguments.types().map(object).collect();
    let passed = arguments.types().zip(&objects).map(|((slot, ty), object)| match ty {
        BasicType::Reference => object.as_ref().into(),
        _ => Argument::from_primitive_bits(ty, arguments.bits(slot)),
    });
    let receiver = objects[0].as_ref().expect("a slot has been chosen by the receiver");
    let selected = receiver.class().select_by_name(failure.slot).expect("the method that is not public");
    selected.call(thread, &passed.collect::<Vec<_>>())
}

/// Whether the caller is at an `invokevirtual`, or in a method handle for one. Native code is neither.
fn is_invokevirtual(thread: &Thread) -> bool {
    let caller = stack::activations(thread).find(|it| !matches!(it.method.kind(), MethodKind::Failure(_)));
    let Some((method, code, bci)) = caller.and_then(|it| Some((it.method, it.method.code()?, it.bci))) else {
        return false;
    };
    match bytecode::decode(code.bytecode, bci) {
        Ok((Instruction::Invoke(InvokeKind::Virtual, _), _)) => true,
        Ok((Instruction::Invoke(InvokeKind::Static, index), _)) => {
            let linker = polymorphic::linker_kind(method.holder().member_ref(index).name);
            matches!(linker, Some(MethodKind::Linker(Linker::ToVirtual)))
        }
        _ => false,
    }
}
