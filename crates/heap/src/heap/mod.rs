//! The heap as the runtime sees it.
//!
//! One lock guards the regions, and another the concurrent cycle, so that allocation never waits for the background. A pause
//! holds both throughout, and takes them in that order.

mod allocation;
mod barriers;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use layout::ObjectModel;
use os::clock::ThreadClock;
use parking_lot::Mutex;
use vmdata::BarrierState;

pub use self::allocation::{Unfinished, Urgency};
use crate::collection::{Collector, TRIMMED_AT_ONCE, World};
use crate::cycle::Cycle;
use crate::eden::EdenTop;
use crate::region_size::{REGION_BYTES, regions_for};
use crate::space::Space;
use crate::workers::Workers;
use crate::{
    CollectionTotals, CycleCounts, Errand, Generations, HeapConfig, HeapError, Occupancy, Outcome, RawObject, Request,
    Roots,
};

pub struct Heap {
    space: Space,
    config: HeapConfig,
    first_eden_bytes: usize,
    eden: EdenTop,
    /// Under stress, the slow allocations since the last collection.
    refills: AtomicU64,
    /// Whether a bulk write has left cards clean since then that refer to old objects.
    has_spared_cards: AtomicBool,
    /// False after a pause that could evacuate nothing for that reason, so that the next one can.
    may_spare_cards: AtomicBool,
    state: Mutex<State>,
    cycle: Mutex<Cycle>,
    concurrent_workers: Workers,
}

struct State {
    collector: Collector,
    budget: Budget,
    /// What was spent of all earlier budgets.
    spent_before: usize,
    /// What the last collection left young.
    survivor_bytes: usize,
    /// What the threads that led collections and concurrent work have spent on them.
    cpu_time: Duration,
}

/// The bytes that may be allocated between two collections, and those that have been.
struct Budget {
    bytes: usize,
    spent: usize,
}

impl Budget {
    fn of(collector: &Collector, space: &Space) -> Self {
        Self { bytes: collector.policy.eden_budget(collector.regions.in_use(space)) * REGION_BYTES, spent: 0 }
    }

    fn bytes_left(&self) -> usize {
        self.bytes.saturating_sub(self.spent)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    /// Counts allocation buffers as wholly used.
    pub used_bytes: usize,
    /// The memory that the heap has touched, or may touch before it collects.
    pub committed_bytes: usize,
    pub max_bytes: usize,
    /// The size that was configured or, without one, what was committed at the start.
    pub initial_bytes: usize,
    /// Eden's part of that.
    pub initial_eden_bytes: usize,
    pub young: CollectionTotals,
    pub full: CollectionTotals,
    /// When the last collection ended, or the heap was made.
    pub last_collection: Instant,
}

impl Heap {
    pub fn new(config: HeapConfig) -> Result<Self, HeapError> {
        let space = Space::new(&config)?;
        let collector = Collector::new(&space, config)?;
        let budget = Budget::of(&collector, &space);
        Ok(Self {
            first_eden_bytes: budget.bytes,
            eden: EdenTop::default(),
            refills: AtomicU64::new(0),
            has_spared_cards: AtomicBool::new(false),
            may_spare_cards: AtomicBool::new(true),
            state: Mutex::new(State {
                collector,
                budget,
                spent_before: 0,
                survivor_bytes: 0,
                cpu_time: Duration::ZERO,
            }),
            cycle: Mutex::new(Cycle::new(&space, config)?),
            concurrent_workers: Workers::new(config.concurrent_workers, &config),
            space,
            config,
        })
    }

    #[inline]
    pub fn model(&self) -> ObjectModel {
        self.space.model
    }

    pub fn barrier_state(&self) -> BarrierState {
        self.space.cards.barrier_state()
    }

    /// The addresses that objects can have.
    pub fn reserved(&self) -> Range<usize> {
        self.space.memory.range()
    }

