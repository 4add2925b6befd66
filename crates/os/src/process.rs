//! The process: whose it is, and ending it abruptly.

use std::ffi::c_int;

pub fn effective_user_id() -> u32 {
    // SAFETY: the call has no precondition.
    unsafe { libc::geteuid() }
}

/// Ends the process without running exit handlers, which could pull things from under the threads that still run.
pub fn exit_at_once(status: c_int) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status) }
}
