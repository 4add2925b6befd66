//! `jio_*`: the `printf` family, with -1 for text that does not fit.

use std::ffi::{c_char, c_int};

use os::stdio::{FILE, vsnprintf};

use crate::c_abi::cpu::{VaList, forward_variadic};
use crate::hooks;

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
    let length = unsafe { vsnprintf(buffer, size as usize, format, list.cast()) };
    if length as isize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut FILE, format: *const c_char, list: *mut VaList) -> c_int {
    // SAFETY: the contract is that of `vfprintf`.
    unsafe { hooks::vfprintf(file, format, list) }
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
