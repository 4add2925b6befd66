//! What the VM asks of Linux, the C library and the CPU's control registers, where `std` has no call for it.
//!
//! This is the only crate that depends on `libc`. It never knows Java: what to map, which signals to take and what a
//! fault means are its callers' decisions.

pub mod build_id;
pub mod c_heap;
pub mod c_runtime;
pub mod c_string;
pub mod clock;
pub mod code;
pub mod console;
#[cfg_attr(target_arch = "x86_64", path = "cpu/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "cpu/aarch64.rs")]
pub mod cpu;
pub mod fences;
pub mod futex;
pub mod limits;
pub mod machine;
pub mod memory;
pub mod preloading;
pub mod process;
pub mod shared_object;
pub mod signal;
pub mod socket;
pub mod stack;
pub mod stdio;
pub mod thread;
