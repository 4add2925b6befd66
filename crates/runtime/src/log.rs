//! The logs that `-Xlog` and `-verbose` turn on, with lines in the form of HotSpot's.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use crate::vm;

#[derive(Clone, Debug)]
pub enum Output {
    Standard,
    Error,
    File(Arc<File>),
}

/// Where the lines about one subject go.
#[derive(Clone, Debug, Default)]
pub struct Log(pub Vec<Output>);

impl Log {
    pub fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn write(&self, tags: &str, message: std::fmt::Arguments) {
        for output in &self.0 {
            let line = format!("[{:.3}s][info][{tags}] {message}\n", vm().started.elapsed().as_secs_f64());
            // A log that cannot be written is no reason to stop the program.
            _ = match output {
                Output::Standard => std::io::stdout().write_all(line.as_bytes()),
                Output::Error => std::io::stderr().write_all(line.as_bytes()),
                Output::File(file) => (&**file).write_all(line.as_bytes()),
            };
        }
    }
}
