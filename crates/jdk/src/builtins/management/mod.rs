//! The native methods behind `java.lang.management`. One that is not listed throws an error with its name.

mod flags;
mod internals;
mod memory;
mod threads;

use std::time::SystemTime;

use metadata::known;
use mutator::{Object, Result, Thread, heap};
use runtime::builtin;
use runtime::natives::Builtin;
use runtime::prelude::*;
use runtime::threads::live_thread_objects;

use crate::jvm;
use crate::library::jdk;

metadata::known_classes! {
    management = "sun/management/VMManagementImpl" {
        field CONTENTION = "threadContentionMonitoringSupport";
        field OWN_CPU_TIME = "currentThreadCpuTimeSupport";
        field OTHERS_CPU_TIME = "otherThreadCpuTimeSupport";
        field COMPILATION_TIME = "compTimeMonitoringSupport";
        field MONITORS = "objectMonitorUsageSupport";
        field SYNCHRONIZERS = "synchronizerUsageSupport";
        field ALLOCATION = "threadAllocatedMemorySupport";
    }
}

pub fn find(class: &str, name: &str) -> Option<Builtin> {
    match class.rsplit('/').next()? {
        "VMManagementImpl" => find_of_vm(name).or_else(|| threads::find(name)).or_else(|| internals::find(name)),
        "HotspotThread" => internals::find(name),
        "ThreadImpl" => threads::find(name),
        "ClassLoadingImpl" if name == "setVerboseClass" => Some(builtin!(|_: &mut Thread, is_on: bool| {
            jdk().logs().loading.set_printing(is_on);
            jdk().logs().unloading.set_printing(is_on);
            Ok(())
        })),
        "Flag" => flags::find(name),
        "MemoryImpl" => memory::find_of_memory(name),
        "MemoryPoolImpl" => memory::find_of_pool(name),
        "MemoryManagerImpl" | "GarbageCollectorImpl" | "GarbageCollectorExtImpl" | "GcInfoBuilder" => {
            memory::find_of_manager(name)
        }
        _ => None,
    }
}

fn find_of_vm(name: &str) -> Option<Builtin> {
    Some(match name {
        "initOptionalSupportFields" => builtin!(declare_support),
        "getVmArguments0" => builtin!(|thread: &mut Thread, _: Object| jvm::input_arguments(thread)),
        // Nothing is ever recorded ahead of time.
        "endAOTRecording" => builtin!(|_: &mut Thread, _: Object| Ok(false)),
        "getProcessId" => builtin!(|_: &mut Thread, _: Object| Ok(std::process::id() as i32)),
        "getAvailableProcessors" => builtin!(|_: &mut Thread, _: Object| Ok(jvm::active_processors())),
        "getUptime0" => builtin!(|_: &mut Thread, _: Object| Ok(runtime::started().elapsed().as_millis() as i64)),
        "getStartupTime" => builtin!(|_: &mut Thread, _: Object| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            Ok(now.saturating_sub(runtime::started().elapsed()).as_millis() as i64)
        }),
        "getTotalClassCount" => {
            builtin!(|_: &mut Thread, _: Object| Ok(jdk().statistics.counts().classes_defined as i64))
        }
        "getUnloadedClassCount" => {
            builtin!(|_: &mut Thread, _: Object| Ok(jdk().statistics.counts().classes_unloaded as i64))
        }
        "getVerboseClass" => builtin!(|_: &mut Thread, _: Object| Ok(jdk().logs().loading.is_printing())),
        "getVerboseGC" => builtin!(|_: &mut Thread, _: Object| Ok(jdk().logs().collection.is_printing())),
        "getTotalGcCpuTime" => builtin!(|_: &mut Thread, _: Object| Ok(heap().cpu_time().as_nanos() as i64)),
        "getTotalCompileTime" => builtin!(|_: &mut Thread, _: Object| Ok(jit::compilation_time().as_millis() as i64)),
        "getTotalThreadCount" => {
            builtin!(|_: &mut Thread, _: Object| Ok(jdk().statistics.counts().threads_started as i64))
        }
        "getLiveThreadCount" => builtin!(|_: &mut Thread, _: Object| Ok(jdk().statistics.counts().live_threads as i32)),
        "getPeakThreadCount" => builtin!(|_: &mut Thread, _: Object| Ok(jdk().statistics.counts().peak_threads as i32)),
        "getDaemonThreadCount" => builtin!(|thread: &mut Thread, _: Object| {
            let fields = live_thread_objects(thread).into_iter().filter_map(|it| it.reference(&known::thread::HOLDER));
            Ok(fields.filter(|fields| fields.boolean(&known::thread_fields::DAEMON)).count() as i32)
        }),
        _ => return None,
    })
}

fn declare_support(thread: &mut Thread) -> Result<()> {
    use management::*;
    let statics = CLASS.load(thread)?.mirror(thread);
    let of_threads = [&CONTENTION, &OWN_CPU_TIME, &OTHERS_CPU_TIME, &MONITORS, &SYNCHRONIZERS, &ALLOCATION];
    for feature in of_threads.into_iter().chain([&COMPILATION_TIME]) {
        statics.set_boolean(feature, true);
    }
    Ok(())
}
