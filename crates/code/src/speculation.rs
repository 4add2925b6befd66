//! The speculation log: the speculations that have failed in a method, which its next compilation does not repeat.
//!
//! The interpreter's [sites](vmdata::site) have the rest of a method's profile.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use abi::code_metadata::DeoptReason;
use locks::{Mutex, rank};
use metadata::{Class, Method};
use mutator::Thread;
use mutator::counters::count;
use vmdata::{Counter, InlineCache, LowAddress};

use crate::cache::CompiledCode;
use crate::frames::{CompiledFrame, Frame, FrameKind, InterpretedFrame, Scope};
use crate::inline_caches::note_miss;
use crate::{installed, state};

#[derive(Default)]
pub struct Profile {
    failures: Mutex<rank::Leaf, Vec<(u32, DeoptReason)>>,
    has_met_exception: AtomicBool,
    has_met_shared_storage: AtomicBool,
}

impl Profile {
    #[inline]
    pub fn of(method: &Method) -> &Self {
        state().profiles.of(method)
    }

    pub fn has_failed(&self, bci: u32, reason: DeoptReason) -> bool {
        self.failures.lock().contains(&(bci, reason))
    }

    pub fn add_failure(&self, bci: u32, reason: DeoptReason) {
        let mut failures = self.failures.lock();
        if !failures.contains(&(bci, reason)) {
            failures.push((bci, reason));
        }
    }

    pub fn forget_failures(&self) {
        self.failures.lock().clear();
    }

    pub fn has_met_exception(&self) -> bool {
        self.has_met_exception.load(Relaxed)
    }

    pub fn note_exception(&self) {
        self.has_met_exception.store(true, Relaxed);
    }

    pub fn has_met_shared_storage(&self) -> bool {
        self.has_met_shared_storage.load(Relaxed)
    }

    /// The method has accessed a guarded flat slot of an object that its thread did not own.
    pub fn note_shared_storage(&self) {
        self.has_met_shared_storage.store(true, Relaxed);
    }
}

/// Records a failed speculation, and retires the code that made it. `at` is the innermost scope of the frame state.
pub fn failed(thread: &Thread, code: &CompiledCode, at: Scope, reason: DeoptReason) {
    let (method, bci) = (at.method, u32::from(at.bci));
    Profile::of(method).add_failure(bci, reason);
    installed::retire(thread, code, format_args!("{reason:?} in {}::{} at {bci}", method.holder(), method.name()));
}

/// Records that a check in the calling frame has thrown, if that frame is interpreted. The compiler then does not
/// speculate that it passes.
pub fn note_failed_check(thread: &Thread) {
    if let Some(FrameKind::Interpreted(frame)) = Frame::top(thread).map(Frame::kind) {
        Profile::of(frame.method()).add_failure(frame.bci(), DeoptReason::Throws);
    }
}

/// Records that an exception has reached an interpreter frame that has a handler for that place, or a monitor to
/// release. The method's calls then get landing pads when it is compiled.
pub fn note_exception(frame: InterpretedFrame) {
    let method = frame.method();
    let has_handler = || method.code().is_some_and(|code| code.handlers.iter().any(|it| it.covers(frame.bci())));
    if !Profile::of(method).has_met_exception() && (method.is_synchronized() || has_handler()) {
        Profile::of(method).note_exception();
    }
}

/// Handles [`InlineCacheMiss`](vmdata::RuntimeCall::InlineCacheMiss). A miss dispatches through a stub, which is slower
/// than a table lookup in line. So a megamorphic site is compiled again with the lookup in place of the cache.
pub fn inline_cache_missed<'a>(thread: &'a Thread, cache: &InlineCache, class: &'a Class) -> &'a Method {
    let calling =
        || Frame::walk(thread).find_map(|(frame, _)| CompiledFrame::of(frame)).expect("compiled code has called");
    // SAFETY: the calling frame keeps the method that its cache names alive.
    let selected = class.select(unsafe { Method::at(LowAddress(cache.resolved.load(Relaxed))) });
    if note_miss(cache, class, selected) {
        let frame = calling();
        failed(thread, frame.code, frame.scopes().next().expect("a call has a frame state"), DeoptReason::InlineCache);
        // Deoptimize the frame too when the call returns, since the call may be in a loop that never ends.
        frame.patch();
        count(Counter::InlineCacheMegamorphic);
    }
    selected
}
