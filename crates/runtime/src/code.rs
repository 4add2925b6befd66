//! The code reservation, and the code that is generated from templates: the interpreter, stubs, linkers and adapters.
//!
//! Generated code lies at the start of the reservation and compiled methods after it, so an address tells them apart.

use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use asm::CpuFeatures;
use heap::Heap;
use interpreter::{Adapters, CODE_ALIGNMENT, EntryPoints, Linkers, Unplaced};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vmdata::{LinkerOffsets, LowAddress, Shape, low_memory};

use crate::invoke::Linker;
use crate::{Config, entries, known};

const RESERVED_BYTES: usize = 128 << 20;
const GENERATED_BYTES: usize = 16 << 20;

pub(crate) struct GeneratedCode {
    pub config: interpreter::Config,
    pub entries: EntryPoints,
    /// The part of the reservation that is for compiled methods.
    pub compiled: Range<usize>,
    free: Mutex<Range<usize>>,
    linkers: OnceLock<Linkers>,
    /// By the address of the shape.
    adapters: Mutex<FxHashMap<usize, Adapters>>,
}

impl GeneratedCode {
    pub fn new(config: &Config, heap: &Heap) -> io::Result<Self> {
        let start = low_memory::reserve(RESERVED_BYTES, true)?.get();
        let config = interpreter::Config {
            model: heap.model(),
            barrier: heap.barrier_state(),
            features: CpuFeatures::detect(),
            preview: config.preview,
            profiling: config.jit.enabled,
        };
        let free = Mutex::new(start..start + GENERATED_BYTES);
        Ok(Self {
            entries: install(&free, interpreter::generate(&config, entries::function)),
            compiled: start + GENERATED_BYTES..start + RESERVED_BYTES,
            config,
            free,
            linkers: OnceLock::new(),
            adapters: Mutex::default(),
        })
    }

    /// The classes that the linkers look into are loaded.
    pub fn linker_entry(&self, linker: Linker) -> LowAddress {
        let linkers = self.linkers.get_or_init(|| {
            let offsets = linker_offsets().expect("making a linker loads its classes");
            install(&self.free, interpreter::generate_linkers(&self.config, &self.entries, offsets))
        });
        match linker {
            Linker::InvokeBasic => linkers.invoke_basic,
            Linker::ToStatic => linkers.link_to_static,
            Linker::ToSpecial => linkers.link_to_special,
            Linker::ToVirtual => linkers.link_to_virtual,
            Linker::ToInterface => linkers.link_to_interface,
        }
    }

    /// Places code that can lie anywhere, unless that would take room that adapters may need.
    pub fn install_leaf(&self, code: &[u8]) -> Option<usize> {
        let mut free = self.free.lock();
        let start = free.start.next_multiple_of(compiler::backend::CODE_ALIGNMENT);
        if start + code.len() + GENERATED_BYTES / 2 > free.end {
            return None;
        }
        // SAFETY: the range is unused, writable code memory.
        unsafe { LowAddress::new(start).as_ptr::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        free.start = (start + code.len()).next_multiple_of(CODE_ALIGNMENT);
        Some(start)
    }

    pub fn adapters(&self, shape: &'static Shape) -> Adapters {
        let generate = || install(&self.free, interpreter::generate_adapters(&self.config, &self.entries, shape));
        *self.adapters.lock().entry(std::ptr::from_ref(shape).addr()).or_insert_with(generate)
    }
}

/// Known once the classes that the linkers look into are loaded.
pub(crate) fn linker_offsets() -> Option<LinkerOffsets> {
    let classes = [&known::method_handle::CLASS, &known::lambda_form::CLASS, &known::member_name::CLASS];
    classes.iter().all(|class| class.if_loaded().is_some()).then(|| LinkerOffsets {
        form: known::method_handle::FORM.offset,
        vmentry: known::lambda_form::VMENTRY.offset,
        target: known::member_name::VM_TARGET.offset,
    })
}

fn install<T>(free: &Mutex<Range<usize>>, code: Unplaced<T>) -> T {
    let mut free = free.lock();
    let base = LowAddress::new(free.start);
    let (bytes, addresses) = code.place(base);
    assert!(bytes.len() <= free.len(), "adapters have outgrown their {} MiB", GENERATED_BYTES >> 20);
    // SAFETY: the range is unused, writable code memory.
    unsafe { base.as_ptr::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    free.start += bytes.len().next_multiple_of(CODE_ALIGNMENT);
    addresses
}
