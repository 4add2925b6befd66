//! What `/proc` says of the machine and the process. A figure that cannot be read is `None`.

use std::fs::read_to_string;

use rustc_hash::FxHashSet;

/// The values of the lines of the form `key: value` or `key value`.
fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let rests = text.lines().filter_map(move |line| line.strip_prefix(key));
    rests.filter(|rest| rest.starts_with([':', ' ', '\t'])).map(|rest| rest.trim_start_matches([':', ' ', '\t']))
}

/// Figures that a file gives in kibibytes.
fn bytes_in<const N: usize>(file: &str, keys: [&str; N]) -> [Option<u64>; N] {
    let text = read_to_string(file).unwrap_or_default();
    keys.map(|key| Some(values(&text, key).next()?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10))
}

/// The total and the used bytes.
pub fn memory() -> Option<(u64, u64)> {
    let [total, available] = bytes_in("/proc/meminfo", ["MemTotal", "MemAvailable"]);
    Some((total?, total?.saturating_sub(available?)))
}

/// The total and the free bytes.
pub fn swap() -> Option<(u64, u64)> {
    let [total, free] = bytes_in("/proc/meminfo", ["SwapTotal", "SwapFree"]);
    total.zip(free)
}

/// The process's resident bytes, and their peak.
pub fn resident() -> Option<(u64, u64)> {
    let [now, peak] = bytes_in("/proc/self/status", ["VmRSS", "VmHWM"]);
    now.zip(peak)
}

/// The clock ticks of all processors together since the machine started.
#[derive(Clone, Copy)]
pub struct Activity {
    pub total: u64,
    pub busy: u64,
    pub context_switches: Option<u64>,
}

pub fn activity() -> Option<Activity> {
    parse_activity(&read_to_string("/proc/stat").ok()?)
}

fn parse_activity(text: &str) -> Option<Activity> {
    // The columns after these count guests, whose time is in the first two already.
    let columns = values(text, "cpu").next()?.split(' ').take(8).map(|it| it.parse().ok());
    let columns: Vec<u64> = columns.collect::<Option<_>>()?;
    let (total, idle) = (columns.iter().sum::<u64>(), columns.get(3)? + columns.get(4)?);
    Some(Activity {
        total,
        busy: total - idle,
        context_switches: values(text, "ctxt").next().and_then(|it| it.parse().ok()),
    })
}

/// The clock ticks that the process, or one of its threads, has spent in user mode and in the kernel.
pub fn cpu_ticks(thread: Option<u32>) -> Option<[u64; 2]> {
    let file = thread.map_or("/proc/self/stat".into(), |id| format!("/proc/self/task/{id}/stat"));
    parse_cpu_ticks(&String::from_utf8_lossy(&std::fs::read(file).ok()?))
}

fn parse_cpu_ticks(text: &str) -> Option<[u64; 2]> {
    // The name, in parentheses, may hold anything. Eleven columns lie between it and the times.
    let mut times = text.rsplit_once(") ")?.1.split(' ').skip(11).map(|it| it.parse().ok());
    Some([times.next()??, times.next()??])
}

pub struct Processors {
    pub model: Option<String>,
    pub sockets: Option<usize>,
    pub cores: Option<usize>,
    pub threads: Option<usize>,
}

pub fn processors() -> Processors {
    let text = read_to_string("/proc/cpuinfo").unwrap_or_default();
    let known = |count: usize| Some(count).filter(|&count| count > 0);
    let cores: FxHashSet<_> = values(&text, "physical id").zip(values(&text, "core id")).collect();
    Processors {
        model: values(&text, "model name").next().map(Into::into),
        sockets: known(cores.iter().map(|core| core.0).collect::<FxHashSet<_>>().len()),
        cores: known(cores.len()),
        threads: known(values(&text, "processor").count()),
    }
}

/// The distribution's name and the kernel's.
pub fn system() -> String {
    let release = read_to_string("/etc/os-release").unwrap_or_default();
    let name = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME=")).map(|it| it.trim_matches('"'));
    let kernel = ["ostype", "osrelease", "version"].map(|it| read_to_string(format!("/proc/sys/kernel/{it}")));
    let kernel: Vec<_> = kernel.iter().flatten().map(|it| it.trim()).chain([std::env::consts::ARCH]).collect();
    format!("{}\nuname: {}", name.unwrap_or("Linux"), kernel.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_found_in_their_columns() {
        let activity = parse_activity("cpu  1 2 4 8 16 32 64 128 256 512\ncpu0 1 1 1 1 1\nctxt 77\n").unwrap();
        assert_eq!((activity.total, activity.busy, activity.context_switches), (255, 231, Some(77)));
        assert_eq!(parse_cpu_ticks("7 (a) b) S 1 2 3 4 5 6 7 8 9 10 110 120 13"), Some([110, 120]));
    }
}
