//! The margin at the low end of a thread's stack, beyond the limit for Java frames. Native code that overflows it gets
//! a crash report.
//!
//! The margin doubles as the alternate signal stack. The kernel switches to it only if the stack pointer is outside it,
//! and then either the margin is unused or the stack has overflowed.

use std::ops::Range;

/// Stack for Rust and C code: the runtime, the collector, native methods and signal handlers. The fifth of it next to
/// the Java frames is also the reserved zone of JEP 270.
pub const NATIVE_STACK_MARGIN: usize = 160 << 10;

/// Readies the calling thread's stack, and returns it and its reserved zone, whose end is the limit for Java frames.
///
/// The C library may hand out the larger stack of a thread that has ended. No more than `most_bytes` of it are used, so that
/// a virtual thread's frames fit on any carrier.
pub(super) fn prepare(most_bytes: usize) -> (Range<usize>, Range<usize>) {
    let stack = os::stack::Stack::current();
    // A thread that someone else made may have a very small stack.
    let margin = NATIVE_STACK_MARGIN.min(stack.range().len() / 2);
    let start = stack.range().end - stack.range().len().min(most_bytes);
    if margin == NATIVE_STACK_MARGIN {
        // SAFETY: the margin is at most half of the stack, and a fault in it ends the process.
        unsafe { stack.handle_signals_in_lowest(margin) };
    }
    (stack.range(), start + margin - margin / 5..start + margin)
}
