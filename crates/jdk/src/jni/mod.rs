//! The Java Native Interface: the functions that C code calls, and calls of native methods written in C.
//!
//! A thread in C code is in the safe state: safepoints do not wait for it. Each function that it calls enters the VM
//! through [`Env::serve`]. A `jobject` is the address of a slot that the collector updates: a handle, an argument in a
//! frame, or a root.

mod arrays;
mod binding;
mod calls;
mod classes;
mod convert;
mod env;
mod fields;
mod ids;
mod inflater;
mod java_vm;
mod locals;
pub mod native_prefixes;
mod objects;
mod strings;
mod table;

pub use arrays::range_in;
pub use binding::{call_native_method, finish_native_method};
pub(crate) use convert::c_functions;
pub use convert::{Buffer, FromJni, IntoJni, Raw, Reference, Unused};
pub use env::{Env, References};
pub use ids::{FieldId, MethodId};
pub use java_vm::{JavaVm, VERSION_1_1, is_supported_version};
pub use objects::{allocate, new_direct_buffer};
pub use table::{copy_of_functions, replace_functions};
