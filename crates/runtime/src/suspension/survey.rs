//! The one walk that freezing makes: it cuts the innermost continuation's frames into pieces, and lists their references.
//!
//! It notes the addresses of words and not their contents, so a survey stays true across a collection.
//!
//! A thread is mostly suspended from a few places. So its carrier keeps recent surveys, each with the words that its
//! outcome depended on. Frames that agree in those need no walk.

use std::ops::Range;

use abi::HOST;
use code::frames::{Frame, FrameKind, word};
use metadata::RootSlot;
use mutator::{Result, Thread};

use crate::collection;
use crate::segments::WORD;

/// The frames of the first piece. Each further one has twice as many as the last, up to the limit. The last takes a
/// few more, so that a continuation which calls and returns across a boundary does not freeze and thaw there each time.
const FEWEST_FRAMES: usize = 6;
const MOST_FRAMES: usize = 48;

/// A continuation that has been resumed is likely to return through its new frames before it is next suspended. So they
/// make one piece, if copying them is this cheap.
const MOST_UNCUT_BYTES: usize = 4 << 10;

/// How many surveys a carrier keeps, and at how many places it looks for one.
const RECENT_SURVEYS: usize = 64;
const PROBES: usize = 4;

/// A word that a survey has depended on: its offset from the start of the frames, and its contents.
#[derive(Clone, Copy)]
struct Condition {
    offset: usize,
    contents: usize,
}

/// Where a piece starts.
#[derive(Clone, Copy)]
struct Cut {
    address: usize,
    record: usize,
    pc: usize,
    slots: usize,
    kept: usize,
}

#[derive(Default)]
pub(crate) struct Survey {
    /// One for each piece, and one for the end.
    cuts: Vec<Cut>,
    slots: Vec<usize>,
    kept: Vec<usize>,
    /// The [count](collection::unloadings) before the walk, and the bytes of the frames.
    unloadings: u64,
    bytes: usize,
    conditions: Vec<Condition>,
    /// Those of saved frame pointers, whose contents count from the start of the frames too.
    relative_conditions: Vec<Condition>,
}

/// The part of the stack that becomes a segment.
pub(super) struct Piece<'a> {
    /// Where its words are now. All other addresses are those of the survey, as `words` is.
    pub start: usize,
    pub words: Range<usize>,
    /// The innermost frame record, and the address of the word that says where the innermost frame goes on.
    pub record: usize,
    pub pc: usize,
    /// The addresses of the stack words that hold references, and of the roots of what the frames must keep alive.
    pub slots: &'a [usize],
    pub kept: &'a [usize],
}

impl Survey {
    /// Covers the frames above the nearest call stub or barrier, whose frame pointer it returns. `resumed_at` is where
    /// they end, if the continuation has been resumed.
    pub(super) fn make(&mut self, thread: &mut Thread, is_to_keep: bool, resumed_at: Option<usize>) -> Result<usize> {
        let (thread, own) = thread.split();
        self.cuts.clear();
        self.slots.clear();
        self.kept.clear();
        self.conditions.clear();
        self.relative_conditions.clear();
        self.unloadings = collection::unloadings();
        let top = Frame::top(own).expect("a continuation has frames");
        let is_native = matches!(top.kind(), FrameKind::Interpreted(frame) if frame.method().is_native());
        let record = own.head.exit_fp.get();
        let address = record - if is_native { 0 } else { HOST.save_area_bytes() as usize };
        self.cuts.push(Cut { address, record, pc: top.links()[1], slots: 0, kept: 0 });

        let is_uncut = resumed_at.is_some_and(|end| end - address <= MOST_UNCUT_BYTES);
        let (mut count, mut most, mut last_kept) = (0, if is_uncut { usize::MAX } else { FEWEST_FRAMES }, 0);
        // The frame above a cut, and the cut, which is made only once enough frames have followed.
        let (mut callee, mut pending) = (top, None);
        for (frame, kind) in top.and_callers() {
            if count == most {
                let (slots, kept) = (self.slots.len(), self.kept.len());
                pending =
                    Some((callee, Cut { address: frame.sp(), record: frame.fp(), pc: frame.links()[1], slots, kept }));
                (count, most, last_kept) = (0, MOST_FRAMES.min(2 * most), 0);
            }
            if is_to_keep && self.cuts.len() == 1 {
                self.note_conditions(frame, kind);
            }
            let kept = match kind {
                FrameKind::CallStub => return Ok(frame.fp()),
                FrameKind::Glue => None,
                FrameKind::Compiled(frame) => Some(frame.code.keeper_slot(thread)?),
                FrameKind::Interpreted(frame) => {
                    let class = frame.method().holder();
                    (!class.loader_data().is_permanent()).then(|| class.keeper_slot())
                }
            };
            if let Some(kept) = kept.map(|slot: &RootSlot| slot.address().get())
                && std::mem::replace(&mut last_kept, kept) != kept
            {
                self.kept.push(kept);
            }
            kind.visit_roots(&mut |slot| {
                if is_to_keep || slot.get() != 0 {
                    self.slots.push(slot.as_ptr().expose_provenance());
                }
            });
            (callee, count) = (frame, count + 1);
            if count == FEWEST_FRAMES {
                pending.take().into_iter().for_each(|(callee, cut)| self.cut_beneath(callee, cut));
            }
        }
        unreachable!("Java code is always entered through the call stub")
    }

