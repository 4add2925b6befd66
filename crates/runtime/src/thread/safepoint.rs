//! Stopping every thread at a point where its frames can be walked and the heap can change.
//!
//! A thread is *running* or *safe*. A safe thread touches no object, handle or Java frame. To start running, a thread
//! sets its flag and then reads [`WANTED`]; to stop the world, one sets `WANTED` and then reads every flag. All four
//! accesses are sequentially consistent, so one side always sees the other. Running threads learn of the wish from their
//! limit word. The one who stops the world holds [`THREADS`] throughout, and waiting threads wait for that lock.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Peer, Thread};

/// Every attached thread. Only a safe thread may wait for this lock.
pub(super) static THREADS: Mutex<Vec<Peer>> = Mutex::new(Vec::new());
static WANTED: AtomicBool = AtomicBool::new(false);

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

    /// Makes the thread safe until it calls [`Self::reenter`], for returning to a program that embeds the VM.
    #[inline]
    pub fn leave(&self) {
        debug_assert!(self.shared.running.load(Relaxed), "the thread is already safe");
        self.shared.running.store(false, SeqCst);
        if WANTED.load(SeqCst) {
            let _held = ARRIVAL_LOCK.lock();
            ARRIVED.notify_one();
        }
    }

    /// Undoes [`Self::leave`].
    #[inline]
    pub fn enter(&self) {
        debug_assert!(!self.shared.running.load(Relaxed), "the thread is already running");
        self.shared.running.store(true, SeqCst);
        if WANTED.load(SeqCst) {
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
        if WANTED.load(SeqCst) {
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
    let threads = thread.lock_threads();
    WANTED.store(true, SeqCst);
    let others = || threads.iter().filter(|&&peer| peer != thread.peer());
    others().for_each(|peer| peer.0.head.limit.store(usize::MAX, SeqCst));
    for peer in others() {
        let is_running = || peer.shared().running.load(SeqCst);
        if is_running() {
            ARRIVED.wait_while(&mut ARRIVAL_LOCK.lock(), |()| is_running());
        }
    }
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
        self.threads().for_each(|thread| thread.head.limit.store(thread.head.stack_limit.get(), SeqCst));
        WANTED.store(false, SeqCst);
    }
}
