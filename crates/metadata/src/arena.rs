//! The metaspace: low memory for classes, methods and sites. It is reserved in large pieces and handed in chunks to
//! arenas, one for each class loader data, which allocate by bumping a pointer.
//!
//! Memory comes zeroed. What is put in an arena is dropped when the arena is freed, which is when its classes are
//! unloaded.

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use locks::{Mutex, rank};
use os::memory::HUGE_PAGE_BYTES;
use vmdata::LowAddress;
use vmdata::low_memory;

use crate::metadata;
use crate::ranges::FreeRanges;

/// The space grows by this much when less than half of this is free.
const PIECE_BYTES: usize = 64 << 20;

/// The starts and sizes of chunks are multiples of this, so no allocation needs more alignment than a chunk has.
const GRANULE: usize = layout::CLASS_ALIGNMENT;
const SMALLEST_CHUNK: usize = 2 * GRANULE;
const LARGEST_CHUNK: usize = 64 << 10;
/// An arena grows by one in so many of its bytes, which bounds what it has taken and not used.
const GROWTH: usize = 4;

pub struct Space {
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
    /// Where the last chunk ended. Best fit goes on there, in an old piece too, until that is used up.
    cursor: usize,
    /// The last page that has been [populated ahead](populate_ahead).
    populated: usize,
}

/// Has the kernel back the huge page that arenas will reach within `lead` bytes. The first touch of one can take milliseconds in a virtual
/// machine, which a helper thread can spare the program. Without huge pages this backs one small page, and those are cheap.
pub fn populate_ahead(lead: usize) {
    let mut pieces = metadata().space.pieces.lock();
    let (cursor, page) = (pieces.cursor, pieces.cursor.next_multiple_of(HUGE_PAGE_BYTES));
    let is_due = page - cursor < lead && pieces.free.end_of(cursor).is_some_and(|end| page < end);
    if is_due && std::mem::replace(&mut pieces.populated, page) != page {
        drop(pieces);
        // SAFETY: the space stays mapped.
        unsafe { os::memory::touch(page) };
    }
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
        self.cursor = start.get();
        Ok(())
    }
}

impl Space {
    pub fn new() -> std::io::Result<Self> {
        let mut pieces = Pieces::default();
        pieces.grow(PIECE_BYTES)?;
        Ok(Self { pieces: Mutex::new(pieces), reclaimable: AtomicUsize::new(0) })
    }

    /// Where the next metadata will probably lie.
    pub fn next_address(&self) -> usize {
        self.pieces.lock().cursor
    }

    /// Makes sure of room for one allocation of `bytes`, and of a margin for all that is allocated before the next
    /// check. Returns `false` if the space would have to grow and cannot.
    pub(crate) fn keep_spare(&self, bytes: usize) -> bool {
        let mut pieces = self.pieces.lock();
        let has_room =
            pieces.free.bytes() >= bytes + PIECE_BYTES / 2 && pieces.free.largest() >= bytes + PIECE_BYTES / 16;
        has_room || pieces.grow(bytes + PIECE_BYTES / 2).is_ok()
    }

    pub(crate) fn used_bytes(&self) -> usize {
        let pieces = self.pieces.lock();
        pieces.reserved_bytes - pieces.free.bytes()
    }

    fn take(&self, bytes: usize) -> Range<usize> {
        let (mut pieces, bytes) = (self.pieces.lock(), bytes.next_multiple_of(GRANULE));
        pieces.turnover.taken += bytes;
        let taken = pieces.free.take(bytes).or_else(|| pieces.grow(bytes).ok().and_then(|()| pieces.free.take(bytes)));
        let taken = taken.expect("metadata space is kept spare");
        pieces.cursor = taken.end;
        taken
    }

