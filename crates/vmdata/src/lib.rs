//! The structures that generated code shares with the runtime, and the calls that it makes into it.
//!
//! Everything that generated code touches is `repr(C)` with public fields, and generators take offsets with
//! [`std::mem::offset_of`]. This crate never knows what the runtime does with them. `docs/execution.md` is the overview.

pub mod barrier;
mod class;
mod counters;
pub mod frame;
mod inline_cache;
pub mod low_memory;
mod method;
mod runtime_call;
mod shape;
pub mod sharing;
pub mod site;
mod symbol;
mod thread;

pub use barrier::BarrierState;
pub use class::{ClassHead, ObjectMap, ReferenceFields, ReferenceStrength, selector_table};
pub use counters::{CopyCount, Counter, Counters};
pub use inline_cache::InlineCache;
pub use low_memory::LowAddress;
pub use method::{EntryKind, LinkerOffsets, MethodBody, MethodHead};
pub use runtime_call::{RuntimeCall, RuntimeFunction};
pub use shape::{Part, Passed, Shape, ValueField, ValueShape, value_word};
pub use symbol::Symbol;
pub use thread::{
    Claim, Countdowns, LOCK_STACK_CAPACITY, MOST_UNPOLLED_ELEMENTS, Resume, ThreadHead, TracingWords, ZEROING_STEP,
};
