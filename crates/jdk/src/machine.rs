//! The memory and the processors that the process may use: the machine's, or less in a container.

use std::path::{Path, PathBuf};

pub fn memory() -> usize {
    memory_limit().map_or(physical_memory(), |limit| limit.min(physical_memory()))
}

/// Whether a control group gives the process less than the machine has.
pub fn is_limited() -> bool {
    // SAFETY: the call has no precondition.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize;
    memory() < physical_memory() || std::thread::available_parallelism().is_ok_and(|usable| usable.get() < online)
}

fn physical_memory() -> usize {
    // SAFETY: the calls have no precondition.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as usize * vmdata::low_memory::page_size() }
}

fn memory_limit() -> Option<usize> {
    lowest_limit(&std::fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// The lowest limit of the groups that `membership` lists and of those above them, in either version of the hierarchy.
fn lowest_limit(membership: &str, mount: &Path) -> Option<usize> {
    let limit_files = |line: &str| -> Option<Vec<PathBuf>> {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        Some(Path::new(group).ancestors().map(|group| root.join(group).join(file)).collect())
    };
    let files = membership.lines().filter_map(limit_files).flatten();
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_group_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("a/memory.max", "4096\n"),
            ("a/b/memory.max", "max\n"),
            ("a/b/c/memory.max", "8192\n"),
            ("memory/memory.limit_in_bytes", "1024\n"),
        ] {
            let file = mount.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        assert_eq!(lowest_limit("0::/a/b/c\n", mount.path()), Some(4096));
        assert_eq!(lowest_limit("0::/\n", mount.path()), None);
        assert_eq!(lowest_limit("3:cpu:/a\n2:memory:/not/mounted\n", mount.path()), Some(1024));
    }
}
