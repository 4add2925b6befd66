//! Chooses the collections of one pause: a young one if that will do, and otherwise ever more aggressive full ones.

use std::io;
use std::time::Instant;

use crate::full::{self, BlockTable, FullOptions};
use crate::policy::Policy;
use crate::pressure::Pressure;
use crate::references::SoftRule;
use crate::region_size::regions_for;
use crate::regions::Regions;
use crate::space::Space;
use crate::workers::Workers;
use crate::{CollectionKind, CollectionTotals, HeapConfig, Outcome, RawObject, Request, Roots, verify, young};

/// Under stress, one collection in this many is full.
const STRESS_FULL_INTERVAL: u64 = 8;

const LAST_RESORT: FullOptions = FullOptions { soft: SoftRule::ClearAll, compacts_all: true };

/// What [`Collector::make_room`] achieved.
struct Attempt {
    has_room: bool,
    /// `None` if a young collection was enough.
    last_full: Option<FullOptions>,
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
    pub workers: Workers,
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
        let (started, used_before) = (Instant::now(), self.regions.object_bytes());
        if self.config.verify_before {
            verify::verify(space, &self.regions, roots, self.pending);
        }
        let Attempt { has_room, last_full } = self.make_room(space, roots, request);
        let was_forced_and_helped = has_room && request.kind != CollectionKind::Full;
        let thrashes = last_full.is_some_and(|last| self.relieve_pressure(space, roots, last, was_forced_and_helped));
        self.finish_pause(space, request, last_full.is_some());
        Outcome {
            kind: if last_full.is_some() { CollectionKind::Full } else { CollectionKind::Young },
            out_of_memory: !has_room || thrashes,
            soft_clock: self.pressure.clock(),
            used_before,
            used_after: self.regions.object_bytes(),
            pause: self.last_finished - started,
            workers: self.workers.take_most_workers(),
        }
    }

    /// Collects, each time more aggressively, until the wanted bytes fit or nothing is left to try.
    fn make_room(&mut self, space: &Space, roots: &mut dyn Roots, request: Request) -> Attempt {
        let fits = |this: &mut Self| this.regions.find_free(space, regions_for(request.bytes_wanted)).is_some();
        let was_requested = request.kind == CollectionKind::Full;
        let unless_all = |rule| if request.clear_soft { SoftRule::ClearAll } else { rule };
        let (by_age, forced) = (unless_all(self.pressure.soft_rule()), unless_all(self.pressure.soft_rule_when_full()));

        let tries_young = !(was_requested || self.is_full_due());
        let mut has_room = tries_young && self.collect_young(space, roots, by_age) && fits(self);
        let first = if was_requested {
            FullOptions { soft: by_age, compacts_all: false }
        } else {
            FullOptions { soft: forced, compacts_all: self.pressure.is_cramped() }
        };
        let mut last_full = None;
        for options in [first, FullOptions { soft: forced, compacts_all: true }, LAST_RESORT] {
            if !has_room && last_full.replace(options) != Some(options) {
                self.collect_full(space, roots, options, was_requested);
                has_room = fits(self);
            }
        }
        Attempt { has_room, last_full }
    }

    fn is_full_due(&self) -> bool {
        let is_stressed = self.config.stress_interval.is_some()
            && (self.young.count + self.full.count + 1).is_multiple_of(STRESS_FULL_INTERVAL);
        is_stressed || self.policy.wants_full(self.left_in_use)
    }

    /// After a full collection: clears all soft references if the heap stays nearly full, and says whether the GC
    /// overhead limit is exceeded even so. Only a collection that lack of room forced, and that found room, `counts`.
    fn relieve_pressure(&mut self, space: &Space, roots: &mut dyn Roots, last: FullOptions, counts: bool) -> bool {
        let (free, paused) = (self.regions.free(space), self.young.time + self.full.time);
        let thrashes = self.pressure.exceeds_overhead_limit(counts, free, Instant::now(), paused);
        // `OutOfMemoryError` must not be thrown while a soft reference is left.
        if !(thrashes || counts && self.pressure.should_clear_all(free)) {
            return false;
        }
        if last != LAST_RESORT {
            self.collect_full(space, roots, LAST_RESORT, false);
        }
        let free = self.regions.free(space);
        self.pressure.after_clearing_all(free);
        thrashes && self.pressure.is_nearly_exhausted(free)
    }

    /// Returns spare memory to the system, and records what the next pause's decisions depend on.
    fn finish_pause(&mut self, space: &Space, request: Request, was_full: bool) {
        self.left_in_use = self.regions.in_use(space);
        let keep = if request.shrink { self.policy.shrink() } else { self.policy.regions_to_keep() };
        self.regions.trim(space, keep);
        self.last_finished = Instant::now();
        self.pressure.after_collection(self.regions.free(space), was_full);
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
