//! Continuations: suspending the Java frames above an entry, and going on with them on any thread.
//!
//! A continuation runs under a call stub of its own. It is suspended in a call of the runtime: its frames are copied to
//! the heap as a [`Chunk`], and the thread returns from that call stub. Frames of Rust or C cannot be copied, so any
//! other call stub on the way *pins* it. A virtual thread takes the monitors that it holds along.

mod chunk;
mod compensation;
mod virtual_thread;

use abi::frame::CALL_STUB_EXIT_FP;
use chunk::Chunk;
pub(crate) use chunk::inspect_suspended;
pub use chunk::suspended_activations;
pub(crate) use compensation::Compensation;
pub(crate) use virtual_thread::VirtualThread;
pub use virtual_thread::{of_virtual_thread, take_threads_to_unblock};

use crate::exceptions::ILLEGAL_STATE;
use crate::invoke::sites;
use crate::stack::frame::word;
use crate::stack::{Frame, FrameKind, InterpretedFrame};
use crate::sync::{self, Acquisition};
use crate::{Method, Object, Result, Thread, arguments, vm};

crate::known_classes! {
    java_continuation = "jdk/internal/vm/Continuation" {
        field TAIL = "tail";
        method ENTER = "enter" "(Ljdk/internal/vm/Continuation;Z)V";
    }
}

/// What is left to do of the runtime call in which a continuation was suspended.
#[derive(Default)]
pub(crate) enum Unfinished {
    #[default]
    Nothing,
    /// All of `ResolveSite`, which met a class that another thread was initializing.
    Resolution,
    Monitor(Acquisition),
}

impl Unfinished {
    /// All but the monitor, as a word.
    fn code(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::Resolution => 1,
            Self::Monitor(acquisition) => acquisition.code(),
        }
    }

    fn from_code(code: u64, monitor: impl FnOnce() -> Object) -> Self {
        match code {
            0 => Self::Nothing,
            1 => Self::Resolution,
            _ => Self::Monitor(Acquisition::from_code(monitor(), code)),
        }
    }

    pub fn monitor(&self) -> Option<&Object> {
        if let Self::Monitor(acquisition) = self { Some(&acquisition.monitor) } else { None }
    }
}

/// A continuation that is on a thread's stack.
pub(crate) struct Running {
    pub object: Object,
    /// The native method that entered it.
    pub entry_method: &'static Method,
    /// The thread's `exit_fp` in that method, by which its call stub is known.
    pub exit_fp: usize,
    /// How many holds of monitors the thread had before.
    pub outer_holds: usize,
    pub is_virtual_thread: bool,
    pins: u32,
    /// Between thawing and [`finish_call`].
    unfinished: Unfinished,
}

/// Why a continuation cannot be suspended, as the library numbers it.
#[derive(Clone, Copy)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
}

/// `Continuation.enterSpecial`. To go on with a suspended one it calls itself, so that there is a call stub to thaw the
/// frames on.
pub fn enter(thread: &Thread, continuation: Option<Object>, is_suspended: bool, is_virtual_thread: bool) -> Result<()> {
    let Some(object) = continuation else { return thaw(thread) };
    let entry_method = InterpretedFrame::calling(thread).method();
    let (exit_fp, outer_holds) = (thread.head.exit_fp.get(), sync::all_holds(thread).len());
    let running = Running {
        object: object.clone(),
        entry_method,
        exit_fp,
        outer_holds,
        is_virtual_thread,
        pins: 0,
        unfinished: Unfinished::Nothing,
    };
    thread.continuations.borrow_mut().push(running);
    let outcome = match is_suspended {
        true => entry_method.call(thread, arguments![None, true, is_virtual_thread]),
        false => java_continuation::ENTER.call(thread, arguments![&object, false]),
    };
    thread.continuations.borrow_mut().pop();
    outcome.map(drop)
}

fn thaw(thread: &Thread) -> Result<()> {
    let chunk = thread.continuations.borrow().last().and_then(|running| Chunk::of(&running.object));
    let (stub, _) = Frame::walk(thread).nth(1).expect("the entry was called by a call stub");
    let unfinished = thread.non_null(chunk)?.thaw(thread, stub)?;
    thread.continuations.borrow_mut().last_mut().expect("it is running").unfinished = unfinished;
    Ok(())
}

