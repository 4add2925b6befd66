//! A bitmap with a bit for each address at which an object may start.
//!
//! One such says where the old objects are, and so finds those on a dirty card. As nothing walks a region from object to
//! object, gaps need no fillers. A second holds the marks of a concurrent cycle, and then takes the first one's place.
//!
//! Only one thread at a time changes a block, but for [`Bitmap::add_bits`].

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use layout::OBJECT_ALIGNMENT;

use crate::RawObject;
use crate::cpu::prefetch;
use crate::memory::{self, Table};

/// The bytes that one word of the bitmap covers.
pub const BLOCK_BYTES: usize = u64::BITS as usize * OBJECT_ALIGNMENT;

/// The bit of `address` in the word of its block.
#[inline(always)]
pub fn bit_of(address: usize) -> u64 {
    1 << (address % BLOCK_BYTES / OBJECT_ALIGNMENT)
}

pub struct Bitmap {
    heap_start: usize,
    words: Table<AtomicU64>,
}

impl Bitmap {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        Ok(Self { heap_start: heap.start, words: Table::new(heap.len() / BLOCK_BYTES)? })
    }

    #[inline(always)]
    pub fn contains(&self, object: RawObject) -> bool {
        self.word(object.0).load(Relaxed) & bit_of(object.0) != 0
    }

    #[inline(always)]
    pub fn insert(&self, object: RawObject) {
        self.set_bits(object.0, self.bits(object.0) | bit_of(object.0));
    }

    pub fn remove(&self, object: RawObject) {
        self.set_bits(object.0, self.bits(object.0) & !bit_of(object.0));
    }

    /// Removes the objects that start in `range`, which is made of whole blocks.
    pub fn clear(&self, range: Range<usize>) {
        range.step_by(BLOCK_BYTES).for_each(|block| self.set_bits(block, 0));
    }

    #[inline(always)]
    pub fn prefetch(&self, object: RawObject) {
        prefetch(std::ptr::from_ref(self.word(object.0)).addr());
    }

    /// The objects that start in the block at `block`.
    #[inline]
    pub fn in_block(&self, block: usize) -> impl Iterator<Item = RawObject> + use<> {
        let mut bits = self.word(block).load(Relaxed);
        std::iter::from_fn(move || {
            let object = RawObject(block + bits.trailing_zeros() as usize * OBJECT_ALIGNMENT);
            bits &= bits.checked_sub(1)?;
            Some(object)
        })
    }

    /// The objects that start in `range`.
    pub fn in_range(&self, range: Range<usize>) -> impl Iterator<Item = RawObject> {
        let blocks = (range.start & !(BLOCK_BYTES - 1)..range.end).step_by(BLOCK_BYTES);
        blocks.flat_map(|block| self.in_block(block)).filter(move |object| range.contains(&object.0))
    }

    /// How many objects start in `range`, which is made of whole blocks.
    pub fn count(&self, range: Range<usize>) -> usize {
        range.step_by(BLOCK_BYTES).map(|block| self.bits(block).count_ones() as usize).sum()
    }

    /// The last object that starts in `range`, which is made of whole blocks.
    pub fn last_in(&self, range: Range<usize>) -> Option<RawObject> {
        range.step_by(BLOCK_BYTES).rev().find_map(|block| {
            let bit = self.word(block).load(Relaxed).checked_ilog2()?;
            Some(RawObject(block + bit as usize * OBJECT_ALIGNMENT))
        })
    }

    #[inline(always)]
    pub fn bits(&self, block: usize) -> u64 {
        self.word(block).load(Relaxed)
    }

    #[inline(always)]
    pub fn set_bits(&self, block: usize, bits: u64) {
        self.word(block).store(bits, Relaxed);
    }

    /// Answers the bits that were set before.
    #[inline]
    pub fn add_bits(&self, block: usize, bits: u64) -> u64 {
        self.word(block).fetch_or(bits, Relaxed)
    }

    /// As [`Self::clear`], and gives back the memory.
    pub fn discard(&self, addresses: Range<usize>) {
        let index = |address| (address - self.heap_start) / BLOCK_BYTES;
        memory::discard_entries(&self.words[index(addresses.start)..index(addresses.end)]);
    }

    #[inline(always)]
    fn word(&self, address: usize) -> &AtomicU64 {
        &self.words[(address - self.heap_start) / BLOCK_BYTES]
    }
}
