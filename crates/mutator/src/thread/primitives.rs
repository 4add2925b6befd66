//! The synchronization primitives of the [`protocol`](super::protocol). `tests/protocols` substitutes its own for model
//! checking.

pub use std::sync::atomic::AtomicUsize;

pub use os::futex::Futex;

pub type HandshakeLock = locks::Mutex<locks::rank::Handshake, ()>;

/// A thread that has a CPU reaches a poll within this many spins, which take less time than sleeping on a futex would.
const SPINS_BEFORE_SLEEPING: u32 = 200;

/// Spins while the condition holds, but only for a short time.
pub fn spin_while(condition: impl Fn() -> bool) {
    (0..SPINS_BEFORE_SLEEPING).take_while(|_| condition()).for_each(|_| std::hint::spin_loop());
}

/// Makes the unfenced stores to these words visible, and all others too.
pub fn flush_unfenced<'a>(_: impl Iterator<Item = &'a Futex>) {
    os::fences::fence_others();
}
