//! What flat arrays may cost generic code before they are given up. Each value class has two leaky buckets.
//!
//! The first holds the time that goes into putting flat values on the heap again, because they are read as `Object`s. It is
//! sampled: compiled code that reads them is charged a TLAB when one of them uses it up. When the bucket overflows, the frame
//! is deoptimized, and the next array that the interpreter reads takes the way back. So an array is picked in proportion to
//! its use. The second bucket holds the conversions. When it overflows, `Object[]`s stop being flat for the class.

use std::cell::Cell;
use std::time::{Duration, Instant};

use abi::code_metadata::Assumption;
use code::frames::{CompiledFrame, Frame};
use metadata::{Class, Drawback};
use mutator::{Object, Thread};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use super::{conversion, origins};
use crate::{config, runtime, state_of};

/// About what a heap copy costs in compiled code, and what an access through the runtime does.
const COPY: Duration = Duration::from_nanos(6);
const RUNTIME_ACCESS: Duration = Duration::from_nanos(40);
const ACCESSES_PER_SAMPLE: u32 = 256;
const REFILLS_PER_SAMPLE: u32 = 4;
/// One part in this many of the elapsed time is forgiven.
const TIME_SHARE: u32 = 8;
const MOST_COPYING: Duration = Duration::from_millis(30);
/// A conversion is charged up to a second, as an omen of more.
const MOST_CONVERTING: Duration = Duration::from_millis(3500);
const MOST_CLASSES: usize = 1024;

#[derive(Default)]
struct Bucket {
    debt: Duration,
    updated: Option<Instant>,
}

impl Bucket {
    /// If the bucket overflows, empties it and returns `true`.
    fn add(&mut self, cost: Duration, most: Duration) -> bool {
        let now = Instant::now();
        let forgiven = self.updated.replace(now).map_or(Duration::ZERO, |then| (now - then) / TIME_SHARE);
        let debt = self.debt.saturating_sub(forgiven) + cost;
        self.debt = if debt > most { Duration::ZERO } else { debt };
        debt > most
    }
}

#[derive(Default)]
struct Budget {
    copying: Bucket,
    converting: Bucket,
}

/// By the address of the value class. An entry that outlives its class has soon leaked empty.
#[derive(Default)]
pub(super) struct Budgets(FxHashMap<LowAddress, Budget>);

#[derive(Default)]
pub(crate) struct PerThread {
    /// The value class whose next flat array is to take the way back.
    suspect: Cell<Option<LowAddress>>,
    runtime_accesses: Cell<u32>,
 refills: Cell<u32>,
}

fn with_budget(class: &Class, charge: impl FnOnce(&mut Budget) -> bool) -> bool {
    let Budgets(budgets) = &mut *runtime().storage.budgets.lock();
    if budgets.len() == MOST_CLASSES {
        budgets.clear();
    }
    charge(budgets.entry(class.address()).or_default()) && !config().stresses_storage
}

fn charge_copying(thread: &Thread, class: &Class, cost: Duration) -> bool {
    let is_too_much = with_budget(class, |budget| budget.copying.add(cost, MOST_COPYING));
    if is_too_much {
        state_of(thread).storage.suspect.set(Some(class.address()));
    }
    is_too_much
}

/// Says whether the class has had too many conversions.
pub(super) fn charge_conversion(class: &Class, drawback: Drawback, took: Duration, has_origin_learned: bool) -> bool {
    let (least, most) = (Duration::from_millis(10), Duration::from_secs(1));
    let cost = match (drawback, has_origin_learned) {
        (Drawback::ReadAsObjects, false) => most,
        (Drawback::ReadAsObjects, true) => most / 4,
        (_, false) => (took * 50).clamp(least, most),
        (_, true) => least,
    };
    with_budget(class, |budget| budget.converting.add(cost, MOST_CONVERTING))
}

/// Called when an instance of `class` does not fit the thread's TLAB.
pub(crate) fn sample_allocation(thread: &Thread, class: &Class) {
        if !class.head.initial_mark.is_value() {
        return;
    }
    let refills = &state_of(thread).storage.refills;
    if refills.replace(refills.get().wrapping_add(1)).is_multiple_of(REFILLS_PER_SAMPLE) {
        origins::sample_early(thread);
    }
    let reads_flat = |frame: &CompiledFrame| {
        frame.code.metadata.assumptions.contains(&Assumption::ReadsFlat { class: class.address() })
    };
    if let Some(frame) = Frame::top(thread).and_then(CompiledFrame::of).filter(reads_flat) {
        let copies = (thread.head.tlab_end.get() - thread.head.tlab_start.get()) / class.head.instance_size as usize;
        if charge_copying(thread, class, COPY * copies as u32) {
            frame.patch();
        }
    }
}

/// Compiled code has left an access to a flat array of `class` to the runtime. Says whether this one is a sample.
pub(crate) fn charge_runtime_access(thread: &Thread, class: &Class) -> bool {
    let accesses = &state_of(thread).storage.runtime_accesses;
    let is_sample = accesses.replace(accesses.get().wrapping_add(1)).is_multiple_of(ACCESSES_PER_SAMPLE);
    if is_sample {
        charge_copying(thread, class, RUNTIME_ACCESS * ACCESSES_PER_SAMPLE);
    }
    is_sample
}

/// Generic code is about to access this array in the runtime.
pub(crate) fn settle_suspicion(thread: &mut Thread, array: &Object) {
    let (suspect, flat) = (&state_of(thread).storage.suspect, array.class().storage.array().flat);
    if flat.is_some_and(|flat| suspect.get() == Some(flat.class.address())) {
        suspect.set(None);
        // In a heap that has no room for the copies, it is better off flat.
        conversion::try_converting(thread, array, Drawback::ReadAsObjects);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_overflows_in_a_burst_and_leaks_over_time() {
        let (mut bucket, second) = (Bucket::default(), Duration::from_secs(1));
        let mut add = |idle: u32| {
            bucket.updated = bucket.updated.map(|then| then - second * idle);
            bucket.add(second, second * 5 / 2)
        };
        assert_eq!([0, 0, 0, 0].map(&mut add), [false, false, true, false]);
        assert_eq!([TIME_SHARE; 4].map(&mut add), [false; 4]);
    }
}
