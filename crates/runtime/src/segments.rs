//! The frozen frames of a continuation: a list of *segments*, the innermost first, which are thawed one at a time.
//!
//! A segment is thawed at the place that it would have if all were, so thawing moves nothing. Its last frame returns to
//! the *return barrier*, which thaws the next. So does a walk that needs the whole stack. A segment that stays frozen
//! never changes, and the next suspension links to it.
//!
//! Unlike HotSpot's stack chunks, a segment is two ordinary arrays, so the collector needs no case for it. Either may be
//! longer than its contents.
//!
//! - The `long[]` has a [`Header`] and then the stack words. Each saved frame pointer is replaced by the index of the
//!   word that it pointed to. The words that held references form a linked list, so thawing needs no stack maps.
//! - The `Object[]` has that array, the next segment, the frames' references, objects that keep the frames' classes and
//!   code alive, and in the first segment the monitors.

use std::ops::Range;

use classfile::BasicType;
use code::frames::{Frame, FrameKind, word};
use heap::{HeapSlot, RawObject};
use metadata::{known_classes, model};
use mutator::{Object, Raw, Thread, ThreadData, barriers};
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
pub const NO_WORD: u32 = u32::MAX;
const _: () = assert!(CALLER_FP == 0, "a frame pointer points to the saved one");

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// The words of this segment, and those together with all beneath it.
    pub length: u32,
    pub depth: u32,
    /// The index of the innermost frame record.
    pub record: u32,
    /// Where the innermost frame goes on. The first segment has that in a runtime stub's record instead.
    pub pc: u32,
    /// The index of the word of the first reference.
    pub first_reference: u32,
    /// How many elements of the `Object[]` are in use.
    pub elements: u32,
    /// In the first segment: how many of those, at the end, are held monitors, and what was left to do.
    pub holds: usize,
    pub unfinished: [u64; 2],
    pub frozen_at: Changes,
}

impl Header {
    pub const WORDS: usize = size_of::<Self>() / WORD;
}

/// The counts of the events that deoptimize frames on a stack, and that frozen ones miss. Only a safepoint changes them.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Changes {
    invalidations: u64,
    conversions: u64,
}

impl Changes {
    #[inline]
    pub fn now() -> Self {
        Self { invalidations: code::installed::invalidations(), conversions: mutator::flat::conversions() }
    }

    /// Deoptimizes the frames that have missed a change since these counts were taken.
    #[inline]
    pub fn catch_up<'a>(self, thread: &ThreadData, frames: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>) {
        let (now, interprets_only) = (Self::now(), thread.head.tracing.interprets_only.get());
        if self == now && !interprets_only {
            return;
        }
        for (_, kind) in frames.take_while(|(_, kind)| !matches!(kind, FrameKind::CallStub)) {
            let FrameKind::Compiled(frame) = kind else { continue };
            if frame.code.is_invalid() || interprets_only {
                frame.patch();
            } else if self.conversions != now.conversions {
                code::dependencies::forget_layouts(frame);
            }
        }
    }
}

/// The arrays of a segment, in a scope in which nothing collects.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub references: Raw<'a>,
    words: RawObject,
    scope: &'a Thread,
}

impl<'a> Segment<'a> {
    /// Indexes in the `Object[]`.
    pub const WORDS: usize = 0;
    pub const NEXT: usize = 1;
    pub const FIRST_REFERENCE: usize = 2;

    /// # Safety
    /// `references` is null, or the `Object[]` of a segment, whose `long[]` has room for a header.
    #[inline]
    pub unsafe fn new(scope: &'a Thread, references: Raw<'a>) -> Option<Self> {
        let partial = (!references.is_null()).then_some(Self { references, words: RawObject::NULL, scope })?;
        // SAFETY: the caller's promise.
        Some(Self { words: unsafe { barriers::load(partial.slot(Self::WORDS)) }, ..partial })
    }

    /// The first segment of a `StackChunk`.
    #[inline]
    pub fn in_holder(scope: &'a Thread, holder: &Object) -> Option<Self> {
        // SAFETY: the field is hidden, and gets only segments.
        unsafe { Self::new(scope, holder.reference(&stack_chunk::FRAMES)?.raw(scope)) }
    }

    #[inline]
    pub fn next(self) -> Option<Self> {
        // SAFETY: that element gets only segments.
        unsafe { Self::new(self.scope, self.element(Self::NEXT)) }
    }

    /// How many stack words and how many elements the arrays have room for.
    #[inline]
    pub fn capacity(self) -> [usize; 2] {
        // SAFETY: both are arrays.
        let [words, elements] = [self.words, self.array()].map(|array| unsafe { array.array_length(model()) });
        [words - Header::WORDS, elements]
    }

    #[inline]
    fn array(self) -> RawObject {
        RawObject(self.references.address())
    }

