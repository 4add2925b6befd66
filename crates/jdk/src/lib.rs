//! `libjvm.so`: what the JDK's launcher, native libraries and classes ask of a VM.
//!
//! C code comes in through [`jni`] and the exports of [`jvm`]. Native methods with no library behind them, and the hot
//! ones, are [`builtins`]. Nothing here knows a frame layout or a header bit.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod agents;
mod boot;
mod boot_path;
mod builtins;
mod chaining;
mod crash;
mod explanation;
mod home;
mod hooks;
mod jni;
mod jvm;
mod library;
mod machine;
mod options;
mod properties;
mod reflection;
mod shared_object;
mod start_cache;
mod thread_dump;
