//! When a method is compiled, when its code is given up, and what is remembered for the next attempt.
//!
//! The interpreter calls here whenever a method has used up a *step* of calls or of loop trips. Steps add to the
//! method's heat, which orders the queue and is what thresholds are compared with.
//!
//! Most methods that get warm never get hot, so their first code is *quick*: cheap to make, and counting down to a
//! thorough compilation. Many of a method's bad bets are lost there, where another compilation costs little.
//!
//! A failed guard is remembered by its site, and the compiler does not make that bet there again. What may still fail
//! again and again, such as a call site that keeps changing, meets a threshold that grows with each compilation.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use abi::code_metadata::DeoptReason;
use compiler::{OsrEntry, TRIPS_PER_CALL};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use vmdata::{Countdowns, EntryKind, frame};

use super::compilation::log;
use super::compiled_code::CompiledCode;
use super::{Config, queue};
use crate::stack::{Frame, FrameKind, InterpretedFrame};
use crate::{Method, Object, Thread, unloading, vm};

const STEPS_PER_THRESHOLD: u32 = 4;
/// The threshold of on-stack replacement, as a multiple of that of a method.
const LOOP_THRESHOLD_FACTOR: u32 = 4;
/// The same for the thorough compilation that follows quick code.
const THOROUGH_THRESHOLD_FACTOR: u32 = 10;
/// How many countdowns make up that threshold.
const COUNTDOWNS_PER_THRESHOLD: u32 = 16;
/// A method whose heat is more than this many times that of its calls has long loops.
const LONG_LOOP_RATIO: u32 = 6;
/// How many compilations of a method it takes for its thresholds to double.
const COMPILATIONS_PER_DOUBLING: u32 = 4;

/// What the compiler keeps for a method.
#[derive(Default)]
pub struct MethodState {
    record: Mutex<Option<Box<Record>>>,
    /// Counts calls and trips in the interpreter since the method last lost its code.
    heat: AtomicU32,
    /// The part of the heat that calls have made.
    call_heat: AtomicU32,
    /// How often its quick code has taken a thread's countdown below zero.
    countdowns: AtomicU32,
    has_met_exception: AtomicBool,
    has_met_shared_storage: AtomicBool,
    /// The compilations that `-Xcomp` has asked for.
    pub(super) early_attempts: AtomicU8,
}

#[derive(Default)]
struct Record {
    /// The code that calls reach, and the code for each loop.
    entrant: Vec<&'static CompiledCode>,
    /// Whether none of it has been asked for since it was [put to sleep](put_to_sleep).
    is_asleep: bool,
    failures: Vec<(u32, DeoptReason)>,
    /// For the method itself, and for any of its loops.
    attempts: [Attempts; 2],
    /// The heat from loops since one was last queued or entered.
    loop_heat: u32,
    /// The size of the latest thorough code for the whole method.
    compiled_size: u32,
    /// Whether the code that calls reach, or last reached, is quick.
    is_tier_1: bool,
    /// Whether the method is past quick code for good.
    is_hot: bool,
}

#[derive(Default)]
struct Attempts {
    count: u32,
    is_queued: bool,
    is_hopeless: bool,
}

impl Attempts {
    /// Says whether to queue a compilation now.
    fn begin(&mut self, heat: u32, threshold: u32) -> bool {
        let doublings = (self.count / COMPILATIONS_PER_DOUBLING).min(u32::BITS - 1);
        let is_due = !self.is_queued && !self.is_hopeless && heat >= threshold.saturating_mul(1 << doublings);
        self.is_queued |= is_due;
        is_due
    }
}

impl Record {
    fn code_for(&self, osr_entry: Option<u32>) -> Option<&'static CompiledCode> {
        self.entrant.iter().copied().find(|code| code.osr_entry == osr_entry)
    }

    fn wake(&mut self) {
        if std::mem::take(&mut self.is_asleep) {
            self.code_for(None).inspect(|code| code.make_entrant());
        }
    }
}

impl MethodState {
    fn record(&self) -> MappedMutexGuard<'_, Record> {
        MutexGuard::map(self.record.lock(), |record| &mut **record.get_or_insert_default())
    }

    pub(super) fn heat(&self) -> u32 {
        self.heat.load(Relaxed)
    }

    /// Whether the method's next code is to be quick.
    pub(super) fn wants_tier_1(&self) -> bool {
        let has_long_loops = self.heat() / LONG_LOOP_RATIO > self.call_heat.load(Relaxed);
        let mut record = self.record();
        record.is_hot |= has_long_loops || !vm().config.jit.is_tiered;
        !record.is_hot
    }

    fn set_heat(&self, heat: u32) {
        self.heat.store(heat, Relaxed);
        self.call_heat.store(heat, Relaxed);
    }

    pub(super) fn has_met_exception(&self) -> bool {
        self.has_met_exception.load(Relaxed)
    }

    pub(super) fn has_met_shared_storage(&self) -> bool {
        self.has_met_shared_storage.load(Relaxed)
    }

    /// The method has accessed a guarded flat slot of an object that its thread did not own.
    pub(crate) fn note_shared_storage(&self) {
        self.has_met_shared_storage.store(true, Relaxed);
    }

    pub(super) fn has_failed(&self, bci: u32, reason: DeoptReason) -> bool {
        self.record.lock().as_ref().is_some_and(|record| record.failures.contains(&(bci, reason)))
    }

    fn add_failure(&self, bci: u32, reason: DeoptReason) {
        if !self.has_failed(bci, reason) {
            self.record().failures.push((bci, reason));
        }
    }

    pub(super) fn compiled_size(&self) -> u32 {
        self.record.lock().as_ref().map_or(0, |record| record.compiled_size)
    }
}

