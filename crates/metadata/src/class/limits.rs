//! How much metadata there is, and whether there is room for more.

use std::alloc::Layout;

use super::boot_loader;
use crate::{config, metadata};

/// No class is defined once metadata takes this much. The rest of low memory is left for linking and running the
/// classes that exist.
const MOST_BYTES: usize = 1 << 30;

/// HotSpot maps about this much of the JDK's classes from an archive, which a user's limit does not count.
const UNCOUNTED_BOOT_BYTES: usize = 16 << 20;

/// Classes take up to twice the room that HotSpot counts for them, and a limit that was chosen for HotSpot must be
/// enough here too.
const BYTES_PER_COUNTED_BYTE: usize = 2;

/// The bytes of metadata that count against its limit, and that limit. Linking and running classes may pass it.
pub fn usage() -> (usize, usize) {
    let used = metadata().space.used_bytes();
    match config().max_bytes.filter(|&limit| limit < MOST_BYTES / BYTES_PER_COUNTED_BYTE) {
        Some(limit) => {
            let of_boot = boot_loader().loader_data.arena.taken_bytes();
            (used.saturating_sub(of_boot.min(UNCOUNTED_BOOT_BYTES)) / BYTES_PER_COUNTED_BYTE, limit)
        }
        None => (used, MOST_BYTES),
    }
}

/// Memory for the VM's own use, which counts as the boot loader's.
pub fn permanent_bytes<const N: usize>() -> &'static mut [u8; N] {
    let layout = Layout::from_size_align(N, align_of::<u128>()).expect("it fits in memory");
    // SAFETY: the memory is fresh and zeroed, and that arena is never freed.
    unsafe { &mut *boot_loader().loader_data.arena.zeroed(layout).as_ptr() }
}

/// Makes sure of room for one allocation of `bytes`, and of a margin for all that is allocated before the next check.
/// Returns `false` if there is none.
pub fn keep_spare(bytes: usize) -> bool {
    metadata().space.keep_spare(bytes)
}
