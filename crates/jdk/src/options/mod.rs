//! The options of the VM: from the environment and the launcher to settings.
//!
//! An option is bytes in the platform's encoding. Errors are worded as `java` words them.

mod assertions;
mod help;
mod logging;
mod table;

use std::ffi::OsStr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

pub use assertions::Assertions;
use heap::HeapConfig;
pub use help::page;
use layout::HeaderMode;
use runtime::{Config, Honoured, jit};
use rustc_hash::FxHashMap;
use table::{Action, IGNORED, IGNORED_FLAGS, UNSUPPORTED};

use crate::home::Home;
use crate::machine;
use crate::properties::Property;

/// The bytes of Java frames that a thread gets without `-Xss`.
pub const DEFAULT_STACK_SIZE: usize = 1 << 20;

pub struct Options {
    /// What `RuntimeMXBean.getInputArguments` lists.
    pub input_arguments: Vec<Vec<u8>>,
    pub properties: Vec<Property>,
    pub preview: bool,
    pub prints_help: bool,
    pub uses_start_cache: bool,
    /// Folders and jars that patch a module or, without one, extend the boot class path.
    pub boot_path: Vec<(Option<String>, PathBuf)>,
    /// What follows each `-javaagent:`.
    pub agents: Vec<Vec<u8>>,
    pub assertions: Assertions,
    pub jit: jit::Config,
    pub active_processors: Option<NonZeroU32>,
    pub explicit_collections: bool,
    pub detailed_null_messages: bool,
    pub handles_shutdown_signals: bool,
    pub error_file: Option<String>,
    max_heap: Option<usize>,
    max_heap_percentage: f64,
    initial_heap: Option<usize>,
    young_size: Option<usize>,
    collector_threads: Option<NonZeroUsize>,
    shrinks_when_idle: bool,
    stack_size: usize,
    compact_headers: bool,
    narrow_classes: bool,
    narrow_references: bool,
    verify_before_collections: bool,
    verify_after_collections: bool,
    scavenges_a_lot: bool,
    scavenge_interval: NonZeroU32,
    verify_classes: bool,
    logging: logging::Logging,
    memory: Option<usize>,
    initial_heap_percentage: Option<f64>,
    pub exit_on_out_of_memory: bool,
    /// Where the explanation of values goes, in place of the standard output.
    pub explanation_file: Option<(std::path::PathBuf, explain::Format)>,
    flatten_fields: bool,
    flatten_arrays: bool,
    ignore_unrecognized: bool,
    /// How many of each numbered module property there are.
    module_option_counts: FxHashMap<&'static str, usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            input_arguments: Vec::new(),
            properties: Vec::new(),
            preview: false,
            prints_help: false,
            uses_start_cache: true,
            boot_path: Vec::new(),
            agents: Vec::new(),
            assertions: Assertions::default(),
            jit: jit::Config::default(),
            active_processors: None,
            explicit_collections: true,
            detailed_null_messages: true,
            handles_shutdown_signals: true,
            max_heap: None,
            max_heap_percentage: 25.0,
            initial_heap: None,
            young_size: None,
            collector_threads: None,
            shrinks_when_idle: true,
            stack_size: DEFAULT_STACK_SIZE,
            compact_headers: true,
            narrow_classes: true,
            narrow_references: true,
            verify_before_collections: false,
            verify_after_collections: false,
            scavenges_a_lot: false,
            scavenge_interval: const { NonZeroU32::new(2000).unwrap() },
            verify_classes: true,
            logging: logging::Logging::default(),
            memory: None,
            initial_heap_percentage: None,
            error_file: None,
            exit_on_out_of_memory: false,
            explanation_file: None,
            flatten_fields: true,
            flatten_arrays: true,
            ignore_unrecognized: false,
            module_option_counts: FxHashMap::default(),
        }
    }
}

enum Refusal {
    Unrecognized(String),
    Invalid(String),
}

impl Options {
    /// Reads `JAVA_TOOL_OPTIONS`, then `given`, then `_JAVA_OPTIONS`. A later option overrides an earlier one.
    pub fn parse(given: Vec<Vec<u8>>, ignore_unrecognized: bool) -> Result<Self, String> {
        let all = [from_variable("JAVA_TOOL_OPTIONS")?, given, from_variable("_JAVA_OPTIONS")?].concat();
        let mut options = Self { ignore_unrecognized, ..Self::default() };
        let mut unrecognized = None;
        for option in all {
            match options.apply(&option) {
                Ok(()) => {}
                Err(Refusal::Unrecognized(message)) => _ = unrecognized.get_or_insert(message),
                Err(Refusal::Invalid(message)) => return Err(message),
            }
            let from_launcher = [&b"-Djava.class.path"[..], b"-Dsun.java.command", b"-Dsun.java.launcher"];
            if !from_launcher.iter().any(|prefix| option.starts_with(prefix)) {
                options.input_arguments.push(option);
            }
        }
        unrecognized.filter(|_| !options.ignore_unrecognized).map_or(Ok(options), Err)
    }

