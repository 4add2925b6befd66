//! Freezing and thawing frames. Unlike HotSpot's stack chunks, frozen frames are two ordinary arrays, so the collector
//! needs no case for them.
//!
//! The `long[]` has a [`Header`] and then the stack, from the runtime stub's frame upwards. Each saved frame pointer is
//! replaced by the index of the word that it pointed to.
//!
//! The `Object[]` has the held monitors, then the frames' references, then objects that keep the frames' classes and
//! code alive. The stack words that held references form a linked list: each has the index of the next, so thawing
//! needs no stack maps.

use abi::{HOST, Location};
use code::frames::{Frame, FrameKind, StackWord, Walk};
use code::generated;
use metadata::{Class, known, known_classes};
use mutator::{Object, Raw, Result, Thread, ThreadData, holds};
use vmdata::frame::CALLER_FP;

use super::Unfinished;
use crate::stack::KeptClasses;
use crate::virtual_threads::{count_suspended_owner, java_continuation, nearest_call_stub};

known_classes! {
    stack_chunk = "jdk/internal/vm/StackChunk" {
        field WORDS = "vm.words";
        field REFERENCES = "vm.references";
        field BOTTOM = "bottom";
    }
}

const WORD: usize = size_of::<usize>();
/// Ends the chain of references.
const NO_WORD: usize = u32::MAX as usize;
const _: () = assert!(CALLER_FP == 0, "a frame pointer points to the saved one");

struct Header {
    has_registers: bool,
    /// The index of the word of the first reference.
    first_reference: usize,
    holds: usize,
    /// See [`Unfinished::code`]. Its monitor, if it has one, follows the holds.
    unfinished: [u64; 2],
    /// The [count](mutator::flat::conversions) when it was frozen.
    conversions: u64,
}

impl Header {
    const WORDS: usize = 4;

    fn encode(&self) -> [i64; Self::WORDS] {
        [
            (self.first_reference << 32 | self.holds << 1 | usize::from(self.has_registers)) as i64,
            self.unfinished[0] as i64,
            self.unfinished[1] as i64,
            self.conversions as i64,
        ]
    }

    fn decode(words: &Object) -> Self {
        let mut header = [0i64; Self::WORDS];
        words.read_range(0, &mut header);
        let (packed, unfinished) = (header[0] as usize, [header[1] as u64, header[2] as u64]);
        Self {
            has_registers: packed & 1 != 0,
            first_reference: packed >> 32,
            holds: packed as u32 as usize >> 1,
            unfinished,
            conversions: header[3] as u64,
        }
    }

    /// The index of the stub's frame record.
    fn record(&self) -> usize {
        if self.has_registers { HOST.save_area_bytes() as usize / WORD } else { 0 }
    }
}

pub(crate) struct Chunk {
    holder: Object,
    words: Object,
    references: Object,
}

fn frames_above_stub(thread: &ThreadData) -> impl Iterator<Item = FrameKind<'_>> {
    Frame::walk(thread).map(|(_, kind)| kind).take_while(|kind| !matches!(kind, FrameKind::CallStub))
}

fn for_each_reference(thread: &Thread, visit: &mut dyn FnMut(&StackWord)) {
    frames_above_stub(thread).for_each(|frame| {
        frame.visit_roots(&mut |slot| {
            if slot.get() != 0 {
                visit(slot);
            }
        });
    });
}

fn kept_of_frames(thread: &mut Thread) -> Result<Vec<Object>> {
    let (thread, own) = thread.split();
    let mut kept = KeptClasses::default();
    for kind in frames_above_stub(own) {
        match kind {
            FrameKind::Interpreted(frame) => kept.add(thread, frame.method().holder()),
            FrameKind::Compiled(frame) => kept.mirrors.push(frame.code.keep_alive(thread)?),
            FrameKind::CallStub | FrameKind::Glue => {}
        }
    }
    Ok(kept.mirrors)
}

/// Where the stub has saved the one register of the interpreter that points into the stack.
fn saved_stack_top(record: usize) -> usize {
    record - HOST.saved_offset(Location::Gpr(HOST.interpreter.stack_top)).unsigned_abs() as usize / WORD
}

