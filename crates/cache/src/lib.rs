//! The files in which the VM keeps work for its next start. It never knows what they mean.
//!
//! A file appears by a rename and never changes, so any number of VMs may read and write at once. All contents have a
//! checksum that depends on their key. Every failure counts as a miss, and none is reported.

#![forbid(unsafe_code)]

mod archive;
mod folder;

pub use archive::{Archive, Label};
pub use folder::{Folder, Key};
