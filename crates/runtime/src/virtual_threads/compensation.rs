//! An extra carrier for as long as a pinned virtual thread waits for a monitor or an initializer.
//!
//! The thread that it waits for may be suspended, and need a carrier while all of them are pinned. The cure is
//! `ForkJoinPool`'s compensation for managed blocking. Here it begins only once a wait has grown long, so short waits
//! start no threads. The pool counts a carrier that has parked while pinned as active, so the request is repeated while
//! the pool is stalled.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use mutator::Thread;

use super::{Pinned, VirtualThread, pinned, state};

const PATIENCE: Duration = Duration::from_millis(500);

/// The delay while other waits are being compensated, since the next thread in line may pin each new carrier at once.
const SHORT_PATIENCE: Duration = Duration::from_millis(10);

/// Time for a new carrier to start and show that it runs.
const RETRY_PATIENCE: Duration = Duration::from_millis(100);

/// The scheduler of the current carrier. Its methods run Java code.
pub(crate) trait Scheduler: Sync {
    /// Whether the carrier belongs to a scheduler that can add others.
    fn can_compensate(&self, thread: &Thread) -> bool;

    /// Whether tasks wait while no other carrier runs.
    fn is_stalled(&self, thread: &mut Thread) -> bool;

    /// Returns the token to pass to [`Self::end_compensation`].
    fn begin_compensation(&self, thread: &mut Thread) -> Option<i64>;

    fn end_compensation(&self, thread: &mut Thread, token: i64);
}

/// Lasts for one wait. Beginning and ending it may run Java code, so the thread is in no monitor's queue then.
pub(crate) struct Compensation {
    deadline: Option<Instant>,
    tokens: Vec<i64>,
}

impl Compensation {
    /// Does nothing for a platform thread, or in a critical section, which may be the scheduler's own code.
    pub fn new(thread: &Thread) -> Self {
        let applies =
            VirtualThread::current(thread).is_some() && !matches!(pinned(thread), Some(Pinned::CriticalSection));
        let patience = || if state().compensations.load(Relaxed) == 0 { PATIENCE } else { SHORT_PATIENCE };
        Self { deadline: applies.then(|| Instant::now() + patience()), tokens: Vec::new() }
    }

    /// When to stop waiting and call [`Self::begin_if_due`].
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn begin_if_due(&mut self, thread: &mut Thread) {
        let scheduler = state().scheduler;
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_none() || !scheduler.can_compensate(thread)
        {
            return;
        }
        let is_needed = self.tokens.is_empty() || scheduler.is_stalled(thread);
        let token = is_needed.then(|| scheduler.begin_compensation(thread)).flatten();
        state().compensations.fetch_add(token.iter().len(), Relaxed);
        self.tokens.extend(token);
        self.deadline = Some(Instant::now() + if token.is_some() { RETRY_PATIENCE } else { PATIENCE });
    }

    pub fn end(self, thread: &mut Thread) {
        for token in self.tokens {
            state().compensations.fetch_sub(1, Relaxed);
            state().scheduler.end_compensation(thread, token);
        }
    }
}
