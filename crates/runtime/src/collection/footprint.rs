//! Keeps what a growing process no longer uses out of its resident set.
//!
//! A fault in `lib/modules` maps 64 KiB, and most of what a class loader reads there is never read again. The C library
//! likewise holds on to what a large compilation has freed. Both are released each time that the process has grown by a
//! set share, so a process of a steady size pays nothing, and any other only a few times.

use std::ops::Range;
use std::time::{Duration, Instant};

use locks::{Mutex, rank};
use mutator::Thread;

use crate::runtime;

/// The sizes of a process at which the release is worth its millisecond. They count only memory that belongs to no file.
const WORTHWHILE: Range<usize> = 24 << 20..256 << 20;
/// A release is due when the process has grown by one in so many of its bytes.
const GROWTH: usize = 8;
/// The kernel is asked for the size at most this often.
const PERIOD: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Footprint(Mutex<rank::Leaf, Schedule>);

impl Footprint {
    /// Zero before the first collection.
    pub fn largest_seen(&self) -> usize {
        self.0.lock().largest_seen
    }

    /// To be called before a collection, which may touch more memory. It also tells the heap how large the process is.
    pub fn release_if_grown(&self, thread: &mut Thread) {
        let is_due = self.0.lock().is_due(Instant::now(), os::memory::anonymous_bytes);
        mutator::heap().note_process_size(self.largest_seen());
        if is_due {
            thread.blocking(|| {
                runtime().library.image().release_pages();
                os::c_heap::trim();
            });
        }
    }
}

#[derive(Default)]
struct Schedule {
    last_look: Option<Instant>,
    /// The size at the last release, or beyond those that are worthwhile once there is to be no other.
    bytes: usize,
    largest_seen: usize,
}

impl Schedule {
    fn is_due(&mut self, now: Instant, measure: impl FnOnce() -> Option<usize>) -> bool {
        if self.bytes >= WORTHWHILE.end || self.last_look.is_some_and(|last| now < last + PERIOD) {
            return false;
        }
        self.last_look = Some(now);
        let bytes = measure().unwrap_or(WORTHWHILE.end);
        self.largest_seen = self.largest_seen.max(bytes);
        let has_grown = bytes >= WORTHWHILE.start.max(self.bytes + self.bytes / GROWTH);
        if has_grown {
            self.bytes = bytes;
        }
        has_grown && WORTHWHILE.contains(&bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_growth_makes_a_release_due() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        let mut is_due = |mebibytes: &usize| {
            now += PERIOD;
            let is_due = schedule.is_due(now, || Some(mebibytes << 20));
            assert!(!schedule.is_due(now, || unreachable!("it has just looked")));
            is_due
        };
        let sizes = [10, 32, 32, 35, 36, 20, 36, 100, 1000, 200];
        assert_eq!(sizes.into_iter().filter(&mut is_due).collect::<Vec<_>>(), [32, 36, 100]);
    }
}
