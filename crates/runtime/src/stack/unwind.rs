//! Exception dispatch: finds the frame that catches an exception, and has the thread resume there.
//!
//! The frames that it passes stay on the stack, intact, until the runtime stub jumps, so a collection may happen midway.

use classfile::Utf8;

use super::{Frame, FrameKind, InterpretedFrame, scoped_values};
use crate::exceptions::OUT_OF_MEMORY_ERROR;
use crate::{Class, Method, Object, Result, Thread, Thrown, jit, sync, vm};

/// Fills the thread's `Resume`. No safepoint may come between this and the return to the stub.
pub(crate) fn dispatch(thread: &Thread, Thrown(mut exception): Thrown) {
    let entries = &vm().code.entries;
    thread.owing_frame.set(0);
    for (frame, kind) in Frame::walk(thread) {
        match kind {
            FrameKind::Interpreted(interpreted) => {
                if catch_or_leave(thread, interpreted, &mut exception) {
                    let sp = frame.fp - interpreted.body().frame_size as usize;
                    return thread.resume_at(entries.resume.get(), frame.fp, sp, exception.raw().0);
                }
            }
            FrameKind::Compiled(compiled) => {
                if jit::catch_or_leave(thread, compiled, &mut exception) {
                    return;
                }
                if OUT_OF_MEMORY_ERROR.if_loaded() == Some(exception.class()) {
                    scoped_values::end_bindings_of(thread, compiled);
                }
            }
            FrameKind::CallStub => {
                return thread.resume_at(entries.call_stub_catch.get(), frame.fp, frame.sp, exception.raw().0);
            }
            FrameKind::Glue => {}
        }
    }
    unreachable!("Java code is always entered through the call stub");
}

impl Thread {
    /// Has the runtime stub go there in place of returning.
    pub(crate) fn resume_at(&self, pc: usize, fp: usize, sp: usize, result: usize) {
        let resume = &self.head.resume;
        resume.pc.set(pc);
        resume.fp.set(fp);
        resume.sp.set(sp);
        resume.image_words.set(0);
        resume.result.set(result);
    }
}

/// Moves the frame to its handler, or else releases its lock. Either may replace the exception with another.
fn catch_or_leave(thread: &Thread, frame: InterpretedFrame, exception: &mut Object) -> bool {
    jit::note_exception(frame);
    if let Some(handler) = frame.method().find_handler(thread, frame.bci(), exception) {
        frame.enter_handler(handler, exception);
        return true;
    }
    if let Some(locked) = frame.locked_object(thread)
        && let Err(Thrown(replacement)) = sync::exit(thread, &locked)
    {
        *exception = replacement;
    }
    false
}

impl Method {
    /// The handler for an exception at `bci`. If a catch type fails to resolve, that error is what is thrown from then on.
    pub(crate) fn find_handler(&'static self, thread: &Thread, bci: u32, exception: &mut Object) -> Option<u32> {
        let mut handlers = self.code()?.handlers.iter().filter(|handler| handler.covers(bci));
        let found = handlers.find(|handler| {
            catches(thread, self.holder, handler.catch_type, exception.class()).unwrap_or_else(|Thrown(error)| {
                *exception = error;
                false
            })
        });
        found.map(|handler| handler.handler.into())
    }
}

/// Decides by name where it can: after a stack overflow there is no room to run a class loader.
fn catches(thread: &Thread, holder: &'static Class, catch_type: u16, thrown: &'static Class) -> Result<bool> {
    let Some(name): Option<Utf8> = holder.pool().class_name(catch_type) else { return Ok(true) };
    if !thrown.ancestry().any(|class| class.name == name) {
        return Ok(false);
    }
    Ok(name.starts_with("java/") || thrown.is_subtype_of(holder.resolve_class(thread, catch_type)?))
}