    /// Drops what the arenas hold, and takes their memory back.
    ///
    /// # Safety
    /// Nothing that was put in them is used again.
    pub(crate) unsafe fn free<'a>(&self, arenas: impl Iterator<Item = &'a Arena>) {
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

thread_local! {
    /// What is left of the chunk of a thread that [allocates apart](allocate_apart).
    static OWN_CHUNK: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

/// Gives the calling thread chunks of its own for permanent metadata, so that it contends for no lock. The rest of its last one is lost.
pub fn allocate_apart() {
    OWN_CHUNK.set(Some((0, 0)));
}

type DropSlice = unsafe fn(LowAddress, usize);

#[derive(Default)]
struct Contents {
    free: Range<usize>,
    taken_bytes: usize,
    chunks: Vec<Range<usize>>,
    to_drop: Vec<(DropSlice, LowAddress, usize)>,
}

/// How much an arena that has `taken` bytes asks for when `wanted` does not fit. What is large gets a chunk of its own.
fn chunk_bytes(taken: usize, wanted: Layout) -> usize {
    let usual = (taken / GROWTH).clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
    if wanted.size() > usual / 2 { wanted.size() } else { usual }
}

/// Allocates from `free`. Classes come from its end and all else from its start, so their alignment leaves no gaps.
fn cut(free: &mut Range<usize>, layout: Layout) -> Option<usize> {
    let start = free.start.next_multiple_of(layout.align());
    // Even what is empty lies inside of a chunk.
    if start + layout.size().max(1) > free.end {
        None
    } else if layout.align() == GRANULE {
        free.end -= layout.pad_to_align().size();
        Some(free.end)
    } else {
        free.start = start + layout.size();
        Some(start)
    }
}

/// Allocates from a new chunk. `free` is joined with it if they touch, and else becomes the larger of the two rests.
fn cut_from_new(free: &mut Range<usize>, mut chunk: Range<usize>, layout: Layout) -> usize {
    if free.end == chunk.start {
        chunk.start = std::mem::take(free).start;
    }
    let start = cut(&mut chunk, layout).expect("the chunk is large enough");
    if chunk.len() >= free.len() {
        *free = chunk;
    }
    start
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
        let Some((start, end)) = OWN_CHUNK.get().filter(|_| self.is_permanent) else { return self.take(layout) };
        let mut free = start..end;
        let start = cut(&mut free, layout).unwrap_or_else(|| {
            let bytes = chunk_bytes(usize::MAX, layout).next_multiple_of(GRANULE);
            let chunk = self.take(Layout::from_size_align(bytes, GRANULE).expect("it is aligned")).get();
            cut_from_new(&mut free, chunk..chunk + bytes, layout)
        });
        OWN_CHUNK.set(Some((free.start, free.end)));
        LowAddress::new(start)
    }

    fn take(&self, layout: Layout) -> LowAddress {
        let mut contents = self.contents.lock();
        if let Some(start) = cut(&mut contents.free, layout) {
            return LowAddress::new(start);
        }
        let chunk = metadata().space.take(chunk_bytes(contents.taken_bytes, layout));
        contents.taken_bytes += chunk.len();
        if !self.is_permanent {
            note_reclaimable(chunk.len());
            match contents.chunks.last_mut() {
                Some(last) if last.end == chunk.start => last.end = chunk.end,
                _ => contents.chunks.push(chunk.clone()),
            }
        }
        LowAddress::new(cut_from_new(&mut contents.free, chunk, layout))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocations_are_aligned_and_apart_and_waste_little() {
        for stride in [0, GRANULE] {
            let (mut free, mut top, mut taken, mut used) = (0..0, GRANULE, 0, Vec::new());
            for step in 0..20_000_usize {
                let (size, align) = match step % 11 {
                    0 => (2 * GRANULE, GRANULE),
                    1 => (step * 7919 % 9000, 1),
                    2 if step % 100 == 2 => (step * 31 % 100_000, 1),
                    _ => (step % 40 * 8, 8),
                };
                let layout = Layout::from_size_align(size, align).unwrap();
                let start = cut(&mut free, layout).unwrap_or_else(|| {
                    let bytes = chunk_bytes(taken, layout).next_multiple_of(GRANULE);
                    (taken, top) = (taken + bytes, top + stride + bytes);
                    cut_from_new(&mut free, top - bytes..top, layout)
                });
                assert!(start.is_multiple_of(align) && start + size <= top);
                used.push((start, size));
            }
            used.sort_unstable();
            assert!(used.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0));
            assert!(used.iter().map(|it| it.1).sum::<usize>() > taken / 10 * 9);
        }
    }
}
