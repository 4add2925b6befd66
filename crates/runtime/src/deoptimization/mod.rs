//! Deoptimization: replaces a compiled frame with interpreter frames. Also dispatches exceptions in compiled frames.
//!
//! Scalar-replaced objects are rematerialized and relocked first, while the frame is still on the stack and the
//! collector updates it. Only then are the new frames built, in a buffer that the runtime stub copies over the old
//! frame. No safepoint may follow that.
//!
//! Rematerialization may use the heap's emergency reserve. If even that has no room, the frame can neither go on nor
//! run a handler. It is unwound with an `OutOfMemoryError`, and every monitor that its methods hold is released.

use abi::code_metadata::{DeoptReason, Resume};
use abi::{HOST, Location};
use classfile::bytecode::{Instruction, decode};
use classfile::{BasicType, MethodDescriptor};
use code::frames::{Activation, CompiledFrame, Frame, Scope};
use code::{EntryWords, generated, installed, speculation};
use heap::Urgency;
use image::Image;
use metadata::boot_loader;
use mutator::counters::count;
use mutator::{Object, Raw, Result, Thread, ThreadData, Thrown, Value};
pub(crate) use rebuilding::{Blueprint, Rebuilt};
use vmdata::Counter;
use vmdata::frame::{self, CALLER_FP, RETURN_ADDRESS};

use crate::events::Event;
use crate::exceptions::find_handler;
use crate::loading::Loading;
use crate::storage::contexts;
use crate::{collection, debuggees, events, sync};

mod image;
pub(crate) mod packing;
mod rebuilding;

/// How the innermost interpreter frame goes on.
enum Outcome {
    /// As its scope says.
    Resume,
    /// The instruction that it waits in has finished.
    Returned(Value),
    Throw(Object),
}

/// [`Deoptimize`](vmdata::RuntimeCall::Deoptimize).
pub(crate) fn deoptimize(thread: &mut Thread) -> Result<()> {
    let (thread, own) = thread.split();
    let (frame, scope) = calling_frame(own);
    let reason = frame.safepoint().reason.expect("a deoptimization has a reason");
    // References of another class have got into a copy that is there for flat values. It is better to keep them out.
    let is_stray = reason == DeoptReason::ElementClass
        && scope.method.context() != 0
        && matches!(instruction_at(scope).0, Instruction::ArrayLoad(_));
    let left = if is_stray { contexts::enter(thread, 0) } else { Default::default() };
    if left.has_learned {
        installed::retire(thread, frame.code, format_args!("another class got to {}", scope.method));
    } else if reason != DeoptReason::Debugger {
        let at = Activation::new(scope.method, scope.bci.into());
        events::emit(thread, Event::SpeculationFailed { code: frame.code, at, reason });
        speculation::failed(thread, frame.code, scope, reason);
    }
    if (reason, scope.resume) == (DeoptReason::Unresolved, Resume::Throw) {
        load_catch_types(thread, scope);
    }
    replace_with(thread, frame, Outcome::Resume, left.methods)
}

/// The next compilation needs the catch types loaded. Nothing else would load them: exception dispatch compares names,
/// and the compiler thread never loads a class.
fn load_catch_types(thread: &mut Thread, scope: Scope) {
    let method = scope.method;
    let handlers = method.code().into_iter().flat_map(|code| code.handlers.iter());
    for handler in handlers.filter(|handler| handler.covers(scope.bci.into()) && handler.catch_type != 0) {
        // The verifier has loaded those of other loaders. A class that is missing catches nothing.
        if let Some(name) = method.holder().pool().class_name(handler.catch_type)
            && (method.holder().loader().is_boot() || name.starts_with("java/"))
        {
            _ = boot_loader().load(thread, name);
        }
    }
}

/// [`DeoptimizeOnReturn`](vmdata::RuntimeCall::DeoptimizeOnReturn).
pub(crate) fn deoptimize_on_return(thread: &mut Thread) -> Result<()> {
    let (thread, own) = thread.split();
    let (frame, scope) = calling_frame(own);
    if scope.resume != Resume::Continue {
        return replace(thread, frame, Outcome::Resume);
    }
    // SAFETY: the stub has saved the result registers.
    let primitive = |ty, location| Ok(Value::from_primitive_bits(ty, unsafe { frame.at(location) }.get() as u64));
    let result = match awaited(scope).0 {
        BasicType::Void => Ok(Value::Void),
        BasicType::Reference => {
            // SAFETY: the call has just returned.
            collection::urgently(thread, Urgency::Frame, |thread| unsafe { packing::returned_reference(thread) })
        }
        ty @ (BasicType::Float | BasicType::Double) => primitive(ty, Location::Fpr(HOST.float_result())),
        ty => primitive(ty.stack_type(), Location::Gpr(HOST.result())),
    };
    replace(thread, frame, result.map_or_else(|Thrown(error)| Outcome::Throw(error), Outcome::Returned))
        .or_else(|failure| undo_monitor_instruction(thread, frame, scope).and(Err(failure)))
}

