//! Following a thread: its steps, its calls, and the ends of watched frames. The interpreter's hooks lead here.
//!
//! A listener may ask for a [redirection](super::redirection) of the frame, so that is looked for after each event.

use classfile::bytecode::{self, Instruction};
use code::frames::{Activation, InterpretedFrame};
use metadata::Method;
use mutator::{Object, Result, Thread, Value};

use super::redirection::{return_if_due, rewind_if_due};
use super::target::with_target;
use super::{Outcome, Refusal, require, traps};
use crate::debuggees::{self, Tracing, running_frames};
use crate::events::{self, Event};
use crate::exceptions::Throwing;
use crate::virtual_threads::is_switch;
use crate::{config, state_of};

/// Sets what is traced in one thread, or else in all.
pub fn trace(thread: &mut Thread, object: Option<&Object>, tracing: Tracing) -> Outcome {
    let Some(object) = object else {
        let world = thread.stop_the_world();
        debuggees::table().tracing = tracing;
        world.threads().for_each(|other| debuggees::refresh(world.thread(), other));
        return Ok(());
    };
    with_target(thread, object, |target| {
        debuggees::table().of(target.identity).tracing = tracing;
        target.refresh();
        Ok(())
    })
}

/// Sets anew what is traced in each thread that has had requests, by its id.
pub fn retrace(thread: &mut Thread, tracing_of: impl Fn(i64) -> Tracing) {
    let world = thread.stop_the_world();
    let ids: Vec<_> = debuggees::table().by_id.keys().copied().collect();
    for (id, tracing) in ids.into_iter().map(|id| (id, tracing_of(id))) {
        debuggees::table().by_id.entry(id).or_default().tracing = tracing;
    }
    world.threads().for_each(|other| debuggees::refresh(world.thread(), other));
}

/// Has [`Event::FramePopping`] announced for the frame. `watcher` tells several debuggers apart.
pub fn watch_frame(thread: &mut Thread, object: &Object, depth: usize, watcher: usize) -> Outcome {
    with_target(thread, object, |target| {
        target.require_rest()?;
        let (frame, height) = target.frame(depth)?;
        require(frame.at.method.code().is_some(), Refusal::OpaqueFrame)?;
        let mut table = debuggees::table();
        let watched = &mut table.of(target.identity).watched_frames;
        require(!watched.contains(&(height, watcher)), Refusal::Duplicate)?;
        watched.push((height, watcher));
        drop(table);
        target.refresh();
        Ok(())
    })
}

pub fn unwatch_frames(thread: &mut Thread, object: &Object, watcher: usize) -> Outcome {
    with_target(thread, object, |target| {
        target.require_rest()?;
        debuggees::table().of(target.identity).watched_frames.retain(|it| it.1 != watcher);
        target.refresh();
        Ok(())
    })
}

fn own_tracing(thread: &Thread) -> Tracing {
    let (all, own) = (debuggees::table().tracing, Tracing::default());
    let own = debuggees::with_own(thread, |own| own.tracing).unwrap_or(own);
    let is_shown = thread.head.tracing.interprets_only.get();
    Tracing { steps: is_shown && (all.steps || own.steps), calls: is_shown && (all.calls || own.calls) }
}

