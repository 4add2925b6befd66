//! Starting the layers, from the bottom up.

use std::mem::ManuallyDrop;
use std::time::Instant;

use code::GeneratedCode;
use heap::Heap;
use mutator::{RootTables, SafeThread, Thread};
use os::memory::{HUGE_PAGE_BYTES, advise_huge_pages, page_size};

use crate::config::Config;
use crate::continuations::DefaultScheduler;
use crate::events::Listener;
use crate::loading::LoadingKnown;
use crate::natives::MathFunction;
use crate::upcalls::RuntimeUpcalls;
use crate::virtual_threads::VirtualThreads;
use crate::{Library, RUNTIME, Runtime, collection, entries, events, exceptions, loading};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a VM has already been created in this process")]
    AlreadyStarted,
    #[error("Could not reserve address space: {0}")]
    AddressSpace(#[from] std::io::Error),
    #[error("{0}")]
    Heap(#[from] heap::HeapError),
}

/// glibc reserves 64 MiB for each of up to eight arenas per processor. Under a limit on address space, that could leave
/// none for thread stacks.
fn limit_malloc_arenas() {
    if let Some(limit) = os::limits::address_space_limit().filter(|_| std::env::var_os("MALLOC_ARENA_MAX").is_none()) {
        const LIMIT_PER_ARENA: usize = 1 << 30;
        os::c_heap::limit_arenas((limit / LIMIT_PER_ARENA).clamp(1, 1024));
    }
}

/// A run that took no more memory than this has used little of its heap.
const TINY_RUN_MEBIBYTES: u32 = 10;
/// About what the shortest programs allocate.
const TINY_RUN_HEAP_BYTES: usize = 512 << 10;

/// The kernel takes as long to zero the first pages of the metadata and the heap as the VM to generate its interpreter.
fn touch_in_background(addresses: impl Iterator<Item = usize> + Send + 'static) {
    const STACK_BYTES: usize = 64 << 10;
    // SAFETY: both spaces stay mapped until the process ends.
    let touch = move || addresses.for_each(|address| unsafe { os::memory::touch(address) });
    // Without the thread, the first stores take the faults.
    _ = std::thread::Builder::new().name("Page Toucher".into()).stack_size(STACK_BYTES).spawn(touch);
}

/// Creates the VM and attaches the calling thread. [`load_core_classes`] is next. Until then a helper gains a lead in building them.
pub fn start(
    config: Config,
    library: &'static dyn Library,
    tiering: &'static dyn code::TieringPolicy,
    listeners: &[&'static dyn Listener],
) -> Result<SafeThread, StartError> {
    let started = Instant::now();
    if RUNTIME.get().is_some() {
        return Err(StartError::AlreadyStarted);
    }
    limit_malloc_arenas();
    // A start that fails leaves the heap mapped, since it may be being touched.
    let heap = ManuallyDrop::new(Heap::new(config.heap)?);
    let space = metadata::Space::new()?;
    let (last_run, start) = (library.last_run(), heap.reserved().start);
    let is_tiny = last_run.as_ref().is_some_and(|it| it.mebibytes <= TINY_RUN_MEBIBYTES);
    if is_tiny {
        advise_huge_pages(start..start + HUGE_PAGE_BYTES, false);
    }
    if library.has_spare_processor() {
        let of_heap = (start..start + if is_tiny { TINY_RUN_HEAP_BYTES } else { 1 }).step_by(page_size());
        touch_in_background(std::iter::once(space.next_address()).chain(of_heap));
    }
    let generated = GeneratedCode::new(&config.code, &heap, config.preview, entries::function)?;
    metadata::start(metadata_config(&config, &heap, &generated), space);
    let (roots, counters) = (RootTables::new()?, generated.config.counters);
    mutator::start(ManuallyDrop::into_inner(heap), roots, counters, config.code.initial_countdown, &RuntimeUpcalls);
    code::start(config.code, generated, tiering);
    let state = Runtime {
        config,
        library,
        started,
        listeners: Default::default(),
        collections: Default::default(),
        monitors: Default::default(),
        virtual_threads: VirtualThreads::new(&DefaultScheduler),
        initializations: Default::default(),
        concatenators: Default::default(),
        last_run: Default::default(),
        stand_ins: Default::default(),
        thaws_wholly: false.into(),
        last_resort_error: Default::default(),
        natives: Default::default(),
        storage: Default::default(),
        debuggees: Default::default(),
        traps: Default::default(),
        exception_reporting: Default::default(),

        user_threads: Default::default(),
        adapter_calls: Default::default(),
        // SAFETY: `inspection` alone looks at the state of another thread, and takes no handle from it.
        per_thread: unsafe { mutator::thread::PerThread::with_handles() },
    };
    RUNTIME.set(state).map_err(|_| StartError::AlreadyStarted)?;
    listeners.iter().for_each(|&listener| _ = events::listen(listener));
    let safe = SafeThread::attach();
    safe.run(|thread| loading::recall(thread, last_run));
    Ok(safe)
}

/// Loads the classes that objects need. No Java code runs yet.
pub fn load_core_classes(thread: &mut Thread) {
    loading::bootstrap(thread);
    exceptions::preallocate(thread);
    // Its clock must be set from the first collection on, or its first instances would seem as old as the VM.
    collection::soft_reference::CLASS.load(thread).expect("the JDK's core classes load");
    collection::start_soft_clock();
}

fn metadata_config(config: &Config, heap: &Heap, generated: &GeneratedCode) -> metadata::Config {
    metadata::Config {
        model: heap.model(),
        preview: config.preview,
        is_debuggable: config.code.is_debuggable,
        flatten_fields: config.flatten_fields,
        flatten_arrays: config.flatten_arrays,
        pass_fields: config.code.pass_fields,
        return_fields: config.code.return_fields,
        finalization: config.finalization,
        max_bytes: config.max_metadata_bytes,
        contended: config.contended,
        contended_padding: config.contended_padding,
        reserved_stack_access: config.reserved_stack_access,
        entry_stubs: generated.entry_stubs(),
        replaces_bytecode: |class, name| {
            // That initializer only loads `libjimage` and the C++ library, for a native method that is a builtin here.
            let loads_image_library = name == "<clinit>" && class == "jdk/internal/jimage/NativeImageBuffer";
            loads_image_library || MathFunction::named(class, name).is_some()
        },
        new_root_slot: mutator::new_metadata_slot,
    }
}
