//! `ThreadMXBean`. The library passes a thread id of zero for the calling thread.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use metadata::known;
use mutator::thread::Peer;
use mutator::thread::usage::{self, Stall};
use mutator::{Object, Result, Thread, ThreadData, ThreadStatus, arguments};
use runtime::builtin;
use runtime::natives::Builtin;
use runtime::prelude::*;
use runtime::threads::live_thread_objects;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::jvm;
use crate::library::jdk;
use crate::thread_dump::{self, Query, ThreadState};

metadata::known_classes! {
    thread_info = "java/lang/management/ThreadInfo" {
        method NEW = "<init>" "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
            [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
    }
}

/// The measure of a thread that is not alive, and a time that is not measured.
const UNKNOWN: i64 = -1;

static REPORTS: Reports = Reports { allocation: AtomicBool::new(true), cpu_time: AtomicBool::new(true) };

/// The measurements that the bean can turn off.
struct Reports {
    allocation: AtomicBool,
    cpu_time: AtomicBool,
}

pub fn find(name: &str) -> Option<Builtin> {
    macro_rules! of_one {
        ($measure:expr) => {
            builtin!(|thread: &mut Thread, id: i64| Ok($measure(thread, &[id])[0]))
        };
    }
    macro_rules! of_each {
        ($measure:expr) => {
            builtin!(|thread: &mut Thread, ids: Object, into: Object| {
                into.write_range(0, &$measure(thread, &ids.to_vec()));
                Ok(())
            })
        };
    }
    macro_rules! switch {
        ($flag:ident) => {
            builtin!(|_: &mut Thread, is_enabled: bool| {
                REPORTS.$flag.store(is_enabled, Relaxed);
                Ok(())
            })
        };
    }
    Some(match name {
        "isThreadAllocatedMemoryEnabled" => builtin!(|_: &mut Thread, _: Object| Ok(REPORTS.allocation.load(Relaxed))),
        "isThreadCpuTimeEnabled" => builtin!(|_: &mut Thread, _: Object| Ok(REPORTS.cpu_time.load(Relaxed))),
        "isThreadContentionMonitoringEnabled" => builtin!(|_: &mut Thread, _: Object| Ok(usage::times_stalls())),
        "setThreadContentionMonitoringEnabled0" => builtin!(|_: &mut Thread, is_enabled: bool| {
            usage::set_times_stalls(is_enabled);
            Ok(())
        }),
        // Here zero stands for all threads.
        "resetContentionTimes0" => builtin!(|thread: &mut Thread, id: i64| {
            let peers = if id == 0 { thread.peers() } else { peers_of(thread, &[id]).into_iter().flatten().collect() };
            peers.into_iter().for_each(|peer| peer.usage().reset_stalled_times());
            Ok(())
        }),
        "setThreadAllocatedMemoryEnabled0" => switch!(allocation),
        "setThreadCpuTimeEnabled0" => switch!(cpu_time),
        "getThreadAllocatedMemory0" => of_one!(allocated_bytes),
        "getThreadAllocatedMemory1" => of_each!(allocated_bytes),
        "getThreadTotalCpuTime0" => of_one!(cpu_time::<false>),
        "getThreadTotalCpuTime1" => of_each!(cpu_time::<false>),
        "getThreadUserCpuTime0" => of_one!(cpu_time::<true>),
        "getThreadUserCpuTime1" => of_each!(cpu_time::<true>),
        "getTotalThreadAllocatedMemory" => builtin!(|thread: &mut Thread| {
            let world = thread.stop_the_world();
            let live = world.threads().filter(|stopped| world.thread().object_of(stopped.peer()).is_some());
            Ok(live.map(allocated_by).sum::<i64>() + jdk().statistics.counts().allocated_by_ended_threads as i64)
        }),
        "getThreads" => {
            builtin!(|thread: &mut Thread| {
                let all = live_thread_objects(thread);
                known::thread::CLASS.array_of(thread, all, |_, element| Ok(element))
            })
        }
        "resetPeakThreadCount0" => builtin!(|_: &mut Thread| {
            jdk().statistics.reset_peak_threads();
            Ok(())
        }),
        "findDeadlockedThreads0" => builtin!(|thread: &mut Thread| deadlocked(thread, true)),
        "findMonitorDeadlockedThreads0" => builtin!(|thread: &mut Thread| deadlocked(thread, false)),
        "dumpThreads0" => builtin!(dump),
        "getThreadInfo1" => builtin!(|thread: &mut Thread, ids: Object, depth: i32, into: Object| {
            let infos = dump(thread, Some(ids), false, false, depth)?;
            infos.elements().enumerate().for_each(|(index, info)| into.set_element(index, info.as_ref()));
            Ok(())
        }),
        _ => return None,
    })
}

fn id_of(thread: &Thread, peer: Peer) -> Option<i64> {
    thread.object_of(peer).map(|object| object.get(&known::thread::ID))
}

/// The platform thread with each id, if it is alive.
fn peers_of(thread: &mut Thread, ids: &[i64]) -> Vec<Option<Peer>> {
    if ids == [0] {
        return vec![Some(thread.peer())];
    }
    let peers = thread.peers().into_iter();
    let by_id: FxHashMap<_, _> = peers.filter_map(|peer| Some((id_of(thread, peer)?, peer))).collect();
    ids.iter().map(|id| by_id.get(id).copied()).collect()
}

/// Measures each thread in turn, while the others go on.
fn measure(thread: &mut Thread, ids: &[i64], measure: impl Fn(&mut Thread, Peer) -> i64) -> Vec<i64> {
    let peers = peers_of(thread, ids);
    let of_one = |(peer, &id): (Option<Peer>, &i64)| {
        let measured = peer.map(|peer| (peer, measure(thread, peer)));
        // If the thread has ended meanwhile, the number may be another's.
        measured.filter(|&(peer, _)| id == 0 || id_of(thread, peer) == Some(id)).map_or(UNKNOWN, |(_, number)| number)
    };
    peers.into_iter().zip(ids).map(of_one).collect()
}

fn allocated_by(thread: &ThreadData) -> i64 {
    thread.head.allocated_bytes() as i64
}

fn allocated_bytes(thread: &mut Thread, ids: &[i64]) -> Vec<i64> {
    measure(thread, ids, |thread, peer| match peer == thread.peer() {
        true => allocated_by(thread),
        false => thread.handshake(peer, |_, stopped| allocated_by(stopped)),
    })
}

fn cpu_time<const ONLY_USER_MODE: bool>(thread: &mut Thread, ids: &[i64]) -> Vec<i64> {
    measure(thread, ids, |_, peer| peer.usage().cpu_time(ONLY_USER_MODE).as_nanos() as i64)
}

fn deadlocked(thread: &mut Thread, with_synchronizers: bool) -> Result<Option<Object>> {
    let states = thread_dump::capture(thread, Query { depth: 0, ..Query::ALL });
    let stuck = thread_dump::deadlocks(&states, with_synchronizers).concat();
    (!stuck.is_empty())
        .then(|| known::thread::CLASS.array_of(thread, stuck, |_, state| Ok(state.object.clone())))
        .transpose()
}

/// The `ThreadInfo` of each id or, without ids, of every thread. A negative depth means no limit.
fn dump(
    thread: &mut Thread,
    ids: Option<Object>,
    with_monitors: bool,
    with_synchronizers: bool,
    depth: i32,
) -> Result<Object> {
    let (ids, depth) = (ids.map(|ids| ids.to_vec::<i64>()), depth.try_into().unwrap_or(usize::MAX));
    let set = ids.as_ref().map(|ids| FxHashSet::from_iter(ids.iter().copied()));
    // Only the whole stack tells which monitors no frame took.
    let query = Query { ids: set.as_ref(), depth: if with_monitors { usize::MAX } else { depth }, with_synchronizers };
    let states = thread_dump::capture(thread, query);
    let wanted: Vec<_> = match ids {
        Some(ids) => {
            let by_id: FxHashMap<_, _> = states.iter().map(|state| (state.id(), state)).collect();
            ids.iter().map(|id| by_id.get(id).copied()).collect()
        }
        None => states.iter().map(Some).collect(),
    };
    let infos = thread_info::CLASS.new_array(thread, wanted.len())?;
    for (index, state) in wanted.into_iter().enumerate() {
        let info = state.map(|state| new_info(thread, state, with_monitors, depth));
        infos.set_element(index, info.transpose()?.as_ref());
    }
    Ok(infos)
}

fn new_info(thread: &mut Thread, state: &ThreadState, with_monitors: bool, depth: usize) -> Result<Object> {
    /// A flag that is added to the thread's status.
    const IN_NATIVE: i32 = 0x40_0000;
    let stack = &state.stack;
    // A thread that has ended since has no times.
    let timed = Peer::of(&state.object).filter(|_| usage::times_stalls());
    let [blocked_time, waited_time] = [Stall::Blocked, Stall::Waiting]
        .map(|kind| timed.map_or(UNKNOWN, |peer| peer.usage().stalled_time(kind).as_millis() as i64));
    // The bean knows no virtual threads, and says that a carrier waits for the one that it carries.
    let (status, awaited, owner) = match &state.mounted {
        Some((mounted, _)) => (ThreadStatus::Waiting as i32, Some(mounted), Some(mounted)),
        None => (state.status, state.awaited.as_ref(), state.owner.as_ref()),
    };
    let frames = stack.frames().take(depth).collect::<Vec<_>>();
    let in_frames = frames.iter().zip(0..).flat_map(|((_, locks), depth)| locks.iter().map(move |lock| (lock, depth)));
    let elsewhere = stack.monitors_beyond(thread, usize::MAX).into_iter().map(|lock| (lock, -1));
    let (monitors, depths): (Vec<_>, Vec<i32>) = in_frames.chain(elsewhere).filter(|_| with_monitors).unzip();
    let elements = jvm::new_elements(thread, frames.iter().map(|frame| frame.0).collect())?;
    let monitors = known::object::CLASS.array_of(thread, monitors, |_, lock| Ok(lock.clone()))?;
    let depths = Object::new_primitive_array(thread, &depths)?;
    let synchronizers = known::object::CLASS.array_of(thread, &state.synchronizers, |_, lock| Ok(lock.clone()))?;
    thread_info::NEW.construct(
        thread,
        arguments![
            &state.object,
            if state.is_in_native { status | IN_NATIVE } else { status },
            awaited,
            owner,
            state.blocked_count as i64,
            blocked_time,
            state.waited_count as i64,
            waited_time,
            &elements,
            &monitors,
            &depths,
            &synchronizers
        ],
    )
}
