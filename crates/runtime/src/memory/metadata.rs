//! Low memory for classes, methods and sites: one reservation, handed in chunks to an arena for each class loader.
//!
//! Memory comes zeroed, and what is put in an arena is never dropped.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use vmdata::{LowAddress, low_memory};

use crate::vm;

const RESERVED_BYTES: usize = 1 << 30;
const SMALLEST_CHUNK: usize = 2 << 10;
const LARGEST_CHUNK: usize = 256 << 10;

pub(crate) struct MetadataSpace {
    next: AtomicUsize,
    end: usize,
}

impl MetadataSpace {
    pub fn new() -> std::io::Result<Self> {
        let start = low_memory::reserve(RESERVED_BYTES, false)?.get();
        Ok(Self { next: AtomicUsize::new(start), end: start + RESERVED_BYTES })
    }

    fn take(&self, bytes: usize) -> Range<usize> {
        let start = self.next.fetch_add(bytes, Relaxed);
        assert!(start + bytes <= self.end, "class metadata has outgrown its {} MiB", RESERVED_BYTES >> 20);
        start..start + bytes
    }
}

/// The bytes that arenas have taken, and the most that they can.
pub fn metadata_bytes() -> (usize, usize) {
    let space = &vm().metadata;
    (space.next.load(Relaxed) + RESERVED_BYTES - space.end, RESERVED_BYTES)
}

#[derive(Default)]
pub(crate) struct Arena(Mutex<Chunk>);

#[derive(Default)]
struct Chunk {
    free: Range<usize>,
    size: usize,
}

impl Arena {
    pub fn zeroed(&self, layout: Layout) -> LowAddress {
        let mut chunk = self.0.lock();
        if chunk.free.start.next_multiple_of(layout.align()) + layout.size().max(1) > chunk.free.end {
            chunk.size = (2 * chunk.size).clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
            chunk.free = vm().metadata.take(chunk.size.max(layout.size() + layout.align()));
        }
        let start = chunk.free.start.next_multiple_of(layout.align());
        chunk.free.start = start + layout.size();
        LowAddress::new(start)
    }

    pub fn put<T>(&self, value: T) -> &'static T {
        self.put_with(|_| value)
    }

    /// Stores a value that needs to know its own address.
    pub fn put_with<T>(&self, make: impl FnOnce(LowAddress) -> T) -> &'static T {
        let address = self.zeroed(Layout::new::<T>());
        let value = make(address);
        // SAFETY: the memory is fresh, fits a `T`, and is never reused.
        unsafe {
            address.as_ptr::<T>().write(value);
            &*address.as_ptr()
        }
    }

    pub fn put_all<T>(&self, values: impl ExactSizeIterator<Item = T>) -> &'static [T] {
        let capacity = values.len();
        let start = self.zeroed(Layout::array::<T>(capacity).expect("metadata fits in memory")).as_ptr::<T>();
        let mut length = 0;
        for value in values.take(capacity) {
            // SAFETY: the memory is fresh, and has room for `capacity` values.
            unsafe { start.add(length).write(value) };
            length += 1;
        }
        // SAFETY: that many values were written, and the memory is never reused.
        unsafe { std::slice::from_raw_parts(start, length) }
    }

    pub fn copy_bytes(&self, bytes: &[u8]) -> &'static [u8] {
        self.put_all(bytes.iter().copied())
    }
}
