//! Stack walking.
//!
//! A walk starts at the thread's `exit_fp` and follows saved frame pointers. A frame's kind is known from the address
//! at which it will continue. At a call stub, the walk skips the Rust and C frames beneath. Only the current thread, or
//! one that is stopped, can be walked. A frame borrows the thread, and keeps its classes and its code alive. A signal
//! handler, which finds its thread at any instruction, has [`walk_interrupted`].

mod activation;
mod compiled;
mod interpreted;
mod interrupted;

use std::cell::Cell;

use abi::HOST;
use abi::frame::{CALL_STUB_EXIT_FP, caller_stack_pointer};
pub use activation::{Activation, activations_in, activations_of, inspect};
pub use compiled::{CompiledFrame, Scope, Scopes, saved};
pub use interpreted::InterpretedFrame;
pub use interrupted::{Mode, SampledFrame, walk_interrupted};
use mutator::ThreadData;
use vmdata::LowAddress;
use vmdata::frame::CALLER_FP;

use crate::generated;

/// A word of a stack, at an offset from a frame pointer.
///
/// # Safety
/// The word is inside a frame that is being walked.
pub unsafe fn word<'a>(fp: usize, offset: i32) -> &'a Cell<usize> {
    // SAFETY: the caller's promise; the frame's thread is this one, or stopped.
    unsafe { &*std::ptr::with_exposed_provenance(fp.wrapping_add_signed(offset as isize)) }
}

/// A word of a frame. Anyone may read it, but it may be a root, so writing it is `unsafe`.
#[repr(transparent)]
pub struct StackWord(Cell<usize>);

impl StackWord {
    #[inline]
    fn of(cell: &Cell<usize>) -> &Self {
        // SAFETY: the type is transparent.
        unsafe { &*std::ptr::from_ref(cell).cast() }
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.0.get()
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut usize {
        self.0.as_ptr()
    }

    /// # Safety
    /// The value is of the type that the frame expects there. A reference is null or current.
    #[inline]
    pub unsafe fn set(&self, value: usize) {
        self.0.set(value);
    }
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    fp: usize,
    /// The stack word that holds `fp`.
    saved_fp: &'a Cell<usize>,
    sp: usize,
    /// The stack word that holds the address at which this frame continues. On x86-64 a callee that extended the stack
    /// has two copies of it, and this is the one that it returns through.
    pub(crate) return_address: &'a Cell<usize>,
}

#[derive(Clone, Copy)]
pub enum FrameKind<'a> {
    Interpreted(InterpretedFrame<'a>),
    Compiled(CompiledFrame<'a>),
    /// Where Rust called Java, or the base of a continuation. A [return barrier](Frame::is_barrier) looks like that base.
    CallStub,
    /// An adapter, a linker or a stub. It holds no references.
    Glue,
}

impl<'a> Frame<'a> {
    pub fn fp(self) -> usize {
        self.fp
    }

    /// The stack pointer at the call that the frame waits in.
    pub fn sp(self) -> usize {
        self.sp
    }

    /// The address at which the frame continues.
    pub fn pc(self) -> usize {
        self.return_address.get()
    }

    /// The addresses of the two stack words that hold [`Self::fp`] and [`Self::pc`].
    pub fn links(self) -> [usize; 2] {
        [self.saved_fp, self.return_address].map(|word| word.as_ptr().expose_provenance())
    }

    /// Whether this stands for the frames of a continuation that are yet to be thawed.
    #[inline]
    pub fn is_barrier(self) -> bool {
        self.pc() == generated().entries.return_barrier.get()
    }

    /// The frame that is in this one's place now, which differs if this was a barrier and has been thawed.
    #[inline]
    pub fn reloaded(self) -> Self {
        Self { fp: self.saved_fp.get(), ..self }
    }

    /// Notes in a JNI wrapper's frame that its C function has used JNI. Says whether this is such a frame, and had no note.
    #[inline]
    pub fn note_use_of_jni(self) -> bool {
        let is_first = self.pc() == generated().entries.finish_native.get();
        if is_first {
            // The wrapper never returns there. It only tests the word, and any address in the interpreter suits a walk.
            self.return_address.set(self.pc() + 1);
        }
        is_first
    }

    /// The frame that last called the runtime.
    #[inline]
    pub fn top(thread: &'a ThreadData) -> Option<Self> {
        Self::beneath_exit(thread.head.exit_fp.get())
    }

    pub fn walk(thread: &'a ThreadData) -> Walk<'a> {
        Walk(Self::top(thread))
    }

    /// The frames beneath a runtime stub's frame record, which may be in a copy of a stack.
    ///
    /// # Safety
    /// The frames are intact for as far as they are walked.
    #[inline]
    pub unsafe fn walk_beneath(record: usize) -> Walk<'a> {
        Walk(Self::beneath_exit(record))
    }

    #[inline]
    fn beneath_exit(exit_fp: usize) -> Option<Self> {
        (exit_fp != 0).then(|| Self::caller_of(exit_fp, 0))
    }

    #[inline]
    fn caller_of(fp: usize, sp_inc: u32) -> Self {
        // SAFETY: every frame starts with a frame record, and an extended one has its live return address there.
        let (caller_fp, return_address) = unsafe { (word(fp, CALLER_FP), word(fp, HOST.live_return_address(sp_inc))) };
        Self {
            fp: caller_fp.get(),
            saved_fp: caller_fp,
            sp: fp + caller_stack_pointer(sp_inc) as usize,
            return_address,
        }
    }

    #[inline(always)]
    pub fn kind(self) -> FrameKind<'a> {
        let (entries, pc) = (&generated().entries, LowAddress::new(self.return_address.get()));
        if entries.interpreter.contains(&pc) {
            // SAFETY: that code runs only in interpreter frames.
            FrameKind::Interpreted(unsafe { InterpretedFrame::at(self.fp) })
        } else if let Some(compiled) = CompiledFrame::of(self) {
            FrameKind::Compiled(compiled)
        } else if [entries.call_stub_return, entries.continuation_return, entries.return_barrier].contains(&pc) {
            FrameKind::CallStub
        } else {
            FrameKind::Glue
        }
    }

    pub fn and_callers(self) -> Walk<'a> {
        Walk(Some(self))
    }

