//! A log file with rotation. The current lines are in `NAME`, and older ones in a ring of archives:
//! `NAME.0`, `NAME.1`...
//!
//! The file that an earlier run left is archived too, so a restart keeps the log of the run that failed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use locks::{Mutex, rank};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rotation {
    /// The most archives. With none, the file is emptied at the start and grows without limit.
    pub archives: usize,
    /// The size at which the file is archived, or 0 for no limit.
    pub bytes: usize,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { archives: 5, bytes: 20 << 20 }
    }
}

pub struct LogFile {
    path: PathBuf,
    rotation: Rotation,
    current: Mutex<rank::LogFile, Current>,
}

struct Current {
    file: File,
    bytes: usize,
    next_archive: usize,
}

impl LogFile {
    /// In `name`, `%p`, `%t` and `%hn` stand for the process's id, the time and the host's name.
    pub fn create(name: &[u8], mut rotation: Rotation) -> io::Result<Self> {
        let path = expand(name);
        if is_device(&path) {
            rotation.archives = 0;
        }
        let mut next_archive = 0;
        if rotation.archives > 0 && path.exists() {
            // A number that is not in use comes before any time.
            let age = |&number: &usize| rotation.archive(&path, number).metadata().and_then(|it| it.modified()).ok();
            let oldest = (0..rotation.archives).min_by_key(age).unwrap_or_default();
            fs::rename(&path, rotation.archive(&path, oldest))?;
            next_archive = (oldest + 1) % rotation.archives;
        }
        let file = open(&path)?;
        if rotation.archives == 0 && !is_device(&path) {
            file.set_len(0)?;
        }
        Ok(Self { path, rotation, current: Mutex::new(Current { file, bytes: 0, next_archive }) })
    }

    /// A log that cannot be written or rotated is no reason to stop the program.
    pub(super) fn append(&self, line: &str) {
        let mut current = self.current.lock();
        _ = current.file.write_all(line.as_bytes());
        current.bytes += line.len();
        if self.rotation.bytes > 0 && current.bytes >= self.rotation.bytes {
            self.archive(&mut current);
        }
    }

    /// Archives the file now, if it has archives.
    pub fn rotate(&self) {
        self.archive(&mut self.current.lock());
    }

    fn archive(&self, current: &mut Current) {
        let archives = self.rotation.archives;
        if archives > 0 {
            _ = fs::rename(&self.path, self.rotation.archive(&self.path, current.next_archive));
            if let Ok(file) = open(&self.path) {
                *current = Current { file, bytes: 0, next_archive: (current.next_archive + 1) % archives };
            }
        }
    }
}

impl Rotation {
    /// All numbers have as many digits as the highest.
    fn archive(self, path: &Path, number: usize) -> PathBuf {
        path.with_added_extension(format!("{number:0digits$}", digits = (self.archives - 1).to_string().len()))
    }
}

/// Appending lets an outside tool truncate the file.
fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

/// A pipe, a device or a link such as `/dev/stdout`, which must be neither renamed nor emptied.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| !it.is_file())
        || path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc"))
}

fn expand(mut name: &[u8]) -> PathBuf {
    let (placeholders, mut path) = (super::decorators::placeholders(), Vec::new());
    while !name.is_empty() {
        let found = placeholders.iter().find(|(mark, _)| name.starts_with(mark.as_bytes()));
        let (length, text) = found.map_or((1, &name[..1]), |(mark, text)| (mark.len(), text.as_bytes()));
        path.extend(text);
        name = &name[length..];
    }
    OsString::from_vec(path).into()
}
