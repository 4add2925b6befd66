//! The functions about the monitors of objects: who holds them, and who waits.

use metadata::known;
use mutator::thread::{Peer, StoppedWorld};
use mutator::{Object, SlotAccess, Thread, ThreadStatus, holds};
use runtime::inspection::Stack;
use runtime::{debugging, sync};

use super::convert::{JavaThread, Out, functions, local, to_agent};
use super::error::{Error, Outcome};
use super::threads::resting_threads;
use crate::jni::Reference;

#[repr(C)]
struct DepthInfo {
    monitor: Reference,
    depth: i32,
}

#[repr(C)]
struct Usage {
    owner: Reference,
    entry_count: i32,
    entering_count: i32,
    entering: *mut Reference,
    waiting_count: i32,
    waiting: *mut Reference,
}

fn stack_of(world: &StoppedWorld, target: &Object) -> Outcome<Stack> {
    if debugging::is_virtual(target) && debugging::is_alive(target) {
        return Ok(Stack::of_virtual_thread(world, target).unwrap_or_default());
    }
    let stopped = Peer::of(target).and_then(|peer| world.stopped(peer)).ok_or(Error::ThreadNotAlive)?;
    let awaited = sync::waiters(world).into_iter().find(|it| it.0 == stopped.peer()).map(|it| it.1);
    let mut stack = Stack::of_platform_thread(world.thread(), stopped);
    stack.awaited = awaited;
    Ok(stack)
}

/// Each monitor with the depth of the innermost frame that has entered it, or -1 if JNI has.
fn owned(thread: &mut Thread, target: &Object) -> Outcome<Vec<(Object, i32)>> {
    let stack = stack_of(&thread.stop_the_world(), target)?;
    let shown = debugging::stack_trace(thread, target, |_| 0..0)?.1;
    let frames: Vec<_> = stack.frames().filter(|frame| frame.0.method.index().is_some()).collect();
    let depth = |monitor: &Object| {
        let position = frames.iter().position(|frame| frame.1.iter().any(|it| it.is_same(monitor)));
        position.map_or(-1, |position| position.saturating_sub(frames.len().saturating_sub(shown)) as i32)
    };
    let held = stack.monitors.iter().rev().map(|monitor| (monitor.clone(), depth(monitor)));
    let elided = debugging::elided_monitors(thread, target).unwrap_or_default();
    Ok(held.chain(elided.into_iter().map(|(monitor, depth, _)| (monitor, depth as i32))).collect())
}

fn is_blocked(thread_object: &Object) -> bool {
    let fields = thread_object.reference(&known::thread::HOLDER);
    fields.is_some_and(|fields| fields.get::<i32>(&known::thread_fields::STATUS) == ThreadStatus::Blocked as i32)
}

functions!(
    #[jvmti(10, LIVE, GET_OWNED_MONITOR_INFO)]
    fn get_owned_monitor_info(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        count: Out<i32>,
        result: Out<*mut Reference>,
    ) -> Outcome {
        let monitors = owned(thread, &target)?;
        result.set_objects(thread, &count, monitors.into_iter().map(|it| it.0))
    }

    #[jvmti(153, LIVE, GET_OWNED_MONITOR_STACK_DEPTH_INFO)]
    fn get_owned_monitor_depths(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        count: Out<i32>,
        result: Out<*mut DepthInfo>,
    ) -> Outcome {
        let monitors = owned(thread, &target)?.into_iter();
        result.set_list(
            &count,
            monitors.map(|(monitor, depth)| DepthInfo { monitor: local(thread, Some(monitor)), depth }),
        )
    }

    /// A thread that waits to be notified does not contend yet.
    #[jvmti(11, LIVE, GET_CURRENT_CONTENDED_MONITOR)]
    fn get_current_contended_monitor(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        result: Out<Reference>,
    ) -> Outcome {
        let world = thread.stop_the_world();
        let contends = super::threads::state_of(world.thread(), &target) & ThreadStatus::Blocked as i32
            == ThreadStatus::Blocked as i32;
        result.set(local(world.thread(), stack_of(&world, &target)?.awaited.filter(|_| contends)))
    }

    /// Only platform threads are listed.
    #[jvmti(59, LIVE, GET_MONITOR_INFO)]
    fn get_object_monitor_usage(_tool: &Tool, thread: &mut Thread, object: Object, result: Out<Usage>) -> Outcome {
        let elided = resting_threads(thread).into_iter().find_map(|resting| {
            let monitors = debugging::elided_monitors(thread, &resting).ok()?;
            Some((resting, monitors.into_iter().find(|it| it.0.is_same(&object))?.2))
        });
        let world = thread.stop_the_world();
        let thread = world.thread();
        let is_own = |peer: Peer| {
            thread.object_of(peer).filter(|own| peer.current().get(thread).is_some_and(|it| it.is_same(own)))
        };
        let holders = world.threads().map(|stopped| (stopped.peer(), holds::count_of(thread, stopped, &object)));
        let owner = holders.filter(|it| it.1 > 0).find_map(|(peer, count)| Some((is_own(peer)?, count))).or(elided);
        let queued = sync::waiters(&world).into_iter().filter(|it| it.1.is_same(&object)).filter_map(|it| is_own(it.0));
        let (entering, waiting): (Vec<_>, Vec<_>) = queued.partition(is_blocked);
        let list = |threads: Vec<Object>| to_agent(threads.into_iter().map(|it| local(thread, Some(it))).collect());
        result.set(Usage {
            entry_count: owner.as_ref().map_or(0, |it| it.1 as i32),
            owner: local(thread, owner.map(|it| it.0)),
            entering_count: entering.len() as i32,
            entering: list(entering)?,
            waiting_count: waiting.len() as i32,
            waiting: list(waiting)?,
        })
    }
);
