//! The `vfprintf`, `exit` and `abort` hooks that a program which embeds the VM may pass to `JNI_CreateJavaVM`.

use std::ffi::{c_char, c_int, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use os::console;
use os::console::Stream;
use os::stdio::{self, FILE};

use crate::c_abi::cpu::{VaList, forward_variadic};

type Print = unsafe extern "C" fn(*mut FILE, *const c_char, *mut VaList) -> c_int;

static HOOKS: Hooks = Hooks { print: OnceLock::new(), exit: OnceLock::new(), abort: OnceLock::new() };

struct Hooks {
    print: OnceLock<Print>,
    exit: OnceLock<extern "C" fn(c_int)>,
    abort: OnceLock<extern "C" fn()>,
}

/// Does nothing unless the option names a hook.
///
/// # Safety
/// If it does, `function` is null or has that hook's signature.
pub unsafe fn register(option: &[u8], function: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        match option {
            _ if function.is_null() => {}
            b"exit" => _ = HOOKS.exit.set(transmute::<*mut c_void, extern "C" fn(c_int)>(function)),
            b"abort" => _ = HOOKS.abort.set(transmute::<*mut c_void, extern "C" fn()>(function)),
            b"vfprintf" => {
                _ = HOOKS.print.set(transmute::<*mut c_void, Print>(function));
                console::set_hook(print);
            }
            _ => {}
        }
    }
}

/// Prints through the hook if there is one, and else through the C library.
///
/// # Safety
/// As for C's `vfprintf`.
pub unsafe extern "C" fn vfprintf(file: *mut FILE, format: *const c_char, list: *mut VaList) -> c_int {
    // SAFETY: the caller's promise. The hook has the same contract.
    unsafe {
        match HOOKS.print.get() {
            Some(hook) => hook(file, format, list),
            None => stdio::vfprintf(file, format, list.cast()),
        }
    }
}

/// Only a variadic call can make the `va_list` that the hook takes.
fn print(stream: Stream, text: &str) {
    type Variadic = unsafe extern "C" fn(*mut FILE, *const c_char, ...) -> c_int;
    #[unsafe(naked)]
    unsafe extern "C" fn fprintf() {
        forward_variadic!(2, vfprintf)
    }
    let length = c_int::try_from(text.len()).unwrap_or(c_int::MAX);
    // SAFETY: that is the function's signature. The arguments fit the format, whose precision bounds the text.
    unsafe {
        let fprintf = transmute::<unsafe extern "C" fn(), Variadic>(fprintf);
        let file = if stream == Stream::Output { stdio::stdout } else { stdio::stderr };
        fprintf(file, c"%.*s".as_ptr(), length, text.as_ptr())
    };
}

/// Before the program's own `exit` or `halt` ends the process.
pub fn before_exit(status: c_int) {
    HOOKS.exit.get().inspect(|hook| hook(status));
}

/// Before a crash or a failed start ends it.
pub fn before_abort() {
    HOOKS.abort.get().inspect(|hook| hook());
}
