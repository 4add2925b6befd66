//! The logs that `-Xlog` and `-verbose` turn on, with lines in the form of HotSpot's unified logging.

mod decorators;
mod file;
mod subjects;

use std::sync::Arc;

pub use decorators::Decorators;
pub use file::{LogFile, Rotation};
use locks::{RwLock, rank};
use os::console::Stream;
pub use subjects::Logs;

#[derive(Clone)]
pub enum Destination {
    Stream(Stream),
    File(Arc<LogFile>),
}

#[derive(Clone)]
pub struct Output {
    pub destination: Destination,
    pub decorators: Decorators,
}

impl Output {
    fn is_standard(&self) -> bool {
        matches!(self.destination, Destination::Stream(Stream::Output))
    }
}

/// Where the lines about one subject go.
#[derive(Default)]
pub struct Log(RwLock<rank::Log, Vec<Output>>);

impl Log {
    pub fn set_outputs(&self, outputs: Vec<Output>) {
        *self.0.write() = outputs;
    }

    /// Whether it goes to standard output.
    pub fn is_printing(&self) -> bool {
        self.0.read().iter().any(Output::is_standard)
    }

    pub fn set_printing(&self, is_on: bool) {
        let mut outputs = self.0.write();
        if !is_on {
            outputs.retain(|output| !output.is_standard());
        } else if !outputs.iter().any(Output::is_standard) {
            outputs
                .push(Output { destination: Destination::Stream(Stream::Output), decorators: Decorators::default() });
        }
    }

    fn is_on(&self) -> bool {
        !self.0.read().is_empty()
    }

    fn write(&self, tags: &str, message: std::fmt::Arguments) {
        for output in self.0.read().iter() {
            let line = format!("{}{message}\n", output.decorators.prefix(runtime::started().elapsed(), tags));
            match &output.destination {
                Destination::Stream(stream) => stream.write(format_args!("{line}")),
                Destination::File(file) => file.append(&line),
            }
        }
    }
}
