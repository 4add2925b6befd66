//! The free end of the eden region that is being handed out. Threads take from it with a compare-and-swap, and need the
//! heap's lock only to open the next region.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::region_size::REGION_BYTES;

/// Set in the top if the rest of the region is all zeros. Addresses are aligned.
const ZEROED: usize = 1;

/// Bytes of eden that one thread has to itself.
pub struct Piece {
    pub range: Range<usize>,
    pub is_zeroed: bool,
}

/// The lowest free address. A region is opened with its first piece taken, so a multiple of its size means that nothing is
/// left. Opening is a release and taking an acquire, so a taker sees the region's kind and cards.
#[derive(Default)]
#[repr(align(128))]
pub struct EdenTop(AtomicUsize);

fn rest(top: usize) -> Range<usize> {
    top & !ZEROED..(top & !ZEROED).next_multiple_of(REGION_BYTES)
}

impl EdenTop {
    /// Takes between `least` and `most` bytes.
    pub fn take(&self, least: usize, most: usize) -> Option<Piece> {
        let advanced = |top: usize| (rest(top).len() >= least).then(|| top + rest(top).len().min(most));
        let top = self.0.fetch_update(AcqRel, Acquire, advanced).ok()?;
        let Range { start, end } = rest(top);
        Some(Piece { range: start..end.min(start + most), is_zeroed: top & ZEROED != 0 })
    }

    /// Goes on in a fresh region, and takes its first `bytes`. Also answers what was left of the last one.
    pub fn open(&self, region: Range<usize>, is_zeroed: bool, bytes: usize) -> (Piece, Range<usize>) {
        let range = region.start..region.start + bytes;
        let left = rest(self.0.swap(range.end | if is_zeroed { ZEROED } else { 0 }, AcqRel));
        (Piece { range, is_zeroed }, left)
    }

    /// Answers what was left.
    pub fn close(&self) -> Range<usize> {
        rest(self.0.swap(0, AcqRel))
    }

    pub fn bytes_left(&self) -> usize {
        rest(self.0.load(Acquire)).len()
    }
}
