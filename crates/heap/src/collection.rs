//! What the runtime asks of a collection, and the choice of which ones to run.

use std::io;
use std::time::{Duration, Instant};

use crate::full::{self, BlockTable, FullOptions};
use crate::policy::Policy;
use crate::pressure::Pressure;
use crate::references::SoftRule;
use crate::regions::{Regions, regions_for};
use crate::space::Space;
use crate::workers::Workers;
use crate::{HeapConfig, RawObject, verify, young};

/// Under stress, one collection in this many is full.
const STRESS_FULL_INTERVAL: u64 = 8;

/// The references that the heap cannot see. Each is a full address, or null.
///
/// A collection calls these methods several times, and each call must visit a slot only once. With `young_only`, slots
/// that hold no young object may be left out. Of the heap's methods they may call only `is_young` and `model`.
pub trait Roots {
    fn strong(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject));

    /// Slots that keep nothing alive. `visit` makes a slot null once not even a finalizer can reach its object.
    fn weak(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject));

    /// What a full collection marks first. It may leave out strong slots whose owners have yet to be reached.
    fn start_marking(&mut self, mark: &mut dyn FnMut(RawObject)) {
        self.strong(false, &mut |root| mark(*root));
    }

    /// Called whenever nothing is left to trace, to mark the slots of the owners that have been reached.
    fn continue_marking(&mut self, _marking: &mut dyn Marking) {}

    /// Must clear the strong slots that were never marked. The classes of unmarked objects are not looked at again.
    fn finish_marking(&mut self) {}
}

/// The marks of a full collection. An object keeps the mirror of its class alive.
pub trait Marking {
    /// `object` is not null.
    fn is_marked(&self, object: RawObject) -> bool;

    /// The mark shows from the next call of [`Roots::continue_marking`] on.
    fn mark(&mut self, object: RawObject);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Young,
    Full,
}

/// The least that a collection must do. The heap does more when it needs to.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub kind: CollectionKind,
    pub clear_soft: bool,
    /// The size of the allocation that failed, or zero.
    pub bytes_wanted: usize,
    /// Gives back all free memory afterwards, not just what the next cycle will not need.
    pub shrink: bool,
}

impl Request {
    /// `System.gc()`.
    pub const FULL: Self = Self { kind: CollectionKind::Full, clear_soft: false, bytes_wanted: 0, shrink: false };
    /// For a program that has gone idle.
    pub const SHRINK: Self = Self { shrink: true, ..Self::FULL };

