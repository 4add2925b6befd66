//! Where an interrupted thread has its return address on x86-64.
//!
//! Generated code keeps the stack pointer aligned to 16 while it has a frame, and a call leaves it 8 beside that.

use abi::{HOST, WORD};
use os::cpu::Context;

use super::{Stack, read_low};
use crate::cache::CompiledCode;

/// `mov rbp, rsp`, which follows the push of the caller's frame pointer.
const LINK_FRAME: [u8; 3] = [0x48, 0x8b, 0xec];

/// The return address, if the interrupted code has no frame of its own, so that the frame pointer is its caller's.
pub fn return_address_without_frame(context: &Context, stack: &Stack) -> Option<usize> {
    let sp = context.stack_pointer();
    if !sp.is_multiple_of(HOST.stack_alignment as usize) {
        return stack.word(sp, 0);
    }
    let is_linking = (0..).zip(LINK_FRAME).all(|(offset, byte)| read_low(context.pc(), offset) == Some(byte));
    stack.word(sp, WORD).filter(|_| is_linking)
}

/// A return address is never in a register.
pub fn link(_: &Context) -> Option<usize> {
    None
}

/// The frame pointer of `caller`, whose return address lies at `place`.
pub fn frame_of_call(_: &Stack, place: usize, caller: &CompiledCode) -> Option<usize> {
    Some(place + WORD as usize + caller.metadata.frame_size as usize)
}

#[cfg(test)]
mod tests {
    use asm::{CpuFeatures, HostAssembler, MacroAssembler};
    use vmdata::LowAddress;

    #[test]
    fn the_assembler_links_a_frame_with_those_bytes() {
        let mut masm = HostAssembler::new(CpuFeatures::detect());
        masm.enter_frame();
        assert!(masm.into_code(LowAddress(64)).ends_with(&super::LINK_FRAME));
    }
}
