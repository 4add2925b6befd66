//! C's streams and formatted output. A `va_list` is passed by its address, which is what both CPUs' ABIs do.

use std::ffi::{c_char, c_int, c_void};

pub use libc::FILE;

unsafe extern "C" {
    pub static stdout: *mut FILE;
    pub static stderr: *mut FILE;
    pub fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut c_void) -> c_int;
    pub fn vfprintf(file: *mut FILE, format: *const c_char, arguments: *mut c_void) -> c_int;
}
