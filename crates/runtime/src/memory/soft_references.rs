//! The clock by which soft references age. The library copies it into a reference at each use, and the heap compares them.

use crate::thread::StoppedWorld;
use crate::{Result, Thread, vm};

crate::known_classes! {
    soft_reference = "java/lang/ref/SoftReference" {
        field CLOCK = "clock";
        field TIMESTAMP = "timestamp";
    }
}

/// The class is loaded at the start, or its first instances would seem as old as the VM.
pub(crate) fn start(thread: &Thread) -> Result<()> {
    soft_reference::CLASS.load(thread)?;
    // SAFETY: the field is a `long` of the class that gives references this strength.
    unsafe { vm().heap.set_soft_timestamp_offset(soft_reference::TIMESTAMP.offset) };
    Ok(())
}

pub(super) fn set_clock(_world: &StoppedWorld, clock: i64) {
    let mirror = soft_reference::CLASS.if_loaded().map(|class| class.mirror_root().raw());
    if let Some(mirror) = mirror.filter(|mirror| !mirror.is_null()) {
        // SAFETY: the mirror holds this static `long`, and no other thread is running.
        unsafe { mirror.field::<i64>(soft_reference::CLOCK.offset as usize).write(clock) };
    }
}