fn returns_to_interpreter(stack: &[usize], record: usize) -> bool {
    generated().entries.interpreter.contains(&vmdata::LowAddress::new(stack[record + 1]))
}

impl Chunk {
    /// The frames of a continuation, if it is suspended.
    pub fn of(continuation: &Object) -> Option<Self> {
        let holder = continuation.reference(&java_continuation::TAIL)?;
        let (words, references) = (holder.reference(&stack_chunk::WORDS)?, holder.reference(&stack_chunk::REFERENCES)?);
        Some(Self { holder, words, references })
    }

    /// Copies the current thread's frames above its nearest call stub, and leaves them as they are.
    pub fn freeze(
        thread: &mut Thread,
        continuation: &Object,
        holds: &[Object],
        unfinished: &Unfinished,
    ) -> Result<Self> {
        let is_native = |top| matches!(top, FrameKind::Interpreted(frame) if frame.method().is_native());
        let mut header = Header {
            has_registers: !frames_above_stub(thread).next().is_some_and(is_native),
            first_reference: NO_WORD,
            holds: holds.len(),
            unfinished: unfinished.code(),
            conversions: 0,
        };
        let monitors = holds.iter().chain(unfinished.monitor());
        let start = thread.head.exit_fp.get() - header.record() * WORD;
        let (length, mut count) = ((nearest_call_stub(thread).sp() - start) / WORD, monitors.clone().count());
        for_each_reference(thread, &mut |_| count += 1);
        let kept = kept_of_frames(thread)?;
        let chunk = Self {
            holder: continuation
                .reference(&java_continuation::TAIL)
                .map_or_else(|| Object::allocate(thread, stack_chunk::CLASS.loaded()), Ok)?,
            words: Object::new_array(
                thread,
                Class::primitive_array(classfile::BasicType::Long),
                Header::WORDS + length,
            )?,
            references: Object::new_array(
                thread,
                known::object::CLASS.loaded().array_class_if_made().expect("booting has made arrays of objects"),
                count + kept.len(),
            )?,
        };

        header.conversions = mutator::flat::conversions();
        let mut stack = thread.frame_buffer.borrow_mut();
        stack.clear();
        // SAFETY: the range is part of this thread's stack.
        stack
            .extend_from_slice(unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), length) });
        let index_of = |address: usize| (address - start) / WORD;
        monitors.enumerate().for_each(|(index, monitor)| chunk.references.set_element(index, Some(monitor)));
        kept.iter().zip(count..).for_each(|(object, index)| chunk.references.set_element(index, Some(object)));
        // The array is filled from the end, so that each word can link to the one that was visited before it.
        for_each_reference(thread, &mut |slot| {
            count -= 1;
            // SAFETY: the slot is a root of this thread's own frames.
            chunk.references.set_element(count, unsafe { Object::from_slot(thread, slot.as_ptr()) }.as_ref());
            let index = index_of(slot.as_ptr().addr());
            stack[index] = std::mem::replace(&mut header.first_reference, index);
        });
        let mut record = header.record();
        if header.has_registers && returns_to_interpreter(&stack, record) {
            stack[saved_stack_top(record)] = index_of(stack[saved_stack_top(record)]);
        }
        while record < length {
            stack[record] = index_of(stack[record]);
            record = stack[record];
        }
        chunk.words.write_range(0, &header.encode());
        chunk.words.write_range(Header::WORDS, &stack.iter().map(|&word| word as i64).collect::<Vec<_>>());
        Ok(chunk)
    }

    pub fn store(&self, continuation: &Object) {
        self.set_contents(true);
        continuation.set_reference(&java_continuation::TAIL, Some(&self.holder));
    }

    pub fn has_holds(&self) -> bool {
        Header::decode(&self.words).holds > 0
    }

    fn set_contents(&self, is_suspended: bool) {
        if self.has_holds() {
            count_suspended_owner(if is_suspended { 1 } else { -1 });
        }
        self.holder.set_reference(&stack_chunk::WORDS, is_suspended.then_some(&self.words));
        self.holder.set_reference(&stack_chunk::REFERENCES, is_suspended.then_some(&self.references));
        // The library takes a chunk for empty if this is zero.
        self.holder.set(&stack_chunk::BOTTOM, i32::from(is_suspended));
    }

    fn stack(&self) -> Vec<usize> {
        self.words.to_vec::<i64>()[Header::WORDS..].iter().map(|&word| word as usize).collect()
    }

    /// Puts the references back into a copy of the frames, where they are valid until the next safepoint. Returns the
    /// held monitors and the unfinished runtime call.
    fn restore_references(&self, thread: &Thread, header: &Header, stack: &mut [usize]) -> (Vec<Object>, Unfinished) {
        let mut objects = self.references.elements().flatten();
        let holds = objects.by_ref().take(header.holds).collect();
        let unfinished = Unfinished::from_code(header.unfinished, || objects.next().expect("the monitor"));
        let mut index = header.first_reference;
        while index != NO_WORD {
            index = std::mem::replace(&mut stack[index], Raw::of(thread, objects.next().as_ref()).address());
        }
        (holds, unfinished)
    }

    /// Makes the thread resume in the frames, on top of `stub`. `None` if they do not fit. No safepoint may follow.
    pub fn thaw(self, thread: &Thread, stub: Frame) -> Option<Unfinished> {
        let (header, mut stack) = (Header::decode(&self.words), self.stack());
        let start = stub.sp().checked_sub(stack.len() * WORD).filter(|&start| start > thawing_limit(thread))?;
        relocate(&mut stack, header.record(), start, stub.fp());
        if header.has_registers && returns_to_interpreter(&stack, header.record()) {
            let top = &mut stack[saved_stack_top(header.record())];
            *top = start + *top * WORD;
        }
        let (holds, unfinished) = self.restore_references(thread, &header, &mut stack);
        holds::move_holds_in(thread, holds.into_iter());
        self.set_contents(false);
        crate::state_of(thread).thaws_stale_layouts.set(header.conversions != mutator::flat::conversions());

        let entries = &generated().entries;
        let pc = if header.has_registers { entries.thaw_with_registers } else { entries.thaw };
        thread.resume_at(pc.get(), start + header.record() * WORD, start, 0);
        thread.head.resume.image.set(stack.as_ptr().expose_provenance());
        thread.head.resume.image_words.set(stack.len());
        *thread.frame_buffer.borrow_mut() = stack;
        Some(unfinished)
    }
}

