//! Regions, allocation, barriers and collection.

mod object;

pub use object::{HeapSlot, RawObject};
