//! `-Xcomp`: a method is compiled before its first run, and up to three more times if its code is invalidated.
//!
//! Compiled code deoptimizes at any instruction that is not resolved, so instructions are resolved beforehand. That is
//! done only where it is *quiet*: where it loads, initializes and runs nothing, so that the program cannot notice.

use std::sync::atomic::Ordering::Relaxed;

use classfile::bytecode::{Instruction, Instructions, InvokeKind};
use classfile::{Constant, FieldType, Utf8};
use code::EntryWords;
use code::frames::InterpretedFrame;
use metadata::{Class, ClassState, Method, polymorphic};
use mutator::Thread;
use mutator::counters::count;
use runtime::loading::Resolving;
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
        if is_quiet(thread, method.holder(), instruction) {
            // The instruction throws the error again if it is ever reached.
            _ = sites::resolve(thread, method, bci);
        }
    }
}

/// Whether `user` can name this class without a loader being asked.
fn is_at_hand(user: &Class, name: Utf8) -> bool {
    match name.starts_with("[").then(|| FieldType::new(name).component()).flatten() {
        Some(component) => component.class_name().is_none_or(|name| is_at_hand(user, name)),
        None => name == user.name() || user.loader().find_loaded(name).is_some(),
    }
}

fn is_quiet(thread: &mut Thread, user: &Class, instruction: Instruction) -> bool {
    let pool = user.pool();
    let class = |thread: &mut Thread, index| {
        pool.class_name(index)
            .filter(|&name| is_at_hand(user, name))
            .and_then(|_| user.resolve_class(thread, index).ok())
    };
    let is_open = |thread: &mut Thread, index| {
        let member = user.member_ref(index);
        class(thread, member.class_index).is_some_and(|named| {
            // Access to another class's private member loads both nest hosts.
            let has_host = |class: &Class| {
                class
                    .file()
                    .and_then(|file| file.pool.class_name(file.nest_host?))
                    .is_none_or(|host| is_at_hand(user, host))
            };
            named.state() >= ClassState::Linked && (named == user || has_host(named) && has_host(user))
        })
    };
    match instruction {
        Instruction::LoadConstant { index, .. } => match pool.get(index) {
            Constant::Class { .. } => class(thread, index).is_some(),
            Constant::MethodHandle { .. } | Constant::MethodType { .. } | Constant::Dynamic { .. } => false,
            _ => true,
        },
        Instruction::GetField(index) | Instruction::PutField(index) => is_open(thread, index),
        Instruction::GetStatic(index) | Instruction::PutStatic(index) => {
            is_open(thread, index)
                && user.resolve_field(thread, index).is_ok_and(|field| field.holder().is_initialized())
        }
        Instruction::Invoke(InvokeKind::Dynamic, _) => false,
        Instruction::Invoke(_, index) => {
            let is_ready = |method: &Method| {
                !polymorphic::is_polymorphic(method) && (!method.is_static() || method.holder().is_initialized())
            };
            is_open(thread, index) && user.resolve_method(thread, index).is_ok_and(is_ready)
        }
        Instruction::New(index) => class(thread, index).is_some_and(Class::is_initialized),
        Instruction::NewPrimitiveArray(_) => true,
        Instruction::NewReferenceArray(index)
        | Instruction::NewMultiArray { class: index, .. }
        | Instruction::CheckCast(index)
        | Instruction::InstanceOf(index) => class(thread, index).is_some(),
        _ => false,
    }
}
