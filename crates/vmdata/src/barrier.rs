//! The write barrier, as generated code sees it: a conditional card mark, with a summary byte for each region.
//!
//! After storing a reference at `slot`, a thread reads the byte at `cards + (slot >> CARD_SHIFT)`. If that is not
//! [`DIRTY`] it stores `DIRTY` there and at `summary + (slot >> REGION_SHIFT)`. A dirty card in an old region implies a
//! dirty summary byte at every safepoint, and the cards of young regions are always dirty.
//!
//! A concurrent cycle learns of stores from the same cards, so the barrier must not be left out for an old target.

pub const CARD_SHIFT: u32 = 9;
pub const REGION_SHIFT: u32 = 19;

/// Zero, so that fresh pages of the tables are clean.
pub const CLEAN: u8 = 0;
pub const DIRTY: u8 = 1;

/// Where the two tables would start if the heap started at address zero. Both fit a signed 32-bit displacement:
/// a heap whose cards are too many for low memory lies so high that their numbers are addresses above it.
#[derive(Clone, Copy, Debug)]
pub struct BarrierState {
    pub cards: i32,
    pub summary: i32,
}
