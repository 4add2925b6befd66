//! The constants of the protocol that keeps wide flat slots from tearing: an object is biased to one owner thread, or
//! else guarded by a striped seqlock. `docs/flat-storage.md` has the protocol.

/// The owner word of an object that no thread owns. An object whose word was never written is therefore safe.
pub const SHARED: u32 = 0;
/// That of a shared array that has not been written since it became so. A writer first makes it [`SHARED`], for good. So it
/// serves a reader as a seqlock that needs no lookup. No thread has this id, since its number would be zero.
pub const UNWRITTEN: u32 = 1 << 30;
/// Compiled code leaves one in this many stores to a shared `Object[]` to the runtime, as a sample.
pub const STORES_PER_SAMPLE: u32 = 256;

/// The seqlocks are a table of `u64`s, each odd while a thread writes a slot that it covers.
pub const STRIPE_COUNT: usize = 1 << 14;
/// One lock covers 512 adjacent bytes, so threads that work on distant memory rarely share a lock or its cache line.
pub const STRIPE_SHIFT: u32 = 9;
pub const STRIPE_BYTES: usize = 1 << STRIPE_SHIFT;

/// The lock of all fields of the object at this address. For an element, its index times its stride is added to the array's.
pub const fn stripe_of(address: usize) -> usize {
    (address >> STRIPE_SHIFT) % STRIPE_COUNT
}
