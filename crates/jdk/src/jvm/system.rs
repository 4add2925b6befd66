//! The process, its clocks and its memory, and which optional features the VM has.

use runtime::natives::{current_millis, nano_time, since_epoch};
use std::ffi::{CString, c_char, c_void};

use metadata::known;
use mutator::{Object, Result, Thread, heap, identity, strings};
use runtime::prelude::*;
use runtime::{collection, objects};

use super::exports;
use crate::jni::{Env, Reference, Unused};
use crate::library::jdk;
use crate::{jni, properties};

pub fn active_processors() -> i32 {
    jdk().options.processors().get() as i32
}

/// Decodes text from the command line or the environment, as the library does.
pub fn platform_string(thread: &mut Thread, bytes: &[u8]) -> Result<Object> {
    let decode =
        jdk().libjava().ok().and_then(|it| it.symbol(c"JNU_NewStringPlatform")).expect("libjava decodes strings");
    // SAFETY: that is the function's signature.
    let decode = unsafe {
        std::mem::transmute::<*mut c_void, extern "C" fn(usize, *const c_char) -> Reference>(decode.as_ptr())
    };
    let text = CString::new(bytes).expect("options and paths are C strings");
    // SAFETY: the function returns a local reference.
    let string = Env::of(thread).call_out(
        thread,
        |env| decode(env, text.as_ptr()),
        |thread, string| unsafe { string.get(thread) },
    )?;
    thread.non_null(string)
}

pub fn input_arguments(thread: &mut Thread) -> Result<Object> {
    known::string::CLASS
        .array_of(thread, &jdk().options.input_arguments, |thread, option| platform_string(thread, option))
}

exports!(
    fn JVM_GetProperties(thread: &mut Thread) -> Result<Object> {
        let texts: Vec<_> = properties::all(jdk()).into_iter().flat_map(|(name, value)| [name, value]).collect();
        known::string::CLASS.array_of(thread, texts, |thread, text| platform_string(thread, &text))
    }

    fn JVM_GetVmArguments(thread: &mut Thread) -> Result<Object> {
        input_arguments(thread)
    }

    fn JVM_GetTemporaryDirectory(thread: &mut Thread) -> Result<Object> {
        strings::new(thread, crate::private_files::TEMPORARY_FOLDER)
    }

    fn JVM_ArrayCopy(
        thread: &mut Thread,
        _class: Unused,
        source: Object,
        from: i32,
        target: Object,
        to: i32,
        length: i32,
    ) -> Result<()> {
        objects::array_copy(thread, &source, from, &target, to, length)
    }

    fn JVM_IHashCode(thread: &mut Thread, object: Option<Object>) -> Result<i32> {
        Ok(object.map_or(0, |object| identity::identity_hash(thread, &object) as i32))
    }

    fn JVM_InternString(thread: &mut Thread, string: Object) -> Result<Object> {
        strings::intern(thread, string)
    }
);

/// Exports that need no thread. Parameters that they ignore are left out, which C's convention allows.
macro_rules! plain_exports {
    ($($(#[$doc:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        extern "C" fn $name $parameters $(-> $result)? $body
    )*};
}

plain_exports!(
    fn JVM_CurrentTimeMillis() -> i64 {
        current_millis()
    }

    fn JVM_NanoTime() -> i64 {
        nano_time()
    }

    /// The nanoseconds from `offset` seconds after the epoch until now, or -1 if they may not fit.
    fn JVM_GetNanoTimeAdjustment(_env: usize, _class: usize, offset: i64) -> i64 {
        let now = since_epoch();
        let seconds = (now.as_secs() as i64).checked_sub(offset).filter(|seconds| seconds.unsigned_abs() < 1 << 32);
        seconds.map_or(-1, |seconds| seconds * 1_000_000_000 + i64::from(now.subsec_nanos()))
    }

    fn JVM_ActiveProcessorCount() -> i32 {
        active_processors()
    }

    fn JVM_GC() {
        let options = &jdk().options;
        if options.explicit_collections && options.explicit_collections_are_concurrent {
            Env::current().enter(collection::collect_concurrently);
        } else if options.explicit_collections {
            Env::current().enter(collection::collect_fully);
        }
    }

    fn JVM_MaxObjectInspectionAge() -> i64 {
        heap().statistics().last_collection.elapsed().as_millis() as i64
    }

    fn JVM_TotalMemory() -> i64 {
        heap().statistics().committed_bytes as i64
    }

    fn JVM_FreeMemory() -> i64 {
        let heap = heap().statistics();
        heap.committed_bytes.saturating_sub(heap.used_bytes) as i64
    }

    fn JVM_MaxMemory() -> i64 {
        heap().statistics().max_bytes as i64
    }

    /// Paths need no conversion on this system.
    fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
        path
    }

    fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
        jni::is_supported_version(version) && version <= jdk().home.jni_version()
    }

    fn JVM_IsPreviewEnabled() -> bool {
        jdk().options.preview
    }

    fn JVM_IsFinalizationEnabled() -> bool {
        jdk().options.finalization
    }

    /// The flight recorder keeps no statistics of finalizers.
    fn JVM_ReportFinalizationComplete() {}

    fn JVM_IsContinuationsSupported() -> bool {
        true
    }

    fn JVM_IsForeignLinkerSupported() -> bool {
        true
    }

    fn JVM_IsStaticallyLinked() -> bool {
        false
    }

    fn JVM_IsUseContainerSupport() -> bool {
        jdk().options.container_support
    }

    fn JVM_IsContainerized() -> bool {
        jdk().options.container_support && os::machine::is_limited()
    }

    /// No CDS archive is in use or being dumped, so this function and the next three have nothing to report.
    fn JVM_GetCDSConfigStatus() -> i32 {
        0
    }

    fn JVM_InitializeFromArchive() {}

    fn JVM_GetRandomSeedForDumping() -> i64 {
        0
    }

    fn JVM_NeedsClassInitBarrierForCDS() -> bool {
        false
    }
);
