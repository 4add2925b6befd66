//! Lock striping: a table split among several locks, so that threads on many processors seldom want the same one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::held::Held;
use crate::rank::Rank;
use crate::{Guard, Mutex};

const SHARDS: usize = 64;

/// The index of a key's shard. Fibonacci hashing spreads keys that differ in few bits.
pub fn shard_of(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SHARDS.ilog2())) as usize
}

/// Each lock has its cache lines to itself. Some processors fetch those in pairs.
#[repr(align(128))]
struct Padded<L>(L);

/// The locks have one rank, so a thread holds one of them or all.
pub struct Sharded<R, T>(Box<[Padded<Mutex<R, T>>]>);

impl<R: Rank, T: Default> Default for Sharded<R, T> {
    fn default() -> Self {
        Self((0..SHARDS).map(|_| Padded(Mutex::default())).collect())
    }
}

impl<R: Rank, T> Sharded<R, T> {
    pub fn of(&self, key: u64) -> &Mutex<R, T> {
        &self.0[shard_of(key)].0
    }

    /// The calling thread's shard, for what may be kept in any.
    pub fn local(&self) -> &Mutex<R, T> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static INDEX: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        &self.0[INDEX.with(|&index| index)].0
    }

    #[track_caller]
    pub fn lock_all(&self) -> Guard<Vec<parking_lot::MutexGuard<'_, T>>> {
        let held = Held::in_order::<R>();
        Guard(self.iter().map(|mutex| mutex.0.lock()).collect(), held)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mutex<R, T>> {
        self.0.iter().map(|shard| &shard.0)
    }
}
