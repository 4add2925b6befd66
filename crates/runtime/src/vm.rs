//! The one VM of the process.

use std::sync::OnceLock;
use std::time::Instant;

use heap::{Heap, class_decoding};
use layout::ObjectModel;

use crate::class::{Loader, Modules};
use crate::code::GeneratedCode;
use crate::memory::{MetadataSpace, RootTables, soft_references};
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

/// The C library reserves 64 MiB for each of up to eight arenas a processor, which could leave none for threads' stacks.
fn limit_malloc_arenas() {
    #[cfg(target_env = "gnu")]
    if let Some(limit) = heap::address_space_limit().filter(|_| std::env::var_os("MALLOC_ARENA_MAX").is_none()) {
        const LIMIT_PER_ARENA: usize = 1 << 30;
        // SAFETY: the call has no precondition.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (limit / LIMIT_PER_ARENA).clamp(1, 1024) as i32) };
    }
}

impl Vm {
    /// Creates the VM, attaches the calling thread and loads the classes that objects need. No Java code has run yet.
    pub fn start(config: Config, library: &'static dyn Library) -> Result<&'static Thread, StartError> {
        let started = Instant::now();
        if VM.get().is_some() {
            return Err(StartError::AlreadyStarted);
        }
        limit_malloc_arenas();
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
        soft_references::start(thread).expect("the JDK's core classes load");
        Ok(thread)
    }

    pub fn boot_loader(&self) -> &'static Loader {
        self.boot_loader.get_or_init(Loader::new_boot)
    }
}
