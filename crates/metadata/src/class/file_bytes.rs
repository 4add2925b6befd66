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
            true => xxh3_128(self.bytes).to_le_bytes(),
            false => *Sha256::digest(self.bytes).first_chunk().expect("SHA-256 has 32 bytes"),
        })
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
}
