//! Generates the interpreter, adapters and stubs.
