//! Type profiles for each caller: samples of the receivers at the dispatches that remain in tier 2 code.
//!
//! The interpreter has one profile for an instruction, with the first two classes that any caller has brought. A sample
//! counts for a *place*: the instruction together with the calls that it is inlined through. A method that has taken a
//! round of samples is compiled again. Its last round leaves code that takes none.
//!
//! A place is known only by a hash, and its classes are held weakly. So they are hints, which the compiler tests.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use code::frames::{CompiledFrame, Frame};
use code::installed;
use compiler::environment::SampledReceivers;
use locks::{Mutex, rank};
use metadata::{Class, Dead, Method};
use mutator::Thread;
use rustc_hash::{FxBuildHasher, FxHashMap};
use vmdata::LowAddress;

use crate::heat::MethodState;
use crate::{config, jit};

/// A call that is inlined after one round may bring dispatches of its own.
const ROUNDS: u32 = 3;
/// Fewer samples say too little about a place.
const MATURE_SAMPLES: u32 = 12;
const ROWS: usize = 6;

#[derive(Default)]
pub(crate) struct Samples(Mutex<rank::Leaf, FxHashMap<u64, Histogram>>);

/// The frequent classes, by the algorithm of Misra and Gries. No count is too high.
#[derive(Clone, Default)]
struct Histogram {
    rows: [(LowAddress, u32); ROWS],
    total: u32,
    /// The class of the compiled method, with which the place is forgotten.
    holder: LowAddress,
}

impl Histogram {
    fn add(&mut self, class: LowAddress) {
        self.total += 1;
        let own = self.rows.iter().position(|row| row.0 == class);
        match own.or_else(|| self.rows.iter().position(|row| row.1 == 0)) {
            Some(row) => self.rows[row] = (class, self.rows[row].1 + 1),
            None => self.rows.iter_mut().for_each(|row| row.1 -= 1),
        }
    }
}

/// The hash of each place that starts with these instructions, which go from the inside out.
fn places(instructions: impl Iterator<Item = (LowAddress, u32)>) -> impl Iterator<Item = u64> {
    instructions.scan(0, |hash, (method, bci)| {
        *hash = FxBuildHasher.hash_one((*hash, method.0, bci));
        Some(*hash)
    })
}

/// Whether the method's next tier 2 code is to take samples.
pub(crate) fn are_wanted(method: &Method) -> bool {
    MethodState::of(method).record().receiver_samples < ROUNDS * config().samples_per_round()
}

/// Handles [`SampleReceiver`](vmdata::RuntimeCall::SampleReceiver). `compile` queues a method whose round is over.
pub(crate) fn sample(thread: &mut Thread, class: &Class, compile: impl FnOnce(&mut Thread, &Method)) -> usize {
    let (thread, own) = thread.split();
    let frame = Frame::top(own).and_then(CompiledFrame::of).expect("compiled code has called");
    let method = frame.code.method();
    let mut record = MethodState::of(method).record();
    // Frames may go on in code that has been replaced.
    if installed::code_for(thread, method, None).is_some_and(|code| std::ptr::eq(code, frame.code))
        && !record.attempts[0].is_busy()
    {
        let place = places(frame.scopes().map(|scope| (scope.method.address(), scope.bci.into()))).last();
        let empty = || Histogram { holder: method.holder().address(), ..Histogram::default() };
        let mut histograms = jit().receivers.0.lock();
        histograms.entry(place.expect("a call has a frame state")).or_insert_with(empty).add(class.address());
        drop(histograms);
        record.receiver_samples += 1;
        if record.receiver_samples.is_multiple_of(config().samples_per_round()) && record.attempts[0].begin(u32::MAX, 0)
        {
            drop(record);
            compile(thread, method);
        }
    }
    // A fixed distance could keep in step with a loop.
    let mean = config().dispatches_per_sample() as usize;
    mean / 2 + FxBuildHasher.hash_one(runtime::natives::nano_time()) as usize % mean
}

/// The samples of the longest place that these instructions start with. `hold` keeps a class alive.
pub(crate) fn sampled(
    _scope: &Thread,
    instructions: &[(LowAddress, u32)],
    mut hold: impl FnMut(&Class),
) -> Option<SampledReceivers> {
    let histograms = jit().receivers.0.lock();
    let mature = |place| histograms.get(&place).filter(|histogram| histogram.total >= MATURE_SAMPLES);
    let found =
        places(instructions.iter().copied()).zip(1..).filter_map(|(place, depth)| Some((mature(place)?, depth)));
    let (Histogram { rows, total, .. }, depth) = found.last().map(|(histogram, depth)| (histogram.clone(), depth))?;
    drop(histograms);
    let mut classes: Vec<_> = rows.into_iter().filter(|row| row.1 > 0).collect();
    classes.sort_by_key(|row| Reverse(row.1));
    // SAFETY: the histograms forget the classes that are unloaded, and the thread is running.
    classes.iter().for_each(|row| hold(unsafe { Class::at(row.0) }));
    let others = total - classes.iter().map(|row| row.1).sum::<u32>();
    Some(SampledReceivers { classes, others, is_of_whole_place: instructions.len() == depth })
}

pub(crate) fn forget_unloaded(dead: &Dead) {
    jit().receivers.0.lock().retain(|_, histogram| {
        histogram.rows.iter_mut().filter(|row| row.1 > 0 && dead.has_class_at(row.0)).for_each(|row| row.1 = 0);
        !dead.has_class_at(histogram.holder)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_class_is_found_though_many_came_before_it() {
        let mut histogram = Histogram::default();
        (1..=40)
            .flat_map(|rare| [rare, if rare > 10 { 99 } else { 50 + rare }])
            .for_each(|it| histogram.add(LowAddress(it)));
        let (class, count) = histogram.rows.into_iter().max_by_key(|row| row.1).unwrap();
        assert!(class == LowAddress(99) && (30 - 80 / 7..=30).contains(&count), "{count}");
    }
}
