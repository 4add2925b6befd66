//! Making room in a heap that is nearly full, by giving up the flat storage that takes more than references would.
//!
//! A slot takes its full width even if it is null or has the same value as a million others, and each load from it makes a new
//! heap copy. With references, and one heap copy of each value, a program needs no more than on a VM that flattens nothing.
//! So each *group* gets the smaller of the two forms: the flat arrays of a value class, or the instances of a
//! [family](Class::wide_family). Equal heap copies are merged too, which no program can see.
//!
//! A census counts distinct values by consistent sampling: it looks at those whose hash ends in zeros.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use abi::code_metadata::Assumption;
use code::dependencies;
use heap::{CollectionKind, Outcome, Request, footprint};
use metadata::{Class, Drawback, known};
use mutator::Object;
use mutator::flat::Unflattener;
use mutator::thread::StoppedWorld;
use rustc_hash::{FxHashMap, FxHashSet};

use super::conversion::{convert, forget_layouts};
use super::unloading;
use crate::heap_walk::{HeapObject, HeapWalk, Marks};
use crate::{collection, config, runtime};

const CAUSE: &str = "Flat Storage Given Up";
/// One value in this many is sampled.
const SAMPLING: u64 = 64;
/// Less than this part of the heap is not worth a change of layout.
const LEAST_GAIN_SHARE: usize = 512;
/// A round converts what there is room for, which makes room for the next.
const MOST_ROUNDS: usize = 48;

#[derive(Default)]
pub(super) struct Pressure {
    /// The bytes that were in use after the last census.
    used_after_census: AtomicUsize,
}

/// Called after a collection that an allocation has forced. Returns the outcome of the last one, if it makes more.
pub(crate) fn relieve(world: &mut StoppedWorld, request: Request, mut outcome: Outcome) -> Outcome {
    let (most, last) = (config().heap.max_bytes, &runtime().storage.pressure.used_after_census);
    last.fetch_min(outcome.used_after, Relaxed);
    let is_crowded = outcome.used_after > (most / 4 * 3).max(last.load(Relaxed) + most / 16);
    if !config().preview || !(outcome.out_of_memory || outcome.kind == CollectionKind::Full && is_crowded) {
        return outcome;
    }
    let full = Request { kind: CollectionKind::Full, ..request };
    if outcome.out_of_memory && request.kind != full.kind && !unloading::idle_loaders(world).is_empty() {
        outcome = collection::collect(world, full, CAUSE);
    }
    for _ in 0..MOST_ROUNDS {
        let Some(is_complete) = take_census(&HeapWalk::new(world)) else { break };
        outcome = collection::collect(world, full, CAUSE);
        if is_complete && !outcome.out_of_memory {
            break;
        }
    }
    last.store(outcome.used_after, Relaxed);
    outcome
}

/// All that is done before an `OutOfMemoryError`.
pub(super) fn free_all(world: &mut StoppedWorld) {
    let request = Request { bytes_wanted: config().heap.max_bytes, ..Request::FULL };
    let outcome = collection::collect(world, request, CAUSE);
    relieve(world, request, outcome);
}

/// Converts the objects that `choose` picks, and merges all equal heap copies.
pub(super) fn convert_some(world: &StoppedWorld, choose: impl FnMut(&Object) -> bool) {
    let walk = HeapWalk::new(world);
    Heap::new(&walk).convert(|_| true, choose);
}

/// The live objects, and among them those that must stay as they are.
struct Heap<'w, 'a> {
    walk: &'w HeapWalk<'a>,
    live: Marks<'w, 'a>,
    /// Compiled code may know that such an instance is long, and such a value may still be under construction.
    held: Marks<'w, 'a>,
}

impl<'w, 'a> Heap<'w, 'a> {
    fn new(walk: &'w HeapWalk<'a>) -> Self {
        let live = walk.all_objects();
        Self { walk, held: walk.directly_held(&live), live }
    }

    fn handle(&self, object: HeapObject) -> Object {
        object.to_handle(self.walk.world().thread()).expect("it is not flat")
    }

