//! The runtime's side of the compiler: what gets compiled and when, what the compiler is told, and the code it makes.
//!
//! The interpreter reports heat to [`tiering`], which has the [`queue`]'s thread run a [`compilation`]. Code stays in
//! use until one of its guards fails or one of its [`assumptions`] is about to. `docs/compiler.md` is the overview.

mod aging;
mod assumptions;
mod compilation;
mod compile_first;
mod compiled_code;
mod config;
mod constants;
mod deoptimize;
mod descriptions;
mod entry_tables;
mod environment;
mod frames;
mod inline_caches;
mod inspection;
mod packing;
mod queue;
pub(crate) mod stress;
mod stubs;
mod sweeping;
mod tiering;

pub use assumptions::{ClassState, set_call_site_target};
pub(crate) use assumptions::{class_linked, discard_all_code, forget_ownership, withdraw};
pub use compilation::{compilation_time, is_surviving_panics};
pub(crate) use compile_first::compile_first;
pub(crate) use compiled_code::{CompiledCode, method_at_pc};
pub use config::{Config, MethodFilter};
pub(crate) use deoptimize::{catch_or_leave, deoptimize, deoptimize_on_return};
pub(crate) use descriptions::loaded_class;
pub(crate) use frames::{CompiledFrame, Scopes};
pub(crate) use inline_caches::inline_cache_missed;
pub(crate) use packing::{pack_arguments, pack_result};
pub(crate) use sweeping::{CodeSweep, forget_unloaded};
pub use tiering::{MethodState, speculation_failed};
pub(crate) use tiering::{hot_code, hot_loop, hot_method, note_exception, note_failed_check};
