//! Threads as the VM knows them.
//!
//! A thread's [`ThreadData`] is used by that thread while it is running, through its [`Thread`] token, and by whoever
//! has stopped it. Other threads have only a [`Peer`], which gives access to the few parts that are synchronized. The
//! structure is never freed: when its thread ends, a later thread reuses it.

mod attaching;
mod native_stack;
mod parker;
mod per_thread;
mod primitives;
mod protocol;
mod states;
mod stopping;
mod suspending;
pub mod usage;

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub use attaching::Unstarted;
use layout::MarkWord;
use locks::{Mutex, RwLock, rank};

pub use native_stack::NATIVE_STACK_MARGIN;
use parker::Parker;
pub use per_thread::PerThread;
pub use states::{SafeThread, Thread};
pub use stopping::StoppedWorld;
use usage::Usage;
use vmdata::ThreadHead;

use crate::handle_table::HandleTable;
use crate::mutator;
use crate::root_types::Root;

/// All threads.
pub(crate) struct Threads {
    attached: Mutex<rank::ThreadList, Vec<Peer>>,
    world: protocol::Gate,
    /// Every structure that has been made, by its number less one.
    numbered: RwLock<rank::Leaf, Vec<Peer>>,
    /// The structures of threads that have ended, for reuse.
    spare: Mutex<rank::Leaf, Vec<Peer>>,
    next_id: AtomicU64,
    /// How many have been given a `java.lang.Thread`.
    adoptions: AtomicU32,
    initial_countdown: i32,
}

impl Threads {
    pub fn new(initial_countdown: i32) -> Self {
        Self {
            attached: Mutex::default(),
            world: protocol::Gate::default(),
            numbered: RwLock::default(),
            spare: Mutex::default(),
            next_id: AtomicU64::new(1),
            adoptions: AtomicU32::new(0),
            initial_countdown,
        }
    }
}

/// Thread structures are numbered from 1, below this. The number is the low part of an owner id.
pub(crate) const NUMBERS_END: u32 = 1 << 18;

#[repr(C)]
pub struct ThreadData {
    pub head: ThreadHead,
    shared: Shared,
    pub(crate) handles: HandleTable,
    /// `Thread.currentThread()`.
    pub current: Root,
    /// `Thread.currentCarrierThread()`.
    pub carrier: Root,
    /// `Thread.scopedValueCache`.
    pub scoped_value_cache: Root,
    /// When `current` and that cache were last put in their table's remembered set.
    pub(crate) remembered_in: [Cell<usize>; 2],
    /// Set while the thread's allocations may use the heap's reserve.
    pub urgency: Cell<Option<heap::Urgency>>,
    /// What `osr_buffer` and a `Resume`'s image point to.
    pub frame_buffer: RefCell<Vec<usize>>,
    pub usage: Usage,
    /// Whether a signal handler has skipped an access that the thread has not thrown for yet.
    has_faulted: AtomicBool,
    suspension: suspending::Suspension,
    hash_state: AtomicU32,
    stack: Cell<(usize, usize)>,
    entries: per_thread::Entries,
    /// State that JNI keeps for the thread, dropped when it detaches.
    attachment: RefCell<Option<(TypeId, Box<dyn Any>)>>,
}

/// The part of a thread that others touch while it runs.
struct Shared {
    state: protocol::State,
    world: &'static protocol::Gate,
    /// Never reused.
    id: AtomicU64,
    /// The kernel's id of the thread, or zero until it runs.
    os_id: std::sync::atomic::AtomicU32,
    /// The permit of `LockSupport`.
    permit: Parker,
    /// Wakes the thread from sleeping, waiting or entering a monitor. It may do so spuriously.
    wakeup: Parker,
}

/// Any thread, as another sees it.
#[derive(Clone, Copy)]
pub struct Peer(&'static ThreadData);

// SAFETY: a `Peer` reaches only atomics, locks and root slots, unless the thread is stopped.
unsafe impl Send for Peer {}
// SAFETY: as above.
unsafe impl Sync for Peer {}

impl PartialEq for Peer {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Peer {}

impl std::hash::Hash for Peer {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl Peer {
    /// The VM's own threads do not count, since which of them start depends on timing and on the cache.
    pub(crate) fn seed_identity_hashes(self) {
        let number = mutator().threads.adoptions.fetch_add(1, Relaxed).wrapping_add(1);
        self.0.hash_state.store(number.wrapping_mul(0x9e37_79b9) | 1, Relaxed);
    }

    pub(crate) fn numbered(number: usize) -> Self {
        mutator().threads.numbered.read()[number - 1]
    }

    pub(crate) fn permit(self) -> &'static Parker {
        &self.0.shared.permit
    }

    pub(crate) fn wakeup(self) -> &'static Parker {
        &self.0.shared.wakeup
    }

    /// What the objects that the thread owns have in their owner word.
    pub(crate) fn owner_id(self) -> u32 {
        self.0.head.owner_id.load(Acquire)
    }

    /// The slot of `Thread.currentThread()`.
    pub fn current(self) -> &'static Root {
        &self.0.current
    }

    /// The kernel's id of the thread, or zero until it runs.
    pub fn os_id(self) -> u32 {
        self.0.shared.os_id.load(Acquire)
    }

    /// Whether the thread was running a moment ago.
    pub fn is_running(self) -> bool {
        self.0.is_running()
    }

    /// For a signal handler, which cannot use thread-locals.
    ///
    /// # Safety
    /// As for [`SafeThread::data`].
    pub unsafe fn data_if_current(self) -> Option<&'static ThreadData> {
        (self.os_id() == os::thread::id()).then_some(self.0)
    }

    /// The slot of the thread's own `java.lang.Thread`.
    pub fn carrier(self) -> &'static Root {
        &self.0.carrier
    }

    pub(crate) fn address(self) -> usize {
        std::ptr::from_ref(self.0).expose_provenance()
    }

    /// # Safety
    /// `address` is zero or came from [`Self::address`].
    pub(crate) unsafe fn at(address: usize) -> Option<Self> {
        // SAFETY: the caller's promise, and a structure is never freed.
        unsafe { std::ptr::with_exposed_provenance::<ThreadData>(address).as_ref() }.map(Self)
    }
}

