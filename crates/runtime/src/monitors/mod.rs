//! Java's monitors: the slow paths of entering and exiting, and `wait` and `notify`, for a thread that blocks to wait.
//!
//! A monitor's owner and recursion count are recorded only in the owner's [`holds`]: its lock stack, and what
//! overflows it. [`protocol`] describes the mark word and the queues. A bad request returns a [`MonitorError`] for
//! the caller to throw.

mod protocol;
mod queues;
mod spinning;
mod suspending;
mod table;

use std::time::{Duration, Instant};

use layout::LockState;
use mutator::{Object, Thread, ThreadStatus, holds};
pub(crate) use suspending::{enter_or_suspend, finish_acquisition};
use table::AtMonitor;
pub(crate) use table::Table;
pub use table::waiters;

use crate::events::{self, Event};
use crate::virtual_threads::Compensation;

pub(crate) enum MonitorError {
    /// The object is a value, of the class with this name.
    IsValue(String),
    NotOwner,
    Interrupted,
}

pub(crate) fn enter(thread: &mut Thread, object: &Object) -> Result<(), MonitorError> {
    if object.is_value() {
        return Err(MonitorError::IsValue(object.class().to_string()));
    }
    if object.change_lock_state(LockState::Unlocked, LockState::Locked) {
        // Uncontended. If the lock stack is full, the hold is recorded elsewhere, and exiting takes the slow path.
    } else if !holds::holds_lock(thread, object) {
        if !protocol::spin_for(&AtMonitor { thread: &*thread, object }, LockState::Locked) {
            enter_contended(thread, object);
            return Ok(());
        }
    } else if !holds::can_repeat_latest(thread, object) {
        object.change_lock_state(LockState::Locked, LockState::Inflated);
    }
    holds::add(thread, object);
    Ok(())
}

fn enter_contended(thread: &mut Thread, object: &Object) {
    let since = os::clock::monotonic();
    thread.with_status(ThreadStatus::Blocked, |thread| {
        events::announce(thread, Event::MonitorContended { object });
        queue(thread, object);
    });
    holds::add(thread, object);
    suspend_without(thread, object);
    events::announce(thread, Event::MonitorEntered { object, since });
}

/// Takes a lock as inflated, for a thread that has been in one of its queues.
fn reacquire(thread: &mut Thread, object: &Object) {
    if !protocol::spin_for(&AtMonitor { thread: &*thread, object }, LockState::Inflated) {
        thread.with_status(ThreadStatus::Blocked, |thread| queue(thread, object));
    }
}

/// A thread that a debugger has suspended while it waited must not get the monitor. It takes it all the same, since
/// only an unlocking wakes the next in the queue, and gives it up again here until it is resumed.
fn suspend_without(thread: &mut Thread, object: &Object) {
    while thread.must_suspend() {
        let count = holds::remove_all(thread, object);
        protocol::release(&AtMonitor { thread: &*thread, object });
        thread.with_status(ThreadStatus::Blocked, Thread::suspend_if_requested);
        reacquire(thread, object);
        (0..count).for_each(|_| holds::add(thread, object));
    }
}

fn await_wakeup(thread: &mut Thread, deadline: Option<Instant>) {
    thread.deferring_suspension(|thread| thread.await_wakeup(deadline));
}

/// Blocks until the thread has taken the lock.
fn queue(thread: &mut Thread, object: &Object) {
    let mut compensation = Compensation::new(thread);
    let at = &mut AtMonitor { thread: &mut *thread, object };
    while !protocol::queue_for_lock(at, |at| await_wakeup(at.thread, compensation.deadline())) {
        compensation.begin_if_due(at.thread);
    }
    compensation.end(thread);
}

pub(crate) fn exit(thread: &Thread, object: &Object) -> Result<(), MonitorError> {
    if !holds::remove(thread, object) {
        return Err(MonitorError::NotOwner);
    }
    if !holds::holds_lock(thread, object) {
        events::emit(thread, Event::MonitorReleasing { object });
        protocol::release(&AtMonitor { thread, object });
    }
    Ok(())
}

/// Releases what a thread that is ending still holds, which only JNI or odd bytecode can cause.
pub(crate) fn release_all(thread: &Thread) {
    while let Some(object) = holds::any_held(thread) {
        holds::remove_all(thread, &object);
        protocol::release(&AtMonitor { thread, object: &object });
    }
}

/// No safepoint may follow, since a virtual thread may have been suspended.
pub(crate) fn wait(thread: &mut Thread, object: &Object, timeout: Option<Duration>) -> Result<(), MonitorError> {
    if !holds::holds_lock(thread, object) {
        return Err(MonitorError::NotOwner);
    }
    events::announce(thread, Event::MonitorWaiting { object, timeout });
    let since = os::clock::monotonic();
    if !thread.is_interrupted() && suspending::suspend_to_wait(thread, object, timeout, since) {
        return Ok(());
    }
    let notified = !thread.is_interrupted() && block_to_wait(thread, object, timeout);
    let timed_out = !notified && !thread.is_interrupted();
    events::announce(thread, Event::MonitorWaited { object, timeout, timed_out, since });
    // A thread that was both notified and interrupted returns normally, so that the notification is not lost.
    if !notified && thread.take_interrupt() { Err(MonitorError::Interrupted) } else { Ok(()) }
}

/// Says whether the thread was notified.
fn block_to_wait(thread: &mut Thread, object: &Object, timeout: Option<Duration>) -> bool {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let status = if timeout.is_some() { ThreadStatus::WaitingTimed } else { ThreadStatus::Waiting };
    let count = holds::remove_all(thread, object);
    let notified = thread.with_status(status, |thread| {
        protocol::release_and_wait(&mut AtMonitor { thread, object }, |at| {
            let goes_on = !at.thread.is_interrupted() && deadline.is_none_or(|deadline| Instant::now() < deadline);
            if goes_on {
                await_wakeup(at.thread, deadline);
            }
            goes_on
        })
    });
    reacquire(thread, object);
    (0..count).for_each(|_| holds::add(thread, object));
    suspend_without(thread, object);
    notified
}

pub(crate) fn notify(thread: &Thread, object: &Object, all: bool) -> Result<(), MonitorError> {
    if !holds::holds_lock(thread, object) {
        return Err(MonitorError::NotOwner);
    }
    // Queues are found by identity hash, so an object that has no hash yet has no waiters.
    if object.mark().hash() != 0 {
        protocol::notify(&AtMonitor { thread, object }, all);
    }
    Ok(())
}
