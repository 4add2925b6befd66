//! The subjects that can be logged, and their lines.

use heap::{CollectionKind, CycleStep};
use mutator::Thread;
use runtime::events::{Event, EventKind, Listener};

use super::Log;

#[derive(Default)]
pub struct Logs {
    pub loading: Log,
    pub unloading: Log,
    pub collection: Log,
}

impl Listener for Logs {
    fn kinds(&self) -> &[EventKind] {
        &[EventKind::ClassLoaded, EventKind::ClassUnloaded, EventKind::CollectionEnded]
    }

    fn hear(&self, _: &Thread, event: Event) {
        match event {
            Event::ClassLoaded { class, source } => {
                self.loading
                    .write("class,load", format_args!("{class} source: {}", source.unwrap_or("__JVM_DefineClass__")));
            }
            Event::ClassUnloaded { class } => {
                self.unloading.write("class,unload", format_args!("unloading class {class}"))
            }
            Event::CollectionEnded { number, cause, outcome } if self.collection.is_on() => {
                self.write_collection(number, cause, outcome)
            }
            _ => {}
        }
    }
}

impl Logs {
    fn write_collection(&self, number: u64, cause: &str, outcome: &heap::Outcome) {
        if outcome.workers > 1 {
            self.collection.write("gc", format_args!("GC({number}) Using {} workers", outcome.workers));
        }
        self.collection.write(
            "gc",
            format_args!(
                "GC({number}) Pause {} ({cause}) {}M->{}M({}M) {:.3}ms",
                match (outcome.kind, outcome.step) {
                    (CollectionKind::Full, _) => "Full",
                    (_, None) => "Young",
                    (_, Some(CycleStep::Start)) => "Young (Concurrent Start)",
                    (_, Some(CycleStep::Attempt)) => "Young (Remark Attempt)",
                    (_, Some(CycleStep::Finish)) => "Young (Remark)",
                    (_, Some(CycleStep::Mixed)) => "Young (Mixed)",
                },
                outcome.used_before >> 20,
                outcome.used_after >> 20,
                mutator::heap().statistics().committed_bytes >> 20,
                outcome.pause.as_secs_f64() * 1e3,
            ),
        );
    }
}
