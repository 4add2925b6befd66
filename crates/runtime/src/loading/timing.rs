//! The time that threads have spent loading, verifying and initializing classes, for management beans.
//!
//! A phase that begins within one of its own kind, as when an initializer initializes another class, is counted once.
//! No virtual thread leaves its carrier within a phase, since frames of Rust pin it.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub enum Phase {
    Loading,
    Verifying,
    Initializing,
}

static NANOSECONDS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];

thread_local! {
    static IS_WITHIN: [Cell<bool>; 3] = const { [const { Cell::new(false) }; 3] };
}

impl Phase {
    /// Of all threads together.
    pub fn total_time(self) -> Duration {
        Duration::from_nanos(NANOSECONDS[self as usize].load(Relaxed))
    }

    /// The phase lasts until the result is dropped.
    pub(super) fn begin(self) -> Option<Timer> {
        (!IS_WITHIN.with(|within| within[self as usize].replace(true))).then(|| Timer(self, Instant::now()))
    }
}

pub(super) struct Timer(Phase, Instant);

impl Drop for Timer {
    fn drop(&mut self) {
        let &mut Self(phase, since) = self;
        NANOSECONDS[phase as usize].fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
        IS_WITHIN.with(|within| within[phase as usize].set(false));
    }
}
