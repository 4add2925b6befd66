//! The frozen frames of a continuation: a list of *segments*, the innermost first, which are thawed one at a time.
//!
//! A segment is thawed at the place that it would have if all were, so thawing moves nothing. Its last frame returns to
//! the *return barrier*, which thaws the next. So does a walk that needs the whole stack. A segment that stays frozen
//! never changes, and the next suspension links to it.
//!
//! Unlike HotSpot's stack chunks, a segment is two ordinary arrays, so the collector needs no case for it. Either may be
//! longer than its contents.
//!
//! - The `long[]` has a [`Header`] and then the stack words. Those that held references form a linked list instead, so
//!   thawing needs no stack maps. It follows the saved frame pointers to correct them.
//! - The `Object[]` has that array, the next segment, the frames' references, objects that keep the frames' classes and
//!   code alive, and in the first segment the monitors.

use std::sync::OnceLock;

use classfile::BasicType;
use code::frames::{Frame, FrameKind, word};
use heap::{HeapSlot, RawObject};
use layout::ObjectModel;
use metadata::{known_classes, model};
use mutator::{Object, Raw, Thread, ThreadData, barriers, ordering};
use vmdata::frame::CALLER_FP;

use crate::virtual_threads::{java_continuation, mounts};

known_classes! {
    stack_chunk = "jdk/internal/vm/StackChunk" {
        field FRAMES = "vm.frames";
        field BOTTOM = "bottom";
    }
}

pub const WORD: usize = size_of::<usize>();
const _: () = assert!(CALLER_FP == 0, "a frame pointer points to the saved one");

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// Where the words were on their stack.
    pub start: usize,
    /// The words of this segment, and those together with all beneath it.
    pub length: u32,
    pub depth: u32,
    /// The index of the innermost frame record.
    pub record: u32,
    /// Where the innermost frame goes on. The first segment has that in a runtime stub's record instead.
    pub pc: u32,
    /// The index of the word that starts the list of references, which is that of the last, and how many it has.
    pub last_reference: u32,
    pub references: u32,
    /// How many elements of the `Object[]` are in use.
    pub elements: u32,
    /// In the first segment: how many of those, at the end, are held monitors, and what was left to do.
    pub holds: u32,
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
        if self != Self::now() || thread.head.tracing.interprets_only.get() {
            self.revalidate(thread, frames);
        }
    }

    #[cold]
    fn revalidate<'a>(self, thread: &ThreadData, frames: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>) {
        let (now, interprets_only) = (Self::now(), thread.head.tracing.interprets_only.get());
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

/// Where a switch finds what it touches, which spares it the checks of a handle's accessors.
struct Offsets {
    model: ObjectModel,
    tail: usize,
    frames: usize,
    bottom: usize,
    header: usize,
    elements: usize,
}

/// A continuation has been entered, so the classes are loaded.
#[inline]
fn offsets() -> &'static Offsets {
    static OFFSETS: OnceLock<Offsets> = OnceLock::new();
    OFFSETS.get_or_init(|| Offsets {
        model: model(),
        tail: java_continuation::TAIL.offset as usize,
        frames: stack_chunk::FRAMES.offset as usize,
        bottom: stack_chunk::BOTTOM.offset as usize,
        header: model().array_base(BasicType::Long) as usize,
        elements: model().array_base(BasicType::Reference) as usize,
    })
}

/// The library's `StackChunk`, which has the segments that a continuation has not thawed.
#[derive(Clone, Copy)]
pub struct Holder<'a> {
    object: RawObject,
    scope: &'a Thread,
    offsets: &'static Offsets,
}

impl<'a> Holder<'a> {
    pub fn new(scope: &'a Thread, object: &Object) -> Self {
        assert!(object.class() == stack_chunk::CLASS.loaded());
        Self { object: RawObject(object.raw(scope).address()), scope, offsets: offsets() }
    }

    /// That of a continuation that has been suspended before.
    ///
    /// # Safety
    /// The object is a continuation that has been entered.
    #[inline]
    pub unsafe fn of(scope: &'a Thread, continuation: &Object) -> Option<Self> {
        let (continuation, offsets) = (RawObject(continuation.raw(scope).address()), offsets());
        // SAFETY: the caller's promise.
        let object = unsafe { continuation.slot(offsets.tail).load(offsets.model) };
        (!object.is_null()).then_some(Self { object, scope, offsets })
    }

    /// The first segment.
    #[inline]
    pub fn frames(self) -> Option<Segment<'a>> {
        let Self { object, scope, offsets } = self;
        // SAFETY: the field is hidden, and gets only segments.
        unsafe { Segment::at(scope, object.slot(offsets.frames).load(offsets.model), offsets) }
    }

    #[inline]
    pub fn set_frames(self, first: Option<Segment>) {
        ordering::publish();
        // SAFETY: the object has that field.
        unsafe { barriers::store(self.object.slot(self.offsets.frames), first.map_or(RawObject::NULL, Segment::array)) }
    }

    #[inline]
    pub fn is_suspended(self) -> bool {
        // SAFETY: the object has that field.
        unsafe { self.object.field::<i32>(self.offsets.bottom).read_volatile() != 0 }
    }

    /// The library takes a chunk for empty if its `bottom` is zero.
    #[inline]
    pub fn set_suspended(self, is_suspended: bool) {
        // SAFETY: the object has that field.
        unsafe { self.object.field::<i32>(self.offsets.bottom).write_volatile(is_suspended.into()) }
    }
}

/// The elements of a segment's `Object[]`, with neither checks nor barriers.
#[derive(Clone, Copy)]
pub struct Elements {
    first: usize,
    model: ObjectModel,
}

