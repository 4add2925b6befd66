//! The files `hsperfdata_USER/PID` in the temporary folder, by which tools find VMs and read their counters.
//!
//! A VM holds a lock on its file, as HotSpot does, so that one in a container that shares the folder does not take the
//! file for a stale one.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use os::process::{effective_user_id, user_name};

use super::region::{BYTES, PROLOGUE_BYTES};
use crate::private_files::{self, TEMPORARY_FOLDER};

const PREFIX: &str = "hsperfdata_";

pub struct OwnFile {
    folder: PathBuf,
    file: File,
    written: Vec<u8>,
}

impl OwnFile {
    /// `None` if the folder is not safely the user's, or the file cannot be made. The VM is then not listed.
    pub fn create(contents: Vec<u8>) -> Option<Self> {
        let mut name = OsString::from(PREFIX);
        name.push(user_name().unwrap_or_else(|| effective_user_id().to_string().into()));
        let folder = Path::new(TEMPORARY_FOLDER).join(name);
        _ = DirBuilder::new().mode(0o755).create(&folder);
        folder.symlink_metadata().ok().filter(|it| is_closed_folder(it) && it.uid() == effective_user_id())?;
        let path = folder.join(std::process::id().to_string());
        remove_unless_locked(&path);
        let file = private_files::create(&path, false).ok()?;
        private_files::make_temporary(&path);
        _ = file.try_lock();
        let mut own = Self { folder, file, written: Vec::new() };
        let is_complete = own.update(contents) && own.file.set_len(BYTES as u64).is_ok();
        is_complete.then_some(own).or_else(|| fs::remove_file(&path).ok().and(None))
    }

    /// The prologue is written last, since it tells a reader that there are new entries.
    pub fn update(&mut self, contents: Vec<u8>) -> bool {
        let (prologue, entries) = contents.split_at(PROLOGUE_BYTES);
        let write = || {
            self.file.write_all_at(entries, PROLOGUE_BYTES as u64).and_then(|()| self.file.write_all_at(prologue, 0))
        };
        let is_written = contents == self.written || write().is_ok();
        if is_written {
            self.written = contents;
        }
        is_written
    }

    /// Removes what the user's VMs that were killed have left.
    pub fn remove_stale_files(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let id = entry.file_name().to_str().and_then(|name| name.parse().ok());
            if id.is_some_and(|id| !os::process::exists(id)) {
                remove_unless_locked(&entry.path());
            }
        }
    }
}

/// Whether it is a folder, and no link, in which only its owner can make files.
fn is_closed_folder(metadata: &Metadata) -> bool {
    metadata.is_dir() && metadata.mode() & 0o022 == 0
}

fn remove_unless_locked(path: &Path) {
    let file = path.symlink_metadata().is_ok_and(|it| it.is_file()).then(|| File::open(path));
    if let Some(Ok(file)) = file
        && !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
    {
        _ = fs::remove_file(path);
    }
}

/// Maps the counters of another VM, which may be in a container. The error is `NotFound` if there is none.
pub fn map(id: u32) -> io::Result<Mmap> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let inner = status.lines().find_map(|line| line.strip_prefix("NSpid:")?.split_whitespace().skip(1).last());
    let (temporary, name) = match inner {
        Some(inner) => (format!("/proc/{id}/root{TEMPORARY_FOLDER}"), inner.to_owned()),
        None => (TEMPORARY_FOLDER.to_owned(), id.to_string()),
    };
    let folders = fs::read_dir(temporary)?.flatten().filter(|entry| {
        entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|it| is_closed_folder(&it))
    });
    let files = folders.map(|folder| folder.path().join(&name));
    let with_times =
        files.filter_map(|path| Some((path.symlink_metadata().ok().filter(Metadata::is_file)?.ctime(), path)));
    let (_, newest) = with_times.max().filter(|_| os::process::exists(id)).ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: only Java code reads the mapping, through a direct buffer, which allows for changes and for faults.
    unsafe { Mmap::map(&File::open(newest)?) }
}
