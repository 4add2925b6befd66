//! The runtime's settings, which are fixed when it starts.

use heap::HeapConfig;
use metadata::Honoured;

pub struct Config {
    pub heap: HeapConfig,
    /// Whether a program that goes idle is collected, to give memory back.
    pub shrinks_when_idle: bool,
    /// The bytes of Java frames that a thread gets unless it asks for another size.
    pub stack_size: usize,
    pub class_file_version: u16,
    pub preview: bool,
    pub flatten_fields: bool,
    pub flatten_arrays: bool,
    /// Whether every `Object[]` that can is flat, and flat storage takes the way back all the time.
    pub stresses_storage: bool,
    /// Whether classes outside the boot loader are verified.
    pub verify: bool,
    /// Whether those of the boot loader are too.
    pub verify_boot_classes: bool,
    pub unloads_classes: bool,
    /// Whether objects with a `finalize` method are registered for it.
    pub finalization: bool,
    /// The most bytes of class metadata, if the user has set a limit.
    pub max_metadata_bytes: Option<usize>,
    /// The most frames in an exception's stack trace.
    pub max_trace_depth: usize,
    /// Whose `@Contended` annotations count.
    pub contended: Honoured,
    /// The bytes on each side of a contended group of fields.
    pub contended_padding: usize,
    /// Whose `@ReservedStackAccess` annotations count.
    pub reserved_stack_access: Honoured,
    pub code: code::Config,
}
