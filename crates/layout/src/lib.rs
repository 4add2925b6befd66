//! Where everything lies in an object: the header, the reference encoding, fields and array elements.
//!
//! Only this crate defines where a header bit lies. Code that tests one, generated or not, takes its mask, shift or
//! offset from here by name. The crate computes with numbers and never knows a real object.

#![forbid(unsafe_code)]

mod fields;
pub mod flat;
mod mark;
mod model;
mod wide;

pub use fields::{FieldLayout, ReferenceRange};
pub use mark::{LockState, MarkWord, ValueHash};
pub use model::{
    CLASS_ALIGNMENT, ClassDecoding, HeaderMode, OBJECT_ALIGNMENT, ObjectModel, ReferenceEncoding, SharedClassDecoding,
};
pub use wide::WideArea;
