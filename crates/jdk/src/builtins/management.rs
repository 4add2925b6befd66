//! The part of `java.lang.management` that the VM supports: the runtime's basic facts, and threads' allocated bytes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use runtime::invoke::Builtin;
use runtime::thread::{Peer, live_thread_objects, stop_the_world};
use runtime::{Object, Result, Thread, builtin, known, vm};

use crate::jvm;

runtime::known_classes! {
    management = "sun/management/VMManagementImpl" {
        field COUNTS_ALLOCATION = "threadAllocatedMemorySupport";
    }
}

static REPORTS_ALLOCATION: AtomicBool = AtomicBool::new(true);

pub fn find_of_vm(name: &str) -> Option<Builtin> {
    Some(match name {
        "initOptionalSupportFields" => builtin!(|thread: &Thread| {
            management::CLASS.load(thread)?.mirror(thread).set_boolean(&management::COUNTS_ALLOCATION, true);
            Ok(())
        }),
        "isThreadAllocatedMemoryEnabled" => builtin!(|_: &Thread, _: Object| Ok(REPORTS_ALLOCATION.load(Relaxed))),
        "isThreadContentionMonitoringEnabled" | "isThreadCpuTimeEnabled" => builtin!(|_: &Thread, _: Object| Ok(false)),
        "getVmArguments0" => builtin!(|thread: &Thread, _: Object| jvm::input_arguments(thread)),
        "getProcessId" => builtin!(|_: &Thread, _: Object| Ok(std::process::id() as i32)),
        "getAvailableProcessors" => builtin!(|_: &Thread, _: Object| Ok(jvm::active_processors())),
        "getUptime0" => builtin!(|_: &Thread, _: Object| Ok(vm().started.elapsed().as_millis() as i64)),
        "getStartupTime" => builtin!(|_: &Thread, _: Object| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            Ok(now.saturating_sub(vm().started.elapsed()).as_millis() as i64)
        }),
        "getLiveThreadCount" => builtin!(|thread: &Thread, _: Object| Ok(live_thread_objects(thread).len() as i32)),
        _ => return None,
    })
}

pub fn find_of_threads(name: &str) -> Option<Builtin> {
    Some(match name {
        "setThreadAllocatedMemoryEnabled0" => builtin!(|_: &Thread, is_enabled: bool| {
            REPORTS_ALLOCATION.store(is_enabled, Relaxed);
            Ok(())
        }),
        "getThreadAllocatedMemory0" => builtin!(|thread: &Thread, id: i64| Ok(allocated_bytes(thread, id))),
        "getThreadAllocatedMemory1" => builtin!(allocated_bytes_of_each),
        _ => return None,
    })
}

/// An id of zero means the calling thread. A thread that is not alive gives -1.
fn allocated_bytes(thread: &Thread, id: i64) -> i64 {
    if id == 0 {
        return thread.head.allocated_bytes() as i64;
    }
    let target = live_thread_objects(thread).into_iter().find(|object| object.get::<i64>(&known::thread::ID) == id);
    let world = stop_the_world(thread);
    let target = target.as_ref().and_then(Peer::of).and_then(|peer| world.thread(peer));
    target.map_or(-1, |target| target.head.allocated_bytes() as i64)
}

fn allocated_bytes_of_each(thread: &Thread, ids: Object, into: Object) -> Result<()> {
    let sizes: Vec<i64> = ids.to_vec().into_iter().map(|id| allocated_bytes(thread, id)).collect();
    into.write_range(0, &sizes);
    Ok(())
}
