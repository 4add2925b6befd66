//! The metaspace: low memory for classes, methods and sites. It is reserved in large pieces and handed in chunks to
//! arenas, one for each class loader data, which allocate by bumping a pointer.
//!
//! Memory comes zeroed. What is put in an arena is dropped when the arena is freed, which is when its classes are
//! unloaded.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use locks::{Mutex, rank};
use vmdata::LowAddress;
use vmdata::low_memory;

use crate::metadata;
use crate::ranges::FreeRanges;

/// The space grows by this much when less than half of this is free.
const PIECE_BYTES: usize = 64 << 20;

const SMALLEST_CHUNK: usize = 2 << 10;
const LARGEST_CHUNK: usize = 256 << 10;

pub(crate) struct Space {
    pieces: Mutex<rank::MetadataSpace, Pieces>,
    /// The bytes of metadata and of retired code that are new since the last marking, and may be garbage.
    reclaimable: AtomicUsize,
}

pub fn note_reclaimable(bytes: usize) {
    metadata().space.reclaimable.fetch_add(bytes, Ordering::Relaxed);
}

pub fn reclaimable_bytes() -> usize {
    metadata().space.reclaimable.load(Ordering::Relaxed)
}

/// To be called when a marking ends.
pub fn reset_reclaimable() {
    metadata().space.reclaimable.store(0, Ordering::Relaxed);
}

#[derive(Default)]
struct Pieces {
    free: FreeRanges,
    reserved_bytes: usize,
    turnover: Turnover,
}

/// The bytes that arenas have taken and given back since the start.
#[derive(Clone, Copy, Default)]
pub struct Turnover {
    pub taken: usize,
    pub freed: usize,
}

pub fn turnover() -> Turnover {
    metadata().space.pieces.lock().turnover
}

impl Pieces {
    fn grow(&mut self, least: usize) -> std::io::Result<()> {
        let bytes = least.next_multiple_of(PIECE_BYTES);
        let start = low_memory::reserve(bytes, false)?;
        // Chunks are handed out densely, so huge pages only save faults.
        os::memory::advise_huge_pages(start.get()..start.get() + bytes, true);
        self.free.give(start.get()..start.get() + bytes);
        self.reserved_bytes += bytes;
        Ok(())
    }
}

impl Space {
    pub fn new() -> std::io::Result<Self> {
        let mut pieces = Pieces::default();
        pieces.grow(PIECE_BYTES)?;
        Ok(Self { pieces: Mutex::new(pieces), reclaimable: AtomicUsize::new(0) })
    }

    /// Makes sure of room for one allocation of `bytes`, and of a margin for all that is allocated before the next
    /// check. Returns `false` if the space would have to grow and cannot.
    pub fn keep_spare(&self, bytes: usize) -> bool {
        let mut pieces = self.pieces.lock();
        let has_room =
            pieces.free.bytes() >= bytes + PIECE_BYTES / 2 && pieces.free.largest() >= bytes + PIECE_BYTES / 16;
        has_room || pieces.grow(bytes + PIECE_BYTES / 2).is_ok()
    }

    pub fn used_bytes(&self) -> usize {
        let pieces = self.pieces.lock();
        pieces.reserved_bytes - pieces.free.bytes()
    }

    fn take(&self, bytes: usize) -> Range<usize> {
        let (mut pieces, bytes) = (self.pieces.lock(), bytes.next_multiple_of(SMALLEST_CHUNK));
        pieces.turnover.taken += bytes;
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
            unsafe { os::memory::discard(range.clone()) };
            let mut pieces = self.pieces.lock();
            pieces.turnover.freed += range.len();
            pieces.free.give(range);
        }
    }
}

pub struct Arena {
    /// A permanent arena is never freed, so it records neither its chunks nor what to drop.
    is_permanent: bool,
    contents: Mutex<rank::Arena, Contents>,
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
    pub(crate) fn new(is_permanent: bool) -> Self {
        Self { is_permanent, contents: Mutex::default() }
    }