/// [`FinishSuspendedCall`](vmdata::RuntimeCall::FinishSuspendedCall).
pub(crate) fn finish_call(thread: &Thread) -> Result<usize> {
    for (_, kind) in Frame::walk(thread).take_while(|(_, kind)| !matches!(kind, FrameKind::CallStub)) {
        if let FrameKind::Compiled(frame) = kind
            && frame.code.is_invalid()
        {
            frame.patch();
        }
    }
    let unfinished =
        thread.continuations.borrow_mut().last_mut().map(|running| std::mem::take(&mut running.unfinished));
    match unfinished.unwrap_or_default() {
        Unfinished::Nothing => Ok(0),
        Unfinished::Resolution => sites::resolve_or_suspend(thread),
        Unfinished::Monitor(acquisition) => acquisition.finish(thread).map(|()| 0),
    }
}

/// `Continuation.doYield`. Unless the continuation is pinned, the native method does not return until it is continued.
pub fn suspend(thread: &Thread) -> Result<Option<Pinned>> {
    if let Some(pinned) = pinned(thread) {
        return Ok(Some(pinned));
    }
    Suspension::prepare(thread, Unfinished::Nothing)?.commit();
    Ok(None)
}

/// Why the innermost continuation cannot be suspended now, if there is one.
pub fn pinned(thread: &Thread) -> Option<Pinned> {
    let continuations = thread.continuations.borrow();
    let running = continuations.last()?;
    // SAFETY: a call stub's frame has that word.
    let is_under_own_stub = unsafe { word(nearest_call_stub(thread).fp, CALL_STUB_EXIT_FP) }.get() == running.exit_fp;
    let can_move_holds = running.is_virtual_thread && running.outer_holds == 0;
    if running.pins > 0 {
        Some(Pinned::CriticalSection)
    } else if !is_under_own_stub || !can_move_holds && sync::all_holds(thread).len() != running.outer_holds {
        Some(Pinned::Native)
    } else {
        None
    }
}

/// `Continuation.pin` and `unpin`, which do nothing outside a continuation.
pub fn change_pins(thread: &Thread, change: i32) -> Result<()> {
    let changed = thread
        .continuations
        .borrow_mut()
        .last_mut()
        .map_or(Some(()), |running| running.pins.checked_add_signed(change).map(|pins| running.pins = pins));
    changed.ok_or_else(|| thread.throw(&ILLEGAL_STATE, if change < 0 { "Not pinned" } else { "Pin overflow" }))
}

/// Whether a method is one of the two that enter and leave continuations, which are in no stack trace.
pub(crate) fn is_switch(method: &Method) -> bool {
    method.is_native()
        && matches!(method.name.as_bytes(), b"enterSpecial" | b"doYield")
        && java_continuation::CLASS.if_loaded() == Some(method.holder)
}

fn nearest_call_stub(thread: &Thread) -> Frame<'_> {
    let stub = Frame::walk(thread).find(|(_, kind)| matches!(kind, FrameKind::CallStub));
    stub.expect("Java code is always entered through the call stub").0
}

/// The innermost continuation's frames, copied but still on the stack. Dropping this changes nothing. No safepoint may
/// come between making it and the return to the runtime stub.
pub(crate) struct Suspension<'a> {
    thread: &'a Thread,
    continuation: Object,
    chunk: Chunk,
    moves_holds: bool,
}

impl<'a> Suspension<'a> {
    /// The continuation is not pinned.
    pub fn prepare(thread: &'a Thread, unfinished: Unfinished) -> Result<Self> {
        let innermost = thread.continuations.borrow().last().map(|it| (it.object.clone(), it.outer_holds == 0));
        let (continuation, moves_holds) = thread.non_null(innermost)?;
        let mut holds = if moves_holds { sync::all_holds(thread) } else { Vec::new() };
        holds.retain(|held| unfinished.monitor().is_none_or(|monitor| !monitor.is_same(held)));
        let chunk = Chunk::freeze(thread, &continuation, nearest_call_stub(thread), &holds, &unfinished)?;
        Ok(Self { thread, continuation, chunk, moves_holds })
    }

    /// Has the thread return from the continuation's entry in place of returning to its frames.
    pub fn commit(self) {
        self.chunk.store(&self.continuation);
        if self.moves_holds {
            sync::move_holds_out(self.thread);
        }
        self.thread.owing_frame.set(0);
        let stub = nearest_call_stub(self.thread);
        self.thread.resume_at(vm().code.entries.call_stub_return.get(), stub.fp, stub.sp, 0);
    }
}
