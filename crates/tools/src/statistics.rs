//! What management beans count: classes, threads, and the most that the heap has held.

use locks::{Mutex, rank};
use mutator::Thread;
use runtime::events::{Event, EventKind, Listener};

#[derive(Default)]
pub struct Statistics(Mutex<rank::Leaf, Counts>);

/// Threads are platform threads that have a `java.lang.Thread`.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub classes_defined: u64,
    pub classes_unloaded: u64,
    pub threads_started: u64,
    pub live_threads: u32,
    pub peak_threads: u32,
    pub allocated_by_ended_threads: u64,
    /// The most that was in use at the start of a collection.
    pub peak_heap_bytes: usize,
}

impl Statistics {
    pub fn counts(&self) -> Counts {
        *self.0.lock()
    }

    pub fn reset_peak_threads(&self) {
        let mut counts = self.0.lock();
        counts.peak_threads = counts.live_threads;
    }

    pub fn reset_peak_heap_bytes(&self) {
        self.0.lock().peak_heap_bytes = 0;
    }
}

impl Listener for Statistics {
    fn kinds(&self) -> &[EventKind] {
        use runtime::events::EventKind::*;
        &[ClassLoaded, ClassUnloaded, ThreadStarted, ThreadEnded, CollectionEnded]
    }

    fn hear(&self, _: &Thread, event: Event) {
        let mut counts = self.0.lock();
        match event {
            Event::ClassLoaded { .. } => counts.classes_defined += 1,
            Event::ClassUnloaded { .. } => counts.classes_unloaded += 1,
            Event::ThreadStarted { .. } => {
                counts.threads_started += 1;
                counts.live_threads += 1;
                counts.peak_threads = counts.peak_threads.max(counts.live_threads);
            }
            Event::ThreadEnded { allocated_bytes, .. } => {
                counts.live_threads = counts.live_threads.saturating_sub(1);
                counts.allocated_by_ended_threads += allocated_bytes;
            }
            Event::CollectionEnded { outcome, .. } => {
                counts.peak_heap_bytes = counts.peak_heap_bytes.max(outcome.used_before)
            }
            _ => {}
        }
    }
}
