//! A file of the start cache that is read and written whole.

use std::io::{self, Read, Write};
use std::sync::LazyLock;

use cache::{Folder, Key};
use homes::Cache;

/// Some twenty times what the JDK's modules need.
const LARGEST_FILE: usize = 4 << 20;

pub fn user_cache() -> Option<&'static Cache> {
    static CACHE: LazyLock<Option<Cache>> = LazyLock::new(|| Cache::from_environment().ok());
    CACHE.as_ref()
}

pub struct Store {
    folder: Folder,
    key: Key,
}

impl Store {
    pub fn open(key: &str) -> Option<Self> {
        Some(Self { folder: Folder(user_cache()?.starts()), key: Key::of(key) })
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let (mut file, mut sealed) = (self.folder.open(self.key)?, Vec::new());
        file.metadata().ok().filter(|status| status.len() <= LARGEST_FILE as u64)?;
        file.read_to_end(&mut sealed).ok()?;
        self.key.unseal(sealed)
    }

    /// `contents` is not asked for unless the folder can be written.
    pub fn write(&self, contents: impl FnOnce() -> Option<Vec<u8>>) {
        // Without the file, the next start only takes longer.
        _ = self.folder.replace(self.key, |file| {
            let mut contents = contents().filter(|it| it.len() < LARGEST_FILE).ok_or(io::ErrorKind::InvalidData)?;
            self.key.seal(&mut contents);
            file.write_all(&contents)
        });
    }
}
