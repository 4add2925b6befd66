//! The states of compiled code, and the transitions between them.
//!
//! Code is *entrant* while calls, or OSR entries, may enter it. It is *retired* (HotSpot's "not entrant") when nothing
//! may enter it any more, though frames that run it go on. It is *invalidated* when those frames must deoptimize too.
//! [Code aging](crate::aging) puts entrant code to *sleep*: it is not entered until the method's next call wakes it.

use std::sync::atomic::Ordering::Relaxed;

use locks::{Mutex, MutexGuard, rank};
use metadata::{Method, note_reclaimable};
use mutator::Thread;
use mutator::thread::StoppedWorld;
use vmdata::EntryKind;

use crate::cache::CompiledCode;
use crate::entry_words::{lead_to_code, lead_to_interpreter};
use crate::frames::CompiledFrame;
use crate::state;

#[derive(Default)]
pub(crate) struct Installed(Mutex<rank::InstalledCode, Record>);

#[derive(Default)]
struct Record {
    /// The code that calls reach, and the code for each OSR entry.
    entrant: Vec<&'static CompiledCode>,
    is_asleep: bool,
}

impl Record {
    fn code_for(&self, osr_entry: Option<u32>) -> Option<&'static CompiledCode> {
        self.entrant.iter().copied().find(|code| code.osr_entry == osr_entry)
    }

    fn position_of(&self, code: &CompiledCode) -> Option<usize> {
        self.entrant.iter().position(|&other| std::ptr::eq(other, code))
    }

    fn wake(&mut self) {
        if std::mem::take(&mut self.is_asleep) {
            self.code_for(None).inspect(|code| lead_calls_to(code));
        }
    }
}

fn record(method: &Method) -> MutexGuard<'_, Record> {
    state().installed.of(method).0.lock()
}

fn lead_calls_to(code: &CompiledCode) {
    let checked = code.metadata.entries.checked.map(|offset| code.start.get() + offset as usize);
    lead_to_code(code.method(), EntryKind::ALL.map(|kind| code.entry(kind)), checked);
}

/// The entrant code for calls of the method, or for one of its loops.
pub fn code_for<'a>(_scope: &'a Thread, method: &Method, osr_entry: Option<u32>) -> Option<&'a CompiledCode> {
    record(method).code_for(osr_entry)
}

pub fn wake(method: &Method) {
    record(method).wake();
}

/// Makes the code entrant, in place of the method's earlier code for the same entry.
pub(crate) fn make_entrant(code: &CompiledCode) {
    let mut record = record(code.method());
    record.wake();
    let replaced = record.entrant.extract_if(.., |older| older.osr_entry == code.osr_entry);
    replaced.for_each(|older| note_reclaimable(older.size));
    // SAFETY: sweeping retires code before it frees it.
    record.entrant.push(unsafe { code.listed() });
    if code.osr_entry.is_none() {
        lead_calls_to(code);
    }
}

pub(crate) fn is_entrant(code: &CompiledCode) -> bool {
    record(code.method()).position_of(code).is_some()
}

/// Sends the method's calls to the interpreter, where the first one wakes its code again.
pub(crate) fn put_to_sleep(method: &Method) {
    let mut record = record(method);
    if method.body().is_some() {
        record.is_asleep = true;
        record.code_for(None).inspect(|_| lead_to_interpreter(method));
        state().tiering.put_to_sleep(method);
    }
}

pub(crate) fn is_asleep(method: &Method) -> bool {
    record(method).is_asleep
}

/// Lets nothing enter the code any more.
pub fn retire(thread: &Thread, code: &CompiledCode, cause: std::fmt::Arguments) {
    let mut record = record(code.method());
    let Some(index) = record.position_of(code) else { return };
    record.entrant.swap_remove(index);
    note_reclaimable(code.size);
    if code.osr_entry.is_none() {
        lead_to_interpreter(code.method());
    }
    state().tiering.retired(thread, code, cause);
}

/// How often code has been invalidated. It changes only while the world is stopped.
#[inline]
pub fn invalidations() -> u64 {
    state().invalidations.load(Relaxed)
}

/// Retires the code, and has each of its frames deoptimize when it is returned to.
pub fn invalidate(world: &StoppedWorld, codes: &[&CompiledCode], cause: std::fmt::Arguments) {
    for code in codes {
        retire(world.thread(), code, cause);
        code.mark_invalid();
        state().invalidations.fetch_add(1, Relaxed);
    }
    CompiledFrame::all(world).filter(|frame| frame.code.is_invalid()).for_each(CompiledFrame::patch);
}
