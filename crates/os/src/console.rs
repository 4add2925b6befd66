//! The VM's own output. Unlike with `println!`, it is dropped when nothing reads it any more, as under `| head`: that
//! is no reason to end the program.
//!
//! Without a hook nothing here allocates, so a crash report can use it.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

static HOOK: OnceLock<fn(Stream, &str)> = OnceLock::new();
static ONLY_STREAM: OnceLock<Stream> = OnceLock::new();

/// Gives all further output to a program that embeds the VM.
pub fn set_hook(hook: fn(Stream, &str)) {
    _ = HOOK.set(hook);
}

/// Sends the lines of both [`outln!`](crate::outln) and [`errln!`](crate::errln) to this stream.
pub fn redirect(stream: Stream) {
    _ = ONLY_STREAM.set(stream);
}

impl Stream {
    /// Writes to this very stream, whatever [`redirect`] says.
    pub fn write(self, text: Arguments) {
        match (HOOK.get(), self) {
            (Some(hook), _) => hook(self, &text.to_string()),
            (None, Self::Output) => _ = std::io::stdout().write_fmt(text),
            (None, Self::Error) => _ = std::io::stderr().write_fmt(text),
        }
    }

    pub fn print_line(self, line: Arguments) {
        ONLY_STREAM.get().unwrap_or(&self).write(format_args!("{line}\n"));
    }
}

/// A line on standard output.
#[macro_export]
macro_rules! outln {
    ($($format:tt)*) => { $crate::console::Stream::Output.print_line(format_args!($($format)*)) };
}

/// A line on standard error.
#[macro_export]
macro_rules! errln {
    ($($format:tt)*) => { $crate::console::Stream::Error.print_line(format_args!($($format)*)) };
}
