//! Delivers the report of `-XX:+ExplainValues` when the VM ends.

use std::io::Write;

use explain::Format;
use runtime::{Thread, explanation, vm};

use crate::library::jdk;

/// A report that cannot be written to its file is printed, so the run is not lost.
pub fn deliver(thread: &Thread) {
    if !vm().config.jit.explains_values {
        return;
    }
    let report = explanation::report(thread);
    if let Some((path, format)) = &jdk().options.explanation_file {
        match std::fs::write(path, report.render(*format)) {
            Ok(()) => return,
            Err(error) => runtime::errln!("Could not write the explanation of values to {}: {error}", path.display()),
        }
    }
    // The reader of a pipe may have left.
    _ = std::io::stdout().write_all(report.render(Format::Text).as_bytes());
}
