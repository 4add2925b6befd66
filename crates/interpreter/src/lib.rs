//! Generates the template interpreter, the adapters and the stubs through the macro assembler. It never knows the CPU,
//! or how the runtime implements a call.
//!
//! Each generator returns [`Unplaced`] code, so that the runtime can ask for its size before it picks an address. A frame
//! whose current return address lies in [`EntryPoints::interpreter`] is an interpreter frame. Any other frame of this
//! crate's code, the call stub's aside, is only a frame record to a stack walker.

#![forbid(unsafe_code)]

mod adapters;
mod continuations;
mod generator;
mod inline_caches;
mod linkers;
mod method_entries;
mod registers;
mod stubs;
mod templates;
mod tracing;
mod upcalls;
mod wrappers;

use std::ops::Range;

use asm::{CpuFeatures, HostAssembler, Label, MacroAssembler, Objects};
use classfile::BasicType;
use layout::ObjectModel;
use vmdata::{BarrierState, Counters, LowAddress, MethodHead, RuntimeCall, RuntimeFunction, ThreadHead};

pub use adapters::{Adapters, generate_adapters};
pub use linkers::{Linkers, generate_linkers};
pub use upcalls::{UPCALL_THUNK_BYTES, UpcallReceiver, generate_upcall, upcall_thunk};
pub use wrappers::{Transition, Wrapped, generate_wrapper};

use generator::Generator;

/// The alignment that the address of generated code should have.
pub const CODE_ALIGNMENT: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub model: ObjectModel,
    pub barrier: BarrierState,
    pub features: CpuFeatures,
    /// Whether value objects exist, so that `==` may have to compare fields.
    pub preview: bool,
    /// Whether to gather profiles and count towards compilation.
    pub profiling: bool,
    /// Whether to obey each thread's [`TracingWords`](vmdata::TracingWords), and the breakpoint opcode.
    pub is_debuggable: bool,
    pub counters: Counters,
    /// Whether the interpreter leaves the unpacking of arguments to the all-references entry.
    pub calls_with_references: bool,
    /// Whether the interpreter returns fields to the compiled callers that accept them.
    pub returns_fields: bool,
}

impl Config {
    fn objects(&self) -> Objects {
        Objects { model: self.model, barrier: self.barrier }
    }
}

/// Code that has no address yet, and the addresses `T` that it will offer.
pub struct Unplaced<T> {
    masm: HostAssembler,
    locate: Box<dyn FnOnce(&Placement) -> T>,
}

struct Placement<'a> {
    masm: &'a HostAssembler,
    base: LowAddress,
}

impl Placement<'_> {
    fn address(&self, label: Label) -> LowAddress {
        LowAddress(self.base.0 + self.masm.label_offset(label).expect("every entry point is generated"))
    }
}

impl<T> Unplaced<T> {
    fn new(masm: HostAssembler, locate: impl FnOnce(&Placement) -> T + 'static) -> Self {
        Unplaced { masm, locate: Box::new(locate) }
    }

    pub fn size(&self) -> usize {
        self.masm.offset() as usize
    }

    /// The bytes to copy to `base`, and the addresses in them.
    pub fn place(self, base: LowAddress) -> (Vec<u8>, T) {
        let addresses = (self.locate)(&Placement { masm: &self.masm, base });
        (self.masm.into_code(base), addresses)
    }
}

/// Both result registers as a Java method left them. A type narrower than 64 bits is in the low bits.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct CallResult {
    pub integer: u64,
    pub float_bits: u64,
}

/// Calls `method` with its `argument_slots` words from `arguments`, which ascend in the order of the locals. Returns
/// zero and fills `result`, or returns the `Resume::result` with which the runtime resumed
/// [`EntryPoints::call_stub_catch`].
pub type CallStub = unsafe extern "C" fn(
    thread: *const ThreadHead,
    method: *const MethodHead,
    arguments: *const u64,
    result: *mut CallResult,
) -> usize;

#[derive(Clone, Debug)]
pub struct EntryPoints {
    /// The code that runs in interpreter frames.
    pub interpreter: Range<LowAddress>,

    /// The `from_interpreter` of a method with bytecode.
    pub method: LowAddress,
    pub synchronized_method: LowAddress,
    /// Registers the receiver for finalization if its class asks for that, and never becomes hot.
    pub constructor_of_object: LowAddress,
    /// Serves synchronized ones too, whose lock `CallNative` takes.
    pub native_method: LowAddress,
    /// Has a method with bytecode compiled before it runs.
    pub compile_first: LowAddress,
    pub bridge: LowAddress,
    /// The `checked_entry` of a method without compiled code.
    pub check_class: LowAddress,
    /// Dispatches a call that its inline cache does not answer.
    pub inline_cache_miss: LowAddress,
    /// See [`Objects::extend_tlab`].
    pub extend_tlab: LowAddress,
    /// What `from_interpreter` starts as. It has a bare frame while it calls the runtime.
    pub prepare_method: LowAddress,
    /// What `entries` start as, by `EntryKind`.
    pub prepare_adapters: [LowAddress; 3],

