//! Gives the native methods that are called often a wrapper, through which compiled code calls them.

use std::sync::atomic::Ordering::Relaxed;

use code::frames::{Frame, InterpretedFrame};
use code::{EntryWords, generated};
use interpreter::{Transition, Wrapped};
use metadata::Method;
use mutator::{Result, Thread, ThreadData, Value};
use vmdata::{LowAddress, ThreadHead};

use super::{Arguments, Builtin, binding, foreign_function};
use crate::{config, runtime};

pub const CALLS_BETWEEN_TRIES: i32 = 100;

/// Whether wrappers that call C can be made by now.
pub fn can_wrap_c() -> bool {
    is_enabled() && mutator::thread::may_leave_lightly()
}

/// There are no wrappers if no code is compiled, or a debugger must see each call.
fn is_enabled() -> bool {
    config().code.profiling && !config().code.is_debuggable
}

pub fn wrapper(method: &Method, wrapped: Wrapped) -> Option<LowAddress> {
    is_enabled()
        .then(|| generated().wrapper(method.shape(), wrapped, Transition { activity: ThreadData::ACTIVITY, after_c }))?
}

impl Arguments<'_> {
    /// Counts a call, and wraps the method once it is hot.
    #[inline]
    pub fn wrap_if_hot(&self, wrapped: impl FnOnce() -> Wrapped) {
        let (body, method) = (self.frame.body(), self.method());
        let Some(left) = Some(body.invocations_left.load(Relaxed)).filter(|&left| left >= 0) else { return };
        let wrapped = (left == 0).then(wrapped);
        if matches!(wrapped, Some(Wrapped::Jni(_))) && !can_wrap_c() {
            return body.invocations_left.store(CALLS_BETWEEN_TRIES, Relaxed);
        }
        body.invocations_left.store(left - 1, Relaxed);
        let is_builtin = wrapped == Some(Wrapped::Builtin);
        if let Some(wrapper) = wrapped.and_then(|wrapped| wrapper(method, wrapped)) {
            let builtin = binding(method).builtin.get().copied().flatten().filter(|_| !method.is_synchronized());
            let word = match is_builtin {
                true => builtin.map_or(0, |builtin| builtin as usize),
                false => foreign_function(method).as_ptr().expose_provenance(),
            };
            body.binding.store(word, Relaxed);
            method.lead_to_wrapper(wrapper);
        }
    }

    /// For a frame that a builtin's wrapper has made: that builtin, unless calling it takes more, or this thread has not
    /// seen it yet.
    #[inline]
    pub(super) fn wrapped_builtin(&self) -> Option<Builtin> {
        // SAFETY: such a method's word is zero or its builtin.
        unsafe { std::mem::transmute::<usize, Option<Builtin>>(self.frame.body().binding.load(Relaxed)) }
    }
}

/// Whether a wrapper has called the C code that now enters the VM, and this is its first entry. The wrapper will then
/// end the call through [`NativeMethods::finish_foreign`](super::NativeMethods::finish_foreign).
#[inline]
pub fn is_first_entry_of_wrapped_call(thread: &Thread) -> bool {
    Frame::top(thread).is_some_and(Frame::note_use_of_jni)
}

/// [`FinishNative`](vmdata::RuntimeCall::FinishNative).
pub(crate) fn finish_wrapped(thread: &mut Thread) -> Result<Value> {
    let frame = InterpretedFrame::calling(thread);
    runtime().library.finish_foreign(thread, frame.body().result, frame.slot(frame.body().max_locals).get() as u64)
}

unsafe extern "C" fn after_c(head: *const ThreadHead) {
    // SAFETY: a wrapper passes its thread, which touches no object before it has returned from C.
    let mut thread = unsafe { Thread::from_head(head) };
    runtime().library.restore_float_mode(&thread);
    thread.return_from_c();
}
