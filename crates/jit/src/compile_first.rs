//! `-Xcomp`: a method is compiled before its first run, and up to three more times if its code is invalidated.
//!
//! Compiled code deoptimizes at any instruction that is not resolved, so instructions are resolved beforehand. That is
//! done only [where the program cannot notice](sites::ahead), except that string literals are interned.

use std::sync::atomic::Ordering::Relaxed;

use classfile::bytecode::{Instruction, Instructions};
use code::EntryWords;
use code::frames::InterpretedFrame;
use metadata::Method;
use mutator::Thread;
use mutator::counters::count;
use runtime::sites;
use vmdata::Counter;

use crate::config;
use crate::heat::MethodState;

/// After this many compilations, a method is left to the normal tiering policy.
const ATTEMPTS: u8 = 4;

pub(crate) fn awaits_compilation(method: &Method) -> bool {
    config().compiles_first
        && MethodState::of(method).early_attempts.load(Relaxed) < ATTEMPTS
        && config().may_compile(method)
}

/// `compile` waits for the method's compilation, whatever its heat, and says whether it has code.
pub(crate) fn before_run(
    thread: &mut Thread,
    frame: InterpretedFrame,
    compile: impl FnOnce(&mut Thread, &Method) -> bool,
) {
    let (method, attempts) = (frame.method(), &MethodState::of(frame.method()).early_attempts);
    let earlier = attempts.fetch_update(Relaxed, Relaxed, |count| (count < ATTEMPTS).then_some(count + 1));
    if earlier.is_ok() {
        let is_compiled = frame.keeping_arguments(thread, |thread| {
            resolve_quietly(thread, method);
            compile(thread, method)
        });
        if is_compiled && earlier == Ok(0) {
            count(Counter::CompiledBeforeFirstRun);
        }
    }
    method.stop_compiling_first(|| attempts.store(ATTEMPTS, Relaxed));
}

fn resolve_quietly(thread: &mut Thread, method: &Method) {
    let bytecode = method.code().expect("only a method with code awaits compilation").bytecode;
    for (bci, instruction) in Instructions::new(bytecode) {
        match instruction {
            Instruction::LoadConstant { index, .. } if method.holder().pool().string(index).is_some() => {
                // The instruction throws any error again if it is ever reached.
                _ = sites::resolve(thread, method, bci);
            }
            _ => sites::ahead::resolve(thread, method, bci),
        }
    }
}