    fn note_conditions(&mut self, frame: Frame, kind: FrameKind) {
        let (start, [saved_fp, pc]) = (self.cuts[0].address, frame.links());
        self.conditions.push(Condition { offset: pc - start, contents: frame.pc() });
        // The size of a compiled frame follows from its code.
        if matches!(kind, FrameKind::Interpreted(_) | FrameKind::Glue) {
            self.relative_conditions.push(Condition { offset: saved_fp - start, contents: frame.fp() - start });
        }
        kind.visit_root_conditions(&mut |word| {
            self.conditions.push(Condition { offset: word.as_ptr().addr() - start, contents: word.get() });
        });
    }

    /// Whether it holds for the frames in these words.
    ///
    /// # Safety
    /// They are part of a stack.
    #[inline]
    unsafe fn describes(&self, words: &Range<usize>, unloadings: u64) -> bool {
        // SAFETY: the caller's promise, and the conditions of a survey of this size are inside it.
        let read = |condition: &Condition| unsafe { word(words.start + condition.offset, 0) }.get();
        // Stacks differ more at their bottom than in the library's frames on top.
        (self.bytes, self.unloadings) == (words.len(), unloadings)
            && self.conditions.iter().rev().all(|it| read(it) == it.contents)
            && self.relative_conditions.iter().all(|it| read(it) == words.start + it.contents)
    }

    /// A frame's stack arguments lie in its caller's frame, but go with their user.
    #[cold]
    fn cut_beneath(&mut self, callee: Frame, mut cut: Cut) {
        if let FrameKind::Compiled(callee) = callee.kind() {
            cut.address = cut.address.max(callee.end_of_arguments());
        }
        self.cuts.push(cut);
    }

    /// Says where the last piece ends.
    #[inline]
    pub(super) fn end_at(&mut self, address: usize) {
        self.bytes = address - self.cuts[0].address;
        self.cuts.push(Cut { address, record: 0, pc: 0, slots: self.slots.len(), kept: self.kept.len() });
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.cuts.len() - 1
    }

    /// The innermost is the first.
    #[inline]
    pub(super) fn piece(&self, index: usize) -> Piece<'_> {
        let (start, end) = (self.cuts[index], self.cuts[index + 1]);
        Piece {
            start: start.address,
            words: start.address..end.address,
            record: start.record,
            pc: start.pc,
            slots: &self.slots[start.slots..end.slots],
            kept: &self.kept[start.kept..end.kept],
        }
    }
}

/// The surveys of one thread.
#[derive(Default)]
pub(crate) struct Surveys {
    /// Empty until one is kept. Each has one piece, and is near the place that its size leads to.
    recent: Vec<Survey>,
    replacements: usize,
    /// For its memory.
    unused: Survey,
}

impl Surveys {
    pub(super) fn take_unused(&mut self) -> Survey {
        std::mem::take(&mut self.unused)
    }

    /// `is_to_keep` is as it was for making the survey.
    pub(super) fn give_back(&mut self, mut survey: Survey, is_to_keep: bool) {
        if is_to_keep && survey.count() == 1 {
            self.recent.resize_with(RECENT_SURVEYS + PROBES, Survey::default);
            self.replacements += 1;
            let places = &mut self.recent[Self::first_place(survey.bytes)..][..PROBES];
            let free = places.iter().position(|old| old.bytes == 0 || old.unloadings != survey.unloadings);
            std::mem::swap(&mut places[free.unwrap_or(self.replacements % PROBES)], &mut survey);
        }
        self.unused = survey;
    }

    #[inline]
    fn first_place(bytes: usize) -> usize {
        bytes / (2 * WORD) % RECENT_SURVEYS
    }

    /// The one piece that the frames in these words make, if a recent survey tells.
    ///
    /// # Safety
    /// They are those of a stack, from the record of a native method's runtime call on.
    #[inline]
    pub(super) unsafe fn find(&self, words: Range<usize>) -> Option<Piece<'_>> {
        let (first, unloadings) = (Self::first_place(words.len()), collection::unloadings());
        // SAFETY: the caller's promise.
        let found =
            self.recent.get(first..first + PROBES)?.iter().find(|it| unsafe { it.describes(&words, unloadings) });
        Some(Piece { start: words.start, ..found?.piece(0) })
    }
}
