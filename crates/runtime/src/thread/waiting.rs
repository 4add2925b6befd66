//! Sleeping, parking and interruption.
//!
//! The interrupt flag is the Java field. Java sets it and then has the VM wake the thread, so a thread that tests the
//! flag before each wait misses no interrupt.

use std::time::{Duration, Instant};

use super::{Peer, Thread, ThreadStatus};
use crate::exceptions::INTERRUPTED;
use crate::{Result, known};

impl Thread {
    pub(crate) fn is_interrupted(&self) -> bool {
        self.carrier_object().is_some_and(|object| object.boolean(&known::thread::INTERRUPTED))
    }

    /// Clears the interrupt flag, and says whether it was set.
    pub(crate) fn take_interrupt(&self) -> bool {
        let interrupted = self.carrier_object().filter(|object| object.boolean(&known::thread::INTERRUPTED));
        interrupted.inspect(|object| object.set_boolean(&known::thread::INTERRUPTED, false)).is_some()
    }

    /// Waits for a wakeup, which may be spurious, or for the deadline.
    pub(crate) fn await_wakeup(&self, deadline: Option<Instant>) {
        let wakeup = &self.shared.wakeup;
        self.blocking(|| wakeup.take(deadline));
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let deadline = Instant::now().checked_add(duration);
        if duration.is_zero() {
            self.blocking(std::thread::yield_now);
        }
        let interrupted = self.with_status(ThreadStatus::Sleeping, || {
            while !self.is_interrupted() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
                self.await_wakeup(deadline);
            }
            self.take_interrupt()
        });
        if interrupted { Err(self.throw(&INTERRUPTED, "sleep interrupted")) } else { Ok(()) }
    }

    /// `LockSupport.park`.
    pub fn park(&self, timeout: Option<Duration>) {
        let permit = &self.shared.permit;
        if permit.try_take() || self.is_interrupted() {
            return;
        }
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let status = if timeout.is_some() { ThreadStatus::ParkedTimed } else { ThreadStatus::Parked };
        self.with_status(status, || self.blocking(|| permit.take(deadline)));
    }
}

impl Peer {
    pub fn unpark(self) {
        self.shared().permit.give();
    }

    /// Wakes the thread from any wait, after Java has set its interrupt flag.
    pub fn interrupt(self) {
        self.unpark();
        self.shared().wakeup.give();
    }
}
