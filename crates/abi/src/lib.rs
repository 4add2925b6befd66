//! Register tables, calling conventions and frame formats.

pub mod code_metadata;
mod registers;
pub mod x86_64;

pub use registers::{Fpr, Gpr, Location, Target, WORD};

/// The register table of the CPU that this build runs on.
#[cfg(target_arch = "x86_64")]
pub const HOST: &Target = &x86_64::TARGET;
