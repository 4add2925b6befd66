//! What the runtime does for a thread that has got a signal for a faulty instruction. The methods here run in the handler.
//!
//! An access to a mapped file that has shrunk is skipped, and the thread throws an `InternalError` soon afterwards: when
//! its native method returns or, from compiled code, at its next poll.

use std::sync::atomic::Ordering::SeqCst;

use vmdata::LowAddress;

use crate::exceptions::INTERNAL_ERROR;
use crate::stack::{self, Activation, Frame};
use crate::{Method, Result, Thread, cpu, jit, vm};

/// The registers at a fault, with which the thread goes on if the handler returns.
pub struct Context<'a>(pub &'a mut libc::mcontext_t);

/// A fault whose signal is blocked ends the process, and a thread inherits what its maker blocks.
pub(crate) fn unblock_signals() {
    // SAFETY: the set is initialized before it is read, and only this thread's mask changes.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGSEGV);
        libc::sigaddset(&mut signals, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
    }
}

impl Context<'_> {
    pub fn pc(&self) -> usize {
        cpu::pc(self.0)
    }

    /// Says whether the fault at `address` is a null check of compiled code, and if so moves on to its slow path.
    pub fn fail_null_check(&mut self, address: usize) -> bool {
        let slow_path =
            (address < abi::NULL_PAGE_BYTES).then(|| jit::CompiledCode::failed_null_check(self.pc())).flatten();
        slow_path.inspect(|&pc| cpu::set_pc(self.0, pc)).is_some()
    }
}

impl Thread {
    /// Says whether the thread can go on after a bus error, and if so moves `context` past the access. Foreign code
    /// cannot.
    pub fn survive_bus_error(&self, context: &mut Context) -> bool {
        if !self.is_running() {
            return false;
        }
        // SAFETY: a bus error for an address comes from a data access.
        unsafe { cpu::skip_access(context.0) };
        self.has_faulted.store(true, SeqCst);
        self.head.limit.store(usize::MAX, SeqCst);
        true
    }

    /// Throws for the accesses that were skipped since the last call.
    #[inline]
    pub(crate) fn check_for_fault(&self) -> Result<()> {
        if !self.has_faulted.load(SeqCst) {
            return Ok(());
        }
        self.has_faulted.store(false, SeqCst);
        self.head.limit.store(self.head.stack_limit.get(), SeqCst);
        self.poll();
        Err(self.throw(&INTERNAL_ERROR, "a fault occurred in an unsafe memory access operation"))
    }

    /// The stack at a fatal fault: the compiled method that was running, if any, and the frames that wait in calls.
    ///
    /// # Safety
    /// The stack may be damaged, so this may fault too, and the caller is about to end the process.
    pub unsafe fn stack_at(&self, context: &Context) -> (Option<&'static Method>, impl Iterator<Item = Activation>) {
        // SAFETY: the caller's promise, here and below.
        let word = |address: usize| unsafe { stack::frame::word(address, 0) }.get();
        let (pc, fp, exit_fp) = (context.pc(), cpu::frame_pointer(context.0), self.head.exit_fp.get());
        let is_interpreting =
            pc < vmdata::low_memory::END && vm().code.entries.interpreter.contains(&LowAddress::new(pc));
        let (running, record) = match jit::method_at_pc(pc + 1) {
            Some((method, _)) => (Some(method), fp),
            // SAFETY: as above.
            None if is_interpreting => (Some(unsafe { stack::InterpretedFrame::at(fp) }.method()), fp),
            None => {
                let caller = self.is_running().then(|| cpu::caller_of_leaf(context.0, exit_fp, word)).flatten();
                caller.map_or((None, exit_fp), |(method, record)| (Some(method), record))
            }
        };
        // SAFETY: as above.
        (running, stack::activations_in(unsafe { Frame::walk_beneath(record) }))
    }
}
