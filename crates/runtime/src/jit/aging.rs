//! Finds cold code, at no cost to code that runs.
//!
//! A *round* starts in a full collection, by putting the code of every method to sleep. A call wakes it. What still sleeps
//! when the next round starts, and is on no stack, is freed. Rounds happen only while there is much code.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compiled_code::{CompiledCode, capacity, used_bytes};
use super::tiering;
use crate::{Thread, memory};

/// A round is worth a collection of its own once code has grown by this share of the capacity.
const GROWTH_SHARE: usize = 8;
/// How long code may go unused, unless room is short.
const PATIENCE: Duration = Duration::from_secs(60);

/// When the last round began, and the bytes of code then.
static LAST_ROUND: Mutex<Option<(Instant, usize)>> = Mutex::new(None);

/// Past half of the capacity, rounds come with growth. At the very end there is no growth left to wait for.
fn is_room_short() -> bool {
    const PAUSE_WHEN_FULL: Duration = Duration::from_secs(1);
    let (used, step) = (used_bytes(), capacity() / GROWTH_SHARE);
    let is_time = |(start, before): (Instant, usize)| {
        used >= before + step || used + step > capacity() && start.elapsed() >= PAUSE_WHEN_FULL
    };
    used > capacity() / 2 && LAST_ROUND.lock().is_none_or(is_time)
}

/// Whether the full collection under way is to start a round.
pub(super) fn is_due() -> bool {
    let is_overdue = || LAST_ROUND.lock().is_none_or(|(start, _)| start.elapsed() >= PATIENCE);
    is_room_short() || used_bytes() > capacity() / GROWTH_SHARE && is_overdue()
}

/// The world is stopped.
pub(super) fn begin_round() {
    CompiledCode::all().iter().for_each(|code| tiering::put_to_sleep(code.method));
    *LAST_ROUND.lock() = Some((Instant::now(), used_bytes()));
}

/// Between compilations. The thread is safe.
pub(super) fn make_room(thread: &Thread) {
    if is_room_short() {
        thread.reenter(|| memory::collect_for_metadata(thread));
    }
}
