//! Where an interrupted thread has its return address on AArch64.
//!
//! Code without a frame has it in the link register. With a frame, that register repeats the frame record or, after a
//! call, points into the code itself or into a stub. A method that calls itself is ambiguous, and may lose one frame.

use abi::WORD;
use os::cpu::Context;
use vmdata::frame::RETURN_ADDRESS;

use super::{Stack, code_before, is_in_interpreter};
use crate::cache::CompiledCode;
use crate::generated;

/// The return address, if the interrupted code has no frame of its own, so that the frame pointer is its caller's. A
/// caller that is an adapter or a stub goes unnoticed, as it does in a stack trace.
pub fn return_address_without_frame(context: &Context, stack: &Stack) -> Option<usize> {
    let (pc, link, entries) = (context.pc(), context.link_register(), &generated().entries);
    let leads_elsewhere = match code_before(link) {
        Some(caller) => !code_before(pc + 1).is_some_and(|own| std::ptr::eq(own, caller)),
        None if is_in_interpreter(link) => !is_in_interpreter(pc),
        None => [entries.call_stub_return.get(), entries.continuation_return.get()].contains(&link),
    };
    (leads_elsewhere && stack.word(context.frame_pointer(), RETURN_ADDRESS) != Some(link)).then_some(link)
}

pub fn link(context: &Context) -> Option<usize> {
    Some(context.link_register())
}

/// The frame pointer of a caller whose return address lies at `place`, which is in the callee's frame record.
pub fn frame_of_call(stack: &Stack, place: usize, _: &CompiledCode) -> Option<usize> {
    stack.word(place, -WORD)
}
