//! Telling a debugger of exceptions, and throwing one for it.
//!
//! An exception is reported once, in the first frame with bytecode that it reaches, and again when it is caught.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use code::frames::{Activation, Frame, FrameKind, InterpretedFrame};
use code::{dependencies, traps};
use locks::{Mutex, rank};
use metadata::known;
use mutator::thread::Peer;
use mutator::{GlobalRoot, Object, Thread, WeakRoot};

use super::target::with_target;
use super::tracing::{activation, is_redirected};
use super::{Outcome, Refusal, require};
use crate::debuggees;
use crate::events::{self, Event};
use crate::exceptions::find_handler;
use crate::{runtime, stack, state_of};

/// A debugger asks for exceptions during each step, so code keeps its traps for this long after they were last wanted.
const LINGERING: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Reporting {
    is_on: AtomicBool,
    turned_off: Mutex<rank::Leaf, Option<Instant>>,
}

/// Turns [`Event::ExceptionDetected`] and [`Event::ExceptionCaught`] on or off.
pub fn report_exceptions(thread: &mut Thread, is_on: bool) {
    let reporting = &runtime().exception_reporting;
    if reporting.is_on.swap(is_on, Relaxed) != is_on {
        *reporting.turned_off.lock() = (!is_on).then(Instant::now);
        if is_on && !traps::are_on_exceptions() {
            recompile(thread);
        }
    }
}

/// Lets compiled code handle exceptions by itself again, if nobody has wanted them for a while.
#[inline]
pub(crate) fn end_lingering_traps(thread: &mut Thread) {
    let is_due =
        || runtime().exception_reporting.turned_off.lock().take_if(|since| since.elapsed() > LINGERING).is_some();
    if traps::are_on_exceptions() && is_due() {
        recompile(thread);
    }
}

fn recompile(thread: &mut Thread) {
    let world = thread.stop_the_world();
    traps::set_on_exceptions(runtime().exception_reporting.is_on.load(Relaxed));
    dependencies::invalidate_code_of(
        &world,
        |_| true,
        format_args!("a debugger has changed its mind about exceptions"),
    );
}

/// `StopThread`: the thread throws the exception at its next poll, and is interrupted to get there.
pub fn throw_in(thread: &mut Thread, object: &Object, exception: &Object) -> Outcome {
    with_target(thread, object, |target| {
        if target.identity.is_virtual {
            target.require_rest()?;
            require(target.carrier.is_some(), Refusal::OpaqueFrame)?;
        }
        let root = GlobalRoot::try_new(exception).ok_or(Refusal::OutOfMemory)?;
        debuggees::table().of(target.identity).async_exception = Some(root);
        target.refresh();
        if let Some(peer) = Peer::of(object).filter(|&peer| peer != target.current.peer()) {
            object.set_boolean(&known::thread::INTERRUPTED, true);
            peer.interrupt();
        }
        Ok(())
    })
}

/// For native code that clears an exception: if that is thrown again, it is reported again.
pub fn forget_reported_exception(thread: &Thread) {
    state_of(thread).reported_exception.take();
}

fn is_unreported(thread: &Thread, exception: &Object) -> bool {
    let reported = state_of(thread).reported_exception.borrow();
    are_reported(thread) && !reported.as_ref().and_then(|root| root.get(thread)).is_some_and(|it| it.is_same(exception))
}

#[inline]
fn are_reported(thread: &Thread) -> bool {
    runtime().exception_reporting.is_on.load(Relaxed) && !thread.is_unsuspendible()
}

/// Whether a debugger must see the exception in this frame. A compiled frame that catches it is deoptimized anyway.
#[inline]
pub(crate) fn watches_unwinding(thread: &Thread, frame: Frame, kind: FrameKind, exception: &Object) -> bool {
    frame.fp() >= thread.head.tracing.watched_frames.get()
        || are_reported(thread) && (matches!(kind, FrameKind::Interpreted(_)) || is_unreported(thread, exception))
}

/// Says whether the top frame has been redirected, which ends the exception.
pub(crate) fn before_unwinding(thread: &mut Thread, frame: InterpretedFrame, exception: &Object) -> bool {
    if frame.method().code().is_none() {
        return false;
    }
    if is_unreported(thread, exception) {
        let (thread, own) = thread.split();
        let catcher = stack::activations(own).find_map(|Activation { method, bci }| {
            find_handler(thread, method, bci, &mut exception.clone()).map(|bci| Activation { method, bci })
        });
        events::announce(thread, Event::ExceptionDetected { at: activation(frame), exception, catcher });
        state_of(own).reported_exception.replace(WeakRoot::try_new(exception));
    }
    let is_over = is_redirected(thread, frame);
    if is_over {
        forget_reported_exception(thread);
    }
    is_over
}

/// The top frame is at the start of its handler.
pub(crate) fn caught(thread: &mut Thread, frame: InterpretedFrame, exception: &Object) {
    forget_reported_exception(thread);
    if are_reported(thread) {
        events::announce(thread, Event::ExceptionCaught { at: activation(frame), exception });
    }
}

/// An exception leaves a compiled frame that could not be deoptimized.
pub(crate) fn left_unseen(thread: &Thread, frame: Frame) {
    debuggees::with_own(thread, |own| own.forget_frames_from(debuggees::height_of(thread, frame)));
}
