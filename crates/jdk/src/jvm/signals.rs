//! Signals that Java code handles. The handler writes the signal's number to a pipe, and a thread reads it there.

use std::ffi::{CStr, c_char, c_int};
use std::io::{PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::sync::{LazyLock, OnceLock};

use libc::{SIG_DFL, SIG_IGN, sighandler_t};
use runtime::{Result, Thread, arguments, strings};

use crate::library::jdk;
use crate::{boot, thread_dump};

runtime::known_classes! {
    signal = "jdk/internal/misc/Signal" {
        method DISPATCH = "dispatch" "(I)V";
    }
}

/// How the library names its own handler, besides `SIG_DFL` and `SIG_IGN`.
const JAVA_HANDLER: sighandler_t = 2;
const REFUSED: sighandler_t = sighandler_t::MAX;

/// Linux's signals, from number 1.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
                     TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

static PIPE: OnceLock<PipeWriter> = OnceLock::new();

extern "C" fn forward(signal: c_int) {
    if let Some(pipe) = PIPE.get() {
        // SAFETY: `write` may be called in a handler, and `errno` is put back for the interrupted code.
        unsafe {
            let errno = *libc::__errno_location();
            libc::write(pipe.as_raw_fd(), [signal as u8].as_ptr().cast(), 1);
            *libc::__errno_location() = errno;
        }
    }
}

fn has_dispatcher() -> bool {
    static STARTED: LazyLock<bool> = LazyLock::new(|| {
        let start = |(reader, writer)| {
            PIPE.get_or_init(|| writer);
            std::thread::Builder::new().name("Signal Dispatcher".into()).spawn(move || dispatch(reader))
        };
        std::io::pipe().and_then(start).is_ok()
    });
    *STARTED
}

/// Attaches only once there is a signal, which most programs never get.
fn dispatch(mut pipe: PipeReader) {
    let mut number = [0];
    while pipe.read_exact(&mut number).is_ok() {
        let thread = Thread::attach();
        let deliver = || -> Result<()> {
            let group = thread.non_null(boot::groups().system.get(thread))?;
            boot::give_thread_object(thread, &group, Some(&strings::new(thread, "Signal Dispatcher")?), true)?;
            if c_int::from(number[0]) == libc::SIGQUIT {
                runtime::outln!("{}", thread_dump::text(thread));
                return Ok(());
            }
            signal::DISPATCH.call(thread, arguments![number[0]]).map(drop)
        };
        thread.detach(deliver().err());
    }
}

/// Answers the handler that was there.
fn set_handler(signal: c_int, handler: Option<sighandler_t>) -> Option<sighandler_t> {
    // SAFETY: a zeroed action is valid, and each handler that gets here is safe at any time.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        new.sa_sigaction = handler.unwrap_or_default();
        new.sa_flags = libc::SA_RESTART;
        let new = if handler.is_some() { &raw const new } else { std::ptr::null() };
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}

/// Takes the signals that are the VM's own, once it can run Java code on other threads.
pub fn install_signal_handlers() {
    if jdk().options.handles_shutdown_signals && has_dispatcher() {
        set_handler(libc::SIGQUIT, Some(forward as *const () as sighandler_t));
    }
}

/// Whether a shutdown signal is not the VM's to take: under `-Xrs`, or if the parent had it ignored.
fn is_left_alone(signal: c_int) -> Option<sighandler_t> {
    if ![libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&signal) {
        None
    } else if !jdk().options.handles_shutdown_signals {
        Some(REFUSED)
    } else {
        set_handler(signal, None).filter(|&handler| handler == SIG_IGN)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    NAMES.split(' ').position(|known| known.as_bytes() == name).map_or(-1, |index| index as c_int + 1)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RegisterSignal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    if [libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGQUIT].contains(&signal) || !has_dispatcher() {
        return REFUSED;
    }
    is_left_alone(signal).unwrap_or_else(|| {
        let forward = forward as *const () as sighandler_t;
        match set_handler(signal, Some(if handler == JAVA_HANDLER { forward } else { handler })) {
            Some(old) if old == forward => JAVA_HANDLER,
            Some(old @ (SIG_DFL | SIG_IGN | 3..)) => old,
            _ => REFUSED,
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    // SAFETY: the call has no precondition.
    is_left_alone(signal).is_none() && unsafe { libc::raise(signal) } == 0
}
