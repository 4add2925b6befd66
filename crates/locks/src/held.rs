//! The ranks that the current thread holds, as a bit set. A release build keeps no record.

use std::cell::Cell;

use crate::rank::{NAMES, Rank};

thread_local! {
    static HELD: Cell<u64> = const { Cell::new(0) };
}

const _: () = assert!(NAMES.len() <= u64::BITS as usize);

/// The bit of one lock, which is cleared when this is dropped.
pub struct Held(#[cfg(debug_assertions)] u64);

fn innermost() -> Option<usize> {
    HELD.get().checked_ilog2().map(|position| position as usize)
}

impl Held {
    #[inline]
    #[track_caller]
    pub fn in_order<R: Rank>() -> Self {
        if cfg!(debug_assertions) {
            if let Some(held) = innermost().filter(|&held| held >= R::POSITION) {
                // Reporting the panic takes locks too.
                HELD.set(0);
                panic!("lock order: {} is taken while {} is held", NAMES[R::POSITION], NAMES[held]);
            }
            HELD.set(HELD.get() | 1 << R::POSITION);
        }
        Self(
            #[cfg(debug_assertions)]
            (1 << R::POSITION),
        )
    }
}

#[cfg(debug_assertions)]
impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        HELD.set(HELD.get() & !self.0);
    }
}

/// Checks that the thread holds no lock, at a place where it may stop for a safepoint. Otherwise a running thread could
/// be waiting for that lock, and would never reach the safepoint itself.
#[inline]
#[track_caller]
pub fn assert_none_held() {
    if cfg!(debug_assertions)
        && let Some(held) = innermost()
    {
        HELD.set(0);
        panic!("lock order: {} is held where the thread may stop for a safepoint", NAMES[held]);
    }
}
