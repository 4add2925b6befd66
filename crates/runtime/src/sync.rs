//! Monitors as bytecode and native methods use them, with the exceptions that they throw.

use std::time::Duration;

pub use mutator::holds::holds_lock;
use mutator::{Object, Result, Thread};

use crate::exceptions::ThrowingForMonitors;
use crate::monitors;
pub use crate::monitors::waiters;

pub fn enter(thread: &mut Thread, object: &Object) -> Result<()> {
    monitors::enter(thread, object).map_err(|error| thread.throw_for_monitor(error))
}

/// Reaches no safepoint unless it throws.
pub fn exit(thread: &mut Thread, object: &Object) -> Result<()> {
    monitors::exit(thread, object).map_err(|error| thread.throw_for_monitor(error))
}

pub fn with_lock<R>(thread: &mut Thread, object: &Object, action: impl FnOnce(&mut Thread) -> Result<R>) -> Result<R> {
    enter(thread, object)?;
    let result = action(thread);
    exit(thread, object)?;
    result
}

/// Called only by the native method of `Object.wait`, which then returns at once: a virtual thread may
/// have been suspended.
pub fn wait(thread: &mut Thread, object: &Object, timeout: Option<Duration>) -> Result<()> {
    monitors::wait(thread, object, timeout).map_err(|error| thread.throw_for_monitor(error))
}

pub fn notify(thread: &mut Thread, object: &Object) -> Result<()> {
    monitors::notify(thread, object, false).map_err(|error| thread.throw_for_monitor(error))
}

pub fn notify_all(thread: &mut Thread, object: &Object) -> Result<()> {
    monitors::notify(thread, object, true).map_err(|error| thread.throw_for_monitor(error))
}
