//! Flight recordings as data: the types that a JDK declares, the encoding of events, the buffers in which they wait,
//! and the chunk files that they end up in. `docs/recorder.md` is the overview.
//!
//! This crate never knows the VM. Its locks have no rank, since it calls nothing that takes one of the VM's.

#![forbid(unsafe_code)]

mod buffer;
mod chunk;
mod constant;
mod encoding;
mod schema;
mod storage;
mod throttle;

pub use buffer::{Buffer, StringTable};
pub use chunk::{Chunk, Descriptor, Moment, TICKS_PER_SECOND};
pub use constant::Constant;
pub use encoding::{Encoder, Fields, Record, Value};
pub use schema::{Schema, Type};
pub use storage::{Storage, ThreadBuffer};
pub use throttle::Throttle;
