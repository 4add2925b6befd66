//! Triggering collections, and the pending list of references that they leave for the library to enqueue.
//!
//! A *collection* is one pause. The collectors themselves are in `heap`.

mod background;
mod footprint;
mod idle;
mod roots;
mod soft_references;
mod unloading;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Instant;

use code::frames::CompiledFrame;
use heap::{CollectionKind, CycleCounts, Outcome, Request, Urgency};
use locks::{Condvar, Mutex, rank};
use mutator::thread::StoppedWorld;
use mutator::{Object, Thread, heap, root_tables};
pub(crate) use soft_references::{soft_reference, start_soft_clock};
pub(crate) use unloading::is_unloading_due;

use crate::events::Event;
use crate::{config, events, runtime};

#[derive(Default)]
pub(crate) struct Collections {
    count: AtomicU64,
    unloadings: AtomicU64,
    /// Whether the last collection ran out of memory, so that the next is likely to be in vain.
    was_exhausted: AtomicBool,
    bytes_after_last: AtomicUsize,
    bytes_after_last_marking: AtomicUsize,
    before_marking: OnceLock<fn(&StoppedWorld)>,
    background: background::Background,
    footprint: footprint::Footprint,
    pending_lock: Mutex<rank::Leaf, ()>,
    pending_added: Condvar,
    idle_watch: Mutex<rank::Leaf, Option<idle::Watch>>,
}

#[inline]
fn state() -> &'static Collections {
    &runtime().collections
}

/// The number of collections so far.
pub(crate) fn count() -> u64 {
    state().count.load(Relaxed)
}

/// How often classes and code may have been freed, so that their addresses mean something else.
#[inline]
pub(crate) fn unloadings() -> u64 {
    state().unloadings.load(Relaxed)
}

/// The bytes that were in use after the last collection.
pub fn bytes_after_last() -> usize {
    state().bytes_after_last.load(Relaxed)
}

/// The same after the last one that found out what is dead in the old generation.
pub(crate) fn bytes_after_last_marking() -> usize {
    state().bytes_after_last_marking.load(Relaxed)
}

/// Has `prepare` called before each full collection or concurrent cycle that is asked for. Only the first call counts.
pub(crate) fn precede_markings(prepare: fn(&StoppedWorld)) {
    state().before_marking.get_or_init(|| prepare);
}

/// Lets `make` allocate from the heap's emergency reserve. `make` must run no Java code.
pub(crate) fn urgently<T>(thread: &mut Thread, urgency: Urgency, make: impl FnOnce(&mut Thread) -> T) -> T {
    let outer = thread.urgency.replace(Some(urgency));
    let made = make(thread);
    thread.urgency.set(outer);
    made
}

/// The slow path of allocation: collects and retries until the heap is exhausted. Returns the address of zeroed memory.
/// `relieve` follows each collection, and may free more.
#[cold]
pub(crate) fn allocate(thread: &mut Thread, bytes: usize, relieve: Relief) -> Option<usize> {
    /// More than this is zeroed in the safe state, where it holds up no other thread.
    const MOST_ZEROED_RUNNING: usize = 4 << 20;
    let (thread, own) = thread.split();
    let (heap, head, urgency) = (heap(), &own.head, own.urgency.get());
    if bytes > MOST_ZEROED_RUNNING && urgency.is_none() {
        let unfinished = retry(thread, bytes, relieve, || heap.begin_large(bytes), || None)?;
        // If a collection takes the memory back, the second try is one that none can interrupt.
        if let Some(address) = heap.finish_large(head, thread.blocking(|| unfinished.zero())) {
            return Some(address);
        }
    }
    let from_reserve = || heap.allocate_urgently(head, bytes, urgency?);
    if urgency == Some(Urgency::Error) {
        return heap.allocate(head, bytes).or_else(from_reserve);
    }
    retry(thread, bytes, relieve, || heap.allocate(head, bytes), from_reserve)
}

type Relief = fn(&mut StoppedWorld, Request, Outcome) -> Outcome;