/// An exception at a `monitorenter` or `monitorexit` means that the instruction had no effect. This one has completed,
/// and deoptimization has failed after it, so its effect is undone.
fn undo_monitor_instruction(thread: &mut Thread, frame: CompiledFrame, scope: Scope) -> Result<()> {
    let (bci, (instruction, next)) = (scope.bci.into(), instruction_at(scope));
    type Operation = fn(&mut Thread, &Object) -> Result<()>;
    let (held_at, undo): (u32, Operation) = match instruction {
        Instruction::MonitorEnter => (next, sync::exit),
        Instruction::MonitorExit => (bci, sync::enter),
        _ => return Ok(()),
    };
    let rebuilt = Rebuilt::without_objects(frame);
    let innermost = rebuilt.block_locks(thread, scope, held_at).into_iter().next().flatten();
    innermost.map_or(Ok(()), |object| undo(thread, &object))
}

fn calling_frame(thread: &ThreadData) -> (CompiledFrame<'_>, Scope<'_>) {
    let frame = Frame::top(thread).and_then(CompiledFrame::of).expect("only compiled code deoptimizes");
    (frame, frame.scopes().next().expect("a safepoint that can be returned to has a state"))
}

/// If `frame` catches the exception, makes the thread resume at its landing pad, or in the interpreter frames that
/// replace it. Otherwise releases the locks of its methods. Either may replace the exception with another. A frame
/// that `is_watched` by a debugger is replaced even if it has no handler.
pub(crate) fn catch_or_leave(
    thread: &mut Thread,
    frame: CompiledFrame,
    exception: &mut Object,
    is_watched: bool,
) -> bool {
    if frame.sp_inc() != 0 {
        count(Counter::ExceptionInExtendedFrame);
    }
    let landing_pad = frame.safepoint().landing_pad;
    if let Some(offset) = landing_pad.filter(|_| !frame.is_patched() && !is_watched) {
        let pc = frame.code.start.get() + offset as usize;
        thread.resume_at(pc, frame.frame.fp(), frame.frame.sp(), exception.raw(thread).address());
        return true;
    }
    let scopes = frame.scopes();
    let mut started = scopes.filter(|scope| scope.resume != Resume::Entry);
    let catcher =
        started.find(|scope| is_watched || find_handler(thread, scope.method, scope.bci.into(), exception).is_some());
    if let Some(scope) = catcher {
        // The allocations and locks that call the runtime never get landing pads, so compiling again would not help.
        let is_java_call = Frame::top(thread).is_some_and(|top| top.fp() != frame.frame.fp());
        if is_java_call && landing_pad.is_none() && !is_watched && !code::traps::are_on_exceptions() {
            speculation::failed(thread, frame.code, scope, DeoptReason::Exception);
        }
        match replace(thread, frame, Outcome::Throw(exception.clone())) {
            Ok(()) => return true,
            Err(Thrown(error)) => *exception = error,
        }
    }
    let rebuilt = Rebuilt::without_objects(frame);
    for scope in scopes {
        // A `synchronized` block has a handler that unlocks it. So blocks are unlocked here only if a handler was found
        // and could not run.
        let of_blocks = catcher.map(|_| rebuilt.block_locks(thread, scope, scope.bci.into())).into_iter().flatten();
        let of_method = scope.locked.map(|source| rebuilt.real_object(thread, source));
        for object in of_blocks.chain(of_method).flatten() {
            if let Err(Thrown(error)) = sync::exit(thread, &object) {
                *exception = error;
            }
        }
    }
    false
}

/// Fills the thread's `Resume`. It fails, and leaves the frame as it is, if there is no room for the virtual objects.
fn replace(thread: &mut Thread, frame: CompiledFrame, outcome: Outcome) -> Result<()> {
    replace_with(thread, frame, outcome, 0)
}

