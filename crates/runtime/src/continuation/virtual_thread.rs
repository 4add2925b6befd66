//! The VM's side of `java.lang.VirtualThread`: the changes of state by which one blocks or waits while suspended.
//!
//! The VM sets the state before it suspends the thread, and the library takes it from there. To wake one, the VM lists it
//! for the library's unblocker thread.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::{Object, Root, Thread, known};

crate::known_classes! {
    virtual_thread = "java/lang/VirtualThread" {
        field CONTINUATION = "cont";
        field STATE = "state";
        field IS_LISTED = "onWaitingList";
        field NEXT = "next";
        field NOTIFIED = "notified";
        field INTERRUPTIBLE = "interruptibleWait";
        field TIMEOUT = "timeout";
        field QUEUED = "vm.queued";
    }
}

/// Values of `VirtualThread.state`.
const RUNNING: i32 = 2;
const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const WAITING: i32 = 15;
const WAIT: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAIT: i32 = 18;

/// The first of the threads to unblock. The others follow through `next`.
static TO_UNBLOCK: LazyLock<Mutex<Root>> = LazyLock::new(|| Mutex::new(Root::new(None)));
static LISTED: Condvar = Condvar::new();

pub(crate) struct VirtualThread(pub Object);

/// The continuation of a thread, if that is virtual.
pub fn of_virtual_thread(thread_object: &Object) -> Option<Object> {
    virtual_thread::CLASS.is_instance(thread_object).then(|| thread_object.reference(&virtual_thread::CONTINUATION))?
}

impl VirtualThread {
    /// The current thread, if it is virtual and its own continuation is the innermost.
    pub fn current(thread: &Thread) -> Option<Self> {
        let innermost = thread.continuations.borrow().last()?.object.clone();
        thread.object().filter(|object| of_virtual_thread(object).is_some_and(|own| own.is_same(&innermost))).map(Self)
    }

    pub fn can_be_suspended(&self) -> bool {
        self.0.get::<i32>(&virtual_thread::STATE) == RUNNING && super::pinned(self.0.thread()).is_none()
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

    /// The thread now waits for the lock. If it is not quite suspended yet, the library sees the flag and does this.
    pub fn note_notified(&self) {
        self.0.set_boolean(&virtual_thread::NOTIFIED, true);
        fence(SeqCst);
        for waiting in [WAIT, TIMED_WAIT] {
            self.0.compare_and_set_int(&virtual_thread::STATE, waiting, BLOCKED);
        }
    }

    /// Reaches no safepoint.
    pub fn unblock(&self) {
        let first = TO_UNBLOCK.lock();
        // A thread that is still listed will be unblocked after the flag is cleared.
        fence(SeqCst);
        if !self.0.boolean(&virtual_thread::IS_LISTED) {
            self.0.set_boolean(&virtual_thread::IS_LISTED, true);
            self.0.set_reference(&virtual_thread::NEXT, first.get(self.0.thread()).as_ref());
            first.set(Some(&self.0));
            LISTED.notify_one();
        }
    }
}

/// Waits until there are some.
pub fn take_threads_to_unblock(thread: &Thread) -> Option<Object> {
    LazyLock::force(&TO_UNBLOCK);
    thread.blocking(|| LISTED.wait_while(&mut TO_UNBLOCK.lock(), |first| first.is_null()));
    let first = TO_UNBLOCK.lock();
    let taken = first.get(thread);
    first.set(None);
    taken
}
