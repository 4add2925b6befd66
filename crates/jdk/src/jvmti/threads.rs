//! The functions about threads: listing, describing, suspending, stopping and starting them, and their storage.

use metadata::{known, known_classes};
use mutator::thread::Peer;
use mutator::{Object, SlotAccess, Thread, ThreadStatus, arguments, strings};
use runtime::debugging::transitions;
use runtime::prelude::*;
use runtime::{debugging, threads, virtual_threads};

use super::convert::{Array, JavaThread, Out, functions, local, object_of, text_to_agent};
use super::delivery::call_with_jni;
use super::error::{self, Error, Outcome, require};
use super::groups::group_of;
use super::tool::Can;
use crate::jni::{JavaVm, Reference};

known_classes! {
    java_thread = "java/lang/Thread" {
        field CONTEXT_LOADER = "contextClassLoader";
        method INTERRUPT = "interrupt" "()V";
    }
}

const ALIVE: i32 = 1;
const WAITING_INDEFINITELY: i32 = 0x90;
const SUSPENDED: i32 = 0x10_0000;
const INTERRUPTED: i32 = 0x20_0000;
const IN_NATIVE: i32 = 0x40_0000;
const NORMAL_PRIORITY: i32 = 5;

#[repr(C)]
struct ThreadInfo {
    name: *mut u8,
    priority: i32,
    is_daemon: bool,
    group: Reference,
    context_loader: Reference,
}

fn status_of(platform_thread: &Object) -> i32 {
    platform_thread.reference(&known::thread::HOLDER).map_or(0, |fields| fields.get(&known::thread_fields::STATUS))
}

/// The bits of `GetThreadState`.
pub(super) fn state_of(thread: &Thread, object: &Object) -> i32 {
    let is_virtual = debugging::is_virtual(object);
    let runner = if is_virtual { virtual_threads::carrier_of(object) } else { Some(object.clone()) };
    let peer = runner.as_ref().and_then(Peer::of);
    let status = match is_virtual.then(|| virtual_threads::status_of(object)).flatten() {
        Some(status) => status as i32,
        None if !is_virtual
            && peer.is_some_and(|peer| peer.current().get(thread).is_some_and(|it| !it.is_same(object))) =>
        {
            ALIVE | WAITING_INDEFINITELY
        }
        None => runner.as_ref().map_or(ThreadStatus::Runnable as i32, status_of),
    };
    let is_suspended = debugging::is_suspended(object);
    let is_in_native =
        status == ThreadStatus::Runnable as i32 && !is_suspended && peer.is_some_and(|it| !it.is_running());
    let flags = [
        (SUSPENDED, is_suspended),
        (INTERRUPTED, object.boolean(&known::thread::INTERRUPTED)),
        (IN_NATIVE, is_in_native),
    ];
    flags.into_iter().filter(|it| it.1 && status & ALIVE != 0).fold(status, |bits, it| bits | it.0)
}

type Change = fn(&mut Thread, &[Object]) -> Vec<debugging::Outcome>;

fn change_each(
    thread: &mut Thread,
    change: Change,
    count: i32,
    list: &mut Array<Reference>,
    results: &mut Array<i32>,
) -> Outcome {
    let given: Vec<_> = list.slice(count)?.iter().map(|&it| JavaThread::of(object_of(thread, it))).collect();
    let results = results.slice(count)?;
    let valid: Vec<_> = given.iter().flatten().map(|it| it.0.clone()).collect();
    let mut outcomes = change(thread, &valid).into_iter();
    for (result, given) in results.iter_mut().zip(given) {
        *result = error::code(given.and_then(|_| Ok(outcomes.next().expect("one for each thread")?)));
    }
    Ok(())
}

fn exceptions(thread: &Thread, count: i32, list: &mut Array<Reference>) -> Outcome<Vec<Object>> {
    let given = if count == 0 { &[][..] } else { list.slice(count)? };
    given.iter().map(|&it| object_of(thread, it).filter(debugging::is_virtual).ok_or(Error::InvalidThread)).collect()
}

