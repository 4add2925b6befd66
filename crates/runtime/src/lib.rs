//! The running VM: classes, linking, threads, monitors, frames, exceptions, tiering and deoptimization.
//!
//! Code here and above reaches objects through [`Object`] handles, and a Java exception is a [`Thrown`] in a `Result`.
//! Any function that takes a [`Thread`] may collect garbage, so none is called while a Rust lock is held. What differs
//! between JDK releases comes through [`Library`].

#![warn(clippy::print_stdout, clippy::print_stderr)]

pub mod class;
mod code;
mod config;
pub mod console;
pub mod continuation;
pub mod counters;
#[cfg_attr(target_arch = "x86_64", path = "cpu/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "cpu/aarch64.rs")]
mod cpu;
mod entries;
pub mod exceptions;
pub mod explanation;
pub mod faults;
pub mod invoke;
pub mod jit;
pub mod known;
pub mod log;
mod math;
pub mod memory;
pub mod stack;
pub mod strings;
pub mod sync;
pub mod thread;
mod unloading;
pub mod value_objects;
mod vm;

pub use class::{Class, Field, Loader, Method};
pub use code::write_code;
pub use config::{BootClassFile, Config, Honoured, Library};
pub use exceptions::{Result, Thrown};
pub use invoke::{Argument, Value};
pub use memory::{GlobalRoot, Object, Primitive, Root, WeakRoot};
pub use thread::Thread;
pub use vm::{StartError, Vm, vm};
