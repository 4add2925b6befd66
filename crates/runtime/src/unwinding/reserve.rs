//! The reserved zone of JEP 270: stack beneath the limit, in which a critical section can finish.
//!
//! Unlike in HotSpot, the limit is never moved. Each call in the zone takes the slow path and looks for a critical
//! section on the stack. So there is nothing to restore when one ends, or when its frames move to another thread.
//!
//! A `@ReservedStackAccess` method that has used the zone throws a delayed `StackOverflowError` when it returns. Only
//! the interpreter does that. A compiled frame is deoptimized first, so the error comes at the same place even if the
//! method was inlined.

use std::cell::Cell;

use classfile::bytecode::{Instruction, decode};
use code::frames::{Activation, Frame, FrameKind, Walk, activations_of};
use metadata::{Annotations, Method, known};
use mutator::{Result, Thread, Thrown, strings};
use vmdata::frame::{BODY, CALLER_FP, DELAYED_OVERFLOW, LOCKED};
use vmdata::{MethodBody, frame};

use super::scoped_values;
use crate::exceptions::{STACK_OVERFLOW_ERROR, Throwing};
use crate::virtual_threads::mounts;
use crate::{deoptimization, state_of};

/// How many frames from the top a critical section is looked for.
const SEARCHED_FRAMES: usize = 1024;

/// Whether the library is in a critical section that has no annotation. An overflow there would lose a virtual thread
/// or a wake-up, or leave a scoped value bound. These methods throw no delayed error.
fn is_unmarked_critical_section(at: Activation) -> bool {
    let (holder, name) = (at.method.holder(), at.method.name().as_bytes());
    holder.loader().is_boot()
        && match holder.name().as_bytes() {
            b"java/lang/VirtualThread" => matches!(
                name,
                b"start"
                    | b"park"
                    | b"parkNanos"
                    | b"unpark"
                    | b"tryYield"
                    | b"interrupt"
                    | b"getAndClearInterrupt"
                    | b"blockedOn"
                    | b"threadState"
                    | b"toString"
                    | b"tryGetStackTrace"
                    | b"runContinuation"
            ),
            b"jdk/internal/vm/Continuation" => matches!(name, b"run" | b"yield"),
            b"java/util/concurrent/ForkJoinPool" => matches!(name, b"beginCompensatedBlock" | b"endCompensatedBlock"),
            b"java/util/concurrent/locks/AbstractQueuedSynchronizer"
            | b"java/util/concurrent/locks/AbstractQueuedLongSynchronizer" => {
                matches!(name, b"release" | b"releaseShared")
            }
            b"jdk/internal/vm/ScopedValueContainer" => {
                matches!(name, b"doRun" | b"doCall") && !is_running_operation(at)
            }
            _ => scoped_values::binds(at.method) && !is_running_operation(at),
        }
}

/// Whether a method that opens and closes a scope is in the call between the two.
fn is_running_operation(at: Activation) -> bool {
    let instruction = at.method.code().and_then(|code| decode(code.bytecode, at.bci).ok());
    matches!(instruction, Some((Instruction::Invoke(_, index), _))
        if matches!(at.method.holder().member_ref(index).name.as_bytes(), b"run" | b"call"))
}

fn is_marked(method: &Method) -> bool {
    method.annotations.contains(Annotations::RESERVED_STACK_ACCESS)
}

/// Whether the method can throw a delayed error. The flag for that is in the frame's `LOCKED` slot, which a
/// synchronized method needs for its lock.
fn can_delay_error(method: &Method) -> bool {
    is_marked(method) && !method.is_synchronized() && !method.is_native()
}

