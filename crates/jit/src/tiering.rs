//! The tiering policy: when a method is queued for compilation.
//!
//! The interpreter's invocation and back edge counters overflow after a fixed *step*, and then it calls here. Each step
//! adds to the method's heat, which is compared with the thresholds and orders the queue.
//!
//! Most methods that get warm never get hot, so their first code is of tier 1, which is cheap to make and has counters
//! that lead to tier 2. Many of a method's bad speculations fail in tier 1, where recompiling costs little.
//!
//! A failed guard is recorded for its site, and the compiler does not speculate there again. Some invalidations can
//! still recur, such as those of a call site whose target keeps changing. Exponential back-off bounds their cost: a
//! method's threshold doubles every few compilations.

use std::sync::atomic::Ordering::Relaxed;

use code::frames::InterpretedFrame;
use code::{CompiledCode, TieringPolicy, installed};
use compiler::OsrEntry;
use metadata::{Class, Dead, Method};
use mutator::{Object, Thread};
use runtime::events;
use runtime::events::Event;
use vmdata::{EntryKind, frame};

use crate::config::COUNTDOWNS_PER_THRESHOLD;
use crate::heat::{MethodState, countdown_of};
use crate::saved::saved_code;
use crate::{compile_first, config, jit, queue, receivers};

/// The threshold of on-stack replacement, as a multiple of that of a method.
const OSR_THRESHOLD_FACTOR: u32 = 4;

/// So many calls or trips take the interpreter about as long as it takes to start a compiler thread and to end it.
const HEAT_OF_A_THREAD: u32 = 8000;

pub struct Tiering;

/// Lets methods gain heat soon. Until now the library has run only what is too short to repay compiled code.
pub fn begin_tiering() {
    jit().heat_to_ignore.fetch_min(HEAT_OF_A_THREAD, Relaxed);
}

/// Whether this heat is to count. Ski rental: no compiler thread starts before the interpreter has lost as much time as that takes.
fn counts(heat: u32) -> bool {
    let spend = |left: u32| (left > 0).then(|| left.saturating_sub(heat));
    jit().heat_to_ignore.fetch_update(Relaxed, Relaxed, spend).is_err()
}

impl TieringPolicy for Tiering {
    fn hot_method(&self, thread: &mut Thread, frame: InterpretedFrame) {
        let (method, step) = (frame.method(), config().step());
        let state = MethodState::of(method);
        let calls = Some(u32::from(state.short_step.load(Relaxed))).filter(|&calls| calls != 0).unwrap_or(step);
        // Saved code may need classes that the program has yet to load, so it is tried again after ever more calls.
        let next = if has_saved_code(method, None) { step.min(2 * calls) } else { step };
        state.short_step.store(next as u16, Relaxed);
        frame.body().invocations_left.store(next as i32 - 1, Relaxed);
        if counts(calls) {
            state.call_heat.fetch_add(calls, Relaxed);
            warm(thread, method, calls);
        }
    }

    fn hot_loop(&self, thread: &mut Thread, frame: InterpretedFrame) -> usize {
        let (config, body, method, bci) = (config(), frame.body(), frame.method(), frame.bci());
        body.back_edges_left.store(config.initial_counters().1, Relaxed);
        if !counts(config.step()) {
            return 0;
        }
        warm(thread, method, config.step());
        if !config.on_stack_replacement || frame.used_slots() != body.max_locals {
            return 0;
        }
        let mut record = MethodState::of(method).record();
        if installed::code_for(thread, method, Some(bci)).is_none() {
            record.loop_heat = record.loop_heat.saturating_add(config.step());
            let heat = record.loop_heat;
            let is_due = record.attempts[1].begin(heat, config.threshold.saturating_mul(OSR_THRESHOLD_FACTOR));
            drop(record);
            match is_due {
                true => queue::submit(thread, method, Some(osr_entry_of(thread, frame))),
                false => load_saved_code(thread, method, Some(bci)),
            }
            record = MethodState::of(method).record();
        }
        let Some(code) = installed::code_for(thread, method, Some(bci)) else { return 0 };
        record.loop_heat = 0;
        let mut buffer = thread.frame_buffer.borrow_mut();
        buffer.clear();
        buffer.extend((0..body.max_locals).map(|local| frame.slot(local).get()).chain([frame.locked().get()]));
        thread.head.osr_buffer.set(buffer.as_ptr().expose_provenance());
        code.entry(EntryKind::Normal)
    }

