//! The side table of threads that wait to enter a monitor or to be notified.
//!
//! An entry names its object by the waiting thread's own handle or, for a suspended virtual thread, by a root. Only
//! running threads lock a shard, and they reach no safepoint while they hold it.

use std::collections::VecDeque;

use parking_lot::{Mutex, MutexGuard};

use crate::continuation::VirtualThread;
use crate::thread::{Peer, StoppedWorld, ThreadStatus};
use crate::{Object, Root, Thread, value_objects};

const SHARD_COUNT: usize = 256;

static SHARDS: [Mutex<VecDeque<Entry>>; SHARD_COUNT] = [const { Mutex::new(VecDeque::new()) }; SHARD_COUNT];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaiting {
    Lock,
    Notification,
}

#[derive(Clone, Copy)]
pub(super) enum Waiter {
    Platform(Peer),
    /// The roots go with the entry.
    Virtual {
        thread: Root,
        object: Root,
    },
}

impl Waiter {
    /// For a waiter that has been taken off the queue.
    pub fn wake(self, current: &Thread) {
        match self {
            Self::Platform(peer) => peer.shared().wakeup.give(),
            Self::Virtual { .. } => self.into_virtual(current).iter().for_each(VirtualThread::unblock),
        }
    }

    fn is(self, peer: Peer) -> bool {
        matches!(self, Self::Platform(own) if own == peer)
    }

    fn as_virtual(self, current: &Thread) -> Option<VirtualThread> {
        let Self::Virtual { thread, .. } = self else { return None };
        thread.get(current).map(VirtualThread)
    }

    fn into_virtual(self, current: &Thread) -> Option<VirtualThread> {
        let found = self.as_virtual(current);
        if let Self::Virtual { thread, object } = self {
            [thread, object].into_iter().for_each(Root::release);
        }
        found
    }
}

struct Entry {
    thread: Waiter,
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
        self.entries.push_back(Entry { thread: Waiter::Platform(self.thread.peer()), handle_slot, awaiting });
    }

    pub fn join_as(&mut self, virtual_thread: &VirtualThread, awaiting: Awaiting) {
        let (thread, object) = (Root::new(Some(&virtual_thread.0)), Root::new(Some(self.object)));
        virtual_thread.set_queued(true);
        let handle_slot = object.address().get();
        self.entries.push_back(Entry { thread: Waiter::Virtual { thread, object }, handle_slot, awaiting });
    }

    /// As [`Self::leave`], for a virtual thread.
    pub fn leave_as(&mut self, virtual_thread: &VirtualThread) -> Option<Awaiting> {
        let is_own =
            |entry: &Entry| entry.thread.as_virtual(self.thread).is_some_and(|it| it.0.is_same(&virtual_thread.0));
        // The flag saves a search of the whole queue for each thread that was woken.
        let index = virtual_thread.set_queued(false).then(|| self.entries.iter().position(is_own))??;
        let entry = self.entries.remove(index)?;
        entry.thread.into_virtual(self.thread).map(|_| entry.awaiting)
    }

    fn own_position(&self) -> Option<usize> {
        self.entries.iter().position(|entry| entry.thread.is(self.thread.peer()))
    }

    /// What the current thread is queued for.
    pub fn own_entry(&self) -> Option<Awaiting> {
        self.own_position().map(|index| self.entries[index].awaiting)
    }

    /// Takes the current thread off the queue, and answers what it was queued for.
    pub fn leave(&mut self) -> Option<Awaiting> {
        self.own_position().and_then(|index| self.entries.remove(index)).map(|entry| entry.awaiting)
    }

    pub fn pop_entering(&mut self) -> Option<Waiter> {
        let index = self.entries.iter().position(|entry| entry.is_for(self.object, Awaiting::Lock))?;
        let waiter = self.entries.remove(index)?.thread;
        waiter.as_virtual(self.thread).inspect(|woken| _ = woken.set_queued(false));
        Some(waiter)
    }

    /// Has up to `count` threads wait for the lock in place of a notification, and says whether there were any.
    pub fn notify(&mut self, count: usize) -> bool {
        let waiting = self.entries.iter_mut().filter(|entry| entry.is_for(self.object, Awaiting::Notification));
        let requeue = |entry: &mut Entry| {
            entry.awaiting = Awaiting::Lock;
            match entry.thread {
                Waiter::Platform(peer) => peer.set_status(self.thread, ThreadStatus::Blocked),
                waiter => waiter.as_virtual(self.thread).iter().for_each(VirtualThread::note_notified),
            }
        };
        waiting.take(count).map(requeue).count() > 0
    }
}

/// Each platform thread that waits to enter a monitor or to be notified, with the monitor's object.
pub fn waiters(current: &Thread, _world: &StoppedWorld) -> Vec<(Peer, Object)> {
    let waiter = |entry: &Entry| {
        // SAFETY: a thread keeps the handle until its entry is gone.
        let object = unsafe { Object::from_slot(current, std::ptr::with_exposed_provenance(entry.handle_slot)) };
        let Waiter::Platform(peer) = entry.thread else { return None };
        Some((peer, object?))
    };
    SHARDS.iter().flat_map(|shard| shard.lock().iter().filter_map(waiter).collect::<Vec<_>>()).collect()
}
