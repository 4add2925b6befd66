//! The native methods of `java.lang.Thread`.

use std::ffi::CString;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::thread::{Peer, live_thread_objects};
use runtime::{Object, Result, Thread, known, strings, sync};

use super::exports;
use crate::jni::Unused;

exports!(
    fn JVM_StartThread(thread: &Thread, object: Object) -> Result<()> {
        thread.start(&object)
    }

    /// A priority is only recorded, since Linux does not let an ordinary user set one.
    fn JVM_SetThreadPriority(_thread: &Thread, object: Object, priority: i32) -> Result<()> {
        if let Some(fields) = object.reference(&known::thread::HOLDER) {
            fields.set(&known::thread_fields::PRIORITY, priority);
        }
        Ok(())
    }

    fn JVM_SleepNanos(thread: &Thread, _class: Unused, nanoseconds: i64) -> Result<()> {
        let negative = |_| thread.throw(&ILLEGAL_ARGUMENT, "nanosecond timeout value out of range");
        thread.sleep(Duration::from_nanos(nanoseconds.try_into().map_err(negative)?))
    }

    fn JVM_CurrentThread(thread: &Thread) -> Result<Option<Object>> {
        Ok(thread.object())
    }

    fn JVM_CurrentCarrierThread(thread: &Thread) -> Result<Option<Object>> {
        Ok(thread.carrier_object())
    }

    fn JVM_SetCurrentThread(thread: &Thread, _carrier: Unused, object: Object) -> Result<()> {
        thread.set_object(Some(&object));
        Ok(())
    }

    fn JVM_Interrupt(_thread: &Thread, object: Object) -> Result<()> {
        Peer::of(&object).into_iter().for_each(Peer::interrupt);
        Ok(())
    }

    fn JVM_HoldsLock(thread: &Thread, _class: Unused, object: Object) -> Result<bool> {
        Ok(sync::holds_lock(thread, &object))
    }

    fn JVM_GetAllThreads(thread: &Thread) -> Result<Object> {
        known::thread::CLASS.array_of(thread, live_thread_objects(thread), Ok)
    }

    /// Only the calling thread can be given a native name, of which the kernel keeps 15 bytes.
    fn JVM_SetNativeThreadName(thread: &Thread, object: Object, name: Object) -> Result<()> {
        if Peer::of(&object) == Some(thread.peer())
            && let Ok(name) = CString::new(strings::to_utf8(&name))
        {
            os::thread::set_name(&name);
        }
        Ok(())
    }

    fn JVM_ScopedValueCache(thread: &Thread) -> Result<Option<Object>> {
        Ok(thread.scoped_value_cache.get(thread))
    }

    fn JVM_SetScopedValueCache(thread: &Thread, _class: Unused, cache: Option<Object>) -> Result<()> {
        thread.scoped_value_cache.set(cache.as_ref());
        Ok(())
    }
);

#[unsafe(no_mangle)]
extern "C" fn JVM_Yield() {
    std::thread::yield_now();
}

/// Has nothing to do: an object that is passed to a native method escapes, and so is not scalar replaced.
#[unsafe(no_mangle)]
extern "C" fn JVM_EnsureMaterializedForStackWalk_func() {}

/// The address of the counter from which the library takes thread ids. It gives the main thread 3.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetNextThreadIdOffset() -> *mut i64 {
    static NEXT_ID: AtomicI64 = AtomicI64::new(4);
    NEXT_ID.as_ptr()
}
