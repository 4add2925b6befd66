//! The size of a region, the unit in which the heap is reserved, sized and collected, and of a large object's pages.

use vmdata::barrier::REGION_SHIFT;

pub const REGION_BYTES: usize = 1 << REGION_SHIFT;
/// The unit in which large objects share regions. It need not be the kernel's.
pub const PAGE_BYTES: usize = 4 << 10;
/// A larger object is *large*. No small one crosses the end of a region, so at most a seventh of one is left over.
pub const LARGEST_SMALL_OBJECT: usize = REGION_BYTES / 7 / PAGE_BYTES * PAGE_BYTES;

/// A larger array is *long*. It has clean cards even while it is young, so that a young collection need not scan all of it.
/// One with references becomes old in the first that it survives.
pub const LARGEST_SHORT_ARRAY: usize = REGION_BYTES / 2;

/// The bytes that an object keeps others from using.
pub fn footprint(bytes: usize) -> usize {
    if bytes > LARGEST_SMALL_OBJECT { bytes.next_multiple_of(PAGE_BYTES) } else { bytes }
}

pub fn regions_for(bytes: usize) -> usize {
    bytes.div_ceil(REGION_BYTES)
}
