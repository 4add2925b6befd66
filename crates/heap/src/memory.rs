//! Address space from the kernel, and tables in it whose pages cost nothing until they are touched.
//!
//! Pages may have any size up to that of a region.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::{io, marker::PhantomData, ptr};

/// A huge page no larger than this is worth having even in the smallest heap.
const MODEST_HUGE_PAGE: usize = 2 << 20;

pub const CACHE_LINE_BYTES: usize = 64;

fn page_bytes() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// What `ulimit -v` or `ulimit -d` allows the process. Both count memory that is only reserved.
pub fn address_space_limit() -> Option<usize> {
    let limit_of = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to an `rlimit`.
        unsafe { libc::getrlimit(resource, &raw mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    };
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(limit_of).min()
}

pub fn can_map(bytes: usize) -> bool {
    Mapping::new(0, bytes, 0).is_ok()
}

/// The bytes at the start of a mapping that do without huge pages. One of those takes the place of a page of 8-byte
/// entries, so it has 32 MiB where pages have 16 KiB, and 512 MiB where they have 64.
fn bytes_in_small_pages(page_bytes: usize) -> usize {
    let huge_page = page_bytes / size_of::<u64>() * page_bytes;
    if huge_page <= MODEST_HUGE_PAGE { 0 } else { 8 * huge_page }
}

/// Zeroes `range`, and gives the pages that lie wholly inside it back to the kernel.
///
/// # Safety
/// The range is private, anonymous memory, and nothing relies on its contents.
pub unsafe fn discard(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { discard_in_pages_of(page_bytes(), range) }
}

/// # Safety
/// As for [`discard`].
unsafe fn discard_in_pages_of(page_bytes: usize, range: Range<usize>) {
    let start = range.start.next_multiple_of(page_bytes).min(range.end);
    let end = (range.end / page_bytes * page_bytes).max(start);
    // SAFETY: all of this is inside the range. The kernel refuses locked pages.
    unsafe {
        let zero = |part: Range<usize>| ptr::with_exposed_provenance_mut::<u8>(part.start).write_bytes(0, part.len());
        if start == end || libc::madvise(ptr::with_exposed_provenance_mut(start), end - start, libc::MADV_DONTNEED) != 0
        {
            zero(start..end);
        }
        zero(range.start..start);
        zero(end..range.end);
    }
}

/// Zeroes entries of a table that no other thread is using, and gives back what memory it can.
pub fn discard_entries<T: Entry>(entries: &[T]) {
    let start = entries.as_ptr().expose_provenance();
    // SAFETY: tables are private, anonymous memory, and entries may become zeros behind a shared reference.
    unsafe { discard(start..start + size_of_val(entries)) }
}

/// Zeroed, writable memory.
pub struct Mapping(Range<usize>);

impl Mapping {
    fn new(address: usize, bytes: usize, placement: libc::c_int) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: neither placement that is passed here replaces an existing mapping.
        let start = unsafe { libc::mmap(ptr::without_provenance_mut(address), bytes, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(start.expose_provenance()..start.addr() + bytes))
    }

    /// Maps `bytes` as low in `window` as a coarse search finds room.
    pub fn lowest_in(window: Range<usize>, bytes: usize) -> io::Result<Self> {
        const STEP: usize = 256 << 20;
        let starts = (window.start.next_multiple_of(MODEST_HUGE_PAGE)..=window.end.saturating_sub(bytes)).step_by(STEP);
        for start in starts {
            match Self::new(start, bytes, libc::MAP_FIXED_NOREPLACE) {
                Ok(mapping) if mapping.0.start == start => return Ok(mapping),
                Err(error) if error.raw_os_error() != Some(libc::EEXIST) => return Err(error),
                _ => {}
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Has the kernel back the first bytes with memory. Nothing has been stored yet.
    pub fn touch(&mut self, bytes: usize) {
        for page in self.range().take(bytes).step_by(page_bytes()) {
            // SAFETY: the byte is ours, and is zero already.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(page).write_volatile(0) };
        }
    }

    pub fn use_huge_pages(&self, wanted: bool) {
        let Range { start, end } = self.range();
        let boundary = if wanted { end.min(start + bytes_in_small_pages(page_bytes())) } else { end };
        for (part, advice) in [(start..boundary, libc::MADV_NOHUGEPAGE), (boundary..end, libc::MADV_HUGEPAGE)] {
            if !part.is_empty() {
                // SAFETY: this advice changes no contents. A kernel without huge pages refuses it, which is fine.
                unsafe { libc::madvise(ptr::with_exposed_provenance_mut(part.start), part.len(), advice) };
            }
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users borrow from us.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.0.start), self.0.len()) };
    }
}

/// # Safety
/// All zeros is a value of the type, and every byte of it may change behind a shared reference.
pub unsafe trait Entry {}

// SAFETY: an atomic integer.
unsafe impl Entry for AtomicU8 {}
// SAFETY: an atomic integer.
unsafe impl Entry for AtomicU64 {}
// SAFETY: an array has no bytes but its elements'.
unsafe impl<T: Entry, const N: usize> Entry for [T; N] {}

/// A slice that starts out as zeros. It has at least the length that was asked for.
pub struct Table<T>(Mapping, PhantomData<T>);

impl<T: Entry> Table<T> {
    pub fn new(length: usize) -> io::Result<Self> {
        let mapping = Mapping::new(0, (length * size_of::<T>()).next_multiple_of(page_bytes()), 0)?;
        // Some kernels hand out huge pages unasked.
        mapping.use_huge_pages(false);
        Ok(Self(mapping, PhantomData))
    }

    pub fn use_huge_pages(&self, wanted: bool) {
        self.0.use_huge_pages(wanted);
    }

    /// Zeroes every entry and gives the memory back.
    pub fn reset(&mut self) {
        discard_entries(self);
    }
}

impl<T: Entry> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        let Range { start, end } = self.0.0;
        // SAFETY: the mapping is page-aligned, lives as long as the table, and holds valid entries.
        unsafe { std::slice::from_raw_parts(ptr::with_exposed_provenance(start), (end - start) / size_of::<T>()) }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn discarding_zeroes_exactly_its_range_whatever_the_page_size() {
        let table = Table::<AtomicU8>::new(1 << 20).unwrap();
        let start = table.as_ptr().addr();
        for page in [4 << 10, 16 << 10, 64 << 10].into_iter().filter(|&page| page >= page_bytes()) {
            for range in [0..1 << 20, 1024..2048, 8192..24_576, 5000..300_000, 65_536..65_536] {
                table.iter().for_each(|byte| byte.store(1, Relaxed));
                // SAFETY: the table is ours.
                unsafe { discard_in_pages_of(page, start + range.start..start + range.end) };
                assert!(table.iter().enumerate().all(|(at, byte)| (byte.load(Relaxed) == 0) == range.contains(&at)));
            }
        }
    }

    #[test]
    fn a_small_heap_gets_no_vast_page() {
        assert_eq!([4 << 10, 16 << 10, 64 << 10].map(bytes_in_small_pages), [0, 256 << 20, 4 << 30]);
    }
}
