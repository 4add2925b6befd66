//! The VM's half of the flight recorder. The other half is the library's module `jdk.jfr`, which owns recordings and
//! their settings, and calls the [`natives`]. `docs/recorder.md` is the overview.
//!
//! Nothing here runs, and no thread or listener exists, until the library or an option asks for it. Only the classes of
//! events are [amended](event_classes) before that.

mod classes;
mod destinations;
mod emission;
mod event_classes;
mod interruption;
mod java_events;
mod listener;
mod log;
mod machine;
mod method_tracing;
mod natives;
mod output;
mod periodic;
mod retransformation;
mod sampler;
pub mod startup;
mod state;
mod string_pool;
mod threads;
mod traces;

pub use event_classes::note_initializing;
use mutator::{Result, Thread};
pub use natives::find_native;
pub use output::end;
use runtime::loading::NewClass;
pub use startup::start;

/// The recorder's changes to a class file that is about to be defined, or to become a new version of its class.
pub fn amend(thread: &mut Thread, class: &NewClass) -> Result<Option<Vec<u8>>> {
    let mut changed = event_classes::extend(class).or_else(|| destinations::redirect(class));
    if let Some(original) = retransformation::original_of(class) {
        for change in [event_classes::instrument, method_tracing::instrument] {
            changed = change(thread, original, changed.as_deref().unwrap_or(class.bytes))?.or(changed);
        }
    }
    Ok(changed)
}
