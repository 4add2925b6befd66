//! Register tables, calling conventions and frame formats. `docs/calling-convention.md` is the overview.
//!
//! This crate says where values lie, and never knows an instruction's encoding.

#![forbid(unsafe_code)]

pub mod aarch64;
pub mod code_metadata;
mod convention;
pub mod foreign;
pub mod frame;
pub mod positions;
mod registers;
pub mod shuffle;
mod table;
pub mod x86_64;

pub use convention::{Argument, Convention, Plan, fits_return_registers, return_convention};
pub use registers::{Fpr, Gpr, InterpreterRegisters, Location, Target, WORD};

/// The register table of the CPU that this build runs on.
#[cfg(target_arch = "x86_64")]
pub const HOST: &Target = &x86_64::TARGET;
/// The register table of the CPU that this build runs on.
#[cfg(target_arch = "aarch64")]
pub const HOST: &Target = &aarch64::TARGET;

/// Every access below this address faults, since no process can map the first page.
pub const NULL_PAGE_BYTES: usize = 4096;
