//! The bytes that a class was defined from, and the digest by which another run knows them.

use std::sync::OnceLock;

use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Default)]
pub struct FileBytes {
    pub(super) bytes: &'static [u8],
    pub(super) is_in_image: bool,
    /// Whether it has come from no file, and so may have a program's input in it.
    pub is_generated: bool,
    pub(super) digest: OnceLock<[u8; 16]>,
}

impl FileBytes {
    #[inline]
    pub fn as_slice(&self) -> &[u8] {
        self.bytes
    }

    /// A class with a known digest skips its checks, so nobody must be able to make two that have the same. The JDK's own
    /// are trusted with a faster hash.
    pub fn digest(&self) -> [u8; 16] {
        *self.digest.get_or_init(|| match self.is_in_image {
            true => Self::digest_in_image(self.bytes),
            false => strong_digest(self.bytes),
        })
    }

    pub fn digest_in_image(bytes: &[u8]) -> [u8; 16] {
        xxh3_128(bytes).to_le_bytes()
    }

    /// Saves computing the digest, if `other` has the same bytes.
    pub fn share_digest(&self, other: &DigestedFile) {
        if !self.is_in_image && self.bytes == other.bytes {
            _ = self.digest.set(other.digest);
        }
    }
}

fn strong_digest(bytes: &[u8]) -> [u8; 16] {
    *Sha256::digest(bytes).first_chunk().expect("SHA-256 has 32 bytes")
}

/// A class file that has been read before any loader defines it.
pub struct DigestedFile {
    bytes: Vec<u8>,
    digest: [u8; 16],
}

impl DigestedFile {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { digest: strong_digest(&bytes), bytes }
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
        assert!(file.digest.get().is_none());
        file.share_digest(&DigestedFile::new(b"abc".to_vec()));
        assert_eq!(file.digest.get(), Some(&strong_digest(b"abc")));
    }
}
