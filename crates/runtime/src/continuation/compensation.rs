//! An extra carrier for as long as a pinned virtual thread waits for a monitor or an initializer.
//!
//! The thread that it waits for may be suspended, and need a carrier while all are pinned. This is `ForkJoinPool`'s
//! compensation for managed blocking, but it begins only once a wait has grown long, so short ones start no threads.
//! The pool counts a carrier that has parked while pinned as active, so the request is repeated while the pool is stalled.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Pinned, VirtualThread, change_pins, pinned};
use crate::known::KnownMethod;
use crate::{Object, Result, Thread, Value, arguments};

crate::known_classes! {
    carrier = "jdk/internal/misc/CarrierThread" {}
    worker = "java/util/concurrent/ForkJoinWorkerThread" {
        field POOL = "pool";
    }
    pool = "java/util/concurrent/ForkJoinPool" {
        method BEGIN = "beginCompensatedBlock" "()J";
        method RUNNING = "getRunningThreadCount" "()I";
        method SUBMISSIONS = "getQueuedSubmissionCount" "()I";
        method TASKS = "getQueuedTaskCount" "()J";
        method END = "endCompensatedBlock" "(J)V";
    }
}

const PATIENCE: Duration = Duration::from_millis(500);
/// While others are compensated, since each new carrier may be pinned at once by the next thread in line.
const SHORT_PATIENCE: Duration = Duration::from_millis(10);
/// Time for a new carrier to start and show that it runs.
const RETRY_PATIENCE: Duration = Duration::from_millis(100);

static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Lasts for one wait. Beginning and dropping it may run Java code, so the thread is in no monitor's queue then.
pub(crate) struct Compensation<'a> {
    thread: &'a Thread,
    deadline: Option<Instant>,
    /// The pool, and what it wants back at the end for each request.
    begun: Option<(Object, Vec<i64>)>,
}

impl<'a> Compensation<'a> {
    /// Does nothing for a platform thread, or in a critical section, which may be the scheduler's own code.
    pub fn new(thread: &'a Thread) -> Self {
        let applies =
            VirtualThread::current(thread).is_some() && !matches!(pinned(thread), Some(Pinned::CriticalSection));
        let patience = || if UNDER_WAY.load(Relaxed) == 0 { PATIENCE } else { SHORT_PATIENCE };
        Self { thread, deadline: applies.then(|| Instant::now() + patience()), begun: None }
    }

    /// When to stop waiting and call [`Self::begin_if_due`].
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn begin_if_due(&mut self) {
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_none() {
            return;
        }
        let carrier = self.thread.carrier_object().filter(|it| carrier::CLASS.is_instance(it));
        let Some(pool) = carrier.and_then(|it| it.reference(&worker::POOL)) else { return };
        let ask = |method: &KnownMethod| self.in_critical_section(|| method.call(self.thread, arguments![&pool]));
        let count = |method| match ask(method) {
            Ok(Value::Int(count)) => count.into(),
            Ok(Value::Long(count)) => count,
            _ => 0,
        };
        let is_stalled = || count(&pool::SUBMISSIONS) + count(&pool::TASKS) > 0 && count(&pool::RUNNING) <= 1;
        let mut patience = PATIENCE;
        if (self.begun.is_none() || is_stalled())
            && let Ok(Value::Long(token)) = ask(&pool::BEGIN)
        {
            UNDER_WAY.fetch_add(1, Relaxed);
            self.begun.get_or_insert((pool, Vec::new())).1.push(token);
            patience = RETRY_PATIENCE;
        }
        self.deadline = Some(Instant::now() + patience);
    }

    fn in_critical_section(&self, call: impl FnOnce() -> Result<Value>) -> Result<Value> {
        change_pins(self.thread, 1)?;
        let outcome = call();
        change_pins(self.thread, -1).and(outcome)
    }
}

impl Drop for Compensation<'_> {
    fn drop(&mut self) {
        let Some((pool, tokens)) = self.begun.take() else { return };
        UNDER_WAY.fetch_sub(tokens.len(), Relaxed);
        for token in tokens {
            // The wait itself has succeeded, and cannot throw.
            _ = self.in_critical_section(|| pool::END.call(self.thread, arguments![&pool, token]));
        }
    }
}
