//! Hardware faults: implicit null checks, unsafe accesses that fail, and the stack for a crash report. All of this runs
//! in the signal handler.
//!
//! An access to a mapped file that has shrunk is skipped, and the thread throws an `InternalError` soon afterwards:
//! when its native method returns or, from compiled code, at its next poll.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;

use code::frames::{Activation, Frame, InterpretedFrame, activations_in};
use code::{CompiledCode, frames, generated};
use metadata::Method;
use mutator::ThreadData;
use os::cpu::Context;
use vmdata::LowAddress;

/// Says whether the fault at `address` is an implicit null check of compiled code, and if so moves on to its slow path.
///
/// # Safety
/// The context is that of the fault which this thread is handling.
pub unsafe fn fail_null_check(context: &mut Context, address: usize) -> bool {
    let pc = context.pc();
    // SAFETY: code that has faulted is running, and its metadata names its slow paths.
    unsafe {
        let slow_path =
            (address < abi::NULL_PAGE_BYTES).then(|| CompiledCode::containing(pc + 1)?.failed_null_check(pc));
        slow_path.flatten().inspect(|&pc| context.set_pc(pc)).is_some()
    }
}

/// Says whether the thread can go on after a bus error, and if so moves `context` past the access. Foreign code cannot.
///
/// # Safety
/// See [`fail_null_check`].
pub unsafe fn survive_bus_error(thread: &ThreadData, context: &mut Context) -> bool {
    if !thread.is_running() {
        return false;
    }
    // SAFETY: a bus error for an address comes from a data access.
    unsafe { cpu::skip_access(context) };
    thread.note_fault();
    true
}

/// The stack at a fatal fault: the compiled method that was running, if any, and the frames that wait in calls.
///
/// # Safety
/// The stack may be damaged, so this may fault too, and the caller is about to end the process.
pub unsafe fn stack_at<'a>(
    thread: &'a ThreadData,
    context: &Context,
) -> (Option<&'a Method>, impl Iterator<Item = Activation<'a>> + use<'a>) {
    // SAFETY: the caller's promise, here and below.
    let (word, code_at) = unsafe { (|address| frames::word(address, 0).get(), |pc| CompiledCode::containing(pc)) };
    let (pc, fp, exit_fp) = (context.pc(), context.frame_pointer(), thread.head.exit_fp.get());
    let is_interpreting =
        pc < vmdata::low_memory::END && generated().entries.interpreter.contains(&LowAddress::new(pc));
    let (running, record) = match code_at(pc + 1) {
        Some(code) => (Some(code.method()), fp),
        // SAFETY: as above.
        None if is_interpreting => (Some(unsafe { InterpretedFrame::at(fp) }.method()), fp),
        None => {
            let caller = thread.is_running().then(|| cpu::caller_of_stub(context, exit_fp, word, code_at)).flatten();
            caller.map_or((None, exit_fp), |(code, record)| (Some(code.method()), record))
        }
    };
    // SAFETY: as above.
    (running, activations_in(unsafe { Frame::walk_beneath(record) }))
}
