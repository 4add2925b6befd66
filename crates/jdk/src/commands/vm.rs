//! The commands `VM.*` and `System.*` about the process as a whole: its version, options, logs and memory.

use std::time::SystemTime;

use mutator::{Thread, strings};
use os::clock::{Zone, format_time};
use parking_lot::Mutex;

use super::syntax::Type::Text;
use super::syntax::{argument, option, switch};
use super::{Call, Command, Outcome, classes, compiler, heap, library};
use crate::library::jdk;
use crate::options::Logging;
use crate::{VM_NAME, VM_VERSION, properties};

pub(super) const COMMANDS: &[Command] = &[
    Command::new("System.trim_native_heap", "Gives the C library's free memory back to the system.", trim),
    Command::new("VM.command_line", "Prints the command line that started the VM.", |_, _| Ok(command_line())),
    Command::new("VM.dynlibs", "Prints the process's mappings, with its libraries.", |_, _| Ok(mappings())),
    Command::new("VM.flags", "Prints the flags that do not have their default.", |_, call| {
        let listing = jdk().flag_listing();
        Ok(if call.values.is_on("-all") { listing.table() } else { listing.changed() } + "\n")
    })
    .with(&[switch("-all", "Prints all flags")]),
    Command::new("VM.info", "Prints a summary of the VM and the machine.", info),
    Command::new("VM.log", "Changes, lists or rotates the logs of -Xlog.", log).with(&[
        option("output", Text, "`stdout`, `stderr`, a file or `#n`"),
        option("output_options", Text, "`filecount` and `filesize`, for a new file"),
        option("what", Text, "The tags and levels to log"),
        option("decorators", Text, "What stands before each line"),
        switch("disable", "Turns all logs off"),
        switch("list", "Lists the outputs"),
        switch("rotate", "Archives each log file"),
    ]),
    Command::new("VM.security_properties", "Prints the security properties.", |thread, _| {
        library::security_properties(thread)
    }),
    Command::new("VM.set_flag", "Changes a manageable flag.", |_, Call { values, .. }| {
        let changed =
            jdk().flag_listing().set(values.text("flag name").unwrap_or_default(), values.text("string value"));
        Ok(changed.err().map(|reason| reason + "\n").unwrap_or_default())
    })
    .with(&[argument("flag name", Text, "The flag"), argument("string value", Text, "Its new value").optional()]),
    Command::new("VM.stringtable", "Prints the size of the table of interned strings.", |thread, _| {
        let (count, bytes) = strings::interned_totals(thread);
        Ok(format!("StringTable statistics:\nNumber of literals      : {count:9} = {bytes:9} bytes\n"))
    })
    .impact("Medium: It depends on the number of strings."),
    Command::new("VM.system_properties", "Prints the system properties.", |thread, _| {
        library::system_properties(thread)
    }),
    Command::new("VM.uptime", "Prints how long the VM has run.", |_, call| Ok(uptime(call.values.is_on("-date"))))
        .with(&[switch("-date", "Puts the date and time first")]),
    Command::new("VM.version", "Prints the versions of the VM and the JDK.", |_, _| Ok(version())),
];

/// The configuration of the logs, once a command has asked for it. It is locked only in the safe state.
static LOGGING: Mutex<Option<Logging>> = Mutex::new(None);

fn version() -> String {
    format!("{VM_NAME} version {VM_VERSION}\nJDK {}\n", jdk().home.release)
}

fn uptime(with_date: bool) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let [time, zone] = [c"%Y-%m-%dT%H:%M:%S", c"%z"].map(|format| format_time(format, now, Zone::Local));
    let date = if with_date { format!("{time}.{:03}{zone}: ", now.subsec_millis()) } else { String::new() };
    format!("{date}{:.3} s\n", runtime::started().elapsed().as_secs_f64())
}

fn command_line() -> String {
    let property = |name, if_none| match properties::given(jdk(), name) {
        [] => String::from(if_none),
        value => String::from_utf8_lossy(value).into(),
    };
    let options: String =
        jdk().options.input_arguments.iter().map(|it| format!("{} ", String::from_utf8_lossy(it))).collect();
    format!(
        "VM Arguments:\n{}java_command: {}\njava_class_path (initial): {}\nLauncher Type: {}\n",
        if options.is_empty() { options } else { format!("jvm_args: {options}\n") },
        property("sun.java.command", "<unknown>"),
        property("java.class.path", "<not set>"),
        property("sun.java.launcher", "generic"),
    )
}

fn read_own(file: &str) -> Option<String> {
    std::fs::read(format!("/proc/self/{file}")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn mappings() -> String {
    read_own("maps").unwrap_or_else(|| "/proc/self/maps cannot be read\n".into())
}

fn resident_size() -> String {
    let size = |status: String| Some(status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim().to_owned());
    read_own("status").and_then(size).unwrap_or_else(|| "unknown".into())
}

fn trim(thread: &mut Thread, _: &Call) -> Outcome {
    let before = resident_size();
    thread.blocking(os::c_heap::trim);
    Ok(format!("Trim native heap: RSS: {before} -> {}\n", resident_size()))
}

fn info(thread: &mut Thread, _: &Call) -> Outcome {
    let jdk = jdk();
    let (processors, memory) = (jdk.options.processors(), os::machine::memory(jdk.options.container_support) >> 20);
    let machine =
        format!("{}, {}, {processors} processors, {memory}M\n", os::machine::host_name(), std::env::consts::ARCH);
    let process = format!("pid {}, resident {}, up {}", std::process::id(), resident_size(), uptime(false));
    let sections = [
        ("Host", machine),
        ("Process", process + &command_line()),
        ("Flags", jdk.flag_listing().changed() + "\n"),
        ("Heap", heap::summary()),
        ("Metadata", classes::summary()),
        ("Compiled code", compiler::summary(thread)),
        ("Limits", read_own("limits").unwrap_or_default()),
        ("Dynamic libraries", mappings()),
    ];
    Ok(sections.into_iter().fold(version(), |text, (heading, body)| format!("{text}\n{heading}:\n{body}")))
}

fn log(thread: &mut Thread, Call { command, values, .. }: &Call) -> Outcome {
    let parts = ["what", "output", "decorators", "output_options"].map(|name| values.text(name));
    let change = match parts.map(Option::unwrap_or_default) {
        _ if values.is_on("disable") => Some(":disable".to_owned()),
        _ if parts == [None; 4] => None,
        [what, output, decorators, options] if output.contains(':') => {
            Some(format!(":{what}:\"{}\":{decorators}:{options}", output.trim_start_matches("file=")))
        }
        parts => Some(format!(":{}", parts.join(":"))),
    };
    let (lists, rotates) = (values.is_on("list"), values.is_on("rotate"));
    if change.is_none() && !lists && !rotates {
        return Ok(super::syntax::usage(command.name, command.parameters));
    }
    let listing = thread.blocking(|| {
        let (mut current, logs) = (LOGGING.lock(), jdk().logs());
        let logging = current.get_or_insert_with(|| jdk().options.logging());
        change.iter().try_for_each(|change| logging.reconfigure(logs, change.as_bytes()))?;
        if rotates {
            logging.rotate();
        }
        Ok::<_, String>(lists.then(|| format!("Log output configuration:\n{}", logging.describe(logs))))
    });
    Ok(listing?.unwrap_or_default())
}
