//! Reads `lib/modules`, the image that holds the classes of a JDK (jimage versions 1.0 and 1.1).
//!
//! The file is mapped, and resources that are not compressed are slices of it.
//! Damage behind a sound header makes look-ups miss, never panic. The crate never knows what a resource contains.

mod compression;
mod index;

use index::{Index, Location};
use memmap2::Mmap;
use std::{borrow::Cow, fs::File, io, os::unix::fs::FileExt, path::Path};

const PREVIEW_DIRECTORY: &[u8] = b"/META-INF/preview/";

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a module image")]
    Malformed,
    #[error("module image version {0}.{1} is not supported")]
    UnsupportedVersion(u32, u32),
}

pub struct Image {
    file: Option<File>,
    bytes: Mmap,
    index: Index,
}

impl Image {
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ImageError> {
        let file = File::open(path)?;
        // SAFETY: a JDK's files do not change while it runs.
        let image = Self::new(unsafe { Mmap::map(&file) }?)?;
        Ok(Self { file: Some(file), ..image })
    }

    fn new(bytes: Mmap) -> Result<Self, ImageError> {
        Ok(Self { index: Index::parse(&bytes)?, bytes, file: None })
    }

    /// The whole file, in a shared mapping that is read-only.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Copies some of [`Self::bytes`] without making their pages resident. Says whether it did.
    pub fn read_at(&self, buffer: &mut [u8], offset: usize) -> bool {
        self.file.as_ref().is_some_and(|file| file.read_exact_at(buffer, offset as u64).is_ok())
    }

    /// The resource `name`, such as `java/lang/Object.class`. With `preview`, its preview twin if there is one.
    pub fn find(&self, module: impl AsRef<[u8]>, name: impl AsRef<[u8]>, preview: bool) -> Option<Cow<'_, [u8]>> {
        let locate = |directory| self.locate(&[b"/", module.as_ref(), directory, name.as_ref()]);
        let location = preview.then(|| locate(PREVIEW_DIRECTORY)).flatten().or_else(|| locate(b"/"))?;
        self.index.contents(&self.bytes, &location)
    }

    /// The module that has resources in `package`, which is written with slashes or with dots.
    pub fn module_of_package(&self, package: impl AsRef<[u8]>) -> Option<&str> {
        let dotted: Vec<u8> = package.as_ref().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let links = self.index.contents(&self.bytes, &self.locate(&[b"/packages/", &dotted])?)?;
        std::str::from_utf8(self.index.module_with_resources(&self.bytes, &links)?).ok()
    }

    /// The module and name of every resource, in no particular order.
    pub fn resources(&self) -> impl Iterator<Item = (&str, String)> {
        self.index.locations(&self.bytes).filter_map(|location| {
            let [_, module, _, name @ ..] = self.index.path(&self.bytes, &location)?;
            let is_directory = matches!(module, b"" | b"modules" | b"packages");
            Some((std::str::from_utf8(module).ok()?, String::from_utf8(name.concat()).ok()?)).filter(|_| !is_directory)
        })
    }

    fn locate(&self, path: &[&[u8]]) -> Option<Location> {
        self.index.locate(&self.bytes, path)
    }
}

#[cfg(test)]
mod tests;