    /// Eden may be larger beside much else.
    pub fn note_process_size(&self, bytes: usize) {
        let mut state = self.state.lock();
        state.collector.policy.note_process_size(bytes);
        state.budget.bytes = state.budget.bytes.max(Budget::of(&state.collector, &self.space).bytes);
    }

    /// Lets soft references age. Without this they are kept until memory is short.
    ///
    /// # Safety
    /// Every `SoftReference` has a `long` at this offset: the [`Outcome::soft_clock`] of the last collection before its
    /// last use.
    pub unsafe fn set_soft_timestamp_offset(&self, offset: u32) {
        self.state.lock().collector.pressure.timestamp_offset = Some(offset);
    }

    /// Whether a young collection may move or free the object. False for null.
    #[inline]
    pub fn is_young(&self, object: RawObject) -> bool {
        self.space.is_young(object)
    }

    /// Keeps the object from moving until a matching [`Self::unpin`]. A root must keep it alive meanwhile.
    pub fn pin(&self, object: RawObject) {
        self.space.pins(self.space.region_of(object.0)).fetch_add(1, Relaxed);
    }

    /// An unmatched call is ignored.
    pub fn unpin(&self, object: RawObject) {
        _ = self.space.pins(self.space.region_of(object.0)).fetch_update(Relaxed, Relaxed, |pins| pins.checked_sub(1));
    }

    /// # Safety
    /// Every other thread that uses the heap is stopped, and all allocation buffers are retired. `roots` covers every
    /// reference outside the heap that is used again, and every store of a reference was followed by the barrier.
    pub unsafe fn collect(&self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let State { collector, budget, spent_before, survivor_bytes, cpu_time } = &mut *self.state.lock();
        let (space, cycle, clock) = (&self.space, &mut *self.cycle.lock(), ThreadClock::current());
        let before = clock.cpu_time(false);
        self.count_unused(&mut collector.regions, self.eden.close());
        let (allocated, has_spared_cards) = (budget.spent, self.has_spared_cards.swap(false, Relaxed));
        let outcome = collector.collect(&mut World { space, roots, cycle, allocated, has_spared_cards }, request);
        *cpu_time += clock.cpu_time(false).saturating_sub(before);
        *spent_before += allocated;
        (*budget, *survivor_bytes) = (Budget::of(collector, space), collector.regions.young_bytes());
        self.refills.store(0, Relaxed);
        self.may_spare_cards.store(!has_spared_cards || cycle.is_idle() || cycle.is_marking(), Relaxed);
        outcome
    }

    /// Does the collector's work that needs no pause, until there is none or `should_yield` says so. Several threads may
    /// ask that at once, every few microseconds.
    ///
    /// # Safety
    /// The world is not stopped during the call, and the caller counts as running when it is to be.
    pub unsafe fn work_concurrently(&self, should_yield: &(dyn Fn() -> bool + Sync)) -> Errand {
        let clock = ThreadClock::current();
        let before = clock.cpu_time(false);
        let has_caught_up = self.cycle.lock().work(&self.space, &self.concurrent_workers, should_yield);
        let State { collector, budget, cpu_time, .. } = &mut *self.state.lock();
        let surplus = if has_caught_up { collector.surplus(&self.space, regions_for(budget.bytes_left())) } else { 0 };
        collector.regions.trim(&self.space, surplus.min(TRIMMED_AT_ONCE));
        *cpu_time += clock.cpu_time(false).saturating_sub(before);
        if !has_caught_up || surplus > TRIMMED_AT_ONCE {
            return Errand::Yield;
        }
        collector.next_pause.map_or(Errand::Rest, Errand::PauseAt)
    }

    /// Addresses that eden or the next pause will need, and that have no memory yet. The caller has the kernel back them, in
    /// the safe state: in a virtual machine one huge page can take milliseconds, which no pause should wait for. There are
    /// none before the first concurrent cycle.
    pub fn next_to_populate(&self) -> Option<Range<usize>> {
        let State { collector, budget, .. } = &mut *self.state.lock();
        let wanted = collector.regions_needed(&self.space, regions_for(budget.bytes_left()));
        collector.regions.touch_ahead(&self.space, wanted).map(|fresh| self.space.addresses(fresh))
    }

