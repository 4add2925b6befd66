//! The structures that generated code shares with the runtime.
