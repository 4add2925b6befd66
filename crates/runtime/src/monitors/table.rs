//! The VM's side of the monitor [`protocol`](super::protocol): objects, threads and the side table of queues.
//!
//! The table is sharded by identity hash. Only running threads lock a shard, and they reach no safepoint
//! while they hold it.

use std::ops::{Deref, DerefMut};

use layout::LockState;
use locks::{Mutex, rank};
use mutator::thread::{Peer, StoppedWorld};
use mutator::{GlobalRoot, Object, Raw, Thread, ThreadStatus, identity};

use super::protocol::Contender;
use super::queues::{Awaiting, Manner, Queues};
use super::spinning::SpinLimits;
use crate::runtime;
use crate::virtual_threads::VirtualThread;

const SHARD_COUNT: usize = 256;

pub(crate) struct Table {
    shards: [Mutex<rank::MonitorQueues, Queues<Waiter>>; SHARD_COUNT],
    patience: SpinLimits,
}

impl Default for Table {
    fn default() -> Self {
        Self { shards: std::array::from_fn(|_| Mutex::default()), patience: SpinLimits::default() }
    }
}

pub(super) enum Waiter {
    /// The slot is that of a handle which the thread keeps for as long as it is queued.
    Platform {
        thread: Peer,
        object_slot: usize,
    },
    Virtual {
        thread: GlobalRoot,
        object: GlobalRoot,
    },
}

impl Waiter {
    /// Without memory for its roots, a virtual thread has to wait on its carrier.
    pub fn suspended(thread: &VirtualThread, object: &Object) -> Option<Self> {
        Some(Self::Virtual { thread: GlobalRoot::try_new(&thread.0)?, object: GlobalRoot::try_new(object)? })
    }

    fn object<'a>(&self, scope: &'a Thread) -> Raw<'a> {
        let slot = match self {
            Self::Platform { object_slot, .. } => *object_slot,
            Self::Virtual { object, .. } => object.address(),
        };
        // SAFETY: the slot lives as long as the entry, and only the collector writes it.
        unsafe { Raw::new(scope, *std::ptr::with_exposed_provenance(slot)) }
    }

    pub fn as_virtual(&self, current: &Thread) -> Option<VirtualThread> {
        let Self::Virtual { thread, .. } = self else { return None };
        thread.get(current).map(VirtualThread)
    }
}

/// The current thread at the monitor of an object. `T` is `&Thread`, or `&mut Thread` if it may block.
pub(super) struct AtMonitor<'a, T> {
    pub thread: T,
    pub object: &'a Object,
}

impl<T: Deref<Target = Thread>> Contender for AtMonitor<'_, T> {
    type Waiter = Waiter;

    fn change_state(&self, from: LockState, to: LockState) -> bool {
        self.object.change_lock_state(from, to)
    }

    fn is_inflated(&self) -> bool {
        self.object.mark().lock_state() == LockState::Inflated
    }

    fn spin(&self, take: impl FnMut() -> bool) -> bool {
        runtime().monitors.patience.of(self.object.class()).spin(take)
    }

    fn queues(&self) -> impl DerefMut<Target = Queues<Waiter>> {
        runtime().monitors.shards[identity::identity_hash(&self.thread, self.object) as usize % SHARD_COUNT].lock()
    }

    fn as_waiter(&self) -> (Waiter, Manner) {
        let waiter = Waiter::Platform {
            thread: self.thread.peer(),
            object_slot: self.object.slot_address().expose_provenance(),
        };
        (waiter, if VirtualThread::current(&self.thread).is_some() { Manner::Pinned } else { Manner::Blocked })
    }

    fn is_self(&self, waiter: &Waiter) -> bool {
        matches!(waiter, Waiter::Platform { thread, .. } if *thread == self.thread.peer())
    }

    fn is_at_monitor(&self, waiter: &Waiter) -> bool {
        waiter.object(&self.thread) == self.object.raw(&self.thread)
    }

    fn notified(&self, waiter: &Waiter) {
        match waiter {
            Waiter::Platform { thread, .. } => thread.set_status(&self.thread, ThreadStatus::Blocked),
            Waiter::Virtual { .. } => waiter.as_virtual(&self.thread).iter().for_each(VirtualThread::note_notified),
        }
    }

    fn dequeued(&self, waiter: &Waiter) {
        waiter.as_virtual(&self.thread).inspect(|woken| _ = woken.set_queued(false));
    }

    fn wake(&self, waiter: Waiter) {
        match waiter {
            Waiter::Platform { thread, .. } => thread.wake(),
            Waiter::Virtual { .. } => waiter.as_virtual(&self.thread).iter().for_each(|it| it.unblock(&self.thread)),
        }
    }
}

/// Each platform thread that waits to enter a monitor or to be notified, with the monitor's object.
pub fn waiters(world: &StoppedWorld) -> Vec<(Peer, Object)> {
    let describe = |(waiter, _): (&Waiter, Awaiting)| {
        let Waiter::Platform { thread, .. } = waiter else { return None };
        Some((*thread, waiter.object(world.thread()).to_handle(world.thread())?))
    };
    let shards = runtime().monitors.shards.iter();
    shards.flat_map(|shard| shard.lock().blocked().filter_map(describe).collect::<Vec<_>>()).collect()
}
