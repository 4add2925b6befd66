//! Copies the frames of the innermost continuation into [segments](crate::segments).
//!
//! All arrays are allocated before any is filled. Mostly there is one piece, a recent survey describes it, and the arrays
//! that were last thawed fit it. Then nothing is walked or allocated.

use classfile::BasicType;
use code::frames::word;
use code::generated;
use heap::RawObject;
use metadata::{Class, known};
use mutator::{Object, Result, Thread};

use super::Unfinished;
use super::survey::{Piece, Survey};
use crate::segments::{Changes, Header, Holder, Segment, WORD};
use crate::state_of;
use crate::virtual_threads::{Mount, mounts};

/// Arrays are reused unless they are more than twice as long as needed, and this much.
const SPARE_ROOM: usize = 16;

/// What only the first segment has.
pub(super) struct Extras<'a> {
    pub holds: &'a [Object],
    pub unfinished: &'a Unfinished,
}

impl Extras<'_> {
    const NONE: Extras<'static> = Extras { holds: &[], unfinished: &Unfinished::Nothing };

    #[inline]
    fn monitors(&self) -> impl Iterator<Item = &Object> {
        self.unfinished.monitor().into_iter().chain(self.holds)
    }
}

/// Freezes a continuation that is in `doYield` and holds no monitor, if that takes no walk and no allocation. Returns the
/// first segment.
#[inline]
pub(super) fn freeze_as_before<'a>(thread: &'a Thread, mount: &Mount, holder: Holder<'a>) -> Option<Segment<'a>> {
    // SAFETY: a spare has been a segment.
    let spare = unsafe { Segment::new(thread, mount.spare.as_ref()?.raw(thread)) }?;
    let (next, surveys) = (holder.frames(), state_of(thread).surveys.borrow());
    // SAFETY: that is where the frames lie.
    let piece = unsafe { surveys.find(thread.head.exit_fp.get()..mount.stack_end() - depth_of(next) * WORD) }?;
    piece.fits(spare, 0).then(|| {
        piece.fill(spare, next, None, &Extras::NONE);
        spare
    })
}

#[inline]
fn depth_of(segment: Option<Segment>) -> usize {
    segment.map_or(0, |segment| segment.header().depth as usize)
}

/// Returns the first segment, which leads on to those in `holder` that were never thawed. The frames stay as they are.
/// `None` if a frame of Rust or C pins the continuation.
pub(super) fn freeze(thread: &mut Thread, holder: &Object, extras: &Extras) -> Result<Option<Object>> {
    // Many continuations are suspended only once, from a stack that will not recur.
    let has_been_resumed = mounts(thread).borrow().last().is_some_and(|mount| mount.spare.is_some());
    let is_to_keep = has_been_resumed && matches!(extras.unfinished, Unfinished::Nothing);
    let mut survey = state_of(thread).surveys.borrow_mut().take_unused();
    let first = freeze_with(thread, (&mut survey, is_to_keep), holder, extras)?;
    state_of(thread).surveys.borrow_mut().give_back(survey, is_to_keep && first.is_some());
    Ok(first)
}

fn freeze_with(
    thread: &mut Thread,
    (survey, is_to_keep): (&mut Survey, bool),
    holder: &Object,
    extras: &Extras,
) -> Result<Option<Object>> {
    fn segment_of<'a>(thread: &'a Thread, arrays: &Object) -> Segment<'a> {
        // SAFETY: this is given only spares and what `allocate` has made.
        unsafe { Segment::new(thread, arrays.raw(thread)) }.expect("a handle is not null")
    }
    let frozen_words = |thread: &Thread| depth_of(Holder::new(thread, holder).frames());
    let monitors = extras.monitors().count();
    loop {
        let resumed = mounts(thread).borrow().last().filter(|mount| mount.spare.is_some()).map(Mount::stack_end);
        let resumed_at = resumed.map(|end| end - frozen_words(thread) * WORD);
        let base = survey.make(thread, is_to_keep, resumed_at)?;
        let (end, spare) = match mounts(thread).borrow_mut().last_mut() {
            Some(mount) if mount.base_fp() == base => (mount.stack_end(), mount.spare.take()),
            _ => return Ok(None),
        };
        let depth = frozen_words(thread);
        survey.end_at(end - depth * WORD);
        let piece = survey.piece(0);
        let spare = spare.filter(|spare| piece.fits(segment_of(thread, spare), monitors));
        let first = spare.map_or_else(|| piece.allocate(thread, monitors), Ok)?;
        let others = (1..survey.count()).map(|index| survey.piece(index).allocate(thread, 0));
        let others = others.collect::<Result<Vec<_>>>()?;
        // At the safepoint of an allocation, a walk of the stack may have thawed more of it.
        if depth != frozen_words(thread) {
            continue;
        }
        let (mut next, mut next_pc) = (Holder::new(thread, holder).frames(), None);
        for (index, arrays) in others.iter().enumerate().rev() {
            let (piece, segment) = (survey.piece(index + 1), segment_of(thread, arrays));
            piece.fill(segment, next.replace(segment), next_pc.replace(piece.pc), &Extras::NONE);
        }
        piece.fill(segment_of(thread, &first), next, next_pc, extras);
        let places = piece.sizes(0)[1]..;
        extras.monitors().zip(places).for_each(|(monitor, index)| first.set_element(index, Some(monitor)));
        return Ok(Some(first));
    }
}