    /// Reaching the tier 2 threshold adds only one step of heat. That keeps the method behind interpreted ones in the
    /// queue, which have more to gain.
    fn hot_code(&self, thread: &mut Thread, method: &Method) -> bool {
        let state = MethodState::of(method);
        thread.head.countdowns.0[countdown_of(method)].set(config().initial_countdown());
        if state.countdowns.fetch_add(1, Relaxed) % COUNTDOWNS_PER_THRESHOLD != COUNTDOWNS_PER_THRESHOLD - 1 {
            if saved_code().is_some_and(|saved| saved.candidates(method, None).any(|version| !version.is_tier_1)) {
                load_saved_code(thread, method, None);
            }
            return false;
        }
        state.set_heat(state.heat().saturating_add(config().step()));
        let mut record = state.record();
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

    fn sample_receiver(&self, thread: &mut Thread, class: &Class) -> usize {
        receivers::sample(thread, class, |thread, method| queue::submit(thread, method, None))
    }

    fn compile_first(&self, thread: &mut Thread, frame: InterpretedFrame) {
        compile_first::before_run(thread, frame, |thread, method| {
            queue_if_due(thread, method, 0, 0);
            queue::wait_until_idle(thread);
            installed::code_for(thread, method, None).is_some()
        });
    }

    fn first_counters(&self, method: &Method) -> (i32, i32) {
        let (invocations, back_edges) = config().initial_counters();
        if !saved_code().is_some_and(|saved| saved.find_versions(method)) {
            return (invocations, back_edges);
        }
        MethodState::of(method).short_step.store(1, Relaxed);
        (0, back_edges)
    }

    fn awaits_compilation(&self, method: &Method) -> bool {
        compile_first::awaits_compilation(method)
    }

    /// Leaves the method at half of its threshold, so that the interpreter profiles it again before it is recompiled.
    fn retired(&self, thread: &Thread, code: &CompiledCode, cause: std::fmt::Arguments) {
        if code.osr_entry.is_none() {
            let state = MethodState::of(code.method());
            state.set_heat(config().threshold / 2);
            if let Some(body) = code.method().body().filter(|_| has_saved_code(code.method(), None)) {
                state.short_step.store(1, Relaxed);
                body.invocations_left.store(0, Relaxed);
            }
        }
        events::emit(thread, Event::CodeRetired { code, cause });
    }

    fn put_to_sleep(&self, method: &Method) {
        MethodState::of(method).set_heat(config().threshold);
        let counters = method.body().into_iter().flat_map(|body| [&body.invocations_left, &body.back_edges_left]);
        counters.for_each(|left| left.store(0, Relaxed));
    }

    fn forget_unloaded(&self, dead: &Dead) {
        queue::forget_unloaded(dead);
        receivers::forget_unloaded(dead);
        saved_code().inspect(|saved| saved.forget_unloaded(dead));
    }
}

fn has_saved_code(method: &Method, osr_entry: Option<u32>) -> bool {
    saved_code().is_some_and(|saved| saved.candidates(method, osr_entry).next().is_some())
}

/// Has the method's saved code tried, if it has any and nothing else is under way.
fn load_saved_code(thread: &mut Thread, method: &Method, osr_entry: Option<u32>) {
    let attempts = usize::from(osr_entry.is_some());
    if has_saved_code(method, osr_entry) && MethodState::of(method).record().attempts[attempts].begin(u32::MAX, 0) {
        queue::submit_load(thread, method, osr_entry);
    }
}

/// Adds heat, and queues the method if that is due.
fn warm(thread: &mut Thread, method: &Method, more_heat: u32) {
    let state = MethodState::of(method);
    let heat = state.heat().saturating_add(more_heat);
    state.heat.store(heat, Relaxed);
    if heat >= config().threshold {
        queue_if_due(thread, method, heat, config().threshold);
    }
    if has_saved_code(method, None) && installed::code_for(thread, method, None).is_none() {
        load_saved_code(thread, method, None);
    }
}

fn queue_if_due(thread: &mut Thread, method: &Method, heat: u32, threshold: u32) {
    let mut record = MethodState::of(method).record();
    installed::wake(method);
    if installed::code_for(thread, method, None).is_none() && record.attempts[0].begin(heat, threshold) {
        drop(record);
        queue::submit(thread, method, None);
    }
}

fn osr_entry_of(thread: &Thread, frame: InterpretedFrame) -> OsrEntry {
    let (mut classes, mut references) = (Vec::new(), Vec::new());
    frame.visit_roots(&mut |slot| {
        let offset = slot.as_ptr().addr().wrapping_sub(frame.fp()) as i32;
        // SAFETY: the slot is a root of this thread's own frame.
        let object = unsafe { Object::from_slot(thread, slot.as_ptr()) };
        if offset != frame::LOCKED {
            let local = (frame::used_slots(offset) - 1) as u16;
            references.push(local);
            classes.extend(object.map(|object| (local, object.class().address())));
        }
    });
    OsrEntry { bci: frame.bci(), classes, references }
}
