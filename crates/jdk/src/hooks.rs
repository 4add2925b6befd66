//! The `vfprintf`, `exit` and `abort` hooks that a program which embeds the VM may pass to `JNI_CreateJavaVM`.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use libc::FILE;
use runtime::console::{self, Stream};

use crate::jni::cpu::VaList;

type Print = unsafe extern "C" fn(*mut FILE, *const c_char, *mut VaList) -> c_int;

static PRINT: OnceLock<Print> = OnceLock::new();
static EXIT: OnceLock<extern "C" fn(c_int)> = OnceLock::new();
static ABORT: OnceLock<extern "C" fn()> = OnceLock::new();

unsafe extern "C" {
    static stdout: *mut FILE;
    static stderr: *mut FILE;
    /// Ours, declared as C sees it: only a variadic call can make the `va_list` that the hook takes.
    fn jio_fprintf(file: *mut FILE, format: *const c_char, ...) -> c_int;
}

/// Does nothing unless the option names a hook.
///
/// # Safety
/// If it does, `function` is null or has that hook's signature.
pub unsafe fn register(option: &[u8], function: *mut c_void) {
    use std::mem::transmute;
    // SAFETY: the caller's promise.
    unsafe {
        match option {
            _ if function.is_null() => {}
            b"exit" => _ = EXIT.set(transmute::<*mut c_void, extern "C" fn(c_int)>(function)),
            b"abort" => _ = ABORT.set(transmute::<*mut c_void, extern "C" fn()>(function)),
            b"vfprintf" => {
                _ = PRINT.set(transmute::<*mut c_void, Print>(function));
                console::set_hook(print);
            }
            _ => {}
        }
    }
}

pub fn vfprintf() -> Option<Print> {
    PRINT.get().copied()
}

fn print(stream: Stream, text: &str) {
    let length = c_int::try_from(text.len()).unwrap_or(c_int::MAX);
    // SAFETY: the arguments fit the format, whose precision keeps the reader within the text.
    unsafe {
        jio_fprintf(if stream == Stream::Output { stdout } else { stderr }, c"%.*s".as_ptr(), length, text.as_ptr())
    };
}

/// Before the program's own `exit` or `halt` ends the process.
pub fn before_exit(status: c_int) {
    EXIT.get().inspect(|hook| hook(status));
}

/// Before a crash or a failed start ends it.
pub fn before_abort() {
    ABORT.get().inspect(|hook| hook());
}
