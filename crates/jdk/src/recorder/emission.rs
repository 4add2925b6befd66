//! Recording one of the VM's own events. It only fills buffers, so it may happen while the world is stopped.

use std::sync::atomic::Ordering::Relaxed;

use mutator::Thread;
use recording::{Constant, Fields, Type, fields};

use super::state::{Settings, recorder, ticks};
use super::{threads, traces};

/// An event that a recording wants, and that has no fields yet.
#[derive(Clone, Copy)]
pub struct Wanted {
    kind: &'static Type,
    start: u64,
    duration: u64,
}

pub fn is_enabled(name: &str) -> bool {
    enabled(name).is_some()
}

fn enabled(name: &str) -> Option<&'static Type> {
    let recorder = Some(recorder()).filter(|it| it.is_recording())?;
    recorder.encoder.schema.find(name).filter(|kind| recorder.settings(kind).is_enabled.load(Relaxed))
}

impl Wanted {
    pub fn at(name: &str, ticks: u64) -> Option<Self> {
        Some(Self { kind: enabled(name)?, start: ticks, duration: 0 })
    }

    pub fn now(name: &str) -> Option<Self> {
        Self::at(name, ticks())
    }

    /// `None` also if it is shorter than its threshold.
    pub fn between(name: &str, start: u64, end: u64) -> Option<Self> {
        let event = Self { duration: end.saturating_sub(start), ..Self::at(name, start)? };
        (event.duration >= event.settings().threshold_ticks.load(Relaxed)).then_some(event)
    }

    pub fn throttled(self) -> Option<Self> {
        self.settings().throttle.lock().accepts(self.start).then_some(self)
    }

    fn settings(self) -> &'static Settings {
        recorder().settings(self.kind)
    }

    /// The current thread's, if the settings ask for it.
    pub fn stack_trace(self, thread: &Thread) -> Option<Constant> {
        self.settings().has_stack_trace.load(Relaxed).then(|| traces::constant(thread, traces::frames_of(thread)))?
    }

    /// Records it, unless the thread is excluded.
    pub fn commit(self, thread: &Thread, fields: Fields) {
        if !threads::is_excluded(threads::current(thread).id()) {
            self.commit_for_vm(thread, fields);
        }
    }

    /// For what concerns the whole VM, on whichever thread it happens.
    pub fn commit_for_vm(self, thread: &Thread, fields: Fields) {
        let (current, trace) = (threads::current(thread), self.stack_trace(thread));
        let common = fields![
            "startTime": self.start,
            "duration": self.duration,
            "eventThread": &current,
            "stackTrace": trace.as_ref(),
        ];
        let record = recorder().encoder.event(self.kind, &common, fields);
        if threads::write(thread, |buffer| buffer.add(&record.bytes, record.constants)) {
            recorder().writer.get().inspect(|writer| writer.unpark());
        }
    }
}
