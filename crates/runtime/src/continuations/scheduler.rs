//! Asks the default scheduler of virtual threads, a `ForkJoinPool`, for another carrier while a pinned thread waits.

use metadata::known::KnownMethod;
use metadata::known_classes;
use mutator::{Argument, Instances, Object, Thread, Value};

use crate::calls::CallingKnown;
use crate::virtual_threads::{Scheduler, change_pins};

known_classes! {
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

pub(crate) struct DefaultScheduler;

fn pool_of_carrier(thread: &Thread) -> Option<Object> {
    thread.carrier_object().filter(|it| carrier::CLASS.is_instance(it))?.reference(&worker::POOL)
}

/// Calls the pool with the thread pinned. The wait that this serves cannot throw, so an exception becomes `None`.
fn ask(thread: &mut Thread, method: &KnownMethod, token: Option<i64>) -> Option<i64> {
    let pool = pool_of_carrier(thread).filter(|_| change_pins(thread, 1))?;
    let arguments: Vec<_> = [Argument::from(&pool)].into_iter().chain(token.map(Argument::from)).collect();
    let outcome = method.call(thread, &arguments);
    change_pins(thread, -1);
    match outcome {
        Ok(Value::Int(answer)) => Some(answer.into()),
        Ok(Value::Long(answer)) => Some(answer),
        _ => None,
    }
}

impl Scheduler for DefaultScheduler {
    fn can_compensate(&self, thread: &Thread) -> bool {
        pool_of_carrier(thread).is_some()
    }

    fn is_stalled(&self, thread: &mut Thread) -> bool {
        let mut count = |method| ask(thread, method, None).unwrap_or(0);
        count(&pool::SUBMISSIONS) + count(&pool::TASKS) > 0 && count(&pool::RUNNING) <= 1
    }

    fn begin_compensation(&self, thread: &mut Thread) -> Option<i64> {
        ask(thread, &pool::BEGIN, None)
    }

    fn end_compensation(&self, thread: &mut Thread, token: i64) {
        ask(thread, &pool::END, Some(token));
    }
}
