//! The back end: from a finished graph to machine code and its metadata. `docs/backend.md` is the overview.
//!
//! [`select`] makes a [`program`] of instructions, the [`allocator`] gives them registers, and the [`encoder`] emits
//! them in the order of the [`layout`]. Only the CPU's module, which selection and encoding call, knows machine
//! instructions.

#[cfg(target_arch = "aarch64")]
mod aarch64;
mod allocator;
mod encoder;
mod layout;
mod lookalikes;
mod positions;
mod program;
mod publication;
mod registers;
mod safepoints;
mod select;
mod uses;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "aarch64")]
use aarch64 as cpu;
use abi::code_metadata::CodeMetadata;
use abi::{HOST, Plan};
use asm::{CpuFeatures, HostAssembler, MacroAssembler, Objects, RelocatableCode};
use serde::{Deserialize, Serialize};
use vmdata::{Counters, LowAddress, Shape, Symbol};
#[cfg(target_arch = "x86_64")]
use x86_64 as cpu;

use crate::ir::Graph;
use allocator::Flow;
pub(crate) use cpu::has_vector_instruction;

/// What the address of compiled code must be a multiple of.
pub const CODE_ALIGNMENT: usize = 64;

/// A frame is built before the stack is checked, so it must fit well within the room beneath the limit.
const MAX_FRAME_BYTES: u32 = 16 << 10;

/// The CPU and the VM that code is made for.
#[derive(Clone, Debug)]
pub struct Machine {
    pub objects: Objects,
    pub features: CpuFeatures,
    /// Indexed by `RuntimeCall`.
    pub runtime_stubs: Vec<LowAddress>,
    pub inline_cache_miss: LowAddress,
    pub extend_tlab: LowAddress,
    pub counters: Counters,
}

/// Machine code that has no address yet.
#[derive(Serialize, Deserialize)]
pub struct Emitted {
    code: RelocatableCode,
    /// Its `assumptions` are left for the caller to fill in.
    pub metadata: CodeMetadata,
    /// Numbers in the code may resemble the symbols from this one on.
    symbol_limit: Symbol,
}

impl Emitted {
    /// The most bytes that [`Self::place`] gives.
    pub fn size(&self) -> usize {
        self.code.most_bytes()
    }

    /// For code that was compiled with symbols for all addresses, replaces them with what they stand for. `None` if the code
    /// needs one that stands for null, or a number cannot be told from one.
    pub fn bind(mut self, addresses: &[LowAddress]) -> Option<Self> {
        let mut is_whole = addresses.len() <= self.symbol_limit.0 as usize;
        self.code.bind(|symbol| addresses.get(symbol.0 as usize).copied().inspect(|it| is_whole &= !it.is_null()));
        is_whole.then(|| {
            self.metadata.bind(addresses);
            self
        })
    }

    /// The bytes to copy to `base`.
    pub fn place(self, base: LowAddress) -> (Vec<u8>, CodeMetadata) {
        (self.code.place(base.0), self.metadata)
    }
}

/// How a method that is entered at its start is called.
struct Signature<'a> {
    shape: &'a Shape,
    plan: Plan,
}

/// `shape` is the method's, or `None` for on-stack replacement. Gives `None` if the frame or the code would be too large.
pub fn emit(graph: &Graph, shape: Option<&Shape>, machine: &Machine) -> Option<Emitted> {
    let signature = shape.map(|shape| Signature { shape, plan: Plan::new(shape, HOST) });
    let extends_stack = signature.as_ref().is_some_and(|signature| signature.plan.extends_stack());
    let flow = Flow::new(graph);
    let mut program = select::select(&flow, signature.as_ref(), machine);
    if !HOST.keeps_stores_in_order {
        publication::place_fences(&flow, &mut program);
    }
    let frame = allocator::allocate(&flow, &mut program, abi::frame::compiled_header_bytes(extends_stack));
    let encode = || encoder::encode(&flow, &program, &frame, signature.as_ref(), machine);
    (frame.size <= MAX_FRAME_BYTES).then(encode).filter(|code| code.size() < HostAssembler::MAX_CODE_BYTES as usize)
}
