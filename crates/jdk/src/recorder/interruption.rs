//! Has a running thread walk its own stack, at whatever instruction it is, in the handler of a signal.
//!
//! A request goes through a slot, whose state says who owns the rest of it:
//!
//! | State | Owner | Leaves it by |
//! |---|---|---|
//! | Free | The sampler | Storing the target's id, and sending it the signal |
//! | A thread's id | Nobody | An exchange: by that thread's handler to walking, or by the sampler to free |
//! | Walking | The handler | Storing done |
//! | Done | The sampler | Storing free |
//!
//! The handler uses no thread-local, lock or allocation. The signal is `SIGSTKFLT`, which the kernel never raises
//! and programs leave alone.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use code::frames::{Activation, Mode, SampledFrame, walk_interrupted};
use mutator::thread::Peer;
use mutator::{Object, Thread};
use os::cpu::Context;
use os::signal::{self, Info, SIGSTKFLT, chaining};

use super::state::ticks;

/// How many threads are asked at once.
pub const SLOTS: usize = 8;

const FREE: u32 = 0;
const WALKING: u32 = u32::MAX - 1;
const DONE: u32 = u32::MAX;

/// A sample names methods and an object by address, so it is void after a collection that may free or move those.
static COLLECTIONS: AtomicU64 = AtomicU64::new(0);
static FULL_COLLECTIONS: AtomicU64 = AtomicU64::new(0);

/// To be called after every collection for as long as there are requests, while the world is still stopped.
pub fn note_collection(is_full: bool) {
    COLLECTIONS.fetch_add(1, Relaxed);
    FULL_COLLECTIONS.fetch_add(is_full.into(), Relaxed);
}

struct Slot {
    state: AtomicU32,
    sample: UnsafeCell<Sample>,
}

// SAFETY: the state gives the sample one owner at a time.
unsafe impl Sync for Slot {}

pub struct Sample {
    target: Option<Peer>,
    has_succeeded: bool,
    pub ticks: u64,
    frames: Vec<SampledFrame>,
    /// The address of the virtual thread that was mounted, or zero.
    virtual_thread: usize,
    collections: u64,
    full_collections: u64,
}

static ALL: [Slot; SLOTS] = [const {
    let sample = Sample {
        target: None,
        has_succeeded: false,
        ticks: 0,
        frames: Vec::new(),
        virtual_thread: 0,
        collections: 0,
        full_collections: 0,
    };
    Slot { state: AtomicU32::new(FREE), sample: UnsafeCell::new(sample) }
}; SLOTS];

extern "C" fn answer(_: c_int, _: &mut Info, context: &mut Context) {
    let own = os::thread::id();
    let Some(slot) = ALL.iter().find(|it| it.state.compare_exchange(own, WALKING, AcqRel, Relaxed).is_ok()) else {
        return;
    };
    // SAFETY: this handler owns the slot now. It reads the thread's roots only once a walk has shown that the thread is
    // running and that no collection is under way.
    unsafe {
        let sample = &mut *slot.sample.get();
        if let Some(thread) = sample.target.and_then(|peer| peer.data_if_current())
            && walk_interrupted(thread, context, &mut sample.frames)
        {
            let [current, carrier] = [&thread.current, &thread.carrier].map(|it| it.address().as_ptr::<usize>().read());
            sample.virtual_thread = if current == carrier { 0 } else { current };
            (sample.collections, sample.full_collections) = (COLLECTIONS.load(Relaxed), FULL_COLLECTIONS.load(Relaxed));
            (sample.ticks, sample.has_succeeded) = (ticks(), true);
        }
    }
    slot.state.store(DONE, Release);
}

/// A request that has been sent. It owns its slot until it is dropped.
pub struct Request(&'static Slot, u32);

impl Request {
    /// Asks for at most `depth` frames. `None` if no slot is free, or the thread has ended.
    ///
    /// # Safety
    /// Only one thread makes requests.
    pub unsafe fn send(target: Peer, depth: usize) -> Option<Self> {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            // The clock's origin is computed here, so that no handler has to.
            ticks();
            // SAFETY: the handler is async-signal-safe.
            unsafe { chaining::install([(SIGSTKFLT, answer as chaining::Handler)].into_iter(), None) };
        });
        let (slot, id) = (ALL.iter().find(|slot| slot.state.load(Acquire) == FREE)?, target.os_id());
        // SAFETY: a free slot is the caller's.
        let sample = unsafe { &mut *slot.sample.get() };
        if sample.frames.capacity() != depth {
            sample.frames = Vec::with_capacity(depth);
        }
        sample.frames.clear();
        (sample.target, sample.has_succeeded) = (Some(target), false);
        slot.state.store(id, Release);
        Some(Self(slot, id)).filter(|_| id != FREE && signal::send_to_thread(id, SIGSTKFLT))
    }

    pub fn is_answered(&self) -> bool {
        self.0.state.load(Acquire) == DONE
    }

    /// The answer, unless there is none, the walk has failed, or a collection has made it void.
    pub fn sample<'a>(&'a self, _running: &'a Thread) -> Option<&'a Sample> {
        // SAFETY: a slot that is done belongs to its request.
        let sample = self.is_answered().then(|| unsafe { &*self.0.sample.get() })?;
        let is_intact = sample.full_collections == FULL_COLLECTIONS.load(Relaxed)
            && (sample.virtual_thread == 0 || sample.collections == COLLECTIONS.load(Relaxed));
        (sample.has_succeeded && is_intact).then_some(sample)
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let free_from = |state| self.0.state.compare_exchange(state, FREE, AcqRel, Relaxed).is_ok();
        while !free_from(self.1) && !free_from(DONE) {
            std::thread::yield_now();
        }
    }
}

impl Sample {
    pub fn frames(&self) -> impl Iterator<Item = (Activation<'_>, Mode)> {
        // SAFETY: a sample is lent only while no class can be unloaded, and none has been since it was taken.
        let method = |frame: &SampledFrame| unsafe { frame.method.get(self) };
        self.frames.iter().map(move |it| (Activation::new(method(it), it.bci.into()), it.mode))
    }

    pub fn virtual_thread(&self, thread: &Thread) -> Option<Object> {
        // SAFETY: as above, and no object has moved.
        unsafe { Object::from_raw(thread, heap::RawObject(self.virtual_thread)) }
    }
}
