//! `VM.explain_values`: the report of `-XX:+ExplainValues`, from a VM that goes on running.

use std::time::Duration;

use explain::Format;
use mutator::Thread;

use super::heap::save;
use super::syntax::{Type, argument, option, switch};
use super::{Call, Command, Outcome};

const LONGEST_WATCH: Duration = Duration::from_secs(3600);

pub(super) const COMMANDS: &[Command] = &[Command::new(
    "VM.explain_values",
    "Reports where values are flat, and why any are still put on the heap.",
    explain,
)
.impact("Low, but with -duration all hot methods are compiled again, twice.")
.with(&[
    argument("filename", Type::File, "The file to write, in place of printing").optional(),
    option("-format", Type::Text, "`text`, `json` or `html`. By default the file's extension decides"),
    option("-duration", Type::Time, "Counts heap copies for this long, at most 1h. -XX:+ExplainValues always counts"),
    switch("-overwrite", "Replaces the file if it exists"),
])];

fn explain(thread: &mut Thread, Call { values, .. }: &Call) -> Outcome {
    let file = values.file("filename");
    let format = match values.text("-format") {
        None => file.as_deref().and_then(Format::of_file).unwrap_or(Format::Text),
        Some("text") => Format::Text,
        Some("json") => Format::Json,
        Some("html") => Format::Html,
        Some(other) => return Err(format!("The format must be text, json or html, not '{other}'.").into()),
    };
    let duration = values.time("-duration").filter(|duration| !duration.is_zero());
    if duration > Some(LONGEST_WATCH) {
        return Err("The duration must be at most 1h.".to_owned().into());
    }
    let render = |thread: &mut Thread| match duration {
        Some(duration) => jit::explanation::report_after(thread, duration).render(format),
        None => jit::explanation::report(thread).render(format),
    };
    match file {
        Some(file) => save(thread, &file, values.is_on("-overwrite"), render),
        None => Ok(render(thread)),
    }
}
