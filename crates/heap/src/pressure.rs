//! The policy for a heap that is nearly full: which soft references to clear, when to compact everything, and when to
//! throw `OutOfMemoryError`.
//!
//! Soft references are cleared by HotSpot's LRU policy, and the GC overhead limit is HotSpot's too. The LRU policy
//! alone lets a busy cache fill the heap until every new region costs a full collection, so here it gets stricter while
//! the heap stays crowded.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use crate::HeapConfig;
use crate::references::SoftRule;
use crate::region_size::REGION_BYTES;

/// A heap is *crowded* if a full collection leaves less than 1/8 of it free, and *cramped* below 1/16.
const CROWDED_SHARE: usize = 8;
/// With no more than this free, survivors have nowhere to go, whatever share of the heap it is.
const LEAST_WORKABLE_REGIONS: usize = 2;
/// The overhead limit is checked after this many futile collections in a row: the lower number if they span
/// [`FUTILE_TIME`], and else the upper. In a small heap they are so short that the program may well finish.
const FUTILE_COLLECTIONS: RangeInclusive<u32> = 5..=40;
const FUTILE_TIME: Duration = Duration::from_secs(1);

pub struct Pressure {
    config: HeapConfig,
    started: Instant,
    /// Where a `SoftReference` has the clock's value at its last use.
    pub timestamp_offset: Option<u32>,
    /// The milliseconds from the start to the end of the last collection.
    clock: i64,
    clock_after_full: i64,
    free_regions: usize,
    /// As the last full collection left it.
    is_crowded: bool,
    is_cramped: bool,
    /// Whether it has been cramped ever since all soft references were cleared.
    has_cleared_in_vain: bool,
    futile: Option<FutileRun>,
}

/// Full collections in a row that have left almost nothing free.
struct FutileRun {
    /// The end of the first, and the time in all pauses until then.
    since: Instant,
    paused_before: Duration,
    more: u32,
}

impl Pressure {
    pub fn new(config: HeapConfig) -> Self {
        Self {
            config,
            started: Instant::now(),
            timestamp_offset: None,
            clock: 0,
            clock_after_full: 0,
            free_regions: config.regions(),
            is_crowded: false,
            is_cramped: false,
            has_cleared_in_vain: false,
            futile: None,
        }
    }

    pub fn clock(&self) -> i64 {
        self.clock
    }

    /// A reference may go unused for a time that is in proportion to the free memory.
    pub fn soft_rule(&self) -> SoftRule {
        self.unused_since(self.oldest_kept_use())
    }

    /// For a full collection that the lack of room has forced.
    pub fn soft_rule_when_full(&self) -> SoftRule {
        let least = if self.is_crowded { self.clock_after_full } else { i64::MIN };
        self.unused_since(self.oldest_kept_use().max(least))
    }

    /// Whether all soft references should go, because the stricter rule has again left only so many regions.
    pub fn should_clear_all(&self, free_regions: usize) -> bool {
        self.is_cramped && self.is_cramped_with(free_regions) && !self.has_cleared_in_vain
    }

    pub fn after_clearing_all(&mut self, free_regions: usize) {
        self.has_cleared_in_vain = self.is_cramped_with(free_regions);
    }

    /// Whether the dead objects in dense regions are worth the moving of everything.
    pub fn is_cramped(&self) -> bool {
        self.is_cramped
    }

    pub fn after_collection(&mut self, free_regions: usize, was_full: bool) {
        self.clock = self.started.elapsed().as_millis() as i64;
        self.free_regions = free_regions;
        if was_full {
            self.is_cramped = self.is_cramped_with(free_regions);
            self.is_crowded = self.is_cramped || free_regions < self.config.regions() / CROWDED_SHARE;
            self.has_cleared_in_vain &= self.is_cramped;
            self.clock_after_full = self.clock;
        }
    }

