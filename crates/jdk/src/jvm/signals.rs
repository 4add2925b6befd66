//! Signals that Java code handles. The handler only passes the signal to the thread "Signal Dispatcher", through a pipe.

use std::ffi::{CStr, c_char, c_int};
use std::sync::{LazyLock, OnceLock};

use mutator::{Result, SafeThread, Thread, arguments};
use os::signal::pipe::{self, Signals};
use os::signal::{Disposition, SIG_DFL, SIG_IGN, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGQUIT, SIGSEGV, SIGTERM};
use runtime::prelude::*;

use crate::attaching;
use crate::library::jdk;

metadata::known_classes! {
    signal = "jdk/internal/misc/Signal" {
        method DISPATCH = "dispatch" "(I)V";
    }
}

/// The value by which `jdk.internal.misc.Signal` asks for a Java handler, beside `SIG_DFL` and `SIG_IGN`.
const JAVA_HANDLER: Disposition = 2;
const REFUSED: Disposition = Disposition::MAX;

const DISPATCHER: &str = "Signal Dispatcher";

static ON_QUIT: OnceLock<fn()> = OnceLock::new();

/// Starts the thread at the first call.
fn has_dispatcher() -> bool {
    static STARTED: LazyLock<bool> = LazyLock::new(|| {
        let start = |signals| std::thread::Builder::new().name(DISPATCHER.into()).spawn(move || dispatch(signals));
        pipe::open().and_then(start).is_ok()
    });
    *STARTED
}

/// The thread is attached only while it delivers a signal, which most programs never get.
fn dispatch(signals: Signals) {
    for number in signals {
        if let (SIGQUIT, Some(on_quit)) = (number, ON_QUIT.get()) {
            on_quit();
            continue;
        }
        let deliver = |thread: &mut Thread| -> Result<()> {
            attaching::adopt_system_thread(thread, DISPATCHER)?;
            signal::DISPATCH.call(thread, arguments![number]).map(drop)
        };
        // SAFETY: the thread has just been attached, and nothing else has it.
        unsafe { runtime::threads::detach(SafeThread::attach(), |thread| deliver(thread).err()) };
    }
}

/// Takes the signals that are the VM's own, once it can run Java code on other threads. `on_quit` is called on a thread
/// that is not attached.
pub fn install_signal_handlers(on_quit: fn()) {
    if jdk().options.handles_shutdown_signals && has_dispatcher() {
        ON_QUIT.get_or_init(|| on_quit);
        // SAFETY: the pipe's handler is async-signal-safe.
        unsafe { os::signal::set_disposition(SIGQUIT, pipe::handler()) };
    }
}

/// The VM does not handle a shutdown signal under `-Xrs`, or if the parent process had it ignored. For such a signal,
/// returns what to tell the library.
fn is_left_alone(signal: c_int) -> Option<Disposition> {
    if ![SIGHUP, SIGINT, SIGTERM].contains(&signal) {
        None
    } else if !jdk().options.handles_shutdown_signals {
        Some(REFUSED)
    } else {
        os::signal::disposition(signal).filter(|&handler| handler == SIG_IGN)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindSignal(name: *const c_char) -> c_int {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    os::signal::named(name).unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RegisterSignal(signal: c_int, handler: Disposition) -> Disposition {
    if [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGQUIT].contains(&signal) || !has_dispatcher() {
        return REFUSED;
    }
    is_left_alone(signal).unwrap_or_else(|| {
        let forward = pipe::handler();
        // SAFETY: the pipe's handler is async-signal-safe, and any other is one that this function has returned.
        match unsafe { os::signal::set_disposition(signal, if handler == JAVA_HANDLER { forward } else { handler }) } {
            Some(old) if old == forward => JAVA_HANDLER,
            Some(old @ (SIG_DFL | SIG_IGN | 3..)) => old,
            _ => REFUSED,
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RaiseSignal(signal: c_int) -> bool {
    is_left_alone(signal).is_none() && os::signal::raise(signal)
}
