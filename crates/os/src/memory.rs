//! Memory from the kernel. A page costs nothing until it is touched, and all but that of a [`MappedFile`] is private,
//! anonymous and starts as zeros.
//!
//! Addresses are integers with exposed provenance, since generated code uses them too. No mapping replaces another.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::{io, ptr};

/// The bytes in one of the kernel's pages, which on AArch64 may be 4, 16 or 64 KiB.
pub fn page_size() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The bytes in a huge page where pages have 4 KiB.
pub const HUGE_PAGE_BYTES: usize = 2 << 20;

/// What a mapping may hold. Both kinds are readable and writable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Data,
    Code,
}

/// A range of address space, which is unmapped when this is dropped.
pub struct Mapping(Range<usize>);

impl Mapping {
    /// Reserves address space wherever the kernel likes, without counting it against the memory that can be committed.
    pub fn reserve(bytes: usize, contents: Contents) -> io::Result<Self> {
        Self::new(0, bytes, contents, libc::MAP_NORESERVE)
    }

    /// Like [`Self::reserve`], at `address`. The error is `AlreadyExists` if part of the range is taken.
    pub fn reserve_at(address: usize, bytes: usize, contents: Contents) -> io::Result<Self> {
        let mapping = Self::new(address, bytes, contents, libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE)?;
        // Before Linux 4.17 the flag is ignored, and the kernel maps elsewhere if the range is taken.
        if mapping.0.start == address { Ok(mapping) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    /// Maps memory that is all going to be used, so that the kernel refuses now what it could not back later.
    pub fn commit(bytes: usize, contents: Contents) -> io::Result<Self> {
        Self::new(0, bytes, contents, 0)
    }

    fn new(address: usize, bytes: usize, contents: Contents, flags: c_int) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | flags;
        let access = libc::PROT_READ | libc::PROT_WRITE | if contents == Contents::Code { libc::PROT_EXEC } else { 0 };
        // SAFETY: none of the flags that are passed here replaces an existing mapping.
        let start = unsafe { libc::mmap(ptr::without_provenance_mut(address), bytes, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(start.expose_provenance()..start.addr() + bytes))
    }

    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Keeps the memory for the rest of the process's life, and returns its start.
    pub fn leak(self) -> usize {
        std::mem::ManuallyDrop::new(self).0.start
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users borrow from us.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.0.start), self.0.len()) };
    }
}

/// A file that stays mapped for the rest of the process's life.
#[derive(Clone, Copy)]
pub struct MappedFile(&'static [u8]);

impl MappedFile {
    /// # Safety
    /// The bytes are a whole mapping of a file, which is read-only, and the file does not change.
    pub unsafe fn new(bytes: &'static [u8]) -> Self {
        Self(bytes)
    }

    /// The same bytes with the file's lifetime, if they lie in it.
    pub fn part(self, bytes: &[u8]) -> Option<&'static [u8]> {
        self.get(self.place_of(bytes)?)
    }

    /// The offsets of the bytes, if they lie in the file.
    pub fn place_of(self, bytes: &[u8]) -> Option<Range<usize>> {
        let start = bytes.as_ptr().addr().checked_sub(self.0.as_ptr().addr())?;
        Some(start..start + bytes.len()).filter(|place| place.end <= self.0.len())
    }

    pub fn get(self, place: Range<usize>) -> Option<&'static [u8]> {
        self.0.get(place)
    }

    /// Takes its pages out of the resident set. They stay in the page cache, from which the next access maps them again.
    pub fn release_pages(self) {
        // SAFETY: the pages come back from the file, with the same contents.
        unsafe { libc::madvise(self.0.as_ptr().cast_mut().cast(), self.0.len(), libc::MADV_DONTNEED) };
    }
}

/// The bytes of the process's resident set that belong to no file.
pub fn anonymous_bytes() -> Option<usize> {
    let mut text = [0; 160];
    let length = io::Read::read(&mut std::fs::File::open("/proc/self/statm").ok()?, &mut text).ok()?;
    let mut pages = str::from_utf8(&text[..length]).ok()?.split(' ').skip(1).map(|pages| pages.parse::<usize>().ok());
    let (resident, of_files) = (pages.next()??, pages.next()??);
    Some(resident.saturating_sub(of_files) * page_size())
}

/// Has the kernel back whole pages with memory now, and changes no byte. Before Linux 5.14 it does nothing.
pub fn populate(range: Range<usize>) {
    // SAFETY: the call neither reads nor writes, and fails for addresses that are not mapped.
    unsafe {
        libc::madvise(std::ptr::with_exposed_provenance_mut(range.start), range.len(), libc::MADV_POPULATE_WRITE)
    };
}

