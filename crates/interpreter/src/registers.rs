//! Short names for the registers and memory that this crate's code uses.
//!
//! Between two instructions only [`INSTRUCTION`], [`SITE_BIAS`] and [`TOP`] hold anything. A Java call clobbers them,
//! so they are reloaded from the frame after one. Slots are always written whole, so that store-to-load forwarding
//! works for a later load of either width.

use std::mem::offset_of;

use abi::{Fpr, Gpr, HOST};
use asm::{Address, Width};
use vmdata::frame::{self, SLOT_SIZE};
use vmdata::{MethodHead, site};

pub const SP: Gpr = HOST.stack_pointer;
pub const FP: Gpr = HOST.frame_pointer;
pub const METHOD: Gpr = HOST.method;
pub const SCRATCH: [Gpr; 2] = HOST.scratch;
pub const RESULT: Gpr = HOST.result();
pub const FLOAT_RESULT: Fpr = HOST.float_result();
pub const ANSWER: Gpr = HOST.runtime_answer();
/// At a call, the address of the first argument slot.
pub const ARGUMENTS: Gpr = HOST.interpreter_arguments;

/// The address of the current instruction.
pub const INSTRUCTION: Gpr = HOST.interpreter.instruction;
pub const SITE_BIAS: Gpr = HOST.interpreter.site_bias;
/// The address of the last used slot.
pub const TOP: Gpr = HOST.interpreter.stack_top;

/// Temporaries. `A` is [`RESULT`], and a runtime call with three arguments may clobber it.
pub const A: Gpr = HOST.interpreter.temporaries[0];
pub const B: Gpr = HOST.interpreter.temporaries[1];
pub const C: Gpr = HOST.interpreter.temporaries[2];
pub const D: Gpr = HOST.interpreter.temporaries[3];
pub const E: Gpr = HOST.interpreter.temporaries[4];
/// The address of the resolved site, which may be the thread's scratch site.
pub const SITE: Gpr = HOST.interpreter.temporaries[5];
pub const X: Fpr = FLOAT_RESULT;
pub const Y: Fpr = HOST.float_scratch;

pub const SLOT_SHIFT: u8 = Width::of_bytes(SLOT_SIZE as u32).log2_bytes();

pub const FROM_INTERPRETER: Address = Address::field(METHOD, offset_of!(MethodHead, from_interpreter));

pub const fn thread(offset: usize) -> Address {
    Address::field(HOST.thread, offset)
}

pub const fn in_frame(offset: i32) -> Address {
    Address::at(FP, offset)
}

pub const fn local(index: u32) -> Address {
    in_frame(frame::slot(index))
}

/// The operand stack slot that has `depth` slots above it. A `long` on top is `operand(1)`, and -1 is the first free slot.
pub const fn operand(depth: i32) -> Address {
    Address::at(TOP, depth * SLOT_SIZE)
}

/// Slot `index` of the arguments of a call through `from_interpreter`.
pub const fn argument(first: Gpr, index: u32) -> Address {
    Address::at(first, -SLOT_SIZE * index as i32)
}

/// A byte of the current instruction.
pub const fn bytecode(offset: i32) -> Address {
    Address::at(INSTRUCTION, offset)
}

/// The site of the bytecode at the address in `instruction`.
pub const fn site_of(instruction: Gpr) -> Address {
    Address::indexed(SITE_BIAS, instruction, site::BYTES_PER_BYTECODE.trailing_zeros() as u8, 0)
}

/// A field of the current instruction's own site.
pub const fn own_site(offset: usize) -> Address {
    site_of(INSTRUCTION).plus(offset as i32)
}

/// A field of the site in [`SITE`].
pub const fn resolved(offset: usize) -> Address {
    Address::field(SITE, offset)
}
