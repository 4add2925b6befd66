//! Asymmetric fences: a rare thread has the kernel run a fence on all others, so that those need none of their own.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Registering takes the kernel many milliseconds, during which the process cannot end. So a short run does without.
const DELAY: Duration = Duration::from_millis(300);

pub(crate) fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Sets `is_ready` once [`fence_others`] may be called, which is never if the kernel refuses.
pub fn prepare(is_ready: &'static AtomicBool) {
    static STARTED: Once = Once::new();
    let register = || {
        std::thread::sleep(DELAY);
        is_ready.store(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), SeqCst);
    };
    STARTED.call_once(|| _ = std::thread::Builder::new().stack_size(64 << 10).spawn(register));
}

/// Returns once every other thread of the process has run a full fence, or has not been running.
pub fn fence_others() {
    // The kernel may be out of memory for a moment.
    while !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
        assert_eq!(crate::thread::errno(), libc::ENOMEM, "the process has registered for fences");
    }
}
