//! Exception dispatch: finds the frame that catches an exception, and has the thread resume there.
//!
//! The frames that it passes stay on the stack, intact, until the runtime stub jumps, so a collection
//! may happen midway.

use code::frames::{Frame, FrameKind, InterpretedFrame};
use code::{generated, speculation};
use mutator::{Object, Thread, Thrown};

use crate::events::Event;
use crate::exceptions::{OUT_OF_MEMORY_ERROR, find_handler};
use crate::{deoptimization, events, state_of, sync};

pub(crate) mod reserve;
mod scoped_values;

/// Fills the thread's `Resume`. No safepoint may come between this and the return to the stub.
pub(crate) fn dispatch(thread: &mut Thread, Thrown(mut exception): Thrown) {
    let entries = &generated().entries;
    events::emit(thread, Event::ExceptionThrown { exception: &exception });
    let (thread, own) = thread.split();
    state_of(own).overflowed_frame.set(0);
    for (frame, kind) in Frame::walk(own) {
        match kind {
            FrameKind::Interpreted(interpreted) => {
                if catch_or_leave(thread, interpreted, &mut exception) {
                    let sp = frame.fp() - interpreted.body().frame_size as usize;
                    return thread.resume_at(entries.resume.get(), frame.fp(), sp, exception.raw(thread).address());
                }
            }
            FrameKind::Compiled(compiled) => {
                if deoptimization::catch_or_leave(thread, compiled, &mut exception) {
                    return;
                }
                if OUT_OF_MEMORY_ERROR.if_loaded() == Some(exception.class()) {
                    scoped_values::end_bindings_of(thread, compiled);
                }
            }
            FrameKind::CallStub => {
                return thread.resume_at(
                    entries.call_stub_catch.get(),
                    frame.fp(),
                    frame.sp(),
                    exception.raw(thread).address(),
                );
            }
            FrameKind::Glue => {}
        }
    }
    unreachable!("Java code is always entered through the call stub");
}

/// Moves the frame to its handler, or else releases its lock. Either may replace the exception with another.
fn catch_or_leave(thread: &mut Thread, frame: InterpretedFrame, exception: &mut Object) -> bool {
    speculation::note_exception(frame);
    if let Some(handler) = find_handler(thread, frame.method(), frame.bci(), exception) {
        frame.enter_handler(handler, exception.raw(thread));
        return true;
    }
    if let Some(locked) = frame.locked_object(thread)
        && let Err(Thrown(replacement)) = sync::exit(thread, &locked)
    {
        *exception = replacement;
    }
    false
}
