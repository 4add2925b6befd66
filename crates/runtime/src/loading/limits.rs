//! Keeping metadata within its limits. Much of it is made by code that cannot fail, so room is checked beforehand.

use code::generated;
use metadata::Class;
use mutator::{Result, Thread, root_tables};

use crate::collection;
use crate::exceptions::Throwing;

/// Makes room to define or redefine a class from a file of this size, or throws `OutOfMemoryError`.
pub(crate) fn make_room(thread: &mut Thread, bytes: usize) -> Result<()> {
    if collection::is_unloading_due() {
        collection::unload_soon(thread);
    }
    let is_within_limit = || matches!(metadata::usage(), (used, most) if used + bytes <= most);
    collect_until(thread, || is_within_limit() && metadata::has_spare_selectors() && has_spare_memory(bytes))
}

/// Called before a step that adds to a class's metadata and cannot fail. It throws only when low memory is used up,
/// whatever the configured limit. Boot classes are exempt: they are few enough to fit in the spare room, and they are
/// needed to report the error.
pub(crate) fn keep_spare(thread: &mut Thread, class: &Class) -> Result<()> {
    if class.loader().is_boot() { Ok(()) } else { collect_until(thread, || has_spare_memory(0)) }
}

fn has_spare_memory(bytes: usize) -> bool {
    metadata::keep_spare(bytes) && root_tables().keep_spare() && generated().has_spare()
}

fn collect_until(thread: &mut Thread, has_room: impl Fn() -> bool) -> Result<()> {
    for collect in [collection::collect_for_metadata, collection::collect_all_for_metadata] {
        if has_room() {
            return Ok(());
        }
        collect(thread);
    }
    if has_room() { Ok(()) } else { Err(thread.exhausted("Metaspace")) }
}
