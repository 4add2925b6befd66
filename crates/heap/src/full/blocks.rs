//! The mark bitmap and the offset table of a full collection, interleaved with two words for each block.
//!
//! A block's entry describes the live objects that start in it. The first word has a bit for each of their words inside
//! the block, so marking an object takes one atomic operation. The second holds the bytes by which the last object
//! overhangs the block, until planning replaces that by the new address of the first object. The table is all zeros
//! between collections.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use layout::OBJECT_ALIGNMENT;

use crate::RawObject;
use crate::bitmap::{BLOCK_BYTES, bit_of};
use crate::cpu::prefetch;
use crate::memory::Table;
use crate::space::Space;

/// From this many bytes of objects on, the table gets huge pages: its page faults and TLB misses then cost more than
/// the unused end of a huge page.
const HUGE_PAGES_FROM: usize = 256 << 20;

pub struct BlockTable {
    heap_start: usize,
    blocks: Table<[AtomicU64; 2]>,
}

/// The bits of an object's words inside its block.
#[inline(always)]
pub fn words_of(object: RawObject, size: usize) -> u64 {
    let length = size.min(BLOCK_BYTES) / OBJECT_ALIGNMENT;
    (u64::MAX >> (u64::BITS as usize - length)).wrapping_mul(bit_of(object.0))
}

pub fn blocks_of(space: &Space, region: usize) -> impl Iterator<Item = usize> + use<> {
    space.bounds(region).step_by(BLOCK_BYTES)
}

impl BlockTable {
    pub fn new(space: &Space) -> io::Result<Self> {
        let heap = space.memory.range();
        Ok(Self { heap_start: heap.start, blocks: Table::new(heap.len() / BLOCK_BYTES)? })
    }

    pub fn prepare(&self, used_bytes: usize) {
        self.blocks.use_huge_pages(used_bytes >= HUGE_PAGES_FROM);
    }

    pub fn reset(&mut self) {
        self.blocks.reset();
    }

    #[inline(always)]
    pub fn prefetch(&self, object: RawObject) {
        prefetch(std::ptr::from_ref(self.entry(object.0)).addr());
    }

    #[inline(always)]
    pub fn is_marked(&self, object: RawObject) -> bool {
        self.live_words(object.0) & bit_of(object.0) != 0
    }

    /// Marks an object that was seen unmarked, and says whether this call was the one to do it.
    #[inline(always)]
    pub fn mark<const SHARED: bool>(&self, object: RawObject, size: usize) -> bool {
        let ([words, overhang], covered) = (self.entry(object.0), words_of(object, size));
        if !SHARED {
            words.store(words.load(Relaxed) | covered, Relaxed);
        } else if words.fetch_or(covered, Relaxed) & covered != 0 {
            return false;
        }
        let end = object.0 % BLOCK_BYTES + size;
        if end > BLOCK_BYTES {
            overhang.store((end - BLOCK_BYTES) as u64, Relaxed);
        }
        true
    }

    #[inline(always)]
    pub fn live_words(&self, block: usize) -> u64 {
        self.entry(block)[0].load(Relaxed)
    }

    /// Only until the block has a destination.
    #[inline]
    pub fn live_bytes(&self, block: usize) -> usize {
        self.live_words(block).count_ones() as usize * OBJECT_ALIGNMENT + self.entry(block)[1].load(Relaxed) as usize
    }

    #[inline]
    pub fn set_destination(&self, block: usize, address: usize) {
        self.entry(block)[1].store(address as u64, Relaxed);
    }

    #[inline(always)]
    pub fn destination(&self, object: RawObject) -> RawObject {
        let [words, first] = self.entry(object.0);
        let words_before = (words.load(Relaxed) & (bit_of(object.0) - 1)).count_ones() as usize;
        RawObject(first.load(Relaxed) as usize + words_before * OBJECT_ALIGNMENT)
    }

    #[inline(always)]
    fn entry(&self, address: usize) -> &[AtomicU64; 2] {
        &self.blocks[(address - self.heap_start) / BLOCK_BYTES]
    }
}