    /// Whether the GC overhead limit is exceeded after a full collection. One `counts` if lack of room forced it and it
    /// found some. `paused` is the time in all pauses so far.
    pub fn exceeds_overhead_limit(
        &mut self,
        counts: bool,
        free_regions: usize,
        now: Instant,
        paused: Duration,
    ) -> bool {
        if !(counts && self.config.overhead_limit && self.is_nearly_exhausted(free_regions)) {
            self.futile = None;
            return false;
        }
        let run = self.futile.get_or_insert(FutileRun { since: now, paused_before: paused, more: 0 });
        let (elapsed, in_pauses) = (now - run.since, paused - run.paused_before);
        let is_judged =
            run.more >= *if elapsed >= FUTILE_TIME { FUTILE_COLLECTIONS.start() } else { FUTILE_COLLECTIONS.end() };
        run.more += 1;
        // Each check starts a new run, so a program that catches the error gets as long again.
        self.futile.take_if(|_| is_judged).is_some() && in_pauses * 100 >= elapsed * self.config.time_limit
    }

    fn is_cramped_with(&self, free_regions: usize) -> bool {
        free_regions < self.config.regions() / CROWDED_SHARE / 2 || self.is_nearly_exhausted(free_regions)
    }

    pub fn is_nearly_exhausted(&self, free_regions: usize) -> bool {
        let (total, percent) = (self.config.regions(), self.config.free_limit as usize);
        let unworkable = LEAST_WORKABLE_REGIONS.min(total / CROWDED_SHARE);
        percent > 0 && (free_regions * 100 < total * percent || free_regions <= unworkable)
    }

    fn oldest_kept_use(&self) -> i64 {
        let free_mebibytes = (self.free_regions * REGION_BYTES) >> 20;
        self.clock.saturating_sub_unsigned(free_mebibytes.saturating_mul(self.config.soft_millis_per_mebibyte) as u64)
    }

    fn unused_since(&self, time: i64) -> SoftRule {
        self.timestamp_offset.map_or(SoftRule::KeepAll, |offset| SoftRule::ClearUnusedSince { time, offset })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first two of 50 full collections that exceed the limit, if each leaves `free_regions` of 200 and pauses for
    /// `pause` of every `period` milliseconds.
    fn refused(config: HeapConfig, free_regions: usize, pause: u64, period: u64) -> Vec<u64> {
        let (mut pressure, start) = (Pressure::new(config), Instant::now());
        let mut exceeds = |number: &u64| {
            let [elapsed, paused] = [period, pause].map(|each| Duration::from_millis(each * number));
            pressure.exceeds_overhead_limit(true, free_regions, start + elapsed, paused)
        };
        (1..=50).filter(&mut exceeds).take(2).collect()
    }

    #[test]
    fn the_limit_needs_little_room_and_little_progress_for_some_time() {
        let config = HeapConfig::new(100 << 20);
        assert_eq!(refused(config, 3, 990, 1000), [6, 12]);
        assert_eq!(refused(config, 3, 99, 100), [11, 22]);
        assert_eq!(refused(config, 3, 1, 1), [41]);
        assert_eq!(refused(config, 4, 990, 1000), []);
        assert_eq!(refused(config, 3, 970, 1000), []);
        assert_eq!(refused(HeapConfig { time_limit: 50, free_limit: 10, ..config }, 19, 600, 1000), [6, 12]);
        assert_eq!(refused(HeapConfig { overhead_limit: false, ..config }, 1, 1000, 1000), []);
    }

    #[test]
    fn soft_references_get_less_time_as_the_heap_fills() {
        let mut pressure = Pressure { timestamp_offset: Some(8), ..Pressure::new(HeapConfig::new(100 << 20)) };
        let mut patience = |free_regions| {
            pressure.after_collection(free_regions, true);
            match pressure.soft_rule_when_full() {
                SoftRule::ClearUnusedSince { time, .. } => Some(pressure.clock - time),
                _ => None,
            }
        };
        assert_eq!([100, 20, 10, 50].map(&mut patience), [Some(50_000), Some(0), Some(0), Some(25_000)]);
    }

    #[test]
    fn all_go_only_while_the_heap_stays_cramped_and_that_helps() {
        let mut pressure = Pressure::new(HeapConfig::new(100 << 20));
        assert!(!pressure.should_clear_all(10));
        pressure.after_collection(10, true);
        assert!(pressure.should_clear_all(10) && !pressure.should_clear_all(100));
        pressure.after_clearing_all(10);
        pressure.after_collection(10, true);
        assert!(!pressure.should_clear_all(10));
        pressure.after_collection(100, true);
        pressure.after_collection(10, true);
        assert!(pressure.should_clear_all(10));
    }
}
