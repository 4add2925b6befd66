//! What the runtime is told from above: its settings, and the class library that it serves.

use classfile::Utf8;
use heap::HeapConfig;

use crate::class::Definition;
use crate::invoke::{Arguments, Builtin};
use crate::log::Log;
use crate::{Class, Loader, Method, Result, Thread, Value, jit};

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
    /// Whether classes outside the boot loader are verified.
    pub verify: bool,
    /// Whether those of the boot loader are too.
    pub verify_boot_classes: bool,
    pub unloads_classes: bool,
    pub loading_log: Log,
    pub unloading_log: Log,
    pub collection_log: Log,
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
    pub jit: jit::Config,
}

/// The classes in which one of the JDK's internal annotations has an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Honoured {
    Nowhere,
    /// In the classes of the boot and platform loaders.
    InJdk,
    Everywhere,
}

/// A class file of the boot loader.
pub struct BootClassFile {
    pub bytes: &'static [u8],
    pub is_from_image: bool,
    /// For the class loading log.
    pub source: String,
}

/// The JDK, as the runtime needs it.
pub trait Library: Send + Sync {
    /// Finds a class in one of the boot loader's modules or, without a module, on the boot class path.
    fn find_boot_class(&self, module: Option<&str>, name: Utf8) -> Option<BootClassFile>;

    /// What agents make of a class file that is about to be defined, if they change it.
    fn transform(
        &self,
        thread: &Thread,
        loader: &'static Loader,
        definition: &Definition,
        bytes: &[u8],
    ) -> Result<Option<Vec<u8>>>;

    /// The VM's own implementation of a native method, if it has one.
    fn builtin(&self, method: &'static Method) -> Option<Builtin>;

    /// Binds, if need be, and calls a native method that has no builtin.
    fn call_foreign(&self, thread: &Thread, method: &'static Method, arguments: &Arguments) -> Result<Value>;

    /// The heap or the metadata space is exhausted, and an `OutOfMemoryError` with this message is about to be thrown.
    /// May end the process. Runs no Java code and allocates no object.
    fn report_exhaustion(&self, thread: &Thread, message: &str);

    /// Verifies a class that has no stack maps to be checked against.
    fn verify_by_inference(&self, thread: &Thread, class: &'static Class) -> Result<()>;
}