    fn apply(&mut self, option: &[u8]) -> Result<(), Refusal> {
        let text = String::from_utf8_lossy(option);
        let is_among = |prefixes: &str| prefixes.split(' ').any(|prefix| text.starts_with(prefix));
        let found = help::names().find_map(|(name, action)| {
            Some((action, option.strip_prefix(name.as_bytes())?)).filter(|(action, rest)| match action {
                Action::Plain(_) => rest.is_empty(),
                _ => !matches!(action, Action::Switch(_) | Action::Value(_)),
            })
        });
        match (found, text.strip_prefix("-XX:")) {
            (Some((Action::Plain(set), _)), _) => set(self),
            (Some((Action::Suffixed(set), rest)), _) => {
                set(self, rest).map_err(|why| Refusal::Invalid(format!("{why}: {text}")))?
            }
            (Some((Action::Property(name), rest)), _) => self.set_property(name, rest),
            (Some((Action::NumberedProperty(name), rest)), _) => self.add_numbered_property(name, rest),
            _ if is_among(UNSUPPORTED) => return Err(Refusal::Invalid(format!("Flatwhite does not support {text}"))),
            (_, Some(flag)) => self.apply_flag(flag)?,
            _ if is_among(IGNORED) => {}
            _ => {
                return Err(Refusal::Unrecognized(format!(
                    "Unrecognized option: {text}{}",
                    help::suggest_option(&text)
                )));
            }
        }
        Ok(())
    }

    fn apply_flag(&mut self, flag: &str) -> Result<(), Refusal> {
        let (name, switch, value) = match (flag.strip_prefix('+'), flag.strip_prefix('-'), flag.split_once('=')) {
            (Some(name), ..) => (name, Some(true), None),
            (_, Some(name), _) => (name, Some(false), None),
            (.., Some((name, value))) => (name, None, Some(value)),
            _ => (flag, None, None),
        };
        let shown = if switch.is_some() { name } else { flag };
        let problem = match (help::flags().find(|(known, _)| *known == name).map(|(_, action)| action), switch) {
            (Some(Action::Switch(set)), Some(on)) => {
                set(self, on);
                None
            }
            (Some(Action::Switch(_)), None) => Some("Missing +/- setting for"),
            (Some(Action::Value(set)), None) => {
                value.and_then(|value| set(self, value)).is_none().then_some("Improperly specified")
            }
            (Some(_), _) => Some("Unexpected +/- setting in"),
            (None, _) if IGNORED_FLAGS.split(' ').any(|ignored| ignored == name) => None,
            (None, _) => {
                return Err(Refusal::Unrecognized(format!(
                    "Unrecognized VM option '{shown}'{}",
                    help::suggest_flag(name)
                )));
            }
        };
        problem.map_or(Ok(()), |problem| Err(Refusal::Invalid(format!("{problem} VM option '{shown}'"))))
    }

    fn set_property(&mut self, name: &str, value: &[u8]) {
        self.properties.push((name.into(), value.into()));
    }

    fn add_numbered_property(&mut self, name: &'static str, value: &[u8]) {
        let count = self.module_option_counts.entry(name).or_default();
        let name = format!("{name}.{count}");
        *count += 1;
        self.set_property(&name, value);
    }

    fn extend_boot_path(&mut self, module: Option<&[u8]>, paths: &[u8]) {
        let module = module.map(|name| String::from_utf8_lossy(name).into_owned());
        self.boot_path.extend(std::env::split_paths(OsStr::from_bytes(paths)).map(|path| (module.clone(), path)));
    }

    pub fn config(&self, home: &Home) -> Result<Config, &'static str> {
        let memory = self.memory.unwrap_or_else(machine::memory);
        let share = |percentage: f64| (memory as f64 * percentage / 100.0) as usize;
        let by_default = share(self.max_heap_percentage);
        let max_bytes = self.max_heap.unwrap_or(by_default.max(self.initial_heap.unwrap_or(0)));
        if self.initial_heap.is_some_and(|initial| initial > max_bytes) {
            return Err("Initial heap size set to a larger value than the maximum heap size");
        }
        let mut heap = HeapConfig::new(max_bytes);
        heap.initial_bytes = self
            .initial_heap
            .or(self.initial_heap_percentage.map(|it| share(it).min(max_bytes)))
            .unwrap_or(heap.initial_bytes);
        heap.young_bytes = self.young_size;
        heap.workers = self.collector_threads.or(self.active_processors.and_then(|count| count.try_into().ok()));
        heap.eager_workers = self.scavenges_a_lot && self.collector_threads.is_some();
        heap.header = match (self.narrow_classes, self.compact_headers) {
            (true, true) => HeaderMode::Compact,
            (true, false) => HeaderMode::NarrowClass,
            (false, _) => HeaderMode::WideClass,
        };
        heap.wide_references = !self.narrow_references;
        heap.verify = self.verify_after_collections;
        heap.verify_before = self.verify_before_collections;
        heap.stress_interval = self.scavenges_a_lot.then_some(self.scavenge_interval);
        let [collection_log, loading_log, unloading_log] = self.logging.open()?;
        Ok(Config {
            heap,
            shrinks_when_idle: self.shrinks_when_idle,
            stack_size: self.stack_size,
            class_file_version: home.class_file_version(),
            preview: self.preview,
            verify: self.verify_classes,
            loading_log,
            unloading_log,
            collection_log,
            finalization: true,
            max_metadata_bytes: None,
            max_trace_depth: 1024,
            contended: Honoured::InJdk,
            contended_padding: 128,
            reserved_stack_access: Honoured::InJdk,
            flatten_fields: self.flatten_fields,
            flatten_arrays: self.flatten_arrays,
            jit: self.jit.clone(),
        })
    }
}

