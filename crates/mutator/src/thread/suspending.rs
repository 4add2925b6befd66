//! Suspending a thread for a debugger. Unlike a stop, a suspension lasts until it is lifted, and holds up nobody else.
//!
//! A thread suspends itself: at a poll, and whenever it becomes running again after blocking or after native code. It
//! holds no lock of the VM at those points. One that blocks counts as suspended from the request on.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::primitives::Futex;
use super::protocol::ARMED;
use super::{Thread, ThreadData};

const REQUESTED: u32 = 1;

#[derive(Default)]
pub(super) struct Suspension {
    request: Futex,
    /// While this is not zero, the thread does not suspend itself.
    deferrals: Cell<u32>,
    /// While this is not zero, the thread may execute bytecode before it suspends itself.
    unrest: Cell<u32>,
}

fn add(count: &Cell<u32>, change: i32) {
    count.set(count.get().strict_add_signed(change));
}

impl ThreadData {
    /// For the thread itself, or whoever has stopped it.
    pub fn request_suspension(&self, is_wanted: bool) {
        if self.suspension.request.swap(if is_wanted { REQUESTED } else { 0 }, SeqCst) == REQUESTED && !is_wanted {
            self.suspension.request.wake_all();
        }
        if is_wanted {
            self.arm_poll();
        }
    }

    /// Sends the thread's next poll to its slow path.
    pub fn arm_poll(&self) {
        self.head.limit.store(ARMED, SeqCst);
    }

    #[inline]
    pub fn is_suspension_requested(&self) -> bool {
        self.suspension.request.load(Relaxed) == REQUESTED
    }

    /// Whether a stopped thread has been asked to suspend itself, but may execute bytecode first.
    pub fn is_about_to_suspend(&self) -> bool {
        self.is_suspension_requested() && self.suspension.unrest.get() != 0
    }

    /// Runs a wait of the VM's own, after which the thread goes on to its next poll even if it is to be suspended.
    pub(super) fn in_unrest<R>(&self, wait: impl FnOnce() -> R) -> R {
        add(&self.suspension.unrest, 1);
        let result = wait();
        add(&self.suspension.unrest, -1);
        result
    }
}

impl Thread {
    #[inline]
    pub fn suspend_if_requested(&mut self) {
        if self.is_suspension_requested() {
            self.suspend();
        }
    }

    /// Whether [`Self::suspend_if_requested`] would block.
    pub fn must_suspend(&self) -> bool {
        self.is_suspension_requested() && self.suspension.deferrals.get() == 0
    }

    #[cold]
    fn suspend(&mut self) {
        while self.must_suspend() {
            self.party().leave();
            self.suspension.request.wait(REQUESTED);
            self.party().enter();
        }
    }

    /// Whether the thread is in such a section as [`Self::begin_unsuspendible`] starts.
    #[inline]
    pub fn is_unsuspendible(&self) -> bool {
        self.suspension.unrest.get() != 0
    }

    /// Starts a section of Java code in which the thread is not suspended. Sections nest. A debugger must hear nothing
    /// from it, since it would wait for the thread to suspend itself.
    #[inline]
    pub fn begin_unsuspendible(&self) {
        add(&self.suspension.deferrals, 1);
        add(&self.suspension.unrest, 1);
    }

    /// The caller goes on to [`Self::suspend_if_requested`].
    #[inline]
    pub fn end_unsuspendible(&self) {
        add(&self.suspension.deferrals, -1);
        add(&self.suspension.unrest, -1);
    }

    /// Runs a wait in which the thread counts as suspended, if it is asked to be, but from which it returns all the
    /// same. The caller goes on to [`Self::suspend_if_requested`] before it executes bytecode.
    pub fn deferring_suspension<R>(&mut self, wait: impl FnOnce(&mut Self) -> R) -> R {
        add(&self.suspension.deferrals, 1);
        let result = wait(self);
        add(&self.suspension.deferrals, -1);
        result
    }
}
