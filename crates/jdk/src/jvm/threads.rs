//! The native methods of `java.lang.Thread`.

use std::ffi::CString;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use metadata::known;
use mutator::thread::Peer;
use mutator::{Object, Raw, strings};
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::prelude::*;
use runtime::{sync, threads};

use super::exports;
use crate::jni::Unused;

exports!(
    fn JVM_StartThread(thread: &mut Thread, object: Object) -> Result<()> {
        threads::start(thread, &object)
    }

    /// A priority is only recorded, since Linux does not let an ordinary user set one.
    fn JVM_SetThreadPriority(_thread: &mut Thread, object: Object, priority: i32) -> Result<()> {
        if let Some(fields) = object.reference(&known::thread::HOLDER) {
            fields.set(&known::thread_fields::PRIORITY, priority);
        }
        Ok(())
    }

    fn JVM_SleepNanos(thread: &mut Thread, _class: Unused, nanoseconds: i64) -> Result<()> {
        let negative = |_| thread.throw(&ILLEGAL_ARGUMENT, "nanosecond timeout value out of range");
        let duration = Duration::from_nanos(nanoseconds.try_into().map_err(negative)?);
        threads::sleep(thread, duration)
    }

    fn JVM_CurrentThread(thread: &mut Thread) -> Result<Option<Object>> {
        Ok(thread.object())
    }

    fn JVM_CurrentCarrierThread(thread: &mut Thread) -> Result<Option<Object>> {
        Ok(thread.carrier_object())
    }

    fn JVM_SetCurrentThread(thread: &mut Thread, _carrier: Unused, object: Object) -> Result<()> {
        thread.set_current(object.raw(thread));
        Ok(())
    }

    fn JVM_Interrupt(_thread: &mut Thread, object: Object) -> Result<()> {
        Peer::of(&object).into_iter().for_each(Peer::interrupt);
        Ok(())
    }

    fn JVM_HoldsLock(thread: &mut Thread, _class: Unused, object: Object) -> Result<bool> {
        Ok(sync::holds_lock(thread, &object))
    }

    fn JVM_GetAllThreads(thread: &mut Thread) -> Result<Object> {
        let all = threads::live_thread_objects(thread);
        known::thread::CLASS.array_of(thread, all, |_, element| Ok(element))
    }

    /// Only the calling thread can be given a native name, of which the kernel keeps 15 bytes.
    fn JVM_SetNativeThreadName(thread: &mut Thread, object: Object, name: Object) -> Result<()> {
        if Peer::of(&object) == Some(thread.peer())
            && let Ok(name) = CString::new(strings::to_utf8(&name))
        {
            os::thread::set_name(&name);
        }
        Ok(())
    }

    fn JVM_ScopedValueCache(thread: &mut Thread) -> Result<Option<Object>> {
        Ok(thread.scoped_value_cache.get(thread))
    }

    fn JVM_SetScopedValueCache(thread: &mut Thread, _class: Unused, cache: Option<Object>) -> Result<()> {
        thread.set_scoped_value_cache(Raw::of(thread, cache.as_ref()));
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
