//! What the runtime asks of a collection, and what it is told afterwards.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Young,
    Full,
}

/// The least that a collection must do. The heap does more when it needs to.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub kind: CollectionKind,
    pub clear_soft: bool,
    /// The size of the allocation that failed, or zero.
    pub bytes_wanted: usize,
    /// Gives back all free memory afterwards, not just what the next cycle will not need.
    pub shrink: bool,
}

impl Request {
    /// `System.gc()`.
    pub const FULL: Self = Self { kind: CollectionKind::Full, clear_soft: false, bytes_wanted: 0, shrink: false };
    /// For a program that has gone idle.
    pub const SHRINK: Self = Self { shrink: true, ..Self::FULL };

    pub const fn for_allocation(bytes_wanted: usize) -> Self {
        Self { kind: CollectionKind::Young, clear_soft: false, bytes_wanted, shrink: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// `Full` if any of the collections that ran was.
    pub kind: CollectionKind,
    /// Either the wanted bytes do not fit even after compacting everything and clearing soft references, or the GC
    /// overhead limit is exceeded.
    pub out_of_memory: bool,
    /// The new value of `SoftReference.clock`.
    pub soft_clock: i64,
    pub used_before: usize,
    pub used_after: usize,
    pub pause: Duration,
    /// The most threads that worked at once.
    pub workers: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CollectionTotals {
    pub count: u64,
    pub time: Duration,
}