fn retry<T>(
    thread: &mut Thread,
    bytes: usize,
    relieve: Relief,
    attempt: impl Fn() -> Option<T>,
    from_reserve: impl Fn() -> Option<T>,
) -> Option<T> {
    loop {
        let seen = count();
        if let Some(found) = attempt().or_else(|| state().was_exhausted.load(Relaxed).then(&from_reserve)?) {
            return Some(found);
        }
        state().footprint.release_if_grown(thread);
        populate(thread);
        let Some(mut world) = thread.stop_the_world_unless(|| count() != seen) else { continue };
        let request = if is_unloading_due() { gently(for_metadata()) } else { Request::YOUNG };
        let request = Request { bytes_wanted: bytes, ..request };
        let outcome = collect(&mut world, request, "Allocation Failure");
        if relieve(&mut world, request, outcome).out_of_memory {
            return from_reserve();
        }
        // Allocate before the other threads resume, so that they cannot take what was freed for this request.
        if let Some(found) = attempt() {
            return Some(found);
        }
    }
}

/// The most memory that the process has had at a collection, as far as it was watched.
pub(crate) fn largest_footprint() -> usize {
    runtime().collections.footprint.largest_seen()
}

/// Gets the memory that the next pause will need.
fn populate(thread: &mut Thread) {
    while let Some(addresses) = heap().next_to_populate() {
        thread.blocking(|| os::memory::populate(addresses));
    }
}

/// A young collection and then, unless the bytes in use are few enough, a full one.
pub(crate) fn collect_until(thread: &mut Thread, is_enough: impl Fn(usize) -> bool) {
    let mut world = thread.stop_the_world();
    let outcome = collect(&mut world, Request::YOUNG, "Allocation Failure");
    if outcome.kind == CollectionKind::Young && !is_enough(outcome.used_after) {
        collect(&mut world, Request::FULL, "Allocation Failure");
    }
}

/// `System.gc()`.
pub fn collect_fully(thread: &mut Thread) {
    collect(&mut thread.stop_the_world(), Request::FULL, "System.gc()");
}

/// `System.gc()` with `-XX:+ExplicitGCInvokesConcurrent`: waits for the marking of a cycle that starts after the call.
pub fn collect_concurrently(thread: &mut Thread) {
    let wanted = heap().cycles().started + 1;
    let mut has_asked_of = None;
    loop {
        let (seen, CycleCounts { started, marked, ended }) = (count(), heap().cycles());
        if marked >= wanted {
            return;
        } else if has_asked_of.replace(ended) == Some(ended) && started > ended {
            thread.blocking(|| background::wait_for_collection(seen, None));
        } else if collect(&mut thread.stop_the_world(), Request::CYCLE, "System.gc()").kind == CollectionKind::Full {
            return;
        }
    }
}

/// A full collection for a tool, which can look at the heap before the world goes on.
pub fn collect_stopped(world: &mut StoppedWorld, cause: &str) {
    collect(world, Request::FULL, cause);
}

/// A young collection for `-XX:+ScavengeALot`.
pub(crate) fn scavenge(thread: &mut Thread) {
    collect(&mut thread.stop_the_world(), Request::YOUNG, "ScavengeALot");
}

/// Sees to it that classes are unloaded and code is freed: at once, or in a large heap by a concurrent cycle.
pub fn unload_soon(thread: &mut Thread) {
    if !heap().prefers_cycles() {
        collect_for_metadata(thread);
    } else if !is_in_cycle()
        && let Some(mut world) = thread.stop_the_world_unless(is_in_cycle)
    {
        collect(&mut world, gently(for_metadata()), "Metadata GC Threshold");
    }
}

fn is_in_cycle() -> bool {
    matches!(heap().cycles(), CycleCounts { started, ended, .. } if started > ended)
}

/// A full collection to unload classes and free code, unless another thread makes one first.
pub(crate) fn collect_for_metadata(thread: &mut Thread) {
    let full_collections = || heap().statistics().full.count;
    let seen = full_collections();
    if let Some(mut world) = thread.stop_the_world_unless(|| full_collections() != seen) {
        collect(&mut world, for_metadata(), "Metadata GC Threshold");
    }
}

