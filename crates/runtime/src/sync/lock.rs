//! The slow paths of locking and unlocking. The protocol is in the parent module.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use layout::{LockState, MarkWord};
use vmdata::LOCK_STACK_CAPACITY;

use super::ownership::{self, holds_lock};
use super::queues::{Awaiting, Queues};
use super::spinning::Patience;
use crate::continuation::Compensation;
use crate::exceptions::{IDENTITY, ILLEGAL_MONITOR_STATE};
use crate::thread::ThreadStatus;
use crate::{Object, Result, Thread};

/// Changes the lock bits from `from` to `to`, and says whether they were `from`.
pub(super) fn change_state(object: &Object, from: LockState, to: LockState) -> bool {
    let change = |mark| (MarkWord(mark).lock_state() == from).then(|| MarkWord(mark).with_lock_state(to).0);
    object.with_mark(|mark| mark.fetch_update(SeqCst, Relaxed, change)).is_ok()
}

pub fn enter(thread: &Thread, object: &Object) -> Result<()> {
    if object.is_value() {
        let message = format_args!("Cannot synchronize on an instance of value class {}", object.class());
        return Err(thread.throw(&IDENTITY, message));
    }
    let depth = thread.lock_stack().len();
    if change_state(object, LockState::Unlocked, LockState::Locked) {
        // Uncontended, but perhaps the lock stack is full: then no fast path finds the entry.
    } else if !holds_lock(thread, object) {
        acquire(thread, object, LockState::Locked);
    } else if depth == LOCK_STACK_CAPACITY || thread.head.lock_stack[depth].get() != object.raw().0 {
        change_state(object, LockState::Locked, LockState::Inflated);
    }
    ownership::add(thread, object);
    Ok(())
}

/// Takes a lock that the thread does not hold, leaving its mark in `state`, or inflated if the thread had to queue.
pub(super) fn acquire(thread: &Thread, object: &Object, state: LockState) {
    if spin_for(object, state) {
        return;
    }
    let mut compensation = Compensation::new(thread);
    thread.with_status(ThreadStatus::Blocked, || {
        loop {
            let mut queues = Queues::of(thread, object);
            if take_or_inflate(&queues, object) {
                return;
            }
            queues.join(Awaiting::Lock);
            drop(queues);
            thread.await_wakeup(compensation.deadline());
            Queues::of(thread, object).leave();
            if spin_for(object, LockState::Inflated) {
                return;
            }
            compensation.begin_if_due();
        }
    });
}

/// Says whether the lock was taken. If not, the mark is inflated and stays so while the queues are locked, so the owner's
/// unlocking will find a thread that joins them.
pub(super) fn take_or_inflate(_locked: &Queues, object: &Object) -> bool {
    while !change_state(object, LockState::Locked, LockState::Inflated)
        && object.mark().lock_state() != LockState::Inflated
    {
        if change_state(object, LockState::Unlocked, LockState::Inflated) {
            return true;
        }
    }
    false
}

pub(super) fn spin_for(object: &Object, state: LockState) -> bool {
    Patience::of(object.class()).spin(|| change_state(object, LockState::Unlocked, state))
}

/// Reaches no safepoint unless it throws.
pub fn exit(thread: &Thread, object: &Object) -> Result<()> {
    if !ownership::remove(thread, object) {
        return Err(not_owner(thread));
    }
    if !holds_lock(thread, object) {
        release(thread, object);
    }
    Ok(())
}

pub(super) fn not_owner(thread: &Thread) -> crate::Thrown {
    thread.throw(&ILLEGAL_MONITOR_STATE, "current thread is not owner")
}

/// Unlocks the mark, once the thread has forgotten every hold.
pub(super) fn release(thread: &Thread, object: &Object) {
    if change_state(object, LockState::Locked, LockState::Unlocked) {
        return;
    }
    let mut queues = Queues::of(thread, object);
    change_state(object, LockState::Inflated, LockState::Unlocked);
    let successors = queues.pop_successors();
    drop(queues);
    successors.into_iter().flatten().for_each(|successor| successor.wake(thread));
}

pub fn with_lock<R>(thread: &Thread, object: &Object, action: impl FnOnce() -> Result<R>) -> Result<R> {
    enter(thread, object)?;
    let result = action();
    exit(thread, object)?;
    result
}

/// Releases what a thread that is ending still holds, which only JNI or odd bytecode can cause.
pub(crate) fn release_all(thread: &Thread) {
    while let Some(object) = ownership::any_held(thread) {
        ownership::remove_all(thread, &object);
        release(thread, &object);
    }
}
