//! What this layer asks of the ones above it, which know frames, exceptions and compiled code.

use metadata::Class;

use crate::object::{Object, Raw, Result, Thrown};
use crate::thread::{Thread, ThreadData};

/// Why an `OutOfMemoryError` is thrown, other than for a full heap.
#[derive(Clone, Copy)]
pub enum Shortage {
    ArrayTooLong,
    NativeMemory,
}

pub trait Upcalls: Sync {
    /// The address of zeroed memory for an object that does not fit the thread's TLAB, after as many collections as
    /// help.
    fn allocate(&self, thread: &mut Thread, class: &Class, bytes: usize) -> Result<usize>;

    /// An object has been allocated, while [allocations are observed](crate::observe_allocations). Its fields may be
    /// yet to be written.
    fn allocated(&self, thread: &mut Thread, object: &Object);

    fn out_of_memory(&self, thread: &mut Thread, shortage: Shortage) -> Thrown;

    /// A thread that is stopped in a handshake no longer owns `object`, or any object if that is `None`.
    fn ownership_lost(&self, stopped: &ThreadData, object: Option<Raw>);

    /// New instances of the class start without an owner from now on.
    fn allocated_shared(&self, thread: &mut Thread, class: &Class);

    /// A value has been read from a flat slot into a new object.
    fn value_copied(&self, thread: &Thread, copy: &Object);
}
