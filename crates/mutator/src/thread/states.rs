//! The two states of a thread as types, and the transitions between them.
//!
//! While a thread is running, exactly one of its tokens can be used: that of the innermost entry into the VM. Each
//! outer one is borrowed mutably by the call that left the VM.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use metadata::NoUnloading;
use vmdata::ThreadHead;

use super::ThreadData;
use super::protocol::ARMED;

/// Proof that the current thread is running. With `&Thread` nothing can collect; `&mut Thread` may.
pub struct Thread(pub(super) &'static ThreadData);

// SAFETY: classes are unloaded only at a safepoint. This thread reaches one, or makes one, only through `&mut Thread`.
unsafe impl NoUnloading for Thread {}

impl Deref for Thread {
    type Target = ThreadData;

    #[inline]
    fn deref(&self) -> &ThreadData {
        self.0
    }
}

impl Thread {
    /// The token for a call from generated code.
    ///
    /// # Safety
    /// `head` is that of the calling thread, which is running. The token is dropped before that call returns.
    #[inline]
    pub unsafe fn from_head(head: *const ThreadHead) -> Self {
        // SAFETY: the caller's promise, and a head is the start of its structure.
        Self(unsafe { &*head.cast() })
    }

    /// Lends the token and the thread's data at once, so that frames, which do not move in a collection, can be
    /// borrowed across a call that may collect.
    #[inline]
    pub fn split(&mut self) -> (&mut Self, &ThreadData) {
        let data = self.0;
        (self, data)
    }

    #[inline]
    pub(crate) fn data(&self) -> &'static ThreadData {
        self.0
    }

    /// Runs something that may block, or that is foreign code, with the thread safe. The bound keeps handles out of it.
    #[inline]
    pub fn blocking<R>(&mut self, action: impl FnOnce() -> R + Send) -> R {
        locks::assert_none_held();
        self.party().leave();
        let result = action();
        self.party().enter();
        self.suspend_if_requested();
        result
    }

    /// Ends a native wrapper's call of C, if the wrapper has found that it cannot do that itself. The thread is safe, or has
    /// announced that it runs but has not polled.
    pub fn return_from_c(&mut self) {
        if !self.is_running() {
            self.party().enter();
        }
        self.poll();
    }

    /// Stops here if another thread has asked for that.
    #[inline]
    pub fn poll(&mut self) {
        locks::assert_none_held();
        if self.head.limit.load(Relaxed) == ARMED {
            self.party().poll(|| self.disarm());
            self.suspend_if_requested();
        }
    }

    /// Tells any thread whether this one should [poll](Self::poll).
    pub fn poll_watcher(&self) -> impl Fn() -> bool + Sync + use<> {
        let limit = &self.0.head.limit;
        move || limit.load(Relaxed) == ARMED
    }

    /// A fault or an asynchronous exception that has not been thrown keeps the poll word armed.
    fn disarm(&self) {
        self.head.limit.store(self.head.stack_limit.get(), SeqCst);
        if self.has_faulted.load(SeqCst) || self.head.tracing.has_async_exception.get() {
            self.arm_poll();
        }
    }

    /// Says whether a faulting access has been [skipped](ThreadData::note_fault) since the last call.
    #[inline]
    pub fn take_fault(&mut self) -> bool {
        let has_faulted = self.has_faulted.load(SeqCst);
        if has_faulted {
            self.has_faulted.store(false, SeqCst);
            self.poll();
        }
        has_faulted
    }
}

impl ThreadData {
    /// Whether a faulting access has been skipped, and not yet thrown.
    #[inline]
    pub fn has_faulted(&self) -> bool {
        self.has_faulted.load(SeqCst)
    }

    /// Records that the thread's signal handler has skipped a faulting access. The next poll takes its slow path.
    pub fn note_fault(&self) {
        self.has_faulted.store(true, SeqCst);
        self.arm_poll();
    }
}

/// The current thread, for code that runs while it is safe: C code, and the VM's own threads.
#[derive(Clone, Copy)]
pub struct SafeThread(pub(super) &'static ThreadData);

impl SafeThread {
    pub fn id(&self) -> u64 {
        self.0.id()
    }

    pub fn peer(&self) -> super::Peer {
        self.0.peer()
    }

    pub fn is_running(&self) -> bool {
        self.0.is_running()
    }

    pub fn is_suspension_requested(&self) -> bool {
        self.0.is_suspension_requested()
    }

    /// Runs `action` with the thread running. The bounds keep handles from outliving that.
    ///
    /// # Panics
    /// If the thread is running already.
    #[inline]
    pub fn run<R: Send>(&self, action: impl FnOnce(&mut Thread) -> R + Send) -> R {
        // SAFETY: neither the closure nor its result can hold a handle.
        unsafe { self.run_unchecked(action) }
    }

    /// As [`Self::run`], for JNI, whose functions deal in pointers and keep their local references as handles.
    ///
    /// # Safety
    /// A handle that outlives `action` is not used or dropped until the thread is running again.
    #[inline]
    pub unsafe fn run_unchecked<R>(&self, action: impl FnOnce(&mut Thread) -> R) -> R {
        /// Makes the thread safe again even on a panic, which the compiler thread survives.
        struct Leave(&'static ThreadData, bool);

        impl Drop for Leave {
            #[inline]
            fn drop(&mut self) {
                if self.1 { self.0.party().leave_lightly() } else { self.0.party().leave() }
            }
        }

        assert!(!self.0.is_running(), "the thread is already running");
        locks::assert_none_held();
        let _leave = Leave(self.0, self.0.party().enter_from_c());
        let mut thread = Thread(self.0);
        thread.suspend_if_requested();
        action(&mut thread)
    }

    /// The thread's data, in whichever state it is.
    ///
    /// # Safety
    /// The thread is running, or the caller uses only fields that the collector does not touch, or it is about to end
    /// the process.
    pub unsafe fn data(&self) -> &'static ThreadData {
        self.0
    }
}