    fn is_value(&self, object: HeapObject) -> bool {
        object.class().head.initial_mark.is_value() && !self.held.contains(object)
    }

    /// Each object that can take the way back, with its size afterwards.
    fn holders(&self) -> impl Iterator<Item = (Object, usize)> {
        let may_convert = |object: &HeapObject| match object.class() {
            class if class.is_array() => class.storage.array().flat.is_some(),
            class => !class.wide_fields().is_empty() && !self.held.contains(*object),
        };
        let holders = self.live.iter().filter(may_convert).map(|object| self.handle(object));
        holders.filter_map(|holder| Unflattener::size_with_references(&holder).map(|size| (holder, size)))
    }

    /// Merges the equal values of some classes, and converts some objects. Returns how many of those found room, and how
    /// many did not.
    fn convert(&self, is_merged: impl Fn(&Class) -> bool, mut choose: impl FnMut(&Object) -> bool) -> [usize; 2] {
        let (world, mut counts) = (self.walk.world(), [0; 2]);
        let mut unflattener = Unflattener::new(world);
        for object in self.live.iter() {
            let shared = |value: HeapObject| {
                (self.is_value(value) && is_merged(value.class())).then(|| unflattener.share(&self.handle(value)))
            };
            // SAFETY: the one value can be told from the other by nothing.
            unsafe { object.replace_references(world.thread(), shared) };
        }
        for (holder, _) in self.holders().filter(|(holder, _)| choose(holder)) {
            let is_done = match holder.class().wide_family() {
                None => convert(&mut unflattener, &holder, Drawback::ShortOfMemory),
                Some(family) => {
                    if !family.has_short_instances() {
                        family.allow_short_instances();
                        for class in [family, known::object::CLASS.loaded()] {
                            let assumption = Assumption::NoShortInstances { class: class.address() };
                            let cause = format_args!("{family} has short instances");
                            dependencies::withdraw_now(world, class, assumption, cause);
                        }
                    }
                    // SAFETY: nothing holds it directly.
                    unsafe { unflattener.unflatten(&holder) }
                }
            };
            counts[usize::from(!is_done)] += 1;
        }
        forget_layouts(world);
        counts
    }
}

/// Bytes in one of the forms, and a sample of the values in them.
#[derive(Default)]
struct Tally {
    bytes: usize,
    /// For flat storage, its bytes with references, less those of the values.
    bytes_with_references: usize,
    /// The size of each sampled value, by its hash.
    sampled: FxHashMap<u64, u32>,
}

impl Tally {
    fn sample(&mut self, class: &Class, hash: u64) {
        if hash.is_multiple_of(SAMPLING) {
            self.sampled.insert(hash, class.head.instance_size);
        }
    }

    /// Whether one heap copy of each value saves enough to matter. `share` is the part of a copy that this tally pays for.
    fn gains(&self, share: impl Fn(u64) -> f64) -> bool {
        let sampled: f64 = self.sampled.iter().map(|(&hash, &size)| f64::from(size) * share(hash)).sum();
        let gain = self.bytes.checked_sub(self.bytes_with_references + sampled as usize * SAMPLING as usize);
        gain.is_some_and(|gain| gain > (self.bytes / 16).max(least_gain()))
    }
}

/// The groups that are smaller with references. Those that hold the same value split the cost of its copy, and whenever some
/// drop out the others pay more.
fn gaining_groups<'a>(mut groups: Vec<(&'a Class, &Tally)>, on_heap: &FxHashSet<u64>) -> FxHashSet<&'a Class> {
    loop {
        let mut sharers = FxHashMap::<u64, f64>::default();
        for &hash in groups.iter().flat_map(|(_, tally)| tally.sampled.keys()) {
            *sharers.entry(hash).or_default() += 1.0;
        }
        let count = groups.len();
        groups.retain(|(_, tally)| {
            tally.gains(|hash| if on_heap.contains(&hash) { 0.0 } else { sharers[&hash].recip() })
        });
        if groups.len() == count {
            return groups.into_iter().map(|(group, _)| group).collect();
        }
    }
}

fn least_gain() -> usize {
    config().heap.max_bytes / LEAST_GAIN_SHARE
}