/// Turns the saved frame pointers from indexes into addresses, for a stack that lies at `start`, above
/// the frame `base`.
fn relocate(stack: &mut [usize], mut record: usize, start: usize, base: usize) {
    while record < stack.len() {
        let next = stack[record];
        stack[record] = if next < stack.len() { start + next * WORD } else { base };
        record = next;
    }
}

/// Shows `inspect` the frames of a continuation if it is suspended, with its holds of monitors and what is unfinished.
pub(crate) fn inspect_suspended<R>(
    thread: &Thread,
    continuation: &Object,
    inspect: impl FnOnce(Walk, Vec<Object>, Unfinished) -> R,
) -> Option<R> {
    let chunk = Chunk::of(continuation)?;
    let (header, mut stack) = (Header::decode(&chunk.words), chunk.stack());
    let (holds, unfinished) = chunk.restore_references(thread, &header, &mut stack);
    // A call stub's frame with no Java frames beneath it ends the walk.
    let end = [0usize; 2];
    let start = stack.as_mut_ptr().expose_provenance();
    relocate(&mut stack, header.record(), start, std::ptr::from_ref(&end[1]).expose_provenance());
    // SAFETY: the copy has whole frames.
    Some(inspect(unsafe { Frame::walk_beneath(start + header.record() * WORD) }, holds, unfinished))
}

/// The stack limit for thawing, which is beyond the reserved zone. The frames may have filled that zone, and now lie on
/// more of the carrier's frames than before. Refusing them would lose a virtual thread.
fn thawing_limit(thread: &Thread) -> usize {
    let end = thread.head.reserve_limit.get();
    end - (thread.head.stack_limit.get() - end) / 2
}
