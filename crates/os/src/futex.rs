//! A word that threads can sleep on. Unlike a condition variable it has no lock, so one call wakes all of them at once.

use std::ops::Deref;
use std::sync::atomic::AtomicU32;

#[derive(Default)]
pub struct Futex(AtomicU32);

impl Futex {
    /// Sleeps unless the word differs from `expected`. It may return for no reason.
    pub fn wait(&self, expected: u32) {
        self.call(libc::FUTEX_WAIT, expected);
    }

    pub fn wake_all(&self) {
        self.call(libc::FUTEX_WAKE, i32::MAX as u32);
    }

    /// Keeps `errno`, which a native method that has just returned may have set for its caller.
    fn call(&self, operation: libc::c_int, argument: u32) {
        let (errno, no_timeout) = (crate::thread::errno(), std::ptr::null::<libc::timespec>());
        // SAFETY: the kernel only reads the word.
        unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, argument, no_timeout)
        };
        crate::thread::set_errno(errno);
    }
}

impl Deref for Futex {
    type Target = AtomicU32;

    #[inline]
    fn deref(&self) -> &AtomicU32 {
        &self.0
    }
}
