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
use vmdata::{Counters, LinkerOffsets, LowAddress, Shape, low_memory};

use crate::invoke::Linker;
use crate::memory::FreeRanges;
use crate::stack::{Frame, FrameKind};
use crate::thread::StoppedWorld;
use crate::{Config, cpu, entries, known};

const RESERVED_BYTES: usize = 128 << 20;
const GENERATED_BYTES: usize = 16 << 20;
/// For more adapters, beneath the reservation. They branch only to stubs, which are in reach there on AArch64 too.
const OVERFLOW_BYTES: usize = 48 << 20;
const ALIGNMENT: usize = compiler::backend::CODE_ALIGNMENT.next_multiple_of(CODE_ALIGNMENT);

pub(crate) struct GeneratedCode {
    pub config: interpreter::Config,
    pub entries: EntryPoints,
    /// The part of the reservation that is for compiled methods.
    pub compiled: Range<usize>,
    free: Mutex<FreeRanges>,
    linkers: OnceLock<Linkers>,
    /// By the address of the shape, with where they lie.
    adapters: Mutex<FxHashMap<usize, (Adapters, Range<usize>)>>,
}

impl GeneratedCode {
    pub fn new(config: &Config, heap: &Heap) -> io::Result<Self> {
        let start = low_memory::reserve(OVERFLOW_BYTES + RESERVED_BYTES, true)?.get() + OVERFLOW_BYTES;
        let config = interpreter::Config {
            model: heap.model(),
            barrier: heap.barrier_state(),
            features: CpuFeatures::detect(),
            preview: config.preview,
            profiling: config.jit.enabled,
            counters: Counters(if config.jit.counts {
                low_memory::reserve(Counters::BYTES, false)?
            } else {
                LowAddress::NULL
            }),
            calls_with_references: config.jit.stress_pass_fields,
            returns_fields: config.jit.stress_return_fields,
        };
        let free = Mutex::new(FreeRanges::new(start..start + GENERATED_BYTES));
        let entries = install(&free, interpreter::generate(&config, entries::function)).0;
        free.lock().give(start - OVERFLOW_BYTES..start);
        Ok(Self {
            entries,
            compiled: start + GENERATED_BYTES..start + RESERVED_BYTES,
            config,
            free,
            linkers: OnceLock::new(),
            adapters: Mutex::default(),
        })
    }

    /// Whether more methods may be linked. Adapters are made later, when theirs get hot, so much is kept for that.
    pub fn has_spare(&self) -> bool {
        self.free.lock().bytes() >= GENERATED_BYTES
    }

    /// The classes that the linkers look into are loaded.
    pub fn linker_entry(&self, linker: Linker) -> LowAddress {
        let linkers = self.linkers.get_or_init(|| {
            let offsets = linker_offsets().expect("making a linker loads its classes");
            install(&self.free, interpreter::generate_linkers(&self.config, &self.entries, offsets)).0
        });
        match linker {
            Linker::InvokeBasic => linkers.invoke_basic,
            Linker::ToStatic => linkers.link_to_static,
            Linker::ToSpecial => linkers.link_to_special,
            Linker::ToVirtual => linkers.link_to_virtual,
            Linker::ToInterface => linkers.link_to_interface,
        }
    }

    pub fn adapters(&self, shape: &'static Shape) -> Adapters {
        let generate = || install(&self.free, interpreter::generate_adapters(&self.config, &self.entries, shape));
        self.adapters.lock().entry(std::ptr::from_ref(shape).addr()).or_insert_with(generate).0
    }

    /// No method has these shapes any more. An adapter whose callee has returned may still be packing the result.
    pub fn free_adapters(&self, world: &StoppedWorld, shapes: &[&Shape]) {
        let glue = world.threads().flat_map(Frame::walk).filter(|(_, kind)| matches!(kind, FrameKind::Glue));
        let in_use: rustc_hash::FxHashSet<_> = glue.map(|(frame, _)| frame.return_address.get()).collect();
        let mut adapters = self.adapters.lock();
        let places = shapes.iter().filter_map(|&shape| Some(adapters.remove(&std::ptr::from_ref(shape).addr())?.1));
        places
            .filter(|place| !in_use.iter().any(|pc| place.contains(pc)))
            .for_each(|place| self.free.lock().give(place));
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

/// The only way in which instructions get into memory. Any thread that learns the address afterwards may run them.
///
/// # Safety
/// There is room for them at `start`, in writable code memory that no thread runs.
pub unsafe fn write_code(start: *mut u8, code: &[u8]) {
    // SAFETY: the caller's promise.
    cpu::synchronize_instructions(unsafe {
        start.copy_from_nonoverlapping(code.as_ptr(), code.len());
        std::slice::from_raw_parts(start, code.len())
    });
}

fn install<T>(free: &Mutex<FreeRanges>, code: Unplaced<T>) -> (T, Range<usize>) {
    let place = free.lock().take(code.size().next_multiple_of(ALIGNMENT));
    let place = place.expect("room for adapters is kept spare");
    let base = LowAddress::new(place.start);
    let (bytes, addresses) = code.place(base);
    assert!(bytes.len() <= place.len());
    // SAFETY: the range is unused, writable code memory.
    unsafe { write_code(base.as_ptr(), &bytes) };
    (addresses, place)
}
