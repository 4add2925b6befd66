//! The back end: from a finished graph to machine code and its metadata. `docs/backend.md` is the overview.

use abi::code_metadata::CodeMetadata;
use asm::{CpuFeatures, HostAssembler, MacroAssembler, Objects};
use vmdata::LowAddress;

/// What the address of compiled code must be a multiple of.
pub const CODE_ALIGNMENT: usize = 64;

/// The CPU and the VM that code is made for.
#[derive(Clone, Debug)]
pub struct Machine {
    pub objects: Objects,
    pub features: CpuFeatures,
    /// Indexed by `RuntimeCall`.
    pub runtime_stubs: Vec<LowAddress>,
}

/// Machine code that has no address yet.
pub struct Emitted {
    masm: HostAssembler,
    /// Its `assumptions` are left for the caller to fill in.
    pub metadata: CodeMetadata,
}

impl Emitted {
    pub fn size(&self) -> usize {
        self.masm.offset() as usize
    }

    /// The bytes to copy to `base`.
    pub fn place(self, base: LowAddress) -> (Vec<u8>, CodeMetadata) {
        (self.masm.into_code(base), self.metadata)
    }
}

/// `shape` is the method's, or `None` for on-stack replacement. Gives `None` if the frame would be too large.
pub fn emit(_graph: &crate::ir::Graph, _shape: Option<&vmdata::Shape>, _machine: &Machine) -> Option<Emitted> {
    None
}
