//! How large the generations are, and when survivors become old. Sizes are in regions.
//!
//! *Eden* is what may be allocated between two collections. It grows when young pauses exceed 1% of run time, in
//! proportion to the excess, so a short run stays small and a long one gets what it needs. It shrinks again while
//! pauses are negligible. The old generation may double before it is collected.

use std::time::Duration;

use crate::HeapConfig;
use crate::region_size::{REGION_BYTES, regions_for};
use crate::young::{Tenuring, YoungReport};

const MEBIBYTE: usize = (1 << 20) / REGION_BYTES;
const FIRST_EDEN: usize = 16 * MEBIBYTE;
/// Eden grows past this only with the live set.
const EDEN_SOFT_LIMIT: usize = 256 * MEBIBYTE;
const LEAST_OLD_GROWTH: usize = 32 * MEBIBYTE;
const LEAST_WORTH_SHRINKING: usize = 16 * MEBIBYTE;
/// The share of time that young pauses may take without making eden grow.
pub const ALLOWED_SHARE: f64 = 0.01;
/// Eden grows by one region for this much pause time beyond that share: 2 ms a mebibyte.
const EXCESS_SECONDS_PER_REGION: f64 = 0.002 / MEBIBYTE as f64;
/// Once the live set and eden together exceed this, eden grows faster in proportion.
const SMALL_HEAP: usize = 128 * MEBIBYTE;
/// While pauses take less than this share of the time, eden decays.
const NEGLIGIBLE_SHARE: f64 = 0.002;
const EDEN_HALF_LIFE_SECONDS: f64 = 3.0;
const MAX_TENURING_AGE: u32 = 6;
const LASTING_SHARE: f64 = 0.7;

pub struct Policy {
    total: usize,
    initial: usize,
    eden_is_fixed: bool,
    eden: usize,
    /// The fraction of a region that was rounded off `eden`, so that small steps add up.
    eden_fraction: f64,
    tenuring_age: u32,
    /// The bytes that the last young collection copied for the first time and kept young.
    new_survivors: usize,
    /// The regions in use after the last full collection.
    live: usize,
}

/// The age at which a young collection promotes an object, for tools.
#[derive(Clone, Copy, Debug)]
pub struct TenuringThreshold {
    pub age: u32,
    pub most_age: u32,
    /// The threshold falls when more than this survives.
    pub desired_survivor_bytes: usize,
}

impl Policy {
    pub fn new(config: &HeapConfig) -> Self {
        let (total, initial) = (config.regions(), regions_for(config.initial_bytes));
        let eden_is_fixed = config.young_bytes.is_some();
        let mut policy = Self {
            total,
            initial,
            eden_is_fixed,
            eden: 0,
            eden_fraction: 0.0,
            tenuring_age: MAX_TENURING_AGE,
            new_survivors: 0,
            live: 0,
        };
        policy.eden = config.young_bytes.map_or(policy.smallest_eden(), |bytes| regions_for(bytes).clamp(1, total));
        policy
    }

    /// How many regions may be allocated before the next collection. Some stay free for its survivors.
    pub fn eden_budget(&self, in_use: usize) -> usize {
        let free = self.total.saturating_sub(in_use);
        self.eden.min(free - free / 2)
    }

    pub fn tenuring(&self) -> Tenuring {
        Tenuring { age: self.tenuring_age, survivor_regions: self.eden.div_ceil(3) }
    }

    pub fn tenuring_threshold(&self) -> TenuringThreshold {
        let desired_survivor_bytes = self.tenuring().survivor_regions * REGION_BYTES / 2;
        TenuringThreshold { age: self.tenuring_age, most_age: MAX_TENURING_AGE, desired_survivor_bytes }
    }

    /// Whether the next collection should be full, when the last one left `in_use` regions.
    pub fn wants_full(&self, in_use: usize) -> bool {
        in_use > self.old_limit()
    }

    /// How many regions will be needed before the next full collection.
    pub fn regions_to_keep(&self) -> usize {
        self.old_limit() + self.eden
    }

