//! The optimizing compiler: bytecode to SSA, the passes, and machine code with its metadata.

#![forbid(unsafe_code)]

pub mod backend;
pub mod ir;
