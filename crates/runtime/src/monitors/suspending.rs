//! Monitors for virtual threads, which are suspended where a platform thread would block.
//!
//! The frames are frozen first, as that allocates. Then the thread joins the queue, and the suspension is committed. A
//! thread that is pinned, or that has no memory for the frozen frames, blocks its carrier instead.

use std::time::Duration;

use layout::LockState;
use mutator::{Object, Thread, holds};

use super::protocol::{self, Contender};
use super::queues::{Awaiting, Manner, Queues};
use super::table::{AtMonitor, Waiter};
use super::{MonitorError, enter, reacquire, suspend_without};
use crate::debuggees::transitions;
use crate::events::{self, Event};
use crate::suspension::{Acquisition, Suspension, Unfinished, Wait};
use crate::virtual_threads::VirtualThread;

/// [`MonitorEnter`](vmdata::RuntimeCall::MonitorEnter).
pub(crate) fn enter_or_suspend(thread: &mut Thread, object: &Object) -> Result<(), MonitorError> {
    let can_suspend =
        |it: &VirtualThread| !object.is_value() && !holds::holds_lock(thread, object) && it.can_be_suspended(thread);
    let Some(current) = VirtualThread::current(thread).filter(can_suspend) else { return enter(thread, object) };
    if protocol::spin_for(&AtMonitor { thread: &*thread, object }, LockState::Locked) {
        holds::add(thread, object);
        return Ok(());
    }
    let entering = Acquisition { monitor: object.clone(), holds: 1, wait: Wait::None, since: os::clock::monotonic() };
    events::announce(thread, Event::MonitorContended { object });
    if take_or_suspend(thread, &current, &entering) {
        suspend_without(thread, object);
        announce_end(thread, &current, &entering);
    }
    Ok(())
}

/// Called when the thread resumes, which may be a spurious wake-up. It may be suspended again.
pub(crate) fn finish_acquisition(thread: &mut Thread, mut acquisition: Acquisition) -> Result<(), MonitorError> {
    let current = VirtualThread::current(thread).expect("only a virtual thread is suspended on a monitor");
    let was_awaiting = leave_queue(thread, &current, &acquisition.monitor);
    if acquisition.wait == Wait::ForNotification {
        acquisition.wait = if was_awaiting == Some(Awaiting::Notification) { Wait::Abandoned } else { Wait::Over };
    }
    if protocol::spin_for(&AtMonitor { thread: &*thread, object: &acquisition.monitor }, LockState::Inflated) {
        (0..acquisition.holds).for_each(|_| holds::add(thread, &acquisition.monitor));
    } else if !take_or_suspend(thread, &current, &acquisition) {
        return Ok(());
    }
    transitions::end_unsuspended(thread);
    suspend_without(thread, &acquisition.monitor);
    announce_end(thread, &current, &acquisition);
    if acquisition.wait == Wait::Abandoned && current.is_interrupted() {
        Err(MonitorError::Interrupted)
    } else {
        Ok(())
    }
}

fn announce_end(thread: &mut Thread, current: &VirtualThread, acquisition: &Acquisition) {
    let Acquisition { monitor: ref object, wait, since, .. } = *acquisition;
    if wait == Wait::None {
        events::announce(thread, Event::MonitorEntered { object, since });
    } else {
        let timed_out = wait == Wait::Abandoned && !current.is_interrupted();
        events::announce(thread, Event::MonitorWaited { object, timeout: current.timeout(), timed_out, since });
    }
}

fn join_queue(queues: &mut Queues<Waiter>, current: &VirtualThread, waiter: Waiter, awaiting: Awaiting) {
    current.set_queued(true);
    queues.join(waiter, Manner::Suspended, awaiting);
}

fn leave_queue(thread: &Thread, current: &VirtualThread, object: &Object) -> Option<Awaiting> {
    let at = AtMonitor { thread, object };
    let mut queues = at.queues();
    let is_own = |waiter: &Waiter| waiter.as_virtual(thread).is_some_and(|it| it.0.is_same(&current.0));
    // The flag saves a search of the whole queue for each thread that was woken.
    current.set_queued(false).then(|| queues.leave(Manner::Suspended, is_own))?
}

/// Says whether the thread holds the monitor.
fn take_or_suspend(thread: &mut Thread, current: &VirtualThread, acquisition: &Acquisition) -> bool {
    let object = &acquisition.monitor;
    let suspension = Suspension::prepare(thread, Unfinished::Monitor(acquisition.clone())).ok();
    if let Some((suspension, waiter)) = suspension.zip(Waiter::suspended(current, object)) {
        let suspend = |queues: &mut Queues<Waiter>| {
            join_queue(queues, current, waiter, Awaiting::Lock);
            current.begin_blocking();
            suspension.commit(thread);
        };
        if !protocol::take_or_join(&AtMonitor { thread: &*thread, object }, suspend) {
            return false;
        }
    } else {
        reacquire(thread, object);
    }
    (0..acquisition.holds).for_each(|_| holds::add(thread, object));
    true
}

/// Says whether the thread, which holds the monitor, has been suspended.
pub(super) fn suspend_to_wait(
    thread: &mut Thread,
    object: &Object,
    timeout: Option<Duration>,
    since: Duration,
) -> bool {
    let Some(current) = VirtualThread::current(thread).filter(|it| it.can_be_suspended(thread)) else { return false };
    let holds = holds::all_holds(thread).iter().filter(|held| held.is_same(object)).count() as u32;
    let waiting = Acquisition { monitor: object.clone(), holds, wait: Wait::ForNotification, since };
    let Ok(suspension) = Suspension::prepare(thread, Unfinished::Monitor(waiting)) else { return false };
    let Some(waiter) = Waiter::suspended(&current, object) else { return false };
    current.begin_waiting(timeout, true);
    let at = AtMonitor { thread: &*thread, object };
    join_queue(&mut at.queues(), &current, waiter, Awaiting::Notification);
    protocol::release(&at);
    suspension.commit(thread);
    true
}
