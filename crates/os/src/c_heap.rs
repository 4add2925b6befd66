//! The C library's allocator: blocks that change hands with C code, and its tuning.

pub use libc::{calloc, free, malloc, realloc};

/// Caps the number of arenas, for each of which glibc reserves 64 MiB of address space. Other C libraries have none.
pub fn limit_arenas(count: usize) {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no precondition.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, count.try_into().unwrap_or(i32::MAX))
    };
    #[cfg(not(target_env = "gnu"))]
    let _ = count;
}

/// Gives freed memory, which glibc otherwise keeps, back to the kernel.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no precondition.
    unsafe {
        libc::malloc_trim(0)
    };
}
