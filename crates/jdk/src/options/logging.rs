//! `-Xlog`: which of the VM's three logs a selection means, and where they go.
//!
//! Other tags select nothing, and decorators and the options of an output are ignored.

use std::fs::File;
use std::sync::Arc;

use runtime::log::{Log, Output};

/// Of collections, of loading and of unloading.
const TAGS: [&[&str]; 3] = [&["gc"], &["class", "load"], &["class", "unload"]];

#[derive(Default)]
pub struct Logging {
    /// For each log, the names of its outputs.
    outputs: [Vec<String>; 3],
}

impl Logging {
    /// Takes what follows `-Xlog`.
    pub fn configure(&mut self, text: &[u8]) -> Result<(), &'static str> {
        const INVALID: &str = "Invalid -Xlog option";
        let text = str::from_utf8(text).ok().and_then(|text| text.strip_prefix(':').or(text.is_empty().then_some("")));
        let mut parts = text.ok_or(INVALID)?.split(':');
        let selections = parts.next().filter(|it| !it.is_empty()).unwrap_or("all");
        let output = parts.next().filter(|it| !it.is_empty()).unwrap_or("stdout");
        if selections == "disable" {
            *self = Self::default();
        }
        for selection in selections.split(',') {
            let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
            let is_on = match level.to_ascii_lowercase().as_str() {
                "trace" | "debug" | "info" => true,
                "warning" | "error" | "off" => false,
                _ => return Err(INVALID),
            };
            let wanted: Vec<_> = tags.trim_end_matches('*').split('+').collect();
            for (outputs, own) in self.outputs.iter_mut().zip(TAGS) {
                let has_all = wanted.iter().all(|tag| own.contains(tag));
                if tags == "all" || has_all && (tags.ends_with('*') || wanted.len() == own.len()) {
                    outputs.retain(|known| known != output);
                    outputs.extend(is_on.then(|| output.to_owned()));
                }
            }
        }
        Ok(())
    }

    pub fn print(&mut self, selections: &str) {
        self.configure(format!(":{selections}").as_bytes()).expect("a valid selection");
    }

    /// Creates the files.
    pub fn open(&self) -> Result<[Log; 3], &'static str> {
        let logs = <[Log; 3]>::default();
        for name in self.outputs.iter().flatten().collect::<std::collections::BTreeSet<_>>() {
            let output = match name.as_str() {
                "stdout" => Output::Standard,
                "stderr" => Output::Error,
                _ => {
                    let path = name.strip_prefix("file=").unwrap_or(name).trim_matches('"');
                    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                    let path = path.replace("%p", &std::process::id().to_string()).replace("%t", &now.to_string());
                    Output::File(Arc::new(File::create(path).map_err(|_| "Error opening the log file of -Xlog")?))
                }
            };
            let users = logs.iter().zip(&self.outputs).filter(|(_, names)| names.contains(name));
            users.for_each(|(log, _)| log.add(output.clone()));
        }
        Ok(logs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selections_are_read_as_on_hotspot() {
        for (options, expected) in [
            (&[":gc"][..], ["stdout", "", ""]),
            (&[":gc*,safepoint:file=gc.log:time,tags:filecount=10"], ["file=gc.log", "", ""]),
            (&[":class*=debug,class+unload=off:stderr"], ["", "stderr", ""]),
            (&[":class", ":gc+heap", ":all=warning:stderr"], ["", "", ""]),
            (&["", ":disable", ":class+unload"], ["", "", "stdout"]),
        ] {
            let mut logging = Logging::default();
            options.iter().for_each(|option| logging.configure(option.as_bytes()).unwrap());
            assert_eq!(logging.outputs.map(|outputs| outputs.concat()), expected, "{options:?}");
        }
        assert!(Logging::default().configure(b":gc=loud").is_err() && Logging::default().configure(b"x").is_err());
    }
}
