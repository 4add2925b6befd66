//! The protocol of a monitor: lightweight locking in the mark word, with wait queues in a side table.
//!
//! The mark word is *unlocked*, *locked* or *inflated*. Unlike in HotSpot, inflation allocates no monitor: it only
//! means that the lock is held and that unlocking must take the slow path. Generated code only swaps between the first
//! two states. The mark is inflated whenever a thread is queued and no successor has been woken, or the owner holds the
//! lock recursively in a way that the fast path would miscount.
//!
//! Unlocking an inflated mark makes it unlocked and wakes two successors, one blocked thread and one suspended virtual
//! thread. So no blocked thread depends on one that may get no carrier. A thread that has been queued takes the lock as
//! inflated, so that its own unlocking wakes the next. Other threads may barge in meanwhile by the fast path.
//!
//! `notify` uses wait morphing: it does not wake the thread, but moves it to the queue for the lock, from which an
//! unlocking wakes it.
//!
//! This file reaches the VM only through [`Contender`]. `tests/monitor_protocol` runs it under `shuttle`.

use std::ops::DerefMut;

use layout::LockState::{self, Inflated, Locked, Unlocked};

use super::queues::{Awaiting, Manner, Queues};

/// One thread at one monitor.
pub trait Contender {
    type Waiter;

    /// Changes the mark from `from` to `to`, and says whether it was `from`.
    fn change_state(&self, from: LockState, to: LockState) -> bool;
    fn is_inflated(&self) -> bool;
    /// Tries `take` for a short while, and says whether it has succeeded.
    fn spin(&self, take: impl FnMut() -> bool) -> bool;
    /// Locks the queues that the monitor's waiters are in.
    fn queues(&self) -> impl DerefMut<Target = Queues<Self::Waiter>>;
    /// This thread as an entry of the queues.
    fn as_waiter(&self) -> (Self::Waiter, Manner);
    fn is_self(&self, waiter: &Self::Waiter) -> bool;
    fn is_at_monitor(&self, waiter: &Self::Waiter) -> bool;
    /// This and [`Self::dequeued`] are called with the queues locked.
    fn notified(&self, waiter: &Self::Waiter);
    fn dequeued(&self, waiter: &Self::Waiter);
    fn wake(&self, waiter: Self::Waiter);
}

/// Says whether the lock was taken, with its mark left in `state`.
pub fn spin_for(at: &impl Contender, state: LockState) -> bool {
    at.spin(|| at.change_state(Unlocked, state))
}

/// Says whether the lock was taken. If not, `join` is called with the queues locked and the mark inflated. The owner
/// cannot unlock without locking the queues, so it will find a thread that joins them.
pub fn take_or_join<C: Contender>(at: &C, join: impl FnOnce(&mut Queues<C::Waiter>)) -> bool {
    let mut queues = at.queues();
    while !at.change_state(Locked, Inflated) && !at.is_inflated() {
        if at.change_state(Unlocked, Inflated) {
            return true;
        }
    }
    join(&mut queues);
    false
}

fn join<C: Contender>(at: &C, queues: &mut Queues<C::Waiter>, awaiting: Awaiting) {
    let (waiter, manner) = at.as_waiter();
    queues.join(waiter, manner, awaiting);
}

fn leave(at: &impl Contender) -> Option<Awaiting> {
    at.queues().leave(Manner::Blocked, |waiter| at.is_self(waiter))
}

/// One round of queueing for a lock that the thread does not hold. Says whether it holds it now. `block` waits until
/// the thread is woken, and may return early.
pub fn queue_for_lock<C: Contender>(at: &mut C, block: impl FnOnce(&mut C)) -> bool {
    if take_or_join(at, |queues| join(at, queues, Awaiting::Lock)) {
        return true;
    }
    block(at);
    leave(at);
    spin_for(at, Inflated)
}

/// Unlocks the mark, once the thread has no hold left.
pub fn release(at: &impl Contender) {
    if at.change_state(Locked, Unlocked) {
        return;
    }
    let mut queues = at.queues();
    at.change_state(Inflated, Unlocked);
    let successors = queues.pop_successors(|waiter| at.is_at_monitor(waiter));
    successors.iter().flatten().for_each(|successor| at.dequeued(successor));
    drop(queues);
    successors.into_iter().flatten().for_each(|successor| at.wake(successor));
}

/// Releases the lock, and waits for a notification for as long as `block` says to go on. Says whether there was one.
/// The thread then has to take the lock as inflated.
pub fn release_and_wait<C: Contender>(at: &mut C, mut block: impl FnMut(&mut C) -> bool) -> bool {
    join(at, &mut at.queues(), Awaiting::Notification);
    release(at);
    let awaits_notification =
        |at: &C| at.queues().blocked().any(|(it, awaiting)| awaiting == Awaiting::Notification && at.is_self(it));
    while awaits_notification(at) && block(at) {}
    leave(at) != Some(Awaiting::Notification)
}

/// For the thread that holds the lock.
pub fn notify(at: &impl Contender, all: bool) {
    if at.queues().notify(all, |waiter| at.is_at_monitor(waiter), |waiter| at.notified(waiter)) {
        at.change_state(Locked, Inflated);
    }
}