fn group_of(holder: &Object) -> &Class {
    let class = holder.class();
    class.storage.array().flat.map(|flat| flat.class).or(class.wide_family()).expect("it has flat storage")
}

/// What an array saves by the way back even if all its values differ, if that is worth it.
fn own_gain(holder: &Object, new_size: usize) -> Option<usize> {
    let (flat, size) = (holder.class().storage.array().flat?, footprint(holder.size()));
    let values =
        (0..holder.length()).filter(|&index| holder.flat_element(index).is_some_and(|it| !it.is_null())).count();
    size.checked_sub(footprint(new_size) + values * flat.class.head.instance_size as usize)
        .filter(|&gain| gain > size / 8)
}

/// Counts, and converts what gains by it. `None` if that changes nothing. Otherwise says whether there was room for all that it wanted to.
fn take_census(walk: &HeapWalk) -> Option<bool> {
    let (heap, world) = (Heap::new(walk), walk.world());
    let mut copies = FxHashMap::<&Class, Tally>::default();
    for value in heap.live.iter().filter(|&object| heap.is_value(object)) {
        let tally = copies.entry(value.class()).or_default();
        tally.bytes += value.size();
        tally.sample(value.class(), Unflattener::hash_of(&heap.handle(value)));
    }
    // Each group has a tally of the objects that gain only together, and the bytes and gains of the others.
    let mut groups = FxHashMap::<&Class, (Tally, usize, usize)>::default();
    let mut unflattener = Unflattener::new(world);
    for (holder, new_size) in heap.holders() {
        let (tally, sparse_bytes, sparse_gain) = groups.entry(walk.class(group_of(&holder))).or_default();
        if let Some(gain) = own_gain(&holder, new_size) {
            (*sparse_bytes, *sparse_gain) = (*sparse_bytes + footprint(holder.size()), *sparse_gain + gain);
        } else {
            tally.bytes += footprint(holder.size());
            tally.bytes_with_references += footprint(new_size);
            unflattener.for_each_value(&holder, |class, hash| tally.sample(class, hash));
        }
    }
    let on_heap: FxHashSet<u64> = copies.values().flat_map(|tally| tally.sampled.keys()).copied().collect();
    let mut merged: FxHashSet<&Class> = copies.iter().filter(|it| it.1.gains(|_| 1.0)).map(|it| *it.0).collect();
    let has_duplicates = !merged.is_empty();
    // The value says whether the whole group is converted.
    let mut chosen = FxHashMap::default();
    let gaining = gaining_groups(groups.iter().map(|(&group, it)| (group, &it.0)).collect(), &on_heap);
    for (&group, (tally, sparse_bytes, sparse_gain)) in &groups {
        let is_whole = gaining.contains(group);
        if is_whole || *sparse_gain > least_gain() {
            chosen.insert(group, is_whole);
            merged.insert(group);
            merged.extend(group.wide_fields().iter().map(|flat| flat.class));
        }
        if is_whole || *sparse_gain > least_gain() && *sparse_bytes > tally.bytes {
            give_up_arrays(world, group);
        }
    }
    if chosen.is_empty() && !has_duplicates {
        return None;
    }
    let is_sparse = |it: &Object| Unflattener::size_with_references(it).and_then(|size| own_gain(it, size)).is_some();
    let choose = |holder: &Object| chosen.get(group_of(holder)).is_some_and(|&is_whole| is_whole || is_sparse(holder));
    let [converted, left] = heap.convert(|class| merged.contains(class), choose);
    (converted > 0 || has_duplicates).then_some(left == 0)
}

/// Does nothing unless `class` is a value class.
fn give_up_arrays(world: &StoppedWorld, class: &Class) {
    if let Ok(arrays) = class.flat_arrays() {
        [false, true].into_iter().for_each(|is_generic| arrays.give_up(is_generic, Drawback::ShortOfMemory));
        let assumption = Assumption::MakesFlatArrays { class: class.address() };
        dependencies::withdraw_now(world, class, assumption, format_args!("arrays of {class} hold references"));
    }
}
