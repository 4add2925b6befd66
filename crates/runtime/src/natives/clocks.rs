//! The clocks of `java.lang.System`, which compiled code calls directly.

use std::time::{Duration, SystemTime};

pub fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub extern "C" fn current_millis() -> i64 {
    since_epoch().as_millis() as i64
}

/// It is `CLOCK_MONOTONIC` itself, since Java code compares it with what native code reads.
pub extern "C" fn nano_time() -> i64 {
    os::clock::monotonic().as_nanos() as i64
}
