//! The clock of the LRU policy for soft references. The library copies it into a reference at each use, and the
//! collector compares the two.

use heap::RawObject;
use metadata::known_classes;
use mutator::thread::StoppedWorld;
use mutator::{SlotAccess, heap};

known_classes! {
    soft_reference = "java/lang/ref/SoftReference" {
        field CLOCK = "clock";
        field TIMESTAMP = "timestamp";
    }
}

/// Call it once `SoftReference` is loaded.
pub(crate) fn start_soft_clock() {
    // SAFETY: the field is a `long` of `SoftReference`, so every soft reference has it.
    unsafe { heap().set_soft_timestamp_offset(soft_reference::TIMESTAMP.offset) };
}

pub(super) fn set_clock(world: &StoppedWorld, clock: i64) {
    let mirror =
        soft_reference::CLASS.if_loaded().map(|class| RawObject(class.mirror_slot().raw(world.thread()).address()));
    if let Some(mirror) = mirror.filter(|mirror| !mirror.is_null()) {
        // SAFETY: the mirror holds this static `long`, and no other thread is running.
        unsafe { mirror.field::<i64>(soft_reference::CLOCK.offset as usize).write(clock) };
    }
}
