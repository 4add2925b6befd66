//! Faults on x86-64: stepping over an access, and finding the compiled caller of an intrinsic stub.

use code::CompiledCode;
use os::cpu::Context;

/// How many words of Rust frames may lie between a fault in a stub and the compiled code that called it.
const MOST_STUB_WORDS: usize = 64;

/// Moves on to the instruction after the one that has faulted.
///
/// # Safety
/// The registers are those at a fault in a data access.
pub unsafe fn skip_access(context: &mut Context) {
    let code = std::ptr::with_exposed_provenance::<u8>(context.pc());
    // SAFETY: the processor has just fetched the instruction.
    let length = asm::x86_64::memory_access_length(|offset| unsafe { code.add(offset).read() });
    // SAFETY: the caller's promise.
    unsafe { context.set_pc(context.pc() + length) };
}

/// The compiled method that has called the running stub, and its frame record. Rust keeps no frame pointer here, so
/// this searches the stack, no further than `exit_fp`.
pub fn caller_of_stub<'a>(
    context: &Context,
    exit_fp: usize,
    word: impl Fn(usize) -> usize,
    code_at: impl Fn(usize) -> Option<&'a CompiledCode>,
) -> Option<(&'a CompiledCode, usize)> {
    let places = (context.stack_pointer()..).step_by(size_of::<usize>()).take(MOST_STUB_WORDS);
    places.take_while(|&place| place != exit_fp).find_map(|place| {
        let code = code_at(word(place))?;
        Some((code, place + size_of::<usize>() + code.metadata.frame_size as usize))
    })
}
