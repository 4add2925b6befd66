//! The self-pipe technique: a handler writes its signal's number to a pipe, and a thread that may do anything reads it.

use std::ffi::c_int;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;

use super::Disposition;
use crate::thread;

static WRITER: OnceLock<PipeWriter> = OnceLock::new();

/// The signals that [`handler`] has got, in order. `next` waits for one.
pub struct Signals(PipeReader);

/// Makes the pipe, of which a process has one.
pub fn open() -> io::Result<Signals> {
    let (reader, writer) = io::pipe()?;
    WRITER.set(writer).map_err(|_| io::ErrorKind::AlreadyExists)?;
    Ok(Signals(reader))
}

/// The handler that writes to the pipe. It is async-signal-safe, and drops signals until the pipe is open.
pub fn handler() -> Disposition {
    forward as *const () as Disposition
}

extern "C" fn forward(signal: c_int) {
    if let Some(pipe) = WRITER.get() {
        let errno = thread::errno();
        // SAFETY: the call reads one byte, and may be made in a handler.
        unsafe { libc::write(pipe.as_raw_fd(), [signal as u8].as_ptr().cast(), 1) };
        thread::set_errno(errno);
    }
}

impl Iterator for Signals {
    type Item = c_int;

    fn next(&mut self) -> Option<c_int> {
        let mut number = [0];
        self.0.read_exact(&mut number).ok().map(|()| number[0].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signal::{disposition, raise, set_disposition};

    #[test]
    fn signals_come_out_of_the_pipe_in_order() {
        let (signals, sent) = (open().unwrap(), [libc::SIGUSR2, libc::SIGUSR1]);
        for signal in sent {
            // SAFETY: the handler is async-signal-safe.
            unsafe { set_disposition(signal, handler()) };
            assert!(disposition(signal) == Some(handler()) && raise(signal));
        }
        assert_eq!(signals.take(2).collect::<Vec<_>>(), sent);
        assert!(open().is_err());
    }
}