/// Says whether these frames are in a critical section, and flags the outermost one for the delayed error.
/// Reaches no safepoint.
fn claim(thread: &Thread, frames: Walk) -> bool {
    let entry = mounts(thread).borrow().last().map_or(usize::MAX, |mount| mount.exit_fp);
    let is_critical = |at: &Activation| is_marked(at.method) || is_unmarked_critical_section(*at);
    let frames =
        crate::stack::thawing(thread, frames).take(SEARCHED_FRAMES).take_while(|(frame, _)| frame.fp() < entry);
    let sections = frames.filter_map(|(_, kind)| Some((kind, activations_of(kind).filter(is_critical).last()?)));
    let Some((kind, outermost)) = sections.last() else { return false };
    match kind {
        FrameKind::Interpreted(frame) if can_delay_error(outermost.method) => frame.delay_overflow(),
        FrameKind::Compiled(frame) if can_delay_error(outermost.method) => {
            frame.patch();
            state_of(thread).overflowed_frame.set(frame.frame.fp());
        }
        _ => {}
    }
    true
}

/// [`MayUseReserve`](vmdata::RuntimeCall::MayUseReserve).
pub(crate) fn may_be_used(thread: &Thread) -> bool {
    // SAFETY: a bare frame is a frame record, and the frames beneath it wait in calls.
    Frame::top(thread).is_some_and(|bare| claim(thread, unsafe { Frame::walk_beneath(bare.fp()) }))
}

/// Throws unless the compiled frame that has called the runtime from its prologue fits.
pub(crate) fn check_prologue(thread: &mut Thread) -> Result<()> {
    let (mut callers, head) = (Frame::walk(thread), &thread.head);
    let fits = callers.next().is_none_or(|(top, _)| {
        top.sp() > head.stack_limit.get() || top.sp() > head.reserve_limit.get() && claim(thread, callers)
    });
    if fits { Ok(()) } else { Err(thread.stack_overflow()) }
}

/// [`DeoptimizeOnReturn`](vmdata::RuntimeCall::DeoptimizeOnReturn). If the compiled frame has a delayed error pending,
/// this flags the outermost `@ReservedStackAccess` method among the interpreter frames that replace it.
pub(crate) fn deoptimize_on_return(thread: &mut Thread) -> Result<()> {
    let has_delayed_error = Frame::top(thread).is_some_and(|top| top.fp() == state_of(thread).overflowed_frame.get());
    deoptimization::deoptimize_on_return(thread)?;
    if !has_delayed_error {
        return Ok(());
    }
    state_of(thread).overflowed_frame.set(0);
    let (resume, mut image) = (&thread.head.resume, thread.frame_buffer.borrow_mut());
    let image = Cell::from_mut(&mut image[..]).as_slice_of_cells();
    let word = |fp: usize, offset: i32| {
        image.get((fp.wrapping_add_signed(offset as isize) - resume.sp.get()) / frame::SLOT_SIZE as usize)
    };
    let caller = |&fp: &usize| Some(word(fp, CALLER_FP)?.get()).filter(|&next| word(next, CALLER_FP).is_some());
    // SAFETY: each frame of the image has its body, and a body names its method.
    let method = |body: usize| unsafe { Method::at((*std::ptr::with_exposed_provenance::<MethodBody>(body)).method) };
    let frames = std::iter::successors(Some(resume.fp.get()), caller);
    let outermost = frames.filter(|&fp| word(fp, BODY).is_some_and(|body| can_delay_error(method(body.get())))).last();
    outermost.and_then(|fp| word(fp, LOCKED)).inspect(|slot| slot.set(DELAYED_OVERFLOW));
    Ok(())
}

/// [`ThrowDelayedOverflow`](vmdata::RuntimeCall::ThrowDelayedOverflow).
pub(crate) fn delayed_overflow(thread: &mut Thread) -> Thrown {
    let error = thread.stack_overflow();
    if error.is(&STACK_OVERFLOW_ERROR)
        && let Ok(message) =
            strings::new(thread, "Delayed StackOverflowError due to ReservedStackAccess annotated method")
    {
        error.0.set_reference(&known::throwable::MESSAGE, Some(&message));
    }
    error
}
