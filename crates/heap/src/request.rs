//! What the runtime asks of a collection, and what it is told afterwards.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Young,
    Full,
}

/// What a young pause has done for a concurrent cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleStep {
    Start,
    /// It has tried to finish marking, and found too much left.
    Attempt,
    /// It has finished marking, processed references and unloaded classes.
    Finish,
    /// It has evacuated old regions.
    Mixed,
}

/// What the thread that works beside the program should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    /// Let the world stop, and go on.
    Yield,
    /// Make a young collection at this time, unless another comes first.
    PauseAt(Instant),
    /// Wait for an [`Outcome`] that has work.
    Rest,
}

/// The least that a collection must do. The heap does more when it needs to.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub kind: CollectionKind,
    /// Starts a concurrent cycle, or hurries the one that is running.
    pub wants_cycle: bool,
    pub clear_soft: bool,
    /// The size of the allocation that failed, or zero.
    pub bytes_wanted: usize,
    /// Gives back all free memory afterwards, or after the cycle, and not just what will not be needed soon.
    pub shrink: bool,
}

impl Request {
    /// `System.gc()`.
    pub const FULL: Self = Self { kind: CollectionKind::Full, ..Self::YOUNG };
    pub const YOUNG: Self = Self::for_allocation(0);
    pub const CYCLE: Self = Self { wants_cycle: true, ..Self::YOUNG };
    /// For a program that has gone idle.
    pub const SHRINK: Self = Self { shrink: true, ..Self::FULL };

    pub const fn for_allocation(bytes_wanted: usize) -> Self {
        Self { kind: CollectionKind::Young, wants_cycle: false, clear_soft: false, bytes_wanted, shrink: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// `Full` if any of the collections that ran was.
    pub kind: CollectionKind,
    pub step: Option<CycleStep>,
    /// Whether [`Heap::work_concurrently`](crate::Heap::work_concurrently) should be called.
    pub has_concurrent_work: bool,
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

impl Outcome {
    /// Whether the pause has found out what is dead in the old generation. Only such a pause unloads classes.
    pub fn has_marked_all(&self) -> bool {
        self.kind == CollectionKind::Full || self.step == Some(CycleStep::Finish)
    }
}

/// How many concurrent cycles have got how far. A full collection ends the one that is running.
#[derive(Clone, Copy, Debug, Default)]
pub struct CycleCounts {
    pub started: u64,
    pub marked: u64,
    pub ended: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CollectionTotals {
    pub count: u64,
    pub time: Duration,
}
