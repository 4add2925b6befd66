//! What observes the VM through its [events](runtime::events): logs, and the statistics behind management beans.
//!
//! This crate never knows the layout of a frame or a bit of a header.

pub mod log;
pub mod statistics;
