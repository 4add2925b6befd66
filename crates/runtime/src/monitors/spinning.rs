//! Adaptive spinning: how long a contender waits for a lock before it queues.
//!
//! Objects of one class tend to be held for equally long, so the spin limit is learned for each class. A spin that gets
//! the lock may raise it, and one that fails halves it. Threads race on the record, which is only a hint.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use metadata::Class;

/// Exponential back-off: a contender tries the lock once in each round, and pauses twice as long as in
/// the round before.
const LEAST_ROUNDS: u8 = 4;
const FIRST_ROUNDS: u8 = 9;
const MOST_ROUNDS: u8 = 10;
/// After this many failed spins in a row, one tries [`MOST_ROUNDS`], so that a low limit can recover.
const RETRY_AFTER: u8 = 64;

/// The learned spin limit, on a cache line of its own.
#[repr(align(64))]
pub(super) struct SpinLimit {
    rounds: AtomicU8,
    failures: AtomicU8,
}

impl SpinLimit {
    const fn new() -> Self {
        Self { rounds: AtomicU8::new(FIRST_ROUNDS), failures: AtomicU8::new(0) }
    }

    /// Says whether `take` has succeeded.
    pub fn spin(&self, mut take: impl FnMut() -> bool) -> bool {
        if take() {
            return true;
        }
        let (rounds, failures) = (self.rounds.load(Relaxed), self.failures.load(Relaxed));
        let allowed = if failures >= RETRY_AFTER { MOST_ROUNDS } else { rounds };
        let taken = (0..allowed).find(|round| {
            (0..1_u32 << round).for_each(|_| std::hint::spin_loop());
            take()
        });
        let learned = match taken {
            Some(round) => ((round + 3).clamp(rounds, MOST_ROUNDS), 0),
            None => ((rounds - 1).max(LEAST_ROUNDS), failures % RETRY_AFTER + 1),
        };
        if learned != (rounds, failures) {
            self.rounds.store(learned.0, Relaxed);
            self.failures.store(learned.1, Relaxed);
        }
        taken.is_some()
    }
}

pub(super) struct SpinLimits([SpinLimit; 61]);

impl Default for SpinLimits {
    fn default() -> Self {
        Self([const { SpinLimit::new() }; _])
    }
}

impl SpinLimits {
    /// Classes that collide in the table share a limit.
    pub fn of(&self, class: &Class) -> &SpinLimit {
        &self.0[class.address().get() % self.0.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a lock that comes free at this look is taken, and how many looks there are.
    fn contend(patience: &SpinLimit, free_at: u8) -> (bool, u8) {
        let mut looks = 0;
        let is_taken = patience.spin(|| {
            looks += 1;
            looks == free_at
        });
        (is_taken, looks)
    }

    #[test]
    fn waits_shrink_while_they_fail_and_grow_again_when_they_would_not() {
        let patience = SpinLimit::new();
        assert_eq!(contend(&patience, u8::MAX), (false, FIRST_ROUNDS + 1));
        (0..MOST_ROUNDS).for_each(|_| _ = contend(&patience, u8::MAX));
        assert_eq!(contend(&patience, u8::MAX), (false, LEAST_ROUNDS + 1));
        assert!((0..RETRY_AFTER).any(|_| contend(&patience, FIRST_ROUNDS).0));
        assert!((0..RETRY_AFTER).all(|_| contend(&patience, FIRST_ROUNDS).0));
    }
}
