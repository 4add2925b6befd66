//! The files of the start cache: one for each key, in a folder that only the user can touch.
//!
//! A file is a checksum of its key and its contents, then the contents. It appears by a rename, so any number of VMs may
//! read and write at once. Every failure here counts as a miss.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The files that were written longest ago go first.
const MOST_FILES: usize = 32;
/// Some twenty times what the JDK's modules need.
const LARGEST_FILE: usize = 4 << 20;

pub struct Store {
    folder: PathBuf,
    key: u64,
}

impl Store {
    pub fn open(key: &str) -> Option<Self> {
        Some(Self { folder: homes::Cache::from_environment().ok()?.starts(), key: xxh3_64(key.as_bytes()) })
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{:016x}", self.key))
    }

    fn checksum(&self, contents: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(contents, self.key).to_le_bytes()
    }

    fn is_private(&self) -> bool {
        const ACCESS_OF_OTHERS: u32 = 0o077;
        let user = os::process::effective_user_id();
        self.folder.metadata().is_ok_and(|folder| folder.uid() == user && folder.mode() & ACCESS_OF_OTHERS == 0)
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let mut file = self.is_private().then(|| File::open(self.path()).ok())??;
        let (mut checksum, mut contents) = ([0; 8], Vec::new());
        file.metadata().ok().filter(|status| status.len() <= LARGEST_FILE as u64)?;
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut contents)).ok()?;
        (checksum == self.checksum(&contents)).then_some(contents)
    }

    /// `contents` is not asked for unless the folder can be written.
    pub fn write(&self, contents: impl FnOnce() -> Option<Vec<u8>>) {
        // Without the file, the next start only takes longer.
        _ = self.try_writing(contents);
    }

    fn try_writing(&self, contents: impl FnOnce() -> Option<Vec<u8>>) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        if !self.is_private() {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        if let Some(contents) = contents().filter(|contents| contents.len() < LARGEST_FILE) {
            file.write_all(&[&self.checksum(&contents), &contents[..]].concat())?;
            file.persist(self.path())?;
        }
        self.evict()
    }

    /// Deletes the oldest files beyond the limit. In time that includes the temporary file of a writer that was killed.
    fn evict(&self) -> io::Result<()> {
        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(dated).collect();
        files.sort();
        files.iter().rev().skip(MOST_FILES).try_for_each(|(_, path)| fs::remove_file(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_keeps_a_bounded_number_of_files() {
        let scratch = tempfile::tempdir().unwrap();
        let store = |key| Store { folder: scratch.path().join("start"), key };
        (0..3 * MOST_FILES as u64).for_each(|key| store(key).write(|| Some(vec![key as u8])));
        assert_eq!(fs::read_dir(store(0).folder).unwrap().count(), MOST_FILES);
        let last = 3 * MOST_FILES as u64 - 1;
        assert_eq!(store(last).read(), Some(vec![last as u8]));
    }

    #[test]
    fn a_file_serves_its_own_key_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let store = |key| Store { folder: scratch.path().join("start"), key };
        store(1).write(|| Some(vec![7]));
        fs::copy(store(1).path(), store(2).path()).unwrap();
        assert_eq!((store(1).read(), store(2).read()), (Some(vec![7]), None));
    }
}
