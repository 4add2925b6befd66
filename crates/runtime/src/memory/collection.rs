//! When the collector runs, what its roots are, and the references that it leaves for the library to enqueue.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use heap::{CollectionKind, Marking, Outcome, RawObject, Request, Roots, Urgency};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::idle::{self, Reading, Watch};
use super::soft_references;
use crate::thread::safepoint::stop_the_world_unless;
use crate::thread::{StoppedWorld, stop_the_world};
use crate::unloading::{self, Liveness};
use crate::{Class, Object, Thread, jit, stack, vm};

static COLLECTIONS: AtomicU64 = AtomicU64::new(0);
/// Whether the last of them ran out of memory, so that the next is likely to be in vain.
static WAS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

static PENDING_LOCK: Mutex<()> = Mutex::new(());
static PENDING_ADDED: Condvar = Condvar::new();

/// What collections have seen of the bytes in use.
#[derive(Clone, Copy)]
pub struct HeapHistory {
    pub peak_bytes: usize,
    pub bytes_after_collection: usize,
}

pub fn heap_history() -> MutexGuard<'static, HeapHistory> {
    static HISTORY: Mutex<HeapHistory> = Mutex::new(HeapHistory { peak_bytes: 0, bytes_after_collection: 0 });
    HISTORY.lock()
}

impl Thread {
    /// Lets `make` use the heap's reserve. It runs no Java code.
    pub(crate) fn urgently<T>(&self, urgency: Urgency, make: impl FnOnce() -> T) -> T {
        let outer = self.urgency.replace(Some(urgency));
        let made = make();
        self.urgency.set(outer);
        made
    }
}

/// The address of zeroed memory, after as many collections as help.
#[cold]
pub(super) fn allocate(thread: &Thread, bytes: usize) -> Option<usize> {
    let (heap, urgency) = (&vm().heap, thread.urgency.get());
    let from_reserve = || heap.allocate_urgently(&thread.head, bytes, urgency?);
    loop {
        let collections_seen = COLLECTIONS.load(Relaxed);
        if let Some(address) = heap.allocate(&thread.head, bytes) {
            return Some(address);
        }
        if urgency == Some(Urgency::Error) {
            return from_reserve();
        }
        if let Some(address) = WAS_EXHAUSTED.load(Relaxed).then(from_reserve).flatten() {
            return Some(address);
        }
        let Some(world) = stop_the_world_unless(thread, || COLLECTIONS.load(Relaxed) != collections_seen) else {
            continue;
        };
        let request = if unloading::is_due() { for_metadata() } else { Request::for_allocation(0) };
        if collect(&world, Request { bytes_wanted: bytes, ..request }, "Allocation Failure").out_of_memory {
            return from_reserve();
        }
        // Before the others go on, so that they cannot take what was freed for this.
        if let Some(address) = heap.allocate(&thread.head, bytes) {
            return Some(address);
        }
    }
}

/// `System.gc()`.
pub fn collect_fully(thread: &Thread) {
    collect(&stop_the_world(thread), Request::FULL, "System.gc()");
}

/// How many there have been.
pub(crate) fn collections() -> u64 {
    COLLECTIONS.load(Relaxed)
}

/// A young collection that nothing needs.
pub(crate) fn scavenge(thread: &Thread) {
    collect(&stop_the_world(thread), Request::for_allocation(0), "ScavengeALot");
}

/// For what unloading may free.
pub(crate) fn collect_for_metadata(thread: &Thread) {
    let full_collections = || vm().heap.statistics().full.count;
    let seen = full_collections();
    if let Some(world) = stop_the_world_unless(thread, || full_collections() != seen) {
        collect(&world, for_metadata(), "Metadata GC Threshold");
    }
}

/// The last attempt before metadata counts as exhausted.
pub(crate) fn collect_all_for_metadata(thread: &Thread) {
    collect(
        &stop_the_world(thread),
        Request { clear_soft: true, ..Request::FULL },
        "Metadata GC Clear Soft References",
    );
}

fn for_metadata() -> Request {
    Request { clear_soft: unloading::is_metadata_scarce(), ..Request::FULL }
}

