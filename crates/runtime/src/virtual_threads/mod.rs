//! The VM's side of `java.lang.VirtualThread`: the changes of state by which one blocks or waits while suspended.
//!
//! The VM sets the state before it suspends the thread, and the library takes it from there. To wake one, the VM lists
//! it for the library's unblocker thread.

mod compensation;
mod mounts;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::time::Duration;

pub(crate) use compensation::{Compensation, Scheduler};
use locks::{Condvar, Mutex, rank};
use metadata::{known, known_classes};
pub(crate) use mounts::{Mount, change_pins, is_switch, java_continuation, mounts};
pub use mounts::{Pinned, pinned};
use mutator::{Instances, Object, Root, SlotAccess, Thread, ThreadStatus};

use crate::runtime;

known_classes! {
    virtual_thread = "java/lang/VirtualThread" {
        field CONTINUATION = "cont";
        field STATE = "state";
        field CARRIER = "carrierThread";
        field IS_LISTED = "onWaitingList";
        field NEXT = "next";
        field NOTIFIED = "notified";
        field INTERRUPTIBLE = "interruptibleWait";
        field TIMEOUT = "timeout";
        field QUEUED = "vm.queued";
    }
}

/// Values of `VirtualThread.state`.
const NEW: i32 = 0;
const RUNNING: i32 = 2;
const PARKED: i32 = 4;
const PINNED: i32 = 5;
const TIMED_PARKED: i32 = 7;
const TIMED_PINNED: i32 = 8;
const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const WAITING: i32 = 15;
const WAIT: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAIT: i32 = 18;
const TERMINATED: i32 = 99;
/// A flag that JDK 25 adds while it takes the stack trace of an unmounted thread.
const BEING_TRACED: i32 = 1 << 8;

pub(crate) struct VirtualThreads {
    /// The first of the threads to unblock. The others follow through `next`.
    to_unblock: Mutex<rank::UnblockList, Root>,
    listed: Condvar,
    scheduler: &'static dyn Scheduler,
    /// How many carriers have been added for waits that are under way.
    compensations: AtomicUsize,
    /// How many continuations have been suspended with monitors, and not continued.
    suspended_owners: AtomicUsize,
}

impl VirtualThreads {
    pub fn new(scheduler: &'static dyn Scheduler) -> Self {
        Self {
            to_unblock: Mutex::new(Root::new(None)),
            listed: Condvar::new(),
            scheduler,
            compensations: 0.into(),
            suspended_owners: 0.into(),
        }
    }
}

fn state() -> &'static VirtualThreads {
    &runtime().virtual_threads
}

pub(crate) struct VirtualThread(pub Object);

/// The continuation of a thread, if that is virtual.
pub fn of_virtual_thread(thread_object: &Object) -> Option<Object> {
    virtual_thread::CLASS.is_instance(thread_object).then(|| thread_object.reference(&virtual_thread::CONTINUATION))?
}

/// The platform thread that runs a virtual one, while that is mounted.
pub fn carrier_of(virtual_thread: &Object) -> Option<Object> {
    virtual_thread.reference(&virtual_thread::CARRIER)
}

/// What `threadStatus` would be for a virtual thread. `None` while it is mounted and its carrier's status counts.
pub fn status_of(virtual_thread: &Object) -> Option<ThreadStatus> {
    Some(match virtual_thread.get::<i32>(&virtual_thread::STATE) & !BEING_TRACED {
        NEW => ThreadStatus::New,
        RUNNING => return None,
        PARKED | PINNED => ThreadStatus::Parked,
        TIMED_PARKED | TIMED_PINNED => ThreadStatus::ParkedTimed,
        BLOCKED => ThreadStatus::Blocked,
        WAIT => ThreadStatus::Waiting,
        TIMED_WAIT => ThreadStatus::WaitingTimed,
        TERMINATED => ThreadStatus::Terminated,
        _ => ThreadStatus::Runnable,
    })
}

/// Whether a thread that is not mounted may hold a monitor. Only a search of the heap tells which.
pub fn has_suspended_owners() -> bool {
    state().suspended_owners.load(Relaxed) > 0
}

