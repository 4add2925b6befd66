//! Stopping every thread at a safepoint, or one in a handshake. [`protocol`](super::protocol) has the details.

use locks::MutexGuard;
use metadata::{Class, ClassLoaderData};
use vmdata::Counter;

use super::usage::SafepointTimer;
use super::{Peer, Thread, ThreadData};
use crate::{counters, mutator};

/// Proof that no other thread is running. They go on when it is dropped.
pub struct StoppedWorld<'a> {
    thread: &'a mut Thread,
    attached: MutexGuard<'static, Vec<Peer>>,
    _timer: SafepointTimer,
}

impl Thread {
    /// Locks the list of threads, which also keeps the world from being stopped by another.
    pub(super) fn lock_threads(&mut self) -> MutexGuard<'static, Vec<Peer>> {
        locks::assert_none_held();
        self.in_unrest(|| {
            self.party().leave();
            let attached = mutator().threads.attached.lock();
            self.party().enter();
            attached
        })
    }

    /// Stops all other threads for the rest of the process's life. This one may go on, but cannot collect.
    pub fn stop_the_world_for_good(&mut self) {
        let attached = self.lock_threads();
        self.stop_others(&attached);
        attached.leak();
        self.party().go_on_alone();
    }

    fn stop_others(&self, attached: &[Peer]) {
        counters::count(Counter::WorldStopped);
        let others = attached.iter().filter(|&&peer| peer != self.peer());
        self.party().stop_the_world(others.map(|peer| peer.0.party()));
    }

    /// The threads that are attached now.
    pub fn peers(&mut self) -> Vec<Peer> {
        self.lock_threads().clone()
    }

    pub fn stop_the_world(&mut self) -> StoppedWorld<'_> {
        self.stop_the_world_unless(|| false).expect("the stop is unconditional")
    }

    /// Stops the world, unless `is_done` says that there is no longer a need. When several threads want the same work
    /// done, those that waited for the first find it done, and stop nobody.
    pub fn stop_the_world_unless(&mut self, is_done: impl FnOnce() -> bool) -> Option<StoppedWorld<'_>> {
        let attached = self.lock_threads();
        if is_done() {
            return None;
        }
        let _timer = SafepointTimer::start(|| self.stop_others(&attached));
        Some(StoppedWorld { thread: self, attached, _timer })
    }

    /// A thread-local handshake: calls `action` on this thread with `other` stopped, while the rest go on. If `other`
    /// has ended, its structure has no frames, or belongs to a later thread by now.
    pub fn handshake<R>(&mut self, other: Peer, action: impl FnOnce(&Thread, &ThreadData) -> R) -> R {
        assert!(other != self.peer(), "a thread cannot stop itself");
        locks::assert_none_held();
        self.in_unrest(|| self.party().handshake(other.0.party(), || action(self, other.0)))
    }
}

impl StoppedWorld<'_> {
    /// The thread that has stopped the others. Collecting takes the world mutably, which ends this borrow.
    pub fn thread(&self) -> &Thread {
        self.thread
    }

    /// Every thread, the current one included.
    pub fn threads(&self) -> impl Iterator<Item = &ThreadData> {
        self.attached.iter().map(|peer| peer.0)
    }

    /// The thread behind a peer, unless it has detached.
    pub fn stopped(&self, peer: Peer) -> Option<&ThreadData> {
        self.attached.contains(&peer).then_some(peer.0)
    }

    /// Every class, including array classes, redefined versions and classes whose definition failed.
    pub fn classes(&self) -> impl Iterator<Item = &Class> {
        // SAFETY: the world is stopped.
        ClassLoaderData::all(self.thread()).into_iter().flat_map(|data| unsafe { data.classes() })
    }
}

impl Drop for StoppedWorld<'_> {
    fn drop(&mut self) {
        mutator().threads.world.open();
    }
}
