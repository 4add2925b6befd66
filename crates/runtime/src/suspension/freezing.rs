//! Copies the frames of the innermost continuation into [segments](crate::segments).
//!
//! All arrays are allocated before any is filled. Mostly there is one piece, and the arrays that were last thawed fit it.

use abi::{HOST, Location};
use classfile::BasicType;
use code::frames::word;
use code::generated;
use heap::RawObject;
use metadata::{Class, known};
use mutator::{Object, Result, Thread};
use vmdata::LowAddress;
use vmdata::frame::RETURN_ADDRESS;

use super::Unfinished;
use super::survey::{Piece, Survey};
use crate::segments::{Changes, Header, NO_WORD, Segment, WORD};
use crate::state_of;
use crate::virtual_threads::mounts;

/// Arrays are reused unless they are this many times as long as needed.
const MOST_WASTE: usize = 2;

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

/// Where a runtime stub has saved the one register of the interpreter that points into the stack, if it has. A segment
/// has it relative to the stub's record, beneath which it has `words_beneath`.
///
/// # Safety
/// The record is on a stack.
#[inline]
pub(super) unsafe fn saved_stack_top(record: usize, words_beneath: usize) -> Option<usize> {
    // SAFETY: the caller's promise.
    let pc = LowAddress::new(unsafe { word(record, RETURN_ADDRESS) }.get());
    let offset = HOST.saved_offset(Location::Gpr(HOST.interpreter.stack_top));
    (words_beneath > 0 && generated().entries.interpreter.contains(&pc))
        .then(|| record.wrapping_add_signed(offset as isize))
}

/// Returns the first segment, which leads on to those in `holder` that were never thawed. The frames stay as they are.
/// `None` if a frame of Rust or C pins the continuation.
#[inline]
pub(super) fn freeze(thread: &mut Thread, holder: &Object, extras: &Extras) -> Result<Option<Object>> {
    let mut survey = state_of(thread).survey.take().unwrap_or_default();
    let first = freeze_with(thread, &mut survey, holder, extras);
    state_of(thread).survey.set(Some(survey));
    first
}

#[inline]
fn freeze_with(thread: &mut Thread, survey: &mut Survey, holder: &Object, extras: &Extras) -> Result<Option<Object>> {
    let frozen_words = |thread: &Thread| Segment::in_holder(thread, holder).map_or(0, |it| it.header().depth as usize);
    loop {
        let base = survey.make(thread)?;
        let (end, spare) = match mounts(thread).borrow_mut().last_mut() {
            Some(mount) if mount.base_fp() == base => (mount.stack_end(), mount.spare.take()),
            _ => return Ok(None),
        };
        let depth = frozen_words(thread);
        survey.end_at(end - depth * WORD);
        let piece = survey.piece(0);
        let (first, is_new) = match spare.filter(|spare| piece.fits(thread, spare, extras)) {
            Some(spare) => (spare, false),
            None => (piece.allocate(thread, extras)?, true),
        };
        let mut others = Vec::new();
        for index in 1..survey.count() {
            others.push(survey.piece(index).allocate(thread, &Extras::NONE)?);
        }
        // At the safepoint of an allocation, a walk of the stack may have thawed more of it.
        if (is_new || !others.is_empty()) && depth != frozen_words(thread) {
            continue;
        }
        let (mut next, mut next_pc) = (Segment::in_holder(thread, holder), None);
        for (index, arrays) in others.iter().enumerate().rev() {
            let piece = survey.piece(index + 1);
            next = Some(piece.fill(thread, arrays, next, next_pc.replace(piece.pc), &Extras::NONE));
        }
        piece.fill(thread, &first, next, next_pc, extras);
        return Ok(Some(first));
    }
}