    #[inline]
    fn slot(self, index: usize) -> HeapSlot {
        self.array().slot(model().array_base(BasicType::Reference) as usize + index * model().reference_size() as usize)
    }

    #[inline]
    fn header_place(self) -> *mut Header {
        self.words.field(model().array_base(BasicType::Long) as usize)
    }

    #[inline]
    pub fn header(self) -> Header {
        // SAFETY: the array has room for it, and any bits are one.
        unsafe { self.header_place().read() }
    }

    #[inline]
    pub fn element(self, index: usize) -> Raw<'a> {
        assert!(index < self.capacity()[1]);
        // SAFETY: the array has that element.
        unsafe { Raw::new(self.scope, barriers::load(self.slot(index))) }
    }

    /// The place for a header and this many stack words.
    ///
    /// # Safety
    /// Nothing else uses the segment until the caller has filled both, and has set the elements.
    #[inline]
    pub unsafe fn contents(self, length: usize) -> (&'a mut Header, &'a mut [usize]) {
        assert!(length <= self.capacity()[0]);
        let header = self.header_place();
        // SAFETY: the caller's promise, and the array has the room.
        unsafe { (&mut *header, std::slice::from_raw_parts_mut(header.add(1).cast(), length)) }
    }

    /// Sets the elements from `start` on.
    ///
    /// # Safety
    /// As for [`Self::contents`]. Each value is null or current.
    #[inline]
    pub unsafe fn set_elements(self, start: usize, values: impl ExactSizeIterator<Item = RawObject>) {
        assert!(start + values.len() <= self.capacity()[1]);
        let (first, model) = (self.slot(start), model());
        for (index, value) in values.enumerate() {
            // SAFETY: the caller's promise, and the array has the room.
            unsafe { barriers::store(HeapSlot(first.0 + index * model.reference_size() as usize), value) };
        }
    }

    /// Drops the references, so that the arrays keep nothing alive while they wait to be filled again.
    ///
    /// # Safety
    /// The segment has been thawed, and is in no list any more.
    #[inline]
    pub unsafe fn clear(self) {
        let (Range { start, end }, model) = (Self::NEXT..self.header().elements as usize, model());
        let first = self.slot(start);
        for index in 0..end - start {
            // SAFETY: the array has that element, and a store of null needs no barrier.
            unsafe { HeapSlot(first.0 + index * model.reference_size() as usize).store(model, RawObject::NULL) };
        }
    }

    /// Writes the frames to where they belong in a stack that ends at `end`, above the frame `base`. Their references
    /// are valid until the next safepoint. Returns the address of the innermost frame record.
    ///
    /// # Safety
    /// That part of the stack may be written.
    #[inline]
    pub unsafe fn copy_to(self, end: usize, base: usize) -> usize {
        let (header, model) = (self.header(), model());
        let (start, length) = (end - header.depth as usize * WORD, header.length as usize);
        // SAFETY: the caller's promise, and the header says how many words follow it.
        let (stack, frozen) = unsafe {
            (
                std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut::<usize>(start), length),
                std::slice::from_raw_parts(self.header_place().add(1).cast::<usize>(), length),
            )
        };
        stack.copy_from_slice(frozen);
        let (mut index, mut slot) = (header.first_reference as usize, self.slot(Self::FIRST_REFERENCE));
        while index != NO_WORD as usize {
            // SAFETY: each word of the list has its element.
            stack[index] = unsafe { barriers::load(slot) }.0;
            (index, slot) = (frozen[index], HeapSlot(slot.0 + model.reference_size() as usize));
        }
        let mut record = header.record as usize;
        while frozen[record] < length {
            stack[record] = start + frozen[record] * WORD;
            record = frozen[record];
        }
        stack[record] = base;
        start + header.record as usize * WORD
    }

    /// Puts the frames in place of a barrier, beneath which the whole stack ends at `end`.
    ///
    /// # Safety
    /// The barrier stands for this segment, and the memory that it has left free may be written.
    pub unsafe fn replace(self, barrier: Frame, end: usize) {
        // SAFETY: the caller's promise.
        let record = unsafe { self.copy_to(end, barrier.fp()) };
        for (link, value) in barrier.links().into_iter().zip([record, self.header().pc as usize]) {
            // SAFETY: both words are in the frame above.
            unsafe { word(link, 0) }.set(value);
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
    let segment = Segment::in_holder(current, &holder).expect("a barrier stands for a segment");
    // SAFETY: the segments above were thawed for this end of the stack.
    unsafe { segment.replace(barrier, mount.stack_end()) };
    holder.set_reference(&stack_chunk::FRAMES, segment.element(Segment::NEXT).to_handle(current).as_ref());
    segment.header().frozen_at.catch_up(owner, barrier.and_callers());
}
