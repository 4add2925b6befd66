//! Noticing that the program has gone idle, which is when the heap gives back all the memory that it can.
//!
//! The library's reference handler keeps watch while it waits, so this takes no thread of its own. The program is idle
//! when the whole process hardly uses a processor. Each spell of work earns one collection.

use std::time::{Duration, Instant};

/// Between two looks.
pub(super) const PERIOD: Duration = Duration::from_secs(1);
const QUIET_FOR: Duration = Duration::from_secs(2);
/// Of one processor.
const QUIET_SHARE: f64 = 0.03;
/// Work that comes in drops adds up to a spell when it has taken this long.
const SPELL: Duration = Duration::from_millis(20);
/// A program that works in bursts loses at most one part in so many to these collections.
const SPACING: u32 = 50;

/// The clock, and the processor time that the process has used.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    at: Instant,
    used: Duration,
}

impl Reading {
    pub fn now() -> Self {
        Self { at: Instant::now(), used: os::clock::process_cpu_time() }
    }
}

pub(super) struct Watch {
    last: Reading,
    quiet_since: Instant,
    /// The earliest reading, in both respects, for the next collection.
    due: Reading,
}

impl Watch {
    pub fn new(now: Reading) -> Self {
        Self { last: now, quiet_since: now.at, due: now }
    }

    /// Whether it is time for a collection.
    pub fn look(&mut self, now: Reading) -> bool {
        let last = std::mem::replace(&mut self.last, now);
        if now.used - last.used > (now.at - last.at).mul_f64(QUIET_SHARE) {
            self.quiet_since = now.at;
        }
        now.at - self.quiet_since >= QUIET_FOR && now.at >= self.due.at && now.used >= self.due.used
    }

    /// After the collection that the last look asked for.
    pub fn collected(&mut self, now: Reading) {
        let pause = now.at - std::mem::replace(&mut self.last, now).at;
        self.due = Reading { at: now.at + pause * SPACING, used: now.used + SPELL.max(pause) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which a program is collected, given the milliseconds that it works in each and that a pause takes.
    fn collections(work: impl IntoIterator<Item = u64>, pause: u64) -> Vec<usize> {
        let mut now = Reading { at: Instant::now(), used: Duration::ZERO };
        let (mut watch, pause) = (Watch::new(now), Duration::from_millis(pause));
        let mut second = |work| {
            now = Reading { at: now.at + PERIOD, used: now.used + Duration::from_millis(work) };
            let is_due = watch.look(now);
            if is_due {
                now = Reading { at: now.at + pause, used: now.used + pause };
                watch.collected(now);
            }
            is_due
        };
        (1..).zip(work).filter_map(|(number, work)| second(work).then_some(number)).collect()
    }

    #[test]
    fn each_spell_of_work_earns_one_collection() {
        assert!(collections([500; 100], 10).is_empty());
        assert_eq!(collections([900, 900, 0, 0, 0, 0, 0, 900, 0, 0, 0, 0], 10), [4, 10]);
    }

    #[test]
    fn long_pauses_are_far_apart() {
        assert_eq!(collections([900, 0, 0, 0].into_iter().cycle().take(100), 1000), [3, 55]);
    }
}
