//! Threads as the VM knows them.
//!
//! A [`Thread`] is used by its own operating system thread, and by whoever has stopped the world. Others reach the few
//! parts that they may through a [`Peer`]. The structure is never freed: a thread that ends leaves it for the next.

mod lifecycle;
mod native_stack;
mod parker;
pub(crate) mod safepoint;
mod statistics;
mod waiting;

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use classfile::Utf8;
use layout::MarkWord;
use vmdata::ThreadHead;

pub use lifecycle::{DEFAULT_STACK_SIZE, ThreadStatus, live_thread_objects, wait_for_other_user_threads};
pub use native_stack::NATIVE_STACK_MARGIN;
pub(crate) use parker::Parker;
pub use safepoint::{StoppedWorld, stop_the_world};
pub use statistics::{ThreadCounts, Usage, reset_peak_count, thread_counts};

use crate::memory::HandleTable;
use crate::{Loader, Object, Result, Root, known};

#[repr(C)]
pub struct Thread {
    pub head: ThreadHead,
    pub(crate) shared: Shared,
    pub(crate) handles: HandleTable,
    current: Root,
    carrier: Root,
    /// `Thread.scopedValueCache`.
    pub scoped_value_cache: Root,
    /// Locks held beyond those that fit the lock stack, once for each time that they were taken.
    pub(crate) overflow_locks: RefCell<Vec<Object>>,
    /// The classes whose superclasses this thread is loading, to detect a cycle.
    pub(crate) defining: RefCell<Vec<(Utf8<'static>, &'static Loader)>>,
    /// Set while the thread's allocations may use the heap's reserve.
    pub(crate) urgency: Cell<Option<heap::Urgency>>,
    /// See [`faults`](crate::faults).
    pub(crate) has_faulted: AtomicBool,
    /// What `osr_buffer` and a `Resume`'s image point to.
    pub(crate) frame_buffer: RefCell<Vec<usize>>,
    pub(crate) continuations: RefCell<Vec<crate::continuation::Running>>,
    /// The frame pointer of a compiled frame that has used the [reserved zone](crate::stack::reserve), or zero.
    pub(crate) owing_frame: Cell<usize>,
    hash_state: Cell<u32>,
    pub usage: Usage,
    /// State that the crate above keeps for the thread, dropped when it detaches.
    attachment: RefCell<Option<(TypeId, Box<dyn Any>)>>,
}

/// The part of a thread that others touch.
#[derive(Default)]
pub(crate) struct Shared {
    /// Whether the thread may be using the heap, and so must be waited for. See [`safepoint`].
    running: AtomicBool,
    /// Whether another thread waits for this one to be safe, or relies on it.
    is_wanted: AtomicBool,
    /// Never reused.
    id: AtomicU64,
    /// The permit of `LockSupport`.
    permit: Parker,
    /// Wakes the thread from sleeping, waiting or entering a monitor. It may do so spuriously.
    pub wakeup: Parker,
    /// Whether the VM waits for this thread before it ends.
    keeps_vm_alive: AtomicBool,
}

