//! What one thread has used, for management beans and thread dumps.

use std::cell::Cell;
use std::time::Duration;

#[derive(Default)]
pub struct Usage {
    /// `None` until the thread runs.
    cpu_clock: Cell<Option<os::clock::ThreadClock>>,
    /// How often it has queued for a monitor.
    pub blocked_count: Cell<u64>,
    /// How often it has waited, slept or parked.
    pub waited_count: Cell<u64>,
}

impl Usage {
    /// Called by the thread itself.
    pub(super) fn start(&self) {
        self.cpu_clock.set(Some(os::clock::ThreadClock::current()));
        self.blocked_count.set(0);
        self.waited_count.set(0);
    }

    pub fn cpu_time(&self, only_user_mode: bool) -> Duration {
        self.cpu_clock.get().map_or(Duration::ZERO, |clock| clock.cpu_time(only_user_mode))
    }
}
