//! The heap as the runtime sees it, and the slow path of allocation.
//!
//! One lock guards the regions. A collection holds it throughout; allocation zeroes memory after releasing it.

use std::ops::Range;
use std::time::{Duration, Instant};

use layout::{OBJECT_ALIGNMENT, ObjectModel};
use os::clock::ThreadClock;
use parking_lot::{Mutex, MutexGuard};
use vmdata::{BarrierState, ThreadHead};

use crate::collection::Collector;
use crate::region_size::{LARGEST_SMALL_OBJECT, REGION_BYTES, regions_for};
use crate::space::{Kind, Space};
use crate::{
    CollectionTotals, Generations, HeapConfig, HeapError, HeapSlot, Occupancy, Outcome, RawObject, Request, Roots, tlab,
};

pub struct Heap {
    space: Space,
    config: HeapConfig,
    first_eden_bytes: usize,
    state: Mutex<State>,
}

struct State {
    collector: Collector,
    eden: Eden,
    /// What the threads that led collections have spent on them.
    cpu_time: Duration,
}

/// Allocation since the last collection.
#[derive(Default)]
struct Eden {
    /// The rest of the region that is being handed out.
    free: Range<usize>,
    free_is_zeroed: bool,
    regions_left: usize,
    refills: u32,
    /// How many of the young regions are not eden's. They are listed first.
    survivors: usize,
}