/// Counts a continuation that is suspended with monitors, or that goes on with them.
pub(crate) fn count_suspended_owner(change: isize) {
    state().suspended_owners.fetch_add(change.cast_unsigned(), Relaxed);
}

impl VirtualThread {
    pub fn is(thread_object: &Object) -> bool {
        virtual_thread::CLASS.is_instance(thread_object)
    }

    pub fn declares(method: &metadata::Method) -> bool {
        virtual_thread::CLASS.if_loaded() == Some(method.holder().original())
    }

    pub fn is_alive(&self) -> bool {
        !matches!(self.0.get::<i32>(&virtual_thread::STATE), NEW | TERMINATED)
    }

    /// The current thread, if it is virtual and its own continuation is the innermost.
    pub fn current(thread: &Thread) -> Option<Self> {
        let innermost = mounts(thread).borrow().last()?.object.clone();
        thread.object().filter(|object| of_virtual_thread(object).is_some_and(|own| own.is_same(&innermost))).map(Self)
    }

    pub fn can_be_suspended(&self, thread: &Thread) -> bool {
        self.0.get::<i32>(&virtual_thread::STATE) == RUNNING && pinned(thread).is_none()
    }

    /// Whether the library can suspend a thread in a wait that ignores interrupts, which JDK 25's cannot.
    pub fn can_wait_uninterruptibly(&self) -> bool {
        virtual_thread::INTERRUPTIBLE.find().is_some()
    }

    pub fn is_interrupted(&self) -> bool {
        self.0.boolean(&known::thread::INTERRUPTED)
    }

    /// Records whether the thread is in a monitor's queue, under that queue's lock. Answers what was recorded before.
    pub fn set_queued(&self, is_queued: bool) -> bool {
        let was_queued = self.0.boolean(&virtual_thread::QUEUED);
        self.0.set_boolean(&virtual_thread::QUEUED, is_queued);
        was_queued
    }

    pub fn begin_blocking(&self) {
        self.0.set(&virtual_thread::STATE, BLOCKING);
    }

    pub fn begin_waiting(&self, timeout: Option<Duration>, is_interruptible: bool) {
        self.0.set_boolean(&virtual_thread::NOTIFIED, false);
        if let Some(field) = virtual_thread::INTERRUPTIBLE.find() {
            self.0.set_boolean(field, is_interruptible);
        }
        self.0.set(&virtual_thread::TIMEOUT, timeout.map_or(0, |timeout| timeout.as_millis() as i64));
        self.0.set(&virtual_thread::STATE, if timeout.is_some() { TIMED_WAITING } else { WAITING });
    }

    /// That of its latest wait.
    pub fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.0.get::<i64>(&virtual_thread::TIMEOUT) as u64)).filter(|it| !it.is_zero())
    }

    /// Moves the thread from waiting to blocked. If it has not finished suspending, the library sees the
    /// flag and does that.
    pub fn note_notified(&self) {
        self.0.set_boolean(&virtual_thread::NOTIFIED, true);
        fence(SeqCst);
        for waiting in [WAIT, TIMED_WAIT] {
            self.0.compare_and_set_int(&virtual_thread::STATE, waiting, BLOCKED);
        }
    }

    pub fn unblock(&self, thread: &Thread) {
        let first = state().to_unblock.lock();
        // A thread that is still listed will be unblocked after the flag is cleared.
        fence(SeqCst);
        if !self.0.boolean(&virtual_thread::IS_LISTED) {
            self.0.set_boolean(&virtual_thread::IS_LISTED, true);
            self.0.set_reference(&virtual_thread::NEXT, first.get(thread).as_ref());
            first.set(&self.0);
            state().listed.notify_one();
        }
    }
}

/// Waits until some threads are listed for unblocking, and takes the whole list.
pub fn take_threads_to_unblock(thread: &mut Thread) -> Option<Object> {
    thread.blocking(|| state().listed.wait_while(&mut state().to_unblock.lock(), |first| first.is_null()));
    let first = state().to_unblock.lock();
    let taken = first.get(thread);
    first.replace(thread, None);
    taken
}
