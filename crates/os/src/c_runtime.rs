//! `libgcc_s` and `libm`, which the VM does without since loading them takes a twentieth of a short run. C code must not notice.

use std::ffi::{c_int, c_void};
use std::sync::Once;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, argument: *mut c_void) -> c_int;
}

/// The VM has a copy of GCC's unwinder, which fills its table of registers when it first walks a stack. The C library cancels a thread
/// with `libgcc_s`'s, and at a frame of the VM's the copy would abort for lack of that table.
pub fn prepare_unwinder() {
    const END_OF_STACK: c_int = 5;
    extern "C" fn stop(_context: *mut c_void, _argument: *mut c_void) -> c_int {
        END_OF_STACK
    }
    // SAFETY: the callback touches nothing.
    unsafe { _Unwind_Backtrace(stop, std::ptr::null_mut()) };
}

/// To be called before a program's library is loaded. HotSpot brings `libm` into the global scope, so many forget to name it.
pub fn offer_math_library() {
    static OFFERED: Once = Once::new();
    // SAFETY: it is part of the C library. If it fails to load, the library that needs it reports the missing symbol.
    OFFERED.call_once(|| _ = unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) });
}