/// Has the kernel back the page at `address` now, and changes no byte. Unlike [`populate`], a fault does not hold up
/// the threads that change other mappings meanwhile.
///
/// # Safety
/// The address is in writable memory, such as the heap, in which an atomic access may race with others.
pub unsafe fn touch(address: usize) {
    // SAFETY: the caller's promise. The exchange stores only what it has just found there.
    _ = unsafe { AtomicU8::from_ptr(ptr::with_exposed_provenance_mut(address)) }
        .compare_exchange(0, 0, Relaxed, Relaxed);
}

/// Asks for transparent huge pages in `range`, or for none. A kernel that has none ignores the advice.
pub fn advise_huge_pages(range: Range<usize>, wanted: bool) {
    let advice = if wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    if !range.is_empty() {
        // SAFETY: this advice changes no contents, whatever the range.
        unsafe { libc::madvise(ptr::with_exposed_provenance_mut(range.start), range.len(), advice) };
    }
}

/// Bytes that are never freed. Each huge page that they fill is asked for as one.
pub fn leak_dense(bytes: usize) -> io::Result<&'static mut [u8]> {
    let start = Mapping::reserve(bytes + HUGE_PAGE_BYTES, Contents::Data)?.leak().next_multiple_of(HUGE_PAGE_BYTES);
    advise_huge_pages(start..start + bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, true);
    // SAFETY: the bytes lie in a fresh mapping, which stays, and which nothing else refers to.
    Ok(unsafe { std::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), bytes) })
}

/// Zeroes `range`, and gives the pages that lie wholly inside it back to the kernel.
///
/// # Safety
/// The range is private, anonymous memory, and nothing relies on its contents.
pub unsafe fn discard(range: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { discard_in_pages_of(page_size(), range) }
}

/// # Safety
/// As for [`discard`].
unsafe fn discard_in_pages_of(page_size: usize, range: Range<usize>) {
    let start = range.start.next_multiple_of(page_size).min(range.end);
    let end = (range.end / page_size * page_size).max(start);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discarding_zeroes_exactly_its_range_whatever_the_page_size() {
        const BYTES: usize = 1 << 20;
        let mapping = Mapping::reserve(BYTES, Contents::Data).unwrap();
        let start = mapping.range().start;
        let pointer = ptr::with_exposed_provenance_mut::<u8>(start);
        for page in [4 << 10, 16 << 10, 64 << 10].into_iter().filter(|&page| page >= page_size()) {
            for range in [0..BYTES, 1024..2048, 8192..24_576, 5000..300_000, 65_536..65_536] {
                // SAFETY: the mapping is ours.
                let bytes = unsafe {
                    pointer.write_bytes(1, BYTES);
                    discard_in_pages_of(page, start + range.start..start + range.end);
                    std::slice::from_raw_parts(pointer, BYTES)
                };
                assert!(bytes.iter().enumerate().all(|(at, &byte)| (byte == 0) == range.contains(&at)));
            }
        }
    }

    #[test]
    fn a_mapped_file_knows_its_parts_and_keeps_its_contents() {
        use std::os::fd::AsRawFd;
        let path = std::env::current_exe().unwrap();
        let (file, contents) = (std::fs::File::open(&path).unwrap(), std::fs::read(&path).unwrap());
        // SAFETY: the mapping is new, read-only and never removed, and a running program's file cannot be written.
        let mapped = unsafe {
            let (access, descriptor) = (libc::PROT_READ, file.as_raw_fd());
            let start = libc::mmap(ptr::null_mut(), contents.len(), access, libc::MAP_SHARED, descriptor, 0);
            assert_ne!(start, libc::MAP_FAILED);
            MappedFile::new(std::slice::from_raw_parts(start.cast(), contents.len()))
        };
        assert!(mapped.0 == contents);
        mapped.release_pages();
        assert!(mapped.0 == contents && anonymous_bytes().is_some());
        assert_eq!(mapped.part(&mapped.0[9..99]).map(<[u8]>::as_ptr_range), Some(mapped.0[9..99].as_ptr_range()));
        assert!(
            mapped.part(&contents[9..99]).is_none() && MappedFile(&mapped.0[..98]).part(&mapped.0[9..99]).is_none()
        );
    }

    #[test]
    fn a_range_that_is_taken_is_refused() {
        let taken = Mapping::commit(page_size(), Contents::Data).unwrap().leak();
        let error = Mapping::reserve_at(taken, page_size(), Contents::Data).err().unwrap();
        assert_eq!(error.kind(), io::ErrorKind::AlreadyExists);
    }
}
