//! Clocks that `std` does not show: the monotonic clock's own reading, CPU times, and the calendar.

use std::ffi::CStr;
use std::time::Duration;

/// The reading of `CLOCK_MONOTONIC`, which can be compared with what C code reads.
#[inline]
pub fn monotonic() -> Duration {
    read(libc::CLOCK_MONOTONIC)
}

/// The CPU time of all threads of the process.
pub fn process_cpu_time() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// The CPU-time clock of one thread, which any thread may read. It reads zero once its thread has ended, as does the
/// default, which is no thread's.
#[derive(Clone, Copy, Default)]
pub struct ThreadClock(libc::clockid_t);

impl ThreadClock {
    pub fn current() -> Self {
        let mut clock = Self::default();
        // SAFETY: the call writes only the clock's id.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock.0) };
        clock
    }

    pub fn cpu_time(self, only_user_mode: bool) -> Duration {
        // Linux has the kind of a thread's clock in the low bits of its id.
        const KIND: libc::clockid_t = 3;
        const USER_MODE: libc::clockid_t = 1;
        match self.0 {
            0 => Duration::ZERO,
            id => read(if only_user_mode { id & !KIND | USER_MODE } else { id }),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Zone {
    Local,
    Utc,
}

/// Formats a time as `strftime` does. The result is empty if it needs more than 63 bytes.
pub fn format_time(format: &CStr, since_epoch: Duration, zone: Zone) -> String {
    let (seconds, mut text) = (since_epoch.as_secs() as libc::time_t, [0u8; 64]);
    // SAFETY: zeros are a valid `tm`, and `strftime` is told the size of the buffer.
    let length = unsafe {
        let mut parts = std::mem::zeroed();
        match zone {
            Zone::Local => libc::localtime_r(&seconds, &mut parts),
            Zone::Utc => libc::gmtime_r(&seconds, &mut parts),
        };
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}

#[inline]
fn read(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threads_clock_counts_its_work_and_not_its_sleep() {
        let clock = ThreadClock::current();
        let (before, started) = (clock.cpu_time(false), monotonic());
        std::thread::sleep(Duration::from_millis(100));
        let used = clock.cpu_time(false) - before;
        assert!(!before.is_zero() && used < (monotonic() - started) / 2);
        assert_eq!(ThreadClock::default().cpu_time(false), Duration::ZERO);
    }

    #[test]
    fn a_time_is_formatted_in_utc() {
        let time = Duration::from_secs(1_000_000_000);
        assert_eq!(format_time(c"%Y-%m-%dT%H:%M:%S%z", time, Zone::Utc), "2001-09-09T01:46:40+0000");
    }
}
