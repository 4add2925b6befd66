//! The native methods of `Continuation`: entering one, yielding, and resuming it on any thread. The module `suspension`
//! freezes and thaws the frames.

use std::sync::atomic::Ordering::Relaxed;

use code::frames::{Frame, FrameKind, InterpretedFrame};
use code::generated;
use metadata::Id;
use mutator::{Object, Result, Thread, Thrown, holds};

use crate::calls::CallingKnown;
use crate::debuggees::transitions;
use crate::exceptions::{ILLEGAL_STATE, Throwing, ThrowingForMonitors};
use crate::loading::LoadingKnown;
use crate::segments::{self, Holder, WORD, stack_chunk};
use crate::suspension::{Chunk, Suspension, Thawed, Unfinished, return_from_native, suspend_as_before};
use crate::virtual_threads::{Mount, Pinned, java_continuation, mounts};
use crate::{config, debugging, monitors, runtime, sites, stack, state_of, virtual_threads};

mod scheduler;

pub(crate) use scheduler::DefaultScheduler;

/// `Continuation.enterSpecial`. The thread goes on in the continuation, and the native method returns when that is
/// suspended or has ended.
#[inline]
pub fn enter(thread: &mut Thread, object: Object, is_suspended: bool, is_virtual_thread: bool) -> Result<()> {
    let mount = Mount {
        object,
        entry_method: Id::of(InterpretedFrame::calling(thread).method()),
        exit_fp: thread.head.exit_fp.get(),
        spare: None,
        outer_holds: holds::count(thread),
        is_virtual_thread,
        pins: 0,
    };
    let entries = &generated().entries;
    let (pc, argument) = if is_suspended {
        let place = chunk_of(thread, &mount).map(|chunk| chunk.place(mount.stack_end()));
        (entries.resume_continuation, thread.non_null(place)?.ok_or_else(|| thread.stack_overflow())?)
    } else {
        (entries.start_continuation, first_method(thread)?)
    };
    thread.resume_at(pc.get(), mount.exit_fp, mount.exit_fp, argument);
    mounts(thread).borrow_mut().push(mount);
    Ok(())
}

/// The address of the method in which a continuation starts.
#[inline(never)]
fn first_method(thread: &mut Thread) -> Result<usize> {
    // Freezing needs this class, but cannot run its initializer.
    stack_chunk::CLASS.initialize(thread)?;
    Ok(java_continuation::ENTER.get(thread)?.address().get())
}

/// For a continuation that the library resumes.
#[inline]
fn chunk_of<'a>(thread: &'a Thread, mount: &Mount) -> Option<Chunk<'a>> {
    // SAFETY: `enterSpecial` takes a continuation, and is told to resume only one that has been entered.
    Chunk::in_holder(thread, unsafe { Holder::of(thread, &mount.object) }?)
}

/// [`ThawFirstFrames`](vmdata::RuntimeCall::ThawFirstFrames).
#[inline]
pub(crate) fn thaw(thread: &Thread) {
    let mut mounts = mounts(thread).borrow_mut();
    let mount = mounts.last_mut().expect("a continuation is being entered");
    let chunk = chunk_of(thread, mount).expect("it is suspended");
    // The stub was called with the stack pointer at the start of the frames.
    assert!(chunk.place(mount.stack_end()) == Some(thread.head.exit_fp.get() + 2 * WORD));
    // SAFETY: see above.
    let Thawed { start, record, is_unfinished } = unsafe { chunk.thaw(mount) };
    if !is_unfinished && !thaws_wholly() {
        // SAFETY: only `doYield` leaves nothing to do.
        return unsafe { return_from_native(thread, record) };
    }
    let entries = &generated().entries;
    let pc = if record == start { entries.thaw } else { entries.thaw_with_registers };
    thread.resume_at(pc.get(), record, start, 0);
}

/// [`EndContinuation`](vmdata::RuntimeCall::EndContinuation).
pub(crate) fn end(thread: &Thread, exception: Option<Object>) -> Result<()> {
    mounts(thread).borrow_mut().pop();
    exception.map_or(Ok(()), |exception| Err(Thrown(exception)))
}

#[inline]
fn thaws_wholly() -> bool {
    config().code.is_debuggable || runtime().thaws_wholly.load(Relaxed)
}

/// [`FinishSuspendedCall`](vmdata::RuntimeCall::FinishSuspendedCall).
pub(crate) fn finish_call(thread: &mut Thread) -> Result<usize> {
    if thaws_wholly() {
        stack::frames(thread).find(|(_, kind)| matches!(kind, FrameKind::CallStub));
    }
    match state_of(thread).unfinished.take() {
        Unfinished::Nothing => Ok(0),
        Unfinished::Resolution => {
            transitions::end(thread);
            debugging::around_resolution(thread, sites::resolve_or_suspend)
        }
        Unfinished::Monitor(acquisition) => monitors::finish_acquisition(thread, acquisition)
            .map(|()| 0)
            .map_err(|error| thread.throw_for_monitor(error)),
    }
}

/// [`ThawFrames`](vmdata::RuntimeCall::ThawFrames).
pub(crate) fn pass_barrier(thread: &Thread) {
    segments::thaw_at(thread, thread, Frame::top(thread).expect("the barrier has called"));
}

/// Turns lazy thawing off or on again, for a profiler that walks stacks where it cannot thaw.
pub fn thaw_wholly(is_on: bool) {
    runtime().thaws_wholly.store(is_on, Relaxed);
}

/// `Continuation.doYield`. Unless the continuation is pinned, the native method does not return until it is continued.
#[inline]
pub fn suspend(thread: &mut Thread) -> Result<Option<Pinned>> {
    if suspend_as_before(thread) { Ok(None) } else { survey_and_suspend(thread) }
}

#[inline(never)]
fn survey_and_suspend(thread: &mut Thread) -> Result<Option<Pinned>> {
    let innermost = mounts(thread).borrow().last().map(|mount| mount.pinned_by_state(thread));
    if let Some(pinned) = thread.non_null(innermost)? {
        return Ok(Some(pinned));
    }
    let Some(suspension) = Suspension::prepare_unless_native(thread, &Unfinished::Nothing)? else {
        return Ok(Some(Pinned::Native));
    };
    suspension.commit(thread);
    Ok(None)
}

/// `Continuation.pin` and `unpin`.
pub fn change_pins(thread: &mut Thread, change: i32) -> Result<()> {
    match virtual_threads::change_pins(thread, change) {
        true => Ok(()),
        false => Err(thread.throw(&ILLEGAL_STATE, if change < 0 { "Not pinned" } else { "Pin overflow" })),
    }
}
