//! The code reservation, and the code that is generated from templates: the interpreter, stubs, linkers and adapters.
//!
//! Generated code lies at the start of the reservation and compiled methods after it, so an address tells them apart.

use classfile::BasicType;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use abi::foreign::UpcallSignature;
use asm::CpuFeatures;
use heap::Heap;
use interpreter::{Adapters, CODE_ALIGNMENT, EntryPoints, Linkers, Transition, Unplaced, UpcallReceiver, Wrapped};
use locks::{Mutex, rank};
use metadata::{EntryStubs, FreeRanges, Linker, known};
use rustc_hash::{FxHashMap, FxHashSet};
use vmdata::{Counters, EntryKind, LinkerOffsets, LowAddress, RuntimeCall, RuntimeFunction, Shape, low_memory};

use crate::config::Config;

/// Whether the method has a receiver, its parameters, and what is called.
type WrapperKey = (bool, Vec<BasicType>, Wrapped);

/// The most for compiled methods, which leaves low memory enough for metadata.
const LARGEST_CAPACITY: usize = 512 << 20;
const GENERATED_BYTES: usize = 16 << 20;
/// Extra room for adapters, beneath the reservation. They branch only to stubs, which are in reach from there on
/// AArch64 too, without a veneer.
const OVERFLOW_BYTES: usize = 48 << 20;
/// Every piece of code starts on a cache line.
pub const ALIGNMENT: usize = 64_usize.next_multiple_of(CODE_ALIGNMENT);

pub struct GeneratedCode {
    pub config: interpreter::Config,
    pub entries: EntryPoints,
    /// The part of the reservation that is for compiled methods.
    pub compiled: Range<usize>,
    free: Mutex<rank::CodeSpace, FreeRanges>,
    linkers: OnceLock<Linkers>,
    /// The adapters and the memory that they take, by the address of their shape.
    adapters: Mutex<rank::Adapters, FxHashMap<usize, (Adapters, Range<usize>)>>,
    /// Native wrappers are never freed. Each is known by its receiver, its parameters and what it calls.
    wrappers: Mutex<rank::Adapters, FxHashMap<WrapperKey, LowAddress>>,
    /// Nor are the stubs of upcalls, each known by its signature and its receiver.
    upcalls: Mutex<rank::Adapters, FxHashMap<(UpcallSignature, usize), LowAddress>>,
}

impl GeneratedCode {
    pub fn new(
        config: &Config,
        heap: &Heap,
        preview: bool,
        functions: fn(RuntimeCall) -> RuntimeFunction,
    ) -> io::Result<Self> {
        let reserved = GENERATED_BYTES + config.capacity.min(LARGEST_CAPACITY);
        let start = low_memory::reserve(OVERFLOW_BYTES + reserved, true)?.get() + OVERFLOW_BYTES;
        let config = interpreter::Config {
            model: heap.model(),
            barrier: heap.barrier_state(),
            features: CpuFeatures::detect(),
            preview,
            profiling: config.profiling,
            is_debuggable: config.is_debuggable,
            counters: Counters(if config.counts {
                low_memory::reserve(Counters::BYTES, false)?
            } else {
                LowAddress::NULL
            }),
            calls_with_references: config.stress_pass_fields,
            returns_fields: config.stress_return_fields,
        };
        let free = Mutex::new(FreeRanges::new(start..start + GENERATED_BYTES));
        let entries = install(&free, interpreter::generate(&config, functions)).0;
        free.lock().give(start - OVERFLOW_BYTES..start);
        Ok(Self {
            entries,
            compiled: start + GENERATED_BYTES..start + reserved,
            config,
            free,
            linkers: OnceLock::new(),
            adapters: Mutex::default(),
            wrappers: Mutex::default(),
            upcalls: Mutex::default(),
        })
    }

    /// Whether there is room to link more methods. Their adapters are generated only when they get hot, and that must
    /// not fail, so a large margin is kept.
    pub fn has_spare(&self) -> bool {
        self.free.lock().bytes() >= GENERATED_BYTES
    }

