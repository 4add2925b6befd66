//! Exception dispatch: finds the frame that catches an exception, and has the thread resume there.
//!
//! The frames that it passes stay on the stack, intact, until the runtime stub jumps, so a collection
//! may happen midway.

use code::frames::{FrameKind, InterpretedFrame};
use code::{generated, speculation};
use mutator::{Object, Thread, Thrown};

use crate::exceptions::{OUT_OF_MEMORY_ERROR, find_handler};
use crate::{debuggees, debugging, deoptimization, stack, state_of, sync};

pub(crate) mod reserve;
mod scoped_values;

/// Fills the thread's `Resume`. No safepoint may come between this and the return to the stub.
pub(crate) fn dispatch(thread: &mut Thread, Thrown(mut exception): Thrown) {
    let entries = &generated().entries;

    let (thread, own) = thread.split();
    state_of(own).overflowed_frame.set(0);
    debugging::end_lingering_traps(thread);
    exception = debuggees::take_async_exception(thread).unwrap_or(exception);
    for (depth, (frame, kind)) in stack::frames(own).enumerate() {
        let is_watched = debugging::watches_unwinding(thread, frame, kind, &exception);
        match kind {
            FrameKind::Interpreted(interpreted) => {
                let (fp, sp) = (frame.fp(), frame.fp() - interpreted.body().frame_size as usize);
                // A debugger must find the frame on top of the stack, so the frame throws the exception anew.
                if is_watched && depth > 0 {
                    return thread.resume_at(entries.rethrow.get(), fp, sp, exception.raw(thread).address());
                }
                if is_watched && debugging::before_unwinding(thread, interpreted, &exception) {
                    return;
                }
                if catch(thread, interpreted, &mut exception) {
                    if is_watched {
                        debugging::caught(thread, interpreted, &exception);
                    }
                    return thread.resume_at(entries.resume.get(), fp, sp, 0);
                }
                if is_watched && debugging::before_leaving(thread, interpreted, None) {
                    return;
                }
                release_lock(thread, interpreted, &mut exception);
            }
            FrameKind::Compiled(compiled) => {
                if deoptimization::catch_or_leave(thread, compiled, &mut exception, is_watched) {
                    return;
                }
                if is_watched {
                    debugging::left_unseen(thread, frame);
                }
                if OUT_OF_MEMORY_ERROR.if_loaded() == Some(exception.class()) {
                    scoped_values::end_bindings_of(thread, compiled);
                }
            }
            FrameKind::CallStub => {
                let is_base = frame.pc() == entries.continuation_return.get();
                let pc = if is_base { entries.continuation_catch } else { entries.call_stub_catch };
                return thread.resume_at(pc.get(), frame.fp(), frame.sp(), exception.raw(thread).address());
            }
            FrameKind::Glue => {}
        }
    }
    unreachable!("Java code is always entered through the call stub");
}

/// Moves the frame to its handler, if it has one. Looking for it may replace the exception with another.
fn catch(thread: &mut Thread, frame: InterpretedFrame, exception: &mut Object) -> bool {
    speculation::note_exception(frame);
    let handler = find_handler(thread, frame.method(), frame.bci(), exception);
    handler.inspect(|&handler| frame.enter_handler(handler, exception.raw(thread))).is_some()
}

fn release_lock(thread: &mut Thread, frame: InterpretedFrame, exception: &mut Object) {
    if let Some(locked) = frame.locked_object(thread)
        && let Err(Thrown(replacement)) = sync::exit(thread, &locked)
    {
        *exception = replacement;
    }
}
