//! Signals: their numbers, masks and plain handlers. [`chaining`] has the handlers that see a fault's registers, and
//! [`pipe`] hands signals to a thread.

pub mod chaining;
pub mod pipe;

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

pub use libc::{SIG_DFL, SIG_IGN};
pub use libc::{
    SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGPIPE, SIGQUIT, SIGSEGV, SIGSTKFLT, SIGTERM, SIGXFSZ,
};

/// `SIG_DFL`, `SIG_IGN`, or the address of a handler.
pub type Disposition = libc::sighandler_t;

/// Linux's signals, from number 1.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
                     TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// The signal of a name such as `TERM`.
pub fn named(name: &[u8]) -> Option<c_int> {
    NAMES.split(' ').position(|known| known.as_bytes() == name).map(|index| index as c_int + 1)
}

/// What the kernel tells a handler about its signal.
#[repr(transparent)]
pub struct Info(libc::siginfo_t);

impl Info {
    /// Whether a process has sent the signal, as opposed to an instruction raising it.
    pub fn was_sent(&self) -> bool {
        self.0.si_code <= 0
    }

    /// For `SIGBUS`: whether nothing backs the address, as past the end of a mapped file.
    pub fn is_unbacked_address(&self) -> bool {
        self.0.si_code == libc::BUS_ADRERR
    }

    /// The address of a fault. For other signals it means nothing.
    pub fn address(&self) -> usize {
        // SAFETY: the kernel fills the whole structure, and any bits are an address.
        unsafe { self.0.si_addr() }.addr()
    }
}

/// `None` if there is no such signal.
pub fn disposition(signal: c_int) -> Option<Disposition> {
    // SAFETY: a zeroed action is valid, and the call only writes it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (libc::sigaction(signal, null(), &mut action) == 0).then_some(action.sa_sigaction)
    }
}

/// Returns the disposition that was there, or `None` if the signal cannot be handled. Interrupted calls are restarted.
///
/// # Safety
/// A handler takes the signal's number, and is async-signal-safe.
pub unsafe fn set_disposition(signal: c_int, disposition: Disposition) -> Option<Disposition> {
    // SAFETY: a zeroed action is valid, and the rest is the caller's promise.
    unsafe {
        let (mut new, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        new.sa_sigaction = disposition;
        new.sa_flags = libc::SA_RESTART;
        (libc::sigaction(signal, &new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}

/// Sends a signal to the calling thread, and says whether there is such a signal.
pub fn raise(signal: c_int) -> bool {
    // SAFETY: the call has no precondition.
    unsafe { libc::raise(signal) == 0 }
}

/// Sends a signal to the thread of this process that has this [id](crate::thread::id), and says whether there is one.
pub fn send_to_thread(id: u32, signal: c_int) -> bool {
    // SAFETY: the call has no precondition.
    unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), id, signal) == 0 }
}

/// Lets the calling thread get these signals.
pub fn unblock(signals: &[c_int]) {
    // SAFETY: the set is initialized before it is read, and only this thread's mask changes.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
    }
}

/// Ends the process as the signal does when nothing handles it.
pub fn die_of(signal: c_int) -> ! {
    /// The kernel's `sigaction` is four words, and zeros mean `SIG_DFL`.
    const DEFAULT_ACTION: [u64; 4] = [0; 4];
    // SAFETY: the action and the size of a set are the kernel's. The C library's function could be interposed.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, &DEFAULT_ACTION, null::<c_void>(), size_of::<u64>()) };
    unblock(&[signal]);
    raise(signal);
    // The first process of a container is not ended by a signal that it sends itself.
    std::process::abort()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_have_the_c_librarys_numbers() {
        let found = ["HUP", "BUS", "XFSZ", "SYS", "SIGHUP", ""].map(|name| named(name.as_bytes()));
        assert_eq!(found, [Some(SIGHUP), Some(SIGBUS), Some(SIGXFSZ), Some(libc::SIGSYS), None, None]);
    }
}