    #[inline]
    pub(crate) fn is_permanent(&self) -> bool {
        self.is_permanent
    }

    pub fn taken_bytes(&self) -> usize {
        self.contents.lock().taken_bytes
    }

    pub(crate) fn zeroed(&self, layout: Layout) -> LowAddress {
        let mut contents = self.contents.lock();
        if contents.free.start.next_multiple_of(layout.align()) + layout.size().max(1) > contents.free.end {
            contents.chunk_size = (2 * contents.chunk_size).clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
            let chunk = metadata().space.take(contents.chunk_size.max(layout.size()));
            if !self.is_permanent {
                note_reclaimable(chunk.len());
                contents.chunks.push(chunk.clone());
            }
            contents.taken_bytes += chunk.len();
            contents.free = chunk;
        }
        let start = contents.free.start.next_multiple_of(layout.align());
        contents.free.start = start + layout.size();
        LowAddress::new(start)
    }

    pub fn put<T: Send + Sync + 'static>(&self, value: T) -> &T {
        self.put_with(|_| value)
    }

    /// As [`Self::put`], with the `'static` lifetime that the fields of metadata have.
    pub(crate) fn keep<T>(&self, value: T) -> &'static T {
        self.put_with(|_| value)
    }

    /// Stores a value that needs to know its own address.
    pub(crate) fn put_with<T>(&self, make: impl FnOnce(LowAddress) -> T) -> &'static T {
        let address = self.zeroed(Layout::new::<T>());
        let value = make(address);
        // SAFETY: the memory is fresh, and fits a `T`.
        unsafe {
            address.as_ptr::<T>().write(value);
            &self.adopt(address, 1)[0]
        }
    }

    pub(crate) fn put_all<T>(&self, values: impl ExactSizeIterator<Item = T>) -> &'static [T] {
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

    pub(crate) fn copy_bytes(&self, bytes: &[u8]) -> &'static [u8] {
        let start = self.zeroed(Layout::for_value(bytes));
        // SAFETY: the memory is fresh, and has room for the bytes.
        unsafe {
            start.as_ptr::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.adopt(start, bytes.len())
        }
    }

    /// # Safety
    /// `length` values have just been written to this arena's memory at `start`.
    unsafe fn adopt<T>(&self, start: LowAddress, length: usize) -> &'static [T] {
        unsafe fn drop_slice<T>(start: LowAddress, length: usize) {
            // SAFETY: `Space::free` calls this once, with what was recorded below.
            unsafe { std::ptr::slice_from_raw_parts_mut(start.as_ptr::<T>(), length).drop_in_place() };
        }
        if std::mem::needs_drop::<T>() && !self.is_permanent {
            self.contents.lock().to_drop.push((drop_slice::<T>, start, length));
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(start.as_ptr(), length) }
    }
}

/// A four-byte `OnceLock` whose value lies in an arena. Threads that race each make a value, and the first is kept.
#[derive(Default)]
pub(crate) struct ArenaOnce(AtomicU32);

impl ArenaOnce {
    /// # Safety
    /// Every call on one cell has the same `T`. The arena lives as long as the cell.
    #[inline]
    pub unsafe fn get_or_init<T: 'static>(&self, arena: &Arena, make: impl FnOnce() -> T) -> &T {
        let address = match self.0.load(Ordering::Acquire) {
            0 => self.init(arena, make),
            address => address,
        };
        // SAFETY: the word holds only what `init` has put in the arena, which is a `T`.
        unsafe { &*LowAddress(address).as_ptr() }
    }

    #[cold]
    fn init<T: 'static>(&self, arena: &Arena, make: impl FnOnce() -> T) -> u32 {
        let made = LowAddress::of(arena.keep(make())).0;
        self.0.compare_exchange(0, made, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(made)
    }
}