fn from_variable(name: &str) -> Result<Vec<Vec<u8>>, String> {
    let Some(value) = std::env::var_os(name) else { return Ok(Vec::new()) };
    runtime::errln!("Picked up {name}: {}", value.display());
    split_words(&value.into_vec()).ok_or_else(|| format!("Unmatched quote in {name}"))
}

/// Splits at white space outside quotes, as HotSpot does: a backslash is an ordinary character.
fn split_words(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    for &byte in text {
        match (quote, byte) {
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, _) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// A number of bytes with an optional `k`, `m`, `g` or `t`.
fn parse_size(text: &[u8]) -> Option<usize> {
    let unit = b"kmgt".iter().position(|unit| text.last().is_some_and(|last| last.eq_ignore_ascii_case(unit)));
    let digits = &text[..text.len() - usize::from(unit.is_some())];
    str::from_utf8(digits).ok()?.parse::<usize>().ok()?.checked_mul(unit.map_or(1, |unit| 1 << (10 * (unit + 1))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(options: &[&str]) -> Result<Options, String> {
        Options::parse(options.iter().map(|option| option.as_bytes().to_vec()).collect(), false)
    }

    #[test]
    fn sizes_take_units() {
        assert_eq!(parse_size(b"3"), Some(3));
        assert_eq!(parse_size(b"2K"), Some(2048));
        assert_eq!(parse_size(b"5g"), Some(5 << 30));
        for bad in ["", "m", "1q", "-1", "99999999999t"] {
            assert_eq!(parse_size(bad.as_bytes()), None, "{bad}");
        }
    }

    #[test]
    fn quotes_keep_spaces() {
        let words = split_words(b" -Da='x y'\r\n-Db=\"it's\\\" ").unwrap();
        assert_eq!(words, [&b"-Da=x y"[..], b"-Db=it's\\"]);
        assert_eq!(split_words(b"-Da='x"), None);
    }

    #[test]
    fn module_options_are_numbered() {
        let options = parse(&["--add-opens=a/b=c", "--add-modules=m", "--add-opens=d/e=f"]).unwrap();
        let names: Vec<_> = options.properties.iter().map(|(name, _)| str::from_utf8(name).unwrap()).collect();
        assert_eq!(names, ["jdk.module.addopens.0", "jdk.module.addmods.0", "jdk.module.addopens.1"]);
    }

    #[test]
    fn bad_options_are_named() {
        for (option, message) in [
            ("-Xintx", "Unrecognized option: -Xintx\nDid you mean '-Xint'?"),
            ("--add-open=a/b=c", "Unrecognized option: --add-open=a/b=c\nDid you mean '--add-opens'?"),
            ("-XX:+PrintCompilaton", "Unrecognized VM option 'PrintCompilaton'\nDid you mean 'PrintCompilation'?"),
            ("-XX:+UseG2GC", "Unrecognized VM option 'UseG2GC'\nDid you mean 'UseG1GC'?"),
            ("-XX:StartFlightRecording=a", "Flatwhite does not support -XX:StartFlightRecording=a"),
            ("-XX:+Nope", "Unrecognized VM option 'Nope'"),
            ("-Xmx1q", "Invalid maximum heap size: -Xmx1q"),
            ("-XX:MaxHeapSize=big", "Improperly specified VM option 'MaxHeapSize=big'"),
            ("-XX:UseCompressedOops", "Missing +/- setting for VM option 'UseCompressedOops'"),
            ("-agentlib:jdwp", "Flatwhite does not support -agentlib:jdwp"),
        ] {
            assert_eq!(parse(&[option]).err().as_deref(), Some(message));
        }
        assert!(parse(&["-XX:+Nope", "-XX:+IgnoreUnrecognizedVMOptions"]).is_ok());
    }
}
