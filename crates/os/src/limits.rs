//! The process's resource limits, as `ulimit` sets them, and the room on its disks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// The bytes that any user may still fill on the file system of this file or folder. One in memory may have no limit.
pub fn free_disk_bytes(file: &File) -> io::Result<u64> {
    // SAFETY: zeros are a valid `statvfs`, and the call touches only that.
    let (outcome, status) = unsafe {
        let mut status = std::mem::zeroed();
        (libc::fstatvfs(file.as_raw_fd(), &raw mut status), status)
    };
    match outcome {
        0 if status.f_blocks == 0 => Ok(u64::MAX),
        0 => Ok(status.f_bavail.saturating_mul(status.f_frsize)),
        _ => Err(io::Error::last_os_error()),
    }
}

/// What `ulimit -v` or `ulimit -d` allows the process. Both count memory that is only reserved.
pub fn address_space_limit() -> Option<usize> {
    let limit_of = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to an `rlimit`.
        unsafe { libc::getrlimit(resource, &raw mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    };
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(limit_of).min()
}

/// Raises the soft limit of open files, which is often 1,024, to the hard one.
pub fn raise_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls touch only `limit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
