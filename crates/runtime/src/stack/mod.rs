//! Thread stacks: walking their frames, finding handlers in them, and stack traces.

pub(crate) mod frame;
mod inspection;
mod interpreted;
mod trace;
mod unwind;

pub(crate) use frame::{Frame, FrameKind, visit_roots};
pub use inspection::{deoptimize_top_frame, locks_by_activation};
pub(crate) use interpreted::InterpretedFrame;
pub(crate) use trace::activations_in;
pub use trace::{Activation, Backtrace, KeptClasses, activations, fill_in_stack_trace};
pub(crate) use unwind::dispatch;
