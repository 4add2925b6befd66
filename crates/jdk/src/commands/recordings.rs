//! The commands `JFR.*`, which the module `jdk.jfr` carries out. It is loaded with the first of them.

use classfile::BasicType;
use mutator::{Argument, Object, Result, Thread, Value, arguments, strings};
use runtime::objects::boxing;
use runtime::prelude::*;

use super::library::{self, boot_class, load_module};
use super::syntax::Type::{Boolean, File, Int, Size, Text, Time};
use super::syntax::{Parameter, argument, option};
use super::{Call, Command, Outcome, Source};
use crate::recorder::startup::{command as any_command, configure_command};

metadata::known_classes! {
    refusal = "jdk/jfr/internal/dcmd/DCmdException" {}
}

const NAME: Parameter = option("name", Text, "The recording's name or number");
const FILE: Parameter = option("filename", File, "The file to write the recording to");
const MOST_AGE: Parameter = option("maxage", Time, "How far back the data goes");
const MOST_SIZE: Parameter = option("maxsize", Size, "The most data");
const PATHS: Parameter = option("path-to-gc-roots", Boolean, "Finds the paths that keep sampled objects alive");

const fn forwarded(name: &'static str, description: &'static str, parameters: &'static [Parameter]) -> Command {
    Command { is_parsed_by_library: true, ..Command::new(name, description, forward).with(parameters) }
}

pub(super) const COMMANDS: &[Command] = &[
    forwarded("JFR.check", "Lists the flight recordings.", &[NAME, option("verbose", Boolean, "Adds their settings")]),
    Command::new("JFR.configure", "Configures the flight recorder, or prints its configuration.", configure).with(&[
        option("repositorypath", Text, "The folder for the data of running recordings"),
        option("dumppath", Text, "The folder for a dump in an emergency"),
        option("stackdepth", Int, "The most frames in a stack trace"),
        option("globalbuffercount", Int, "The number of shared buffers"),
        option("globalbuffersize", Size, "The size of a shared buffer"),
        option("thread_buffer_size", Size, "The size of a thread's buffer"),
        option("memorysize", Size, "The size of all buffers"),
        option("maxchunksize", Size, "The size at which a new chunk is started"),
        option("preserve-repository", Boolean, "Keeps the folder when the VM ends"),
    ]),
    forwarded(
        "JFR.dump",
        "Writes the data of a flight recording to a file.",
        &[
            NAME,
            FILE,
            MOST_AGE,
            MOST_SIZE,
            option("begin", Text, "The time of the first data"),
            option("end", Text, "The time of the last data"),
            PATHS,
        ],
    ),
    forwarded(
        "JFR.start",
        "Starts a flight recording.",
        &[
            NAME,
            option("settings", Text, "A settings file, or `default` or `profile`"),
            option("delay", Time, "The time until it starts"),
            option("duration", Time, "The time until it stops"),
            option("disk", Boolean, "Keeps the data on disk"),
            FILE,
            MOST_AGE,
            MOST_SIZE,
            option("dumponexit", Boolean, "Writes the recording when the VM ends"),
            PATHS,
        ],
    )
    .impact("Medium: It depends on the settings."),
    forwarded("JFR.stop", "Stops a flight recording.", &[NAME, FILE]),
    forwarded(
        "JFR.view",
        "Prints a table of recorded events.",
        &[
            argument("view", Text, "The name of a view or of a type of event"),
            MOST_AGE,
            MOST_SIZE,
            option("width", Int, "The table's width"),
            option("cell-height", Int, "The most lines in a cell"),
            option("truncate", Text, "Cuts cells at the `beginning` or at the `end`"),
            option("verbose", Boolean, "Prints the view's query too"),
        ],
    )
    .impact("Medium"),
];

/// The library's object for a command: a `DCmdStart` for `JFR.start`.
fn instance(thread: &mut Thread, command: &Command) -> Result<Object> {
    load_module(thread, "jdk.jfr")?;
    let (initial, rest) = command.name.trim_start_matches("JFR.").split_at(1);
    let class = boot_class(thread, &format!("jdk/jfr/internal/dcmd/DCmd{}{rest}", initial.to_uppercase()))?;
    class.construct(thread, "()V", &[])
}

/// As on HotSpot, what the library refuses is printed, and is no failure.
fn printed(lines: Result<Option<Object>>) -> Outcome {
    match lines {
        Ok(lines) => {
            Ok(lines.iter().flat_map(Object::elements).flatten().map(|line| strings::to_rust(&line) + "\n").collect())
        }
        Err(thrown) if thrown.is(&refusal::CLASS) => Ok(thrown.message().unwrap_or_default() + "\n"),
        Err(thrown) => Err(thrown.into()),
    }
}

pub(super) fn usage(thread: &mut Thread, command: &Command) -> Outcome {
    let instance = instance(thread, command)?;
    printed(library::call(thread, &any_command::HELP, arguments![&instance]))
}

fn forward(thread: &mut Thread, call: &Call) -> Outcome {
    let instance = instance(thread, call.command)?;
    let source = strings::new(thread, if call.source == Source::Bean { "mbean" } else { "attach" })?;
    let line = strings::new(thread, call.line)?;
    printed(library::call(thread, &any_command::EXECUTE, arguments![&instance, &source, &line, u16::from(b' ')]))
}

/// The library's method takes the parameters in the order in which the command lists them, each boxed or null.
fn configure(thread: &mut Thread, call: &Call) -> Outcome {
    let (instance, values, mut boxes) = (instance(thread, call.command)?, &call.values, Vec::new());
    for &Parameter { name, ty, .. } in call.command.parameters {
        let out_of_range = || format!("The value of '{name}' is out of range.");
        let number = values.size(name).map(i64::try_from).and_then(std::result::Result::ok);
        let (boxed_as, value) = match (ty, values.text(name)) {
            (_, None) => (BasicType::Void, Value::Void),
            (Text, Some(text)) => (BasicType::Reference, strings::new(thread, text)?.into()),
            (Boolean, _) => (BasicType::Boolean, values.is_on(name).into()),
            _ if name == "stackdepth" => {
                (BasicType::Int, number.and_then(|it| i32::try_from(it).ok()).ok_or_else(out_of_range)?.into())
            }
            _ => (BasicType::Long, number.ok_or_else(out_of_range)?.into()),
        };
        boxes.push(boxing::to_object(thread, boxed_as, value.borrow())?);
    }
    let is_verbose = Argument::from(true);
    let arguments: Vec<_> =
        [(&instance).into(), is_verbose].into_iter().chain(boxes.iter().map(|it| it.as_ref().into())).collect();
    printed(library::call(thread, &configure_command::EXECUTE, &arguments))
}
