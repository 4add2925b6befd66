//! What stands in brackets before each line of a log, and the same facts in the name of a log file.

use std::time::{Duration, SystemTime};

use os::clock::{self, Zone, format_time};
use os::machine::host_name;

/// The long name, the short name and the text of each decorator, in the order in which they are printed.
const ALL: [(&str, &str, Text); 12] = [
    ("time", "t", |_, _| timestamp(Zone::Local)),
    ("utctime", "utc", |_, _| timestamp(Zone::Utc)),
    ("uptime", "u", |uptime, _| format!("{:.3}s", uptime.as_secs_f64())),
    ("timemillis", "tm", |_, _| format!("{}ms", since_epoch().as_millis())),
    ("uptimemillis", "um", |uptime, _| format!("{}ms", uptime.as_millis())),
    ("timenanos", "tn", |_, _| format!("{}ns", clock::monotonic().as_nanos())),
    ("uptimenanos", "un", |uptime, _| format!("{}ns", uptime.as_nanos())),
    ("hostname", "hn", |_, _| host_name()),
    ("pid", "p", |_, _| std::process::id().to_string()),
    ("tid", "ti", |_, _| os::thread::id().to_string()),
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

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// ISO 8601, with milliseconds.
fn timestamp(zone: Zone) -> String {
    let now = since_epoch();
    format_time(c"%Y-%m-%dT%H:%M:%S.#%z", now, zone).replace('#', &format!("{:03}", now.subsec_millis()))
}
