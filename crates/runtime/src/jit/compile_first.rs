//! `-Xcomp`: a method is compiled before its first run, and again before each of its next few if it loses its code.
//!
//! Compiled code leaves for the interpreter at any instruction that is not resolved. So those are resolved beforehand that
//! can be without loading, initializing or running anything, which a program could notice.

use std::sync::atomic::Ordering::{Relaxed, Release};

use classfile::bytecode::{Instruction, Instructions, InvokeKind};
use classfile::{Constant, FieldType, Utf8};
use vmdata::Counter;
use vmdata::frame::SLOT_SIZE;

use super::tiering;
use crate::class::{ClassState, ENTRY_WORDS};
use crate::counters::count;
use crate::invoke::{polymorphic, sites};
use crate::stack::InterpretedFrame;
use crate::stack::frame::word;
use crate::{Class, Method, Thread, vm};

/// From then on a method gets its code as it would without the flag.
const ATTEMPTS: u8 = 4;

impl Method {
    pub(crate) fn awaits_compilation(&self) -> bool {
        let config = &vm().config.jit;
        config.compiles_first && self.jit().early_attempts.load(Relaxed) < ATTEMPTS && config.may_compile(self)
    }
}

/// [`CompileFirst`](vmdata::RuntimeCall::CompileFirst).
pub(crate) fn compile_first(thread: &Thread, frame: InterpretedFrame, first: usize) -> &'static Method {
    let (method, attempts) = (frame.method(), &frame.method().jit().early_attempts);
    let earlier = attempts.fetch_update(Relaxed, Relaxed, |count| (count < ATTEMPTS).then_some(count + 1));
    if earlier.is_ok() {
        let is_compiled = frame.keeping_arguments(thread, || {
            resolve_quietly(thread, method);
            tiering::compile_now(thread, method)
        });
        if is_compiled && earlier == Ok(0) {
            count(Counter::CompiledBeforeFirstRun);
        }
    }
    let _held = ENTRY_WORDS.lock();
    if method.head.from_interpreter.load(Relaxed) == vm().code.entries.compile_first.get() {
        attempts.store(ATTEMPTS, Relaxed);
        method.head.from_interpreter.store(method.interpreter_entry(), Release);
    }
    for slot in 0..method.head.argument_slots {
        // SAFETY: the caller's argument slots descend from `first`.
        unsafe { word(first, -SLOT_SIZE * slot as i32) }.set(frame.slot(slot).get());
    }
    method
}

fn resolve_quietly(thread: &Thread, method: &'static Method) {
    let bytecode = method.code().expect("only a method with code awaits compilation").bytecode;
    for (bci, instruction) in Instructions::new(bytecode) {
        if is_quiet(thread, method.holder, instruction) {
            // The instruction throws the error again if it is ever reached.
            _ = sites::resolve(thread, method, bci);
        }
    }
}

/// Whether `user` can name this class without a loader being asked.
fn is_at_hand(user: &'static Class, name: Utf8) -> bool {
    match name.starts_with("[").then(|| FieldType::new(name).component()).flatten() {
        Some(component) => component.class_name().is_none_or(|name| is_at_hand(user, name)),
        None => name == user.name || user.loader.find_loaded(name).is_some(),
    }
}

fn is_quiet(thread: &Thread, user: &'static Class, instruction: Instruction) -> bool {
    let pool = user.pool();
    let class = |index| {
        pool.class_name(index)
            .filter(|&name| is_at_hand(user, name))
            .and_then(|_| user.resolve_class(thread, index).ok())
    };
    let is_open = |index| {
        let member = user.member_ref(index);
        class(member.class_index).is_some_and(|named| {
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
            Constant::Class { .. } => class(index).is_some(),
            Constant::MethodHandle { .. } | Constant::MethodType { .. } | Constant::Dynamic { .. } => false,
            _ => true,
        },
        Instruction::GetField(index) | Instruction::PutField(index) => is_open(index),
        Instruction::GetStatic(index) | Instruction::PutStatic(index) => {
            is_open(index) && user.resolve_field(thread, index).is_ok_and(|field| field.holder.is_initialized())
        }
        Instruction::Invoke(InvokeKind::Dynamic, _) => false,
        Instruction::Invoke(_, index) => {
            let is_ready = |method: &'static Method| {
                !polymorphic::is_polymorphic(method) && (!method.is_static() || method.holder.is_initialized())
            };
            is_open(index) && user.resolve_method(thread, index).is_ok_and(is_ready)
        }
        Instruction::New(index) => class(index).is_some_and(Class::is_initialized),
        Instruction::NewPrimitiveArray(_) => true,
        Instruction::NewReferenceArray(index)
        | Instruction::NewMultiArray { class: index, .. }
        | Instruction::CheckCast(index)
        | Instruction::InstanceOf(index) => class(index).is_some(),
        _ => false,
    }
}