impl Elements {
    #[inline(always)]
    fn slot(self, index: usize) -> HeapSlot {
        HeapSlot(self.first + index * self.model.reference_size() as usize)
    }

    /// # Safety
    /// The array has that element.
    #[inline(always)]
    unsafe fn get(self, index: usize) -> RawObject {
        // SAFETY: the caller's promise.
        unsafe { self.slot(index).load(self.model) }
    }

    /// # Safety
    /// The same, and the value is null, or is current and this is within [`Segment::set_elements`].
    #[inline(always)]
    pub unsafe fn set(self, index: usize, value: RawObject) {
        // SAFETY: the caller's promise.
        unsafe { self.slot(index).store(self.model, value) }
    }
}

/// The arrays of a segment, in a scope in which nothing collects.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub references: Raw<'a>,
    words: RawObject,
    scope: &'a Thread,
    offsets: &'static Offsets,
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
        // SAFETY: the caller's promise.
        unsafe { Self::at(scope, RawObject(references.address()), offsets()) }
    }

    /// # Safety
    /// As for [`Self::new`].
    #[inline]
    unsafe fn at(scope: &'a Thread, array: RawObject, offsets: &'static Offsets) -> Option<Self> {
        // SAFETY: the caller's promise.
        (!array.is_null()).then(|| unsafe {
            let words = array.slot(offsets.elements).load(offsets.model);
            Self { references: Raw::new(scope, array), words, scope, offsets }
        })
    }

    #[inline]
    pub fn next(self) -> Option<Self> {
        // SAFETY: every segment has that element, which gets only segments.
        unsafe { Self::at(self.scope, self.elements().get(Self::NEXT), self.offsets) }
    }

    /// How many stack words and how many elements the arrays have room for.
    #[inline]
    pub fn capacity(self) -> [usize; 2] {
        // SAFETY: both are arrays.
        let length = |array: RawObject| unsafe { array.array_length(self.offsets.model) };
        [length(self.words) - Header::WORDS, length(self.array())]
    }

    #[inline]
    pub fn array(self) -> RawObject {
        RawObject(self.references.address())
    }

    #[inline]
    fn elements(self) -> Elements {
        Elements { first: self.array().0 + self.offsets.elements, model: self.offsets.model }
    }

    #[inline]
    pub fn header(self) -> Header {
        // SAFETY: the array has room for it, and any bits are one.
        unsafe { self.words.field::<Header>(self.offsets.header).read() }
    }

    /// # Safety
    /// Nothing else uses the segment, and the header describes its contents.
    #[inline]
    pub unsafe fn set_header(self, header: Header) {
        // SAFETY: the caller's promise, and the array has room for it.
        unsafe { self.words.field::<Header>(self.offsets.header).write(header) }
    }

    /// The first of the stack words.
    #[inline]
    pub fn words(self) -> *mut usize {
        self.words.field(self.offsets.header + size_of::<Header>())
    }

    pub fn element(self, index: usize) -> Option<Object> {
        assert!(index < self.capacity()[1]);
        // SAFETY: the array has that element.
        unsafe { Object::from_raw(self.scope, self.elements().get(index)) }
    }

    /// Lets `write` set any of the first `count` elements.
    ///
    /// # Safety
    /// Nothing else uses the segment, which has that many.
    #[inline(always)]
    pub unsafe fn set_elements(self, count: usize, write: impl FnOnce(Elements)) {
        let offsets = self.offsets.elements..self.elements().slot(count).0 - self.array().0;
        // SAFETY: the caller's promise.
        unsafe { self.references.write_range(offsets, || write(self.elements())) }
    }

    /// Drops the references, so that the arrays keep nothing alive while they wait to be filled again.
    ///
    /// # Safety
    /// The segment has been thawed, and is in no list any more.
    #[inline]
    pub unsafe fn clear(self) {
        let elements = self.elements();
        // SAFETY: the array has those elements.
        (Self::NEXT..self.header().elements as usize).for_each(|index| unsafe { elements.set(index, RawObject::NULL) });
    }

    /// Writes the frames to where they belong in a stack that ends at `end`, above the frame `base`. Their references
    /// are valid until the next safepoint. Returns the address of the innermost frame record.
    ///
    /// # Safety
    /// That part of the stack may be written.
    #[inline(always)]
    pub unsafe fn copy_to(self, end: usize, base: usize) -> usize {
        let (header, frozen, elements) = (self.header(), self.words(), self.elements());
        let (start, length) = (end - header.depth as usize * WORD, header.length as usize);
        let stack = std::ptr::with_exposed_provenance_mut::<usize>(start);
        // SAFETY: the caller's promise. The header says how many words follow it, the list leads only to those, and each of
        // its words has an element.
        unsafe {
            stack.copy_from_nonoverlapping(frozen, length);
            let mut index = header.last_reference as usize;
            for position in (0..header.references as usize).rev() {
                stack.add(index).write(elements.get(Self::FIRST_REFERENCE + position).0);
                index = frozen.add(index).read();
            }
            let mut record = header.record as usize;
            while let next = frozen.add(record).read().wrapping_sub(header.start) / WORD
                && next < length
            {
                stack.add(record).write(start + next * WORD);
                record = next;
            }
            stack.add(record).write(base);
        }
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
    // SAFETY: that is a mounted continuation.
    let holder = unsafe { Holder::of(current, &mount.object) }.expect("the continuation has been suspended");
    let segment = holder.frames().expect("a barrier stands for a segment");
    // SAFETY: the segments above were thawed for this end of the stack.
    unsafe { segment.replace(barrier, mount.stack_end()) };
    holder.set_frames(segment.next());
    segment.header().frozen_at.catch_up(owner, barrier.and_callers());
}
