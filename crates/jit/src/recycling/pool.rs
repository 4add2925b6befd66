//! The start pool: the VM's first allocations are cut from memory that a huge page backs already.
//!
//! `malloc` would take a fault for each of their pages, which is a twentieth of a short run. Small blocks come from
//! chunks that each thread takes. A freed block joins the thread's chunk, or replaces a smaller one, or else is lost.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// About what the shortest programs allocate.
const START_POOL_BYTES: usize = 1152 << 10;
const CHUNK_BYTES: usize = 16 << 10;
const ALIGNMENT: usize = 16;

/// The start of a pool that has not been opened. No block lies there.
const CLOSED: usize = usize::MAX - START_POOL_BYTES;

/// It is used up from its end.
struct Pool {
    start: AtomicUsize,
    bytes_left: AtomicUsize,
}

static POOL: Pool = Pool { start: AtomicUsize::new(CLOSED), bytes_left: AtomicUsize::new(0) };

thread_local! {
    /// The start and the end of what is left of the thread's chunk.
    static CHUNK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// # Panics
/// If the memory is not aligned for any block, or a pool has been opened before.
pub fn open_start_pool(memory: &'static mut [u8; START_POOL_BYTES]) {
    let start = memory.as_mut_ptr().expose_provenance();
    assert!(start.is_multiple_of(ALIGNMENT) && POOL.start.load(Relaxed) == CLOSED);
    POOL.start.store(start, Relaxed);
    POOL.bytes_left.store(START_POOL_BYTES, Release);
}

impl Pool {
    #[inline]
    fn has(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start.load(Relaxed)) < START_POOL_BYTES
    }

    fn cut(&self, bytes: usize) -> Option<usize> {
        let left = self.bytes_left.fetch_update(Acquire, Relaxed, |left| left.checked_sub(bytes)).ok()?;
        Some(self.start.load(Relaxed) + left - bytes)
    }

    #[inline]
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let (start, end) = CHUNK.get();
        let may_have_room = layout.size() <= end - start || self.bytes_left.load(Relaxed) >= CHUNK_BYTES;
        (may_have_room && layout.align() <= ALIGNMENT).then(|| self.take_slowly(layout))?
    }

    fn take_slowly(&self, layout: Layout) -> Option<*mut u8> {
        let (bytes, (mut start, mut end)) = (layout.size().next_multiple_of(ALIGNMENT), CHUNK.get());
        if bytes > end - start {
            if bytes > CHUNK_BYTES / 4 {
                return self.cut(bytes).map(with_exposed_provenance_mut);
            }
            start = self.cut(CHUNK_BYTES)?;
            end = start + CHUNK_BYTES;
        }
        CHUNK.set((start + bytes, end));
        Some(with_exposed_provenance_mut(start))
    }

    fn give_back(&self, block: *mut u8, layout: Layout) {
        let ((start, end), bytes) = (CHUNK.get(), layout.size().next_multiple_of(ALIGNMENT));
        if block.addr() + bytes == start {
            CHUNK.set((block.addr(), end));
        } else if bytes > end - start {
            CHUNK.set((block.addr(), block.addr() + bytes));
        }
    }
}

#[inline]
pub(super) fn has(block: *mut u8) -> bool {
    POOL.has(block)
}

/// The pool, and after it the system's allocator.
pub(super) struct Source;

// SAFETY: each byte of the pool is in one block or chunk, and goes to another block only after it has been given back. No
// block of the pool reaches the system.
unsafe impl GlobalAlloc for Source {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        POOL.take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and the block has that size.
        unsafe {
            POOL.take(layout)
                .inspect(|block| block.write_bytes(0, layout.size()))
                .unwrap_or_else(|| System.alloc_zeroed(layout))
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: any other block is the system's.
        if POOL.has(block) { POOL.give_back(block, layout) } else { unsafe { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a valid size, and a block of this allocator.
        unsafe {
            if POOL.has(block) {
                super::relocate(self, block, layout, size)
            } else {
                System.realloc(block, layout, size)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_contents_until_the_pool_is_used_up_and_after() {
        #[repr(align(16))]
        struct Memory([u8; START_POOL_BYTES]);
        // SAFETY: zeros are bytes.
        open_start_pool(&mut Box::leak(unsafe { Box::<Memory>::new_zeroed().assume_init() }).0);
        let fill = |seed: usize| {
            let mut kept = Vec::new();
            for step in 0..4000 {
                let mut bytes = vec![0; if step % 50 == 0 { 9000 } else { (step * 37 + seed) % 700 }];
                assert!(bytes.iter().all(|&byte| byte == 0));
                bytes.resize(bytes.len() + step % 3 * 100, 0);
                bytes.fill(step as u8 | 1);
                kept.extend((step % 4 != 0).then_some((bytes, step as u8 | 1)));
            }
            assert!(kept.iter().all(|(bytes, filling)| bytes.iter().all(|byte| byte == filling)));
            kept.iter().filter(|(bytes, _)| POOL.has(bytes.as_ptr().cast_mut())).count()
        };
        let threads = [1, 2].map(|seed| std::thread::spawn(move || fill(seed)));
        let from_pool: usize = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
        assert!(from_pool > 100 && POOL.bytes_left.load(Relaxed) < CHUNK_BYTES);
    }
}