/// So many of the innermost methods go on in their `declared` form, and no longer in a copy.
fn replace_with(thread: &mut Thread, frame: CompiledFrame, mut outcome: Outcome, declared: usize) -> Result<()> {
    let mut scopes: Vec<Scope> = frame.scopes().collect();
    let innermost = scopes[0];
    let changes = debuggees::take_changes(thread, frame);
    let rebuilt = Rebuilt::new(thread, frame, changes.objects)?;
    count(Counter::Deoptimization);
    if frame.sp_inc() != 0 {
        count(Counter::ExtendedFrameDeoptimized);
    }
    let entered_lock = rebuilt.take_entry_lock(thread, innermost)?;
    if innermost.resume == Resume::Throw {
        let slot = innermost.method.prepare().max_locals;
        let source = frame.code.metadata.slots(&innermost).iter().find(|entry| u32::from(entry.0) == slot);
        outcome = Outcome::Throw(source.and_then(|entry| rebuilt.reference(thread, entry.1)).expect("the exception"));
    }

    // The outermost frame record moves up to the caller's stack pointer, which undoes an extension of the stack.
    let (mut image, entries) = (Image::new(thread, frame.frame.fp() + frame.sp_inc() as usize), &generated().entries);
    let caller = frame.frame.caller().expect("compiled code has a caller");
    image.set(RETURN_ADDRESS, caller.pc());
    image.set(CALLER_FP, caller.fp());
    for position in 0.. {
        let scope = scopes.pop().expect("the loop ends at the innermost scope");
        let body = if scopes.len() < declared { scope.method.declared() } else { scope.method }.prepare();
        let (mut bci, mut depth) = (usize::from(scope.bci), u32::from(scope.stack_depth));
        for &(slot, source) in frame.code.metadata.slots(&scope) {
            image.set(frame::slot(slot.into()), rebuilt.bits(thread, source));
        }
        for (_, slot, value) in changes.locals.iter().filter(|change| change.0 == position) {
            image.set(frame::slot((*slot).into()), value.borrow().bits(thread) as usize);
        }
        match &outcome {
            Outcome::Returned(result) if scopes.is_empty() => {
                image.set(frame::slot(body.max_locals + depth), result.borrow().bits(thread) as usize);
                (bci, depth) = (bci + awaited(scope).1, depth + result.basic_type().slots() as u32);
            }
            Outcome::Throw(_) if scopes.is_empty() => depth = 0,
            _ => {}
        }
        let locked = scope
            .locked
            .map_or(Raw::of(thread, entered_lock.as_ref()).address(), |source| rebuilt.bits(thread, source));
        image.set(frame::BODY, std::ptr::from_ref(body).expose_provenance());
        image.set(frame::INSTRUCTION, body.bytecode + bci);
        image.set(frame::STACK_TOP, frame::stack_top(body.max_locals, depth) as usize);
        image.set(frame::LOCKED, locked);
        if scopes.is_empty() {
            let (pc, exception) = match &outcome {
                Outcome::Throw(exception) => (entries.rethrow, exception.raw(thread).address()),
                _ => (entries.resume, 0),
            };
            image.resume(pc.get(), body.frame_size, exception);
            break;
        }
        let (result, length) = awaited(scope);
        image.call(body.frame_size, entries.return_address(result, length).get());
    }
    // The new frames reach further down than the old one.
    let watched = &thread.head.tracing.watched_frames;
    if watched.get() <= frame.frame.fp() {
        watched.set(watched.get().min(thread.head.resume.sp.get()));
    }
    Ok(())
}

/// The instruction of a scope, and the index of the next.
fn instruction_at(scope: Scope<'_>) -> (Instruction<'_>, u32) {
    let code = scope.method.code().expect("a scope's method has bytecode");
    decode(code.bytecode, scope.bci.into()).expect("the method has been parsed")
}

/// The result type and the length of the instruction that a scope is stopped in.
fn awaited(scope: Scope) -> (BasicType, usize) {
    let (method, bci) = (scope.method, u32::from(scope.bci));
    let (instruction, next) = instruction_at(scope);
    let result = match instruction {
        Instruction::Invoke(_, index) => {
            let descriptor = method.holder().pool().descriptor(index).expect("a call names a member");
            MethodDescriptor::new(descriptor).result().basic_type()
        }
        _ => BasicType::Void,
    };
    (result, (next - bci) as usize)
}
