//! What the [`protocol`](super::protocol) is built from. The model checker has its own of each.

pub use std::sync::atomic::AtomicUsize;

pub use os::futex::Futex;

pub type HandshakeLock = locks::Mutex<locks::rank::Handshake, ()>;

/// A thread that has a CPU reaches a poll within so many spins, and sooner than sleeping for it would take.
const SPINS_BEFORE_SLEEPING: u32 = 200;

/// Gives up after a short while.
pub fn spin_while(condition: impl Fn() -> bool) {
    (0..SPINS_BEFORE_SLEEPING).take_while(|_| condition()).for_each(|_| std::hint::spin_loop());
}
