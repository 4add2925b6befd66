//! `ThreadMXBean`. The library passes a thread id of zero for the calling thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use runtime::invoke::Builtin;
use runtime::thread::{ThreadStatus, live_thread_objects, reset_peak_count, stop_the_world, thread_counts};
use runtime::{Object, Result, Thread, arguments, builtin, known};

use crate::jvm;
use crate::thread_dump::{self, ThreadState};

runtime::known_classes! {
    thread_info = "java/lang/management/ThreadInfo" {
        method NEW = "<init>" "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
            [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    }
}

static REPORTS: Reports = Reports { allocation: AtomicBool::new(true), cpu_time: AtomicBool::new(true) };

/// The measurements that the bean can turn off.
struct Reports {
    allocation: AtomicBool,
    cpu_time: AtomicBool,
}

pub fn find(name: &str) -> Option<Builtin> {
    macro_rules! of_one {
        ($measure:expr) => {
            builtin!(|thread: &Thread, id: i64| Ok(measure(thread, &[id], $measure)[0]))
        };
    }
    macro_rules! of_each {
        ($measure:expr) => {
            builtin!(|thread: &Thread, ids: Object, into: Object| {
                into.write_range(0, &measure(thread, &ids.to_vec(), $measure));
                Ok(())
            })
        };
    }
    macro_rules! switch {
        ($flag:ident) => {
            builtin!(|_: &Thread, is_enabled: bool| {
                REPORTS.$flag.store(is_enabled, Relaxed);
                Ok(())
            })
        };
    }
    Some(match name {
        "isThreadAllocatedMemoryEnabled" => builtin!(|_: &Thread, _: Object| Ok(REPORTS.allocation.load(Relaxed))),
        "isThreadCpuTimeEnabled" => builtin!(|_: &Thread, _: Object| Ok(REPORTS.cpu_time.load(Relaxed))),
        "isThreadContentionMonitoringEnabled" => builtin!(|_: &Thread, _: Object| Ok(false)),
        "setThreadAllocatedMemoryEnabled0" => switch!(allocation),
        "setThreadCpuTimeEnabled0" => switch!(cpu_time),
        "getThreadAllocatedMemory0" => of_one!(allocated_bytes),
        "getThreadAllocatedMemory1" => of_each!(allocated_bytes),
        "getThreadTotalCpuTime0" => of_one!(cpu_time::<false>),
        "getThreadTotalCpuTime1" => of_each!(cpu_time::<false>),
        "getThreadUserCpuTime0" => of_one!(cpu_time::<true>),
        "getThreadUserCpuTime1" => of_each!(cpu_time::<true>),
        "getTotalThreadAllocatedMemory" => builtin!(|thread: &Thread| {
            let world = stop_the_world(thread);
            let live = world.threads().filter(|stopped| thread.object_of(stopped).is_some());
            Ok(live.map(allocated_bytes).sum::<i64>() + thread_counts().allocated_bytes as i64)
        }),
        "getThreads" => {
            builtin!(|thread: &Thread| known::thread::CLASS.array_of(thread, live_thread_objects(thread), Ok))
        }
        "resetPeakThreadCount0" => builtin!(|_: &Thread| {
            reset_peak_count();
            Ok(())
        }),
        "findDeadlockedThreads0" => builtin!(|thread: &Thread| deadlocked(thread, true)),
        "findMonitorDeadlockedThreads0" => builtin!(|thread: &Thread| deadlocked(thread, false)),
        "dumpThreads0" => builtin!(dump),
        "getThreadInfo1" => builtin!(|thread: &Thread, ids: Object, depth: i32, into: Object| {
            let infos = dump(thread, Some(ids), false, false, depth)?;
            infos.elements().enumerate().for_each(|(index, info)| into.set_element(index, info.as_ref()));
            Ok(())
        }),
        _ => return None,
    })
}

fn allocated_bytes(thread: &Thread) -> i64 {
    thread.head.allocated_bytes() as i64
}

fn cpu_time<const ONLY_USER_MODE: bool>(thread: &Thread) -> i64 {
    thread.usage.cpu_time(ONLY_USER_MODE).as_nanos() as i64
}

/// A thread that is not alive gives -1.
fn measure(thread: &Thread, ids: &[i64], measure: fn(&Thread) -> i64) -> Vec<i64> {
    if ids == [0] {
        return vec![measure(thread)];
    }
    let world = stop_the_world(thread);
    let id_of = |stopped: &Thread| thread.object_of(stopped).map(|object| object.get::<i64>(&known::thread::ID));
    ids.iter().map(|&id| world.threads().find(|stopped| id_of(stopped) == Some(id)).map_or(-1, measure)).collect()
}

fn deadlocked(thread: &Thread, with_synchronizers: bool) -> Result<Option<Object>> {
    let states = thread_dump::capture(thread, false);
    let stuck = thread_dump::deadlocks(&states, with_synchronizers).concat();
    (!stuck.is_empty())
        .then(|| known::thread::CLASS.array_of(thread, stuck, |state| Ok(state.object.clone())))
        .transpose()
}

/// The `ThreadInfo` of each id or, without ids, of every thread. A negative depth means no limit.
fn dump(
    thread: &Thread,
    ids: Option<Object>,
    with_monitors: bool,
    with_synchronizers: bool,
    depth: i32,
) -> Result<Object> {
    let states = thread_dump::capture(thread, with_synchronizers);
    let wanted: Vec<_> = match ids {
        Some(ids) => ids.to_vec().into_iter().map(|id: i64| states.iter().find(|state| state.id() == id)).collect(),
        None => states.iter().map(Some).collect(),
    };
    let infos = thread_info::CLASS.new_array(thread, wanted.len())?;
    for (index, state) in wanted.into_iter().enumerate() {
        let info = state.map(|state| new_info(thread, state, with_monitors, depth.try_into().unwrap_or(usize::MAX)));
        infos.set_element(index, info.transpose()?.as_ref());
    }
    Ok(infos)
}

fn new_info(thread: &Thread, state: &ThreadState, with_monitors: bool, depth: usize) -> Result<Object> {
    /// The time that a thread was blocked or waiting, which is not measured.
    const UNKNOWN: i64 = -1;
    /// A flag that is added to the thread's status.
    const IN_NATIVE: i32 = 0x40_0000;
    let stack = &state.stack;
    // The bean knows no virtual threads, and says that a carrier waits for the one that it carries.
    let (status, awaited, owner) = match &state.mounted {
        Some((mounted, _)) => (ThreadStatus::Waiting as i32, Some(mounted), Some(mounted)),
        None => (state.status, state.awaited.as_ref(), state.owner.as_ref()),
    };
    let frames = &stack.frames[..depth.min(stack.frames.len())];
    let in_frames = frames.iter().zip(0..).flat_map(|((_, locks), depth)| locks.iter().map(move |lock| (lock, depth)));
    let is_in_a_frame = |lock: &Object| stack.frames.iter().flat_map(|frame| &frame.1).any(|it| it.is_same(lock));
    let elsewhere = stack.monitors.iter().filter(|lock| !is_in_a_frame(lock)).map(|lock| (lock, -1));
    let (monitors, depths): (Vec<_>, Vec<i32>) = in_frames.chain(elsewhere).filter(|_| with_monitors).unzip();
    thread_info::NEW.construct(
        thread,
        arguments![
            &state.object,
            if state.is_in_native { status | IN_NATIVE } else { status },
            awaited,
            owner,
            state.blocked_count as i64,
            UNKNOWN,
            state.waited_count as i64,
            UNKNOWN,
            &jvm::new_elements(thread, frames.iter().map(|frame| frame.0).collect())?,
            &known::object::CLASS.array_of(thread, monitors, |lock| Ok(lock.clone()))?,
            &Object::new_primitive_array(thread, &depths)?,
            &known::object::CLASS.array_of(thread, &state.synchronizers, |lock| Ok(lock.clone()))?,
        ],
    )
}
