//! The process: whose it is, whether another exists, and how it ends.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

pub fn effective_user_id() -> u32 {
    // SAFETY: the call has no precondition.
    unsafe { libc::geteuid() }
}

/// The effective user's name, if the system knows one.
pub fn user_name() -> Option<OsString> {
    user_entry(|entry| entry.pw_name)
}

/// The effective user's home, whatever `HOME` says.
pub fn user_home() -> Option<OsString> {
    user_entry(|entry| entry.pw_dir)
}

/// A text of the effective user's entry in the user database.
fn user_entry(text: fn(&libc::passwd) -> *mut c_char) -> Option<OsString> {
    let (mut texts, mut found) = (vec![0; 16 << 10], std::ptr::null_mut());
    // SAFETY: zeros are a valid entry, and the call is told the size of the buffer, into which the text then points.
    unsafe {
        let mut entry = std::mem::zeroed();
        libc::getpwuid_r(effective_user_id(), &mut entry, texts.as_mut_ptr(), texts.len(), &mut found);
        Some(OsStr::from_bytes(CStr::from_ptr(text(found.as_ref()?)).to_bytes()).to_owned())
    }
}

/// Whether a process or a thread of any user has this id.
pub fn exists(id: u32) -> bool {
    // SAFETY: the call has no precondition, and signal zero is never sent.
    let probe = |id| unsafe { libc::kill(id, 0) } == 0 || crate::thread::errno() != libc::ESRCH;
    libc::pid_t::try_from(id).is_ok_and(|id| id > 0 && probe(id))
}

/// Has `exit` call the function, in this process and in those that it forks.
pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: the function is safe to call.
    unsafe { libc::atexit(function) };
}

/// Ends the process without running exit handlers, which could pull things from under the threads that still run.
pub fn exit_at_once(status: c_int) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status) }
}
