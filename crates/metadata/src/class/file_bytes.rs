//! The bytes that a class was defined from, and the digest by which another run knows them.

use std::borrow::Cow;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128;

/// Whether a class's bytes are a file's. Any others may have a program's input in them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Provenance {
    #[default]
    Generated,
    /// Its code source is a file. But generators write files or pass on their host's, and agents and loaders change classes.
    Claimed,
    /// The VM or one of the JDK's loaders has read them from a file older than the run, and no agent has changed them.
    File,
}

#[derive(Default)]
pub struct FileBytes {
    pub(super) bytes: &'static [u8],
    pub(super) is_in_image: bool,
    pub provenance: Provenance,
    pub(super) digest: OnceLock<[u8; 16]>,
}

impl FileBytes {
    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        self.bytes
    }

    pub fn digest(&self) -> [u8; 16] {
        *self.digest.get_or_init(|| digest_of(self.bytes, self.is_in_image))
    }

    /// Saves computing the digest, if `other` has the same bytes.
    pub fn share_digest(&self, other: &DigestedFile) {
        let is_same = || std::ptr::eq(self.bytes, other.as_slice()) || self.bytes == other.as_slice();
        if self.is_in_image == other.as_part_of_image().is_some() && is_same() {
            _ = self.digest.set(other.digest);
        }
    }
}

/// A class with a known digest skips its checks, so nobody must be able to make two that have the same. Those of the
/// image are trusted with a faster hash.
fn digest_of(bytes: &[u8], is_in_image: bool) -> [u8; 16] {
    match is_in_image {
        true => xxh3_128(bytes).to_le_bytes(),
        false => *Sha256::digest(bytes).first_chunk().expect("SHA-256 has 32 bytes"),
    }
}

/// A class file that has been read before any loader defines it.
pub struct DigestedFile {
    /// Borrowed only from the image, or from a permanent copy of a part of it.
    bytes: Cow<'static, [u8]>,
    digest: [u8; 16],
}

impl DigestedFile {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: digest_of(&bytes, false), bytes: bytes.into() }
    }

    pub fn in_image(bytes: &'static [u8]) -> Self {
        Self { digest: digest_of(bytes, true), bytes: bytes.into() }
    }

    pub fn digest(&self) -> [u8; 16] {
        self.digest
    }

    pub fn as_part_of_image(&self) -> Option<&'static [u8]> {
        if let Cow::Borrowed(bytes) = self.bytes { Some(bytes) } else { None }
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_file_has_a_cryptographic_digest() {
        let digest = FileBytes { bytes: b"abc", ..FileBytes::default() }.digest();
        assert_eq!(u128::from_be_bytes(digest), 0xba78_16bf_8f01_cfea_4141_40de_5dae_2223);
    }

    #[test]
    fn only_the_same_bytes_share_a_digest() {
        let file = FileBytes { bytes: b"abc", ..FileBytes::default() };
        file.share_digest(&DigestedFile::new(b"abd".to_vec()));
        file.share_digest(&DigestedFile::in_image(b"abc"));
        assert!(file.digest.get().is_none());
        file.share_digest(&DigestedFile::new(b"abc".to_vec()));
        assert_eq!(file.digest.get(), Some(&digest_of(b"abc", false)));
    }
}
