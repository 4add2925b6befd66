//! `-Xlog[:selections[:output[:decorators[:options]]]]`: which of the VM's three logs go where, and in what form.
//!
//! HotSpot's other tags select nothing.

use std::sync::{Arc, OnceLock};

use os::console::Stream;
use tools::log::{Decorators, Destination, Log, LogFile, Logs, Output, Rotation};

use super::values::parse_size;
use super::{Options, help, hotspot};

/// The tags of the three logs: collections, class loading and class unloading.
const TAGS: [&[&str]; 3] = [&["gc"], &["class", "load"], &["class", "unload"]];
const MOST_ARCHIVES: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Stream(Stream),
    File(Vec<u8>),
}

pub const STANDARD_OUTPUT: Place = Place::Stream(Stream::Output);

#[derive(Clone)]
struct Target {
    place: Place,
    /// Whether it gets each log of [`TAGS`].
    selected: [bool; 3],
    /// Every selection so far: its tags, whether it allows more, and its level.
    selections: Vec<(Vec<String>, bool, String)>,
    decorators: Decorators,
    rotation: Rotation,
    file: OnceLock<Arc<LogFile>>,
}

#[derive(Clone)]
pub struct Logging {
    /// In the order by which `#n` names them.
    targets: Vec<Target>,
    configured: Vec<Place>,
}

impl Default for Logging {
    fn default() -> Self {
        let targets = [Stream::Output, Stream::Error].map(|stream| Target::new(Place::Stream(stream))).into();
        Self { targets, configured: Vec::new() }
    }
}

impl Logging {
    /// Takes what follows `-Xlog`. The error is what is wrong with it.
    pub fn configure(&mut self, text: &[u8]) -> Result<(), String> {
        let mut is_quoted = false;
        let mut parts = text.split(|&byte| {
            is_quoted ^= byte == b'"';
            byte == b':' && !is_quoted
        });
        let [before, selections, output, decorators, options] =
            std::array::from_fn(|_| parts.next().unwrap_or_default());
        let [selections, decorators, options] = [selections, decorators, options].map(String::from_utf8_lossy);
        match (before, &*selections, output) {
            ([_, ..], ..) => return Err("A colon must follow -Xlog".into()),
            (_, "disable", b"") => {
                *self = Self::default();
                self.select("all=off", STANDARD_OUTPUT);
            }
            // Asynchronous logging is accepted and ignored: lines are few, so they are written at once.
            (_, "async", b"" | b"off" | b"stall" | b"drop") => {}
            _ => {
                let place = self.place(output)?;
                // Only the first mention of an output sets its options.
                let is_new = !self.configured.contains(&place);
                self.configured.push(place.clone());
                let target = self.target(place);
                target.select(if selections.is_empty() { "all" } else { &selections })?;
                target.decorate(&decorators)?;
                options
                    .split(',')
                    .filter(|it| is_new && !it.is_empty())
                    .try_for_each(|option| target.set_option(option))?;
            }
        }
        Ok(())
    }

    pub fn select(&mut self, selections: &str, place: Place) {
        self.target(place).select(selections).expect("a valid selection");
    }

    /// The level that was last selected there for a log with these tags.
    pub fn level_on_standard_output(&self, tags: &[&str]) -> Option<&str> {
        let mut selections = self.targets.iter().find(|target| target.place == STANDARD_OUTPUT)?.selections.iter();
        let found = selections.rfind(|(wanted, allows_more, _)| {
            wanted.iter().all(|tag| tags.contains(&tag.as_str())) && (*allows_more || wanted.len() == tags.len())
        });
        found.map(|selection| selection.2.as_str())
    }

    fn place(&self, output: &[u8]) -> Result<Place, String> {
        match output {
            b"" | b"stdout" => Ok(STANDARD_OUTPUT),
            b"stderr" => Ok(Place::Stream(Stream::Error)),
            [b'#', index @ ..] => {
                let target = parse_size(index).and_then(|index| self.targets.get(index));
                target.map(|it| it.place.clone()).ok_or_else(|| "Invalid output index".into())
            }
            _ => Ok(Place::file(output.strip_prefix(b"file=").unwrap_or(output))),
        }
    }

