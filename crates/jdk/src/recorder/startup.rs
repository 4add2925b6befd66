//! `-XX:FlightRecorderOptions` and `-XX:StartFlightRecording`, which run the library's `JFR.configure` and `JFR.start`.

use classfile::BasicType;
use metadata::{boot_loader, known};
use mutator::{Object, Result, Thread, Thrown, Value, arguments, strings};
use os::outln;
use runtime::objects::boxing::to_object;
use runtime::prelude::*;

use super::{log, state};
use crate::jvm::platform_string;
use crate::library::jdk;
use crate::options::parse_size;

metadata::known_classes! {
    command = "jdk/jfr/internal/dcmd/AbstractDCmd" {
        method EXECUTE = "execute" "(Ljava/lang/String;Ljava/lang/String;C)[Ljava/lang/String;";
        method HELP = "getHelp" "()[Ljava/lang/String;";
    }
    start_command = "jdk/jfr/internal/dcmd/DCmdStart" {
        method NEW = "<init>" "()V";
        method HELP = "getStartupHelp" "()[Ljava/lang/String;";
    }
    configure_command = "jdk/jfr/internal/dcmd/DCmdConfigure" {
        method NEW = "<init>" "()V";
        method EXECUTE = "execute"
            "(ZLjava/lang/String;Ljava/lang/String;Ljava/lang/Integer;Ljava/lang/Long;Ljava/lang/Long;Ljava/lang/Long;Ljava/lang/Long;Ljava/lang/Long;Ljava/lang/Boolean;)[Ljava/lang/String;";
    }
}

/// HotSpot's options that have nothing to tune here.
const IGNORED: [&str; 4] = ["old-object-queue-size", "retransform", "samplethreads", "sampleprotection"];

#[derive(Default)]
struct Configuration<'a> {
    repository: Option<&'a [u8]>,
    dump_path: Option<&'a [u8]>,
    stack_depth: Option<i32>,
    global_buffer_count: Option<i64>,
    global_buffer_size: Option<i64>,
    thread_buffer_size: Option<i64>,
    memory_size: Option<i64>,
    max_chunk_size: Option<i64>,
    preserves_repository: Option<bool>,
}

impl<'a> Configuration<'a> {
    fn parse(lists: &'a [Vec<u8>]) -> std::result::Result<Self, String> {
        let mut own = Self::default();
        for option in lists.iter().flat_map(|list| list.split(|&byte| byte == b',')).filter(|it| !it.is_empty()) {
            let mut parts = option.splitn(2, |&byte| byte == b'=');
            let (name, value) = (String::from_utf8_lossy(parts.next().unwrap_or_default()), parts.next());
            let invalid = || format!("Invalid value in -XX:FlightRecorderOptions:{}", String::from_utf8_lossy(option));
            let number =
                || value.and_then(parse_size).and_then(|it| i64::try_from(it).ok()).map(Some).ok_or_else(invalid);
            match (&*name, value) {
                ("repository", Some([_, ..])) => own.repository = value,
                ("dumppath", Some([_, ..])) => own.dump_path = value,
                ("stackdepth", _) => own.stack_depth = number()?.map(|it| i32::try_from(it).unwrap_or(i32::MAX)),
                ("numglobalbuffers" | "globalbuffercount", _) => own.global_buffer_count = number()?,
                ("globalbuffersize", _) => own.global_buffer_size = number()?,
                ("threadbuffersize", _) => own.thread_buffer_size = number()?,
                ("memorysize", _) => own.memory_size = number()?,
                ("maxchunksize", _) => own.max_chunk_size = number()?,
                ("preserve-repository", None | Some(b"true" | b"false")) => {
                    own.preserves_repository = Some(value != Some(b"false"));
                }
                ("repository" | "dumppath" | "preserve-repository", _) => return Err(invalid()),
                (name, _) if IGNORED.contains(&name) => {}
                (name, _) => return Err(format!("Unknown argument '{name}' in -XX:FlightRecorderOptions")),
            }
        }
        // There is one queue, so only the total counts.
        let total = own.global_buffer_count.zip(own.global_buffer_size).map(|(count, size)| count.saturating_mul(size));
        Ok(Self { memory_size: own.memory_size.or(total), ..own })
    }

    fn apply(&self, thread: &mut Thread) -> Result<()> {
        let mut values = Vec::new();
        for path in [self.repository, self.dump_path] {
            values.push(path.map(|path| platform_string(thread, path)).transpose()?);
        }
        let sizes = [self.global_buffer_count, self.global_buffer_size, self.thread_buffer_size, self.memory_size];
        let sizes = sizes.into_iter().chain([self.max_chunk_size]).map(|it| (BasicType::Long, it.map(Value::Long)));
        let depth = (BasicType::Int, self.stack_depth.map(Value::Int));
        let preserves = (BasicType::Boolean, self.preserves_repository.map(Value::from));
        for (ty, value) in [depth].into_iter().chain(sizes).chain([preserves]) {
            values.push(value.map(|value| to_object(thread, ty, value)).transpose()?.flatten());
        }
        let command = configure_command::NEW.construct(thread, &[])?;
        let quietly = [Value::from(&command), Value::from(false)].into_iter();
        let arguments: Vec<_> = quietly.chain(values.iter().map(|it| Value::from(it.as_ref()))).collect();
        configure_command::EXECUTE.call(thread, &arguments).map(drop)
    }
}

/// The error is what to tell the user.
pub fn start(thread: &mut Thread) -> std::result::Result<(), String> {
    let tools = &jdk().options.tools;
    if tools.recordings.is_empty() && tools.recorder_options.is_empty() {
        return Ok(());
    }
    let configuration = Configuration::parse(&tools.recorder_options)?;
    // Asking for a recording adds the module. Options alone do not, and then nothing can record.
    if !boot_loader().named_modules().iter().any(|module| module.name.as_deref() == Some(state::MODULE)) {
        return Ok(());
    }
    configuration.apply(thread).map_err(|thrown| explain("FlightRecorderOptions", thrown))?;
    tools.recordings.iter().try_for_each(|parameters| {
        let option = format!("StartFlightRecording:{}", String::from_utf8_lossy(parameters));
        start_recording(thread, parameters).map_err(|thrown| explain(&option, thrown))
    })
}

fn explain(option: &str, Thrown(exception): Thrown) -> String {
    let message = exception.reference(&known::throwable::MESSAGE).map(|it| strings::to_rust(&it));
    format!("Could not apply -XX:{option}\n{}", message.unwrap_or_else(|| exception.class().to_string()))
}

fn start_recording(thread: &mut Thread, parameters: &[u8]) -> Result<()> {
    let lines = |answer: Value| {
        let lines: Vec<Object> = answer.into_object().iter().flat_map(Object::elements).flatten().collect();
        lines.iter().map(strings::to_rust).collect::<Vec<_>>()
    };
    let command = start_command::NEW.construct(thread, &[])?;
    if parameters == b"help" {
        outln!("{}", lines(start_command::HELP.call(thread, arguments![&command])?).join("\n"));
        std::process::exit(0);
    }
    let (source, parameters) = (strings::new(thread, "internal")?, platform_string(thread, parameters)?);
    let answer = command::EXECUTE.call(thread, arguments![&command, &source, &parameters, i32::from(b',')])?;
    lines(answer).iter().for_each(|line| log::tell_of_startup(format_args!("{line}")));
    Ok(())
}
