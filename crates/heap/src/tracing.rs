//! Parallel tracing with work sharing.
//!
//! Unlike with work stealing, each worker's stacks are private and cost no atomic operation. An idle worker sets a
//! flag, and the next one to finish a round of steps gives it half of its work. Tracing ends when nobody has any. Work
//! is handed over under a lock, so the receiver sees all that the giver wrote.
//!
//! Until it calls the first helper, the collecting thread runs a variant of the step that claims objects with plain stores.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::workers::{Stop, Workers};

/// The steps between two looks at the other workers.
const ROUND: usize = 256;
const EAGER_ROUND: usize = 2;
/// An idle worker spins first: spare work arrives within a round, which is shorter than sleeping and waking.
const SPINS_BEFORE_SLEEPING: usize = 1000;

/// One worker's part in a trace.
pub trait Tracer: Send {
    /// One step of work.
    type Item: Send;
    /// A source of many items.
    type Batch: Send;

    fn work(&mut self) -> &mut Work<Self::Item, Self::Batch>;

    /// Does at most `steps` items. Unless `SHARED`, no other worker is running.
    fn advance<const SHARED: bool>(&mut self, steps: usize);

    /// Turns a batch into items and smaller batches.
    fn unpack<const SHARED: bool>(&mut self, batch: Self::Batch);
}

pub struct Work<I, B> {
    pub items: Vec<I>,
    pub batches: Vec<B>,
}

impl<I, B> Default for Work<I, B> {
    fn default() -> Self {
        Self { items: Vec::new(), batches: Vec::new() }
    }
}

impl<I, B> Work<I, B> {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.batches.is_empty()
    }

    pub fn absorb(&mut self, mut other: Self) {
        if self.is_empty() {
            *self = other;
        } else {
            self.items.append(&mut other.items);
            self.batches.append(&mut other.batches);
        }
    }

    fn can_split(&self) -> bool {
        self.items.len() + self.batches.len() > 1
    }

    fn split(&mut self) -> Self {
        if self.batches.is_empty() {
            Self { items: every_other(&mut self.items), batches: Vec::new() }
        } else {
            Self { items: Vec::new(), batches: every_other(&mut self.batches) }
        }
    }
}

/// Takes alternate entries. Deeper ones tend to lead to more work, so the lower half of a stack would be nearly all of
/// it.
fn every_other<T>(stack: &mut Vec<T>) -> Vec<T> {
    let mut takes = false;
    let alternate = |_: &mut T| {
        takes = !takes;
        takes
    };
    stack.extract_if(.., alternate).collect()
}

/// Does the work of `leader`, and answers the helpers that took part. If told to stop, it leaves the rest with `leader`.
pub fn drain<T: Tracer>(leader: &mut T, workers: &Workers, stop: Stop, new_helper: impl Fn() -> T + Sync) -> Vec<T> {
    let mut timer = workers.start_timer();
    while !(leader.work().can_split() && timer.is_long() && workers.can_help()) {
        if stop() || !round::<T, false>(leader, workers) {
            return Vec::new();
        }
    }
    let (exchange, helpers) = (Exchange::new(), Mutex::new(Vec::new()));
    let help = || {
        if let Some(work) = exchange.take(false) {
            let mut helper = new_helper();
            *helper.work() = work;
            cooperate(&mut helper, workers, stop, &exchange);
            helpers.lock().push(helper);
        }
    };
    workers.run(&help, || {
        timer.call_helper();
        cooperate(leader, workers, stop, &exchange);
    });
    let mut helpers = helpers.into_inner();
    helpers.iter_mut().for_each(|helper| leader.work().absorb(std::mem::take(helper.work())));
    helpers
}

/// Says whether there was anything to do.
fn round<T: Tracer, const SHARED: bool>(tracer: &mut T, workers: &Workers) -> bool {
    if tracer.work().items.is_empty() {
        let Some(batch) = tracer.work().batches.pop() else { return false };
        tracer.unpack::<SHARED>(batch);
    }
    tracer.advance::<SHARED>(if workers.is_eager() { EAGER_ROUND } else { ROUND });
    true
}

fn cooperate<T: Tracer>(tracer: &mut T, workers: &Workers, stop: Stop, exchange: &Exchange<Work<T::Item, T::Batch>>) {
    loop {
        let mut timer = workers.start_timer();
        while !stop() && round::<T, true>(tracer, workers) {
            if !tracer.work().can_split() {
                continue;
            }
            if exchange.is_wanted.load(Relaxed) {
                exchange.give(tracer.work().split());
            } else if timer.is_long() {
                timer.call_helper();
            }
        }
        let Some(work) = exchange.take(true) else { return };
        tracer.work().absorb(work);
    }
}

/// The shared queue of offered work. The atomics mirror `state`, so that workers can poll without the lock.
struct Exchange<W> {
    state: Mutex<ExchangeState<W>>,
    changed: Condvar,
    changes: AtomicUsize,
    is_wanted: AtomicBool,
}

struct ExchangeState<W> {
    offers: Vec<W>,
    busy: usize,
    waiting: usize,
}

impl<W> Exchange<W> {
    /// Starts with the leader counted as busy.
    fn new() -> Self {
        let state = Mutex::new(ExchangeState { offers: Vec::new(), busy: 1, waiting: 0 });
        Self { state, changed: Condvar::new(), changes: AtomicUsize::new(0), is_wanted: AtomicBool::new(false) }
    }

    fn give(&self, work: W) {
        let mut state = self.state.lock();
        state.offers.push(work);
        self.publish_demand(&state);
        self.changes.fetch_add(1, Relaxed);
        self.changed.notify_one();
    }

    /// Waits for work. `None` is the end of the trace.
    fn take(&self, was_busy: bool) -> Option<W> {
        let mut state = self.state.lock();
        state.busy -= usize::from(was_busy);
        state.waiting += 1;
        while state.offers.is_empty() && state.busy > 0 {
            self.publish_demand(&state);
            let seen = self.changes.load(Relaxed);
            let is_unchanged = || self.changes.load(Relaxed) == seen;
            MutexGuard::unlocked(&mut state, || {
                (0..SPINS_BEFORE_SLEEPING).take_while(|_| is_unchanged()).for_each(|_| std::hint::spin_loop());
            });
            if is_unchanged() {
                self.changed.wait(&mut state);
            }
        }
        state.waiting -= 1;
        let work = state.offers.pop();
        self.publish_demand(&state);
        if work.is_some() {
            state.busy += 1;
        } else {
            self.changes.fetch_add(1, Relaxed);
            self.changed.notify_all();
        }
        work
    }

    fn publish_demand(&self, state: &ExchangeState<W>) {
        self.is_wanted.store(state.waiting > state.offers.len(), Relaxed);
    }
}
