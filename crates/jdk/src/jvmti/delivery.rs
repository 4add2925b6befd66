//! Calling agents back.
//!
//! A callback takes words only, which C passes alike whatever their types, so one function makes every call. A `jvalue`
//! is such a word. What a callback leaves pending is dropped.

use std::ffi::CString;

use classfile::BasicType;
use metadata::{Method, known};
use mutator::{Object, Thread, Value};
use runtime::debugging::{self};
use runtime::events::Event;
use runtime::prelude::*;
use runtime::stack::Activation;

use super::tool::{Can, Kind, Phase, Tool};
use crate::jni::{Env, FieldId, MethodId, Reference};

const MOST_WORDS: usize = 10;

/// Calls a callback with the environment and these words. It ignores the surplus.
pub(super) fn call(callback: usize, tool: &Tool, words: &[usize]) {
    type Callback = extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize);
    let mut all = [tool.address(); MOST_WORDS];
    all[1..=words.len()].copy_from_slice(words);
    let [a, b, c, d, e, f, g, h, i, j] = all;
    // SAFETY: the agent has given a function with as many integer parameters as its event has.
    unsafe { std::mem::transmute::<usize, Callback>(callback)(a, b, c, d, e, f, g, h, i, j) }
}

/// As [`call`], with the thread safe and its `JNIEnv` as the first word.
pub(super) fn call_with_jni(thread: &mut Thread, callback: usize, tool: &'static Tool, words: &[usize]) {
    _ = Env::of(thread).call_out(thread, |env| call(callback, tool, &[&[env], words].concat()), |_, ()| ());
}

/// The same for the events of the primordial phase, in which the `JNIEnv` is null.
pub(super) fn send_early(thread: &mut Thread, callback: usize, tool: &'static Tool, words: &[usize]) {
    match tool.phase() {
        Phase::Primordial => thread.blocking(|| call(callback, tool, &[&[0], words].concat())),
        _ => call_with_jni(thread, callback, tool, words),
    }
}

/// The word of an object, which is good while the handle lives.
pub(super) fn word_of(object: Option<&Object>) -> usize {
    object.map_or(Reference::NULL, Reference::to).0
}

/// The agents that want an event of the current thread now, with their callbacks.
pub(super) fn wanting(thread: &Thread, kind: Kind) -> impl Iterator<Item = (&'static Tool, usize)> + use<> {
    let id = thread.object().map(|object| object.get::<i64>(&known::thread::ID));
    let is_in_phase = move |tool: &Tool| match kind {
        Kind::NativeMethodBind => tool.phase() != Phase::Dead,
        Kind::ClassFileLoadHook if tool.phase() == Phase::Primordial => {
            tool.can(Can::EARLY_CLASS_HOOK_EVENTS | Can::ALL_CLASS_HOOK_EVENTS)
        }
        Kind::ClassFileLoadHook
        | Kind::ClassLoad
        | Kind::ClassPrepare
        | Kind::ThreadStart
        | Kind::ThreadEnd
        | Kind::VmStart => {
            matches!(tool.phase(), Phase::Start | Phase::Live)
        }
        _ => tool.phase() == Phase::Live,
    };
    Tool::all()
        .into_iter()
        .filter(move |tool| is_in_phase(tool))
        .filter_map(move |tool| Some((tool, tool.callback(kind, id)?)))
}

/// Sends an event whose callback takes the `JNIEnv`, the current thread and these words.
pub(super) fn send(thread: &mut Thread, kind: Kind, words: &[usize]) {
    send_if(thread, kind, words, |_| true);
}

fn send_if(thread: &mut Thread, kind: Kind, words: &[usize], is_for: impl Fn(&Tool) -> bool) {
    for (tool, callback) in wanting(thread, kind).filter(|it| is_for(it.0)) {
        let current = thread.object();
        call_with_jni(thread, callback, tool, &[&[word_of(current.as_ref())], words].concat());
    }
}

fn location(thread: &Thread, at: Activation) -> [usize; 2] {
    [MethodId::of_frame(thread, at.method).0, location_of(at) as usize]
}

/// A `jlocation`.
pub(super) fn location_of(at: Activation) -> i64 {
    if at.method.code().is_some() { at.bci.into() } else { -1 }
}

fn jvalue(value: &Value) -> usize {
    match value {
        Value::Reference(object) => word_of(object.as_ref()),
        primitive => primitive.primitive_bits() as usize,
    }
}

