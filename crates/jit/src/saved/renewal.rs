//! Profiles the hottest code anew, so that a program's peak speed does not depend on what its earlier runs have done.
//!
//! Code for a more general workload never fails a guard, so nothing else would replace it. A compiler thread with nothing to do
//! samples the running code, ever more rarely. Code that has run far longer than it takes to compile is discarded with the
//! seeded profiles that it was made from. So is code that loads hashes in order to be saved. That happens to a method only once.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use code::frames::{CompiledFrame, Frame};
use code::{CompiledCode, installed};
use metadata::Method;
use mutator::SafeThread;
use mutator::thread::StoppedWorld;
use rustc_hash::{FxHashMap, FxHashSet};
use vmdata::LowAddress;

use super::profiles;
use crate::heat::MethodState;

/// The time between samples is this part of the run so far, so a day has some five hundred.
const PARTS_OF_RUN: u32 = 40;
const SHORTEST_PERIOD: Duration = Duration::from_millis(20);

/// Code is renewed when it has this many samples, and they stand for this much time.
const LEAST_SAMPLES: u32 = 6;
const TIME_PER_METHOD: Duration = Duration::from_millis(10);
const TIME_PER_BYTE: Duration = Duration::from_micros(30);

pub(crate) struct Renewal {
    next_sample: Instant,
    /// By the address of the code, which other code may come to have.
    samples: FxHashMap<LowAddress, (u32, Duration)>,
}

impl Renewal {
    pub fn new() -> Self {
        Self { next_sample: Instant::now() + SHORTEST_PERIOD, samples: FxHashMap::default() }
    }

    /// Takes a sample if one is due, and says when the next will be.
    pub fn sample_in_time(&mut self, thread: SafeThread) -> Instant {
        if Instant::now() >= self.next_sample {
            let period = SHORTEST_PERIOD.max(runtime::started().elapsed() / PARTS_OF_RUN);
            thread.run(|thread| self.sample(&thread.stop_the_world(), period));
            self.next_sample = Instant::now() + period;
        }
        self.next_sample
    }

    fn sample(&mut self, world: &StoppedWorld, period: Duration) {
        let running = world.threads().filter_map(|thread| Frame::top(thread).and_then(CompiledFrame::of));
        // A thread that waits for a monitor has a compiled frame on top too, so many threads count as one.
        let codes: FxHashMap<_, _> = running.map(|frame| (frame.code.start, frame.code)).collect();
        for (start, code) in codes {
            let (count, time) = self.samples.entry(start).or_default();
            (*count, *time) = (*count + 1, *time + period);
            let cost = TIME_PER_METHOD * code.methods().count() as u32 + TIME_PER_BYTE * code.size as u32;
            if *count >= LEAST_SAMPLES && *time >= cost && !code.is_invalid() {
                self.samples.remove(&start);
                renew(world, code);
            }
        }
    }
}

/// A callee loses its own code too, or the interpreter would not fill its profile again.
fn renew(world: &StoppedWorld, code: &CompiledCode) {
    let is_seeded = |method: &&Method| MethodState::of(method).is_seeded.swap(false, Relaxed);
    let mut methods: FxHashSet<_> = code.methods().filter(is_seeded).collect();
    let has_old_profile = !methods.is_empty();
    if !MethodState::of(code.method()).loads_hashes.swap(false, Relaxed) && !has_old_profile {
        return;
    }
    methods.insert(code.method());
    let mut codes = CompiledCode::all(world.thread());
    codes.retain(|code| !code.is_invalid() && methods.contains(code.method()));
    let reason = if has_old_profile { "its profile was of an earlier run" } else { "it was made to be saved" };
    installed::invalidate(world, &codes, format_args!("{reason}"));
    for method in methods {
        if has_old_profile {
            profiles::clear(world, method);
        }
        MethodState::of(method).is_renewed.store(true, Relaxed);
        MethodState::of(method).start_over();
    }
}
