//! Stopping every thread, or one, at a point where its frames can be walked and the heap can change.
//!
//! A thread is *running* or *safe*. A safe thread touches no object, handle or Java frame. To start running, a thread
//! sets `running` and then reads `is_wanted`; to stop it, another sets `is_wanted` and then reads `running`. All four
//! accesses are sequentially consistent, so one side always sees the other. Running threads learn of the wish from their
//! limit word. The one who stops others holds [`THREADS`] throughout, and they wait for that lock.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Peer, Thread};

/// Every attached thread. Only a safe thread may wait for this lock.
pub(super) static THREADS: Mutex<Vec<Peer>> = Mutex::new(Vec::new());

/// A thread that has a CPU reaches a poll within so many spins, and sooner than sleeping for it would take.
const SPINS_BEFORE_SLEEPING: u32 = 200;

static ARRIVAL_LOCK: Mutex<()> = Mutex::new(());
static ARRIVED: Condvar = Condvar::new();

impl Thread {
    /// Runs something that may block, or that is foreign code, with the thread safe. The bound keeps handles out of it.
    #[inline]
    pub fn blocking<R>(&self, action: impl FnOnce() -> R + Send) -> R {
        self.leave();
        let result = action();
        self.enter();
        result
    }

    /// From foreign code that runs inside [`Self::blocking`] or after [`Self::leave`], uses the VM again.
    #[inline]
    pub fn reenter<R>(&self, action: impl FnOnce() -> R) -> R {
        self.enter();
        let result = action();
        self.leave();
        result
    }

    pub(crate) fn is_running(&self) -> bool {
        self.shared.running.load(Relaxed)
    }

    /// Makes the thread safe until it calls [`Self::reenter`], for returning to a program that embeds the VM.
    #[inline]
    pub fn leave(&self) {
        debug_assert!(self.shared.running.load(Relaxed), "the thread is already safe");
        self.shared.running.store(false, SeqCst);
        if self.shared.is_wanted.load(SeqCst) {
            let _held = ARRIVAL_LOCK.lock();
            ARRIVED.notify_one();
        }
    }

    /// Undoes [`Self::leave`].
    #[inline]
    pub fn enter(&self) {
        debug_assert!(!self.shared.running.load(Relaxed), "the thread is already running");
        self.shared.running.store(true, SeqCst);
        if self.shared.is_wanted.load(SeqCst) {
            self.wait_for_the_world();
        }
    }

    #[cold]
    fn wait_for_the_world(&self) {
        self.leave();
        let _threads = THREADS.lock();
        self.shared.running.store(true, SeqCst);
    }

    /// Stops here if another thread wants the world stopped.
    #[inline]
    pub fn poll(&self) {
        if self.shared.is_wanted.load(SeqCst) {
            self.wait_for_the_world();
        }
    }

    /// Locks the list of threads, which also keeps the world from being stopped by another.
    pub(super) fn lock_threads(&self) -> MutexGuard<'static, Vec<Peer>> {
        self.leave();
        let threads = THREADS.lock();
        self.shared.running.store(true, SeqCst);
        threads
    }
}

/// Proof that no other thread is running. They go on when it is dropped. The holder must not allocate or run Java code.
pub struct StoppedWorld {
    threads: MutexGuard<'static, Vec<Peer>>,
}

pub fn stop_the_world(thread: &Thread) -> StoppedWorld {
    stop_all(thread, thread.lock_threads())
}

/// For work that several threads may want at once. Those that waited for the first find it done, and stop nobody.
pub(crate) fn stop_the_world_unless(thread: &Thread, is_done: impl FnOnce() -> bool) -> Option<StoppedWorld> {
    let threads = thread.lock_threads();
    (!is_done()).then(|| stop_all(thread, threads))
}

fn stop_all(thread: &Thread, threads: MutexGuard<'static, Vec<Peer>>) -> StoppedWorld {
    crate::counters::count(vmdata::Counter::WorldStopped);
    let others = || threads.iter().filter(|&&peer| peer != thread.peer());
    others().for_each(|peer| peer.ask_to_stop());
    others().for_each(|peer| peer.wait_until_safe());
    StoppedWorld { threads }
}

impl StoppedWorld {
    /// Every thread, the current one included. Handles must be made only through the current one.
    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().map(|peer| peer.0)
    }

    /// The thread behind a peer, unless it has detached.
    pub fn thread(&self, peer: Peer) -> Option<&Thread> {
        self.threads.contains(&peer).then_some(peer.0)
    }
}

impl Drop for StoppedWorld {
    fn drop(&mut self) {
        self.threads.iter().for_each(|peer| peer.release());
    }
}

/// Proof that one other thread is not running, and that no collection is. The holder must not allocate or run Java code.
pub(crate) struct StoppedThread {
    threads: MutexGuard<'static, Vec<Peer>>,
    peer: Peer,
}

pub(crate) fn stop_thread(thread: &Thread, peer: Peer) -> StoppedThread {
    assert!(peer != thread.peer());
    let stopped = StoppedThread { threads: thread.lock_threads(), peer };
    if stopped.thread().is_some() {
        peer.ask_to_stop();
        peer.wait_until_safe();
    }
    stopped
}

impl StoppedThread {
    /// `None` if it has detached.
    pub fn thread(&self) -> Option<&Thread> {
        self.threads.contains(&self.peer).then_some(self.peer.0)
    }

    pub fn set_title(&self, title: u32) {
        self.peer.0.head.owner.store(title, Relaxed);
    }
}

impl Drop for StoppedThread {
    fn drop(&mut self) {
        if self.thread().is_some() {
            self.peer.release();
        }
    }
}

impl Peer {
    fn ask_to_stop(self) {
        self.shared().is_wanted.store(true, SeqCst);
        self.0.head.limit.store(usize::MAX, SeqCst);
    }

    fn wait_until_safe(self) {
        let is_running = || self.shared().running.load(SeqCst);
        (0..SPINS_BEFORE_SLEEPING).take_while(|_| is_running()).for_each(|_| std::hint::spin_loop());
        if is_running() {
            ARRIVED.wait_while(&mut ARRIVAL_LOCK.lock(), |()| is_running());
        }
    }

    fn release(self) {
        if !self.0.has_faulted.load(SeqCst) {
            self.0.head.limit.store(self.0.head.stack_limit.get(), SeqCst);
        }
        self.shared().is_wanted.store(false, SeqCst);
    }
}