impl Config {
    fn step(&self) -> u32 {
        (self.threshold / STEPS_PER_THRESHOLD).clamp(1, u16::MAX.into())
    }

    /// What a method's `invocations_left` and `back_edges_left` start as. The second makes an odd step, so that nested
    /// loops take turns to run out.
    pub(crate) fn initial_counters(&self) -> (i32, i32) {
        (self.step() as i32 - 1, (self.step() * TRIPS_PER_CALL) as i32)
    }

    /// What each of a thread's countdowns starts as.
    pub(crate) fn initial_countdown(&self) -> i32 {
        let trips = self.threshold.saturating_mul(THOROUGH_THRESHOLD_FACTOR * TRIPS_PER_CALL);
        (trips / COUNTDOWNS_PER_THRESHOLD) as i32 - 1
    }
}

/// Neighbours, which tend to be hot together, get different ones.
pub(super) fn countdown_of(method: &Method) -> usize {
    method.address().get() / size_of::<Method>() % Countdowns::LENGTH
}

pub(crate) fn hot_method(thread: &Thread, frame: InterpretedFrame) {
    frame.body().invocations_left.store(vm().config.jit.initial_counters().0, Relaxed);
    frame.method().jit().call_heat.fetch_add(vm().config.jit.step(), Relaxed);
    warm(thread, frame.method());
}

/// Says whether the quick code that calls has been replaced. It adds only a step of heat for all of its calls, since
/// methods that are still interpreted have more to gain.
pub(crate) fn hot_code(thread: &Thread, method: &'static Method) -> bool {
    thread.head.countdowns.0[countdown_of(method)].set(vm().config.jit.initial_countdown());
    if method.jit().countdowns.fetch_add(1, Relaxed) % COUNTDOWNS_PER_THRESHOLD != COUNTDOWNS_PER_THRESHOLD - 1 {
        return false;
    }
    method.jit().set_heat(method.jit().heat().saturating_add(vm().config.jit.step()));
    let mut record = method.jit().record();
    record.is_hot = true;
    if !record.is_tier_1 {
        return true;
    }
    if record.attempts[0].begin(u32::MAX, 0) {
        drop(record);
        queue::submit(thread, method, None);
    }
    false
}

/// Adds a step of heat, and queues the method if that is due.
fn warm(thread: &Thread, method: &'static Method) {
    let config = &vm().config.jit;
    let heat = method.jit().heat().saturating_add(config.step());
    method.jit().heat.store(heat, Relaxed);
    if heat < config.threshold {
        return;
    }
    let mut record = method.jit().record();
    record.wake();
    if record.code_for(None).is_none() && record.attempts[0].begin(heat, config.threshold) {
        drop(record);
        queue::submit(thread, method, None);
    }
}

/// Waits for the method's compilation, whatever its heat, and says whether it has code.
pub(super) fn compile_now(thread: &Thread, method: &'static Method) -> bool {
    let mut record = method.jit().record();
    record.wake();
    let is_due = record.code_for(None).is_none() && record.attempts[0].begin(0, 0);
    drop(record);
    if is_due {
        queue::submit(thread, method, None);
    }
    queue::wait_until_idle(thread);
    method.jit().record().code_for(None).is_some()
}

/// Answers the entry of the loop's compiled code, with the thread's `osr_buffer` filled, or else zero.
pub(crate) fn hot_loop(thread: &Thread, frame: InterpretedFrame) -> usize {
    let (config, body, method, bci) = (&vm().config.jit, frame.body(), frame.method(), frame.bci());
    body.back_edges_left.store(config.initial_counters().1, Relaxed);
    warm(thread, method);
    if !config.on_stack_replacement || frame.used_slots() != body.max_locals {
        return 0;
    }
    let mut record = method.jit().record();
    if record.code_for(Some(bci)).is_none() {
        record.loop_heat = record.loop_heat.saturating_add(config.step());
        let heat = record.loop_heat;
        if !record.attempts[1].begin(heat, config.threshold.saturating_mul(LOOP_THRESHOLD_FACTOR)) {
            return 0;
        }
        drop(record);
        queue::submit(thread, method, Some(describe_loop(thread, frame)));
        record = method.jit().record();
    }
    let Some(code) = record.code_for(Some(bci)) else { return 0 };
    record.loop_heat = 0;
    let mut buffer = thread.frame_buffer.borrow_mut();
    buffer.clear();
    buffer.extend((0..body.max_locals).map(|local| frame.slot(local).get()).chain([frame.locked().get()]));
    thread.head.osr_buffer.set(buffer.as_ptr().expose_provenance());
    code.entry(EntryKind::Normal)
}

