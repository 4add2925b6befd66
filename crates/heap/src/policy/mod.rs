//! How large the generations are, and when survivors become old. Sizes are in regions.
//!
//! *Eden* is what may be allocated between two collections. It grows when young pauses exceed 1% of run time, in
//! proportion to the excess, so a short run stays small and a long one gets what it needs. It shrinks again while
//! pauses are negligible. A [pause goal](goal) may hold it lower. What a starting program builds to keep is copied
//! whatever the size of eden, so that is no reason to grow.
//!
//! The old generation may double before it is collected. That is done by a concurrent cycle if a full collection would miss
//! the goal, unless the heap is too crowded for one. A program that outruns a cycle is *paced*: eden shrinks, and each pause
//! helps the cycle, for longer and longer.

mod goal;

use std::time::Duration;

use self::goal::Goal;
pub use self::goal::{Sample, copying_cost};
use crate::HeapConfig;
use crate::config::PauseGoal;
use crate::region_size::{REGION_BYTES, regions_for};
use crate::young::Tenuring;

const MEBIBYTE: usize = (1 << 20) / REGION_BYTES;
/// The smallest eden of a short run, and of one that has gone on for longer than `SHORT_RUN`.
const FIRST_EDEN: usize = 4 * MEBIBYTE;
const SETTLED_EDEN: usize = 16 * MEBIBYTE;
const SHORT_RUN: Duration = Duration::from_secs(5);
/// In a process that is larger than this, a short run's eden is at least a quarter of the rest, up to a limit.
const SMALL_PROCESS: usize = 64 * MEBIBYTE;
const LARGEST_AFFORDABLE_EDEN: usize = 32 * MEBIBYTE;
/// While a program's first so many bytes survive, it is taken to be building what it will keep.
const FIRST_SURVIVORS: usize = 16 << 20;
/// With fewer new survivors than this, a pause is mostly spent on roots.
const FEW_SURVIVORS: usize = 128 << 10;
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
/// With a pause goal, no `-Xms` makes eden start larger than this.
const LARGEST_FIRST_EDEN: usize = 64 * MEBIBYTE;
/// With more than this share of the heap alive, a cycle has too little room to work in.
const CROWDED_SHARE: f64 = 13.0 / 16.0;
/// With more than this share in use, a cycle has come too late.
const OVERRUN_SHARE: f64 = 31.0 / 32.0;
const SLOWEST_PACE: f64 = 1.0 / 64.0;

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
    /// The bytes that have survived their first young collection, and the time up to the last one.
    survived: usize,
    run_time: Duration,
    /// The largest size of the whole process that has been reported.
    process: usize,
    /// The regions that the last collection of the old generation has left in use, or will.
    live: usize,
    is_live_exact: bool,
    /// The bytes that have been allocated since its marking.
    allocated: usize,
    /// Without a pause goal, this only sizes the slices of the cycles that are asked for.
    goal: Goal,
    has_goal: bool,
    always_cycles: bool,
    cycle: Option<CycleRoom>,
    /// How much the heap grew during the last cycle.
    cycle_growth: usize,
}

