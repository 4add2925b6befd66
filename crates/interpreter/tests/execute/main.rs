//! Runs the generated code against a mock runtime, on hand-made classes, methods and sites.

mod adapters;
mod arithmetic;
mod calls;
mod control;
mod heap;
mod mock;
#[cfg(target_arch = "aarch64")]
mod ordering;
mod runtime;
