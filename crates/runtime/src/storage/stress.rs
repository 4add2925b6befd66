//! `-XX:+StressFlatStorage`: conversions at arbitrary moments.
//!
//! They come whenever a count of events is a square: often at first, and then rarely enough for loops to finish.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mutator::Thread;

use super::pressure;
use crate::{config, runtime};

/// Only every so many events count, since each conversion walks the heap.
const EVENTS_PER_COUNT: u64 = 16;

#[derive(Default)]
pub(super) struct Events(AtomicU64);

/// Called where the runtime accesses flat storage or refills a TLAB. Now and then it converts a third of all objects.
#[inline]
pub(crate) fn shake(thread: &mut Thread) {
    if config().stresses_storage && thread.urgency.get().is_none() {
        let events = runtime().storage.stress.0.fetch_add(1, Relaxed);
        let (count, mut turn) = (events / EVENTS_PER_COUNT, events);
        if events.is_multiple_of(EVENTS_PER_COUNT) && count.isqrt().pow(2) == count {
            pressure::convert_some(&thread.stop_the_world(), |_| {
                turn += 1;
                turn.is_multiple_of(3)
            });
        }
    }
}
