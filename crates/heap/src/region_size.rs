//! The size of a region, the unit in which the heap is reserved, sized and collected.

use vmdata::barrier::REGION_SHIFT;

pub const REGION_BYTES: usize = 1 << REGION_SHIFT;
/// An object larger than this gets regions of its own. No other object crosses the end of a region.
pub const LARGEST_SMALL_OBJECT: usize = REGION_BYTES / 2;

pub fn regions_for(bytes: usize) -> usize {
    bytes.div_ceil(REGION_BYTES)
}
