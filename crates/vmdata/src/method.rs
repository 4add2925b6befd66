//! The part of a method that generated code reads.

use std::sync::atomic::{AtomicI32, AtomicU32, AtomicUsize};

use classfile::BasicType;

use crate::LowAddress;

/// The three ways in which compiled code calls a method. Indexes [`MethodHead::entries`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryKind {
    /// Every value that the shape lists travels as fields.
    Normal,
    /// The same, but the receiver is a reference.
    ReceiverOnly,
    AllReferences,
}

impl EntryKind {
    pub const ALL: [Self; 3] = [Self::Normal, Self::ReceiverOnly, Self::AllReferences];

    /// The offset of this entry's word in a [`MethodHead`].
    pub const fn offset(self) -> usize {
        std::mem::offset_of!(MethodHead, entries) + self as usize * size_of::<usize>()
    }
}

/// Lies in low memory. Every call passes its address in the method register.
#[derive(Default)]
#[repr(C)]
pub struct MethodHead {
    /// Starts as a stub that calls [`PrepareMethod`](crate::RuntimeCall::PrepareMethod) and jumps through this word.
    pub from_interpreter: AtomicUsize,
    /// Each starts as a stub that calls [`PrepareAdapters`](crate::RuntimeCall::PrepareAdapters) and jumps through its
    /// word.
    pub entries: [AtomicUsize; 3],
    /// Where an [`InlineCache`](crate::InlineCache) calls: it checks the receiver's class, and goes on to the
    /// receiver-only entry. A stub does that for methods without code of their own.
    pub checked_entry: AtomicUsize,
    /// The address of the [`MethodBody`], once the method is prepared.
    pub body: AtomicU32,
    /// The method's slot in vtables, if it has one.
    pub vtable_index: AtomicU32,
    /// An interface method's key in selector tables.
    pub selector: u32,
    /// The method that a bridge forwards to.
    pub bridge_target: AtomicU32,
    /// The operand stack slots that the arguments take, the receiver included.
    pub argument_slots: u32,
}

/// What the interpreter needs to run a method. A native method has one too, with no bytecode.
#[repr(C)]
pub struct MethodBody {
    /// The address of the first instruction.
    pub bytecode: usize,
    /// An instruction at address `p` has its site at `site_bias + site::BYTES_PER_BYTECODE * p`, wrapping.
    pub site_bias: usize,
    /// For a native method with a wrapper, its builtin, or the address of the word that has its C function.
    pub binding: AtomicUsize,
    pub method: LowAddress,
    /// For a static method, the root slot of its class's mirror. Else null.
    pub mirror: LowAddress,
    pub argument_slots: u32,
    pub max_locals: u32,
    /// From [`frame::size`](crate::frame::size).
    pub frame_size: u32,
    /// Counts down at each entry. Below zero the interpreter calls [`HotMethod`](crate::RuntimeCall::HotMethod).
    pub invocations_left: AtomicI32,
    /// Counts down at each backward branch. Below zero it calls [`HotLoop`](crate::RuntimeCall::HotLoop).
    pub back_edges_left: AtomicI32,
    /// `ireturn` narrows its result to this.
    pub result: BasicType,
    pub is_synchronized: bool,
}

/// The offsets of the fields that the method handle linkers follow. They are known once their classes are loaded, so
/// the linkers are generated after the interpreter.
///
/// `invokeBasic` calls `receiver.form.vmentry.target`. `linkTo*` drop their last argument, a `MemberName`, and call its
/// `target` or dispatch on that method's `vtable_index` or `selector`; all but `linkToStatic` check the receiver for null.
#[derive(Clone, Copy, Debug, Hash)]
pub struct LinkerOffsets {
    /// A reference in `MethodHandle`.
    pub form: u32,
    /// A reference in `LambdaForm`.
    pub vmentry: u32,
    /// A hidden `u32` in `MemberName`: the address of a [`MethodHead`].
    pub target: u32,
}
