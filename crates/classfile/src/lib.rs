//! Class files: their format, their bytecode, its verification, and analyses over it.
//!
//! Everything borrows from the file's bytes. No input makes the parser, the decoder or the verifier panic, unless its
//! checks are waived. The crate never knows a loaded class: the verifier asks through [`Hierarchy`].

#![forbid(unsafe_code)]

mod analysis;
mod annotation;
mod attribute;
mod basic_type;
pub mod bytecode;
mod class;
mod code;
mod descriptor;
mod editor;
mod error;
mod flags;
mod member;
pub mod names;
mod offsets;
mod pool;
mod reader;
mod utf8;
mod verifier;
mod version;
mod writer;

pub use analysis::{FrameMap, Liveness, ReferenceMaps, SlotSet};
pub use annotation::{AnnotationFormat, AnnotationTypes, Annotations};
pub use basic_type::BasicType;
pub use class::{BootstrapMethod, ClassFile, EnclosingMethod, InnerClass, RecordComponent};
pub use code::{Code, Handler, LineNumber, LocalVariable};
pub use descriptor::{FieldType, MethodDescriptor, Parameters};
pub use editor::{Editor, NewCode};
pub use error::ParseError;
pub use flags::{ClassFlags, FieldFlags, MethodFlags};
pub use member::{Field, Method, MethodHeading, MethodParameter};
pub use pool::{Constant, ConstantPool, DynamicRef, MemberKind, MemberRef, NameAndType, ReferenceKind};
pub use reader::{Row, Table};
pub use utf8::{Utf8, Utf16Units};
pub use verifier::{Hierarchy, VerifyError, replay_transcript, verify, verify_with_transcript};
pub use version::{Checks, ParseOptions, Version};
pub use writer::{ClassWriter, CodeWriter, MethodOutline};
