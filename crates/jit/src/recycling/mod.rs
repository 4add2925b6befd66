//! The global allocator of Rust code: the system's, with thread-local free lists by size class in front of it. Only the
//! compiler threads turn their lists on.
//!
//! A compilation makes and drops thousands of small vectors, far more than the C library caches. Every small block
//! comes from `malloc` at the full size of its class, whoever asked for it, so any thread may free or reuse it.
//!
//! The [start pool](pool) comes before `malloc`, while it lasts. Every thread lists the small blocks of that, on or off.

mod pool;

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;

use pool::Source;
pub use pool::open_start_pool;

const ALIGNMENT: usize = 16;
/// `malloc` keeps a word before each block, so these sizes waste nothing: 8, 24, 40...
const SMALLEST: usize = size_of::<usize>();
const CLASSES: usize = 128;
const MOST_KEPT_BYTES: usize = 1 << 20;

#[global_allocator]
static ALLOCATOR: Recycling = Recycling;

struct Recycling;

struct FreeLists {
    /// Each free block starts with the address of the next.
    heads: [Cell<*mut u8>; CLASSES],
    room: Cell<usize>,
}

thread_local! {
    static FREE: FreeLists =
        const { FreeLists { heads: [const { Cell::new(null_mut()) }; CLASSES], room: Cell::new(0) } };
}

/// Turns on the free lists of the current thread. It must be one that never ends, as nothing frees them.
pub fn recycle_small_blocks() {
    FREE.with(|free| free.room.set(MOST_KEPT_BYTES));
}

/// The size class of a small block, and the layout that is asked of the system for it.
#[inline]
fn class_of(layout: Layout) -> Option<(usize, Layout)> {
    let class = layout.size().saturating_sub(SMALLEST).div_ceil(ALIGNMENT);
    let is_small = class < CLASSES && layout.align() <= SMALLEST;
    is_small.then(|| Some((class, Layout::from_size_align(SMALLEST + class * ALIGNMENT, SMALLEST).ok()?)))?
}

/// The pool could rarely use a small block again, so every thread keeps those.
#[inline]
fn room_for(block: *mut u8, whole: Layout) -> usize {
    if pool::has(block) { 0 } else { whole.size() }
}

// SAFETY: a block always has the size and alignment of its class, and is on at most one list, only while it is free.
unsafe impl GlobalAlloc for Recycling {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: no layout here is empty, and a block on a list starts with a link.
        unsafe {
            let Some((class, whole)) = class_of(layout) else { return Source.alloc(layout) };
            FREE.with(|free| {
                let block = free.heads[class].get();
                if block.is_null() {
                    return Source.alloc(whole);
                }
                free.heads[class].set(block.cast::<*mut u8>().read());
                free.room.set(free.room.get() + room_for(block, whole));
                block
            })
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the system with the layout that `class_of` gives, and has room for a link.
        unsafe {
            let Some((class, whole)) = class_of(layout) else { return Source.dealloc(block, layout) };
            FREE.with(|free| {
                let Some(room) = free.room.get().checked_sub(room_for(block, whole)) else {
                    return Source.dealloc(block, whole);
                };
                free.room.set(room);
                block.cast::<*mut u8>().write(free.heads[class].replace(block));
            })
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise. Large blocks are left to the system, which need not touch fresh pages.
        unsafe {
            if class_of(layout).is_none() {
                return Source.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a valid size, and a block of this allocator.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class_of(layout), class_of(wanted)) {
                (None, None) => Source.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => relocate(self, block, layout, size),
            }
        }
    }
}

/// # Safety
/// As for [`GlobalAlloc::realloc`].
unsafe fn relocate(allocator: &impl GlobalAlloc, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe {
        let moved = allocator.alloc(Layout::from_size_align_unchecked(size, layout.align()));
        if !moved.is_null() {
            moved.copy_from_nonoverlapping(block, size.min(layout.size()));
            allocator.dealloc(block, layout);
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_freed_block_is_reused_and_growth_keeps_the_contents() {
        super::recycle_small_blocks();
        let blocks: Vec<Box<[u8; 90]>> = (0..50).map(|_| Box::new([7; 90])).collect();
        let last = blocks[49].as_ptr();
        drop(blocks);
        let mut bytes = vec![0_u8; 100];
        assert!(bytes.as_ptr() == last && bytes.iter().all(|&byte| byte == 0));
        bytes.clear();
        (0..10_000).for_each(|number| bytes.push(number as u8));
        assert!(bytes.into_iter().eq((0..10_000).map(|number| number as u8)));
    }
}
