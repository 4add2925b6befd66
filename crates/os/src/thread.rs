//! The calling thread as the kernel and the C library see it: its id, its name, its `errno`, and a call at its end.

use std::ffi::{CStr, c_int, c_void};
use std::num::NonZeroUsize;

/// The kernel's id, which `top` and `/proc` show. That of a process's first thread is the process's.
pub fn id() -> u32 {
    // SAFETY: the call has no precondition.
    unsafe { libc::gettid() as u32 }
}

/// The nice value of any thread.
pub fn priority(id: u32) -> c_int {
    // SAFETY: the call has no precondition.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, id) }
}

/// The kernel keeps the first 15 bytes.
pub fn set_name(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Gives the calling thread a table of descriptors of its own, which is empty. Says whether it could, which takes Linux 5.9.
/// The thread blocks signals from then on, since their handlers use the process's descriptors.
///
/// # Safety
/// The thread goes on to use no descriptor that another has opened, and gives none to another.
pub unsafe fn keep_descriptors_apart() -> bool {
    // SAFETY: zeros are a valid set, and the other threads' table stays as it is.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
        libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0
    }
}

#[inline]
pub fn errno() -> c_int {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() }
}

pub fn errno_address() -> usize {
    // SAFETY: the function has no preconditions.
    unsafe { libc::__errno_location() }.expose_provenance()
}

#[inline]
pub fn set_errno(value: c_int) {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = value }
}

/// A function that threads can ask to have called as they end: the destructor of a POSIX key.
///
/// It runs after the destructors of Rust's and C++'s thread-locals. If that of another key arms the hook again, the C
/// library calls it again.
#[derive(Clone, Copy)]
pub struct ExitHook(libc::pthread_key_t);

impl ExitHook {
    /// Fails if the process has no key left. The key is never given back.
    pub fn new(hook: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: there is a place for the key, and the hook is safe with any argument.
        (unsafe { libc::pthread_key_create(&mut key, Some(hook)) } == 0).then_some(Self(key))
    }

    /// Has the hook called when the calling thread ends, with `argument` as the address of its pointer.
    pub fn arm(self, argument: NonZeroUsize) {
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::without_provenance(argument.get())) };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn an_exit_hook_runs_for_the_threads_that_armed_it() {
        static SUM: AtomicUsize = AtomicUsize::new(0);
        extern "C" fn add(argument: *mut c_void) {
            SUM.fetch_add(argument.addr(), SeqCst);
        }
        let hook = ExitHook::new(add).unwrap();
        for argument in [3, 0, 4].map(NonZeroUsize::new) {
            std::thread::spawn(move || argument.map(|argument| hook.arm(argument))).join().unwrap();
        }
        assert_eq!(SUM.load(SeqCst), 7);
    }
}
