//! The thread that does the collector's work beside the program. It starts with the first concurrent cycle.
//!
//! It is in the running state while it works, and polls like any other. So nothing moves and no class is unloaded beneath it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use heap::{Errand, Request};
use locks::{Condvar, Mutex, rank};
use mutator::{SafeThread, Thread, heap};

use super::{collect, count, populate, state};

#[derive(Default)]
pub(super) struct Background {
    is_started: AtomicBool,
    lock: Mutex<rank::Leaf, ()>,
    collected: Condvar,
}

/// After a collection. If the thread cannot be started, pauses do its work, and the next call tries again.
pub(super) fn wake() {
    let Background { is_started, lock, collected } = &state().background;
    if !is_started.swap(true, Relaxed) {
        is_started.store(std::thread::Builder::new().name("Marker".into()).spawn(serve).is_ok(), Relaxed);
    }
    let _held = lock.lock();
    collected.notify_all();
}

/// Waits until there have been more than `seen` collections, once a cycle has started. Says whether the deadline came first.
pub(super) fn wait_for_collection(seen: u64, deadline: Option<Instant>) -> bool {
    let Background { lock, collected, .. } = &state().background;
    collected.wait_while_until(&mut lock.lock(), |()| count() == seen, deadline)
}

fn serve() {
    let thread = SafeThread::attach();
    loop {
        let (seen, next_pause) = thread.run(catch_up);
        if wait_for_collection(seen, next_pause) {
            thread.run(|thread| {
                if let Some(mut world) = thread.stop_the_world_unless(|| count() != seen) {
                    collect(&mut world, Request::YOUNG, "Concurrent Cycle");
                }
            });
        }
    }
}

/// Answers the number of collections so far, and when the cycle wants another.
fn catch_up(thread: &mut Thread) -> (u64, Option<Instant>) {
    let should_poll = thread.poll_watcher();
    loop {
        populate(thread);
        // SAFETY: the thread is running, and polls only afterwards.
        match unsafe { heap().work_concurrently(&should_poll) } {
            Errand::Yield => thread.poll(),
            Errand::PauseAt(time) => return (count(), Some(time)),
            Errand::Rest => return (count(), None),
        }
    }
}