impl ThreadData {
    /// For native wrappers: the offset of the thread's state, and its values when lightly safe and when running.
    pub const ACTIVITY: (usize, [u32; 2]) = (
        std::mem::offset_of!(Self, shared.state) + protocol::State::ACTIVITY,
        [protocol::LIGHTLY_SAFE, protocol::RUNNING],
    );

    fn new() -> &'static Self {
        let threads = &mutator().threads;
        let [current, carrier, scoped_value_cache] =
            [(); 3].map(|()| Root::allocate(heap::RawObject::NULL).expect("root slots are kept spare"));
        let head = ThreadHead::default();
        head.countdowns.0.iter().for_each(|countdown| countdown.set(threads.initial_countdown));
        head.current_thread.set(current.address().get());
        head.carrier_thread.set(carrier.address().get());
        head.scoped_value_cache.set(scoped_value_cache.address().get());
        let shared = Shared {
            state: protocol::State::default(),
            world: &threads.world,
            id: AtomicU64::new(0),
            os_id: 0.into(),
            permit: Parker::default(),
            wakeup: Parker::default(),
        };
        let thread = &*Box::leak(Box::new(Self {
            head,
            shared,
            handles: HandleTable::default(),
            current,
            carrier,
            scoped_value_cache,
            remembered_in: Default::default(),
            urgency: Cell::new(None),
            frame_buffer: RefCell::default(),
            usage: Usage::default(),
            has_faulted: AtomicBool::new(false),
            suspension: Default::default(),
            hash_state: AtomicU32::new(1),
            stack: Cell::default(),
            entries: Default::default(),
            attachment: RefCell::default(),
        }));
        thread.head.address.set(Peer(thread).address());
        let mut numbered = threads.numbered.write();
        numbered.push(Peer(thread));
        assert!(numbered.len() < NUMBERS_END as usize, "thread numbers are kept spare");
        thread.head.owner_id.store(numbered.len() as u32, Relaxed);
        thread
    }

    #[inline]
    fn party(&self) -> protocol::Party<'_> {
        protocol::Party { state: &self.shared.state, poll_word: &self.head.limit, world: self.shared.world }
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.party().is_running()
    }

    /// Whether the thread is running, and nobody has stopped it or the world. That holds until it becomes safe.
    pub fn is_undisturbed(&self) -> bool {
        self.is_running() && self.party().closed_gate().is_none()
    }

    /// The addresses of the whole stack.
    pub fn stack(&self) -> std::ops::Range<usize> {
        self.stack.get().0..self.stack.get().1
    }

    pub fn peer(&self) -> Peer {
        // SAFETY: a structure is only ever made by leaking it.
        Peer(unsafe { &*std::ptr::from_ref(self) })
    }

    pub fn id(&self) -> u64 {
        self.shared.id.load(Relaxed)
    }

    /// Visits the slot of each handle, and each entry of the lock stack.
    ///
    /// # Safety
    /// The thread is stopped, and `visit` leaves an object in each slot.
    pub unsafe fn visit_handles(&self, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.handles.visit(visit);
        self.lock_stack().iter().for_each(visit);
    }

    /// The state of type `T` that JNI keeps for this thread. Its address is stable until the thread detaches.
    #[inline]
    pub fn attachment<T: Any>(&self, make: impl FnOnce() -> T) -> *const T {
        let mut attachment = self.attachment.borrow_mut();
        let (kind, attachment) = attachment.get_or_insert_with(|| (TypeId::of::<T>(), Box::new(make())));
        // Asking the box for its type would be a call, in every native method.
        assert!(*kind == TypeId::of::<T>(), "a thread has one type of attachment");
        std::ptr::from_ref::<dyn Any>(&**attachment).cast()
    }

    /// Whether Rust code that recurses on the program's behalf has used up the Java stack.
    #[inline]
    pub fn is_out_of_stack(&self) -> bool {
        let marker = 0u8;
        let here = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
        here + NATIVE_STACK_MARGIN / 4 <= self.head.stack_limit.get()
    }

    /// Makes the runtime stub continue at `pc`, with this frame and result, instead of returning to its caller.
    #[inline]
    pub fn resume_at(&self, pc: usize, fp: usize, sp: usize, result: usize) {
        let resume = &self.head.resume;
        resume.pc.set(pc);
        resume.fp.set(fp);
        resume.sp.set(sp);
        resume.image_words.set(0);
        resume.result.set(result);
    }

    /// Starts a sequence of hashes that does not depend on those drawn so far.
    pub fn restart_identity_hashes(&self) {
        const SEED: u32 = 0x2545_f491;
        self.hash_state.store(SEED, Relaxed);
    }

    pub(crate) fn next_identity_hash(&self) -> u32 {
        loop {
            let mut state = self.hash_state.load(Relaxed);
            state ^= state << 13;
            state ^= state >> 17;
            state ^= state << 5;
            self.hash_state.store(state, Relaxed);
            if state & MarkWord::HASH_MASK != 0 {
                return state & MarkWord::HASH_MASK;
            }
        }
    }
}

/// Whether threads may become lightly safe. The first call starts the preparations for that.
pub fn may_leave_lightly() -> bool {
    static IS_READY: AtomicBool = AtomicBool::new(false);
    os::fences::prepare(&IS_READY);
    IS_READY.load(Acquire)
}