pub(super) fn activation(frame: InterpretedFrame<'_>) -> Activation<'_> {
    Activation::new(frame.method(), frame.bci())
}

/// No safepoint may follow if the answer is true.
pub(super) fn is_redirected(thread: &mut Thread, frame: InterpretedFrame) -> bool {
    return_if_due(thread, frame, |thread, result| announce_leaving(thread, frame.method(), Some(result)))
}

/// [`Trace`](vmdata::RuntimeCall::Trace).
pub(crate) fn before_instruction(thread: &mut Thread, frame: InterpretedFrame) -> Result<usize> {
    rewind_if_due(thread, frame);
    let at = activation(frame);
    if !thread.is_unsuspendible() && announce_instruction(thread, frame) {
        return Ok(0);
    }
    thread.check_for_fault()?;
    Ok(at.method.code().expect("the frame has an instruction").bytecode[at.bci as usize].into())
}

/// Says whether the frame has been redirected.
fn announce_instruction(thread: &mut Thread, frame: InterpretedFrame) -> bool {
    let at = activation(frame);
    let step = |thread: &mut Thread| {
        if own_tracing(thread).steps && !state_of(thread).hides_steps.get() {
            events::announce(thread, Event::Stepped { at });
        }
    };
    let stop = |thread: &mut Thread| {
        if traps::is_breakpoint(thread, at) {
            state_of(thread).hides_steps.set(false);
            events::announce(thread, Event::BreakpointHit { at });
        }
    };
    let announcements: [&dyn Fn(&mut Thread); _] = [&step, &stop, &|thread| traps::announce_field_use(thread, frame)];
    is_redirected(thread, frame)
        || announcements.iter().any(|announce| {
            announce(thread);
            is_redirected(thread, frame)
        })
}

/// Resolves the calling frame's instruction. Steps do not lead into the loading and linking that this takes. A frame
/// that is redirected meanwhile does not go on with the instruction.
#[inline]
pub(crate) fn around_resolution(thread: &mut Thread, resolve: fn(&mut Thread) -> Result<usize>) -> Result<usize> {
    if !config().code.is_debuggable {
        return resolve(thread);
    }
    let (thread, own) = thread.split();
    let outer = state_of(own).hides_steps.replace(own.head.tracing.dispatch_offset.get() != 0);
    let site = resolve(thread);
    state_of(own).hides_steps.set(outer);
    if site.is_ok() && own.head.resume.pc.get() == 0 && own.head.tracing.dispatch_offset.get() != 0 {
        is_redirected(thread, InterpretedFrame::calling(own));
    }
    site
}

/// [`TraceEntry`](vmdata::RuntimeCall::TraceEntry).
pub(crate) fn entered(thread: &mut Thread, frame: InterpretedFrame) {
    if own_tracing(thread).calls {
        events::announce(thread, Event::MethodEntered { method: frame.method() });
    }
}

/// [`TraceReturn`](vmdata::RuntimeCall::TraceReturn).
pub(crate) fn before_return(thread: &mut Thread, frame: InterpretedFrame) {
    let code = frame.method().code().expect("the frame has an instruction");
    let Ok((Instruction::Return(kind), _)) = bytecode::decode(code.bytecode, frame.bci()) else {
        unreachable!("it returns")
    };
    let bits = if kind.slots() == 0 { 0 } else { frame.slot(frame.used_slots() - kind.slots() as u32).get() };
    // SAFETY: the result is the top operand.
    let result = unsafe { Value::from_bits(thread, frame.method().descriptor().result().basic_type(), bits as u64) };
    before_leaving(thread, frame, Some(&result));
}

/// Announces the end of the top frame, and says whether that has been redirected.
pub(crate) fn before_leaving(thread: &mut Thread, frame: InterpretedFrame, result: Option<&Value>) -> bool {
    if frame.method().code().is_none() {
        return false;
    }
    announce_leaving(thread, frame.method(), result);
    return_if_due(thread, frame, |_, _| {})
}

fn announce_leaving(thread: &mut Thread, method: &Method, result: Option<&Value>) {
    if own_tracing(thread).calls {
        events::announce(thread, Event::MethodLeaving { method, result });
    }
    let watchers = |own: &mut debuggees::Debuggee| {
        let height = own.watched_frames.first().map(|_| running_frames(thread).len() - 1)?;
        Some((height, own.watched_frames.iter().filter(|it| it.0 == height).map(|it| it.1).collect::<Vec<_>>()))
    };
    if let Some((height, watchers)) = debuggees::with_own(thread, watchers).flatten() {
        for watcher in watchers {
            events::announce(thread, Event::FramePopping { method, watcher, by_exception: result.is_none() });
        }
        debuggees::with_own(thread, |own| own.forget_frames_from(height));
    }
    debuggees::refresh(thread, thread);
}

/// Runs the native method of the calling frame, for a thread that only interprets.
pub(crate) fn around_native(thread: &mut Thread, run: fn(&mut Thread) -> Result<Value>) -> Result<Value> {
    let (thread, own) = thread.split();
    let frame = InterpretedFrame::calling(own);
    if frame.method().index().is_none() || is_switch(frame.method()) {
        return run(thread);
    }
    entered(thread, frame);
    let outcome = run(thread);
    // A continuation that has been suspended goes on elsewhere, and must reach no safepoint.
    if own.head.resume.pc.get() == 0 && own_tracing(thread).calls {
        events::announce(thread, Event::MethodLeaving { method: frame.method(), result: outcome.as_ref().ok() });
    }
    outcome
}