impl Piece<'_> {
    /// How many stack words and how many elements its segment has.
    #[inline]
    fn sizes(&self, monitors: usize) -> [usize; 2] {
        [self.words.len() / WORD, Segment::FIRST_REFERENCE + self.slots.len() + self.kept.len() + monitors]
    }

    #[inline]
    fn fits(&self, spare: Segment, monitors: usize) -> bool {
        let (has, needs) = (spare.capacity(), self.sizes(monitors));
        (0..2).all(|array| (needs[array]..=2 * needs[array] + SPARE_ROOM).contains(&has[array]))
    }

    /// The `Object[]` of an empty segment.
    fn allocate(&self, thread: &mut Thread, monitors: usize) -> Result<Object> {
        let [words, elements] = self.sizes(monitors);
        let objects = known::object::CLASS.loaded().array_class_if_made().expect("booting has made arrays of objects");
        let words = Object::new_array(thread, Class::primitive_array(BasicType::Long), Header::WORDS + words)?;
        let references = Object::new_array(thread, objects, elements)?;
        references.set_element(Segment::WORDS, Some(&words));
        Ok(references)
    }

    /// Fills all but the monitors of an empty segment that has the room. `next_pc` is the word through which the last
    /// frame returns to the next piece.
    #[inline(always)]
    fn fill(&self, segment: Segment, next: Option<Segment>, next_pc: Option<usize>, extras: &Extras) {
        let [length, elements] = self.sizes(extras.monitors().count());
        let [most_words, most_elements] = segment.capacity();
        assert!(length <= most_words && elements <= most_elements);
        let index_of = |address: usize| (address - self.words.start) / WORD;
        let (stack, frozen) = (std::ptr::with_exposed_provenance::<usize>(self.start), segment.words());
        let (mut last_reference, kept) = (0, Segment::FIRST_REFERENCE + self.slots.len());
        // SAFETY: only this thread has the segment. The survey has listed only words of the piece, which is in this
        // thread's frames, and roots that those frames keep. Both kinds of root are current.
        let pc = unsafe {
            frozen.copy_from_nonoverlapping(stack, length);
            segment.set_elements(kept + self.kept.len(), |elements| {
                elements.set(Segment::NEXT, next.map_or(RawObject::NULL, Segment::array));
                for (position, &slot) in self.slots.iter().enumerate() {
                    elements.set(Segment::FIRST_REFERENCE + position, RawObject(stack.add(index_of(slot)).read()));
                    frozen.add(index_of(slot)).write(std::mem::replace(&mut last_reference, index_of(slot)));
                }
                for (position, &root) in self.kept.iter().enumerate() {
                    elements.set(kept + position, RawObject(word(root, 0).get()));
                }
            });
            if let Some(pc) = next_pc {
                frozen.add(index_of(pc)).write(generated().entries.return_barrier.get());
            }
            // This word may be in the piece above.
            word(self.pc.wrapping_sub(self.words.start).wrapping_add(self.start), 0).get()
        };
        let header = Header {
            start: self.start,
            length: length as u32,
            depth: (length + depth_of(next)).try_into().expect("a stack has less than 32 GiB"),
            record: index_of(self.record) as u32,
            pc: pc as u32,
            last_reference: last_reference as u32,
            references: self.slots.len() as u32,
            elements: elements as u32,
            holds: extras.holds.len() as u32,
            unfinished: extras.unfinished.code(),
            frozen_at: Changes::now(),
        };
        // SAFETY: the header describes what has just been written.
        unsafe { segment.set_header(header) };
    }
}
