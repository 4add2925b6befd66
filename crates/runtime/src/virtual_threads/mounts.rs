//! The continuations that are on a thread's stack, and whether the innermost can be suspended.
//!
//! A continuation runs on a *base* frame, which looks like a call stub. Frames of Rust or C cannot be copied, so a
//! real call stub on the way *pins* it.

use std::cell::RefCell;

use abi::frame::{CONTINUATION_BASE_FP, CONTINUATION_BASE_SP};
use code::frames::{Frame, FrameKind};
use metadata::{Id, Method, known_classes};
use mutator::{Object, Thread, ThreadData, holds};

use crate::state_of;

known_classes! {
    java_continuation = "jdk/internal/vm/Continuation" {
        field TAIL = "tail";
        method ENTER = "enter" "(Ljdk/internal/vm/Continuation;Z)V";
    }
}

/// A continuation that is on a thread's stack.
pub(crate) struct Mount {
    pub object: Object,
    /// The native method that entered it.
    pub entry_method: Id<Method>,
    /// The thread's `exit_fp` in that method, right beneath which the base lies.
    pub exit_fp: usize,
    /// The emptied segment that it was resumed from, for its next suspension to fill.
    pub spare: Option<Object>,
    /// How many monitor holds the thread had when it entered the continuation.
    pub outer_holds: usize,
    pub is_virtual_thread: bool,
    pub pins: u32,
}

impl Mount {
    #[inline]
    pub fn base_fp(&self) -> usize {
        self.exit_fp.wrapping_add_signed(CONTINUATION_BASE_FP as isize)
    }

    /// The address at which its frames end.
    #[inline]
    pub fn stack_end(&self) -> usize {
        self.exit_fp.wrapping_add_signed(CONTINUATION_BASE_SP as isize)
    }

    /// Whether all of the thread's monitors are the continuation's, and go with it.
    #[inline]
    pub fn moves_holds(&self) -> bool {
        self.outer_holds == 0
    }

    /// Why it cannot be suspended, as far as that shows without a look at the stack.
    #[inline]
    pub fn pinned_by_state(&self, thread: &Thread) -> Option<Pinned> {
        if self.pins > 0 {
            return Some(Pinned::CriticalSection);
        }
        let keeps_holds = !(self.is_virtual_thread && self.moves_holds());
        (keeps_holds && holds::count(thread) != self.outer_holds).then_some(Pinned::Native)
    }
}

/// The thread's mounted continuations, the outermost first.
#[inline]
pub(crate) fn mounts(thread: &ThreadData) -> &RefCell<Vec<Mount>> {
    &state_of(thread).mounts
}

/// Why a continuation cannot be suspended, as the library numbers it.
#[derive(Clone, Copy)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
}

/// Why the innermost continuation cannot be suspended now, if there is one.
pub fn pinned(thread: &Thread) -> Option<Pinned> {
    let continuations = mounts(thread).borrow();
    let mount = continuations.last()?;
    let stub = || Frame::walk(thread).find(|(_, kind)| matches!(kind, FrameKind::CallStub));
    mount.pinned_by_state(thread).or_else(|| (stub()?.0.fp() != mount.base_fp()).then_some(Pinned::Native))
}

/// Whether a method is one of the two that enter and leave continuations, which are in no stack trace.
pub(crate) fn is_switch(method: &Method) -> bool {
    method.is_native()
        && matches!(method.name().as_bytes(), b"enterSpecial" | b"doYield")
        && java_continuation::CLASS.if_loaded() == Some(method.holder())
}

/// `Continuation.pin` and `unpin`, which do nothing outside a continuation. Says whether the count has stayed in range.
pub(crate) fn change_pins(thread: &Thread, change: i32) -> bool {
    let mut mounts = mounts(thread).borrow_mut();
    mounts.last_mut().is_none_or(|mount| mount.pins.checked_add_signed(change).map(|pins| mount.pins = pins).is_some())
}
