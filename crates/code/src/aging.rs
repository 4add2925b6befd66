//! Finds cold code, at no cost to code that runs.
//!
//! A *round* starts in a full collection, by putting the code of every method to sleep. A call wakes it. What still sleeps
//! when the next round starts, and is on no stack, is freed. Rounds happen only while there is much code.

use std::time::{Duration, Instant};

use locks::{Mutex, rank};
use mutator::thread::StoppedWorld;

use crate::cache::{CompiledCode, capacity, used_bytes};
use crate::{installed, state};

/// A round is worth a collection of its own once code has grown by this share of the capacity.
const GROWTH_SHARE: usize = 8;
/// How long code may go unused, unless room is short.
const PATIENCE: Duration = Duration::from_secs(60);

/// When the last round began, and the bytes of code then.
#[derive(Default)]
pub(crate) struct Rounds(Mutex<rank::Leaf, Option<(Instant, usize)>>);

fn last_round() -> Option<(Instant, usize)> {
    *state().aging.0.lock()
}

/// Past half of the capacity, rounds come with growth. At the very end there is no growth left to wait for.
pub fn is_room_short() -> bool {
    const PAUSE_WHEN_FULL: Duration = Duration::from_secs(1);
    let (used, step) = (used_bytes(), capacity() / GROWTH_SHARE);
    let is_time = |(start, before): (Instant, usize)| {
        used >= before + step || used + step > capacity() && start.elapsed() >= PAUSE_WHEN_FULL
    };
    used > capacity() / 2 && last_round().is_none_or(is_time)
}

/// Whether the full collection under way is to start a round.
pub(crate) fn is_due() -> bool {
    let is_overdue = || last_round().is_none_or(|(start, _)| start.elapsed() >= PATIENCE);
    is_room_short() || used_bytes() > capacity() / GROWTH_SHARE && is_overdue()
}

pub(crate) fn begin_round(world: &StoppedWorld) {
    CompiledCode::all(world.thread()).iter().for_each(|code| installed::put_to_sleep(code.method()));
    let round = (Instant::now(), used_bytes());
    *state().aging.0.lock() = Some(round);
}
