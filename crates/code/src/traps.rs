//! Traps: the instructions at which a debugger wants control. They are its breakpoints, and the accesses that may be
//! to a field that it watches.
//!
//! A trap is the breakpoint opcode in a method's private bytecode. The interpreter calls the runtime there, and compiled
//! code deoptimizes. Whoever changes traps invalidates the code that was compiled without them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use classfile::bytecode::Instruction;
use locks::{Mutex, rank};
use metadata::Method;
use vmdata::TracingWords;

use crate::state;

#[derive(Default)]
pub(crate) struct Traps {
    watched: Mutex<rank::Leaf, Vec<WatchedName>>,
    on_exceptions: AtomicBool,
}

/// Accesses are picked by the field's name, since one that has never run is not resolved.
#[derive(Clone, PartialEq)]
pub struct WatchedName {
    pub name: Vec<u8>,
    pub is_write: bool,
}

/// Applies to the methods that are [armed](arm) from now on, as each is before its first call.
pub fn set_watched(names: Vec<WatchedName>) {
    *state().traps.watched.lock() = names;
}

/// The constant that names the field of an instruction, and whether it writes.
pub fn field_access(instruction: Instruction) -> Option<(u16, bool)> {
    match instruction {
        Instruction::GetField(index) | Instruction::GetStatic(index) => Some((index, false)),
        Instruction::PutField(index) | Instruction::PutStatic(index) => Some((index, true)),
        _ => None,
    }
}

/// Gives the method these breakpoints and the watched accesses as its traps. Says whether that has changed any.
pub fn arm(method: &Method, breakpoints: &[u32]) -> bool {
    let Some((private, code)) = method.private_bytecode().zip(method.code()) else { return false };
    let watched = state().traps.watched.lock().clone();
    let is_watched = |(index, is_write)| {
        watched.iter().any(|it| it.is_write == is_write && it.name == method.holder().member_ref(index).name.as_bytes())
    };
    code.instructions().fold(false, |changed, (bci, instruction)| {
        let is_trap = breakpoints.contains(&bci) || field_access(instruction).is_some_and(is_watched);
        let opcode = if is_trap { TracingWords::BREAKPOINT } else { code.bytecode[bci as usize] };
        (private[bci as usize].swap(opcode, Relaxed) != opcode) | changed
    })
}

pub fn is_trap(method: &Method, bci: u32) -> bool {
    method.private_bytecode().is_some_and(|private| private[bci as usize].load(Relaxed) == TracingWords::BREAKPOINT)
}

pub fn has_traps(method: &Method) -> bool {
    let both = method.private_bytecode().zip(method.code());
    both.is_some_and(|(private, code)| private.iter().zip(code.bytecode).any(|(own, &byte)| own.load(Relaxed) != byte))
}

/// Whether compiled code must leave all exceptions to the runtime.
#[inline]
pub fn are_on_exceptions() -> bool {
    state().traps.on_exceptions.load(SeqCst)
}

pub fn set_on_exceptions(is_on: bool) {
    state().traps.on_exceptions.store(is_on, SeqCst);
}
