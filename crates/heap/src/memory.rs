//! Address space from the kernel, and tables in it whose pages cost nothing until they are touched.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::{io, marker::PhantomData, ptr};

const HUGE_PAGE_BYTES: usize = 2 << 20;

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

    /// Maps `bytes` as low in `window` as a coarse search finds room, aligned to huge pages and asking for them.
    pub fn lowest_in(window: Range<usize>, bytes: usize) -> io::Result<Self> {
        const STEP: usize = 256 << 20;
        let starts = (window.start.next_multiple_of(HUGE_PAGE_BYTES)..=window.end.saturating_sub(bytes)).step_by(STEP);
        for start in starts {
            match Self::new(start, bytes, libc::MAP_FIXED_NOREPLACE) {
                Ok(mapping) if mapping.0.start == start => {
                    // SAFETY: this advice changes no contents. A kernel without huge pages refuses it, which is fine.
                    unsafe { libc::madvise(ptr::with_exposed_provenance_mut(start), bytes, libc::MADV_HUGEPAGE) };
                    return Ok(mapping);
                }
                Err(error) if error.raw_os_error() != Some(libc::EEXIST) => return Err(error),
                _ => {}
            }
        }
        Err(io::ErrorKind::OutOfMemory.into())
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Zeroes `range`, which starts on a page, and gives its memory back to the kernel.
    ///
    /// # Safety
    /// Nothing relies on the contents of the range.
    pub unsafe fn discard(&self, range: Range<usize>) {
        assert!(self.0.start <= range.start && range.end <= self.0.end);
        let start = ptr::with_exposed_provenance_mut::<u8>(range.start);
        // SAFETY: the range is ours, and unused by the caller's promise. The kernel refuses locked pages.
        unsafe {
            if libc::madvise(start.cast(), range.len(), libc::MADV_DONTNEED) != 0 {
                start.write_bytes(0, range.len());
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

/// A slice that starts out as zeros.
pub struct Table<T>(Mapping, PhantomData<T>);

impl<T: Entry> Table<T> {
    pub fn new(length: usize) -> io::Result<Self> {
        Ok(Self(Mapping::new(0, length * size_of::<T>(), 0)?, PhantomData))
    }

    /// Zeroes every entry and gives the memory back.
    pub fn reset(&mut self) {
        // SAFETY: the borrow is exclusive, and zeros are valid entries.
        unsafe { self.0.discard(self.0.range()) };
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