functions!(
    #[jvmti(17, LIVE)]
    fn get_thread_state(_tool: &Tool, thread: &mut Thread, target: JavaThread, result: Out<i32>) -> Outcome {
        result.set(state_of(thread, &target))
    }

    #[jvmti(18, START_OR_LIVE)]
    fn get_current_thread(_tool: &Tool, thread: &mut Thread, result: Out<Reference>) -> Outcome {
        result.set(local(thread, thread.object()))
    }

    #[jvmti(4, LIVE)]
    fn get_all_threads(_tool: &Tool, thread: &mut Thread, count: Out<i32>, result: Out<*mut Reference>) -> Outcome {
        let all = live_threads(thread);
        result.set_objects(thread, &count, all)
    }

    #[jvmti(9, LIVE)]
    fn get_thread_info(_tool: &Tool, thread: &mut Thread, target: JavaThread, result: Out<ThreadInfo>) -> Outcome {
        let (name, fields) = (target.reference(&known::thread::NAME), target.reference(&known::thread::HOLDER));
        result.set(ThreadInfo {
            name: text_to_agent(&name.as_ref().map(strings::to_utf8).unwrap_or_default())?,
            priority: fields.as_ref().map_or(NORMAL_PRIORITY, |it| it.get(&known::thread_fields::PRIORITY)),
            is_daemon: fields.is_none_or(|it| it.boolean(&known::thread_fields::DAEMON)),
            group: local(
                thread,
                group_of(thread, &target).filter(|_| state_of(thread, &target) != ThreadStatus::Terminated as i32),
            ),
            context_loader: local(thread, target.reference(&java_thread::CONTEXT_LOADER)),
        })
    }

    #[jvmti(5, LIVE, SUSPEND)]
    fn suspend_thread(_tool: &Tool, thread: &mut Thread, target: JavaThread) -> Outcome {
        Ok(debugging::suspend(thread, &[target.0])[0]?)
    }

    #[jvmti(6, LIVE, SUSPEND)]
    fn resume_thread(_tool: &Tool, thread: &mut Thread, target: Option<Object>) -> Outcome {
        Ok(debugging::resume(thread, &[JavaThread::of(target)?.0])[0]?)
    }

    #[jvmti(92, LIVE, SUSPEND)]
    fn suspend_thread_list(
        _tool: &Tool,
        thread: &mut Thread,
        count: i32,
        list: Array<Reference>,
        results: Array<i32>,
    ) -> Outcome {
        change_each(thread, debugging::suspend, count, &mut list, &mut results)
    }

    #[jvmti(93, LIVE, SUSPEND)]
    fn resume_thread_list(
        _tool: &Tool,
        thread: &mut Thread,
        count: i32,
        list: Array<Reference>,
        results: Array<i32>,
    ) -> Outcome {
        change_each(thread, debugging::resume, count, &mut list, &mut results)
    }

    #[jvmti(118, LIVE, SUSPEND)]
    fn suspend_all_virtual_threads(tool: &Tool, thread: &mut Thread, count: i32, list: Array<Reference>) -> Outcome {
        require(tool.can(Can::SUPPORT_VIRTUAL_THREADS), Error::MustPossessCapability)?;
        exceptions(thread, count, &mut list).map(|exceptions| debugging::suspend_virtual_threads(thread, &exceptions))
    }

    #[jvmti(119, LIVE, SUSPEND)]
    fn resume_all_virtual_threads(tool: &Tool, thread: &mut Thread, count: i32, list: Array<Reference>) -> Outcome {
        require(tool.can(Can::SUPPORT_VIRTUAL_THREADS), Error::MustPossessCapability)?;
        exceptions(thread, count, &mut list).map(|exceptions| debugging::resume_virtual_threads(thread, &exceptions))
    }

    #[jvmti(7, LIVE, SIGNAL_THREAD)]
    fn stop_thread(_tool: &Tool, thread: &mut Thread, target: Option<Object>, exception: Object) -> Outcome {
        require(known::throwable::CLASS.is_instance(&exception), Error::InvalidObject)?;
        Ok(debugging::throw_in(thread, &JavaThread::of(target)?.0, &exception)?)
    }

    #[jvmti(8, LIVE, SIGNAL_THREAD)]
    fn interrupt_thread(_tool: &Tool, thread: &mut Thread, target: Option<Object>) -> Outcome {
        let target = JavaThread::of(target)?.alive()?;
        if debugging::is_virtual(&target) {
            // This section sends no events.
            transitions::set_unsuspendible(thread, true);
            let outcome = java_thread::INTERRUPT.call(thread, arguments![&target.0]);
            transitions::set_unsuspendible(thread, false);
            return Ok(outcome.map(drop)?);
        }
        target.set_boolean(&known::thread::INTERRUPTED, true);
        Peer::of(&target).into_iter().for_each(Peer::interrupt);
        Ok(())
    }

    #[jvmti(12, LIVE)]
    fn run_agent_thread(
        tool: &Tool,
        thread: &mut Thread,
        target: Option<Object>,
        function: usize,
        argument: usize,
        priority: i32,
    ) -> Outcome {
        let target = JavaThread::of(target)?;
        let fields = target.reference(&known::thread::HOLDER).ok_or(Error::UnsupportedOperation)?;
        require(function != 0, Error::NullPointer)?;
        require((1..=10).contains(&priority), Error::InvalidPriority)?;
        require(status_of(&target) == ThreadStatus::New as i32, Error::InvalidThread)?;
        fields.set(&known::thread_fields::PRIORITY, priority);
        fields.set_boolean(&known::thread_fields::DAEMON, true);
        let run = move |thread: &mut Thread| {
            JavaVm::stay_for_this_thread();
            call_with_jni(thread, function, tool, &[argument]);
            Ok(())
        };
        Ok(threads::start_with(thread, &target, run)?)
    }

    #[jvmti(102, START_OR_LIVE)]
    fn get_thread_storage(tool: &Tool, _thread: &mut Thread, target: JavaThread, result: Out<usize>) -> Outcome {
        result.set(tool.of_thread(target.alive()?.id()).storage)
    }

    #[jvmti(103, START_OR_LIVE)]
    fn set_thread_storage(tool: &Tool, _thread: &mut Thread, target: JavaThread, data: usize) -> Outcome {
        tool.change_thread(target.alive()?.id(), |it| it.storage = data);
        Ok(())
    }
);

/// A thread that attaches has its object before that is constructed.
pub(super) fn live_threads(thread: &mut Thread) -> Vec<Object> {
    threads::live_thread_objects(thread).into_iter().filter(|it| status_of(it) & ALIVE != 0).collect()
}

/// The platform threads whose frames stay as they are: the current one, and those that are suspended.
pub(super) fn resting_threads(thread: &mut Thread) -> Vec<Object> {
    let (mut all, own) = (live_threads(thread), thread.object());
    all.retain(|it| debugging::is_suspended(it) || own.as_ref().is_some_and(|own| own.is_same(it)));
    all
}
