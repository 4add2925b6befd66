//! The tiering policy's state for each method: how hot it is, and how its compilations have gone.
//!
//! *Heat* is the sum of a method's invocation and back edge counts, in units of calls. Threads race to update it, which
//! can only change when the method is compiled.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32};

use code::{CompiledCode, dependencies};
use locks::{Mutex, MutexGuard, rank};
use metadata::{Method, note_reclaimable};
use mutator::Thread;
use rustc_hash::FxBuildHasher;
use vmdata::Countdowns;

use crate::{config, jit};

/// A method whose heat is more than this many times that of its calls has long loops.
const LONG_LOOP_RATIO: u32 = 6;

/// How many compilations of a method it takes for its thresholds to double.
const COMPILATIONS_PER_DOUBLING: u32 = 4;

#[derive(Default)]
pub(crate) struct MethodState {
    record: Mutex<rank::Tiering, Record>,
    /// Counts calls and loop iterations in the interpreter. It is reset when code is installed or invalidated.
    pub heat: AtomicU32,
    /// The part of the heat that calls have made.
    pub call_heat: AtomicU32,
    /// How often its tier 1 code has taken a thread's countdown below zero.
    pub countdowns: AtomicU32,
    /// The compilations that `-Xcomp` has asked for.
    pub early_attempts: AtomicU8,
    /// While saved code waits to be installed, the invocation counter overflows after this many calls. Else it is zero.
    pub short_step: AtomicU16,
    pub versions: Versions,
    /// Whether its profile has some of an earlier run's.
    pub is_seeded: AtomicBool,
    /// Whether its tier 2 code loads a constant object's hash, so that it can be saved.
    pub loads_hashes: AtomicBool,
    /// Whether it has been hot enough to be renewed. Speed then comes before saving.
    pub is_renewed: AtomicBool,
}

/// A method's versions of [saved](crate::saved) code.
#[derive(Default)]
pub(crate) struct Versions {
    /// The number in the archive of the first, which has the highest rank.
    pub first: AtomicU32,
    /// A bit for each of them.
    pub all: AtomicU32,
    /// A bit for each that may still be installed.
    pub unspent: AtomicU32,
}

#[derive(Default)]
pub(crate) struct Record {
    /// For the normal entry, and for all OSR entries together.
    pub attempts: [Attempts; 2],
    /// The heat from back edges since an OSR compilation last ended, or OSR code was last entered.
    pub loop_heat: u32,
    /// The size of the latest tier 2 code for the whole method.
    pub compiled_size: u32,
    /// Whether the code that calls reach, or last reached, is of tier 1.
    pub is_tier_1: bool,
    /// Whether the method is past tier 1 for good.
    pub is_hot: bool,
    /// The [samples](crate::receivers) that its tier 2 code has taken, over all its compilations.
    pub receiver_samples: u32,
}

#[derive(Default)]
pub(crate) struct Attempts {
    count: u32,
    is_queued: bool,
    is_hopeless: bool,
}

impl Attempts {
    /// Whether no compilation can be queued now.
    pub fn is_busy(&self) -> bool {
        self.is_queued || self.is_hopeless
    }

    /// Says whether to queue a compilation now.
    pub fn begin(&mut self, heat: u32, threshold: u32) -> bool {
        let doublings = (self.count / COMPILATIONS_PER_DOUBLING).min(u32::BITS - 1);
        let is_due = !self.is_busy() && heat >= threshold.saturating_mul(1 << doublings);
        self.is_queued |= is_due;
        is_due
    }
}

/// How a compilation ended.
pub(crate) enum Outcome<'a> {
    /// The code is in the code cache. `epoch` is the [epoch](dependencies::epoch) in which the compilation began.
    Compiled {
        code: &'a CompiledCode,
        is_tier_1: bool,
        epoch: u32,
        scope: &'a Thread,
    },
    /// There was no room for the code.
    Postponed,
    /// Only saved code was asked for, and none fits yet.
    NothingSaved,
    Refused,
}

impl MethodState {
    #[inline]
    pub fn of(method: &Method) -> &Self {
        jit().methods.of(method)
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    pub fn heat(&self) -> u32 {
        self.heat.load(Relaxed)
    }

    pub fn set_heat(&self, heat: u32) {
        self.heat.store(heat, Relaxed);
        self.call_heat.store(heat, Relaxed);
    }

    /// Makes the method warm up as if it had never been compiled. It has no code.
    pub fn start_over(&self) {
        let mut record = self.record();
        record.attempts.iter_mut().for_each(|attempts| attempts.count = 0);
        *record = Record { attempts: std::mem::take(&mut record.attempts), ..Record::default() };
        self.versions.unspent.store(0, Relaxed);
        self.set_heat(0);
    }

    /// Whether the method's next code would be of tier 1, if it were compiled now.
    pub fn expects_tier_1(&self) -> bool {
        let has_long_loops = self.heat() / LONG_LOOP_RATIO > self.call_heat.load(Relaxed);
        config().is_tiered && !has_long_loops && !self.record().is_hot
    }

    /// Decides whether the method's next code is of tier 1.
    pub fn wants_tier_1(&self) -> bool {
        let is_tier_1 = self.expects_tier_1();
        self.record().is_hot |= !is_tier_1;
        is_tier_1
    }

    /// Ends a compilation. New code is published, unless a dependency has failed since it began. Unless it was refused,
    /// the method may be queued again.
    pub fn finish(&self, is_osr: bool, outcome: Outcome) {
        let mut record = self.record();
        let attempts = &mut record.attempts[usize::from(is_osr)];
        attempts.is_queued = false;
        if matches!(outcome, Outcome::NothingSaved) {
            return;
        }
        attempts.count += 1;
        attempts.is_hopeless = matches!(outcome, Outcome::Refused);
        if is_osr {
            record.loop_heat = 0;
        }
        let Outcome::Compiled { code, is_tier_1, epoch, scope } = outcome else { return };
        if !dependencies::publish(scope, code, epoch) {
            note_reclaimable(code.size);
        } else if !is_osr {
            record.is_tier_1 = is_tier_1;
            record.is_hot |= !is_tier_1;
            record.compiled_size = if is_tier_1 { 0 } else { code.size as u32 };
            self.countdowns.store(0, Relaxed);
            self.set_heat(0);
        }
    }
}

/// Which of a thread's countdowns the method's tier 1 code uses. Methods of one class tend to be hot together, so they
/// get different ones. Saved code needs it to be the same in every run.
pub(crate) fn countdown_of(method: &Method) -> usize {
    let of_class = FxBuildHasher.hash_one(method.holder().file().map(|file| file.name.as_bytes())) as usize;
    of_class.wrapping_add(method.index().unwrap_or(0).into()) % Countdowns::LENGTH
}
