//! Code aging: finds compiled methods that are no longer called, without a counter or a check in the code itself.
//!
//! A *round* starts when a marking ends, and puts the code of every method to *sleep*: its calls go to the interpreter,
//! and the first of them wakes the code. Code that is still asleep when the next round starts, and is on no stack, is
//! freed. Rounds happen only while more than an eighth of the code cache is used.

use std::time::{Duration, Instant};

use locks::{Mutex, rank};
use mutator::thread::StoppedWorld;

use crate::cache::{CompiledCode, capacity, used_bytes};
use crate::{installed, state};

/// The capacity divided by this is the growth of code that justifies a collection just to start a round.
const GROWTH_SHARE: usize = 8;
/// The least time between rounds, unless the cache is short of room.
const ROUND_INTERVAL: Duration = Duration::from_secs(60);

/// When the last round began, and the bytes of code then.
#[derive(Default)]
pub(crate) struct Rounds(Mutex<rank::Leaf, Option<(Instant, usize)>>);

fn last_round() -> Option<(Instant, usize)> {
    *state().aging.0.lock()
}

/// Whether a marking should be requested for the sake of a round. That is so when the cache is over half full
/// and has grown by a step since the last round. A nearly full cache cannot grow, so then it is once a second.
pub fn is_room_short() -> bool {
    const PAUSE_WHEN_FULL: Duration = Duration::from_secs(1);
    let (used, step) = (used_bytes(), capacity() / GROWTH_SHARE);
    let is_time = |(start, before): (Instant, usize)| {
        used >= before + step || used + step > capacity() && start.elapsed() >= PAUSE_WHEN_FULL
    };
    used > capacity() / 2 && last_round().is_none_or(is_time)
}

/// Whether the marking under way is to start a round.
pub(crate) fn is_due() -> bool {
    let is_overdue = || last_round().is_none_or(|(start, _)| start.elapsed() >= ROUND_INTERVAL);
    is_room_short() || used_bytes() > capacity() / GROWTH_SHARE && is_overdue()
}

pub(crate) fn begin_round(world: &StoppedWorld) {
    CompiledCode::all(world.thread()).iter().for_each(|code| installed::put_to_sleep(code.method()));
    let round = (Instant::now(), used_bytes());
    *state().aging.0.lock() = Some(round);
}
