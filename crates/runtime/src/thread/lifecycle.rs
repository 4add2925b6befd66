//! How threads attach, start and end, and how they are tied to their `java.lang.Thread`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

use parking_lot::{Condvar, Mutex};

use super::safepoint::THREADS;
use super::{CURRENT, NATIVE_STACK_MARGIN, Peer, Thread, native_stack, statistics};
use crate::exceptions::ILLEGAL_THREAD_STATE;
use crate::memory::flat;
use crate::{Object, Result, Thrown, arguments, known, strings, sync, vm};

/// The values of `threadStatus`, which are sums of JVMTI's state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum ThreadStatus {
    New = 0,
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    WaitingTimed = 0x1a1,
    Parked = 0x291,
    ParkedTimed = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

/// Structures of threads that have ended.
static SPARE: Mutex<Vec<Peer>> = Mutex::new(Vec::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// How many threads keep the VM alive.
static USER_THREADS: Mutex<usize> = Mutex::new(0);
static USER_THREAD_ENDED: Condvar = Condvar::new();

/// The stack for Java frames where neither the thread nor the configuration asks for a size above zero.
pub const DEFAULT_STACK_SIZE: usize = 1 << 20;
/// The smallest stack for Java frames that a thread is given, whatever it asks for.
const MIN_JAVA_STACK: usize = 96 << 10;

const NO_THREAD: &str = "unable to create native thread: possibly out of memory or process/resource limits reached";

impl Thread {
    /// Attaches the calling thread, which then is running and has no `java.lang.Thread`.
    pub fn attach() -> &'static Thread {
        let peer = Self::reserve();
        THREADS.lock().push(peer);
        peer.0.occupy()
    }

    /// Whether the program may start or attach another.
    pub fn has_room_for_another() -> bool {
        !SPARE.lock().is_empty() || flat::has_spare_titles() && vm().roots.keep_spare()
    }

    /// A structure that no operating system thread uses yet.
    fn reserve() -> Peer {
        let peer = SPARE.lock().pop().unwrap_or_else(|| Peer(Self::new()));
        let id = NEXT_ID.fetch_add(1, Relaxed);
        peer.shared().id.store(id, Relaxed);
        peer.shared().permit.try_take();
        peer.0.hash_state.set((id as u32).wrapping_mul(0x9e37_79b9) | 1);
        peer.0.head.allocated_before_tlab.store(0, Relaxed);
        peer
    }

    /// Makes a structure that is already listed the calling thread's.
    fn occupy(&'static self) -> &'static Thread {
        crate::faults::unblock_signals();
        let reserve = native_stack::prepare();
        let _no_stopped_world = THREADS.lock();
        self.head.reserve_limit.set(reserve.start);
        self.head.stack_limit.set(reserve.end);
        self.head.limit.store(reserve.end, SeqCst);
        CURRENT.set(Some(self));
        self.usage.start();
        self.shared.running.store(true, SeqCst);
        self
    }

    /// Makes this the thread of a `java.lang.Thread` whose constructor is yet to run.
    pub fn adopt(&self, thread_object: &Object) {
        self.current.set(Some(thread_object));
        self.carrier.set(Some(thread_object));
        thread_object.set(&known::thread::EETOP, std::ptr::from_ref(self).expose_provenance() as i64);
    }

    /// Marks the thread as started, once its `java.lang.Thread` is constructed.
    pub fn begin(&self, thread_object: &Object) {
        let fields = fields_of(thread_object);
        fields.set(&known::thread_fields::STATUS, ThreadStatus::Runnable as i32);
        statistics::count_start();
        if !fields.boolean(&known::thread_fields::DAEMON) {
            self.shared.keeps_vm_alive.store(true, Relaxed);
            *USER_THREADS.lock() += 1;
        }
    }

    /// `Thread.start0`.
    pub fn start(&self, thread_object: &Object) -> Result<()> {
        let fields = fields_of(thread_object);
        if fields.get::<i32>(&known::thread_fields::STATUS) != ThreadStatus::New as i32 {
            return Err(self.throw_without_message(&ILLEGAL_THREAD_STATE));
        }
        if !Self::has_room_for_another() {
            return Err(self.out_of_memory(NO_THREAD));
        }
        let requested = usize::try_from(fields.get::<i64>(&known::thread_fields::STACK_SIZE)).unwrap_or(0);
        let wanted = [requested, vm().config.stack_size].into_iter().find(|&size| size > 0);
        // No system has that much, and none's arithmetic overflows on it.
        let java_stack = wanted.unwrap_or(DEFAULT_STACK_SIZE).clamp(MIN_JAVA_STACK, 1 << 62);
        let name = thread_object.reference(&known::thread::NAME).map(|name| strings::to_rust(&name));
        let child = Self::reserve();
        child.0.adopt(thread_object);
        child.0.begin(thread_object);
        // Listed here, so that it is among the live threads as soon as `start` returns.
        self.lock_threads().push(child);
        let spawned = std::thread::Builder::new()
            .name(name.unwrap_or_default().replace('\0', ""))
            .stack_size(java_stack + NATIVE_STACK_MARGIN)
            .spawn(move || child.run());
        spawned.map(drop).map_err(|_| {
            thread_object.set(&known::thread::EETOP, 0i64);
            fields.set(&known::thread_fields::STATUS, ThreadStatus::New as i32);
            statistics::count_end(child.0);
            self.lock_threads().retain(|&peer| peer != child);
            child.0.recycle();
            self.out_of_memory(NO_THREAD)
        })
    }

    /// Ends the thread as Java sees it, and detaches it. The caller has dropped its handles, and uses `self` no more.
    pub fn detach(&self, uncaught: Option<Thrown>) {
        self.end_in_java(uncaught);
        drop(self.attachment.take());
        let mut threads = self.lock_threads();
        vm().heap.retire(&self.head);
        threads.retain(|&peer| peer != self.peer());
        self.shared.running.store(false, SeqCst);
        CURRENT.set(None);
        // Under the lock, so that no collection is under way while the roots are cleared.
        self.recycle();
    }

    fn end_in_java(&self, uncaught: Option<Thrown>) {
        let Some(object) = self.carrier_object() else { return };
        if let Some(Thrown(exception)) = uncaught
            && let Err(Thrown(failure)) = known::thread::DISPATCH_UNCAUGHT.call(self, arguments![&object, &exception])
        {
            let name = object.reference(&known::thread::NAME).map(|name| strings::to_rust(&name)).unwrap_or_default();
            crate::errln!(
                "\nException: {} thrown from the UncaughtExceptionHandler in thread \"{name}\"",
                failure.class()
            );
        }
        // Nobody is left to catch what the clean-up throws.
        _ = known::thread::EXIT.call(self, arguments![&object]);
        sync::release_all(self);
        _ = sync::with_lock(self, &object, || {
            statistics::count_end(self);
            self.set_status(ThreadStatus::Terminated);
            object.set(&known::thread::EETOP, 0i64);
            sync::notify_all(self, &object)
        });
    }

    fn recycle(&self) {
        [self.current, self.carrier, self.scoped_value_cache].into_iter().for_each(|root| root.set(None));
        if self.shared.keeps_vm_alive.swap(false, Relaxed) {
            *USER_THREADS.lock() -= 1;
            USER_THREAD_ENDED.notify_all();
        }
        SPARE.lock().push(self.peer());
    }

    fn set_status(&self, status: ThreadStatus) {
        self.peer().set_status(self, status);
    }

    /// Runs `wait` with `Thread.getState` saying why the thread is not running.
    pub(crate) fn with_status<R>(&self, status: ThreadStatus, wait: impl FnOnce() -> R) -> R {
        self.usage.count_wait(status);
        self.set_status(status);
        let result = wait();
        self.set_status(ThreadStatus::Runnable);
        result
    }
}

impl Peer {
    pub(crate) fn set_status(self, current: &Thread, status: ThreadStatus) {
        if let Some(fields) = self.0.carrier.get(current).and_then(|object| object.reference(&known::thread::HOLDER)) {
            fields.set(&known::thread_fields::STATUS, status as i32);
        }
    }

    fn run(self) {
        let thread = self.0.occupy();
        let outcome = known::thread::RUN.call(thread, arguments![thread.object().as_ref()]).map(drop);
        thread.detach(outcome.err());
    }
}

fn fields_of(thread_object: &Object) -> Object {
    thread_object.reference(&known::thread::HOLDER).expect("a platform thread has a field holder")
}

impl Thread {
    /// The `java.lang.Thread` of a stopped platform thread, if it is alive.
    pub fn object_of(&self, stopped: &Thread) -> Option<Object> {
        stopped.carrier.get(self).filter(|object| Peer::of(object).is_some())
    }
}

/// The `java.lang.Thread` of every platform thread that is alive.
pub fn live_thread_objects(thread: &Thread) -> Vec<Object> {
    let threads = thread.lock_threads();
    threads.iter().filter_map(|peer| thread.object_of(peer.0)).collect()
}

/// Waits until every other thread that is not a daemon has ended.
pub fn wait_for_other_user_threads(thread: &Thread) {
    let own = usize::from(thread.shared.keeps_vm_alive.load(Relaxed));
    thread.blocking(|| USER_THREAD_ENDED.wait_while(&mut USER_THREADS.lock(), |count| *count > own));
}
