//! The settings and callbacks that this crate is started with.

use classfile::Utf8;
use layout::ObjectModel;
use vmdata::LowAddress;

use crate::root_slot::RootSlot;

pub struct Config {
    pub model: ObjectModel,
    pub preview: bool,
    /// Whether each method runs a private copy of its bytecode, and keeps the variables that a debugger may look at.
    pub is_debuggable: bool,
    pub flatten_fields: bool,
    pub flatten_arrays: bool,
    /// Whether values are passed as fields.
    pub pass_fields: bool,
    /// Whether values are returned as fields.
    pub return_fields: bool,
    /// Whether objects with a `finalize` method are registered for it.
    pub finalization: bool,
    /// The most bytes of class metadata, if the user has set a limit.
    pub max_bytes: Option<usize>,
    /// Whose `@Contended` annotations count.
    pub contended: Honoured,
    /// The bytes on each side of a contended group of fields.
    pub contended_padding: usize,
    /// Whose `@ReservedStackAccess` annotations count.
    pub reserved_stack_access: Honoured,
    pub entry_stubs: EntryStubs,
    /// Given the names of a boot class and of one of its methods, says whether the VM implements the method in place of
    /// its bytecode.
    pub replaces_bytecode: fn(Utf8, Utf8) -> bool,
    /// Allocates an empty root slot for class loader data. The argument says whether that data is permanent.
    pub new_root_slot: fn(bool) -> &'static RootSlot,
}

/// What the entry words of a new method lead to.
pub struct EntryStubs {
    pub from_interpreter: LowAddress,
    pub entries: [LowAddress; 3],
    pub checked_entry: LowAddress,
}

/// The classes in which one of the JDK's internal annotations has an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Honoured {
    Nowhere,
    /// In the classes of the boot and platform loaders.
    InJdk,
    Everywhere,
}
