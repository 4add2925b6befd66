//! Address space from the kernel, and tables in it whose pages cost nothing until they are touched.
//!
//! Pages may have any size up to that of a region.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::{io, marker::PhantomData, ptr};

pub use os::memory::discard;
use os::memory::{Contents, HUGE_PAGE_BYTES, advise_huge_pages, page_size};

pub const CACHE_LINE_BYTES: usize = 64;

pub fn can_map(bytes: usize) -> bool {
    os::memory::Mapping::reserve(bytes, Contents::Data).is_ok()
}

/// How many bytes at the start of a mapping use small pages, so that a small heap does not commit a very large page. A
/// huge page covers one page table of 8-byte entries: 32 MiB where pages have 16 KiB, and 512 MiB where they have 64.
fn bytes_in_small_pages(page_bytes: usize) -> usize {
    let huge_page = page_bytes / size_of::<u64>() * page_bytes;
    if huge_page <= HUGE_PAGE_BYTES { 0 } else { 8 * huge_page }
}

/// Zeroes entries of a table that no other thread is using, and gives back what memory it can.
pub fn discard_entries<T: Entry>(entries: &[T]) {
    let start = entries.as_ptr().expose_provenance();
    // SAFETY: tables are private, anonymous memory, and entries may become zeros behind a shared reference.
    unsafe { discard(start..start + size_of_val(entries)) }
}

/// Zeroed, writable memory.
pub struct Mapping(os::memory::Mapping);

impl Mapping {
    /// Maps `bytes` as low in `window` as a coarse search finds room.
    pub fn lowest_in(window: Range<usize>, bytes: usize) -> io::Result<Self> {
        const STEP: usize = 256 << 20;
        let starts = (window.start.next_multiple_of(HUGE_PAGE_BYTES)..=window.end.saturating_sub(bytes)).step_by(STEP);
        for start in starts {
            match os::memory::Mapping::reserve_at(start, bytes, Contents::Data) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => return result.map(Self),
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.0.range()
    }

    /// Has the kernel back the first bytes with memory. Nothing has been stored yet.
    pub fn touch(&mut self, bytes: usize) {
        for page in self.range().take(bytes).step_by(page_size()) {
            // SAFETY: the byte is ours, and is zero already.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(page).write_volatile(0) };
        }
    }

    pub fn use_huge_pages(&self, wanted: bool) {
        let Range { start, end } = self.range();
        let boundary = if wanted { end.min(start + bytes_in_small_pages(page_size())) } else { end };
        advise_huge_pages(start..boundary, false);
        advise_huge_pages(boundary..end, true);
    }
}

/// # Safety
/// All zeros is a value of the type, and every byte of it may change behind a shared reference.
pub unsafe trait Entry {}

// SAFETY: an atomic integer.
unsafe impl Entry for AtomicU8 {}
// SAFETY: an atomic integer.
unsafe impl Entry for AtomicU64 {}
// SAFETY: an atomic integer.
unsafe impl Entry for AtomicU32 {}
// SAFETY: an atomic integer.
unsafe impl Entry for AtomicUsize {}
// SAFETY: an array has no bytes but its elements'.
unsafe impl<T: Entry, const N: usize> Entry for [T; N] {}

/// A slice that starts out as zeros. It has at least the length that was asked for.
pub struct Table<T>(Mapping, PhantomData<T>);

impl<T: Entry> Table<T> {
    pub fn new(length: usize) -> io::Result<Self> {
        let bytes = (length * size_of::<T>()).next_multiple_of(page_size());
        let mapping = Mapping(os::memory::Mapping::reserve(bytes, Contents::Data)?);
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
        let Range { start, end } = self.0.range();
        // SAFETY: the mapping is page-aligned, lives as long as the table, and holds valid entries.
        unsafe { std::slice::from_raw_parts(ptr::with_exposed_provenance(start), (end - start) / size_of::<T>()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_heap_gets_no_vast_page() {
        assert_eq!([4 << 10, 16 << 10, 64 << 10].map(bytes_in_small_pages), [0, 256 << 20, 4 << 30]);
    }
}
