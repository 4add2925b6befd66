//! A pool of GC worker threads.
//!
//! The number of workers adapts to each job. A job starts on the collecting thread alone. A worker that has run for a
//! while and has work to spare wakes one more *helper*, so their number doubles for as long as that pays, and a short
//! job stays on one thread. Helper threads are made on first use. A job does not wait for helpers that have not
//! arrived.
//!
//! Helpers arrive and leave under one lock, which orders what they do with what comes before and after the job.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use os::clock::ThreadClock;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::HeapConfig;

/// How long a worker goes on before it calls another. Waking one takes about a tenth of this.
const TIME_BEFORE_HELP: Duration = Duration::from_micros(500);
const STACK_BYTES: usize = 256 << 10;

type Job<'a> = &'a (dyn Fn() + Sync);
/// Says when a job should break off. Every worker asks often.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

pub struct Workers {
    limit: usize,
    is_eager: bool,
    pool: Arc<Pool>,
}

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    called: Condvar,
    /// A helper has arrived or left.
    moved: Condvar,
}

#[derive(Default)]
struct State {
    job: Option<Job<'static>>,
    threads: usize,
    /// Of each helper that has begun to run.
    clocks: Vec<ThreadClock>,
    /// The helpers that were called to this job, those that came, and those that are still at it.
    called: usize,
    arrived: usize,
    working: usize,
    most_arrived: usize,
    is_closed: bool,
}

impl Workers {
    /// `limit` counts the thread that leads a job.
    pub fn new(limit: Option<NonZeroUsize>, config: &HeapConfig) -> Self {
        Self { limit: limit.map_or(1, NonZeroUsize::get), is_eager: config.eager_workers, pool: Arc::default() }
    }

    pub fn is_eager(&self) -> bool {
        self.is_eager
    }

    pub fn can_help(&self) -> bool {
        self.limit() > 1
    }

    /// The most threads that have been at one job since the last call.
    pub fn take_most_workers(&self) -> usize {
        1 + std::mem::take(&mut self.pool.state.lock().most_arrived)
    }

    pub fn cpu_times(&self) -> Vec<Duration> {
        self.pool.state.lock().clocks.iter().map(|clock| clock.cpu_time(false)).collect()
    }

    pub fn start_timer(&self) -> WorkTimer<'_> {
        WorkTimer { workers: self, since: Instant::now() }
    }

    /// Runs `lead` on this thread, and `help` on each helper that is called meanwhile.
    pub fn run(&self, help: Job, lead: impl FnOnce()) {
        // SAFETY: only the lifetime changes. `_open` takes the job back, and waits for those that have it.
        self.pool.state.lock().job = Some(unsafe { std::mem::transmute::<Job, Job<'static>>(help) });
        let _open = OpenJob(&self.pool);
        let _fatal = AbortOnPanic;
        lead();
    }

    /// Does `task` for each item. They are begun in order, so a task may wait for an earlier one. Each worker has
    /// its own `S`.
    pub fn for_each<T: Sync, S: Default>(&self, items: &[T], task: impl Fn(&mut S, &T) + Sync) {
        self.for_each_until(items, &|| false, task);
    }

    /// As [`Self::for_each`], but begins no more items once told to stop. Answers how many are done.
    pub fn for_each_until<T: Sync, S: Default>(
        &self,
        items: &[T],
        stop: Stop,
        task: impl Fn(&mut S, &T) + Sync,
    ) -> usize {
        let next = AtomicUsize::new(0);
        let work = || {
            let (mut timer, mut scratch) = (self.start_timer(), S::default());
            while !stop()
                && let Some(item) = items.get(next.fetch_add(1, Relaxed))
            {
                if timer.is_long() && next.load(Relaxed) < items.len() {
                    timer.call_helper();
                }
                task(&mut scratch, item);
            }
        };
        self.run(&work, work);
        next.into_inner().min(items.len())
    }

    /// As [`Self::for_each`], for a task that uses its item up.
    pub fn consume<T: Send>(&self, items: Vec<T>, task: impl Fn(T) + Sync) {
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        self.for_each(&items, |(), item| task(item.lock().take().expect("each item has one turn")));
    }

    pub fn limit(&self) -> usize {
        self.limit
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.pool.state.lock().is_closed = true;
        self.pool.called.notify_all();
    }
}

/// The time since a worker began, or last called a helper.
pub struct WorkTimer<'a> {
    workers: &'a Workers,
    since: Instant,
}

impl WorkTimer<'_> {
    pub fn is_long(&self) -> bool {
        self.workers.is_eager || self.since.elapsed() >= TIME_BEFORE_HELP
    }

    /// Calls one more helper to the running job, if there is one to be had.
    pub fn call_helper(&mut self) {
        self.since = Instant::now();
        let (pool, limit) = (&self.workers.pool, self.workers.limit());
        let mut state = pool.state.lock();
        if state.job.is_none() || state.called + 1 >= limit {
            return;
        }
        if state.called == state.threads {
            let pool = Arc::clone(pool);
            let builder = std::thread::Builder::new().name("Collector".into()).stack_size(STACK_BYTES);
            if builder.spawn(move || pool.serve()).is_err() {
                return;
            }
            state.threads += 1;
        }
        state.called += 1;
        pool.called.notify_one();
        if self.workers.is_eager {
            pool.moved.wait_while(&mut state, |state| state.arrived < state.called);
        }
    }
}

impl Pool {
    fn serve(&self) {
        let _fatal = AbortOnPanic;
        let mut state = self.state.lock();
        state.clocks.push(ThreadClock::current());
        while !state.is_closed {
            let Some(job) = state.job.filter(|_| state.arrived < state.called) else {
                self.called.wait(&mut state);
                continue;
            };
            state.arrived += 1;
            state.working += 1;
            self.moved.notify_all();
            MutexGuard::unlocked(&mut state, job);
            state.working -= 1;
            self.moved.notify_all();
        }
    }
}

struct OpenJob<'a>(&'a Pool);

impl Drop for OpenJob<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.most_arrived = state.most_arrived.max(state.arrived);
        (state.job, state.called, state.arrived) = (None, 0, 0);
        self.0.moved.notify_all();
        self.0.moved.wait_while(&mut state, |state| state.working > 0);
    }
}

/// Aborts on a panic, since the other workers would wait for ever for one that unwinds.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}