    fn target(&mut self, place: Place) -> &mut Target {
        let index = self.targets.iter().position(|target| target.place == place).unwrap_or_else(|| {
            self.targets.push(Target::new(place));
            self.targets.len() - 1
        });
        &mut self.targets[index]
    }

    /// Creates the files, also those that get no log.
    pub fn open(&self) -> Result<[Log; 3], String> {
        let logs = <[Log; 3]>::default();
        self.connect(logs.each_ref()).map(|()| logs)
    }

    /// Gives the logs their outputs, or leaves all as they are if a file cannot be created.
    fn connect(&self, logs: [&Log; 3]) -> Result<(), String> {
        let outputs = self.targets.iter().map(Target::output).collect::<Result<Vec<_>, _>>()?;
        for (index, log) in logs.into_iter().enumerate() {
            let selected = self.targets.iter().zip(&outputs).filter(|(target, _)| target.selected[index]);
            log.set_outputs(selected.map(|(_, output)| output.clone()).collect());
        }
        Ok(())
    }

    /// Changes the logs of the running VM, by what would follow `-Xlog`. After an error nothing has changed.
    pub fn reconfigure(&mut self, logs: &Logs, text: &[u8]) -> Result<(), String> {
        let mut changed = self.as_running(logs);
        changed.configure(text)?;
        changed.connect(in_order(logs))?;
        *self = changed;
        Ok(())
    }

    /// Management beans turn the logs on standard output on and off by themselves.
    fn as_running(&self, logs: &Logs) -> Self {
        let mut running = self.clone();
        running.target(STANDARD_OUTPUT).selected = in_order(logs).map(Log::is_printing);
        running
    }

    pub fn rotate(&self) {
        self.targets.iter().filter_map(|target| target.file.get()).for_each(|file| file.rotate());
    }

    /// A line for each output.
    pub fn describe(&self, logs: &Logs) -> String {
        let line = |(index, target): (usize, &Target)| {
            let Rotation { archives, bytes } = target.rotation;
            let (name, options) = match &target.place {
                Place::Stream(Stream::Output) => ("stdout".into(), String::new()),
                Place::Stream(Stream::Error) => ("stderr".into(), String::new()),
                Place::File(name) => (
                    format!("file={}", String::from_utf8_lossy(name)),
                    format!(" filecount={archives},filesize={bytes}"),
                ),
            };
            let selected = TAGS.iter().zip(target.selected).filter(|(_, is_on)| *is_on);
            let selections: String = selected.map(|(tags, _)| format!(",{}=info", tags.join("+"))).collect();
            format!(" #{index}: {name} all=off{selections}{options}\n")
        };
        self.as_running(logs).targets.iter().enumerate().map(line).collect()
    }
}

/// In the order of [`TAGS`].
fn in_order(logs: &Logs) -> [&Log; 3] {
    [&logs.collection, &logs.loading, &logs.unloading]
}

impl Options {
    /// What `-Xlog` has configured. The copy shares the files that are open.
    pub fn logging(&self) -> Logging {
        self.logging.clone()
    }
}

impl Place {
    /// Quotes let a name hold colons.
    pub fn file(name: &[u8]) -> Self {
        Self::File(name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name).into())
    }
}

impl Target {
    fn new(place: Place) -> Self {
        Self {
            place,
            selected: [false; 3],
            selections: Vec::new(),
            decorators: Decorators::default(),
            rotation: Rotation::default(),
            file: OnceLock::new(),
        }
    }

    /// Creates the file, unless that has been done.
    fn output(&self) -> Result<Output, String> {
        let destination = match (&self.place, self.file.get()) {
            (Place::Stream(stream), _) => Destination::Stream(*stream),
            (Place::File(_), Some(file)) => Destination::File(file.clone()),
            (Place::File(name), None) => {
                let describe = |error| format!("Error opening log file '{}': {error}", String::from_utf8_lossy(name));
                let file = LogFile::create(name, self.rotation).map_err(describe)?;
                Destination::File(self.file.get_or_init(|| Arc::new(file)).clone())
            }
        };
        Ok(Output { destination, decorators: self.decorators })
    }

