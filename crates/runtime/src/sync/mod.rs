//! Java's monitors.
//!
//! Who owns a lock, and how often, is written only in the owner: in its lock stack, and past that in its overflow list.
//! The mark word says *unlocked*, *locked*, or *inflated*, which is locked with a slow path needed to unlock. It is
//! inflated whenever a thread is queued with nobody yet woken to take its place, or the owner holds it in a way that
//! the fast path would miscount. Threads queue in a side table, by the object's identity hash.
//!
//! Unlocking an inflated mark makes it unlocked and wakes one blocked thread and one suspended thread, so that no blocked
//! thread depends on one that may get no carrier. Each, like any that has been queued, takes the lock as inflated, so
//! that its own unlocking wakes the next. Others may barge in meanwhile by the fast path.

mod lock;
mod ownership;
mod queues;
mod spinning;
mod suspension;
mod wait;

pub(crate) use lock::release_all;
pub use lock::{enter, exit, with_lock};
pub use ownership::holds_lock;
pub(crate) use ownership::{all_holds, holds_of, move_holds_in, move_holds_out};
pub use queues::waiters;
pub(crate) use suspension::{Acquisition, enter_or_suspend};
pub use wait::{notify, notify_all, wait};