#[derive(Clone, Copy)]
struct CycleRoom {
    /// The regions in use at the start.
    start: usize,
    /// How many more the cycle may see. Pacing sets in when half of them are gone.
    room: usize,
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
            survived: 0,
            run_time: Duration::ZERO,
            process: 0,
            live: 0,
            is_live_exact: true,
            allocated: 0,
            goal: Goal::new(config.pause_goal.unwrap_or(PauseGoal::DEFAULT), LARGEST_FIRST_EDEN),
            has_goal: config.pause_goal.is_some(),
            always_cycles: config.always_cycles,
            cycle: None,
            cycle_growth: 0,
        };
        policy.eden = config.young_bytes.map_or(policy.smallest_eden(), |bytes| regions_for(bytes).clamp(1, total));
        policy
    }

    /// How many regions may be allocated before the next collection. Some stay free for its survivors.
    pub fn eden_budget(&self, in_use: usize) -> usize {
        let free = self.total.saturating_sub(in_use);
        ((self.eden as f64 * self.pace(in_use).max(self.goal.least_paced_share)).ceil() as usize).min(free - free / 2)
    }

    pub fn tenuring(&self) -> Tenuring {
        Tenuring { age: self.tenuring_age, survivor_regions: self.eden.div_ceil(3) }
    }

    pub fn tenuring_threshold(&self) -> TenuringThreshold {
        let desired_survivor_bytes = self.tenuring().survivor_regions * REGION_BYTES / 2;
        TenuringThreshold { age: self.tenuring_age, most_age: MAX_TENURING_AGE, desired_survivor_bytes }
    }

    /// Whether the old generation is better collected by a concurrent cycle than by a full collection.
    pub fn prefers_cycles(&self, in_use: usize) -> bool {
        let is_too_large = self.always_cycles || self.has_goal && !self.goal.allows_full_collection(in_use);
        (is_too_large || self.cycle.is_some()) && self.live as f64 <= CROWDED_SHARE * self.total as f64
    }

    /// Whether the next collection should be full, when the last one left `in_use` regions.
    pub fn wants_full(&self, in_use: usize) -> bool {
        if self.prefers_cycles(in_use) {
            in_use as f64 > OVERRUN_SHARE * self.total as f64
        } else {
            in_use > self.old_limit()
        }
    }

    /// Whether a cycle should start, so as to free memory by the time that a full collection would be due.
    pub fn wants_cycle(&self, in_use: usize) -> bool {
        let limit = self.old_limit().min(self.total - (self.total - self.live) * 3 / 8);
        let lead = self.cycle_growth.min(limit.saturating_sub(self.live) / 2);
        self.always_cycles || self.prefers_cycles(in_use) && in_use + lead > limit
    }

    pub fn begin_cycle(&mut self, in_use: usize) {
        let room = self.total.saturating_sub(in_use).min((in_use / 2).max(self.eden).max(2 * LEAST_OLD_GROWTH));
        (self.cycle, self.cycle_growth) = (Some(CycleRoom { start: in_use, room }), 0);
    }

    /// After each pause.
    pub fn follow_cycle(&mut self, in_use: usize, is_running: bool) {
        if let Some(CycleRoom { start, .. }) = self.cycle {
            self.cycle_growth = self.cycle_growth.max(in_use.saturating_sub(start));
        }
        self.cycle.take_if(|_| !is_running);
    }

    /// Whether pauses must help the cycle.
    pub fn is_behind(&self, in_use: usize) -> bool {
        self.pace(in_use) < 1.0
    }

    /// How much the program may allocate for the work that a pause does for the cycle, as a share of the usual.
    fn pace(&self, in_use: usize) -> f64 {
        let Some(CycleRoom { start, room }) = self.cycle else { return 1.0 };
        (2.0 * (start + room).saturating_sub(in_use) as f64 / room.max(1) as f64).clamp(SLOWEST_PACE, 1.0)
    }

    /// What the next pause may spend on each kind of work for the cycle.
    pub fn time_for_cycle(&self, in_use: usize) -> Duration {
        self.goal.time_for_cycle().mul_f64((self.goal.least_paced_share / self.pace(in_use)).max(1.0))
    }

    /// The [`copying_cost`] of the old regions that one pause may evacuate.
    pub fn slice_budget(&self, in_use: usize) -> usize {
        self.goal.cost_of(self.time_for_cycle(in_use))
    }

    /// The same two for a cycle that is not behind.
    pub fn unpaced_slice(&self) -> (Duration, usize) {
        (self.goal.time_for_cycle(), self.goal.cost_of(self.goal.time_for_cycle()))
    }

    /// How many regions will be needed before the old generation is collected again.
    pub fn regions_to_keep(&self) -> usize {
        let most = self.cycle.map_or(0, |cycle| cycle.start + self.cycle_growth);
        self.old_limit().max(most) + self.eden
    }

    pub fn note_process_size(&mut self, bytes: usize) {
        self.process = self.process.max(regions_for(bytes));
        self.resize_eden(self.eden);
    }

    /// After a young collection that promoted everything, which says nothing about the usual ones.
    pub fn after_promoting_all(&mut self, allocated: usize) {
        (self.new_survivors, self.allocated) = (0, self.allocated + allocated);
    }

    pub fn after_young(&mut self, sample: &Sample) {
        let report = sample.report;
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
        self.goal.note_survival(earlier, again);
        self.allocated += sample.allocated;
        self.run_time += sample.pause + sample.running;
        let kept = self.share_kept_from_start(earlier, again);

        let pause = self.goal.after_young(sample, self.eden).as_secs_f64();
        let elapsed = (sample.pause + sample.running).as_secs_f64();
        // Survivors of an earlier phase soon become old whatever the size of eden, so their cost is no reason to grow.
        let excess = pause * report.fresh_share() * (1.0 - kept) - ALLOWED_SHARE * elapsed;
        let mut eden = self.eden as f64 + self.eden_fraction;
        if excess > 0.0 {
            let scale = (self.live + self.eden).max(SMALL_HEAP) as f64 / SMALL_HEAP as f64;
            eden += eden.min(scale * excess / EXCESS_SECONDS_PER_REGION);
        } else if pause < NEGLIGIBLE_SHARE * elapsed {
            // Exponential decay, by compounding. `exp2` would make every start load `libm`.
            const STEPS: i32 = 256;
            eden /= (1.0 + std::f64::consts::LN_2 * elapsed / EDEN_HALF_LIFE_SECONDS / f64::from(STEPS)).powi(STEPS);
        }
        self.eden_fraction = eden.fract();
        self.resize_eden(eden as usize);
    }

    /// The share of the new survivors that a starting program is likely to keep, if of the `earlier` ones so many bytes
    /// have survived `again`. Later it is none, since what lasts for two small edens may well die in a large one.
    fn share_kept_from_start(&mut self, earlier: usize, again: usize) -> f64 {
        self.survived = self.survived.saturating_add(self.new_survivors);
        if self.survived > FIRST_SURVIVORS || self.new_survivors < FEW_SURVIVORS {
            return 0.0;
        }
        ((again + 1) as f64 / (earlier + 1) as f64).min(1.0)
    }

    /// After the old generation was marked, and `died` of its bytes were found dead. A collection that the program asked
    /// for says that memory matters more than speed now.
    pub fn after_marking(&mut self, live: usize, died: usize, was_requested: bool) {
        (self.live, self.is_live_exact) = (live.min(self.total), self.cycle.is_none());
        let allocated = std::mem::take(&mut self.allocated);
        self.goal.note_old_deaths(self.live * REGION_BYTES, died, allocated, self.largest_eden() * REGION_BYTES);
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
        let for_initial = if self.has_goal { LARGEST_FIRST_EDEN.min(self.initial / 3) } else { self.initial / 3 };
        let affordable = (self.process.saturating_sub(SMALL_PROCESS) / 4).clamp(FIRST_EDEN, LARGEST_AFFORDABLE_EDEN);
        let least = if self.run_time > SHORT_RUN { SETTLED_EDEN } else { affordable };
        least.max(for_initial).min(self.total / 3)
    }

    fn largest_eden(&self) -> usize {
        // A cycle leaves garbage in dense regions, and what died while it marked.
        EDEN_SOFT_LIMIT.max(if self.is_live_exact { self.live } else { self.live / 2 }).min(self.total / 3)
    }

    fn resize_eden(&mut self, wanted: usize) {
        if !self.eden_is_fixed {
            let limit = if self.has_goal { self.goal.eden_limit() } else { usize::MAX };
            self.eden = wanted.min(self.largest_eden()).max(self.smallest_eden()).min(limit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::young::YoungReport;

    fn for_throughput() -> Policy {
        Policy::new(&HeapConfig { pause_goal: None, ..HeapConfig::new(8 << 30) })
    }

    fn young(policy: &mut Policy, report: &YoungReport, pause: Duration, running: Duration) {
        policy.after_young(&Sample { report, pause, running, allocated: policy.eden * REGION_BYTES });
    }

    #[test]
    fn eden_follows_the_cost_of_pauses() {
        let mut policy = for_throughput();
        let mut settle = |pause| {
            (0..50).for_each(|_| young(&mut policy, &YoungReport::default(), pause, Duration::from_secs(1)));
            policy.eden_budget(0)
        };
        assert_eq!(settle(Duration::from_millis(100)), EDEN_SOFT_LIMIT);
        assert_eq!(settle(Duration::from_millis(5)), EDEN_SOFT_LIMIT);
        assert_eq!(settle(Duration::from_millis(1)), SETTLED_EDEN);
    }

    #[test]
    fn a_few_costly_pauses_grow_eden_little() {
        let mut policy = for_throughput();
        for _ in 0..4 {
            young(&mut policy, &YoungReport::default(), Duration::from_millis(10), Duration::from_millis(100));
        }
        assert!((FIRST_EDEN + 16 * MEBIBYTE..FIRST_EDEN + 20 * MEBIBYTE).contains(&policy.eden_budget(0)));
    }

    #[test]
    fn eden_is_small_only_in_a_short_run() {
        let mut policy = for_throughput();
        let mut eden_after = |running| {
            young(&mut policy, &YoungReport::default(), Duration::ZERO, running);
            policy.eden_budget(0)
        };
        assert_eq!([SHORT_RUN / 2, SHORT_RUN].map(&mut eden_after), [FIRST_EDEN, SETTLED_EDEN]);
    }

    #[test]
    fn a_large_process_can_afford_more_eden() {
        let mut policy = for_throughput();
        let mut eden_at = |mebibytes: usize| {
            policy.note_process_size(mebibytes << 20);
            policy.eden_budget(0)
        };
        assert_eq!([70, 96, 1000].map(&mut eden_at), [FIRST_EDEN, 8 * MEBIBYTE, LARGEST_AFFORDABLE_EDEN]);
    }

    #[test]
    fn what_a_starting_program_keeps_does_not_grow_eden() {
        let eden_after = |collections, again| {
            let (mut policy, mut report) = (for_throughput(), YoungReport::default());
            report.bytes_by_age[..2].copy_from_slice(&[1 << 20, again]);
            let pause = Duration::from_millis(10);
            (0..collections).for_each(|_| young(&mut policy, &report, pause, pause));
            policy.eden_budget(0)
        };
        assert_eq!(eden_after(16, 1 << 20), FIRST_EDEN);
        assert!(eden_after(16, 0) > 10 * FIRST_EDEN && eden_after(40, 1 << 20) > 10 * FIRST_EDEN);
    }

    #[test]
    fn old_survivors_do_not_grow_eden() {
        let (mut policy, mut report) = (for_throughput(), YoungReport::default());
        report.bytes_by_age[2] = 1 << 20;
        young(&mut policy, &report, Duration::from_millis(100), Duration::from_secs(1));
        assert_eq!(policy.eden_budget(0), FIRST_EDEN);
    }

    #[test]
    fn survivors_that_last_become_old_at_once() {
        // With room for all of these survivors.
        let mut policy = Policy { eden: SETTLED_EDEN, ..for_throughput() };
        let mut age_after = |again: usize| {
            let mut report = YoungReport::default();
            report.bytes_by_age[..2].copy_from_slice(&[1 << 20, again]);
            young(&mut policy, &report, Duration::from_millis(1), Duration::from_secs(1));
            policy.tenuring().age
        };
        assert_eq!([0, 1 << 20, 1 << 19].map(&mut age_after), [MAX_TENURING_AGE, 1, MAX_TENURING_AGE]);
    }

    #[test]
    fn the_old_generation_may_double() {
        let mut policy = for_throughput();
        policy.after_marking(1000, 0, false);
        assert!(!policy.wants_full(2000) && policy.wants_full(2001));
    }

    #[test]
    fn cycles_are_for_heaps_that_are_neither_small_nor_crowded() {
        let choice = |live, in_use| {
            let mut policy = Policy::new(&HeapConfig::new(1 << 30));
            policy.after_marking(live * MEBIBYTE, 0, false);
            (policy.wants_cycle(in_use * MEBIBYTE), policy.wants_full(in_use * MEBIBYTE))
        };
        assert_eq!([choice(10, 40), choice(200, 390)], [(false, false); 2]);
        assert_eq!([choice(200, 410), choice(600, 900)], [(true, false); 2]);
        assert_eq!([choice(10, 50), choice(900, 995)], [(false, true); 2]);
        assert!(choice(600, 1000).1);
    }

    #[test]
    fn a_cycle_that_has_started_is_not_given_up_for_a_short_full_collection() {
        let mut policy = Policy::new(&HeapConfig::new(1 << 30));
        assert!(policy.wants_full(50 * MEBIBYTE));
        policy.begin_cycle(45 * MEBIBYTE);
        assert!(!policy.wants_full(50 * MEBIBYTE));
    }

    #[test]
    fn a_program_that_outruns_a_cycle_is_paced() {
        let mut policy = Policy::new(&HeapConfig::new(8 << 30));
        policy.begin_cycle(1000);
        let eden = [1000, 1250, 1375, 1500].map(|in_use| policy.eden_budget(in_use));
        assert_eq!(eden, [FIRST_EDEN, FIRST_EDEN, FIRST_EDEN / 2, FIRST_EDEN / 2]);
        assert!(!policy.is_behind(1250) && policy.is_behind(1260));
        assert_eq!([1000, 1375, 1475, 1500].map(|in_use| policy.time_for_cycle(in_use).as_millis()), [4, 4, 20, 128]);
    }
}
