//! The far end of a thread's stack, which is beyond the limit for Java frames. Native code that runs past it gets a
//! crash report.
//!
//! Faults are handled in that margin. The system moves there only if the stack pointer is elsewhere, and
//! then the margin is unused or the stack has run out.

use std::cell::OnceCell;
use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{null, null_mut, without_provenance_mut};

use vmdata::low_memory::page_size;

/// Stack for Rust and C code: the runtime, the collector, native methods and signal handlers. Its first fifth is also the
/// [reserved zone](crate::stack::reserve).
pub const NATIVE_STACK_MARGIN: usize = 160 << 10;

/// A store that makes room for a frame reaches at most this far below the stack pointer. When it faults, the pointer is
/// still in the stack, so the place for handlers ends this far short of the guard.
const REACH_BELOW_POINTER: usize = 1 << 10;

thread_local! {
    static GUARD: OnceCell<GuardPage> = const { OnceCell::new() };
}

/// Readies the calling thread's stack, and answers its reserved zone, whose end is the limit for Java frames.
pub(super) fn prepare() -> Range<usize> {
    let (stack, has_guard) = describe();
    // A thread that someone else made may have a very small stack.
    let margin = NATIVE_STACK_MARGIN.min(stack.len() / 2);
    // SAFETY: the calls have no precondition.
    let grows_on_demand = unsafe { libc::gettid() == libc::getpid() };
    if margin == NATIVE_STACK_MARGIN && !grows_on_demand {
        let start = if has_guard { Some(stack.start) } else { GuardPage::set_up(stack.start) };
        start.inspect(|&start| handle_faults_in(start + REACH_BELOW_POINTER..stack.start + margin));
    }
    stack.start + margin - margin / 5..stack.start + margin
}

/// The calling thread's stack, and whether an access past it faults. The launcher's thread has no guard.
fn describe() -> (Range<usize>, bool) {
    let (mut start, mut size, mut guard_size) = (null_mut(), 0, 0);
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the attributes are read and destroyed only after the first call has filled them.
    unsafe {
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0, "no stack bounds");
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_getguardsize(attributes.as_ptr(), &mut guard_size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    (start.addr()..start.addr() + size, guard_size > 0)
}

/// Unless a program that embeds the VM has given the thread a place for that.
fn handle_faults_in(part: Range<usize>) {
    let wanted = libc::stack_t { ss_sp: without_provenance_mut(part.start), ss_size: part.len(), ss_flags: 0 };
    let mut present = wanted;
    // SAFETY: the memory is this thread's for as long as it lives.
    unsafe {
        libc::sigaltstack(null(), &mut present);
        if present.ss_flags == libc::SS_DISABLE {
            libc::sigaltstack(&wanted, null_mut());
        }
    }
}

/// The lowest page of the thread's stack. It is given back when the thread ends, since the memory may be used again.
struct GuardPage(Range<usize>);

impl GuardPage {
    /// Answers where the usable stack starts now, unless the thread is already ending.
    fn set_up(stack_start: usize) -> Option<usize> {
        let protect = || {
            let start = stack_start.next_multiple_of(page_size());
            let page = Self(start..start + page_size());
            page.allow(libc::PROT_NONE);
            page
        };
        GUARD.try_with(|guard| guard.get_or_init(protect).0.end).ok()
    }

    fn allow(&self, access: c_int) {
        // SAFETY: the page is the far end of this thread's stack, where no frame is.
        unsafe { libc::mprotect(without_provenance_mut(self.0.start), self.0.len(), access) };
    }
}

impl Drop for GuardPage {
    fn drop(&mut self) {
        self.allow(libc::PROT_READ | libc::PROT_WRITE);
    }
}
