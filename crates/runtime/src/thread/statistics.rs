//! What is counted about threads, for management beans and thread dumps.

use std::cell::Cell;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Thread, ThreadStatus};

/// Of platform threads that have a `java.lang.Thread`.
#[derive(Clone, Copy)]
pub struct ThreadCounts {
    pub started: u64,
    pub live: u32,
    pub peak: u32,
    /// By the threads that have ended.
    pub allocated_bytes: u64,
}

static COUNTS: Mutex<ThreadCounts> = Mutex::new(ThreadCounts { started: 0, live: 0, peak: 0, allocated_bytes: 0 });

pub fn thread_counts() -> ThreadCounts {
    *COUNTS.lock()
}

pub fn reset_peak_count() {
    let mut counts = COUNTS.lock();
    counts.peak = counts.live;
}

pub(super) fn count_start() {
    let mut counts = COUNTS.lock();
    counts.started += 1;
    counts.live += 1;
    counts.peak = counts.peak.max(counts.live);
}

pub(super) fn count_end(thread: &Thread) {
    let mut counts = COUNTS.lock();
    counts.live = counts.live.saturating_sub(1);
    counts.allocated_bytes += thread.head.allocated_bytes();
}

/// What one thread has used.
#[derive(Default)]
pub struct Usage {
    /// Zero until the thread runs.
    cpu_clock: Cell<libc::clockid_t>,
    /// How often it has queued for a monitor.
    pub blocked_count: Cell<u64>,
    /// How often it has waited, slept or parked.
    pub waited_count: Cell<u64>,
}

impl Usage {
    /// Called by the thread itself.
    pub(super) fn start(&self) {
        // SAFETY: the call writes only the clock's id.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), self.cpu_clock.as_ptr()) };
        self.blocked_count.set(0);
        self.waited_count.set(0);
    }

    pub(super) fn count_wait(&self, status: ThreadStatus) {
        let count = if status == ThreadStatus::Blocked { &self.blocked_count } else { &self.waited_count };
        count.set(count.get() + 1);
    }

    pub fn cpu_time(&self, only_user_mode: bool) -> Duration {
        if self.cpu_clock.get() == 0 {
            return Duration::ZERO;
        }
        // Linux has the kind of a thread's clock in the low bits of its id: 1 is time in user mode.
        let clock = if only_user_mode { self.cpu_clock.get() & !3 | 1 } else { self.cpu_clock.get() };
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only `time`.
        unsafe { libc::clock_gettime(clock, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}