    /// The frame beneath this one.
    pub fn caller(self) -> Option<Self> {
        self.caller_by(self.kind())
    }

    #[inline(always)]
    fn caller_by(self, kind: FrameKind) -> Option<Self> {
        match kind {
            // SAFETY: a call stub's frame has that word.
            FrameKind::CallStub => Self::beneath_exit(unsafe { word(self.fp, CALL_STUB_EXIT_FP) }.get()),
            FrameKind::Compiled(frame) => Some(Self::caller_of(self.fp, frame.sp_inc())),
            FrameKind::Interpreted(_) | FrameKind::Glue => Some(Self::caller_of(self.fp, 0)),
        }
    }
}

/// The frames of a thread, from the top.
#[derive(Clone)]
pub struct Walk<'a>(Option<Frame<'a>>);

impl<'a> Walk<'a> {
    /// Has `thaw` replace each barrier by frames before the walk gets to it.
    #[inline]
    pub fn thawing(
        mut self,
        thaw: impl Fn(Frame<'a>) + Clone,
    ) -> impl Iterator<Item = <Self as Iterator>::Item> + Clone {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                self.0.into_iter().filter(|frame| frame.is_barrier()).for_each(&thaw);
                self.next()
            },
        )
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (Frame<'a>, FrameKind<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let frame = self.0?.reloaded();
        let kind = frame.kind();
        self.0 = frame.caller_by(kind);
        Some((frame, kind))
    }
}

impl FrameKind<'_> {
    /// Visits each slot of the frame that holds a reference.
    ///
    /// # Safety
    /// The frame's thread is stopped, and `visit` leaves null or an object in each slot.
    pub unsafe fn visit_slots(self, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.visit_roots(&mut |word| visit(&word.0));
    }

    /// Visits the words that decide, with its [links](Frame::links), where the frame has roots and where its caller's
    /// frame starts. So another frame that agrees in all of them has its roots in the same places.
    pub fn visit_root_conditions(self, visit: &mut impl FnMut(&StackWord)) {
        match self {
            Self::Interpreted(interpreted) => interpreted.visit_root_conditions(visit),
            Self::Compiled(compiled) => compiled.visit_root_conditions(visit),
            Self::CallStub | Self::Glue => {}
        }
    }

    #[inline]
    pub fn visit_roots(self, visit: &mut impl FnMut(&StackWord)) {
        match self {
            Self::Interpreted(interpreted) => interpreted.visit_roots(visit),
            Self::Compiled(compiled) => compiled.visit_roots(visit),
            Self::CallStub | Self::Glue => {}
        }
    }
}
