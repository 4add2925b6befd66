//! The side table of threads that wait to enter a monitor or to be notified.
//!
//! An entry names its object by the waiting thread's own handle or, for a suspended virtual thread, by a root. Only
//! running threads lock a shard, and they reach no safepoint while they hold it.

use std::collections::VecDeque;

use parking_lot::{Mutex, MutexGuard};

use crate::continuation::VirtualThread;
use crate::thread::{Peer, StoppedWorld, ThreadStatus};
use crate::{GlobalRoot, Object, Thread, value_objects};

const SHARD_COUNT: usize = 256;

static SHARDS: [Mutex<Shard>; SHARD_COUNT] =
    [const { Mutex::new(Shard { blocked: VecDeque::new(), suspended: VecDeque::new(), arrivals: 0 }) }; SHARD_COUNT];

struct Shard {
    /// Platform threads, and so pinned virtual threads too. They run as soon as they are woken.
    blocked: VecDeque<Entry>,
    /// Virtual threads that run only once a carrier is free, which may be never while a pinned one waits.
    suspended: VecDeque<Entry>,
    arrivals: u64,
}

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
        thread: GlobalRoot,
        object: GlobalRoot,
    },
}

/// What a virtual thread needs to be queued.
pub(super) struct Ticket {
    thread: GlobalRoot,
    object: GlobalRoot,
}

impl Ticket {
    /// Without memory for one, the thread has to wait on its carrier.
    pub fn new(virtual_thread: &VirtualThread, object: &Object) -> Option<Self> {
        let thread = GlobalRoot::try_new(&virtual_thread.0)?;
        let ticket = GlobalRoot::try_new(object).map(|object| Self { thread, object });
        if ticket.is_none() {
            thread.release();
        }
        ticket
    }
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
            [thread, object].into_iter().for_each(GlobalRoot::release);
        }
        found
    }
}

struct Entry {
    thread: Waiter,
    handle_slot: usize,
    awaiting: Awaiting,
    /// Orders the entries of both queues.
    arrival: u64,
    is_pinned: bool,
}

impl Entry {
    fn is_for(&self, object: &Object, awaiting: Awaiting) -> bool {
        // SAFETY: a thread keeps the handle until its entry is gone, and only the collector writes the slot meanwhile.
        self.awaiting == awaiting
            && unsafe { *std::ptr::with_exposed_provenance::<usize>(self.handle_slot) } == object.raw().0
    }

    fn notify(&mut self, current: &Thread) {
        self.awaiting = Awaiting::Lock;
        match self.thread {
            Waiter::Platform(peer) => peer.set_status(current, ThreadStatus::Blocked),
            waiter => waiter.as_virtual(current).iter().for_each(VirtualThread::note_notified),
        }
    }
}

/// The locked queues of one object.
pub(super) struct Queues<'a> {
    thread: &'a Thread,
    object: &'a Object,
    shard: MutexGuard<'static, Shard>,
}

impl<'a> Queues<'a> {
    pub fn of(thread: &'a Thread, object: &'a Object) -> Self {
        let shard = value_objects::identity_hash(thread, object) as usize % SHARD_COUNT;
        Self { thread, object, shard: SHARDS[shard].lock() }
    }

    /// Queues the current thread, which must keep the handle until it is off the queue.
    pub fn join(&mut self, awaiting: Awaiting) {
        let handle_slot = self.object.slot_address().expose_provenance();
        let entry = self.new_entry(Waiter::Platform(self.thread.peer()), handle_slot, awaiting);
        self.shard.blocked.push_back(Entry { is_pinned: VirtualThread::current(self.thread).is_some(), ..entry });
    }

    pub fn join_as(&mut self, virtual_thread: &VirtualThread, Ticket { thread, object }: Ticket, awaiting: Awaiting) {
        virtual_thread.set_queued(true);
        let entry = self.new_entry(Waiter::Virtual { thread, object }, object.address(), awaiting);
        self.shard.suspended.push_back(entry);
    }

    fn new_entry(&mut self, thread: Waiter, handle_slot: usize, awaiting: Awaiting) -> Entry {
        self.shard.arrivals += 1;
        Entry { thread, handle_slot, awaiting, arrival: self.shard.arrivals, is_pinned: false }
    }

    /// As [`Self::leave`], for a virtual thread.
    pub fn leave_as(&mut self, virtual_thread: &VirtualThread) -> Option<Awaiting> {
        let is_own =
            |entry: &Entry| entry.thread.as_virtual(self.thread).is_some_and(|it| it.0.is_same(&virtual_thread.0));
        // The flag saves a search of the whole queue for each thread that was woken.
        let index = virtual_thread.set_queued(false).then(|| self.shard.suspended.iter().position(is_own))??;
        let entry = self.shard.suspended.remove(index)?;
        entry.thread.into_virtual(self.thread).map(|_| entry.awaiting)
    }

    fn own_position(&self) -> Option<usize> {
        self.shard.blocked.iter().position(|entry| entry.thread.is(self.thread.peer()))
    }

    /// What the current thread is queued for.
    pub fn own_entry(&self) -> Option<Awaiting> {
        self.own_position().map(|index| self.shard.blocked[index].awaiting)
    }

    /// Takes the current thread off the queue, and answers what it was queued for.
    pub fn leave(&mut self) -> Option<Awaiting> {
        self.own_position().and_then(|index| self.shard.blocked.remove(index)).map(|entry| entry.awaiting)
    }

    /// Takes off the first thread of each queue that waits for the lock.
    pub fn pop_successors(&mut self) -> [Option<Waiter>; 2] {
        let Shard { blocked, suspended, .. } = &mut *self.shard;
        [blocked, suspended].map(|queue| {
            let index = queue.iter().position(|entry| entry.is_for(self.object, Awaiting::Lock))?;
            let waiter = queue.remove(index)?.thread;
            waiter.as_virtual(self.thread).inspect(|woken| _ = woken.set_queued(false));
            Some(waiter)
        })
    }

    /// Has the longest waiter wait for the lock in place of a notification, and says whether there was one. A suspended
    /// thread gives way to a pinned one, whose carrier it may need.
    pub fn notify(&mut self) -> bool {
        let Shard { blocked, suspended, .. } = &mut *self.shard;
        let waits = |entry: &&mut Entry| entry.is_for(self.object, Awaiting::Notification);
        let mut blocked = blocked.iter_mut().filter(waits).peekable();
        let chosen = match suspended.iter_mut().find(waits) {
            Some(first) if blocked.peek().is_none_or(|other| first.arrival < other.arrival) => {
                blocked.find(|entry| entry.is_pinned).or(Some(first))
            }
            _ => blocked.next(),
        };
        chosen.map(|entry| entry.notify(self.thread)).is_some()
    }

    /// As [`Self::notify`], for every waiter.
    pub fn notify_all(&mut self) -> bool {
        let Shard { blocked, suspended, .. } = &mut *self.shard;
        let waiting = blocked.iter_mut().chain(suspended).filter(|it| it.is_for(self.object, Awaiting::Notification));
        waiting.map(|entry| entry.notify(self.thread)).count() > 0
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
    SHARDS.iter().flat_map(|shard| shard.lock().blocked.iter().filter_map(waiter).collect::<Vec<_>>()).collect()
}
