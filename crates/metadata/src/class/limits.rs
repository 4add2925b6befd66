//! How much metadata there is, and whether there is room for more.

use super::boot_loader;
use crate::{config, metadata};

/// Classes are defined up to this. The rest of low memory is for those that exist to be linked and run.
const MOST_BYTES: usize = 1 << 30;

/// HotSpot maps about this much of the JDK's classes from an archive, which a user's limit does not count.
const UNCOUNTED_BOOT_BYTES: usize = 16 << 20;

/// Classes take up to twice the room that HotSpot counts, and a limit that was chosen there must do here.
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

/// Whether there is, or now is, room for one allocation of `bytes` and for all that may come before the next check.
pub fn keep_spare(bytes: usize) -> bool {
    metadata().space.keep_spare(bytes)
}