/// Any thread, as another sees it.
#[derive(Clone, Copy)]
pub struct Peer(&'static Thread);

// SAFETY: a `Peer` reaches only atomics, locks and root slots, but for `StoppedWorld`, under which the thread is stopped.
unsafe impl Send for Peer {}
// SAFETY: as above.
unsafe impl Sync for Peer {}

impl PartialEq for Peer {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Peer {
    pub(crate) fn shared(self) -> &'static Shared {
        &self.0.shared
    }

    /// What the objects that the thread owns have in their owner word.
    pub(crate) fn title(self) -> u32 {
        self.0.head.owner.load(Relaxed)
    }

    /// The thread that runs a `java.lang.Thread`, if it is alive. It may have ended, and been reused, by the time that
    /// the answer is used.
    pub fn of(thread_object: &Object) -> Option<Self> {
        let address = thread_object.get::<i64>(&known::thread::EETOP) as usize;
        // SAFETY: the VM stores only zero or the address of a `Thread` there.
        unsafe { std::ptr::with_exposed_provenance::<Thread>(address).as_ref() }.map(Self)
    }
}

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

impl Thread {
    fn new() -> &'static Self {
        let (current, carrier) = (Root::new(None), Root::new(None));
        let head = ThreadHead::default();
        head.countdowns.0.iter().for_each(|countdown| countdown.set(crate::vm().config.jit.initial_countdown()));
        head.current_thread.set(current.address().get());
        head.carrier_thread.set(carrier.address().get());
        let thread = Box::leak(Box::new(Self {
            head,
            shared: Shared::default(),
            handles: HandleTable::default(),
            current,
            carrier,
            scoped_value_cache: Root::new(None),
            overflow_locks: RefCell::default(),
            defining: RefCell::default(),
            urgency: Cell::new(None),
            has_faulted: AtomicBool::new(false),
            frame_buffer: RefCell::default(),
            continuations: RefCell::default(),
            owing_frame: Cell::new(0),
            hash_state: Cell::new(1),
            usage: Usage::default(),
            attachment: RefCell::default(),
        }));
        thread.head.address.set(std::ptr::from_ref(thread).expose_provenance());
        crate::memory::flat::enrol_owner(thread);
        thread
    }

    /// The calling thread, if it is attached. It may be in native code: see [`Self::reenter`].
    pub fn current() -> Option<&'static Thread> {
        CURRENT.get()
    }

    pub fn peer(&self) -> Peer {
        // SAFETY: a `Thread` is only ever made by leaking it.
        Peer(unsafe { &*std::ptr::from_ref(self) })
    }

    pub fn id(&self) -> u64 {
        self.shared.id.load(Relaxed)
    }

    /// `Thread.currentThread()`. The VM's own workers have none.
    pub fn object(&self) -> Option<Object> {
        self.current.get(self)
    }

    /// What `Thread.currentThread()` is in a stopped thread.
    pub fn current_object_of(&self, stopped: &Thread) -> Option<Object> {
        stopped.current.get(self)
    }

    pub fn carrier_object(&self) -> Option<Object> {
        self.carrier.get(self)
    }

    pub fn set_object(&self, thread_object: Option<&Object>) {
        self.current.set(thread_object);
    }

    /// The state of type `T` that the crate above keeps for this thread. Its address is stable until the thread detaches.
    #[inline]
    pub fn attachment<T: Any>(&self, make: impl FnOnce() -> T) -> *const T {
        let mut attachment = self.attachment.borrow_mut();
        let (kind, attachment) = attachment.get_or_insert_with(|| (TypeId::of::<T>(), Box::new(make())));
        // Asking the box for its type would be a call, in every native method.
        assert!(*kind == TypeId::of::<T>(), "a thread has one type of attachment");
        std::ptr::from_ref::<dyn Any>(&**attachment).cast()
    }

    /// Throws `StackOverflowError` where Rust code that recurses on the program's behalf has used up the Java stack.
    #[inline]
    pub fn check_stack(&self) -> Result<()> {
        let marker = 0u8;
        let here = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
        if here + NATIVE_STACK_MARGIN / 4 <= self.head.stack_limit.get() { Err(self.stack_overflow()) } else { Ok(()) }
    }

    /// Starts a sequence of hashes that does not depend on those drawn so far.
    pub fn restart_identity_hashes(&self) {
        const SEED: u32 = 0x2545_f491;
        self.hash_state.set(SEED);
    }

    pub(crate) fn next_identity_hash(&self) -> u32 {
        loop {
            let mut state = self.hash_state.get();
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            self.hash_state.set(state);
            if state & MarkWord::HASH_MASK != 0 {
                return state & MarkWord::HASH_MASK;
            }
        }
    }
}
