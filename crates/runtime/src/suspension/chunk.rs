//! A suspended continuation: resuming it, and looking at its frames.
//!
//! Thawing empties the first segment, to be filled again. So whoever looks at the frames must keep the continuation
//! from running, as the library does.

use abi::{HOST, Location};
use code::frames::{Frame, Walk, word};
use code::generated;
use mutator::{Object, Thread, holds};
use vmdata::LowAddress;
use vmdata::frame::RETURN_ADDRESS;

use super::Unfinished;
use crate::segments::{Holder, Segment, WORD};
use crate::state_of;
use crate::virtual_threads::{Mount, count_suspended_owner, java_continuation};

/// The holder of a suspended continuation's segments, and the first of those.
pub(crate) struct Chunk<'a> {
    thread: &'a Thread,
    holder: Holder<'a>,
    first: Segment<'a>,
}

/// Where a continuation whose first frames have been thawed goes on.
pub(crate) struct Thawed {
    /// The start of the frames, and the record of the runtime stub among them.
    pub start: usize,
    pub record: usize,
    /// Whether that stub's call has something left to do, which the thread's state now has.
    pub is_unfinished: bool,
}

impl<'a> Chunk<'a> {
    /// The frames of a continuation, if it is suspended.
    pub fn of(thread: &'a Thread, continuation: &Object) -> Option<Self> {
        Self::in_holder(thread, Holder::new(thread, &continuation.reference(&java_continuation::TAIL)?))
    }

    #[inline]
    pub fn in_holder(thread: &'a Thread, holder: Holder<'a>) -> Option<Self> {
        Some(Self { thread, holder, first: holder.frames().filter(|_| holder.is_suspended())? })
    }

    /// Makes the holder that of a suspended continuation.
    #[inline]
    pub(super) fn store(holder: Holder, first: Segment) {
        if first.header().holds > 0 {
            count_suspended_owner(1);
        }
        holder.set_frames(Some(first));
        holder.set_suspended(true);
    }

    pub fn has_holds(&self) -> bool {
        self.first.header().holds > 0
    }

    /// The held monitors, and the unfinished runtime call.
    fn monitors(&self) -> (impl Iterator<Item = Object>, Unfinished) {
        let header = self.first.header();
        let monitor = |index| self.first.element(index as usize).expect("a monitor is not null");
        let holds = header.elements - header.holds..header.elements;
        (holds.clone().map(monitor), Unfinished::from_code(header.unfinished, || monitor(holds.start - 1)))
    }

    /// Where the frames start in a stack that ends at `end`. `None` if they do not all fit.
    #[inline]
    pub fn place(&self, end: usize) -> Option<usize> {
        end.checked_sub(self.first.header().depth as usize * WORD).filter(|&start| start > thawing_limit(self.thread))
    }

    /// Puts the first segment on the stack. No safepoint may come before the thread resumes there.
    ///
    /// # Safety
    /// The stack pointer is beneath the [place](Self::place) of the frames in this mount.
    #[inline]
    pub unsafe fn thaw(self, mount: &mut Mount) -> Thawed {
        // SAFETY: the caller's promise.
        let record = unsafe { self.first.copy_to(mount.stack_end(), mount.base_fp()) };
        let (thread, header) = (self.thread, self.first.header());
        let (start, is_unfinished) =
            (record - header.record as usize * WORD, header.unfinished != Unfinished::Nothing.code());
        // SAFETY: the frames are on the stack now.
        header.frozen_at.catch_up(thread, unsafe { Frame::walk_beneath(record) });
        let thawed = Thawed { start, record, is_unfinished };
        if is_unfinished || header.holds > 0 {
            self.restore_call(&thawed);
        }
        self.holder.set_frames(self.first.next());
        self.holder.set_suspended(false);
        // SAFETY: the holder has just let go of it.
        unsafe { self.first.clear() };
        mount.spare = self.first.references.to_handle(thread);
        thawed
    }

    /// Gives the thread the monitors, and what the runtime call needs to go on.
    #[inline(never)]
    fn restore_call(&self, &Thawed { start, record, .. }: &Thawed) {
        // SAFETY: the record has just been thawed.
        let pc = LowAddress::new(unsafe { word(record, RETURN_ADDRESS) }.get());
        if record > start && generated().entries.interpreter.contains(&pc) {
            // SAFETY: so have the saved registers, of which this one points into the stack.
            let top = unsafe { word(record, HOST.saved_offset(Location::Gpr(HOST.interpreter.stack_top))) };
            top.set(top.get().wrapping_sub(self.first.header().start).wrapping_add(start));
        }
        let (holds, unfinished) = self.monitors();
        holds::move_holds_in(self.thread, holds);
        if self.has_holds() {
            count_suspended_owner(-1);
        }
        state_of(self.thread).unfinished.set(unfinished);
    }
}

/// Shows `inspect` the frames of a continuation if it is suspended, with its holds of monitors and what is unfinished.
pub(crate) fn inspect_suspended<R>(
    thread: &Thread,
    continuation: &Object,
    inspect: impl FnOnce(Walk, Vec<Object>, Unfinished) -> R,
) -> Option<R> {
    let chunk = Chunk::of(thread, continuation)?;
    // A call stub's frame with no Java frames beneath it ends the walk.
    let (mut stack, stub) = (vec![0usize; chunk.first.header().depth as usize], [0usize; 2]);
    let (end, base) = (stack.as_mut_ptr_range().end.expose_provenance(), stub.as_ptr().expose_provenance() + WORD);
    // SAFETY: the copy has whole frames, and room for those beneath each barrier.
    let frames = unsafe { Frame::walk_beneath(chunk.first.copy_to(end, base)) };
    let mut above = frames.clone();
    for segment in std::iter::successors(chunk.first.next(), |segment| segment.next()) {
        let barrier = above.find(|(frame, _)| frame.is_barrier()).expect("a segment follows a barrier").0;
        // SAFETY: as above.
        unsafe { segment.replace(barrier, end) };
        above = barrier.and_callers();
    }
    let (holds, unfinished) = chunk.monitors();
    Some(inspect(frames, holds.collect(), unfinished))
}

/// The stack limit for thawing, which is beyond the reserved zone. The frames may have filled that zone, and now lie on
/// more of the carrier's frames than before. Refusing them would lose a virtual thread.
#[inline]
fn thawing_limit(thread: &Thread) -> usize {
    let end = thread.head.reserve_limit.get();
    end - (thread.head.stack_limit.get() - end) / 2
}