    fn select(&mut self, selections: &str) -> Result<(), String> {
        for selection in selections.to_ascii_lowercase().split(',') {
            let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
            let is_on = match level {
                "trace" | "debug" | "info" => true,
                "warning" | "error" | "off" => false,
                _ => return Err(format!("Invalid level '{level}' in log selection")),
            };
            let allows_more = tags == "all" || tags.ends_with('*');
            let wanted: Vec<_> = tags.trim_end_matches('*').split('+').filter(|&tag| tag != "all").collect();
            if let Some(tag) = wanted.iter().find(|&&tag| !hotspot::log_tags().any(|known| known == tag)) {
                return Err(format!("Invalid tag '{tag}' in log selection{}", help::suggest(tag, hotspot::log_tags())));
            }
            self.selections.push((wanted.iter().map(|&tag| tag.into()).collect(), allows_more, level.into()));
            for (selected, own) in self.selected.iter_mut().zip(TAGS) {
                if wanted.iter().all(|tag| own.contains(tag)) && (allows_more || wanted.len() == own.len()) {
                    *selected = is_on;
                }
            }
        }
        Ok(())
    }

    fn decorate(&mut self, names: &str) -> Result<(), String> {
        let decorators = if names.is_empty() { Ok(Decorators::default()) } else { Decorators::parse(names) };
        self.decorators = decorators.map_err(|name| format!("Invalid decorator '{name}'"))?;
        Ok(())
    }

    fn set_option(&mut self, option: &str) -> Result<(), String> {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        match (name, parse_size(value.as_bytes()), &self.place) {
            // No message has more than one line.
            ("foldmultilines", ..) if ["true", "false"].contains(&value) => {}
            ("filecount", Some(count @ ..=MOST_ARCHIVES), Place::File(_)) => self.rotation.archives = count,
            ("filesize", Some(bytes), Place::File(_)) => self.rotation.bytes = bytes,
            _ => return Err(format!("Invalid option '{option}' for log output")),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(options: &[&str]) -> Result<Logging, String> {
        let mut logging = Logging::default();
        options.iter().try_for_each(|option| logging.configure(option.as_bytes())).map(|()| logging)
    }

    #[test]
    fn selections_are_read_as_on_hotspot() {
        // For each log, the index of its output.
        for (options, expected) in [
            (&[":gc"][..], [Some(0), None, None]),
            (&[":gc*,safepoint:file=gc.log:time,tags:filecount=10"], [Some(2), None, None]),
            (&[":class*=debug,class+unload=off:stderr"], [None, Some(1), None]),
            (&[":class", ":gc+heap", ":all=warning:stderr", ":async"], [None, None, None]),
            (&["", ":disable", ":Class+Unload"], [None, None, Some(0)]),
            (&[":gc:\"a:b\"", ":class+load:file=\"a:b\"", ":class+unload:#2"], [Some(2); 3]),
        ] {
            let targets = configured(options).unwrap().targets;
            assert_eq!([0, 1, 2].map(|log| targets.iter().position(|it| it.selected[log])), expected, "{options:?}");
        }
    }

    #[test]
    fn a_bad_part_is_named() {
        for (option, message) in [
            (":gc=loud", "Invalid level 'loud' in log selection"),
            (":safepont", "Invalid tag 'safepont' in log selection\nDid you mean 'safepoint'?"),
            (":gc::tim", "Invalid decorator 'tim'"),
            (":gc:stdout::filecount=1", "Invalid option 'filecount=1' for log output"),
            (":gc:a::filesize=big", "Invalid option 'filesize=big' for log output"),
            ("x", "A colon must follow -Xlog"),
        ] {
            assert_eq!(configured(&[option]).err().as_deref(), Some(message));
        }
    }
}