/// Why the VM needs an object though the heap may be full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// For an `OutOfMemoryError` and its stack trace. These get only half of the reserve, since programs may keep them.
    Error,
    /// For an object that deoptimization must rebuild.
    Frame,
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
        let eden = Eden { regions_left: collector.policy.eden_budget(0), ..Eden::default() };
        let first_eden_bytes = eden.regions_left * REGION_BYTES;
        let state = Mutex::new(State { collector, eden, cpu_time: Duration::ZERO });
        Ok(Self { space, config, first_eden_bytes, state })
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

    /// The address of `bytes` zeroed, young bytes, which must become an object before the next collection.
    /// `None` asks the caller to collect and to try again.
    #[inline]
    pub fn allocate(&self, thread: &ThreadHead, bytes: usize) -> Option<usize> {
        debug_assert!(bytes > 0 && bytes.is_multiple_of(OBJECT_ALIGNMENT));
        tlab::bump(thread, bytes).or_else(|| self.allocate_slowly(thread, bytes))
    }

    /// As [`Self::allocate`], for an object that the VM needs in a full heap. It may exceed eden's budget, and failing
    /// that is old and lies in the reserve region. A full collection moves it out of there as soon as there is room
    /// below.
    pub fn allocate_urgently(&self, thread: &ThreadHead, bytes: usize, urgency: Urgency) -> Option<usize> {
        if bytes > LARGEST_SMALL_OBJECT {
            return None;
        }
        let overdrawn = self.carve_from(self.state.lock(), bytes, bytes, true);
        let address = overdrawn.map(|taken| taken.start).or_else(|| self.take_from_reserve(bytes, urgency))?;
        tlab::count_outside(thread, bytes);
        Some(address)
    }

    /// Makes an object of `size` bytes smaller, provided that [`Self::allocate_urgently`] then has room for `wanted` bytes
    /// of objects under 256 bytes each. Says whether it did. A large object frees regions at once, and a small one
    /// leaves a gap until it moves.
    ///
    /// # Safety
    /// The world is stopped, and the object has its new size before it goes on.
    pub unsafe fn try_shrinking(&self, object: RawObject, [size, new_size]: [usize; 2], wanted: usize) -> bool {
        const MOST_WASTED: usize = 256;
        let State { collector: Collector { regions, .. }, eden, .. } = &mut *self.state.lock();
        let free = regions.free(&self.space) + regions_for(size) - regions_for(new_size);
        let reserved = regions.all.get(self.space.reserve_region()).map_or(0, |reserve| reserve.used);
        let rest = [eden.free.len(), (REGION_BYTES / 2).saturating_sub(reserved)];
        let room = rest.map(|bytes| bytes.saturating_sub(MOST_WASTED)).iter().sum::<usize>();
        let fits = wanted <= room + free * (REGION_BYTES - MOST_WASTED);
        if fits && size > LARGEST_SMALL_OBJECT {
            regions.shrink(&self.space, self.space.region_of(object.0), new_size);
        }
        fits
    }

    /// Lets soft references age. Without this they are kept until memory is short.
    ///
    /// # Safety
    /// Every `SoftReference` has a `long` at this offset: the [`Outcome::soft_clock`] of the last collection before its
    /// last use.
    pub unsafe fn set_soft_timestamp_offset(&self, offset: u32) {
        self.state.lock().collector.pressure.timestamp_offset = Some(offset);
    }

    /// Takes away the thread's allocation buffer: before each collection, and when the thread ends.
    pub fn retire(&self, thread: &ThreadHead) {
        tlab::replace(thread, 0..0);
    }

    /// The write barrier: call it after storing a reference in `slot`.
    #[inline]
    pub fn mark_card(&self, slot: HeapSlot) {
        self.space.cards.dirty(slot.0);
    }

    /// The write barrier for all slots in a range of addresses, after a bulk copy.
    pub fn mark_cards(&self, addresses: Range<usize>) {
        self.space.cards.dirty_range(addresses);
    }

    /// Whether a young collection may move or free the object. False for null.
    #[inline]
    pub fn is_young(&self, object: RawObject) -> bool {
        self.space.kind_of(object).is_young()
    }

    /// Keeps the object from moving until a matching [`Self::unpin`]. A root must keep it alive meanwhile.
    pub fn pin(&self, object: RawObject) {
        self.state.lock().collector.regions.all[self.space.region_of(object.0)].pins += 1;
    }

    /// An unmatched call is ignored.
    pub fn unpin(&self, object: RawObject) {
        let mut state = self.state.lock();
        let pins = &mut state.collector.regions.all[self.space.region_of(object.0)].pins;
        *pins = pins.saturating_sub(1);
    }

    /// # Safety
    /// Every other thread that uses the heap is stopped, and all allocation buffers are retired. `roots` covers every
    /// reference outside the heap that is used again, and every store of a reference was followed by the barrier.
    pub unsafe fn collect(&self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let State { collector, eden, cpu_time } = &mut *self.state.lock();
        let clock = ThreadClock::current();
        let before = clock.cpu_time(false);
        let outcome = collector.collect(&self.space, roots, request);
        *cpu_time += clock.cpu_time(false).saturating_sub(before);
        *eden = Eden {
            regions_left: collector.policy.eden_budget(collector.regions.in_use(&self.space)),
            survivors: collector.regions.young.len(),
            ..Eden::default()
        };
        outcome
    }

    /// The most threads that work on one collection.
    pub fn most_workers(&self) -> usize {
        self.state.lock().collector.workers.limit()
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
        Generations::new(&state.collector.regions, state.eden.survivors, state.eden.regions_left, whole)
    }

    pub fn tenuring(&self) -> crate::TenuringThreshold {
        self.state.lock().collector.policy.tenuring_threshold()
    }

    /// The CPU time that all threads have spent collecting.
    pub fn cpu_time(&self) -> Duration {
        let led = self.state.lock().cpu_time;
        led + self.helper_cpu_times().into_iter().sum::<Duration>()
    }

    /// The CPU time of each thread that the collector has started.
    pub fn helper_cpu_times(&self) -> Vec<Duration> {
        self.state.lock().collector.workers.cpu_times()
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics_of(&self.state.lock())
    }

    fn statistics_of(&self, State { collector, eden, .. }: &State) -> Statistics {
        let regions = &collector.regions;
        let committed = regions.touched().max(regions.in_use(&self.space) + eden.regions_left) * REGION_BYTES;
        let max_bytes = self.config.max_bytes.next_multiple_of(REGION_BYTES);
        let initial_bytes = match self.config.initial_bytes {
            0 => self.first_eden_bytes,
            configured => configured.min(max_bytes),
        };
        Statistics {
            used_bytes: regions.object_bytes().min(max_bytes),
            committed_bytes: committed.max(self.config.initial_bytes).min(max_bytes),
            max_bytes,
            initial_bytes,
            initial_eden_bytes: self.first_eden_bytes.min(initial_bytes),
            young: collector.young,
            full: collector.full,
            last_collection: collector.last_finished,
        }
    }

    #[inline(never)]
    fn allocate_slowly(&self, thread: &ThreadHead, bytes: usize) -> Option<usize> {
        let buffer_bytes = self.config.stress_interval.map_or(tlab::next_size(thread), |_| tlab::SMALLEST_BYTES);
        let address = if bytes > LARGEST_SMALL_OBJECT {
            self.allocate_large(bytes)?
        } else if bytes > buffer_bytes / 2 || tlab::free_bytes(thread) > buffer_bytes / 8 {
            self.carve(bytes, bytes)?.start
        } else {
            tlab::replace(thread, self.carve(bytes, buffer_bytes)?);
            return tlab::bump(thread, bytes);
        };
        tlab::count_outside(thread, bytes);
        Some(address)
    }

    /// Counts a refill, and says whether the stress option allows it.
    fn may_refill(&self, eden: &mut Eden) -> bool {
        eden.refills = eden.refills.saturating_add(1);
        self.config.stress_interval.is_none_or(|interval| eden.refills <= interval.get())
    }

    /// Takes between `least` and `most` zeroed bytes of eden.
    fn carve(&self, least: usize, most: usize) -> Option<Range<usize>> {
        let mut state = self.state.lock();
        self.may_refill(&mut state.eden).then(|| self.carve_from(state, least, most, false))?
    }

    fn carve_from(
        &self,
        mut state: MutexGuard<State>,
        least: usize,
        most: usize,
        overdraws: bool,
    ) -> Option<Range<usize>> {
        let State { collector: Collector { regions, .. }, eden, .. } = &mut *state;
        if eden.free.len() < least {
            eden.regions_left = eden.regions_left.checked_sub(1).or(overdraws.then_some(0))?;
            let region = regions.find_free(&self.space, 1)?;
            (eden.free, eden.free_is_zeroed) = (self.space.bounds(region), !regions.is_touched(region));
            regions.occupy(&self.space, region, Kind::YOUNG, 0);
        }
        let taken = eden.free.start..eden.free.end.min(eden.free.start + most);
        eden.free.start = taken.end;
        let region = self.space.region_of(taken.start);
        regions.set_used(region, regions.all[region].used + taken.len());
        let is_zeroed = eden.free_is_zeroed;
        drop(state);
        if !is_zeroed {
            // SAFETY: the bytes were just allocated.
            unsafe { zero(taken.clone()) };
        }
        Some(taken)
    }

    fn take_from_reserve(&self, bytes: usize, urgency: Urgency) -> Option<usize> {
        let (regions, region) = (&mut self.state.lock().collector.regions, self.space.reserve_region());
        if !self.space.is_reserve_in_use() {
            regions.occupy(&self.space, region, Kind::OLD, 0);
        }
        let used = regions.all[region].used;
        if used + bytes > if urgency == Urgency::Error { REGION_BYTES / 2 } else { REGION_BYTES } {
            return None;
        }
        regions.set_used(region, used + bytes);
        let address = self.space.bounds(region).start + used;
        self.space.starts.insert(RawObject(address));
        // SAFETY: the bytes were just allocated.
        unsafe { zero(address..address + bytes) };
        Some(address)
    }

    /// A large object may exceed what is left of eden's budget, or none could be larger than eden.
    fn allocate_large(&self, bytes: usize) -> Option<usize> {
        let mut state = self.state.lock();
        let State { collector: Collector { regions, .. }, eden, .. } = &mut *state;
        if !self.may_refill(eden) || eden.regions_left == 0 {
            return None;
        }
        let count = regions_for(bytes);
        let first = regions.find_free(&self.space, count)?;
        let stale: Vec<_> = (first..first + count).filter(|&region| regions.is_touched(region)).collect();
        regions.occupy(&self.space, first, Kind::YOUNG_LARGE, bytes);
        eden.regions_left = eden.regions_left.saturating_sub(count);
        drop(state);
        let address = self.space.bounds(first).start;
        for Range { start, end } in stale.into_iter().map(|region| self.space.bounds(region)) {
            // SAFETY: the bytes were just allocated.
            unsafe { zero(start..end.min(address + bytes)) };
        }
        Some(address)
    }
}

/// # Safety
/// The range is heap memory that nothing else uses.
unsafe fn zero(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { RawObject(range.start).field::<u8>(0).write_bytes(0, range.len()) }
}