impl Piece<'_> {
    /// How many stack words and how many elements its segment has.
    #[inline]
    fn sizes(&self, extras: &Extras) -> [usize; 2] {
        let elements = Segment::FIRST_REFERENCE + self.slots.len() + self.kept.len() + extras.monitors().count();
        [self.words.len() / WORD, elements]
    }

    #[inline]
    fn fits(&self, thread: &Thread, spare: &Object, extras: &Extras) -> bool {
        // SAFETY: a spare has been a segment.
        let capacity = unsafe { Segment::new(thread, spare.raw(thread)) }.map_or([0; 2], Segment::capacity);
        capacity.into_iter().zip(self.sizes(extras)).all(|(has, needs)| (needs..=MOST_WASTE * needs).contains(&has))
    }

    /// The `Object[]` of an empty segment.
    fn allocate(&self, thread: &mut Thread, extras: &Extras) -> Result<Object> {
        let [words, elements] = self.sizes(extras);
        let objects = known::object::CLASS.loaded().array_class_if_made().expect("booting has made arrays of objects");
        let words = Object::new_array(thread, Class::primitive_array(BasicType::Long), Header::WORDS + words)?;
        let references = Object::new_array(thread, objects, elements)?;
        references.set_element(Segment::WORDS, Some(&words));
        Ok(references)
    }

    /// `next_pc` is the word through which the last frame returns to the next piece.
    #[inline]
    fn fill<'a>(
        &self,
        thread: &'a Thread,
        arrays: &Object,
        next: Option<Segment>,
        next_pc: Option<usize>,
        extras: &Extras,
    ) -> Segment<'a> {
        let [length, elements] = self.sizes(extras);
        // SAFETY: the arrays are an empty segment, which only this thread has.
        let (segment, (header, frozen)) = unsafe {
            let segment = Segment::new(thread, arrays.raw(thread)).expect("a handle is not null");
            (segment, segment.contents(length))
        };
        // SAFETY: the words are in this thread's frames.
        let stack: &[usize] =
            unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.words.start), length) };
        // SAFETY: the survey has listed only words of those frames, and roots that the frames keep.
        let read = |address: usize| unsafe { word(address, 0) }.get();
        let index_of = |address: usize| (address - self.words.start) / WORD;
        frozen.copy_from_slice(stack);

        let mut first_reference = NO_WORD as usize;
        for &slot in self.slots.iter().rev() {
            frozen[index_of(slot)] = std::mem::replace(&mut first_reference, index_of(slot));
        }
        let mut record = index_of(self.record);
        if self.record == thread.head.exit_fp.get()
            // SAFETY: that is a runtime stub's record.
            && let Some(top) = unsafe { saved_stack_top(self.record, record) }
        {
            frozen[index_of(top)] = read(top).wrapping_sub(self.record);
        }
        while record < length {
            frozen[record] = index_of(stack[record]);
            record = index_of(stack[record]);
        }
        if let Some(pc) = next_pc {
            frozen[index_of(pc)] = generated().entries.return_barrier.get();
        }
        let depth = length + next.map_or(0, |next| next.header().depth as usize);
        *header = Header {
            length: length as u32,
            depth: depth.try_into().expect("a stack has less than 32 GiB"),
            record: index_of(self.record) as u32,
            pc: read(self.pc) as u32,
            first_reference: first_reference as u32,
            elements: elements as u32,
            holds: extras.holds.len(),
            unfinished: extras.unfinished.code(),
            frozen_at: Changes::now(),
        };

        let (kept, object) = (Segment::FIRST_REFERENCE + self.slots.len(), |&address: &usize| RawObject(read(address)));
        // SAFETY: all are roots, or handles.
        unsafe {
            segment.set_elements(Segment::NEXT, next.into_iter().map(|next| RawObject(next.references.address())));
            segment.set_elements(Segment::FIRST_REFERENCE, self.slots.iter().map(object));
            segment.set_elements(kept, self.kept.iter().map(object));
        }
        let places = kept + self.kept.len()..;
        extras.monitors().zip(places).for_each(|(monitor, index)| arrays.set_element(index, Some(monitor)));
        segment
    }
}
