//! Loading native libraries, and the plain locks that they borrow from the VM.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use os::shared_object::SharedObject;
use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;
use runtime::exceptions::UNSATISFIED_LINK_ERROR;
use runtime::prelude::*;

use crate::jni::Env;
use crate::library::jdk;

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(name: *const c_char, throws: u8) -> Option<SharedObject> {
    // SAFETY: the name is a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let report = |error: &String| {
        let message = format_args!("{}: {error}", name.to_string_lossy());
        if throws != 0 {
            Env::current().serve(|thread| Err::<(), _>(thread.throw(&UNSATISFIED_LINK_ERROR, message)));
        }
    };
    os::c_runtime::offer_math_library();
    // SAFETY: Java code that may load a library vouches for it.
    unsafe { SharedObject::open(name) }.inspect_err(report).ok()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> Option<SharedObject> {
    jdk().home.open_library("zip").ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: SharedObject) {
    // SAFETY: the class library is done with it.
    unsafe { library.close() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: SharedObject, name: *const c_char) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    library.symbol(unsafe { CStr::from_ptr(name) })
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Option<Box<RawMutex>>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(monitor: &RawMutex) -> i32 {
    monitor.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: &RawMutex) {
    // SAFETY: the caller has entered it.
    unsafe { monitor.unlock() }
}
