//! Makes deoptimization and collection common at the places where they are rare, under `-XX:+DeoptimizeALot` and
//! `-XX:+ScavengeALot`.
//!
//! A frame is deoptimized as one of invalid code is, but its code stays in use, or else compiled code would hardly run.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::{CompiledFrame, tiering};
use crate::thread::{StoppedWorld, stop_the_world};
use crate::{Thread, memory, vm};

/// Between two interruptions, which find threads at polls and prologues as nothing that they do themselves can.
const PERIOD: Duration = Duration::from_millis(1);
/// One in so many also takes the code away from the running methods, so that their callers go through adapters again.
const INTERRUPTIONS_PER_RETIREMENT: u32 = 16;
/// Long enough for another thread to make thousands of calls.
const LINGERING: Duration = Duration::from_micros(200);

/// To be called before the first compilation.
pub(super) fn start() {
    if vm().config.jit.deoptimizes_a_lot {
        std::thread::Builder::new().name("Deoptimizer".into()).spawn(interrupt).expect("a thread for DeoptimizeALot");
    }
}

fn interrupt() {
    let thread = Thread::attach();
    for round in (0..INTERRUPTIONS_PER_RETIREMENT).cycle() {
        thread.blocking(|| std::thread::sleep(PERIOD));
        let world = stop_the_world(thread);
        if round == 0 {
            CompiledFrame::all(&world).for_each(|frame| tiering::retire(frame.code, format_args!("DeoptimizeALot")));
        }
        deoptimize_all(&world);
    }
}

fn deoptimize_all(world: &StoppedWorld) {
    CompiledFrame::all(world).for_each(CompiledFrame::patch);
}

pub(crate) fn after_collection(world: &StoppedWorld) {
    if vm().config.jit.deoptimizes_a_lot {
        deoptimize_all(world);
    }
}

/// Only some of a method's entry words have changed. Stands for losing the processor at that moment.
pub(super) fn between_entry_words() {
    if vm().config.jit.deoptimizes_a_lot {
        std::thread::sleep(LINGERING);
    }
}

/// An adapter has read its values and is about to allocate. It is disturbed each time that the count of such calls is a
/// square, which is often at first and never too often for a loop to end.
pub(super) fn in_adapter(thread: &Thread) {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let config = &vm().config;
    let scavenges = config.heap.stress_interval.is_some();
    let is_square = |calls: u64| calls.isqrt().pow(2) == calls;
    if (scavenges || config.jit.deoptimizes_a_lot) && is_square(CALLS.fetch_add(1, Relaxed)) {
        if scavenges { memory::scavenge(thread) } else { deoptimize_all(&stop_the_world(thread)) }
    }
}
