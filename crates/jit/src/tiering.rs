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
use crate::{compile_first, config, queue, receivers};

/// The threshold of on-stack replacement, as a multiple of that of a method.
const OSR_THRESHOLD_FACTOR: u32 = 4;

pub struct Tiering;

impl TieringPolicy for Tiering {
    fn hot_method(&self, thread: &mut Thread, frame: InterpretedFrame) {
        frame.body().invocations_left.store(config().initial_counters().0, Relaxed);
        MethodState::of(frame.method()).call_heat.fetch_add(config().step(), Relaxed);
        warm(thread, frame.method());
    }

    fn hot_loop(&self, thread: &mut Thread, frame: InterpretedFrame) -> usize {
        let (config, body, method, bci) = (config(), frame.body(), frame.method(), frame.bci());
        body.back_edges_left.store(config.initial_counters().1, Relaxed);
        warm(thread, method);
        if !config.on_stack_replacement || frame.used_slots() != body.max_locals {
            return 0;
        }
        let mut record = MethodState::of(method).record();
        if installed::code_for(thread, method, Some(bci)).is_none() {
            record.loop_heat = record.loop_heat.saturating_add(config.step());
            let heat = record.loop_heat;
            if !record.attempts[1].begin(heat, config.threshold.saturating_mul(OSR_THRESHOLD_FACTOR)) {
                return 0;
            }
            drop(record);
            queue::submit(thread, method, Some(osr_entry_of(thread, frame)));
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

    fn awaits_compilation(&self, method: &Method) -> bool {
        compile_first::awaits_compilation(method)
    }

    /// Leaves the method at half of its threshold, so that the interpreter profiles it again before it is recompiled.
    fn retired(&self, thread: &Thread, code: &CompiledCode, cause: std::fmt::Arguments) {
        if code.osr_entry.is_none() {
            MethodState::of(code.method()).set_heat(config().threshold / 2);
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
    }
}

/// Adds a step of heat, and queues the method if that is due.
fn warm(thread: &mut Thread, method: &Method) {
    let state = MethodState::of(method);
    let heat = state.heat().saturating_add(config().step());
    state.heat.store(heat, Relaxed);
    if heat >= config().threshold {
        queue_if_due(thread, method, heat, config().threshold);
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
