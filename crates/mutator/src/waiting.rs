//! A thread's `java.lang.Thread`, and the waits that show in its status: sleeping, parking and their interruption.
//!
//! The interrupt flag is the Java field. Java sets it and then has the VM wake the thread, so a thread that tests the
//! flag before each wait misses no interrupt.

use std::time::{Duration, Instant};

use metadata::known;

use crate::object::Object;
use crate::roots::SlotAccess;
use crate::thread::usage::Stall;
use crate::thread::{Peer, Thread};

/// The values of `threadStatus`, which are sums of JVMTI's state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum ThreadStatus {
    New = 0,
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

impl Thread {
    /// `Thread.currentThread()`. The VM's own workers have none.
    pub fn object(&self) -> Option<Object> {
        self.current.get(self)
    }

    pub fn carrier_object(&self) -> Option<Object> {
        self.carrier.get(self)
    }

    /// The `java.lang.Thread` of another platform thread, if it is alive.
    pub fn object_of(&self, other: Peer) -> Option<Object> {
        other.carrier().get(self).filter(|object| Peer::of(object).is_some())
    }

    /// Makes this the thread of a `java.lang.Thread` whose constructor is yet to run.
    pub fn adopt(&self, thread_object: &Object) {
        self.peer().adopt(thread_object);
    }

    /// Runs `wait` with `Thread.getState` saying why the thread is not running.
    pub fn with_status<R>(&mut self, status: ThreadStatus, wait: impl FnOnce(&mut Self) -> R) -> R {
        self.peer().set_status(self, status);
        let result = wait(self);
        self.peer().set_status(self, ThreadStatus::Runnable);
        result
    }

    pub fn is_interrupted(&self) -> bool {
        self.carrier_object().is_some_and(|object| object.boolean(&known::thread::INTERRUPTED))
    }

    /// Clears the interrupt flag, and says whether it was set.
    pub fn take_interrupt(&self) -> bool {
        let interrupted = self.carrier_object().filter(|object| object.boolean(&known::thread::INTERRUPTED));
        interrupted.inspect(|object| object.set_boolean(&known::thread::INTERRUPTED, false)).is_some()
    }

    /// Waits for a wakeup, which may be spurious, or for the deadline.
    pub fn await_wakeup(&mut self, deadline: Option<Instant>) {
        let peer = self.peer();
        self.blocking(|| peer.wakeup().take(deadline));
    }

    /// `Thread.sleep`. Says whether the thread was interrupted, and clears the flag.
    pub fn sleep(&mut self, duration: Duration) -> bool {
        let deadline = Instant::now().checked_add(duration);
        if duration.is_zero() {
            self.blocking(std::thread::yield_now);
        }
        self.with_status(ThreadStatus::Sleeping, |thread| {
            while !thread.is_interrupted() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
                thread.await_wakeup(deadline);
            }
            thread.take_interrupt()
        })
    }

    /// `LockSupport.park`.
    pub fn park(&mut self, timeout: Option<Duration>) {
        let permit = self.peer().permit();
        if permit.try_take() || self.is_interrupted() {
            return;
        }
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let status = if timeout.is_some() { ThreadStatus::ParkedTimed } else { ThreadStatus::Parked };
        self.with_status(status, |thread| thread.blocking(|| permit.take(deadline)));
    }
}

impl Peer {
    /// The thread that runs a `java.lang.Thread`, if it is alive. It may have ended, and been reused, by the time that
    /// the result is used.
    pub fn of(thread_object: &Object) -> Option<Self> {
        // SAFETY: the VM stores only zero or the address of a thread's structure there.
        unsafe { Self::at(thread_object.get::<i64>(&known::thread::EETOP) as usize) }
    }

    /// Ties the structure and a `java.lang.Thread` together, and starts its sequence of identity hashes.
    pub fn adopt(self, thread_object: &Object) {
        [self.current(), self.carrier()].into_iter().for_each(|slot| slot.set(thread_object));
        thread_object.set(&known::thread::EETOP, self.address() as i64);
        self.seed_identity_hashes();
    }

    /// Called by the thread itself, or by one that notifies it and so makes it blocked.
    pub fn set_status(self, current: &Thread, status: ThreadStatus) {
        self.usage().set_stall(match status {
            ThreadStatus::New | ThreadStatus::Runnable | ThreadStatus::Terminated => None,
            ThreadStatus::Blocked => Some(Stall::Blocked),
            _ => Some(Stall::Waiting),
        });
        if let Some(fields) = self.carrier().get(current).and_then(|object| object.reference(&known::thread::HOLDER)) {
            fields.set(&known::thread_fields::STATUS, status as i32);
        }
    }

    /// Ends a wait in [`Thread::await_wakeup`], or the next one.
    pub fn wake(self) {
        self.wakeup().give();
    }

    pub fn unpark(self) {
        self.permit().give();
    }

    /// Wakes the thread from any wait, after Java has set its interrupt flag.
    pub fn interrupt(self) {
        self.unpark();
        self.wake();
    }
}
