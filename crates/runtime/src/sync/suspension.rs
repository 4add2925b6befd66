//! Monitors for virtual threads, which are suspended where a platform thread would block.
//!
//! The frames are copied first, as that allocates; then the thread joins the queue, and the suspension is committed. A
//! thread that is pinned, or that has no room for the copy, blocks its carrier instead.

use std::time::Duration;

use layout::LockState;

use super::lock::{acquire, enter, release, spin_for, take_or_inflate};
use super::ownership::{self, all_holds, holds_lock};
use super::queues::{Awaiting, Queues, Ticket};
use crate::continuation::{Suspension, Unfinished, VirtualThread};
use crate::exceptions::INTERRUPTED;
use crate::{Object, Result, Thread};

/// What a suspended thread has yet to do, in `monitorenter` or `Object.wait`.
#[derive(Clone)]
pub(crate) struct Acquisition {
    pub monitor: Object,
    /// How often it is to hold the monitor.
    holds: u32,
    wait: Wait,
}

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// The thread only enters the monitor, or it has been notified.
    Over,
    ForNotification,
    /// It was woken by something else, which may have been an interrupt.
    Abandoned,
}

impl Acquisition {
    /// All but the monitor, as a word above three.
    pub fn code(&self) -> u64 {
        u64::from(self.holds) << 2 | self.wait as u64
    }

    pub fn from_code(monitor: Object, code: u64) -> Self {
        Self {
            monitor,
            holds: (code >> 2) as u32,
            wait: [Wait::Over, Wait::ForNotification, Wait::Abandoned][code as usize & 3],
        }
    }

    /// Called when the thread runs again, which may be for no reason. It may be suspended once more.
    pub fn finish(mut self, thread: &Thread) -> Result<()> {
        let current = VirtualThread::current(thread).expect("only a virtual thread is suspended on a monitor");
        let was_awaiting = Queues::of(thread, &self.monitor).leave_as(&current);
        if self.wait == Wait::ForNotification {
            self.wait = if was_awaiting == Some(Awaiting::Notification) { Wait::Abandoned } else { Wait::Over };
        }
        let is_held = self.take_or_suspend(thread, &current, LockState::Inflated);
        if is_held && self.wait == Wait::Abandoned && current.is_interrupted() {
            return Err(thread.throw_without_message(&INTERRUPTED));
        }
        Ok(())
    }

    /// Says whether the thread holds the monitor.
    fn take_or_suspend(&self, thread: &Thread, current: &VirtualThread, state: LockState) -> bool {
        if !spin_for(&self.monitor, state) {
            match Suspension::prepare(thread, Unfinished::Monitor(self.clone())) {
                Err(_) => acquire(thread, &self.monitor, LockState::Inflated),
                Ok(suspension) => {
                    let mut queues = Queues::of(thread, &self.monitor);
                    if !take_or_inflate(&queues, &self.monitor) {
                        if let Some(ticket) = Ticket::new(current, &self.monitor) {
                            queues.join_as(current, ticket, Awaiting::Lock);
                            current.begin_blocking();
                            suspension.commit();
                            return false;
                        }
                        drop((queues, suspension));
                        acquire(thread, &self.monitor, LockState::Inflated);
                    }
                }
            }
        }
        (0..self.holds).for_each(|_| ownership::add(thread, &self.monitor));
        true
    }
}

/// [`MonitorEnter`](vmdata::RuntimeCall::MonitorEnter).
pub(crate) fn enter_or_suspend(thread: &Thread, object: &Object) -> Result<()> {
    let may_block = |_: &VirtualThread| !object.is_value() && !holds_lock(thread, object);
    let Some(current) = VirtualThread::current(thread).filter(may_block).filter(VirtualThread::can_be_suspended) else {
        return enter(thread, object);
    };
    let entering = Acquisition { monitor: object.clone(), holds: 1, wait: Wait::Over };
    entering.take_or_suspend(thread, &current, LockState::Locked);
    Ok(())
}

/// Says whether the thread, which holds the monitor, has been suspended.
pub(super) fn suspend_to_wait(thread: &Thread, object: &Object, timeout: Option<Duration>) -> bool {
    let Some(current) = VirtualThread::current(thread).filter(VirtualThread::can_be_suspended) else { return false };
    let holds = all_holds(thread).iter().filter(|held| held.is_same(object)).count() as u32;
    let waiting = Acquisition { monitor: object.clone(), holds, wait: Wait::ForNotification };
    let Ok(suspension) = Suspension::prepare(thread, Unfinished::Monitor(waiting)) else { return false };
    let Some(ticket) = Ticket::new(&current, object) else { return false };
    current.begin_waiting(timeout, true);
    Queues::of(thread, object).join_as(&current, ticket, Awaiting::Notification);
    release(thread, object);
    suspension.commit();
    true
}
