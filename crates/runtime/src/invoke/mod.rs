//! Calls: from Rust into Java, from Java into native methods, and linking the instructions that make them.

pub mod boxing;
mod call;
pub mod dynamic;
mod float_mode;
mod native;
pub mod polymorphic;
pub(crate) mod sites;
mod value;

pub use float_mode::FloatMode;
pub(crate) use native::call_native;
pub use native::{Arguments, Builtin, FromSlots, NativeFunction};
pub use polymorphic::Linker;
pub use value::{Argument, Value};
