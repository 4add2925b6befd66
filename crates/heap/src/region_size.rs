//! The size of a region, the unit in which the heap is reserved, sized and collected.

use vmdata::barrier::REGION_SHIFT;

pub const REGION_BYTES: usize = 1 << REGION_SHIFT;
/// An object larger than this gets regions of its own. No other object crosses the end of a region.
pub const LARGEST_SMALL_OBJECT: usize = REGION_BYTES / 2;

/// The bytes that an object keeps others from using.
pub fn footprint(bytes: usize) -> usize {
    if bytes > LARGEST_SMALL_OBJECT { bytes.next_multiple_of(REGION_BYTES) } else { bytes }
}

pub fn regions_for(bytes: usize) -> usize {
    bytes.div_ceil(REGION_BYTES)
}
