//! How tools find the VM and attach to it.

use mutator::Thread;

pub fn before_library() {}

pub fn start(_: &mut Thread) {}

pub fn end() {}

pub fn report_exhaustion(_: &mut Thread, _: &str) {}
