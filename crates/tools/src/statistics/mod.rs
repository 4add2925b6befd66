//! What management beans count: classes, threads, and the use of memory.

mod memory;
mod pools;
mod sensor;

use locks::{Mutex, rank};
pub use memory::{Collection, Memory, Notice};
use mutator::Thread;
pub use pools::{Manager, Pool, Usage, Usages};
use runtime::events::{Event, EventKind, Listener};
pub use sensor::{Report, Threshold};

#[derive(Default)]
pub struct Statistics {
    counts: Mutex<rank::Leaf, Counts>,
    pub memory: Memory,
}

/// Threads are platform threads that have a `java.lang.Thread`.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub classes_defined: u64,
    pub classes_unloaded: u64,
    /// Those of the unloaded classes that had been initialized.
    pub initialized_classes_unloaded: u64,
    pub threads_started: u64,
    pub live_threads: u32,
    pub peak_threads: u32,
    pub allocated_by_ended_threads: u64,
}

impl Statistics {
    pub fn counts(&self) -> Counts {
        *self.counts.lock()
    }

    pub fn reset_peak_threads(&self) {
        let mut counts = self.counts.lock();
        counts.peak_threads = counts.live_threads;
    }
}

impl Listener for Statistics {
    fn kinds(&self) -> &[EventKind] {
        use runtime::events::EventKind::*;
        &[ClassLoaded, ClassUnloaded, ThreadStarted, ThreadEnded, CollectionStarted, CollectionEnded, MethodCompiled]
    }

    fn hear(&self, _: &Thread, event: Event) {
        match event {
            Event::ClassLoaded { .. } => {
                self.counts.lock().classes_defined += 1;
                self.memory.check_threshold(Pool::Metaspace);
            }
            Event::ClassUnloaded { class } => {
                let mut counts = self.counts.lock();
                counts.classes_unloaded += 1;
                counts.initialized_classes_unloaded += u64::from(class.is_initialized());
            }
            Event::ThreadStarted { .. } => {
                let mut counts = self.counts.lock();
                counts.threads_started += 1;
                counts.live_threads += 1;
                counts.peak_threads = counts.peak_threads.max(counts.live_threads);
            }
            Event::ThreadEnded { allocated_bytes, .. } => {
                let mut counts = self.counts.lock();
                counts.live_threads = counts.live_threads.saturating_sub(1);
                counts.allocated_by_ended_threads += allocated_bytes;
            }
            Event::CollectionStarted { .. } => self.memory.collection_started(),
            Event::CollectionEnded { cause, outcome, .. } => self.memory.collection_ended(cause, outcome),
            Event::MethodCompiled { .. } => self.memory.check_threshold(Pool::CodeCache),
            _ => {}
        }
    }
}
