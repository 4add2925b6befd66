//! The VM's phases, with the events that start them, and the listener through which agents hear of the runtime.

use metadata::known;
use mutator::{Object, Thread};
use runtime::events::{self, Event, EventKind, Listener};

use super::delivery::{call, call_with_jni, deliver, send, wanting};
use super::event_modes::{ALWAYS_WANTED, SUBSCRIPTION, reconsider_all};
use super::service;
use super::tool::{Can, Kind, Phase, Tool};

struct Agents;

impl Listener for Agents {
    fn kinds(&self) -> &[EventKind] {
        ALWAYS_WANTED
    }

    fn hear(&self, thread: &Thread, event: Event) {
        // The world is stopped, and JVMTI lets these callbacks call only plain functions.
        let send_now = |kind| wanting(thread, kind).for_each(|(tool, callback)| call(callback, tool, &[]));
        match event {
            Event::CollectionStarted { .. } => send_now(Kind::GarbageCollectionStart),
            Event::CollectionEnded { .. } => {
                send_now(Kind::GarbageCollectionFinish);
                service::note_collection(thread);
            }
            Event::MethodCompiled { code, .. } => service::note_code(code),
            Event::ThreadEnded { object, .. } => forget_thread(object),
            _ => {}
        }
    }

    fn react(&self, thread: &mut Thread, event: Event) {
        deliver(thread, event);
        if event.kind() == EventKind::VirtualThreadLeaving {
            thread.object().inspect(forget_thread);
        }
    }
}

fn forget_thread(object: &Object) {
    Tool::all().into_iter().for_each(|tool| _ = tool.threads.lock().remove(&object.get(&known::thread::ID)));
}

/// Starts to listen, if an agent has an environment.
pub fn listen(thread: &mut Thread) {
    if !Tool::all().is_empty() {
        SUBSCRIPTION.get_or_init(|| events::listen(&Agents));
        reconsider_all(thread);
    }
}

/// An environment has been made. If the VM is running, this may be the first.
pub(super) fn listen_late() {
    if Phase::now() == Phase::Live {
        SUBSCRIPTION.get_or_init(|| events::listen(&Agents));
    }
}

/// The agents of the command line have been loaded.
pub fn begin_primordial() {
    Phase::Primordial.begin();
}

/// The main thread has its object, and the class library is about to start.
pub fn begin_early_start(thread: &mut Thread) {
    Phase::EarlyStart.begin();
    send_start(thread, true);
}

/// The module system is ready.
pub fn begin_start(thread: &mut Thread) {
    Phase::Start.begin();
    send_start(thread, false);
}

fn send_start(thread: &mut Thread, is_early: bool) {
    for (tool, callback) in wanting(thread, Kind::VmStart).filter(|it| it.0.can(Can::EARLY_VMSTART) == is_early) {
        call_with_jni(thread, callback, tool, &[]);
    }
}

pub fn begin_live(thread: &mut Thread) {
    Phase::Live.begin();
    listen(thread);
    Tool::all().into_iter().for_each(|tool| service::announce_generated_code(thread, tool));
    send(thread, Kind::VmInit, &[]);
    send(thread, Kind::ThreadStart, &[]);
}

/// Sends the last events.
pub fn die(thread: &mut Thread) {
    service::announce_freed(thread);
    send(thread, Kind::ThreadEnd, &[]);
    wanting(thread, Kind::VmDeath).for_each(|(tool, callback)| call_with_jni(thread, callback, tool, &[]));
    Phase::Dead.begin();
}
