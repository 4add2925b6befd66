//! The commands `Compiler.*`.

use std::fmt::Write;

use code::CompiledCode;
use mutator::Thread;

use super::heap::save;
use super::syntax::{Type, argument};
use super::{Call, Command, Outcome};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("Compiler.codecache", "Prints the use of the code cache.", |thread, _| Ok(summary(thread))),
    Command::new("Compiler.codelist", "Lists the compiled methods.", list).impact("Medium"),
    Command::new("Compiler.perfmap", "Writes the map by which Linux's perf names compiled methods.", perf_map)
        .with(&[argument("filename", Type::File, "The file to write").optional().or("/tmp/perf-%p.map")]),
    Command::new("Compiler.queue", "Lists the methods that wait to be compiled.", |thread, _| {
        let methods = jit::queued_methods(thread);
        Ok(format!("Compile queue:\n{}\n", if methods.is_empty() { "Empty".into() } else { methods.join("\n") }))
    }),
];

pub(super) fn summary(thread: &Thread) -> String {
    let (size, used, methods) = (code::capacity() >> 10, code::used_bytes() >> 10, CompiledCode::all(thread).len());
    let (state, time) =
        (if jit::config().enabled { "enabled" } else { "disabled" }, jit::compilation_time().as_secs_f64());
    format!(
        "CodeCache: size={size}Kb used={used}Kb free={}Kb\n nmethods={methods}\n compilation: {state}, {time:.3}s so far\n",
        size - used
    )
}

fn by_address(thread: &Thread) -> Vec<&CompiledCode> {
    let mut all = CompiledCode::all(thread);
    all.sort_by_key(|code| code.start.get());
    all
}

fn list(thread: &mut Thread, _: &Call) -> Outcome {
    let line = |code: &CompiledCode| {
        let (start, entry) = (code.start.get(), code.osr_entry.map(|bci| format!(" @ {bci}")).unwrap_or_default());
        let state = if code.is_invalid() { " invalid" } else { "" };
        format!("{}{entry} [{start:#018x} - {:#018x}]{state}\n", code.method(), start + code.size)
    };
    Ok(by_address(thread).into_iter().map(line).collect())
}

/// Profilers ask for a fresh map again and again, so one of the user's own is replaced.
fn perf_map(thread: &mut Thread, call: &Call) -> Outcome {
    let path = call.values.file("filename").unwrap_or_default();
    _ = std::fs::symlink_metadata(&path).map(|old| old.is_file() && std::fs::remove_file(&path).is_ok());
    save(thread, &path, false, |thread| {
        let (generated, mut text) = (code::generated(), String::new());
        let (start, end) = (generated.entries.interpreter.start.get(), generated.entries.interpreter.end.get());
        _ = writeln!(
            text,
            "{start:x} {:x} interpreter\n{end:x} {:x} stubs and adapters",
            end - start,
            generated.compiled.start - end
        );
        for code in by_address(thread) {
            _ = writeln!(
                text,
                "{:x} {:x} {}::{}",
                code.start.get(),
                code.size,
                code.method().holder(),
                code.method().name()
            );
        }
        text
    })
}
