//! Striped seqlocks, which guard the flat slots of shared objects. A slot's address selects its stripe. Compiled code
//! has the same steps in line.
//!
//! A writer makes the sequence odd with a compare-and-swap, stores, and makes it even again. A reader accepts what it
//! loaded if the sequence was even before and is the same after; with 64 bits it never wraps. Neither reaches a
//! safepoint meanwhile, so all threads that are accessing a slot agree on its address, and so on its stripe.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

use vmdata::sharing::{STRIPE_COUNT, stripe_of};

/// After this many tries the writer has probably lost its CPU.
const SPINS_BEFORE_YIELDING: u32 = 100;

static STRIPES: [AtomicU64; STRIPE_COUNT] = [const { AtomicU64::new(0) }; STRIPE_COUNT];

pub fn table_address() -> usize {
    STRIPES.as_ptr().expose_provenance()
}

#[derive(Clone, Copy)]
pub(super) struct Stripe(&'static AtomicU64);

impl Stripe {
    pub fn of(address: usize) -> Self {
        Self(&STRIPES[stripe_of(address)])
    }

    /// `load` may run several times, and must not follow a reference.
    pub fn read<T>(self, load: impl Fn() -> T) -> T {
        self.until(|sequence| {
            let loaded = load();
            fence(Acquire);
            (self.0.load(Relaxed) == sequence).then_some(loaded)
        })
    }

    pub fn write<T>(self, store: impl FnOnce() -> T) -> T {
        let sequence = self.until(|sequence| self.0.compare_exchange(sequence, sequence + 1, SeqCst, Relaxed).ok());
        fence(Release);
        let result = store();
        self.0.store(sequence + 2, Release);
        result
    }

    /// Retries `attempt` until it succeeds. It is called only with an even sequence, when no writer is active.
    fn until<T>(self, attempt: impl Fn(u64) -> Option<T>) -> T {
        let mut spins = 0;
        loop {
            if let Some(result) = Some(self.0.load(Acquire)).filter(|sequence| sequence % 2 == 0).and_then(&attempt) {
                return result;
            }
            if spins < SPINS_BEFORE_YIELDING {
                spins += 1;
                std::hint::spin_loop();
            } else {
                std::thread::yield_now();
            }
        }
    }
}
