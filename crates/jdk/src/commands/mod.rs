//! Diagnostic commands: what `jcmd` and the `DiagnosticCommand` bean run. Each module lists those of one subject.
//!
//! A command that needs no Java code allocates no object, so it works in a full heap. Its thread may then have no
//! `java.lang.Thread`: any other command gets one through [`library`] first.

mod agents;
mod bean;
mod classes;
mod compiler;
mod heap;
mod library;
mod recordings;
mod syntax;
mod threads;
mod values;
mod vm;

pub use agents::load_agent;
pub use bean::find_native;
pub use heap::{gzip_level, histogram, save};
pub use library::{agent_properties, become_java_thread, system_properties};
use mutator::{Thread, Thrown};
use syntax::{Parameter, Type, Values, argument, switch};

#[derive(Clone, Copy)]
struct Command {
    name: &'static str,
    description: &'static str,
    impact: &'static str,
    parameters: &'static [Parameter],
    /// Whether the class library reads the line, so that the parameters only describe it.
    is_parsed_by_library: bool,
    /// Whether the bean offers it.
    is_remote: bool,
    run: fn(&mut Thread, &Call) -> Outcome,
}

impl Command {
    const fn new(name: &'static str, description: &'static str, run: fn(&mut Thread, &Call) -> Outcome) -> Self {
        Self { name, description, impact: "Low", parameters: &[], is_parsed_by_library: false, is_remote: true, run }
    }

    const fn impact(self, impact: &'static str) -> Self {
        Self { impact, ..self }
    }

    const fn with(self, parameters: &'static [Parameter]) -> Self {
        Self { parameters, ..self }
    }

    const fn local_only(self) -> Self {
        Self { is_remote: false, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Attach,
    Bean,
}

struct Call<'a> {
    command: &'static Command,
    source: Source,
    /// What follows the command's name.
    line: &'a str,
    values: Values,
}

/// The text that a command prints.
pub type Outcome = Result<String, Failure>;

pub enum Failure {
    /// The request makes no sense, for this reason.
    Refused(String),
    Thrown(Thrown),
}

impl From<Thrown> for Failure {
    fn from(thrown: Thrown) -> Self {
        Self::Thrown(thrown)
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}

const HELP: Command = Command::new("help", "Lists the commands, or describes one.", help).with(&[
    argument("command name", Type::Text, "The command to describe").optional(),
    switch("-all", "Lists each command with its description"),
]);

/// By name.
fn offered(source: Source) -> Vec<&'static Command> {
    let subjects = [
        &[HELP],
        agents::COMMANDS,
        classes::COMMANDS,
        compiler::COMMANDS,
        heap::COMMANDS,
        recordings::COMMANDS,
        threads::COMMANDS,
        values::COMMANDS,
        vm::COMMANDS,
    ];
    let mut all: Vec<_> =
        subjects.into_iter().flatten().filter(|it| it.is_remote || source == Source::Attach).collect();
    all.sort_by_key(|command| command.name);
    all
}

fn find(source: Source, name: &str) -> Result<&'static Command, String> {
    let all = offered(source);
    all.iter().copied().find(|command| command.name == name).ok_or_else(|| {
        let distance = |command: &&Command| strsim::levenshtein(&command.name.to_lowercase(), &name.to_lowercase());
        let nearest = all.iter().copied().min_by_key(distance).filter(|command| distance(command) <= 3);
        let hint = nearest.map(|command| format!(". Did you mean {}?", command.name)).unwrap_or_default();
        format!("Unknown diagnostic command '{name}'{hint}")
    })
}

/// Runs one line. One that is blank or starts with `#` does nothing.
pub fn execute(thread: &mut Thread, source: Source, line: &str) -> Outcome {
    let line = line.trim_ascii();
    if line.is_empty() || line.starts_with('#') {
        return Ok(String::new());
    }
    let (name, line) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let command = find(source, name)?;
    if line.split_ascii_whitespace().any(|word| ["-h", "-help", "--help"].contains(&word)) {
        return describe(thread, source, command);
    }
    let values =
        if command.is_parsed_by_library { Values::default() } else { Values::parse(command.parameters, line)? };
    (command.run)(thread, &Call { command, source, line, values })
}

fn help(thread: &mut Thread, call: &Call) -> Outcome {
    if let Some(name) = call.values.text("command name") {
        return describe(thread, call.source, find(call.source, name)?);
    }
    let entry = |command: &Command| match call.values.is_on("-all") {
        true => format!("{}\n\t{}\n\n", command.name, command.description),
        false => format!("{}\n", command.name),
    };
    let list: String = offered(call.source).into_iter().map(entry).collect();
    Ok(format!("The following commands are available:\n{list}\nFor more about a command, use 'help <command>'.\n"))
}

/// The bean asks this of every command when it is registered, which must not load the flight recorder.
fn describe(thread: &mut Thread, source: Source, command: &Command) -> Outcome {
    let usage = match command.is_parsed_by_library && source == Source::Attach {
        true => recordings::usage(thread, command)?,
        false => syntax::usage(command.name, command.parameters),
    };
    Ok(format!("{}\n{}\n\nImpact: {}\n\n{usage}", command.name, command.description, command.impact))
}
