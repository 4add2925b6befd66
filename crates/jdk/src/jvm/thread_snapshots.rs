//! One thread's state for `HotSpotDiagnosticMXBean.dumpThreads`.

use metadata::known;
use mutator::{Object, Result, Thread, ThreadStatus, arguments};
use runtime::inspection::Stack;
use runtime::prelude::*;
use runtime::virtual_threads;

use super::{exports, traces};
use crate::thread_dump::{self, java_thread, synchronizer_owner};

metadata::known_classes! {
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

fn fill(thread: &mut Thread, into: &Object, status: i32, stack: Stack, awaited: Option<Object>) -> Result<()> {
    let stack = stack.abridged();

    let locks = stack.frames().zip(0..).flat_map(|((_, locks), depth)| locks.iter().map(move |it| (it, depth)));
    let locks = lock::CLASS.array_of(thread, locks.collect::<Vec<_>>(), |thread, (object, depth): (_, i32)| {
        let lock = lock::CLASS.allocate(thread)?;
        lock.set(&lock::DEPTH, depth);
        lock.set_reference(&lock::OBJECT, Some(object));
        Ok(lock)
    })?;
    let kind = match thread_dump::is_parked(status) {
        true => PARKED_ON,
        false if status == ThreadStatus::Blocked as i32 => LOCKING,
        false => WAITING_ON,
    };
    into.set(&snapshot::STATUS, status);
    into.set_reference(&snapshot::STACK, Some(&traces::new_elements(thread, stack.activations().collect())?));
    into.set_reference(&snapshot::LOCKS, Some(&locks));
    into.set(&snapshot::BLOCKER_KIND, kind);
    into.set_reference(&snapshot::BLOCKER, awaited.as_ref());
    if let Some(field) = snapshot::BLOCKER_OWNER.find().filter(|_| kind == PARKED_ON) {
        into.set_reference(field, awaited.as_ref().and_then(synchronizer_owner).as_ref());
    }
    Ok(())
}

fn fill_for_platform_thread(thread: &mut Thread, target: &Object, into: &Object) -> Result<bool> {
    let Some(state) = thread_dump::capture_one(thread, target) else { return Ok(false) };
    let awaited = state.awaited.filter(|_| state.mounted.is_none());
    fill(thread, into, state.status, state.stack, awaited).map(|()| true)
}

fn fill_for_virtual_thread(thread: &mut Thread, target: &Object, into: &Object) -> Result<bool> {
    use mutator::ThreadStatus::*;
    let state = virtual_thread::STATE.call(thread, arguments![target])?.into_object();
    let state = thread.non_null(state)?;
    let mut stack = Stack::of_virtual_thread(&thread.stop_the_world(), target).unwrap_or_default();
    let monitor = stack.awaited.take();
    let [waiting, timed] = if monitor.is_some() { [Waiting, WaitingTimed] } else { [Parked, ParkedTimed] };
    // In the order of `Thread.State`, from `NEW` to `TIMED_WAITING`.
    let statuses = [None, Some(Runnable), Some(Blocked), Some(waiting), Some(timed)];
    let Some(&Some(status)) = statuses.get(state.get::<i32>(&enumeration::ORDINAL) as usize) else { return Ok(false) };
    let awaited =
        if thread_dump::is_parked(status as i32) { target.reference(&java_thread::PARK_BLOCKER) } else { monitor };
    into.set_reference(&snapshot::CARRIER, target.reference(&virtual_thread::CARRIER).as_ref());
    fill(thread, into, status as i32, stack, awaited).map(|()| true)
}

exports!(
    fn JVM_CreateThreadSnapshot(thread: &mut Thread, target: Object) -> Result<Option<Object>> {
        let snapshot = snapshot::CLASS.allocate(thread)?;
        snapshot.set_reference(&snapshot::NAME, target.reference(&known::thread::NAME).as_ref());
        let is_alive = match virtual_threads::of_virtual_thread(&target) {
            Some(_) => fill_for_virtual_thread(thread, &target, &snapshot)?,
            None => fill_for_platform_thread(thread, &target, &snapshot)?,
        };
        Ok(is_alive.then_some(snapshot))
    }
);
