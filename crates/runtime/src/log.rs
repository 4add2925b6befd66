//! The logs that `-Xlog` and `-verbose` turn on, with lines in the form of HotSpot's.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::vm;

#[derive(Clone)]
pub enum Output {
    Standard,
    Error,
    File(Arc<File>),
}

/// Where the lines about one subject go.
#[derive(Default)]
pub struct Log(RwLock<Vec<Output>>);

impl Log {
    pub fn add(&self, output: Output) {
        self.0.write().push(output);
    }

    /// Whether it goes to standard output.
    pub fn is_printing(&self) -> bool {
        self.0.read().iter().any(|output| matches!(output, Output::Standard))
    }

    pub fn set_printing(&self, is_on: bool) {
        let mut outputs = self.0.write();
        outputs.retain(|output| !matches!(output, Output::Standard));
        outputs.extend(is_on.then_some(Output::Standard));
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.0.read().is_empty()
    }

    pub(crate) fn write(&self, tags: &str, message: std::fmt::Arguments) {
        for output in self.0.read().iter() {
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
