//! The constants of the protocol that keeps wide flat slots from tearing: an object is biased to one owner thread, or
//! else guarded by a striped seqlock. `docs/flat-storage.md` has the protocol.

/// The owner word of an object that no thread owns. An object whose word was never written is therefore safe.
pub const SHARED: u32 = 0;

/// The seqlocks are a table of `u64`s, each odd while a thread writes a slot that it covers.
pub const STRIPE_COUNT: usize = 1 << 14;
/// One lock covers 512 adjacent bytes, so threads that work on distant memory rarely share a lock or its cache line.
pub const STRIPE_SHIFT: u32 = 9;

/// The lock of the element whose cells start at this address, or of all fields of the object that does.
pub const fn stripe_of(address: usize) -> usize {
    (address >> STRIPE_SHIFT) % STRIPE_COUNT
}
