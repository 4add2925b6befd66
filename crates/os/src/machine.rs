//! The machine, and the memory and processors that the process may use: all, or less under a container's cgroups.

use std::cell::Cell;
use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static OWN_GROUPS: LazyLock<ControlGroups> = LazyLock::new(|| {
    ControlGroups::new(&std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default(), Path::new("/sys/fs/cgroup"))
});

pub fn memory(container_support: bool) -> usize {
    // SAFETY: the call has no precondition.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize * crate::memory::page_size();
    container_support.then(|| OWN_GROUPS.memory()).flatten().map_or(physical, |limit| limit.min(physical))
}

pub fn processors(container_support: bool) -> NonZeroUsize {
    // SAFETY: zeros are an empty set, and the call is told its size.
    let allowed = unsafe {
        let mut set = std::mem::zeroed();
        (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then(|| libc::CPU_COUNT(&set) as usize)
    };
    let quota = container_support.then(recent_quota).flatten();
    let count = allowed.unwrap_or_else(online_processors).min(quota.unwrap_or(usize::MAX));
    NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN)
}

/// Reading it takes several files, and some programs ask for the processors all the time.
fn recent_quota() -> Option<usize> {
    const LIFETIME: Duration = Duration::from_millis(20);
    thread_local!(static LAST: Cell<Option<(Instant, Option<usize>)>> = const { Cell::new(None) });
    let recent = LAST.get().filter(|(read_at, _)| read_at.elapsed() < LIFETIME);
    let reading = recent.unwrap_or_else(|| (Instant::now(), OWN_GROUPS.processors()));
    LAST.set(Some(reading));
    reading.1
}

/// Whether a control group gives the process less than the machine has.
pub fn is_limited() -> bool {
    memory(true) < memory(false) || processors(true).get() < online_processors()
}

fn online_processors() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as usize }
}

/// The system's load averages over 1, 5 and 15 minutes.
pub fn load_averages() -> Option<[f64; 3]> {
    let mut averages = [0.0; 3];
    // SAFETY: there is room for all three.
    (unsafe { libc::getloadavg(averages.as_mut_ptr(), 3) } == 3).then_some(averages)
}

pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call is told the size of the buffer.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The folders of a process's cgroups and of all their ancestors, since the lowest limit counts. Inside a container
/// only the root may exist.
#[derive(Default)]
struct ControlGroups {
    version_2: Vec<PathBuf>,
    version_1_memory: Vec<PathBuf>,
    version_1_cpu: Vec<PathBuf>,
}

impl ControlGroups {
    /// `membership` has the lines of `/proc/PID/cgroup`.
    fn new(membership: &str, mount: &Path) -> Self {
        let mut groups = Self::default();
        for (controllers, group) in membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/")) {
            let under = |root: PathBuf| Path::new(group).ancestors().map(move |group| root.join(group));
            for controller in controllers.split(',') {
                let folders = match controller {
                    "" => &mut groups.version_2,
                    "memory" => &mut groups.version_1_memory,
                    "cpu" => &mut groups.version_1_cpu,
                    _ => continue,
                };
                // Controllers that share a hierarchy usually have a link each to its folder.
                let own = mount.join(controller);
                folders.extend(under(if controller == controllers || own.exists() {
                    own
                } else {
                    mount.join(controllers)
                }));
            }
        }
        groups
    }

    fn memory(&self) -> Option<usize> {
        let limits = self.version_2.iter().map(|group| group.join("memory.max"));
        let limits = limits.chain(self.version_1_memory.iter().map(|group| group.join("memory.limit_in_bytes")));
        limits.filter_map(|file| read(file)?.trim().parse().ok()).min()
    }

    /// A quota of one and a half can keep two processors busy, so it is rounded up. No quota is `max` or -1.
    fn processors(&self) -> Option<usize> {
        let count = |quota: &str, period: &str| {
            Some(quota.trim().parse::<usize>().ok()?.div_ceil(period.trim().parse::<NonZeroUsize>().ok()?.get()))
        };
        let of_version_2 = self.version_2.iter().filter_map(|group| {
            read(group.join("cpu.max"))?.split_once(' ').and_then(|(quota, period)| count(quota, period))
        });
        let of_version_1 = self
            .version_1_cpu
            .iter()
            .filter_map(|group| count(&read(group.join("cpu.cfs_quota_us"))?, &read(group.join("cpu.cfs_period_us"))?));
        of_version_2.chain(of_version_1).min()
    }
}

fn read(file: PathBuf) -> Option<String> {
    std::fs::read_to_string(file).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mount_with(files: &[(&str, &str)]) -> tempfile::TempDir {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let file = mount.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        mount
    }

    #[test]
    fn the_lowest_limit_above_the_group_counts() {
        let mount = mount_with(&[
            ("a/memory.max", "4096\n"),
            ("a/b/memory.max", "max\n"),
            ("a/b/c/memory.max", "8192\n"),
            ("memory/memory.limit_in_bytes", "1024\n"),
        ]);
        let limit = |membership| ControlGroups::new(membership, mount.path()).memory();
        assert_eq!(limit("0::/a/b/c\n"), Some(4096));
        assert_eq!(limit("0::/\n"), None);
        assert_eq!(limit("3:cpu:/a\n2:memory:/not/mounted\n"), Some(1024));
    }

    #[test]
    fn a_quota_of_processors_is_rounded_up() {
        let mount = mount_with(&[
            ("cpu.max", "max 100000\n"),
            ("a/cpu.max", "150000 100000\n"),
            ("a/b/cpu.max", "400000 100000\n"),
            ("small/cpu.max", "1000 100000\n"),
            ("cpu,cpuacct/cpu.cfs_quota_us", "-1\n"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000\n"),
            ("cpu,cpuacct/a/cpu.cfs_quota_us", "125000\n"),
            ("cpu,cpuacct/a/cpu.cfs_period_us", "50000\n"),
        ]);
        let memberships = ["0::/a/b", "0::/small", "0::/", "4:cpu,cpuacct:/a/b\n3:cpuset:/", "4:cpu,cpuacct:/"];
        let counts = memberships.map(|membership| ControlGroups::new(membership, mount.path()).processors());
        assert_eq!(counts, [Some(2), Some(1), None, Some(3), None]);
    }
}