    /// A [`CallStub`].
    pub call_stub: LowAddress,
    /// The return address that marks a call stub's frame. See [`abi::frame::CALL_STUB_EXIT_FP`].
    pub call_stub_return: LowAddress,
    /// The `Resume::pc` that returns an exception from a call stub's frame.
    pub call_stub_catch: LowAddress,

    /// The `Resume::pc`s that enter a continuation, with both pointers at the `exit_fp` of its native method. The first calls
    /// the method in `Resume::result` with the native method's arguments. The second moves the stack pointer to
    /// `Resume::result`, and makes `ThawFirstFrames`.
    pub start_continuation: LowAddress,
    pub resume_continuation: LowAddress,
    /// As those of the call stub, for a continuation's base frame.
    pub continuation_return: LowAddress,
    pub continuation_catch: LowAddress,

    /// The `Resume::pc` that runs an interpreter frame from its saved instruction and stack top.
    pub resume: LowAddress,
    /// The `Resume::pc` that has the saved instruction of an interpreter frame throw `Resume::result`.
    pub rethrow: LowAddress,
    /// The `Resume::pc` that returns the bits of `Resume::result` from an interpreter frame, and does nothing else.
    pub force_return: LowAddress,
    /// Where a thread that only interprets calls a method that has compiled code.
    pub interpret_anyway: LowAddress,
    /// What a return address into an invalidated frame is patched to. If a runtime stub returns to it, that stub's
    /// answer is the `a` of `DeoptimizeOnReturn`.
    pub deoptimize_on_return: LowAddress,
    /// The `Resume::pc` for a copy of a runtime stub's frame, which turns its call into `FinishSuspendedCall`.
    pub thaw_with_registers: LowAddress,
    /// The same for a caller that keeps nothing in registers. The copy needs only the frame record.
    pub thaw: LowAddress,

    /// The return address that stands for the frames of a continuation that are still frozen.
    pub return_barrier: LowAddress,
    /// Where wrappers go with the frame of a native method: to have the runtime call it, or end its call.
    pub call_builtin: LowAddress,
    pub finish_native: LowAddress,
    runtime_stubs: Vec<LowAddress>,
    returns: [[LowAddress; BasicType::ALL.len()]; templates::INVOKE_LENGTHS.len()],
}

impl EntryPoints {
    pub fn runtime_stub(&self, call: RuntimeCall) -> LowAddress {
        self.runtime_stubs[call as usize]
    }

    /// The return address into an interpreter frame that waits, with the arguments popped, in an invoke instruction of
    /// `length` bytes.
    pub fn return_address(&self, result: BasicType, length: usize) -> LowAddress {
        self.returns[templates::invoke_length_index(length)][result as usize]
    }
}

/// Generates the stubs and the interpreter. `runtime` names the function behind each runtime call.
pub fn generate(config: &Config, runtime: impl Fn(RuntimeCall) -> RuntimeFunction) -> Unplaced<EntryPoints> {
    let mut masm = HostAssembler::new(config.features);
    let stubs = stubs::generate(&mut masm, config, runtime);
    let caches = inline_caches::generate(&mut masm, config, stubs.runtime[RuntimeCall::InlineCacheMiss as usize]);
    let extend_tlab = masm.here();
    Objects::extend_tlab(&mut masm);
    let start = masm.here();
    let mut generator = Generator::new(masm, *config, stubs.runtime.clone());
    let entries = generator.method_entries();
    let returns = generator.templates();
    let mut masm = generator.finish();
    let end = masm.here();

    Unplaced::new(masm, move |at| EntryPoints {
        interpreter: at.address(start)..at.address(end),
        method: at.address(entries.plain),
        constructor_of_object: at.address(entries.constructor_of_object),
        synchronized_method: at.address(entries.synchronized),
        native_method: at.address(entries.native),
        compile_first: at.address(entries.compile_first),
        bridge: at.address(stubs.bridge),
        check_class: at.address(caches.check),
        inline_cache_miss: at.address(caches.miss),
        extend_tlab: at.address(extend_tlab),
        prepare_method: at.address(stubs.prepare_method),
        prepare_adapters: stubs.prepare_adapters.map(|label| at.address(label)),
        call_stub: at.address(stubs.call.entry),
        call_stub_return: at.address(stubs.call.returned),
        call_stub_catch: at.address(stubs.call.caught),
        start_continuation: at.address(stubs.continuations.start),
        resume_continuation: at.address(stubs.continuations.resume),
        continuation_return: at.address(stubs.continuations.returned),
        continuation_catch: at.address(stubs.continuations.caught),
        resume: at.address(entries.resume),
        rethrow: at.address(entries.rethrow),
        force_return: at.address(entries.force_return),
        interpret_anyway: at.address(entries.interpret_anyway),
        deoptimize_on_return: at.address(stubs.deoptimize_on_return),
        thaw_with_registers: at.address(stubs.thaw[0]),
        thaw: at.address(stubs.thaw[1]),
        return_barrier: at.address(stubs.return_barrier),
        call_builtin: at.address(entries.call_builtin),
        finish_native: at.address(entries.finish_native),
        runtime_stubs: stubs.runtime.iter().map(|&label| at.address(label)).collect(),
        returns: returns.map(|by_type| by_type.map(|label| at.address(label))),
    })
}
