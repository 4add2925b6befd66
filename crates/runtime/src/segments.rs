//! The frozen frames of a continuation: a list of *segments*, the innermost first, which are thawed one at a time.
//!
//! A segment is thawed at the place that it would have if all were, so thawing moves nothing. Its last frame returns to
//! the *return barrier*, which thaws the next. So does a walk that needs the whole stack. A segment that stays frozen
//! never changes, and the next suspension links to it.
//!
//! Unlike HotSpot's stack chunks, a segment is two ordinary arrays, so the collector needs no case for it.
//!
//! - The `long[]` has a [`Header`] and then the stack words. Each saved frame pointer is replaced by the index of the
//!   word that it pointed to. The words that held references form a linked list, so thawing needs no stack maps.
//! - The `Object[]` has that array, the next segment, the frames' references, objects that keep the frames' classes and
//!   code alive, and in the first segment the monitors.

use code::frames::{Frame, FrameKind, word};
use metadata::known_classes;
use mutator::{Object, Thread, ThreadData};
use vmdata::frame::CALLER_FP;

use crate::virtual_threads::{java_continuation, mounts};

known_classes! {
    stack_chunk = "jdk/internal/vm/StackChunk" {
        field FRAMES = "vm.frames";
        field BOTTOM = "bottom";
    }
}

pub const WORD: usize = size_of::<usize>();
/// Ends the list of references.
pub const NO_WORD: usize = u32::MAX as usize;
const _: () = assert!(CALLER_FP == 0, "a frame pointer points to the saved one");

#[derive(Clone, Copy, Default)]
pub struct Header {
    /// The words of this segment and of all beneath it.
    pub depth: usize,
    /// The index of the innermost frame record.
    pub record: usize,
    /// Where the innermost frame goes on. The first segment has that in a runtime stub's record instead.
    pub pc: usize,
    /// The index of the word of the first reference.
    pub first_reference: usize,
    /// The [count](mutator::flat::conversions) when it was frozen.
    pub conversions: usize,
    /// In the first segment: how many monitors end the `Object[]`, and what was left to do.
    pub holds: usize,
    pub unfinished: [u64; 2],
}

impl Header {
    pub const WORDS: usize = 8;

    pub fn encode(self) -> [i64; Self::WORDS] {
        let [first, second] = self.unfinished.map(|code| code as usize);
        [self.depth, self.record, self.pc, self.first_reference, self.conversions, self.holds, first, second]
            .map(|word| word as i64)
    }

    fn decode(words: [i64; Self::WORDS]) -> Self {
        let [depth, record, pc, first_reference, conversions, holds, first, second] = words.map(|word| word as usize);
        Self { depth, record, pc, first_reference, conversions, holds, unfinished: [first as u64, second as u64] }
    }
}

pub struct Segment {
    pub references: Object,
    words: Object,
    pub header: Header,
}

impl Segment {
    /// Indexes in the `Object[]`.
    pub const WORDS: usize = 0;
    pub const NEXT: usize = 1;
    pub const FIRST_REFERENCE: usize = 2;

    pub fn new(references: Object) -> Self {
        let (words, mut header) = (references.element(Self::WORDS).expect("a segment has words"), [0; Header::WORDS]);
        words.read_range(0, &mut header);
        Self { references, words, header: Header::decode(header) }
    }

    /// The first segment that a continuation has not thawed, whether it is suspended or runs.
    pub fn of(continuation: &Object) -> Option<Self> {
        continuation.reference(&java_continuation::TAIL)?.reference(&stack_chunk::FRAMES).map(Self::new)
    }

    pub fn next(&self) -> Option<Self> {
        self.references.element(Self::NEXT).map(Self::new)
    }

    pub fn length(&self) -> usize {
        self.words.length() - Header::WORDS
    }

    /// Writes the frames as they must be at `start`, above the frame `base`. Their references are valid until the next
    /// safepoint. Returns the index of the last frame record.
    pub fn copy_to(&self, thread: &Thread, stack: &mut [i64], start: usize, base: usize) -> usize {
        self.words.read_range(Header::WORDS, stack);
        let (mut index, mut objects) =
            (self.header.first_reference, self.references.raw_elements(thread, Self::FIRST_REFERENCE));
        while index != NO_WORD {
            index = std::mem::replace(
                &mut stack[index],
                objects.next().expect("each word has its object").address() as i64,
            ) as usize;
        }
        let mut record = self.header.record;
        while let next = stack[record] as usize
            && next < stack.len()
        {
            stack[record] = (start + next * WORD) as i64;
            record = next;
        }
        stack[record] = base as i64;
        record
    }

    /// Puts the frames in place of a barrier, beneath which the whole stack ends at `end`.
    ///
    /// # Safety
    /// The barrier stands for this segment, and the memory that it has left free may be written.
    pub unsafe fn replace(&self, thread: &Thread, barrier: Frame, end: usize) {
        let start = end - self.header.depth * WORD;
        // SAFETY: the caller's promise.
        let stack =
            unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), self.length()) };
        self.copy_to(thread, stack, start, barrier.fp());
        for (link, value) in barrier.links().into_iter().zip([start + self.header.record * WORD, self.header.pc]) {
            // SAFETY: both words are in the frame above.
            unsafe { word(link, 0) }.set(value);
        }
    }

    /// Deoptimizes the frames that have missed an invalidation while they were frozen.
    pub fn revalidate<'a>(
        conversions: usize,
        thread: &ThreadData,
        frames: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>,
    ) {
        for (_, kind) in frames.take_while(|(_, kind)| !matches!(kind, FrameKind::CallStub)) {
            let FrameKind::Compiled(frame) = kind else { continue };
            if frame.code.is_invalid() || thread.head.tracing.interprets_only.get() {
                frame.patch();
            } else if conversions != mutator::flat::conversions() as usize {
                code::dependencies::forget_layouts(frame);
            }
        }
    }
}

/// Thaws the segment that a barrier of the current thread, or of a stopped one, stands for. Reaches no safepoint.
#[cold]
pub fn thaw_at(current: &Thread, owner: &ThreadData, barrier: Frame) {
    let (mounts, barrier) = (mounts(owner).borrow(), barrier.reloaded());
    let mount = mounts.iter().rfind(|mount| mount.exit_fp > barrier.fp()).expect("a barrier is in a continuation");
    let holder = mount.object.raw(current).to_handle(current).and_then(|it| it.reference(&java_continuation::TAIL));
    let holder = holder.expect("the continuation has been suspended");
    let segment = Segment::new(holder.reference(&stack_chunk::FRAMES).expect("a barrier stands for a segment"));
    // SAFETY: the segments above were thawed for this end of the stack.
    unsafe { segment.replace(current, barrier, mount.stack_end) };
    holder.set_reference(&stack_chunk::FRAMES, segment.references.element(Segment::NEXT).as_ref());
    Segment::revalidate(segment.header.conversions, owner, barrier.and_callers());
}
