//! What flat arrays may cost generic code before they are given up. Each value class has two leaky buckets.
//!
//! The first holds the time that goes into putting flat values on the heap again, because they are read as `Object`s. It is
//! sampled: compiled code that reads them is charged a TLAB when one of them uses it up. When the bucket overflows, the array that is
//! nearest to the frame takes the way back. So an array is picked in proportion to its use. Stores to a shared `Object[]` are sampled
//! and charged too.
//! The second bucket holds the conversions. When it overflows, `Object[]`s stop being flat for the class.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use abi::code_metadata::Assumption;
use code::frames::{CompiledFrame, Frame, FrameKind};
use metadata::{Class, Drawback, Field};
use mutator::{Object, Thread};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;
use vmdata::sharing::STORES_PER_SAMPLE;

use super::{conversion, origins};
use crate::{config, runtime, state_of};

/// About what a heap copy costs in compiled code, and what an access through the runtime does.
const COPY: Duration = Duration::from_nanos(6);
const RUNTIME_ACCESS: Duration = Duration::from_nanos(40);
/// The same for a store under a seqlock. Most of it is for fetching the lock from another core.
const SHARED_STORE: Duration = Duration::from_nanos(25);
const ACCESSES_PER_SAMPLE: u32 = 256;
const REFILLS_PER_SAMPLE: u32 = 4;
/// One part in this many of the elapsed time is forgiven.
const TIME_SHARE: u32 = 8;
const MOST_COPYING: Duration = Duration::from_millis(30);
/// A conversion is charged up to two seconds, as an omen of more.
const MOST_CONVERTING: Duration = Duration::from_millis(3500);
const MOST_CLASSES: usize = 1024;
const MOST_SEARCHED: usize = 256;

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

fn with_budget(class: &Class, charge: impl FnOnce(&mut Budget) -> bool) -> bool {
    let Budgets(budgets) = &mut *runtime().storage.budgets.lock();
    if budgets.len() == MOST_CLASSES {
        budgets.clear();
    }
    charge(budgets.entry(class.address()).or_default()) && !config().stresses_storage
}

fn is_copied_too_much(class: &Class, cost: Duration) -> bool {
    with_budget(class, |budget| budget.copying.add(cost, MOST_COPYING))
}

/// Says whether the class has had too many conversions.
pub(super) fn charge_conversion(class: &Class, drawback: Drawback, took: Duration, has_origin_learned: bool) -> bool {
    let (least, most) = (Duration::from_millis(10), Duration::from_secs(1));
    let cost = match (drawback, has_origin_learned) {
        // Threads that share one list mostly pass its values on to others, and a mix of layouts is the slowest.
        (Drawback::WrittenShared, _) => most * 2,
        (Drawback::ReadAsObjects, false) => most,
        (Drawback::ReadAsObjects, true) => most / 4,
        (_, false) => (took * 50).clamp(least, most),
        (_, true) => least,
    };
    with_budget(class, |budget| budget.converting.add(cost, MOST_CONVERTING))
}

/// Called when an instance of `class` does not fit the thread's TLAB.
pub(crate) fn sample_allocation(thread: &mut Thread, class: &Class) {
    // The interpreter also comes here to have more of its TLAB zeroed.
    if !class.head.initial_mark.is_value() || thread.head.tlab_unzeroed.get() > 0 {
        return;
    }
    let refills = &state_of(thread).storage.refills;
    if refills.replace(refills.get().wrapping_add(1)).is_multiple_of(REFILLS_PER_SAMPLE) {
        origins::sample_early(thread);
    }
    let reads_flat = |frame: &CompiledFrame| {
        frame.code.metadata.assumptions.contains(&Assumption::ReadsFlat { class: class.address() })
    };
    let Some(frame) = Frame::top(thread).and_then(CompiledFrame::of).filter(reads_flat) else { return };
    let copies = (thread.head.tlab_end.get() - thread.head.tlab_start.get()) / class.head.instance_size as usize;
    if is_copied_too_much(class, COPY * copies as u32) {
        match nearest_array(thread, frame, class) {
            // In a heap that has no room for the copies, it is better off flat.
            Some(array) => _ = conversion::try_converting(thread, &array, Drawback::ReadAsObjects),
            None if charge_conversion(class, Drawback::ReadAsObjects, Duration::ZERO, false) => {
                conversion::give_up(thread, class, Drawback::ReadAsObjects);
            }
            None => {}
        }
    }
}

/// A flat array of the class, by a breadth-first search from the frame, which often holds just a list or an iterator. An
/// `Object[]` is preferred, since a declared array may be there for code that is not generic.
fn nearest_array(thread: &Thread, frame: CompiledFrame, class: &Class) -> Option<Object> {
    let (mut queue, mut declared) = (VecDeque::new(), None);
    // SAFETY: the slot is a root of this thread's own frame.
    FrameKind::Compiled(frame)
        .visit_roots(&mut |slot| queue.extend(unsafe { Object::from_slot(thread, slot.as_ptr()) }));
    let is_reference = |field: &&Field| field.descriptor().basic_type().is_reference() && field.flat().is_err();
    for _ in 0..MOST_SEARCHED {
        let Some(object) = queue.pop_front() else { break };
        if conversion::is_generic_array_of(object.class(), class) {
            return Some(object);
        }
        queue.extend(
            object.class().fields_inherited_first().filter(is_reference).filter_map(|field| object.reference(field)),
        );
        if object.class().is_array() && object.class().storage.array().flat.is_some_and(|flat| flat.class == class) {
            declared.get_or_insert(object);
        }
    }
    declared
}

/// Compiled generic code has left an access to this flat array of `class` to the runtime. Says whether the access is a sample,
/// and the array still flat.
pub(crate) fn sample_runtime_access(thread: &mut Thread, array: &Object, class: &Class) -> bool {
    let accesses = &state_of(thread).storage.runtime_accesses;
    accesses.replace(accesses.get().wrapping_add(1)).is_multiple_of(ACCESSES_PER_SAMPLE)
        && !(is_copied_too_much(class, RUNTIME_ACCESS * ACCESSES_PER_SAMPLE)
            && conversion::try_converting(thread, array, Drawback::ReadAsObjects))
}

/// Compiled code has left a store to this shared `Object[]` of `class` to the runtime, as a sample.
pub(crate) fn sample_shared_store(thread: &mut Thread, array: &Object, class: &Class) {
    if is_copied_too_much(class, SHARED_STORE * STORES_PER_SAMPLE) {
        conversion::try_converting(thread, array, Drawback::WrittenShared);
    }
}

/// So many elements of this array are about to be copied to an array of references. No single copy overflows the bucket.
pub(crate) fn charge_copying_out(thread: &mut Thread, array: &Object, count: usize) {
    let flat = array.class().storage.array().flat.filter(|_| array.class().is_generic_variant());
    if flat.is_some_and(|flat| is_copied_too_much(flat.class, (RUNTIME_ACCESS * count as u32).min(MOST_COPYING / 4))) {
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
