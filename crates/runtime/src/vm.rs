//! The one VM of the process.

use std::sync::OnceLock;
use std::time::Instant;

use heap::{Heap, class_decoding};
use layout::ObjectModel;

use crate::class::{Loader, Modules};
use crate::code::GeneratedCode;
use crate::memory::{MetadataSpace, RootTables};
use crate::{Config, Library, Thread, class, exceptions};

static VM: OnceLock<Vm> = OnceLock::new();

/// # Panics
/// Before [`Vm::start`].
#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has started")
}

pub struct Vm {
    pub config: Config,
    pub library: &'static dyn Library,
    pub model: ObjectModel,
    pub heap: Heap,
    pub started: Instant,
    pub modules: Modules,
    pub(crate) metadata: MetadataSpace,
    pub(crate) roots: RootTables,
    pub(crate) code: GeneratedCode,
    pub(crate) boot_loader: OnceLock<&'static Loader>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a VM has already been created in this process")]
    AlreadyStarted,
    #[error("Could not reserve address space: {0}")]
    AddressSpace(#[from] std::io::Error),
    #[error("{0}")]
    Heap(#[from] heap::HeapError),
}

impl Vm {
    /// Creates the VM, attaches the calling thread and loads the classes that objects need. No Java code has run yet.
    pub fn start(config: Config, library: &'static dyn Library) -> Result<&'static Thread, StartError> {
        let started = Instant::now();
        if VM.get().is_some() {
            return Err(StartError::AlreadyStarted);
        }
        let heap = Heap::new(config.heap)?;
        let vm = Vm {
            model: heap.model(),
            metadata: MetadataSpace::new()?,
            roots: RootTables::new()?,
            code: GeneratedCode::new(&config, &heap)?,
            modules: Modules::default(),
            boot_loader: OnceLock::new(),
            config,
            library,
            heap,
            started,
        };
        VM.set(vm).map_err(|_| StartError::AlreadyStarted)?;
        class_decoding::start(self::vm().model.classes);
        let thread = Thread::attach();
        class::bootstrap(thread);
        exceptions::preallocate(thread);
        Ok(thread)
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.boot_loader.get_or_init(Loader::new_boot)
    }
}
