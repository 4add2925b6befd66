//! Suspending the innermost continuation inside a runtime call, and recording what is left to do of that call.
//!
//! The continuation's frames are frozen into a [`Chunk`] on the heap, and the thread returns from the native
//! method that entered it. A virtual thread takes the monitors that it holds along.

use std::time::Duration;

use code::frames::word;
use code::generated;
use mutator::{Object, Result, Thread, holds};
use vmdata::frame::CALLER_FP;

use crate::debuggees::transitions;
use crate::segments::{Holder, Segment, stack_chunk};
use crate::state_of;
use crate::virtual_threads::{Mount, java_continuation, mounts};

mod chunk;
mod freezing;
mod survey;

pub(crate) use chunk::{Chunk, Thawed, inspect_suspended};
use freezing::Extras;
pub(crate) use survey::Surveys;

/// What is left to do of the runtime call in which a continuation was suspended.
#[derive(Default)]
pub(crate) enum Unfinished {
    #[default]
    Nothing,
    /// `ResolveSite` met a class that another thread was initializing, and has to be repeated.
    Resolution,
    Monitor(Acquisition),
}

impl Unfinished {
    /// Encodes everything but the monitor.
    #[inline]
    fn code(&self) -> [u64; 2] {
        match self {
            Self::Nothing => [0, 0],
            Self::Resolution => [1, 0],
            Self::Monitor(acquisition) => acquisition.code(),
        }
    }

    fn from_code(code: [u64; 2], monitor: impl FnOnce() -> Object) -> Self {
        match code[0] {
            0 => Self::Nothing,
            1 => Self::Resolution,
            _ => Self::Monitor(Acquisition::from_code(monitor(), code)),
        }
    }

    pub fn monitor(&self) -> Option<&Object> {
        if let Self::Monitor(acquisition) = self { Some(&acquisition.monitor) } else { None }
    }
}

/// What a suspended thread has yet to do, in `monitorenter` or `Object.wait`.
#[derive(Clone)]
pub(crate) struct Acquisition {
    pub monitor: Object,
    /// The recursion count to restore.
    pub holds: u32,
    pub wait: Wait,
    /// When the thread began to enter or to wait.
    pub since: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// The thread only enters the monitor.
    None,
    /// It has been notified.
    Over,
    ForNotification,
    /// It was woken by something else, which may have been an interrupt.
    Abandoned,
}

impl Acquisition {
    /// Encodes everything but the monitor. `holds` is not zero, so the result differs from the other codes
    /// of [`Unfinished`].
    fn code(&self) -> [u64; 2] {
        [u64::from(self.holds) << 2 | self.wait as u64, self.since.as_nanos() as u64]
    }

    fn from_code(monitor: Object, [code, since]: [u64; 2]) -> Self {
        Self {
            monitor,
            holds: (code >> 2) as u32,
            wait: [Wait::None, Wait::Over, Wait::ForNotification, Wait::Abandoned][code as usize & 3],
            since: Duration::from_nanos(since),
        }
    }
}

/// The innermost continuation's frames, copied but still on the stack. Dropping this changes nothing. No safepoint may
/// come between making it and the return to the runtime stub.
pub(crate) struct Suspension {
    /// The continuation's `StackChunk`, which may be new.
    holder: Object,
    is_first: bool,
    first_segment: Object,
    /// Whether the VM suspends a virtual thread, which the library does not expect.
    is_preempted: bool,
}

impl Suspension {
    /// Freezes the innermost continuation, which must exist and not be pinned.
    pub fn prepare(thread: &mut Thread, unfinished: Unfinished) -> Result<Self> {
        Ok(Self::prepare_unless_native(thread, &unfinished)?.expect("the continuation is not pinned"))
    }

    /// The same, but `None` if it is pinned by a frame of Rust or C.
    pub fn prepare_unless_native(thread: &mut Thread, unfinished: &Unfinished) -> Result<Option<Self>> {
        let innermost = |mount: &Mount| (mount.object.reference(&java_continuation::TAIL), mount.moves_holds());
        let (holder, moves_holds) = mounts(thread).borrow().last().map(innermost).expect("a continuation is running");
        let mut holds = Vec::new();
        if moves_holds && holds::count(thread) > 0 {
            holds = holds::all_holds(thread);
            holds.retain(|held| unfinished.monitor().is_none_or(|monitor| !monitor.is_same(held)));
        }
        let is_first = holder.is_none();
        let holder = holder.map_or_else(|| Object::allocate(thread, stack_chunk::CLASS.loaded()), Ok)?;
        let first_segment = freezing::freeze(thread, &holder, &Extras { holds: &holds, unfinished })?;
        let is_preempted = !matches!(unfinished, Unfinished::Nothing);
        Ok(first_segment.map(|first_segment| Self { holder, is_first, first_segment, is_preempted }))
    }

    /// Makes the thread return from the continuation's entry instead of returning to its frames.
    pub fn commit(self, thread: &Thread) {
        if let Some(virtual_thread) = self.is_preempted.then(|| thread.object()).flatten() {
            transitions::begin(thread, &virtual_thread);
        }
        let mount = mounts(thread).borrow_mut().pop().expect("a continuation is running");
        // SAFETY: freezing has made it.
        let first = unsafe { Segment::new(thread, self.first_segment.raw(thread)) }.expect("a handle is not null");
        Chunk::store(Holder::new(thread, &self.holder), first);
        if self.is_first {
            mount.object.set_reference(&java_continuation::TAIL, Some(&self.holder));
        }
        if mount.moves_holds() {
            holds::move_holds_out(thread);
        }
        leave(thread, &mount);
    }
}

/// Suspends the innermost continuation in `doYield`, if it is like one that this thread has lately suspended, and nothing
/// is unusual about it. Says whether it has.
#[inline]
pub(crate) fn suspend_as_before(thread: &Thread) -> bool {
    let mut mounts = mounts(thread).borrow_mut();
    let is_plain = |mount: &&Mount| mount.pins == 0 && holds::count(thread) == mount.outer_holds;
    let suspend = |mount: &Mount| {
        // SAFETY: that is a mounted continuation.
        let holder = unsafe { Holder::of(thread, &mount.object) }?;
        Chunk::store(holder, freezing::freeze_as_before(thread, mount, holder)?);
        leave(thread, mount);
        Some(())
    };
    mounts.last().filter(is_plain).and_then(suspend).and_then(|()| mounts.pop()).is_some()
}

#[inline]
fn leave(thread: &Thread, mount: &Mount) {
    state_of(thread).overflowed_frame.set(0);
    // SAFETY: the record is that of the call which entered the continuation.
    unsafe { return_from_native(thread, mount.exit_fp) };
}

/// Has the thread go on as if a native method had returned zero.
///
/// # Safety
/// The method has called the runtime stub with this frame record.
#[inline]
pub(crate) unsafe fn return_from_native(thread: &Thread, record: usize) {
    // SAFETY: the caller's promise.
    let fp = unsafe { word(record, CALLER_FP) }.get();
    thread.resume_at(generated().entries.force_return.get(), fp, record, 0);
}
