//! Delivers the report of `-XX:+ExplainValues` when the VM ends.

use std::io::Write;

use explain::Format;
use mutator::Thread;

use crate::library::jdk;

/// A report that cannot be written to its file is printed, so the run is not lost.
pub fn deliver(thread: &mut Thread) {
    if !jit::config().explains_values {
        return;
    }
    let report = jit::explanation::report(thread);
    if let Some((path, format)) = &jdk().options.explanation_file {
        match std::fs::write(path, report.render(*format)) {
            Ok(()) => return,
            Err(error) => os::errln!("Could not write the explanation of values to {}: {error}", path.display()),
        }
    }
    // The reader of a pipe may have left.
    _ = std::io::stdout().write_all(report.render(Format::Text).as_bytes());
}