    /// Names for the ranges of generated code, for profilers.
    pub fn parts(&self) -> [(&'static std::ffi::CStr, Range<usize>); 3] {
        let (start, interpreter) = (self.compiled.start - GENERATED_BYTES, &self.entries.interpreter);
        [
            (c"stubs", start..interpreter.start.get()),
            (c"interpreter", interpreter.start.get()..interpreter.end.get()),
            (c"adapters", interpreter.end.get()..self.compiled.start),
        ]
    }

    /// What the entry words of a new method lead to.
    pub fn entry_stubs(&self) -> EntryStubs {
        let entries = &self.entries;
        EntryStubs {
            from_interpreter: entries.prepare_method,
            entries: entries.prepare_adapters,
            checked_entry: entries.check_class,
        }
    }

    /// The code of a method handle linker. The classes whose fields the linkers read must be loaded.
    pub(crate) fn linker_entry(&self, linker: Linker) -> LowAddress {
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

    pub(crate) fn adapters(&self, shape: &Shape) -> Adapters {
        let generate = || install(&self.free, interpreter::generate_adapters(&self.config, &self.entries, shape));
        self.adapters.lock().entry(std::ptr::from_ref(shape).addr()).or_insert_with(generate).0
    }

    /// The wrapper for a native method of this shape. `None` if the shape has values, or room is short.
    pub fn wrapper(&self, shape: &Shape, wrapped: Wrapped, transition: Transition) -> Option<LowAddress> {
        let types = shape.arguments(EntryKind::AllReferences).map(|passed| passed.basic_type()).collect();
        let key = (!shape.has_values() && self.has_spare()).then_some((shape.receiver.is_some(), types, wrapped))?;
        let generate = |key: &(_, _, _)| {
            install(&self.free, interpreter::generate_wrapper(&self.config, &self.entries, transition, shape, &key.2)).0
        };
        Some(*self.wrappers.lock().entry(key).or_insert_with_key(generate))
    }

    /// The stub for upcalls of this signature. `None` if there is none yet, and room is short.
    pub fn upcall_stub(&self, signature: UpcallSignature, receiver: UpcallReceiver) -> Option<LowAddress> {
        let (has_spare, key) = (self.has_spare(), (signature, receiver as usize));
        let mut stubs = self.upcalls.lock();
        let generate =
            |key: &(_, _)| install(&self.free, interpreter::generate_upcall(&self.config, &key.0, receiver)).0;
        (has_spare || stubs.contains_key(&key)).then(|| *stubs.entry(key).or_insert_with_key(generate))
    }

    /// Frees the adapters of shapes that no method has any more. An adapter that contains one of the return addresses
    /// `in_use` is leaked instead.
    pub(crate) fn free_adapters(&self, shapes: &[&Shape], in_use: &FxHashSet<usize>) {
        let mut adapters = self.adapters.lock();
        let places = shapes.iter().filter_map(|&shape| Some(adapters.remove(&std::ptr::from_ref(shape).addr())?.1));
        places
            .filter(|place| !in_use.iter().any(|pc| place.contains(pc)))
            .for_each(|place| self.free.lock().give(place));
    }
}

/// The offsets of the fields that the linkers read, once their classes are loaded.
pub fn linker_offsets() -> Option<LinkerOffsets> {
    let classes = [&known::method_handle::CLASS, &known::lambda_form::CLASS, &known::member_name::CLASS];
    classes.iter().all(|class| class.if_loaded().is_some()).then(|| LinkerOffsets {
        form: known::method_handle::FORM.offset,
        vmentry: known::lambda_form::VMENTRY.offset,
        target: known::member_name::VM_TARGET.offset,
    })
}

fn install<T>(free: &Mutex<rank::CodeSpace, FreeRanges>, code: Unplaced<T>) -> (T, Range<usize>) {
    let place = free.lock().take(code.size().next_multiple_of(ALIGNMENT));
    let place = place.expect("room for adapters is kept spare");
    let base = LowAddress::new(place.start);
    let (bytes, addresses) = code.place(base);
    assert!(bytes.len() <= place.len());
    // SAFETY: the range is unused, writable code memory.
    unsafe { os::code::write_code(base.as_ptr(), &bytes) };
    (addresses, place)
}

/// The bytes of the Vector API's largest shape: a register, or without vector instructions the least that programs expect.
pub fn widest_vector() -> u32 {
    if crate::generated().config.features.has_vectors() { abi::HOST.vector_bytes } else { 16 }
}
