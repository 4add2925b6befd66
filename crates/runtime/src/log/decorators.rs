//! What stands in brackets before each line of a log, and the same facts in the name of a log file.

use std::ffi::CStr;
use std::time::{Duration, SystemTime};

/// The long name, the short name and the text of each decorator, in the order in which they are printed.
const ALL: [(&str, &str, Text); 12] = [
    ("time", "t", |_, _| timestamp(Zone::Local)),
    ("utctime", "utc", |_, _| timestamp(Zone::Utc)),
    ("uptime", "u", |uptime, _| format!("{:.3}s", uptime.as_secs_f64())),
    ("timemillis", "tm", |_, _| format!("{}ms", since_epoch().as_millis())),
    ("uptimemillis", "um", |uptime, _| format!("{}ms", uptime.as_millis())),
    ("timenanos", "tn", |_, _| format!("{}ns", monotonic_time().as_nanos())),
    ("uptimenanos", "un", |uptime, _| format!("{}ns", uptime.as_nanos())),
    ("hostname", "hn", |_, _| host_name()),
    ("pid", "p", |_, _| std::process::id().to_string()),
    // SAFETY: the call has no precondition.
    ("tid", "ti", |_, _| unsafe { libc::gettid() }.to_string()),
    ("level", "l", |_, _| "info".into()),
    ("tags", "tg", |_, tags| tags.into()),
];

type Text = fn(uptime: Duration, tags: &str) -> String;

/// A bit for each of [`ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decorators(u16);

impl Default for Decorators {
    fn default() -> Self {
        Self::parse("uptime,level,tags").expect("these are decorators")
    }
}

impl Decorators {
    /// From `none`, or names with commas between them. The error is a name that is not known.
    pub fn parse(names: &str) -> Result<Self, &str> {
        if names.eq_ignore_ascii_case("none") {
            return Ok(Self(0));
        }
        names.split(',').try_fold(Self(0), |set, name| {
            let is_named = |it: &(&str, &str, Text)| name.eq_ignore_ascii_case(it.0) || name.eq_ignore_ascii_case(it.1);
            Ok(Self(set.0 | 1 << ALL.iter().position(is_named).ok_or(name)?))
        })
    }

    pub(super) fn prefix(self, uptime: Duration, tags: &str) -> String {
        let chosen = ALL.iter().enumerate().filter(|(bit, _)| self.0 & 1 << bit != 0);
        let prefix: String = chosen.map(|(_, (.., text))| format!("[{}]", text(uptime, tags))).collect();
        if prefix.is_empty() { prefix } else { prefix + " " }
    }
}

/// Each placeholder of a file's name, with what it stands for.
pub(super) fn placeholders() -> [(&'static str, String); 3] {
    let now = format_time(c"%Y-%m-%d_%H-%M-%S", since_epoch(), Zone::Local);
    [("%p", std::process::id().to_string()), ("%t", now), ("%hn", host_name())]
}

#[derive(Clone, Copy)]
enum Zone {
    Local,
    Utc,
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The clock of `System.nanoTime`.
fn monotonic_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only `now`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// ISO 8601, with milliseconds.
fn timestamp(zone: Zone) -> String {
    let now = since_epoch();
    format_time(c"%Y-%m-%dT%H:%M:%S.#%z", now, zone).replace('#', &format!("{:03}", now.subsec_millis()))
}

fn format_time(format: &CStr, time: Duration, zone: Zone) -> String {
    let (seconds, mut text) = (time.as_secs() as libc::time_t, [0u8; 64]);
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

fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call is told the size of the buffer.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}
