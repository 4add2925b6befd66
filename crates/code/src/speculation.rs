//! The speculation log: what has gone wrong in a method, so that its next code does not speculate on it again.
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

    fn add_failure(&self, bci: u32, reason: DeoptReason) {
        let mut failures = self.failures.lock();
        if !failures.contains(&(bci, reason)) {
            failures.push((bci, reason));
        }
    }

    pub fn has_met_exception(&self) -> bool {
        self.has_met_exception.load(Relaxed)
    }

    pub fn has_met_shared_storage(&self) -> bool {
        self.has_met_shared_storage.load(Relaxed)
    }

    /// The method has accessed a guarded flat slot of an object that its thread did not own.
    pub fn note_shared_storage(&self) {
        self.has_met_shared_storage.store(true, Relaxed);
    }
}

/// For code that deoptimizes by itself. `at` is the innermost method of the state.
pub fn failed(thread: &Thread, code: &CompiledCode, at: Scope, reason: DeoptReason) {
    let (method, bci) = (at.method, u32::from(at.bci));
    Profile::of(method).add_failure(bci, reason);
    installed::retire(thread, code, format_args!("{reason:?} in {}::{} at {bci}", method.holder(), method.name()));
}

/// A check of the calling frame has failed. If that is the interpreter's, compiled code need not learn it by a guard.
pub fn note_failed_check(thread: &Thread) {
    if let Some(FrameKind::Interpreted(frame)) = Frame::top(thread).map(Frame::kind) {
        Profile::of(frame.method()).add_failure(frame.bci(), DeoptReason::Throws);
    }
}

/// An exception has reached an interpreter frame. If that has to act on it, its calls get landing pads when compiled.
pub fn note_exception(frame: InterpretedFrame) {
    let method = frame.method();
    let has_handler = || method.code().is_some_and(|code| code.handlers.iter().any(|it| it.covers(frame.bci())));
    if !Profile::of(method).has_met_exception() && (method.is_synchronized() || has_handler()) {
        Profile::of(method).has_met_exception.store(true, Relaxed);
    }
}

/// [`InlineCacheMiss`](vmdata::RuntimeCall::InlineCacheMiss). Classes other than the cache's dispatch through a stub,
/// which is slower than a table in line, so a site that keeps missing is compiled again with tables.
pub fn inline_cache_missed<'a>(thread: &'a Thread, cache: &InlineCache, class: &'a Class) -> &'a Method {
    let calling =
        || Frame::walk(thread).find_map(|(frame, _)| CompiledFrame::of(frame)).expect("compiled code has called");
    // SAFETY: the calling frame keeps the method that its cache names alive.
    let selected = class.select(unsafe { Method::at(LowAddress(cache.resolved.load(Relaxed))) });
    if note_miss(cache, class, selected) {
        let frame = calling();
        failed(thread, frame.code, frame.scopes().next().expect("a call has a state"), DeoptReason::InlineCache);
        // The frame leaves the code too once the call returns, since that may be in a loop that never ends.
        frame.patch();
        count(Counter::InlineCacheMegamorphic);
    }
    selected
}
