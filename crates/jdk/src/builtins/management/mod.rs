//! The native methods behind `java.lang.management`. One that is not listed throws an error with its name.

mod flags;
mod memory;
mod threads;

use std::time::SystemTime;

use runtime::invoke::Builtin;
use runtime::thread::{live_thread_objects, thread_counts};
use runtime::{Object, Result, Thread, builtin, class, jit, known, vm};

use crate::jvm;

runtime::known_classes! {
    management = "sun/management/VMManagementImpl" {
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
        "VMManagementImpl" => find_of_vm(name).or_else(|| threads::find(name)),
        "ThreadImpl" => threads::find(name),
        "MemoryImpl" if name == "setVerboseGC" => Some(builtin!(|_: &Thread, _: Object, is_on: bool| {
            vm().config.collection_log.set_printing(is_on);
            Ok(())
        })),
        "ClassLoadingImpl" if name == "setVerboseClass" => Some(builtin!(|_: &Thread, is_on: bool| {
            vm().config.loading_log.set_printing(is_on);
            vm().config.unloading_log.set_printing(is_on);
            Ok(())
        })),
        "Flag" => flags::find(name),
        class => memory::find(class, name),
    }
}

fn find_of_vm(name: &str) -> Option<Builtin> {
    Some(match name {
        "initOptionalSupportFields" => builtin!(declare_support),
        "getVmArguments0" => builtin!(|thread: &Thread, _: Object| jvm::input_arguments(thread)),
        "getProcessId" => builtin!(|_: &Thread, _: Object| Ok(std::process::id() as i32)),
        "getAvailableProcessors" => builtin!(|_: &Thread, _: Object| Ok(jvm::active_processors())),
        "getUptime0" => builtin!(|_: &Thread, _: Object| Ok(vm().started.elapsed().as_millis() as i64)),
        "getStartupTime" => builtin!(|_: &Thread, _: Object| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            Ok(now.saturating_sub(vm().started.elapsed()).as_millis() as i64)
        }),
        "getTotalClassCount" => builtin!(|_: &Thread, _: Object| Ok(class::class_counts().defined as i64)),
        "getUnloadedClassCount" => builtin!(|_: &Thread, _: Object| Ok(class::class_counts().unloaded as i64)),
        "getVerboseClass" => builtin!(|_: &Thread, _: Object| Ok(vm().config.loading_log.is_printing())),
        "getVerboseGC" => builtin!(|_: &Thread, _: Object| Ok(vm().config.collection_log.is_printing())),
        // This is the length of all pauses, so it is too low when several threads have collected in parallel.
        "getTotalGcCpuTime" => builtin!(|_: &Thread, _: Object| {
            let heap = vm().heap.statistics();
            Ok((heap.young.time + heap.full.time).as_nanos() as i64)
        }),
        "getTotalCompileTime" => builtin!(|_: &Thread, _: Object| Ok(jit::compilation_time().as_millis() as i64)),
        "getTotalThreadCount" => builtin!(|_: &Thread, _: Object| Ok(thread_counts().started as i64)),
        "getLiveThreadCount" => builtin!(|_: &Thread, _: Object| Ok(thread_counts().live as i32)),
        "getPeakThreadCount" => builtin!(|_: &Thread, _: Object| Ok(thread_counts().peak as i32)),
        "getDaemonThreadCount" => builtin!(|thread: &Thread, _: Object| {
            let fields = live_thread_objects(thread).into_iter().filter_map(|it| it.reference(&known::thread::HOLDER));
            Ok(fields.filter(|fields| fields.boolean(&known::thread_fields::DAEMON)).count() as i32)
        }),
        _ => return None,
    })
}

fn declare_support(thread: &Thread) -> Result<()> {
    use management::*;
    let statics = CLASS.load(thread)?.mirror(thread);
    for feature in [&COMPILATION_TIME, &OWN_CPU_TIME, &OTHERS_CPU_TIME, &MONITORS, &SYNCHRONIZERS, &ALLOCATION] {
        statics.set_boolean(feature, true);
    }
    Ok(())
}