/// Sends what the runtime has announced.
pub(super) fn deliver(thread: &mut Thread, event: Event) {
    if thread.is_unsuspendible() && !matches!(event, Event::NativeBinding { .. }) {
        return;
    }
    let id = |thread: &Thread, method: &Method| MethodId::of_frame(thread, method).0;
    match event {
        Event::ThreadEntering {} => send(thread, Kind::ThreadStart, &[]),
        Event::ThreadLeaving {} => send(thread, Kind::ThreadEnd, &[]),
        Event::VirtualThreadEntering {} => send(thread, Kind::VirtualThreadStart, &[]),
        Event::VirtualThreadLeaving {} => send(thread, Kind::VirtualThreadEnd, &[]),
        Event::ThreadRefused { message } => send_exhaustion(thread, OUT_OF_MEMORY | OF_THREADS, message),
        Event::ClassLoaded { class, .. } | Event::ClassLinked { class } => {
            let kind = if matches!(event, Event::ClassLoaded { .. }) { Kind::ClassLoad } else { Kind::ClassPrepare };
            if Phase::now() >= Phase::EarlyStart {
                let mirror = class.mirror(thread);
                send(thread, kind, &[word_of(Some(&mirror))]);
            }
        }
        Event::MonitorContended { object } => send(thread, Kind::MonitorContendedEnter, &[word_of(Some(object))]),
        Event::MonitorEntered { object, .. } => send(thread, Kind::MonitorContendedEntered, &[word_of(Some(object))]),
        Event::MonitorWaiting { object, timeout } => {
            send(thread, Kind::MonitorWait, &[word_of(Some(object)), timeout.map_or(0, |it| it.as_millis() as usize)]);
        }
        Event::MonitorWaited { object, timed_out, .. } => {
            send(thread, Kind::MonitorWaited, &[word_of(Some(object)), timed_out.into()])
        }
        Event::AllocationSampled { object } => send_allocation(thread, Kind::SampledObjectAlloc, object),
        Event::AllocatedNatively { object } => send_allocation(thread, Kind::VmObjectAlloc, object),
        Event::NativeBinding { method, function } => send_binding(thread, method, function),
        Event::Stepped { at } => send(thread, Kind::SingleStep, &location(thread, at)),
        Event::BreakpointHit { at } => send(thread, Kind::Breakpoint, &location(thread, at)),
        Event::FieldUsed { at, field, holder, value } => {
            let (mirror, [method, location]) = (field.holder().mirror(thread), location(thread, at));
            let mut words = vec![method, location, word_of(Some(&mirror)), word_of(holder), FieldId::of(field).0];
            let letter =
                if field.basic_type() == BasicType::Reference { b'L' } else { field.basic_type().descriptor_char() };
            words.extend(value.into_iter().flat_map(|value| [letter.into(), jvalue(value)]));
            send(thread, if value.is_some() { Kind::FieldModification } else { Kind::FieldAccess }, &words);
        }
        Event::MethodEntered { method } => send(thread, Kind::MethodEntry, &[id(thread, method)]),
        Event::MethodLeaving { method, result } => {
            send(thread, Kind::MethodExit, &[id(thread, method), result.is_none().into(), result.map_or(0, jvalue)]);
        }
        Event::FramePopping { method, watcher, by_exception } => {
            send_if(thread, Kind::FramePop, &[id(thread, method), by_exception.into()], |tool| {
                tool.address() == watcher
            });
        }
        Event::ExceptionDetected { at, exception, catcher } => {
            let ([method, bci], [catcher, handler]) =
                (location(thread, at), catcher.map_or([0, 0], |it| location(thread, it)));
            send(thread, Kind::Exception, &[method, bci, word_of(Some(exception)), catcher, handler]);
        }
        Event::ExceptionCaught { at, exception } => {
            let [method, bci] = location(thread, at);
            send(thread, Kind::ExceptionCatch, &[method, bci, word_of(Some(exception))]);
        }
        _ => {}
    }
}

/// A value is still being constructed, so an agent that knows of values is told only of its class.
fn send_allocation(thread: &mut Thread, kind: Kind, object: &Object) {
    let (mirror, is_value) = (object.class().mirror(thread), object.is_value());
    let words = [word_of(Some(object).filter(|_| !is_value)), word_of(Some(&mirror)), object.size()];
    if thread.object().is_some_and(|current| debugging::is_alive(&current)) {
        send_if(thread, kind, &words, |tool| !is_value || tool.can(Can::SUPPORT_VALUE_OBJECTS));
    }
}

fn send_binding(thread: &mut Thread, method: &Method, function: &std::cell::Cell<usize>) {
    for (tool, callback) in wanting(thread, Kind::NativeMethodBind) {
        let current = thread.object().filter(|_| tool.phase() != Phase::Primordial);
        let words =
            [word_of(current.as_ref()), MethodId::of(method).0, function.get(), function.as_ptr().expose_provenance()];
        send_early(thread, callback, tool, &words);
    }
}

const OUT_OF_MEMORY: usize = 1;
const OF_HEAP: usize = 2;
const OF_THREADS: usize = 4;

/// The heap or the metadata space is exhausted.
pub fn report_exhaustion(thread: &mut Thread, message: &str) {
    let is_heap = message.contains("heap space") || message.contains("overhead");
    send_exhaustion(thread, if is_heap { OUT_OF_MEMORY | OF_HEAP } else { OUT_OF_MEMORY }, message);
}

fn send_exhaustion(thread: &mut Thread, flags: usize, message: &str) {
    for (tool, callback) in wanting(thread, Kind::ResourceExhausted) {
        let message = CString::new(message).unwrap_or_default();
        call_with_jni(thread, callback, tool, &[flags, 0, message.as_ptr().expose_provenance()]);
    }
}

/// Sends an event whose callback has no `JNIEnv`, though it may ask for one.
pub(super) fn send_plainly(thread: &mut Thread, tool: &'static Tool, callback: usize, words: &[usize]) {
    _ = Env::of(thread).call_out(thread, |_| call(callback, tool, words), |_, ()| ());
}

pub fn request_data_dump(thread: &mut Thread) {
    wanting(thread, Kind::DataDumpRequest).for_each(|(tool, callback)| send_plainly(thread, tool, callback, &[]));
}