/// The last attempt before metadata counts as exhausted.
pub(crate) fn collect_all_for_metadata(thread: &mut Thread) {
    collect(
        &mut thread.stop_the_world(),
        Request { clear_soft: true, ..Request::FULL },
        "Metadata GC Clear Soft References",
    );
}

fn for_metadata() -> Request {
    Request { clear_soft: unloading::is_metadata_scarce(), ..Request::FULL }
}

/// A concurrent cycle in place of a full collection, if the heap prefers that.
fn gently(full: Request) -> Request {
    if heap().prefers_cycles() { Request { kind: CollectionKind::Young, wants_cycle: true, ..full } } else { full }
}

/// Borrowing the world mutably ends every borrow of a raw reference, a class or compiled code that came from it.
pub(crate) fn collect(world: &mut StoppedWorld, request: Request, cause: &str) -> Outcome {
    let started = Instant::now();
    events::emit(world.thread(), Event::CollectionStarted { number: count(), cause });
    let starts_marking = request.kind == CollectionKind::Full || request.wants_cycle && !is_in_cycle();
    state().before_marking.get().filter(|_| starts_marking).inspect(|prepare| prepare(world));
    world.threads().for_each(|thread| heap().retire(&thread.head));
    // SAFETY: the world is stopped with its TLABs retired, and handles, frames and root tables are all the roots.
    let mut outcome = unsafe { heap().collect(request, &mut roots::VmRoots::new(world)) };
    state().was_exhausted.store(outcome.out_of_memory, Relaxed);
    soft_references::set_clock(world, outcome.soft_clock);
    if config().code.deoptimizes_a_lot {
        CompiledFrame::all(world).for_each(CompiledFrame::patch);
    }
    root_tables().forget_old();
    state().bytes_after_last.store(outcome.used_after, Relaxed);
    if outcome.has_marked_all() {
        state().bytes_after_last_marking.store(outcome.used_after, Relaxed);
    }
    let number = state().count.fetch_add(1, Relaxed);
    if heap().has_pending_references() {
        let _held = state().pending_lock.lock();
        state().pending_added.notify_all();
    }
    if outcome.has_concurrent_work {
        background::wake();
    }
    // The program has also waited for the work around the heap's.
    outcome.pause = started.elapsed();
    events::emit(world.thread(), Event::CollectionEnded { number, cause, outcome: &outcome });
    outcome
}

pub fn has_pending_references() -> bool {
    heap().has_pending_references()
}

/// While it waits, the thread also polls for an idle program, and then collects to shrink the heap.
pub fn wait_for_pending_references(thread: &mut Thread) {
    let Collections { pending_lock, pending_added, idle_watch, .. } = state();
    if config().heap.always_cycles {
        background::wake();
    }
    let wait = || {
        let deadline = config().shrinks_when_idle.then(|| Instant::now() + idle::PERIOD);
        pending_added.wait_while_until(&mut pending_lock.lock(), |()| !has_pending_references(), deadline)
    };
    while thread.blocking(wait) {
        let mut watch = idle_watch.lock().take().unwrap_or_else(|| idle::Watch::new(idle::Reading::now()));
        shrink_if_idle(thread, &mut watch);
        *idle_watch.lock() = Some(watch);
    }
}

fn shrink_if_idle(thread: &mut Thread, watch: &mut idle::Watch) {
    if !watch.is_collecting && watch.look(idle::Reading::now()) && heap().is_worth_shrinking() {
        collect(&mut thread.stop_the_world(), gently(Request::SHRINK), "Idle");
        watch.is_collecting = true;
    }
    if watch.is_collecting && !is_in_cycle() {
        // The C library holds on to what the compiler and the collector have freed.
        thread.blocking(os::c_heap::trim);
        watch.collected(idle::Reading::now());
    }
}

/// The first of the references that wait to be enqueued. The others follow through `discovered`.
pub fn take_pending_references(thread: &Thread) -> Option<Object> {
    // SAFETY: the collector keeps the head of the list current, and this thread is running.
    unsafe { Object::from_raw(thread, heap().take_pending_references()) }
}
