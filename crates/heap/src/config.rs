//! What is chosen when a heap is made.

use std::num::{NonZeroU32, NonZeroUsize};

use layout::HeaderMode;

use crate::memory;
use crate::region_size::{REGION_BYTES, regions_for};

#[derive(Clone, Copy, Debug)]
pub struct HeapConfig {
    /// `-Xmx`. Rounded up to whole regions.
    pub max_bytes: usize,
    /// `-Xms`: a size that the heap may reach without a full collection, and below which it returns no memory.
    pub initial_bytes: usize,
    /// `-Xmn`: a fixed number of bytes to allocate between collections, in place of the adaptive one.
    pub young_bytes: Option<usize>,
    /// `-XX:+AlwaysPreTouch`: the initial bytes get their memory at the start.
    pub pre_touch: bool,
    /// `-XX:SoftRefLRUPolicyMSPerMB`: how long a soft reference may go unused, for each mebibyte that is free.
    pub soft_millis_per_mebibyte: usize,
    /// `-XX:+UseGCOverheadLimit`: whether the heap counts as exhausted once both of the next two limits are passed.
    pub overhead_limit: bool,
    /// `-XX:GCTimeLimit`: the percentage of the time that pauses may take.
    pub time_limit: u32,
    /// `-XX:GCHeapFreeLimit`: the percentage of the heap that full collections should leave free.
    pub free_limit: u32,
    pub header: HeaderMode,
    /// Asks for 64-bit references even where 32 bits would do.
    pub wide_references: bool,
    /// Where the search for address space starts, if that is above 2 GiB.
    pub lowest_address: usize,
    /// The most threads that work in a pause. By default, as many as the process has processors.
    pub workers: Option<NonZeroUsize>,
    /// Shares even the least work among them, to make races common.
    pub eager_workers: bool,
    /// Checks the whole heap after each collection, and panics at the first fault.
    pub verify: bool,
    /// The same before each.
    pub verify_before: bool,
    /// Asks for a collection after this many refills of allocation buffers, which are then kept small.
    pub stress_interval: Option<NonZeroU32>,
}

impl HeapConfig {
    pub const SMALLEST_HEAP: usize = 4 * REGION_BYTES;
    /// The summary of its cards takes 32 MiB of low memory.
    pub const LARGEST_HEAP: usize = 16 << 40;

    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            initial_bytes: 0,
            young_bytes: None,
            pre_touch: false,
            soft_millis_per_mebibyte: 1000,
            overhead_limit: true,
            time_limit: 98,
            free_limit: 2,
            header: HeaderMode::Compact,
            wide_references: false,
            lowest_address: 0,
            workers: None,
            eager_workers: false,
            verify: false,
            verify_before: false,
            stress_interval: None,
        }
    }

    /// Lowers a maximum that the user has not chosen to one that can be reserved, with room left for the rest of the process.
    pub fn cap_to_address_space(max_bytes: usize) -> usize {
        /// For code, metadata, libraries and the JDK's image. What is left is halved between the heap, and stacks and `malloc`.
        const FIXED_BYTES: usize = 512 << 20;
        let share = |limit: usize| (limit.saturating_sub(FIXED_BYTES) / 2).max(limit / 16);
        let mut bytes =
            max_bytes.min(os::limits::address_space_limit().map_or(usize::MAX, share)).min(Self::LARGEST_HEAP);
        // The kernel may have few address bits, or refuse to overcommit.
        while bytes / 2 >= Self::SMALLEST_HEAP && !memory::can_map(bytes + bytes / 2) {
            bytes /= 2;
        }
        bytes
    }

    /// The regions for ordinary allocation. One more, the *reserve*, follows them. A large heap gives up one of its own
    /// for that, so that a round maximum does not pass the end of a reference encoding.
    pub(crate) fn regions(&self) -> usize {
        const LARGE_HEAP: usize = 256 << 20;
        regions_for(self.max_bytes) - usize::from(self.max_bytes > LARGE_HEAP)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HeapError {
    #[error("Too small maximum heap")]
    TooSmall,
    #[error("Too large maximum heap")]
    TooLarge,
    #[error("Could not reserve enough space for object heap: {0}")]
    Reservation(#[from] std::io::Error),
}
