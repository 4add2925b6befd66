//! What is chosen when a heap is made.

use std::num::{NonZeroU32, NonZeroUsize};

use layout::HeaderMode;

use crate::space::REGION_BYTES;

#[derive(Clone, Copy, Debug)]
pub struct HeapConfig {
    /// `-Xmx`. Rounded up to whole regions.
    pub max_bytes: usize,
    /// `-Xms`: a size that the heap may reach without a full collection, and below which it returns no memory.
    pub initial_bytes: usize,
    /// `-Xmn`: a fixed number of bytes to allocate between collections, in place of the adaptive one.
    pub young_bytes: Option<usize>,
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
    /// The card table of a larger heap would take too much of low memory.
    pub const LARGEST_HEAP: usize = 512 << 30;

    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            initial_bytes: 0,
            young_bytes: None,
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
