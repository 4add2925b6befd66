//! The parts of the helpers that are written for AArch64.

pub mod checksums;
pub mod chunks;

use super::Signature;

/// The library's own code runs its digests and ciphers.
pub fn declining(_package: &str, _signature: Signature) -> Option<*const ()> {
    None
}