fn describe_loop(thread: &Thread, frame: InterpretedFrame) -> OsrEntry {
    let mut classes = Vec::new();
    frame.visit_roots(&mut |slot| {
        let offset = slot.as_ptr().addr().wrapping_sub(frame.fp) as i32;
        // SAFETY: the slot is a root of this thread's own frame.
        let object = unsafe { Object::from_slot(thread, slot.as_ptr()) };
        if let Some(object) = object.filter(|_| offset != frame::LOCKED) {
            classes.push(((frame::used_slots(offset) - 1) as u16, object.class().address()));
        }
    });
    OsrEntry { bci: frame.bci(), classes }
}

/// How a compilation ended.
pub(super) enum Outcome {
    Compiled {
        code: &'static CompiledCode,
        is_tier_1: bool,
    },
    /// What it assumed stopped being true while it ran, or there was no room for the code.
    Outdated,
    Refused,
}

pub(super) fn finish(method: &'static Method, is_loop: bool, outcome: Outcome) {
    let mut record = method.jit().record();
    let attempts = &mut record.attempts[usize::from(is_loop)];
    attempts.count += 1;
    attempts.is_queued = false;
    attempts.is_hopeless = matches!(outcome, Outcome::Refused);
    if is_loop {
        record.loop_heat = 0;
    }
    let Outcome::Compiled { code, is_tier_1 } = outcome else { return };
    record.wake();
    let replaced = record.entrant.extract_if(.., |older| older.osr_entry == code.osr_entry);
    replaced.for_each(|older| unloading::note_reclaimable(older.size));
    record.entrant.push(code);
    if !is_loop {
        record.is_tier_1 = is_tier_1;
        record.compiled_size = if is_tier_1 { 0 } else { code.size as u32 };
        method.jit().countdowns.store(0, Relaxed);
        method.jit().set_heat(0);
        code.make_entrant();
    }
}

pub(super) fn is_entrant(code: &CompiledCode) -> bool {
    code.method.jit().record().entrant.iter().any(|&other| std::ptr::eq(other, code))
}

/// Sends the method's calls to the interpreter, where the first one wakes its code again.
pub(super) fn put_to_sleep(method: &'static Method) {
    let mut record = method.jit().record();
    let Some(body) = method.body() else { return };
    record.is_asleep = true;
    record.code_for(None).inspect(|code| code.make_not_entrant());
    method.jit().set_heat(vm().config.jit.threshold);
    [&body.invocations_left, &body.back_edges_left].into_iter().for_each(|left| left.store(0, Relaxed));
}

pub(super) fn is_asleep(method: &Method) -> bool {
    method.jit().record().is_asleep
}

/// Lets nothing enter the code any more. The interpreter then profiles the method for a while.
pub(super) fn retire(code: &'static CompiledCode, cause: std::fmt::Arguments) {
    let mut record = code.method.jit().record();
    let Some(index) = record.entrant.iter().position(|&other| std::ptr::eq(other, code)) else { return };
    record.entrant.swap_remove(index);
    unloading::note_reclaimable(code.size);
    if code.osr_entry.is_none() {
        code.make_not_entrant();
        code.method.jit().set_heat(vm().config.jit.threshold / 2);
    }
    log(code.method, code.osr_entry, format_args!("made not entrant: {cause}"));
}

/// To be called when `code` deoptimizes by itself. `method` and `bci` are those of the state's innermost frame.
pub fn speculation_failed(code: &'static CompiledCode, method: &'static Method, bci: u32, reason: DeoptReason) {
    method.jit().add_failure(bci, reason);
    retire(code, format_args!("{reason:?} in {}::{} at {bci}", method.holder, method.name));
}

/// A check of the calling frame has failed. If that is the interpreter's, compiled code need not learn it by a guard.
pub(crate) fn note_failed_check(thread: &Thread) {
    if let Some(FrameKind::Interpreted(frame)) = Frame::top(thread).map(Frame::kind) {
        frame.method().jit().add_failure(frame.bci(), DeoptReason::Throws);
    }
}

/// An exception has reached an interpreter frame. If that has to act on it, its calls get landing pads when compiled.
pub(crate) fn note_exception(frame: InterpretedFrame) {
    let method = frame.method();
    let has_handler = || method.code().is_some_and(|code| code.handlers.iter().any(|it| it.covers(frame.bci())));
    if !method.jit().has_met_exception() && (method.is_synchronized() || has_handler()) {
        method.jit().has_met_exception.store(true, Relaxed);
    }
}
