//! The operations of the attach API, by which `jstack`, `jmap`, `jinfo` and `jcmd` do their work.

use std::path::PathBuf;

use mutator::Thread;

use super::protocol::{LATEST_VERSION, Reply, Request, Status};
use crate::agents;
use crate::commands::{self, Failure, Outcome, Source};
use crate::heap_dump::{self, Scope};
use crate::library::jdk;
use crate::options::AgentLibrary;
use crate::options::listing::as_options;
use crate::private_files::with_process_id;
use crate::thread_dump::{self, Details};

pub fn perform(thread: &mut Thread, request: &Request) -> Reply {
    let outcome = match request.operation.as_str() {
        "jcmd" => return run_lines(thread, request.argument(0).unwrap_or_default()),
        "getversion" => Ok(LATEST_VERSION.to_string()),
        "properties" => commands::system_properties(thread),
        "agentProperties" => commands::agent_properties(thread),
        "datadump" => {
            dump_data(thread);
            Ok(String::new())
        }
        "threaddump" => {
            let has = |letter| request.argument(0).is_some_and(|options| options.contains(letter));
            Ok(thread_dump::text(thread, Details { synchronizers: has('l'), allocations: has('e') }))
        }
        "dumpheap" => dump_heap(thread, request),
        "inspectheap" => inspect_heap(thread, request),
        "printflag" => required(request, "flag name").map(print_flag),
        "setflag" => required(request, "flag name").and_then(|name| {
            jdk().flag_listing().set(name, request.argument(1))?;
            Ok(String::new())
        }),
        "load" => required(request, "agent's library").and_then(|name| {
            let is_path = request.argument(1) == Some("true");
            let library = if is_path { AgentLibrary::At(name.into()) } else { AgentLibrary::Named(name.into()) };
            commands::load_agent(thread, library, request.argument(2))
        }),
        other => Err(format!("Operation {other} not recognized!").into()),
    };
    match outcome {
        Ok(text) => Reply { status: Status::Done, text },
        Err(Failure::Refused(reason)) => Reply::failed(reason),
        Err(Failure::Thrown(thrown)) => Reply::failed(format_args!("{thrown:?}")),
    }
}

/// What `SIGQUIT` does: a thread dump on standard output, and whatever agents make of it.
pub fn dump_data(thread: &mut Thread) {
    let synchronizers = jdk().options.is_turned_on("PrintConcurrentLocks");
    let mut text = thread_dump::text(thread, Details { synchronizers, ..Details::default() });
    if jdk().options.is_turned_on("PrintClassHistogram") {
        text += &commands::histogram(thread, true);
    }
    thread.blocking(|| os::outln!("{}", text.trim_end()));
    if commands::become_java_thread(thread).is_ok() {
        agents::request_data_dump(thread);
    }
}

/// Runs a command for each line, as far as `stop` or the first that fails.
fn run_lines(thread: &mut Thread, lines: &str) -> Reply {
    let mut text = String::new();
    for line in lines.lines().take_while(|line| line.trim_ascii() != "stop") {
        match commands::execute(thread, Source::Attach, line) {
            Ok(printed) => text += &printed,
            Err(Failure::Refused(reason)) => {
                return Reply::failed(format_args!("{text}java.lang.IllegalArgumentException: {reason}"));
            }
            Err(Failure::Thrown(thrown)) => return Reply::failed(format_args!("{text}{thrown:?}")),
        }
    }
    Reply { status: Status::Done, text }
}

fn required<'a>(request: &'a Request, what: &str) -> Result<&'a str, Failure> {
    Ok(request.argument(0).ok_or_else(|| format!("The {what} is missing"))?)
}

fn print_flag(name: &str) -> String {
    let flag = jdk().flag_listing().flag(name);
    flag.map_or_else(|| format!("no such flag '{name}'\n"), |flag| format!("{}\n", as_options(&flag).trim_end()))
}

fn is_only_live(option: Option<&str>) -> Result<bool, String> {
    match option {
        None | Some("-live") => Ok(true),
        Some("-all") => Ok(false),
        Some(other) => Err(format!("Expected -live or -all, not '{other}'")),
    }
}

fn file(name: &str) -> PathBuf {
    with_process_id(name.as_bytes()).into()
}

fn dump_heap(thread: &mut Thread, request: &Request) -> Outcome {
    let dump = heap_dump::Request {
        path: &file(required(request, "name of the dump file")?),
        scope: if is_only_live(request.argument(1))? { Scope::Live } else { Scope::All },
        gzip_level: request.argument(2).map(commands::gzip_level).transpose()?,
        overwrites: false,
    };
    Ok(dump.report(thread))
}

fn inspect_heap(thread: &mut Thread, request: &Request) -> Outcome {
    let collects_first = is_only_live(request.argument(0))?;
    let histogram = |thread: &mut Thread| commands::histogram(thread, collects_first);
    match request.argument(1) {
        Some(name) => commands::save(thread, &file(name), true, histogram),
        None => Ok(histogram(thread)),
    }
}