fn collect(world: &StoppedWorld, request: Request, cause: &str) -> Outcome {
    let vm = vm();
    world.threads().for_each(|thread| vm.heap.retire(&thread.head));
    // SAFETY: the world is stopped with its buffers retired, and handles, frames and root tables are all the roots.
    let outcome = unsafe { vm.heap.collect(request, &mut VmRoots::new(world)) };
    WAS_EXHAUSTED.store(outcome.out_of_memory, Relaxed);
    soft_references::set_clock(world, outcome.soft_clock);
    jit::stress::after_collection(world);
    vm.roots.forget_old();
    let peak_bytes = heap_history().peak_bytes.max(outcome.used_before);
    *heap_history() = HeapHistory { peak_bytes, bytes_after_collection: outcome.used_after };
    let number = COLLECTIONS.fetch_add(1, Relaxed);
    if vm.heap.has_pending_references() {
        let _held = PENDING_LOCK.lock();
        PENDING_ADDED.notify_all();
    }
    if vm.config.collection_log.is_on() {
        if outcome.workers > 1 {
            vm.config.collection_log.write("gc", format_args!("GC({number}) Using {} workers", outcome.workers));
        }
        vm.config.collection_log.write(
            "gc",
            format_args!(
                "GC({number}) Pause {} ({cause}) {}M->{}M({}M) {:.3}ms",
                if outcome.kind == CollectionKind::Young { "Young" } else { "Full" },
                outcome.used_before >> 20,
                outcome.used_after >> 20,
                vm.heap.statistics().committed_bytes >> 20,
                outcome.pause.as_secs_f64() * 1e3,
            ),
        );
    }
    outcome
}

struct VmRoots<'a> {
    world: &'a StoppedWorld,
    /// While a full collection marks.
    liveness: Option<Liveness>,
}

fn through_cell(visit: &mut dyn FnMut(&mut RawObject)) -> impl FnMut(&Cell<usize>) {
    move |slot| {
        let mut object = RawObject(slot.get());
        visit(&mut object);
        slot.set(object.0);
    }
}

impl<'a> VmRoots<'a> {
    fn new(world: &'a StoppedWorld) -> Self {
        Self { world, liveness: None }
    }

    fn unowned(&self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject)) {
        let visit = &mut through_cell(visit);
        for thread in self.world.threads() {
            thread.handles.visit(visit);
            thread.lock_stack().iter().for_each(&mut *visit);
            stack::visit_roots(thread, visit);
        }
        vm().roots.strong.visit(young_only, visit);
        vm().roots.global.visit(young_only, visit);
    }
}

impl Roots for VmRoots<'_> {
    fn strong(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject)) {
        self.unowned(young_only, visit);
        vm().roots.owned.visit(young_only, &mut through_cell(visit));
    }

    fn start_marking(&mut self, mark: &mut dyn FnMut(RawObject)) {
        self.unowned(false, &mut |root| mark(*root));
        self.liveness = Some(Liveness::new(self.world, mark));
    }

    fn continue_marking(&mut self, marking: &mut dyn Marking) {
        self.liveness.as_mut().expect("marking has started").advance(marking);
    }

    fn finish_marking(&mut self) {
        self.liveness.take().expect("marking has started").finish(self.world);
    }

    fn weak(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject)) {
        vm().roots.weak.visit(young_only, &mut through_cell(visit));
    }
}

/// Every reachable instance of a class or its subclasses. It takes as long as marking the heap does.
pub fn reachable_instances(thread: &Thread, world: &StoppedWorld, class: &'static Class) -> Vec<Object> {
    let mut found = Vec::new();
    // SAFETY: the world is stopped, and what is visited is an object.
    unsafe {
        vm().heap.for_each_reachable(&mut VmRoots::new(world), &mut |raw| {
            found.extend(Object::from_raw(thread, raw).filter(|object| object.class().is_subtype_of(class)));
        });
    }
    found
}

pub fn has_pending_references() -> bool {
    vm().heap.has_pending_references()
}

/// Meanwhile the thread [keeps watch](idle).
pub fn wait_for_pending_references(thread: &Thread) {
    static WATCH: Mutex<Option<Watch>> = Mutex::new(None);
    let has_none = |(): &mut ()| !has_pending_references();
    if !vm().config.shrinks_when_idle {
        return thread.blocking(|| PENDING_ADDED.wait_while(&mut PENDING_LOCK.lock(), has_none));
    }
    let wait = || PENDING_ADDED.wait_while_for(&mut PENDING_LOCK.lock(), has_none, idle::PERIOD).timed_out();
    while thread.blocking(wait) {
        let now = Reading::now();
        let is_due = WATCH.lock().get_or_insert_with(|| Watch::new(now)).look(now);
        if is_due && vm().heap.is_worth_shrinking() {
            shrink(thread);
            WATCH.lock().iter_mut().for_each(|watch| watch.collected(Reading::now()));
        }
    }
}

fn shrink(thread: &Thread) {
    collect(&stop_the_world(thread), Request::SHRINK, "Idle");
    // The C library holds on to what the compiler and the collector have freed.
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no precondition.
    thread.blocking(|| unsafe { libc::malloc_trim(0) });
}

/// The first of the references that wait to be enqueued. The others follow through `discovered`.
pub fn take_pending_references(thread: &Thread) -> Option<Object> {
    // SAFETY: the collector keeps the head of the list current, and this thread is running.
    unsafe { Object::from_raw(thread, vm().heap.take_pending_references()) }
}