    pub const fn for_allocation(bytes_wanted: usize) -> Self {
        Self { kind: CollectionKind::Young, clear_soft: false, bytes_wanted, shrink: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The most thorough collection that ran.
    pub kind: CollectionKind,
    /// The wanted bytes do not fit, though all was compacted and soft references were cleared. Or they do, but
    /// collecting has passed the overhead limit.
    pub out_of_memory: bool,
    /// The new value of `SoftReference.clock`.
    pub soft_clock: i64,
    pub used_before: usize,
    pub used_after: usize,
    pub pause: Duration,
    /// The most threads that worked at once.
    pub workers: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CollectionTotals {
    pub count: u64,
    pub time: Duration,
}

pub struct Collector {
    pub regions: Regions,
    pub policy: Policy,
    pub pressure: Pressure,
    /// The head of the list of references that wait for the reference handler.
    pub pending: RawObject,
    pub young: CollectionTotals,
    pub full: CollectionTotals,
    pub last_finished: Instant,
    left_in_use: usize,
    blocks: BlockTable,
    workers: Workers,
    config: HeapConfig,
}

impl Collector {
    pub fn new(space: &Space, config: HeapConfig) -> io::Result<Self> {
        Ok(Self {
            regions: Regions::default(),
            policy: Policy::new(&config),
            pressure: Pressure::new(config),
            pending: RawObject::NULL,
            young: CollectionTotals::default(),
            full: CollectionTotals::default(),
            last_finished: Instant::now(),
            left_in_use: 0,
            blocks: BlockTable::new(space)?,
            workers: Workers::new(&config),
            config,
        })
    }

    pub fn collect(&mut self, space: &Space, roots: &mut dyn Roots, request: Request) -> Outcome {
        let (started, used_before, full_before) = (Instant::now(), self.regions.object_bytes(), self.full.count);
        let wanted = regions_for(request.bytes_wanted);
        let has_room = |this: &mut Self| this.regions.find_free(space, wanted).is_some();
        let was_requested = request.kind == CollectionKind::Full;
        let stressed = self.config.stress_interval.is_some()
            && (self.young.count + self.full.count + 1).is_multiple_of(STRESS_FULL_INTERVAL);

        if self.config.verify_before {
            verify::verify(space, &self.regions, roots, self.pending);
        }
        let try_young = !(was_requested || stressed || self.policy.wants_full(self.left_in_use));
        let unless_all = |rule| if request.clear_soft { SoftRule::ClearAll } else { rule };
        let (by_age, forced) = (unless_all(self.pressure.soft_rule()), unless_all(self.pressure.soft_rule_when_full()));
        let mut done = try_young && self.collect_young(space, roots, by_age) && has_room(self);
        let first = if was_requested { (false, by_age) } else { (self.pressure.is_cramped(), forced) };
        let mut last = None;
        for (thorough, soft) in [first, (true, forced), (true, SoftRule::ClearAll)] {
            let options = FullOptions { soft, thorough };
            if !done && last.replace(options) != Some(options) {
                self.collect_full(space, roots, options, was_requested);
                done = has_room(self);
            }
        }
        let was_full = self.full.count != full_before;
        let free = |this: &Self| space.reserve_region() - this.regions.in_use(space);
        let (counts, paused) = (done && !was_requested, self.young.time + self.full.time);
        let mut thrashes = was_full && self.pressure.exceeds_overhead_limit(counts, free(self), Instant::now(), paused);
        // No error may come while a soft reference is left.
        if thrashes || was_full && counts && self.pressure.should_clear_all(free(self)) {
            let options = FullOptions { soft: SoftRule::ClearAll, thorough: true };
            if last != Some(options) {
                self.collect_full(space, roots, options, was_requested);
            }
            self.pressure.after_clearing_all(free(self));
            thrashes &= self.pressure.is_nearly_exhausted(free(self));
        }
        self.left_in_use = self.regions.in_use(space);
        let keep = if request.shrink { self.policy.shrink() } else { self.policy.regions_to_keep() };
        self.regions.trim(space, keep);
        self.last_finished = Instant::now();
        self.pressure.after_collection(free(self), was_full);
        Outcome {
            kind: if was_full { CollectionKind::Full } else { CollectionKind::Young },
            out_of_memory: !done || thrashes,
            soft_clock: self.pressure.clock(),
            used_before,
            used_after: self.regions.object_bytes(),
            pause: self.last_finished - started,
            workers: self.workers.take_largest_crew(),
        }
    }

    /// Says whether all survivors found room.
    fn collect_young(&mut self, space: &Space, roots: &mut dyn Roots, soft: SoftRule) -> bool {
        let (started, tenuring) = (Instant::now(), self.policy.tenuring());
        let report = young::collect(space, &mut self.regions, &self.workers, roots, &mut self.pending, tenuring, soft);
        let pause = started.elapsed();
        self.policy.after_young(&report, pause, started - self.last_finished);
        self.young.count += 1;
        self.young.time += pause;
        self.verify(space, roots);
        !report.ran_out_of_regions
    }

    fn collect_full(&mut self, space: &Space, roots: &mut dyn Roots, options: FullOptions, was_requested: bool) {
        let started = Instant::now();
        full::collect(space, &mut self.regions, &mut self.blocks, &self.workers, roots, &mut self.pending, options);
        self.policy.after_full(self.regions.in_use(space), was_requested);
        self.full.count += 1;
        self.full.time += started.elapsed();
        self.verify(space, roots);
    }

    fn verify(&self, space: &Space, roots: &mut dyn Roots) {
        if self.config.verify {
            verify::verify(space, &self.regions, roots, self.pending);
        }
    }
}
