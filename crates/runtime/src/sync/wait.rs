//! `Object.wait`, `notify` and `notifyAll`.
//!
//! A notified thread is not woken: it moves to the queue for the lock, and the notifier's unlocking wakes it.

use std::time::{Duration, Instant};

use layout::LockState;

use super::lock::{acquire, change_state, not_owner, release};
use super::ownership::{self, holds_lock};
use super::queues::{Awaiting, Queues};
use crate::exceptions::INTERRUPTED;
use crate::thread::ThreadStatus;
use crate::{Object, Result, Thread};

/// Called only by the native method of `Object.wait`, which then returns at once: a virtual thread may have been suspended.
pub fn wait(thread: &Thread, object: &Object, timeout: Option<Duration>) -> Result<()> {
    if !holds_lock(thread, object) {
        return Err(not_owner(thread));
    }
    if !thread.is_interrupted() && super::suspension::suspend_to_wait(thread, object, timeout) {
        return Ok(());
    }
    let notified = !thread.is_interrupted() && release_and_wait(thread, object, timeout);
    // A thread that was both notified and interrupted returns normally, so that the notification is not lost.
    if !notified && thread.take_interrupt() { Err(thread.throw_without_message(&INTERRUPTED)) } else { Ok(()) }
}

/// Says whether the thread was notified.
fn release_and_wait(thread: &Thread, object: &Object, timeout: Option<Duration>) -> bool {
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let status = if timeout.is_some() { ThreadStatus::WaitingTimed } else { ThreadStatus::Waiting };
    Queues::of(thread, object).join(Awaiting::Notification);
    let holds = ownership::remove_all(thread, object);
    thread.with_status(status, || {
        release(thread, object);
        while Queues::of(thread, object).own_entry() == Some(Awaiting::Notification)
            && !thread.is_interrupted()
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            thread.await_wakeup(deadline);
        }
    });
    let notified = Queues::of(thread, object).leave() != Some(Awaiting::Notification);
    acquire(thread, object, LockState::Inflated);
    (0..holds).for_each(|_| ownership::add(thread, object));
    notified
}

pub fn notify(thread: &Thread, object: &Object) -> Result<()> {
    notify_by(thread, object, Queues::notify)
}

pub fn notify_all(thread: &Thread, object: &Object) -> Result<()> {
    notify_by(thread, object, Queues::notify_all)
}

fn notify_by<'a>(thread: &'a Thread, object: &'a Object, requeue: impl FnOnce(&mut Queues<'a>) -> bool) -> Result<()> {
    if !holds_lock(thread, object) {
        return Err(not_owner(thread));
    }
    // Waiting gives the object a hash, so one without has no waiters.
    if object.mark().hash() != 0 && requeue(&mut Queues::of(thread, object)) {
        change_state(object, LockState::Locked, LockState::Inflated);
    }
    Ok(())
}
