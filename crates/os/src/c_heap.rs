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

/// Grows the calling thread's arena by a few hundred KiB in a few steps, and touches little of it. glibc would take a system call
/// for each page of any arena but the first.
pub fn grow_arena() {
    /// Anything larger would be mapped by itself.
    const STEP: usize = 120 << 10;
    // SAFETY: each block is freed once, and is not used.
    unsafe { std::hint::black_box([(); 3].map(|()| malloc(STEP))).into_iter().for_each(|block| free(block)) };
}
