//! The memory pools and their managers, as management beans show them.
//!
//! The names are those of HotSpot's serial collector, which monitoring tools know, and which has the same generations.

use heap::{CollectionKind, Generations, Occupancy};
use mutator::heap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Eden,
    Survivor,
    Tenured,
    Metaspace,
    CodeCache,
}

/// A `MemoryUsage`, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub initial: usize,
    pub used: usize,
    pub committed: usize,
    /// The young pools have no limit of their own.
    pub most: Option<usize>,
}

/// The usage of each pool, in the order of [`Pool::ALL`].
pub type Usages = [Usage; Pool::ALL.len()];

impl Pool {
    pub const ALL: [Self; 5] = [Self::Eden, Self::Survivor, Self::Tenured, Self::Metaspace, Self::CodeCache];

    pub fn name(self) -> &'static str {
        ["Eden Space", "Survivor Space", "Tenured Gen", "Metaspace", "CodeCache"][self as usize]
    }

    pub fn is_heap(self) -> bool {
        Manager::Full.pools().contains(&self)
    }

    /// The young pools fill up between any two collections, so a threshold would tell nothing.
    pub fn has_usage_threshold(self) -> bool {
        !Manager::Young.pools().contains(&self)
    }

    pub fn usage(self) -> Usage {
        let outside_heap = |(used, most): (usize, usize)| {
            let used = used.min(most);
            Usage { initial: 0, used, committed: used, most: Some(most) }
        };
        match self {
            Self::Metaspace => outside_heap(metadata::usage()),
            Self::CodeCache => outside_heap((code::used_bytes(), code::capacity())),
            _ => of_generations()[self as usize],
        }
    }
}

fn of_generations() -> [Usage; 3] {
    let (Generations { eden, survivors, old }, whole) = (heap().generations(), heap().statistics());
    let usage = |Occupancy { used, committed }, initial, most| Usage { initial, used, committed, most };
    [
        usage(eden, whole.initial_eden_bytes, None),
        usage(survivors, 0, None),
        usage(old, whole.initial_bytes - whole.initial_eden_bytes, Some(whole.max_bytes)),
    ]
}

impl Usage {
    pub fn of_pools() -> Usages {
        let [eden, survivor, tenured] = of_generations();
        [eden, survivor, tenured, Pool::Metaspace.usage(), Pool::CodeCache.usage()]
    }

    pub fn of_heap() -> Self {
        let heap = heap().statistics();
        let (used, committed) = (heap.used_bytes, heap.committed_bytes.max(heap.used_bytes));
        Self { initial: heap.initial_bytes, used, committed, most: Some(heap.max_bytes) }
    }

    pub fn outside_heap() -> Self {
        let (classes, code) = (Pool::Metaspace.usage(), Pool::CodeCache.usage());
        Self {
            initial: classes.initial + code.initial,
            used: classes.used + code.used,
            committed: classes.committed + code.committed,
            most: classes.most.zip(code.most).map(|(classes, code)| classes + code),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Young,
    Full,
    Metaspace,
    CodeCache,
}

impl Manager {
    pub const ALL: [Self; 4] = [Self::Young, Self::Full, Self::Metaspace, Self::CodeCache];

    pub fn of(kind: CollectionKind) -> Self {
        if kind == CollectionKind::Young { Self::Young } else { Self::Full }
    }

    /// The library lists collectors by the hashes of their names, and programs assume that the last does full
    /// collections. These names give that order.
    pub fn name(self) -> &'static str {
        ["Copy", "MarkSweepCompact", "Metaspace Manager", "CodeCacheManager"][self as usize]
    }

    pub fn is_collector(self) -> bool {
        matches!(self, Self::Young | Self::Full)
    }

    pub fn pools(self) -> &'static [Pool] {
        match self {
            Self::Young => &[Pool::Eden, Pool::Survivor],
            Self::Full => &[Pool::Eden, Pool::Survivor, Pool::Tenured],
            Self::Metaspace => &[Pool::Metaspace],
            Self::CodeCache => &[Pool::CodeCache],
        }
    }
}
