//! Java's memory model, for the accesses that the runtime makes on a program's behalf.
//!
//! They race with the accesses of generated code, which are plain instructions between fences, so they are made the
//! same way. On x86-64 only the fence after a volatile store is an instruction.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::fence;

/// Orders the load as a volatile one, if it is.
#[inline(always)]
pub fn load<T>(is_volatile: bool, load: impl FnOnce() -> T) -> T {
    if is_volatile {
        os::cpu::order_atomics_before_loads();
    }
    let value = load();
    if is_volatile {
        fence(Acquire);
    }
    value
}

#[inline(always)]
pub fn store(is_volatile: bool, store: impl FnOnce()) {
    if is_volatile {
        fence(Release);
    }
    store();
    if is_volatile {
        fence(SeqCst);
    }
}

/// Makes a sequentially consistent exchange count as a volatile load and store, whether it succeeds or not.
#[inline(always)]
pub fn exchange<T>(exchange: impl FnOnce() -> T) -> T {
    let outcome = exchange();
    os::cpu::order_atomics_before_loads();
    outcome
}

/// The fence for safe publication, between initializing an object and any store of a reference to it that another
/// thread may see. Generated code stores references without one, so a call from the runtime into Java passes here, and
/// a runtime stub has the same fence.
#[inline(always)]
pub fn publish() {
    fence(Release);
}
