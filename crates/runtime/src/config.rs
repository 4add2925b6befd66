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
    pub loading_log: Log,
    pub unloading_log: Log,
    pub collection_log: Log,
    pub exit_on_out_of_memory: bool,
    pub jit: jit::Config,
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

    /// Verifies a class that has no stack maps to be checked against.
    fn verify_by_inference(&self, thread: &Thread, class: &'static Class) -> Result<()>;
}
