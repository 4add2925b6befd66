//! The events that the library asks for, at intervals or once for each chunk: the VM's configuration, and its load.

use std::sync::LazyLock;
use std::time::SystemTime;

use locks::{Mutex, rank};
use metadata::known;
use mutator::{Thread, heap};
use recording::{Constant, Fields, TICKS_PER_SECOND, Value, fields};
use rustc_hash::FxHashMap;

use super::emission::Wanted;
use super::listener::{OLD_COLLECTOR, YOUNG_COLLECTOR};
use super::machine::{self, Activity};
use super::{state, threads};
use crate::library::jdk;
use crate::{VM_NAME, VM_VERSION, properties, thread_dump};

/// The last readings of the counters whose rates are reported.
#[derive(Default)]
struct Readings {
    process: Option<(Activity, [u64; 2])>,
    /// The machine's ticks, and each thread's by its id.
    threads: Option<(u64, FxHashMap<u64, [u64; 2]>)>,
    /// With the time, in the recorder's ticks.
    context_switches: Option<(u64, u64)>,
}

static READINGS: LazyLock<Mutex<rank::Leaf, Readings>> = LazyLock::new(Mutex::default);

/// A rate is never taken over the time between two recordings.
pub fn forget_readings() {
    *READINGS.lock() = Readings::default();
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// `None` if the type is not enabled, is not one that this VM has, or has nothing to report yet.
pub fn emit(thread: &mut Thread, name: &str, ticks: u64) -> Option<()> {
    let event = Wanted::at(name, ticks)?;
    match name {
        "jdk.ThreadDump" => {
            let dump = thread_dump::text_of_platform_threads(thread);
            event.commit_for_vm(thread, &fields!["result": &dump]);
        }
        "jdk.ThreadAllocationStatistics" => allocation_of_threads(thread, event),
        "jdk.ThreadCPULoad" => load_of_threads(thread, event)?,
        "jdk.JavaThreadStatistics" => count_threads(thread, event),
        _ => {
            let commit = |fields: Fields| event.commit_for_vm(thread, fields);
            describe_vm(name, commit).or_else(|| describe_machine(name, commit))?;
        }
    }
    Some(())
}

fn describe_vm(name: &str, commit: impl Fn(Fields)) -> Option<()> {
    let options = &jdk().options;
    match name {
        "jdk.JVMInformation" => {
            let version =
                format!("{VM_NAME} ({VM_VERSION}) for linux-{}, JDK {}", std::env::consts::ARCH, jdk().home.release);
            let command = options.properties.iter().rfind(|it| it.0 == b"sun.java.command").map(|it| text(&it.1));
            let started = SystemTime::UNIX_EPOCH.elapsed().ok()?.saturating_sub(runtime::started().elapsed());
            commit(&fields![
                "jvmName": VM_NAME,
                "jvmVersion": &version,
                "jvmArguments": &text(&options.input_arguments.join(&b' ')),
                "javaArguments": command.as_ref(),
                "jvmStartTime": started.as_millis() as u64,
                "pid": std::process::id(),
            ]);
        }
        "jdk.InitialSystemProperty" => {
            let all: std::collections::BTreeMap<_, _> = properties::all(jdk()).into_iter().collect();
            all.iter().for_each(|(key, value)| commit(&fields!["key": &text(key), "value": &text(value)]));
        }
        "jdk.ClassLoadingStatistics" => {
            let counts = jdk().statistics.counts();
            commit(&fields!["loadedClassCount": counts.classes_defined, "unloadedClassCount": counts.classes_unloaded]);
        }
        "jdk.GCHeapMemoryUsage" => {
            let now = heap().statistics();
            commit(&fields!["used": now.used_bytes, "committed": now.committed_bytes, "max": now.max_bytes]);
        }
        "jdk.GCConfiguration" => commit(&fields![
            "youngCollector": Value::Name(YOUNG_COLLECTOR),
            "oldCollector": Value::Name(OLD_COLLECTOR),
            "parallelGCThreads": heap().most_workers(),
            "concurrentGCThreads": heap().most_concurrent_workers(),
            "gcTimeRatio": (1.0 / heap().allowed_pause_share()).round() as u32 - 1,
            "usesDynamicGCThreads": !runtime::config().heap.eager_workers,
            "isExplicitGCConcurrent": options.explicit_collections_are_concurrent,
            "isExplicitGCDisabled": !options.explicit_collections,
        ]),
        "jdk.GCHeapConfiguration" => {
            let (config, is_narrow) = (&runtime::config().heap, heap().model().reference_size() < 8);
            let initial = Some(config.initial_bytes).filter(|&bytes| bytes != 0);
            commit(&fields![
                "minSize": initial,
                "initialSize": initial,
                "maxSize": config.max_bytes,
                "usesCompressedOops": is_narrow,
                "objectAlignment": layout::OBJECT_ALIGNMENT,
                "heapAddressBits": if is_narrow { 32 } else { 64 },
            ]);
        }
        "jdk.CompilerConfiguration" => commit(&fields![
            "threadCount": options.jit.enabled,
            "tieredCompilation": options.jit.is_tiered,
            "dynamicCompilerThreadCount": false,
        ]),
        _ => return None,
    }
    Some(())
}

fn describe_machine(name: &str, commit: impl Fn(Fields)) -> Option<()> {
    match name {
        "jdk.OSInformation" => commit(&fields!["osVersion": &machine::system()]),
        "jdk.CPUInformation" => {
            let found = machine::processors();
            commit(&fields![
                "cpu": std::env::consts::ARCH,
                "description": found.model.as_ref(),
                "sockets": found.sockets,
                "cores": found.cores,
                "hwThreads": found.threads,
            ]);
        }
        "jdk.InitialEnvironmentVariable" => std::env::vars_os().for_each(|(key, value)| {
            commit(&fields!["key": &*key.to_string_lossy(), "value": &*value.to_string_lossy()]);
        }),
        "jdk.PhysicalMemory" => {
            machine::memory().map(|(all, used)| commit(&fields!["totalSize": all, "usedSize": used]))?
        }
        "jdk.SwapSpace" => machine::swap().map(|(all, free)| commit(&fields!["totalSize": all, "freeSize": free]))?,
        "jdk.ResidentSetSize" => {
            machine::resident().map(|(size, peak)| commit(&fields!["size": size, "peak": peak]))?
        }
        "jdk.CPULoad" => {
            let (now, own) = machine::activity().zip(machine::cpu_ticks(None))?;
            let (before, own_before) = READINGS.lock().process.replace((now, own))?;
            let [user, system] = shares(own, own_before, now.total.saturating_sub(before.total))?;
            let busy = now.busy.saturating_sub(before.busy) as f32 / (now.total - before.total) as f32;
            // The counters are not read at one instant, and the process is part of the machine.
            commit(&fields!["jvmUser": user, "jvmSystem": system, "machineTotal": busy.max(user + system).min(1.0)]);
        }
        "jdk.ThreadContextSwitchRate" => {
            let (count, now) = (machine::activity()?.context_switches?, state::ticks());
            let (before, then) = READINGS.lock().context_switches.replace((count, now))?;
            let seconds = (now - then) as f32 / TICKS_PER_SECOND as f32;
            commit(&fields!["switchRate": count.saturating_sub(before) as f32 / seconds]);
        }
        _ => return None,
    }
    Some(())
}

/// The parts of the machine's `total` ticks that went to user mode and to the kernel.
fn shares(now: [u64; 2], before: [u64; 2], total: u64) -> Option<[f32; 2]> {
    let used = [0, 1].map(|mode| now[mode].saturating_sub(before[mode]));
    (total > 0).then(|| used.map(|ticks| ticks as f32 / total.max(used[0] + used[1]) as f32))
}

fn load_of_threads(thread: &mut Thread, event: Wanted) -> Option<()> {
    let peers = thread.peers().into_iter();
    let named: Vec<(u32, Constant)> =
        peers.filter_map(|peer| Some((peer.os_id(), threads::constant(&thread.object_of(peer)?)))).collect();
    let (total, now) = thread.blocking(|| {
        let now = named.iter().filter_map(|(os_id, it)| Some((it.id(), machine::cpu_ticks(Some(*os_id))?)));
        Some((machine::activity()?.total, now.collect::<FxHashMap<_, _>>()))
    })?;
    let (total_before, before) = READINGS.lock().threads.replace((total, now.clone()))?;
    for (_, constant) in &named {
        let (now, before) = (now.get(&constant.id()), before.get(&constant.id()).unwrap_or(&[0, 0]));
        if let Some(now) = now.filter(|&now| now != before) {
            let [user, system] = shares(*now, *before, total.saturating_sub(total_before))?;
            event.commit_for_vm(thread, &fields!["eventThread": constant, "user": user, "system": system]);
        }
    }
    Some(())
}

fn allocation_of_threads(thread: &mut Thread, event: Wanted) {
    let world = thread.stop_the_world();
    for stopped in world.threads() {
        if let Some(constant) = world.thread().object_of(stopped.peer()).as_ref().map(threads::constant) {
            let fields = fields!["allocated": stopped.head.allocated_bytes(), "thread": &constant];
            event.commit_for_vm(world.thread(), &fields);
        }
    }
}

fn count_threads(thread: &mut Thread, event: Wanted) {
    let (counts, live) = (jdk().statistics.counts(), runtime::threads::live_thread_objects(thread));
    let holders = live.iter().filter_map(|it| it.reference(&known::thread::HOLDER));
    let fields = fields![
        "activeCount": counts.live_threads,
        "daemonCount": holders.filter(|it| it.boolean(&known::thread_fields::DAEMON)).count(),
        "accumulatedCount": counts.threads_started,
        "peakCount": counts.peak_threads,
    ];
    event.commit_for_vm(thread, &fields);
}
