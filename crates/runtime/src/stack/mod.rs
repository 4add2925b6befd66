//! Thread stacks: walking their frames, finding handlers in them, and stack traces.

pub(crate) mod frame;
mod inspection;
mod interpreted;
pub(crate) mod reserve;
mod scoped_values;
mod trace;
mod unwind;

pub(crate) use frame::{Frame, FrameKind, visit_roots};
pub use inspection::{Stack, deoptimize_top_frame, is_accessing};
pub(crate) use interpreted::InterpretedFrame;
pub(crate) use trace::activations_in;
pub use trace::{Activation, Backtrace, KeptClasses, activations, fill_in_stack_trace, max_trace_depth};
pub(crate) use unwind::dispatch;
