//! Attaching and detaching: how a thread of the operating system gets a [`ThreadData`] structure, and gives it back.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use heap::RawObject;

use super::{NUMBERS_END, Peer, SafeThread, Thread, ThreadData, native_stack};
use crate::root_table::Slot;
use crate::{heap, mutator, root_tables};

thread_local! {
    static CURRENT: Cell<Option<SafeThread>> = const { Cell::new(None) };
}

/// The structure for a thread that is about to be started. It is listed, and safe.
pub struct Unstarted(Peer);

/// A structure that no thread uses yet.
fn reserve() -> Peer {
    let threads = &mutator().threads;
    let spare = threads.spare.lock().pop();
    let peer = spare.unwrap_or_else(|| Peer(ThreadData::new()));
    peer.0.shared.id.store(threads.next_id.fetch_add(1, Relaxed), Relaxed);
    peer.0.shared.os_id.store(0, SeqCst);
    peer.0.shared.permit.try_take();
    peer.0.head.allocated_before_tlab.store(0, Relaxed);
    peer
}

impl Unstarted {
    /// Reserves a structure and lists it. `prepare` is called before other threads can see it.
    pub fn new(thread: &mut Thread, prepare: impl FnOnce(&Thread, Peer)) -> Self {
        let peer = reserve();
        prepare(thread, peer);
        thread.lock_threads().push(peer);
        Self(peer)
    }

    pub fn peer(&self) -> Peer {
        self.0
    }

    /// Has a new thread of the operating system attach with this structure and call `run`.
    pub fn spawn(
        self,
        name: String,
        stack_bytes: usize,
        run: impl FnOnce(SafeThread) + Send + 'static,
    ) -> Result<(), Self> {
        let Self(peer) = self;
        let builder = std::thread::Builder::new().name(name).stack_size(stack_bytes);
        builder.spawn(move || run(occupy(peer, stack_bytes))).map(drop).map_err(|_| self)
    }

    /// Gives the structure back, for a thread that could not be spawned.
    pub fn abandon(self, thread: &mut Thread) {
        unlist(thread, self.0);
        mutator().threads.spare.lock().push(self.0);
    }
}

/// Makes a structure that is already listed the calling thread's.
fn occupy(Peer(data): Peer, stack_bytes: usize) -> SafeThread {
    // A fault whose signal is blocked ends the process, and a thread inherits the signal mask of its creator.
    os::signal::unblock(&[os::signal::SIGSEGV, os::signal::SIGBUS, os::signal::SIGSTKFLT]);
    let ((stack, reserve), safe) = (native_stack::prepare(stack_bytes), SafeThread(data));
    data.stack.set((stack.start, stack.end));
    data.shared.os_id.store(os::thread::id(), SeqCst);
    data.head.limit.store(reserve.end, SeqCst);
    CURRENT.set(Some(safe));
    safe.run(|thread| {
        thread.head.reserve_limit.set(reserve.start);
        thread.head.stack_limit.set(reserve.end);
        thread.usage.start();
    });
    safe
}

fn unlist(thread: &mut Thread, peer: Peer) {
    let mut attached = thread.lock_threads();
    heap().retire(&peer.0.head);
    attached.retain(|&other| other != peer);
    for slot in [&peer.0.current, &peer.0.carrier, &peer.0.scoped_value_cache] {
        root_tables().strong.store(Slot::of(slot), RawObject::NULL);
    }
}

impl SafeThread {
    /// The calling thread, if it is attached.
    #[inline]
    pub fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// Attaches the calling thread, which has no `java.lang.Thread` yet.
    pub fn attach() -> Self {
        assert!(Self::current().is_none(), "the thread is already attached");
        let peer = reserve();
        mutator().threads.attached.lock().push(peer);
        occupy(peer, usize::MAX)
    }

    /// Whether the program may start or attach another thread. Some thread numbers are held back for the VM's own
    /// threads, and for threads that pass this check at the same time.
    pub fn has_room_for_another() -> bool {
        let threads = &mutator().threads;
        let has_spare = !threads.spare.lock().is_empty();
        let made = threads.numbered.read().len();
        has_spare || made < (NUMBERS_END - NUMBERS_END / 64) as usize && root_tables().keep_spare()
    }

    /// Detaches the calling thread. `unlisted` is called before another thread can reuse the structure.
    ///
    /// # Safety
    /// The thread has no Java frames and no handles, and no copy of this value is used again.
    pub unsafe fn detach(self, unlisted: impl FnOnce(Peer)) {
        self.run(|thread| {
            drop(thread.attachment.take());
            // No collection waits for the thread from here on, and it touches nothing more.
            unlist(thread, thread.peer());
        });
        CURRENT.set(None);
        unlisted(self.0.peer());
        mutator().threads.spare.lock().push(self.0.peer());
    }
}
