//! Low memory for classes, methods and sites: reserved in large pieces, and handed in chunks to arenas.
//!
//! Memory comes zeroed. What is put in an arena is `'static` in name only: it is dropped when the arena is freed, by which
//! time [`unloading`](crate::unloading) has seen to it that nothing refers to it.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use vmdata::LowAddress;
use vmdata::low_memory::{self, page_size};

use super::FreeRanges;
use crate::{unloading, vm};

/// Classes are defined up to this. The rest of low memory is for those that exist to be linked and run.
const MOST_BYTES: usize = 1 << 30;
/// The space grows by so much, once half of that is all that is free.
const PIECE_BYTES: usize = 64 << 20;
/// HotSpot maps about this much of the JDK's classes from an archive, which a user's limit does not count.
const UNCOUNTED_BOOT_BYTES: usize = 16 << 20;
/// Classes take up to twice the room that HotSpot counts, and a limit that was chosen there must do here.
const BYTES_PER_COUNTED_BYTE: usize = 2;
const SMALLEST_CHUNK: usize = 2 << 10;
const LARGEST_CHUNK: usize = 256 << 10;

pub(crate) struct MetadataSpace(Mutex<Pieces>);

#[derive(Default)]
struct Pieces {
    free: FreeRanges,
    reserved_bytes: usize,
}

impl Pieces {
    fn grow(&mut self, least: usize) -> std::io::Result<()> {
        let bytes = least.next_multiple_of(PIECE_BYTES);
        let start = low_memory::reserve(bytes, false)?;
        // SAFETY: the advice changes no contents. Chunks are handed out densely, so huge pages only save faults.
        unsafe { libc::madvise(start.as_ptr(), bytes, libc::MADV_HUGEPAGE) };
        self.free.give(start.get()..start.get() + bytes);
        self.reserved_bytes += bytes;
        Ok(())
    }
}

impl MetadataSpace {
    pub fn new() -> std::io::Result<Self> {
        let mut pieces = Pieces::default();
        pieces.grow(PIECE_BYTES)?;
        Ok(Self(Mutex::new(pieces)))
    }

    /// Whether there is, or now is, room for one allocation of `bytes` and for all that may come before the next check.
    pub fn keep_spare(&self, bytes: usize) -> bool {
        let mut pieces = self.0.lock();
        let has_room =
            pieces.free.bytes() >= bytes + PIECE_BYTES / 2 && pieces.free.largest() >= bytes + PIECE_BYTES / 16;
        has_room || pieces.grow(bytes + PIECE_BYTES / 2).is_ok()
    }

    fn take(&self, bytes: usize) -> Range<usize> {
        let (mut pieces, bytes) = (self.0.lock(), bytes.next_multiple_of(SMALLEST_CHUNK));
        let taken = pieces.free.take(bytes).or_else(|| pieces.grow(bytes).ok().and_then(|()| pieces.free.take(bytes)));
        taken.expect("metadata space is kept spare")
    }

    /// Drops what the arenas hold, and takes their memory back.
    ///
    /// # Safety
    /// Nothing that was put in them is used again.
    pub unsafe fn free<'a>(&self, arenas: impl Iterator<Item = &'a Arena>) {
        let mut chunks = Vec::new();
        for arena in arenas {
            let mut contents = std::mem::take(&mut *arena.contents.lock());
            // SAFETY: each was recorded with the function for its type, and the caller promises that it is unused.
            contents.to_drop.iter().for_each(|&(drop, start, length)| unsafe { drop(start, length) });
            chunks.append(&mut contents.chunks);
        }
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        for run in chunks.chunk_by(|lower, higher| lower.end == higher.start) {
            let range = run[0].start..run[run.len() - 1].end;
            // SAFETY: the range is of chunks that nothing uses.
            unsafe { zero(range.clone()) };
            self.0.lock().free.give(range);
        }
    }
}

/// Whole pages go back to the kernel.
unsafe fn zero(range: Range<usize>) {
    let page = page_size();
    let first_page = range.start.next_multiple_of(page).min(range.end);
    let pages = first_page..(range.end / page * page).max(first_page);
    let pointer = |address| LowAddress::new(address).as_ptr::<u8>();
    // SAFETY: the caller owns the range, which is part of a private, anonymous mapping.
    unsafe {
        let is_zeroed =
            !pages.is_empty() && libc::madvise(pointer(pages.start).cast(), pages.len(), libc::MADV_DONTNEED) == 0;
        let rest = if is_zeroed { [range.start..pages.start, pages.end..range.end] } else { [range, 0..0] };
        rest.into_iter()
            .filter(|part| !part.is_empty())
            .for_each(|part| pointer(part.start).write_bytes(0, part.len()));
    }
}

/// The bytes of metadata that count against its limit, and that limit. Linking and running classes may pass it.
pub fn metadata_bytes() -> (usize, usize) {
    let pieces = vm().metadata.0.lock();
    let used = pieces.reserved_bytes - pieces.free.bytes();
    drop(pieces);
    match vm().config.max_metadata_bytes.filter(|&limit| limit < MOST_BYTES / BYTES_PER_COUNTED_BYTE) {
        Some(limit) => {
            let of_boot = vm().boot_loader().loader_data.arena.contents.lock().taken_bytes;
            (used.saturating_sub(of_boot.min(UNCOUNTED_BOOT_BYTES)) / BYTES_PER_COUNTED_BYTE, limit)
        }
        None => (used, MOST_BYTES),
    }
}

