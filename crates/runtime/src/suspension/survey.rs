//! The one walk that freezing makes: it cuts the innermost continuation's frames into pieces, and lists their references.
//!
//! It notes the addresses of words and not their contents, so a survey stays true across a collection.

use std::ops::Range;

use abi::HOST;
use code::frames::{Frame, FrameKind};
use metadata::RootSlot;
use mutator::{Result, Thread};

/// The frames of the first piece. Each further one has twice as many as the last, up to the limit. The last takes a
/// few more, so that a continuation which calls and returns across a boundary does not freeze and thaw there each time.
const FEWEST_FRAMES: usize = 6;
const MOST_FRAMES: usize = 48;

/// Where a piece starts.
#[derive(Clone, Copy)]
struct Cut {
    address: usize,
    record: usize,
    pc: usize,
    slots: usize,
    kept: usize,
}

/// A thread keeps one, for its memory.
#[derive(Default)]
pub(crate) struct Survey {
    /// One for each piece, and one for the end.
    cuts: Vec<Cut>,
    slots: Vec<usize>,
    kept: Vec<usize>,
}

/// The part of the stack that becomes a segment.
pub(super) struct Piece<'a> {
    pub words: Range<usize>,
    /// The innermost frame record, and the address of the word that says where the innermost frame goes on.
    pub record: usize,
    pub pc: usize,
    /// The addresses of the stack words that hold references, and of the roots of what the frames must keep alive.
    pub slots: &'a [usize],
    pub kept: &'a [usize],
}

impl Survey {
    /// Covers the frames above the nearest call stub or barrier, whose frame pointer it returns.
    #[inline]
    pub(super) fn make(&mut self, thread: &mut Thread) -> Result<usize> {
        let (thread, own) = thread.split();
        self.cuts.clear();
        self.slots.clear();
        self.kept.clear();
        let top = Frame::top(own).expect("a continuation has frames");
        let is_native = matches!(top.kind(), FrameKind::Interpreted(frame) if frame.method().is_native());
        let record = own.head.exit_fp.get();
        let address = record - if is_native { 0 } else { HOST.save_area_bytes() as usize };
        self.cuts.push(Cut { address, record, pc: top.links()[1], slots: 0, kept: 0 });

        let (mut count, mut most, mut last_kept) = (0, FEWEST_FRAMES, 0);
        // The frame above a cut, and the cut, which is made only once enough frames have followed.
        let (mut callee, mut pending) = (top, None);
        for (frame, kind) in top.and_callers() {
            if count == most {
                let (slots, kept) = (self.slots.len(), self.kept.len());
                pending =
                    Some((callee, Cut { address: frame.sp(), record: frame.fp(), pc: frame.links()[1], slots, kept }));
                (count, most, last_kept) = (0, MOST_FRAMES.min(2 * most), 0);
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
                if slot.get() != 0 {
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
            words: start.address..end.address,
            record: start.record,
            pc: start.pc,
            slots: &self.slots[start.slots..end.slots],
            kept: &self.kept[start.kept..end.kept],
        }
    }
}
