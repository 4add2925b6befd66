//! A suspended continuation: resuming it, and looking at its frames.
//!
//! Thawing empties the first segment, to be filled again. So whoever looks at the frames must keep the continuation
//! from running, as the library does.

use code::frames::{Frame, Walk, word};
use mutator::{Object, Thread, holds};

use super::Unfinished;
use super::freezing::saved_stack_top;
use crate::segments::{Segment, WORD, stack_chunk};
use crate::virtual_threads::{Mount, count_suspended_owner, java_continuation};

/// The library's `StackChunk`, and the first of its segments.
pub(crate) struct Chunk<'a> {
    thread: &'a Thread,
    holder: Object,
    first: Segment<'a>,
}

impl<'a> Chunk<'a> {
    /// The frames of a continuation, if it is suspended.
    #[inline]
    pub fn of(thread: &'a Thread, continuation: &Object) -> Option<Self> {
        let holder = continuation.reference(&java_continuation::TAIL)?;
        let first = Segment::in_holder(thread, &holder).filter(|_| holder.get::<i32>(&stack_chunk::BOTTOM) != 0)?;
        Some(Self { thread, holder, first })
    }

    /// Makes the holder that of a suspended continuation.
    #[inline]
    pub(super) fn store(holder: &Object, first: &Object, has_holds: bool) {
        set_contents(holder, Some(first), true, has_holds);
    }

    pub fn has_holds(&self) -> bool {
        self.first.header().holds > 0
    }

    /// The held monitors, and the unfinished runtime call.
    #[inline]
    fn monitors(&self) -> (impl Iterator<Item = Object>, Unfinished) {
        let header = self.first.header();
        let monitor = |index| self.first.element(index).to_handle(self.thread).expect("a monitor is not null");
        let holds = header.elements as usize - header.holds..header.elements as usize;
        (holds.clone().map(monitor), Unfinished::from_code(header.unfinished, || monitor(holds.start - 1)))
    }

    /// Where the frames start in a stack that ends at `end`. `None` if they do not all fit.
    #[inline]
    pub fn place(&self, end: usize) -> Option<usize> {
        end.checked_sub(self.first.header().depth as usize * WORD).filter(|&start| start > thawing_limit(self.thread))
    }

    /// Puts the first segment on the stack. Returns the address of the runtime stub's record in it, and what is left of
    /// that stub's call. No safepoint may come before the thread resumes there.
    ///
    /// # Safety
    /// The stack pointer is beneath the [place](Self::place) of the frames in this mount.
    #[inline]
    pub unsafe fn thaw(self, mount: &mut Mount) -> (usize, Unfinished) {
        let (thread, header) = (self.thread, self.first.header());
        // SAFETY: the caller's promise.
        let record = unsafe { self.first.copy_to(mount.stack_end(), mount.base_fp()) };
        // SAFETY: the record and what lies beneath it in the segment are on the stack now.
        if let Some(top) = unsafe { saved_stack_top(record, header.record as usize) } {
            // SAFETY: as above.
            let top = unsafe { word(top, 0) };
            top.set(record.wrapping_add(top.get()));
        }
        // SAFETY: as above.
        header.frozen_at.catch_up(thread, unsafe { Frame::walk_beneath(record) });
        let (holds, unfinished) = self.monitors();
        holds::move_holds_in(thread, holds);
        let next = self.first.element(Segment::NEXT).to_handle(thread);
        set_contents(&self.holder, next.as_ref(), false, header.holds > 0);
        // SAFETY: the holder has just let go of it.
        unsafe { self.first.clear() };
        mount.spare = self.first.references.to_handle(thread);
        (record, unfinished)
    }
}

#[inline]
fn set_contents(holder: &Object, frozen: Option<&Object>, is_suspended: bool, has_holds: bool) {
    if has_holds {
        count_suspended_owner(if is_suspended { 1 } else { -1 });
    }
    holder.set_reference(&stack_chunk::FRAMES, frozen);
    // The library takes a chunk for empty if this is zero.
    holder.set(&stack_chunk::BOTTOM, i32::from(is_suspended));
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
