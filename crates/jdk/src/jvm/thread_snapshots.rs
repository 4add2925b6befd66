//! One thread's state for `HotSpotDiagnosticMXBean.dumpThreads`. That of a virtual thread leaves its monitors out.

use runtime::thread::ThreadStatus;
use runtime::{Object, Result, Thread, arguments, continuation, known};

use super::{exports, traces};
use crate::thread_dump::{self, java_thread};

runtime::known_classes! {
    snapshot = "jdk/internal/vm/ThreadSnapshot" {
        field NAME = "name";
        field STATUS = "threadStatus";
        field CARRIER = "carrierThread";
        field STACK = "stackTrace";
        field LOCKS = "locks";
        field BLOCKER_KIND = "blockerTypeOrdinal";
        field BLOCKER = "blockerObject";
        field BLOCKER_OWNER = "parkBlockerOwner";
    }
    lock = "jdk/internal/vm/ThreadSnapshot$ThreadLock" {
        field DEPTH = "depth";
        field OBJECT = "obj";
    }
    virtual_thread = "java/lang/VirtualThread" {
        field CARRIER = "carrierThread";
        method STATE = "threadState" "()Ljava/lang/Thread$State;";
    }
    enumeration = "java/lang/Enum" {
        field ORDINAL = "ordinal";
    }
}

/// The kinds of blocker.
const PARKED_ON: i32 = 0;
const LOCKING: i32 = 1;
const WAITING_ON: i32 = 2;

fn fill_for_platform_thread(thread: &Thread, target: &Object, into: &Object) -> Result<bool> {
    let states = thread_dump::capture(thread, false);
    let Some(state) = states.iter().find(|state| state.object.is_same(target)) else { return Ok(false) };
    let locks = state.frames.iter().zip(0..).flat_map(|((_, locks), depth)| locks.iter().map(move |it| (it, depth)));
    let locks = lock::CLASS.array_of(thread, locks.collect::<Vec<_>>(), |(object, depth): (_, i32)| {
        let lock = lock::CLASS.allocate(thread)?;
        lock.set(&lock::DEPTH, depth);
        lock.set_reference(&lock::OBJECT, Some(object));
        Ok(lock)
    })?;
    let kind = match state.is_parked() {
        true => PARKED_ON,
        false if state.status == ThreadStatus::Blocked as i32 => LOCKING,
        false => WAITING_ON,
    };
    let stack = traces::new_elements(thread, state.frames.iter().map(|frame| frame.0).collect())?;
    into.set(&snapshot::STATUS, state.status);
    into.set_reference(&snapshot::STACK, Some(&stack));
    into.set_reference(&snapshot::LOCKS, Some(&locks));
    into.set(&snapshot::BLOCKER_KIND, kind);
    into.set_reference(&snapshot::BLOCKER, state.awaited.as_ref());
    if let Some(field) = snapshot::BLOCKER_OWNER.find().filter(|_| state.is_parked()) {
        into.set_reference(field, state.owner.as_ref());
    }
    Ok(true)
}

fn fill_for_virtual_thread(thread: &Thread, target: &Object, into: &Object) -> Result<bool> {
    use ThreadStatus::*;
    let state = thread.non_null(virtual_thread::STATE.call(thread, arguments![target])?.into_object())?;
    // In the order of `Thread.State`, from `NEW` to `TIMED_WAITING`.
    let statuses = [None, Some(Runnable), Some(Blocked), Some(Parked), Some(ParkedTimed)];
    let Some(&Some(status)) = statuses.get(state.get::<i32>(&enumeration::ORDINAL) as usize) else { return Ok(false) };
    into.set(&snapshot::STATUS, status as i32);
    into.set_reference(&snapshot::STACK, traces::of_thread(thread, target.clone())?.as_ref());
    into.set_reference(&snapshot::CARRIER, target.reference(&virtual_thread::CARRIER).as_ref());
    into.set_reference(&snapshot::BLOCKER, target.reference(&java_thread::PARK_BLOCKER).as_ref());
    Ok(true)
}

exports!(
    fn JVM_CreateThreadSnapshot(thread: &Thread, target: Object) -> Result<Option<Object>> {
        let snapshot = snapshot::CLASS.allocate(thread)?;
        snapshot.set_reference(&snapshot::NAME, target.reference(&known::thread::NAME).as_ref());
        let is_alive = match continuation::of_virtual_thread(&target) {
            Some(_) => fill_for_virtual_thread(thread, &target, &snapshot)?,
            None => fill_for_platform_thread(thread, &target, &snapshot)?,
        };
        Ok(is_alive.then_some(snapshot))
    }
);
