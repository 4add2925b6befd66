//! The wait queues of all the monitors in one shard of the table, in the order of arrival.
//!
//! This file uses nothing of the VM. `tests/monitor_protocol` runs it under `shuttle`.

use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaiting {
    Lock,
    Notification,
}

/// How a thread waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// A platform thread, which runs as soon as it is woken.
    Blocked,
    /// A virtual thread that blocks its carrier.
    Pinned,
    /// A virtual thread that runs only once a carrier is free, which may be never while a pinned one waits.
    Suspended,
}

struct Entry<W> {
    waiter: W,
    manner: Manner,
    awaiting: Awaiting,
    /// Orders the entries of both queues.
    arrival: u64,
}

/// A `W` names a thread and its monitor.
pub struct Queues<W> {
    /// Platform threads and pinned virtual threads.
    blocked: VecDeque<Entry<W>>,
    suspended: VecDeque<Entry<W>>,
    arrivals: u64,
}

impl<W> Default for Queues<W> {
    fn default() -> Self {
        Self { blocked: VecDeque::new(), suspended: VecDeque::new(), arrivals: 0 }
    }
}

impl<W> Queues<W> {
    fn queue(&mut self, manner: Manner) -> &mut VecDeque<Entry<W>> {
        if manner == Manner::Suspended { &mut self.suspended } else { &mut self.blocked }
    }

    pub fn join(&mut self, waiter: W, manner: Manner, awaiting: Awaiting) {
        self.arrivals += 1;
        let entry = Entry { waiter, manner, awaiting, arrival: self.arrivals };
        self.queue(manner).push_back(entry);
    }

    /// Takes a thread off its queue, and answers what it was queued for.
    pub fn leave(&mut self, manner: Manner, is_it: impl Fn(&W) -> bool) -> Option<Awaiting> {
        let queue = self.queue(manner);
        let index = queue.iter().position(|entry| is_it(&entry.waiter))?;
        queue.remove(index).map(|entry| entry.awaiting)
    }

    /// The threads that are not suspended, with what each is queued for.
    pub fn blocked(&self) -> impl Iterator<Item = (&W, Awaiting)> {
        self.blocked.iter().map(|entry| (&entry.waiter, entry.awaiting))
    }

    /// Takes off the first thread of each queue that waits for the lock of a monitor.
    pub fn pop_successors(&mut self, is_at_monitor: impl Fn(&W) -> bool) -> [Option<W>; 2] {
        [&mut self.blocked, &mut self.suspended].map(|queue| {
            let index =
                queue.iter().position(|entry| entry.awaiting == Awaiting::Lock && is_at_monitor(&entry.waiter))?;
            queue.remove(index).map(|entry| entry.waiter)
        })
    }

    /// Moves the longest waiter, or every one, from the wait set to the queue for the lock, and says whether there was
    /// one. A pinned thread is preferred to a suspended one, which may need its carrier.
    pub fn notify(&mut self, all: bool, is_at_monitor: impl Fn(&W) -> bool, notified: impl Fn(&W)) -> bool {
        let waits = |entry: &&mut Entry<W>| entry.awaiting == Awaiting::Notification && is_at_monitor(&entry.waiter);
        let requeue = |entry: &mut Entry<W>| {
            entry.awaiting = Awaiting::Lock;
            notified(&entry.waiter);
        };
        let (mut blocked, mut suspended) =
            (self.blocked.iter_mut().filter(waits).peekable(), self.suspended.iter_mut().filter(waits));
        if all {
            return blocked.chain(suspended).map(requeue).count() > 0;
        }
        let chosen = match suspended.next() {
            Some(first) if blocked.peek().is_none_or(|other| first.arrival < other.arrival) => {
                blocked.find(|entry| entry.manner == Manner::Pinned).or(Some(first))
            }
            _ => blocked.next(),
        };
        chosen.map(requeue).is_some()
    }
}
