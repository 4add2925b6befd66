//! What changes as the heap fills: which soft references go, how thorough a full collection is, and when to give up.
//!
//! Soft references follow HotSpot's least-recently-used rule, and giving up its overhead limit. That rule alone lets a
//! busy cache fill the heap until every region costs a full collection, so here a heap that stays crowded gets stricter.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::HeapConfig;
use crate::references::SoftRule;
use crate::space::REGION_BYTES;

/// A heap is *crowded* when a full collection leaves less than one part in so many free, and *cramped* at half of that.
const CROWDED_SHARE: usize = 8;
/// With no more than this free, survivors have nowhere to go, whatever share of the heap it is.
const LEAST_WORKABLE_REGIONS: usize = 2;
/// The overhead limit is judged over this many full collections in a row.
const FUTILE_COLLECTIONS: usize = 5;

pub struct Pressure {
    config: HeapConfig,
    started: Instant,
    /// Where a `SoftReference` has the clock's value at its last use.
    pub timestamp_offset: Option<u32>,
    /// The milliseconds from the start to the end of the last collection.
    clock: i64,
    clock_after_full: i64,
    free_regions: usize,
    /// How many full collections in a row have left the heap crowded.
    crowded_runs: u32,
    is_cramped: bool,
    /// For the latest of those that left almost nothing: when each ended, and the time in all pauses until then.
    futile: VecDeque<(Instant, Duration)>,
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
            crowded_runs: 0,
            is_cramped: false,
            futile: VecDeque::new(),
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
        match self.crowded_runs {
            0 => self.soft_rule(),
            2.. if self.is_cramped => SoftRule::ClearAll,
            _ => self.unused_since(self.oldest_kept_use().max(self.clock_after_full)),
        }
    }

    /// Whether the dead objects in dense regions are worth the moving of everything.
    pub fn is_cramped(&self) -> bool {
        self.is_cramped
    }

    pub fn after_collection(&mut self, free_regions: usize, was_full: bool) {
        self.clock = self.started.elapsed().as_millis() as i64;
        self.free_regions = free_regions;
        if was_full {
            let total = self.config.regions();
            let is_crowded = free_regions < total / CROWDED_SHARE || self.is_nearly_exhausted();
            self.crowded_runs = if is_crowded { self.crowded_runs.saturating_add(1) } else { 0 };
            self.is_cramped = free_regions < total / CROWDED_SHARE / 2 || self.is_nearly_exhausted();
            self.clock_after_full = self.clock;
        }
    }

    /// Whether the full collection that has just ended is one too many. It counts if it was forced and found some room.
    /// `paused` is the time in all pauses so far.
    pub fn exceeds_overhead_limit(&mut self, counts: bool, now: Instant, paused: Duration) -> bool {
        if !(counts && self.config.overhead_limit && self.is_nearly_exhausted()) {
            self.futile.clear();
            return false;
        }
        self.futile.push_back((now, paused));
        let first = if self.futile.len() > FUTILE_COLLECTIONS { self.futile.pop_front() } else { None };
        let exceeds =
            first.is_some_and(|(then, before)| (paused - before) * 100 >= (now - then) * self.config.time_limit);
        if exceeds {
            // Whoever catches the error gets as many collections again.
            self.futile.clear();
        }
        exceeds
    }

    fn is_nearly_exhausted(&self) -> bool {
        let (total, percent) = (self.config.regions(), self.config.free_limit as usize);
        let unworkable = LEAST_WORKABLE_REGIONS.min(total / CROWDED_SHARE);
        percent > 0 && (self.free_regions * 100 < total * percent || self.free_regions <= unworkable)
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

    /// Which of 12 full collections are one too many, if each leaves so many of 200 regions and takes so much of 100 ms.
    fn refused(config: HeapConfig, free_regions: usize, pause: u64) -> Vec<u64> {
        let (mut pressure, start) = (Pressure::new(config), Instant::now());
        let mut exceeds = |number: &u64| {
            pressure.after_collection(free_regions, true);
            let [elapsed, paused] = [100, pause].map(|each| Duration::from_millis(each * number));
            pressure.exceeds_overhead_limit(true, start + elapsed, paused)
        };
        (1..=12).filter(&mut exceeds).collect()
    }

    #[test]
    fn the_limit_needs_both_little_room_and_little_progress() {
        let config = HeapConfig::new(100 << 20);
        assert_eq!(refused(config, 3, 99), [6, 12]);
        assert_eq!(refused(config, 4, 99), []);
        assert_eq!(refused(config, 3, 97), []);
        assert_eq!(refused(HeapConfig { time_limit: 50, free_limit: 10, ..config }, 19, 60), [6, 12]);
        assert_eq!(refused(HeapConfig { overhead_limit: false, ..config }, 1, 100), []);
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
        assert_eq!([100, 20, 20, 10, 50].map(&mut patience), [Some(50_000), Some(0), Some(0), None, Some(25_000)]);
    }
}
