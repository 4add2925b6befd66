//! Ends the bindings of scoped values where the library's own `finally` cannot run.
//!
//! At a `StackOverflowError` or an `OutOfMemoryError`, HotSpot clears a thread's bindings and has the library search
//! the stack for them. Here they stay exact. After an overflow the `finally` runs in the
//! [reserved zone](super::reserve), and this module covers a deoptimization that runs out of memory.

use code::frames;
use code::frames::{CompiledFrame, FrameKind};
use heap::RawObject;
use metadata::{Method, known_classes};
use mutator::{Object, Thread};

known_classes! {
    carrier = "java/lang/ScopedValue$Carrier" {}
    snapshot = "java/lang/ScopedValue$Snapshot" {
        field PREVIOUS = "prev";
    }
    java_thread = "java/lang/Thread" {
        field BINDINGS = "scopedValueBindings";
    }
}

/// The local of a binding method that has the new bindings.
const SNAPSHOT: u16 = 1;

/// Whether bindings last for as long as this method runs.
pub(super) fn binds(method: &Method) -> bool {
    method.name() == "runWith" && method.holder().name() == carrier::CLASS.name()
}

/// For a compiled frame that is unwound without running its handlers, because there was no memory to deoptimize it.
pub(super) fn end_bindings_of(thread: &Thread, frame: CompiledFrame) {
    frames::inspect(FrameKind::Compiled(frame), |at, _, local| {
        if binds(at.method) {
            thread.scoped_value_cache.replace(thread, None);
            // SAFETY: the local is null or a reference of this thread's own frame.
            let ended = unsafe { Object::from_raw(thread, RawObject(local(SNAPSHOT))) };
            if let Some((current, ended)) = thread.object().zip(ended) {
                current.set_reference(&java_thread::BINDINGS, ended.reference(&snapshot::PREVIOUS).as_ref());
            }
        }
    });
}
