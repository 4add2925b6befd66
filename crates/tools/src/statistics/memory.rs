//! The history of the pools: their peaks, the last collections, and the notices that wait for the library's listeners.
//!
//! Usage falls only in a collection, so a reading at the start of each catches every peak. A pause counts as one
//! collection, which is a full one if any of its steps was.

use std::collections::VecDeque;
use std::time::Duration;

use heap::{CycleStep, Outcome};
use locks::{Condvar, Mutex, rank};

use super::pools::{Manager, Pool, Usage, Usages};
use super::sensor::{Report, Sensor, Threshold};

/// If listeners fall this far behind, the oldest notices of collections are dropped.
const MOST_UNREPORTED: usize = 10_000;

const THRESHOLDS: [Threshold; 2] = [Threshold::Usage, Threshold::CollectionUsage];

/// A `GcInfo`. Its times are from the start of the VM.
#[derive(Clone)]
pub struct Collection {
    pub collector: Manager,
    /// Each collector numbers its own, from one.
    pub number: u64,
    pub cause: String,
    pub start: Duration,
    pub end: Duration,
    pub before: Usages,
    pub after: Usages,
    pub workers: usize,
}

pub enum Notice {
    Collection(Box<Collection>),
    Sensor(Pool, Threshold, Report),
}

#[derive(Default)]
pub struct Memory {
    state: Mutex<rank::Leaf, State>,
    noticed: Condvar,
}

#[derive(Default)]
struct State {
    pools: [PoolHistory; Pool::ALL.len()],
    collectors: [CollectorHistory; Manager::ALL.len()],
    /// When the collection under way began, and the usage then.
    begun: (Duration, Usages),
    unreported: VecDeque<Box<Collection>>,
}

#[derive(Default)]
struct PoolHistory {
    peak: Usage,
    after_collection: Option<Usage>,
    /// By [`Threshold`].
    sensors: [Sensor; 2],
}

#[derive(Default)]
struct CollectorHistory {
    count: u64,
    time: Duration,
    last: Option<Collection>,
    has_listeners: bool,
}

impl PoolHistory {
    fn observe(&mut self, usage: Usage) {
        let (used, committed) = (usage.used.max(self.peak.used), usage.committed.max(self.peak.committed));
        self.peak = Usage { used, committed, ..usage };
        self.sensors[Threshold::Usage as usize].observe(Threshold::Usage, usage);
    }
}

impl State {
    fn observe(&mut self, usages: Usages) {
        self.pools.iter_mut().zip(usages).for_each(|(pool, usage)| pool.observe(usage));
    }

    fn has_notice(&self) -> bool {
        !self.unreported.is_empty() || self.pools.iter().flat_map(|pool| &pool.sensors).any(Sensor::has_report)
    }
}

/// The caller of each method is a running thread, so no collection comes between a reading and its use.
impl Memory {
    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        if state.has_notice() {
            self.noticed.notify_one();
        }
        result
    }

    pub(super) fn collection_started(&self) {
        let usages = Usage::of_pools();
        self.change(|state| {
            state.begun = (runtime::started().elapsed(), usages);
            state.observe(usages);
        });
    }

    pub(super) fn collection_ended(&self, cause: &str, outcome: &Outcome) {
        let (after, collector) = (Usage::of_pools(), Manager::of(outcome.kind));
        self.change(|state| {
            state.observe(after);
            // A concurrent cycle collects the old generation in young pauses.
            let has_collected_old = outcome.has_marked_all() || outcome.step == Some(CycleStep::Mixed);
            for &pool in if has_collected_old { Manager::Full } else { collector }.pools() {
                let (history, usage) = (&mut state.pools[pool as usize], after[pool as usize]);
                history.after_collection = Some(usage);
                history.sensors[Threshold::CollectionUsage as usize].observe(Threshold::CollectionUsage, usage);
            }
            let (history, (start, before)) = (&mut state.collectors[collector as usize], state.begun);
            history.count += 1;
            history.time += outcome.pause;
            let (number, cause, end, workers) = (history.count, cause.into(), start + outcome.pause, outcome.workers);
            let last = history.last.insert(Collection { collector, number, cause, start, end, before, after, workers });
            if history.has_listeners {
                if state.unreported.len() == MOST_UNREPORTED {
                    state.unreported.pop_front();
                }
                state.unreported.push_back(Box::new(last.clone()));
            }
        });
    }

    /// For a pool that has grown outside a collection.
    pub(super) fn check_threshold(&self, pool: Pool) {
        let is_watched = self.state.lock().pools[pool as usize].sensors[Threshold::Usage as usize].bytes > 0;
        if is_watched {
            self.peak_usage(pool);
        }
    }

    pub fn peak_usage(&self, pool: Pool) -> Usage {
        let usage = pool.usage();
        self.change(|state| {
            state.pools[pool as usize].observe(usage);
            state.pools[pool as usize].peak
        })
    }

    pub fn reset_peak_usage(&self, pool: Pool) {
        let usage = pool.usage();
        self.state.lock().pools[pool as usize].peak = usage;
    }

    /// After the last collection of the pool. It is empty before the first, and `None` for a pool outside the heap.
    pub fn collection_usage(&self, pool: Pool) -> Option<Usage> {
        let last = self.state.lock().pools[pool as usize].after_collection;
        pool.is_heap().then(|| last.unwrap_or_else(|| Usage { used: 0, committed: 0, ..pool.usage() }))
    }

    /// Zero turns it off. A usage threshold that is exceeded already is crossed at once.
    pub fn set_threshold(&self, pool: Pool, kind: Threshold, bytes: usize) {
        let usage = pool.usage();
        self.change(|state| {
            state.pools[pool as usize].sensors[kind as usize].bytes = bytes;
            state.pools[pool as usize].observe(usage);
        });
    }

    /// The number of the collector's collections, and the length of their pauses.
    pub fn totals(&self, collector: Manager) -> (u64, Duration) {
        let history = &self.state.lock().collectors[collector as usize];
        (history.count, history.time)
    }

    pub fn last_collection(&self, collector: Manager) -> Option<Collection> {
        self.state.lock().collectors[collector as usize].last.clone()
    }

    pub fn set_has_listeners(&self, collector: Manager, has_listeners: bool) {
        self.state.lock().collectors[collector as usize].has_listeners = has_listeners;
    }

    /// Blocks until there are notices, and takes those of all sensors and of one collection. The thread is safe.
    pub fn await_notices(&self) -> Vec<Notice> {
        let mut state = self.state.lock();
        self.noticed.wait_while(&mut state, |state| !state.has_notice());
        let mut notices = Vec::new();
        for (pool, history) in Pool::ALL.into_iter().zip(&mut state.pools) {
            let sensors = THRESHOLDS.into_iter().zip(&mut history.sensors);
            notices
                .extend(sensors.filter_map(|(kind, sensor)| Some(Notice::Sensor(pool, kind, sensor.take_report()?))));
        }
        notices.extend(state.unreported.pop_front().map(Notice::Collection));
        notices
    }
}
