//! The side table of threads that wait to enter a monitor or to be notified.
//!
//! An entry names its object by the waiting thread's own handle, so the table holds no roots. Only running threads lock
//! a shard, and they reach no safepoint while they hold it.

use std::collections::VecDeque;

use parking_lot::{Mutex, MutexGuard};

use crate::thread::{Peer, StoppedWorld, ThreadStatus};
use crate::{Object, Thread, value_objects};

const SHARD_COUNT: usize = 256;

static SHARDS: [Mutex<VecDeque<Entry>>; SHARD_COUNT] = [const { Mutex::new(VecDeque::new()) }; SHARD_COUNT];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaiting {
    Lock,
    Notification,
}

struct Entry {
    thread: Peer,
    handle_slot: usize,
    awaiting: Awaiting,
}

impl Entry {
    fn is_for(&self, object: &Object, awaiting: Awaiting) -> bool {
        // SAFETY: a thread keeps the handle until its entry is gone, and only the collector writes the slot meanwhile.
        self.awaiting == awaiting
            && unsafe { *std::ptr::with_exposed_provenance::<usize>(self.handle_slot) } == object.raw().0
    }
}

/// The locked queues of one object.
pub(super) struct Queues<'a> {
    thread: &'a Thread,
    object: &'a Object,
    entries: MutexGuard<'static, VecDeque<Entry>>,
}

impl<'a> Queues<'a> {
    pub fn of(thread: &'a Thread, object: &'a Object) -> Self {
        let shard = value_objects::identity_hash(thread, object) as usize % SHARD_COUNT;
        Self { thread, object, entries: SHARDS[shard].lock() }
    }

    /// Queues the current thread, which must keep the handle until it is off the queue.
    pub fn join(&mut self, awaiting: Awaiting) {
        let handle_slot = self.object.slot_address().expose_provenance();
        self.entries.push_back(Entry { thread: self.thread.peer(), handle_slot, awaiting });
    }

    fn own_position(&self) -> Option<usize> {
        self.entries.iter().position(|entry| entry.thread == self.thread.peer())
    }

    /// What the current thread is queued for.
    pub fn own_entry(&self) -> Option<Awaiting> {
        self.own_position().map(|index| self.entries[index].awaiting)
    }

    /// Takes the current thread off the queue, and answers what it was queued for.
    pub fn leave(&mut self) -> Option<Awaiting> {
        self.own_position().and_then(|index| self.entries.remove(index)).map(|entry| entry.awaiting)
    }

    pub fn pop_entering(&mut self) -> Option<Peer> {
        let index = self.entries.iter().position(|entry| entry.is_for(self.object, Awaiting::Lock))?;
        self.entries.remove(index).map(|entry| entry.thread)
    }

    /// Has up to `count` threads wait for the lock in place of a notification, and says whether there were any.
    pub fn notify(&mut self, count: usize) -> bool {
        let waiting = self.entries.iter_mut().filter(|entry| entry.is_for(self.object, Awaiting::Notification));
        let requeue = |entry: &mut Entry| {
            entry.awaiting = Awaiting::Lock;
            entry.thread.set_status(self.thread, ThreadStatus::Blocked);
        };
        waiting.take(count).map(requeue).count() > 0
    }
}

/// Each thread that waits to enter a monitor or to be notified, with the monitor's object.
pub fn waiters(current: &Thread, _world: &StoppedWorld) -> Vec<(Peer, Object)> {
    let waiter = |entry: &Entry| {
        // SAFETY: a thread keeps the handle until its entry is gone.
        let object = unsafe { Object::from_slot(current, std::ptr::with_exposed_provenance(entry.handle_slot)) };
        Some((entry.thread, object?))
    };
    SHARDS.iter().flat_map(|shard| shard.lock().iter().filter_map(waiter).collect::<Vec<_>>()).collect()
}
