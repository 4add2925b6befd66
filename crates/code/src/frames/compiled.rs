//! A view of one compiled frame, through the safepoint that it waits at.
//!
//! Deoptimization is lazy. A frame of invalid code is *patched*: its return address is replaced by that of the
//! deoptimization stub, and the original is kept in the frame. A safepoint names registers only if it is a call of the
//! runtime, whose stub has saved them right beneath the frame.

use std::cell::Cell;
use std::ops::Deref;

use abi::code_metadata::{self, CodeMetadata, Safepoint, ScopeId};
use abi::frame::{INCOMING_ARGUMENTS, ORIGINAL_RETURN_ADDRESS, SP_INC};
use abi::{HOST, Location, Plan};
use metadata::Method;
use mutator::thread::StoppedWorld;
use vmdata::{EntryKind, value_word};

use super::{Frame, StackWord, word};
use crate::cache::CompiledCode;
use crate::generated;

#[derive(Clone, Copy)]
pub struct CompiledFrame<'a> {
    pub frame: Frame<'a>,
    pub code: &'a CompiledCode,
    return_offset: u32,
}

impl<'a> CompiledFrame<'a> {
    /// `None` if the frame does not run compiled code.
    #[inline]
    pub fn of(frame: Frame<'a>) -> Option<Self> {
        let pc = match frame.return_address.get() {
            // SAFETY: only a compiled frame is patched, and it has that word.
            pc if pc == patched_address() => unsafe { word(frame.fp, ORIGINAL_RETURN_ADDRESS) }.get(),
            pc => pc,
        };
        // SAFETY: the frame is on its stack.
        let code = unsafe { CompiledCode::containing(pc) }?;
        Some(Self { frame, code, return_offset: (pc - code.start.get()) as u32 })
    }

    /// The compiled frames of all threads.
    pub fn all(world: &'a StoppedWorld) -> impl Iterator<Item = Self> {
        world.threads().flat_map(Frame::walk).filter_map(|(frame, _)| Self::of(frame))
    }

    fn header(self, offset: i32) -> &'a Cell<usize> {
        // SAFETY: the offsets given are those of the header.
        unsafe { word(self.frame.fp, offset) }
    }

    /// The bytes by which the method's entry extended the stack, to make room for arguments that it unpacked into
    /// fields.
    #[inline]
    pub fn sp_inc(self) -> u32 {
        if self.code.metadata.has_sp_inc { self.header(SP_INC).get() as u32 } else { 0 }
    }

    /// Where the stack arguments end, which lie in the caller's frame but are this frame's to use.
    pub fn end_of_arguments(self) -> usize {
        let bytes = || Plan::new(self.code.method().shape(), HOST).convention(EntryKind::Normal).stack_bytes;
        self.frame.fp + INCOMING_ARGUMENTS as usize + self.code.osr_entry.map_or_else(bytes, |_| 0) as usize
    }

    #[inline]
    pub fn safepoint(self) -> &'a Safepoint {
        let found = self.code.metadata.safepoint_at(self.return_offset);
        found.unwrap_or_else(|| panic!("{} has no safepoint at {:#x}", self.code.method(), self.return_offset))
    }

    pub fn is_patched(self) -> bool {
        self.frame.return_address.get() == patched_address()
    }

    /// Makes the frame deoptimize when it is returned to.
    pub fn patch(self) {
        if !self.is_patched() {
            self.header(ORIGINAL_RETURN_ADDRESS).set(self.frame.return_address.replace(patched_address()));
        }
    }

    /// # Safety
    /// The frame's safepoint names the location.
    pub unsafe fn at(self, location: Location) -> &'a StackWord {
        // SAFETY: the caller's promise.
        StackWord::of(unsafe { saved(self.frame, location) })
    }

    /// The words of a vector.
    ///
    /// # Safety
    /// The frame's safepoint names a vector in the location.
    pub unsafe fn vector_at(self, location: Location) -> impl Iterator<Item = u64> {
        // SAFETY: the caller's promise.
        let first = unsafe { self.at(location) }.as_ptr().expose_provenance();
        // SAFETY: a vector's stack slot, and each vector register's place in the save area, have room for all of it.
        HOST.vector_words().map(move |offset| unsafe { word(first, offset as i32) }.get() as u64)
    }

    /// The method and those inlined into it at this safepoint, innermost first. There are none while an exception
    /// unwinds the frame.
    #[inline]
    pub fn scopes(self) -> Scopes<'a> {
        Scopes { metadata: &self.code.metadata, next: self.safepoint().state.map(|state| state.innermost) }
    }

    /// See [`FrameKind::visit_root_conditions`](super::FrameKind::visit_root_conditions).
    pub(super) fn visit_root_conditions(self, visit: &mut impl FnMut(&StackWord)) {
        let metadata = &self.code.metadata;
        let offsets = [self.is_patched().then_some(ORIGINAL_RETURN_ADDRESS), metadata.has_sp_inc.then_some(SP_INC)];
        offsets.into_iter().flatten().for_each(|offset| visit(StackWord::of(self.header(offset))));
        // SAFETY: the locations are those of the safepoint's map.
        metadata.value_words(self.safepoint().stack_map).for_each(|location| visit(unsafe { self.at(location) }));
    }

    #[inline]
    pub fn visit_roots(self, visit: &mut impl FnMut(&StackWord)) {
        let (metadata, map) = (&self.code.metadata, self.safepoint().stack_map);
        // SAFETY: the locations are those of the safepoint's map.
        let at = |location| unsafe { self.at(location) };
        let words = metadata.value_words(map).map(at);
        let copies = words.filter(|word| word.get() & value_word::FIELDS_ONLY == 0);
        metadata.references(map).map(at).chain(copies).for_each(visit);
    }
}

/// One of the methods of a compiled frame, which may have been inlined.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub method: &'a Method,
    description: &'a code_metadata::Scope,
}

impl Deref for Scope<'_> {
    type Target = code_metadata::Scope;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.description
    }
}

#[derive(Clone, Copy)]
pub struct Scopes<'a> {
    metadata: &'a CodeMetadata,
    next: Option<ScopeId>,
}

impl<'a> Iterator for Scopes<'a> {
    type Item = Scope<'a>;

    #[inline]
    fn next(&mut self) -> Option<Scope<'a>> {
        let description = self.metadata.scope(self.next?);
        self.next = description.parent;
        // SAFETY: a frame keeps every method that its code names alive.
        Some(Scope { method: unsafe { Method::at(description.method) }, description })
    }
}

/// A stack location of a frame, counted from its stack pointer, or a register if the frame has called the runtime.
///
/// # Safety
/// The frame has that location.
pub unsafe fn saved(frame: Frame<'_>, location: Location) -> &Cell<usize> {
    // SAFETY: a runtime stub's frame record and save area lie right beneath its caller.
    unsafe { word(frame.sp, HOST.saved_offset(location) - INCOMING_ARGUMENTS) }
}

fn patched_address() -> usize {
    generated().entries.deoptimize_on_return.get()
}
