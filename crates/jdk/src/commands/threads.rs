//! The commands `Thread.*`.

use mutator::{Thread, arguments, strings};

use super::library::{self, become_java_thread};
use super::syntax::{Type, argument, option, switch};
use super::{Call, Command, Outcome};
use crate::thread_dump::{self, Details};

metadata::known_classes! {
    dumper = "jdk/internal/vm/ThreadDumper" {
        method TO_TEXT = "dumpThreads" "(Ljava/lang/String;Z)[B";
        method TO_JSON = "dumpThreadsToJson" "(Ljava/lang/String;Z)[B";
    }
    virtual_threads = "jdk/internal/vm/JcmdVThreadCommands" {
        method POLLERS = "printPollers" "()[B";
        method SCHEDULER = "printScheduler" "()[B";
    }
}

const IMPACT: &str = "Medium: It depends on the number of threads.";

pub(super) const COMMANDS: &[Command] = &[
    Command::new(
        "Thread.dump_to_file",
        "Writes the stacks of all threads to a file, virtual ones included.",
        dump_to_file,
    )
    .impact(IMPACT)
    .with(&[
        argument("filepath", Type::File, "The file to write"),
        switch("-overwrite", "Replaces the file if it exists"),
        option("-format", Type::Text, "`plain` or `json`").or("plain"),
    ]),
    Command::new(
        "Thread.print",
        "Prints the stacks of platform threads, and of the virtual threads that are mounted or hold locks.",
        print,
    )
    .impact(IMPACT)
    .with(&[
        switch("-l", "Adds the locks of java.util.concurrent, by a search of the heap"),
        switch("-e", "Adds the bytes that each thread has allocated"),
    ]),
    Command::new("Thread.vthread_pollers", "Prints the I/O pollers of virtual threads.", |thread, _| {
        library::print(thread, &virtual_threads::POLLERS, &[])
    }),
    Command::new("Thread.vthread_scheduler", "Prints the scheduler of virtual threads.", |thread, _| {
        library::print(thread, &virtual_threads::SCHEDULER, &[])
    }),
];

fn print(thread: &mut Thread, Call { values, .. }: &Call) -> Outcome {
    Ok(thread_dump::text(thread, Details { synchronizers: values.is_on("-l"), allocations: values.is_on("-e") }))
}

fn dump_to_file(thread: &mut Thread, Call { values, .. }: &Call) -> Outcome {
    let method = match values.text("-format").unwrap_or_default() {
        "plain" => &dumper::TO_TEXT,
        "json" => &dumper::TO_JSON,
        other => return Err(format!("The format must be plain or json, not '{other}'.").into()),
    };
    become_java_thread(thread)?;
    let path = strings::new(thread, &values.file("filepath").unwrap_or_default().to_string_lossy())?;
    library::print(thread, method, arguments![&path, values.is_on("-overwrite")])
}
