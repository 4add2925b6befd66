//! `jio_*`: the `printf` family, with -1 for text that does not fit.

use std::ffi::{c_char, c_int};

use libc::FILE;

use crate::hooks;
use crate::jni::cpu::{VaList, forward_variadic};

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(file: *mut FILE, format: *const c_char, arguments: *mut VaList) -> c_int;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: isize,
    format: *const c_char,
    list: *mut VaList,
) -> c_int {
    if size <= 0 {
        return -1;
    }
    // SAFETY: the contract is that of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size as usize, format, list) };
    if length as isize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut FILE, format: *const c_char, list: *mut VaList) -> c_int {
    // SAFETY: the contract is that of `vfprintf`, for the hook too.
    unsafe { hooks::vfprintf().unwrap_or(vfprintf)(file, format, list) }
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn jio_snprintf() {
    forward_variadic!(3, jio_vsnprintf)
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn jio_fprintf() {
    forward_variadic!(2, jio_vfprintf)
}