pub(crate) struct Arena {
    /// One that is never freed keeps no records.
    pub is_permanent: bool,
    contents: Mutex<Contents>,
}

type DropSlice = unsafe fn(LowAddress, usize);

#[derive(Default)]
struct Contents {
    free: Range<usize>,
    chunk_size: usize,
    taken_bytes: usize,
    chunks: Vec<Range<usize>>,
    to_drop: Vec<(DropSlice, LowAddress, usize)>,
}

impl Arena {
    pub fn new(is_permanent: bool) -> Self {
        Self { is_permanent, contents: Mutex::default() }
    }

    pub fn zeroed(&self, layout: Layout) -> LowAddress {
        let mut contents = self.contents.lock();
        if contents.free.start.next_multiple_of(layout.align()) + layout.size().max(1) > contents.free.end {
            contents.chunk_size = (2 * contents.chunk_size).clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
            let chunk = vm().metadata.take(contents.chunk_size.max(layout.size()));
            if !self.is_permanent {
                unloading::note_reclaimable(chunk.len());
                contents.chunks.push(chunk.clone());
            }
            contents.taken_bytes += chunk.len();
            contents.free = chunk;
        }
        let start = contents.free.start.next_multiple_of(layout.align());
        contents.free.start = start + layout.size();
        LowAddress::new(start)
    }

    pub fn put<T>(&self, value: T) -> &'static T {
        self.put_with(|_| value)
    }

    /// Stores a value that needs to know its own address.
    pub fn put_with<T>(&self, make: impl FnOnce(LowAddress) -> T) -> &'static T {
        let address = self.zeroed(Layout::new::<T>());
        let value = make(address);
        // SAFETY: the memory is fresh, and fits a `T`.
        unsafe {
            address.as_ptr::<T>().write(value);
            &self.adopt(address, 1)[0]
        }
    }

    pub fn put_all<T>(&self, values: impl ExactSizeIterator<Item = T>) -> &'static [T] {
        let capacity = values.len();
        let start = self.zeroed(Layout::array::<T>(capacity).expect("metadata fits in memory"));
        let mut length = 0;
        for value in values.take(capacity) {
            // SAFETY: the memory is fresh, and has room for `capacity` values.
            unsafe { start.as_ptr::<T>().add(length).write(value) };
            length += 1;
        }
        // SAFETY: that many values were written.
        unsafe { self.adopt(start, length) }
    }

    pub fn copy_bytes(&self, bytes: &[u8]) -> &'static [u8] {
        let start = self.zeroed(Layout::for_value(bytes));
        // SAFETY: the memory is fresh, and has room for the bytes.
        unsafe {
            start.as_ptr::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.adopt(start, bytes.len())
        }
    }

    /// # Safety
    /// So many values have just been written to this arena's memory at `start`.
    unsafe fn adopt<T>(&self, start: LowAddress, length: usize) -> &'static [T] {
        unsafe fn drop_slice<T>(start: LowAddress, length: usize) {
            // SAFETY: `MetadataSpace::free` calls this once, with what was recorded below.
            unsafe { std::ptr::slice_from_raw_parts_mut(start.as_ptr::<T>(), length).drop_in_place() };
        }
        if std::mem::needs_drop::<T>() && !self.is_permanent {
            self.contents.lock().to_drop.push((drop_slice::<T>, start, length));
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(start.as_ptr(), length) }
    }
}

/// A value that is put in an arena when it is first needed. Threads that race each make one, and the first is kept.
pub(crate) struct ArenaOnce<T: 'static>(AtomicU32, PhantomData<&'static T>);

impl<T> Default for ArenaOnce<T> {
    fn default() -> Self {
        Self(AtomicU32::new(0), PhantomData)
    }
}

impl<T> ArenaOnce<T> {
    /// The arena lives as long as this cell.
    #[inline]
    pub fn get_or_init(&self, arena: &Arena, make: impl FnOnce() -> T) -> &'static T {
        let address = match self.0.load(Ordering::Acquire) {
            0 => self.init(arena, make),
            address => address,
        };
        // SAFETY: the word holds only what `init` has put in the arena.
        unsafe { &*LowAddress(address).as_ptr() }
    }

    #[cold]
    fn init(&self, arena: &Arena, make: impl FnOnce() -> T) -> u32 {
        let made = LowAddress::of(arena.put(make())).0;
        self.0.compare_exchange(0, made, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(made)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kernel rounds a length up to its pages, so a wrong page size clears a neighbour.
    #[test]
    fn zeroing_touches_only_its_range() {
        let size = 4 * page_size();
        let start = low_memory::reserve(size, false).unwrap();
        for range in [0..page_size() / 2, 0..page_size() + 4096, 2048..size - 2048] {
            // SAFETY: the memory is this test's, and the range lies in it.
            let bytes = unsafe {
                start.as_ptr::<u8>().write_bytes(1, size);
                zero(start.get() + range.start..start.get() + range.end);
                std::slice::from_raw_parts(start.as_ptr::<u8>(), size)
            };
            assert!(bytes.iter().enumerate().all(|(at, &byte)| (byte == 0) == range.contains(&at)), "{range:?}");
        }
    }
}
