//! CRC-32 and CRC-32C, for each of which there is an instruction.

use std::arch::aarch64::{__crc32b, __crc32cb, __crc32cd, __crc32d};
use std::cell::Cell;

use super::super::shared::load;

pub fn is_supported() -> bool {
    std::arch::is_aarch64_feature_detected!("crc")
}

#[target_feature(enable = "crc")]
pub fn zip(remainder: u32, bytes: &[Cell<u8>]) -> u32 {
    let (words, rest) = bytes.as_chunks();
    let remainder = words.iter().fold(remainder, |remainder, word| __crc32d(remainder, u64::from_le_bytes(load(word))));
    rest.iter().fold(remainder, |remainder, byte| __crc32b(remainder, byte.get()))
}

#[target_feature(enable = "crc")]
pub fn castagnoli(remainder: u32, bytes: &[Cell<u8>]) -> u32 {
    let (words, rest) = bytes.as_chunks();
    let remainder =
        words.iter().fold(remainder, |remainder, word| __crc32cd(remainder, u64::from_le_bytes(load(word))));
    rest.iter().fold(remainder, |remainder, byte| __crc32cb(remainder, byte.get()))
}
