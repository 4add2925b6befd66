//! A word that threads can sleep on. Unlike a condition variable it has no lock, so one call wakes all of them at once.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicU32, compiler_fence};

#[derive(Default)]
pub struct Futex(AtomicU32);

impl Futex {
    /// Sleeps unless the word differs from `expected`. It may return for no reason.
    pub fn wait(&self, expected: u32) {
        self.call(libc::FUTEX_WAIT, expected, None);
    }

    /// As [`Self::wait`], for a millisecond at most.
    pub fn wait_briefly(&self, expected: u32) {
        self.call(libc::FUTEX_WAIT, expected, Some(&libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 }));
    }

    /// A releasing store, which other threads may see only after this thread's later loads, unless they
    /// [fence it](crate::fences::fence_others).
    #[inline]
    pub fn store_unfenced(&self, value: u32) {
        self.0.store(value, Release);
        compiler_fence(SeqCst);
    }

    pub fn wake_all(&self) {
        self.call(libc::FUTEX_WAKE, i32::MAX as u32, None);
    }

    /// Keeps `errno`, which a native method that has just returned may have set for its caller.
    fn call(&self, operation: libc::c_int, argument: u32, timeout: Option<&libc::timespec>) {
        let (errno, timeout) = (crate::thread::errno(), timeout.map_or(std::ptr::null(), std::ptr::from_ref));
        // SAFETY: the kernel only reads the word.
        unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, argument, timeout)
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
