//! The parts of the stubs that are written for AArch64.

pub mod checksums;
pub mod chunks;

use super::Signature;
use super::rows::Portable;

/// The portable rows are as good as any here.
pub fn wide_rows() -> Option<Portable<8>> {
    None
}

/// There are no stubs for AES, GHASH or Base64 on this CPU, so the library's Java code runs.
pub fn declining(_package: &str, _signature: Signature) -> Option<*const ()> {
    None
}

pub use declining as without_receiver;
