//! The calling thread's stack: its bounds, and a place in which a handler can run once the stack has overflowed.

use std::cell::OnceCell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{null, null_mut, without_provenance_mut};

use crate::memory::page_size;

/// A store that makes room for a frame reaches at most this far below the stack pointer. When it faults, the pointer is
/// still in the stack, so the signal stack ends this far short of the guard: the kernel must see the pointer outside it.
const REACH_BELOW_POINTER: usize = 1 << 10;

thread_local! {
    static GUARD: OnceCell<GuardPage> = const { OnceCell::new() };
}

/// The calling thread's stack, which grows down. The type cannot be sent to another thread.
pub struct Stack {
    range: Range<usize>,
    has_guard: bool,
    _thread: PhantomData<*const ()>,
}

impl Stack {
    pub fn current() -> Self {
        let (mut start, mut size, mut guard_size) = (null_mut(), 0, 0);
        let mut attributes = std::mem::MaybeUninit::uninit();
        // SAFETY: the attributes are read and destroyed only after the first call has filled them.
        unsafe {
            assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()), 0, "no stack bounds");
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_getguardsize(attributes.as_ptr(), &mut guard_size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        Self { range: start.addr()..start.addr() + size, has_guard: guard_size > 0, _thread: PhantomData }
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Makes the lowest `bytes` of the stack its alternate signal stack, and adds a guard page if it has none.
    ///
    /// The kernel switches to that part only if the stack pointer is outside it, and then either the part is unused or
    /// the stack has overflowed. A thread that has a signal stack already keeps it. The process's first thread is left
    /// alone, since its stack is mapped only as it grows.
    ///
    /// # Safety
    /// `bytes` is less than the stack and enough for a page and the handlers, and no frame is in the lowest pages now.
    /// A handler that runs because the stack has overflowed does not return to the frames that it has overwritten.
    pub unsafe fn handle_signals_in_lowest(&self, bytes: usize) {
        if crate::thread::id() == std::process::id() {
            return;
        }
        let lowest = self.range.start;
        let Some(usable) = (if self.has_guard { Some(lowest) } else { GuardPage::set_up(lowest) }) else { return };
        let part = usable + REACH_BELOW_POINTER..lowest + bytes;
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
}

/// The lowest page of the thread's stack. It is unprotected when the thread ends, since the memory may be used again.
struct GuardPage(Range<usize>);

impl GuardPage {
    /// Returns where the usable stack starts now, unless the thread is already ending.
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_threads_stack_holds_its_locals() {
        const BYTES: usize = 1 << 20;
        let describe = || {
            let (local, range) = (0u8, super::Stack::current().range());
            (range.contains(&(&raw const local).addr()), range.len())
        };
        let (holds_local, bytes) =
            std::thread::Builder::new().stack_size(BYTES).spawn(describe).unwrap().join().unwrap();
        assert!(holds_local && bytes >= BYTES);
    }
}