    /// `running` is the time between the previous collection and this one.
    pub fn after_young(&mut self, report: &YoungReport, pause: Duration, running: Duration) {
        // Adaptive tenuring threshold: promote from the age at which survivors overflow half of their space.
        let room = self.tenuring_threshold().desired_survivor_bytes;
        let mut bytes = 0;
        let crowded_at = report.bytes_by_age.iter().position(|&of_age| {
            bytes += of_age;
            bytes > room
        });
        self.tenuring_age = crowded_at.map_or(MAX_TENURING_AGE, |age| age as u32 + 1);
        // If most of the last collection's new survivors have survived again, copying twice is wasted: promote at age
        // 1.
        let earlier = std::mem::replace(&mut self.new_survivors, report.bytes_by_age[0]);
        let again = report.bytes_by_age[1] + report.promoted_by_age[1];
        if again >= REGION_BYTES && again as f64 >= LASTING_SHARE * earlier as f64 {
            self.tenuring_age = 1;
        }

        let (pause, elapsed) = (pause.as_secs_f64(), (pause + running).as_secs_f64());
        // Survivors of an earlier phase soon become old whatever the size of eden, so their cost is no reason to grow.
        let excess = pause * report.fresh_share() - ALLOWED_SHARE * elapsed;
        let mut eden = self.eden as f64 + self.eden_fraction;
        if excess > 0.0 {
            let scale = (self.live + self.eden).max(SMALL_HEAP) as f64 / SMALL_HEAP as f64;
            eden += eden.min(scale * excess / EXCESS_SECONDS_PER_REGION);
        } else if pause < NEGLIGIBLE_SHARE * elapsed {
            eden /= (elapsed / EDEN_HALF_LIFE_SECONDS).exp2();
        }
        self.eden_fraction = eden.fract();
        self.resize_eden(eden as usize);
    }

    /// A collection that the program asked for says that memory matters more than speed now.
    pub fn after_full(&mut self, in_use: usize, was_requested: bool) {
        self.live = in_use.min(self.total);
        self.resize_eden(if was_requested { self.eden / 2 } else { self.eden });
    }

    /// Resets eden to its smallest size, and returns how many regions keep their memory.
    pub fn shrink(&mut self) -> usize {
        self.resize_eden(0);
        self.initial
    }

    /// Whether an idle program with `touched` resident regions could return enough of them to justify a collection.
    pub fn is_worth_shrinking(&self, touched: usize) -> bool {
        touched >= self.initial + LEAST_WORTH_SHRINKING
    }

    fn old_limit(&self) -> usize {
        let growth = self.live.max(self.eden).max(LEAST_OLD_GROWTH);
        let wanted = (self.live + growth).max(self.initial.saturating_sub(self.eden));
        wanted.min(self.total - (self.total - self.live) / 4)
    }

    fn smallest_eden(&self) -> usize {
        FIRST_EDEN.max(self.initial / 3).min(self.total / 3)
    }

    fn resize_eden(&mut self, wanted: usize) {
        if !self.eden_is_fixed {
            self.eden = wanted.min(EDEN_SOFT_LIMIT.max(self.live)).min(self.total / 3).max(self.smallest_eden());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eden_follows_the_cost_of_pauses() {
        let mut policy = Policy::new(&HeapConfig::new(8 << 30));
        let mut settle = |pause| {
            (0..50).for_each(|_| policy.after_young(&YoungReport::default(), pause, Duration::from_secs(1)));
            policy.eden_budget(0)
        };
        assert_eq!(settle(Duration::from_millis(100)), EDEN_SOFT_LIMIT);
        assert_eq!(settle(Duration::from_millis(5)), EDEN_SOFT_LIMIT);
        assert_eq!(settle(Duration::from_millis(1)), FIRST_EDEN);
    }

    #[test]
    fn a_few_costly_pauses_grow_eden_little() {
        let mut policy = Policy::new(&HeapConfig::new(8 << 30));
        for _ in 0..4 {
            policy.after_young(&YoungReport::default(), Duration::from_millis(10), Duration::from_millis(100));
        }
        assert!((32 * MEBIBYTE..36 * MEBIBYTE).contains(&policy.eden_budget(0)));
    }

    #[test]
    fn old_survivors_do_not_grow_eden() {
        let (mut policy, mut report) = (Policy::new(&HeapConfig::new(8 << 30)), YoungReport::default());
        report.bytes_by_age[2] = 1 << 20;
        policy.after_young(&report, Duration::from_millis(100), Duration::from_secs(1));
        assert_eq!(policy.eden_budget(0), FIRST_EDEN);
    }

    #[test]
    fn survivors_that_last_become_old_at_once() {
        let mut policy = Policy::new(&HeapConfig::new(8 << 30));
        let mut age_after = |again: usize| {
            let mut report = YoungReport::default();
            report.bytes_by_age[..2].copy_from_slice(&[1 << 20, again]);
            policy.after_young(&report, Duration::from_millis(1), Duration::from_secs(1));
            policy.tenuring().age
        };
        assert_eq!([0, 1 << 20, 1 << 19].map(&mut age_after), [MAX_TENURING_AGE, 1, MAX_TENURING_AGE]);
    }

    #[test]
    fn the_old_generation_may_double() {
        let mut policy = Policy::new(&HeapConfig::new(8 << 30));
        policy.after_full(1000, false);
        assert!(!policy.wants_full(2000) && policy.wants_full(2001));
    }
}
