//! What threads have used, and how long they have been held up, for management beans and thread dumps.
//!
//! Any thread may read another's usage without stopping it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use locks::{Mutex, rank};
use os::clock::ThreadClock;

use super::Peer;

static TIMES_STALLS: AtomicBool = AtomicBool::new(false);

/// Whether the time that threads are stalled is measured. That costs readings of the clock, so it starts out off.
pub fn times_stalls() -> bool {
    TIMES_STALLS.load(Relaxed)
}

pub fn set_times_stalls(is_on: bool) {
    TIMES_STALLS.store(is_on, Relaxed);
}

/// Why a thread is not running.
#[derive(Clone, Copy)]
pub enum Stall {
    /// It is in the queue of a monitor.
    Blocked,
    /// It waits, sleeps or is parked.
    Waiting,
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Usage {
    pub blocked_count: Count,
    pub waited_count: Count,
    /// Whether [`Clocks::stall`] is present, which saves taking the lock.
    is_timing: AtomicBool,
    clocks: Mutex<rank::Leaf, Clocks>,
}

#[derive(Default)]
struct Clocks {
    /// No thread's until the thread runs.
    cpu: ThreadClock,
    /// When the thread began to run.
    started: Option<Instant>,
    /// The time of the stalls that have ended, by their kind.
    stalled: [Duration; 2],
    stall: Option<(Stall, Instant)>,
}

impl Usage {
    /// Called by the thread itself.
    pub(super) fn start(&self) {
        *self.clocks.lock() =
            Clocks { cpu: ThreadClock::current(), started: Some(Instant::now()), ..Clocks::default() };
        [&self.blocked_count, &self.waited_count].iter().for_each(|count| count.0.store(0, Relaxed));
    }

    /// How long ago the thread began to run.
    pub fn age(&self) -> Duration {
        self.clocks.lock().started.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn cpu_time(&self, only_user_mode: bool) -> Duration {
        let clock = self.clocks.lock().cpu;
        clock.cpu_time(only_user_mode)
    }

    /// Ends the stall that the thread is in, if any, and begins the next. Called by the thread itself or, while it is in
    /// a wait set, by the one that notifies it.
    pub(crate) fn set_stall(&self, next: Option<Stall>) {
        if let Some(next) = next {
            let Count(count) = if matches!(next, Stall::Blocked) { &self.blocked_count } else { &self.waited_count };
            count.store(count.load(Relaxed) + 1, Relaxed);
        }
        let next = next.filter(|_| times_stalls());
        if next.is_some() || self.is_timing.load(Relaxed) {
            let (mut clocks, now) = (self.clocks.lock(), Instant::now());
            if let Some((stall, since)) = std::mem::replace(&mut clocks.stall, next.map(|next| (next, now))) {
                clocks.stalled[stall as usize] += now - since;
            }
            self.is_timing.store(next.is_some(), Relaxed);
        }
    }

    /// Includes the stall that the thread is in.
    pub fn stalled_time(&self, kind: Stall) -> Duration {
        let clocks = self.clocks.lock();
        let current = clocks.stall.filter(|&(stall, _)| stall as usize == kind as usize);
        clocks.stalled[kind as usize] + current.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    pub fn reset_stalled_times(&self) {
        let mut clocks = self.clocks.lock();
        clocks.stalled = Default::default();
        clocks.stall = clocks.stall.map(|(stall, _)| (stall, Instant::now()));
    }
}

impl Peer {
    /// If the thread has ended, this may be the usage of a later one.
    pub fn usage(self) -> &'static Usage {
        &self.0.usage
    }
}

/// The times that the world has been stopped.
#[derive(Clone, Copy)]
pub struct Safepoints {
    pub count: u64,
    /// From each request until the threads go on.
    pub time: Duration,
    /// The part of that in which they came to a stop.
    pub time_to_stop: Duration,
}

static SAFEPOINTS: Mutex<rank::Leaf, Safepoints> =
    Mutex::new(Safepoints { count: 0, time: Duration::ZERO, time_to_stop: Duration::ZERO });

pub fn safepoints() -> Safepoints {
    *SAFEPOINTS.lock()
}

/// Adds one stop of the world to the [`Safepoints`] when it is dropped.
pub(super) struct SafepointTimer {
    requested: Instant,
    time_to_stop: Duration,
}

impl SafepointTimer {
    pub fn start(stop_others: impl FnOnce()) -> Self {
        let requested = Instant::now();
        stop_others();
        Self { requested, time_to_stop: requested.elapsed() }
    }
}

impl Drop for SafepointTimer {
    fn drop(&mut self) {
        let mut totals = SAFEPOINTS.lock();
        totals.count += 1;
        totals.time += self.requested.elapsed();
        totals.time_to_stop += self.time_to_stop;
    }
}
