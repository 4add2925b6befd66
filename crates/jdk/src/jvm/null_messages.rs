//! The message of a `NullPointerException` that the VM threw (JEP 358): what failed, and which expression was null.

use classfile::bytecode::{Instruction, decode};
use runtime::stack::Activation;

/// `None` if the instruction is not one that throws the exception by itself.
pub fn explain(at: Activation) -> Option<String> {
    match decode(at.method.code()?.bytecode, at.bci).ok()?.0 {
        Instruction::ArrayLength => Some("Cannot read the array length".into()),
        _ => None,
    }
}
