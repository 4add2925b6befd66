//! Writing machine code while other threads run.

use crate::cpu;

/// The only way in which instructions get into memory. Any thread that learns the address afterwards may run them.
///
/// # Safety
/// There is room for them at `start`, in writable code memory that no thread runs.
pub unsafe fn write_code(start: *mut u8, code: &[u8]) {
    // SAFETY: the caller's promise.
    cpu::synchronize_instructions(unsafe {
        start.copy_from_nonoverlapping(code.as_ptr(), code.len());
        std::slice::from_raw_parts(start, code.len())
    });
}
