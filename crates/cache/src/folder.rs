//! A folder of cache files, one for each key: who may touch it, and how large it gets.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Past either limit, the files that were written longest ago go.
const MOST_FILES: usize = 128;
const MOST_BYTES: u64 = 256 << 20;

/// The last of a disk's room is the program's. This is more than one run's files take.
const LEAST_FREE_BYTES: u64 = 128 << 20;

const KEY_DIGITS: usize = 16;
const CHECKSUM_BYTES: usize = size_of::<u64>();

#[derive(Clone, Copy)]
pub struct Key(u64);

impl Key {
    /// `text` has all that the contents depend on.
    pub fn of(text: &str) -> Self {
        Self(xxh3_64(text.as_bytes()))
    }

    /// Appends the checksum.
    pub fn seal(self, contents: &mut Vec<u8>) {
        contents.extend(xxh3_64_with_seed(contents, self.0).to_le_bytes());
    }

    /// The contents that were sealed with this key, unless they are damaged.
    pub fn unseal(self, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (contents, checksum) = sealed.split_last_chunk::<CHECKSUM_BYTES>()?;
        (xxh3_64_with_seed(contents, self.0) == u64::from_le_bytes(*checksum)).then_some(())?;
        sealed.truncate(contents.len());
        Some(sealed)
    }
}

/// The name of its file.
impl std::fmt::Display for Key {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:0KEY_DIGITS$x}", self.0)
    }
}

pub struct Folder(pub PathBuf);

impl Folder {
    fn path(&self, key: Key) -> PathBuf {
        self.0.join(key.to_string())
    }

    /// Whoever can write a file can run code in the VM. So it is read only if nobody can but the user and root, who may
    /// have put it into a container's image.
    pub fn open(&self, key: Key) -> Option<File> {
        const WRITING_BY_OTHERS: u32 = 0o022;
        let is_trusted = |status: io::Result<fs::Metadata>| {
            let owners = [os::process::effective_user_id(), 0];
            status.is_ok_and(|status| owners.contains(&status.uid()) && status.mode() & WRITING_BY_OTHERS == 0)
        };
        // Opening a pipe would block.
        let path = Some(self.path(key)).filter(|path| is_trusted(self.0.metadata()) && path.is_file())?;
        let file = File::open(path).ok()?;
        is_trusted(file.metadata()).then_some(file)
    }

    /// Only a folder that is private to the user is written, and only while its disk has room to spare.
    fn prepare(&self) -> io::Result<()> {
        const ACCESS_OF_OTHERS: u32 = 0o077;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let folder = File::open(&self.0)?;
        let status = folder.metadata()?;
        if status.uid() != os::process::effective_user_id() || status.mode() & ACCESS_OF_OTHERS != 0 {
            Err(io::ErrorKind::PermissionDenied.into())
        } else if os::limits::free_disk_bytes(&folder)? < LEAST_FREE_BYTES {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }

    /// A file without a name.
    pub(crate) fn scratch(&self) -> io::Result<File> {
        self.prepare().and_then(|()| tempfile::tempfile_in(&self.0))
    }

    /// `write` is not called unless the folder can be written. If it fails, the old file stays.
    pub fn replace(&self, key: Key, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        self.prepare()?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(format!(".{key}"), &self.0)?;
        write(file.as_file_mut())?;
        file.persist(self.path(key))?;
        self.evict()
    }

    /// In time this also deletes the temporary file of a writer that was killed. It leaves what is not the cache's.
    fn evict(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let key = name.strip_prefix('.').and_then(|temporary| temporary.get(..KEY_DIGITS)).unwrap_or(&name);
            let is_own = key.len() == KEY_DIGITS && key.bytes().all(|digit| digit.is_ascii_hexdigit());
            let status = entry.metadata().ok().filter(|_| is_own)?;
            Some((status.modified().ok()?, status.len(), entry.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.0)?.flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (newer, (_, bytes, path)) in files.iter().rev().enumerate() {
            total += bytes;
            if newer >= MOST_FILES || total > MOST_BYTES {
                // Another VM may have been faster.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_folder_keeps_a_bounded_number_of_files_and_of_bytes() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().join("files"));
        let count = || fs::read_dir(&folder.0).unwrap().count();
        (0..2 * MOST_FILES as u64).for_each(|key| folder.replace(Key(key), |_| Ok(())).unwrap());
        assert_eq!(count(), MOST_FILES);
        fs::remove_dir_all(&folder.0).unwrap();
        folder.prepare().and_then(|()| fs::write(folder.0.join("notes.txt"), "")).unwrap();
        (0..5).for_each(|key| folder.replace(Key(key), |file| file.set_len(MOST_BYTES / 3)).unwrap());
        assert!(count() == 4 && folder.0.join("notes.txt").exists());
    }

    #[test]
    fn a_folder_that_others_can_read_is_not_written_and_one_that_they_can_write_is_not_read() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().join("files"));
        folder.replace(Key(1), |_| Ok(())).unwrap();
        fs::set_permissions(&folder.0, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(folder.open(Key(1)).is_some() && folder.replace(Key(2), |_| Ok(())).is_err());
        fs::set_permissions(&folder.0, fs::Permissions::from_mode(0o775)).unwrap();
        assert!(folder.open(Key(1)).is_none());
    }

    #[test]
    fn sealed_contents_serve_their_own_key_alone() {
        let mut sealed = vec![7];
        Key(1).seal(&mut sealed);
        assert_eq!((Key(1).unseal(sealed.clone()), Key(2).unseal(sealed)), (Some(vec![7]), None));
        assert_eq!(Key(1).unseal(vec![7]), None);
    }
}