    /// Whether [`Request::CYCLE`] is the better way than [`Request::FULL`] to have the old generation collected now.
    pub fn prefers_cycles(&self) -> bool {
        let Collector { policy, regions, .. } = &self.state.lock().collector;
        policy.prefers_cycles(regions.in_use(&self.space) - regions.young.len())
    }

    pub fn cycles(&self) -> CycleCounts {
        self.state.lock().collector.cycles
    }

    /// The most threads that work on one collection.
    pub fn most_workers(&self) -> usize {
        self.state.lock().collector.workers.limit()
    }

    /// The most threads that work beside the program.
    pub fn most_concurrent_workers(&self) -> usize {
        self.concurrent_workers.limit()
    }

    /// The share of run time that young pauses may take before eden grows.
    pub fn allowed_pause_share(&self) -> f64 {
        crate::policy::ALLOWED_SHARE
    }

    pub fn has_pending_references(&self) -> bool {
        !self.state.lock().collector.pending.is_null()
    }

    /// The first of the references that wait to be enqueued, or null. The others follow through `discovered`.
    pub fn take_pending_references(&self) -> RawObject {
        std::mem::take(&mut self.state.lock().collector.pending)
    }

    /// Whether [`Request::SHRINK`] could give back enough to matter.
    pub fn is_worth_shrinking(&self) -> bool {
        let Collector { policy, regions, .. } = &self.state.lock().collector;
        policy.is_worth_shrinking(regions.touched())
    }

    /// It takes time in proportion to the young generation.
    pub fn generations(&self) -> Generations {
        let state = self.state.lock();
        let Statistics { used_bytes: used, committed_bytes, .. } = self.statistics_of(&state);
        let whole = Occupancy { used, committed: committed_bytes.max(used) };
        let young_bytes = state.collector.regions.young_bytes() - self.eden.bytes_left();
        Generations::new(young_bytes, state.survivor_bytes, state.budget.bytes_left(), whole)
    }

    pub fn tenuring(&self) -> crate::TenuringThreshold {
        self.state.lock().collector.policy.tenuring_threshold()
    }

    /// All that has been allocated, to within a region.
    pub fn allocated_bytes(&self) -> usize {
        let State { budget, spent_before, .. } = &*self.state.lock();
        spent_before + budget.spent
    }

    /// The CPU time that all threads have spent collecting.
    pub fn cpu_time(&self) -> Duration {
        let led = self.state.lock().cpu_time;
        led + self.helper_cpu_times().into_iter().sum::<Duration>()
    }

    /// The CPU time of each thread that the collector has started.
    pub fn helper_cpu_times(&self) -> Vec<Duration> {
        [self.state.lock().collector.workers.cpu_times(), self.concurrent_workers.cpu_times()].concat()
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics_of(&self.state.lock())
    }

    fn statistics_of(&self, State { collector, budget, .. }: &State) -> Statistics {
        let regions = &collector.regions;
        let committed =
            regions.touched().max(regions.in_use(&self.space) + regions_for(budget.bytes_left())) * REGION_BYTES;
        let max_bytes = self.config.max_bytes.next_multiple_of(REGION_BYTES);
        let initial_bytes = match self.config.initial_bytes {
            0 => self.first_eden_bytes,
            configured => configured.min(max_bytes),
        };
        Statistics {
            used_bytes: (regions.object_bytes() - self.eden.bytes_left()).min(max_bytes),
            committed_bytes: committed.max(self.config.initial_bytes).min(max_bytes),
            max_bytes,
            initial_bytes,
            initial_eden_bytes: self.first_eden_bytes.min(initial_bytes),
            young: collector.young,
            full: collector.full,
            last_collection: collector.last_finished,
        }
    }
}
