//! What the interpreter keeps for each instruction: what it resolved to, and its profile.
//!
//! A site starts zeroed and is no larger than [`BYTES_PER_BYTECODE`] times its instruction's length. The runtime
//! publishes a resolution by storing the site's `kind`, `access` or `class` last. While that is zero the interpreter calls
//! [`ResolveSite`](crate::RuntimeCall::ResolveSite) and goes on with the site that it answers, which may be a scratch copy.
//! Counters are updated without atomics and may lose counts.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub const BYTES_PER_BYTECODE: usize = 8;

/// Conditional branches. A switch has a `u32` count for each target, the default included, at the site of the byte
/// where that target's offset starts.
#[repr(C)]
pub struct BranchSite {
    pub taken: AtomicU32,
    pub not_taken: AtomicU32,
}

/// `getfield`, `putfield`, `getstatic` and `putstatic`.
#[repr(C)]
pub struct FieldSite {
    /// One more than the field's `BasicType`, with [`Self::VOLATILE`] or not; or else [`Self::IN_RUNTIME`].
    pub access: AtomicU8,
    /// Whether a flat field was read as null.
    pub null_seen: AtomicU8,
    /// From the start of the object, or of the mirror.
    pub offset: AtomicU32,
    /// For a static field, the root slot of its class's mirror. For another, its offset in a short instance.
    pub mirror_or_short_offset: AtomicU32,
    /// The runtime's own description of the field.
    pub field: AtomicU32,
}

impl FieldSite {
    pub const VOLATILE: u8 = 0x10;
    /// The access is to a flat field, or stores to a null-restricted one.
    pub const IN_RUNTIME: u8 = Self::VOLATILE - 1;
}

/// `aaload` and `aastore`: the layouts of the arrays seen, if there can be values.
#[repr(C)]
pub struct ElementSite {
    /// Up to two classes of special arrays. Classes are aligned, so the low byte of each word is free for flags. The
    /// interpreter sets that of the first when it meets an array of plain references. The runtime keeps
    /// [`Self::OTHERS_SEEN`], [`Self::NULL_SEEN`] and [`Self::STRAYS`] in that of the second.
    pub classes: [AtomicU32; 2],
}

impl ElementSite {
    pub const FLAGS: u32 = layout::CLASS_ALIGNMENT as u32 - 1;
    pub const OTHERS_SEEN: u32 = 1;
    pub const NULL_SEEN: u32 = 2;
    /// A count of the flat arrays that have got here though their callers know of a better copy of the method.
    pub const STRAYS: u32 = 3 * Self::ONE_STRAY;
    pub const ONE_STRAY: u32 = 4;
}

/// The classes seen at a site. The first two are counted apart; counts stop at `u16::MAX`.
#[repr(C)]
pub struct TypeProfile {
    pub classes: [AtomicU32; 2],
    pub counts: [AtomicU16; 2],
    pub others: AtomicU16,
    pub null_seen: AtomicU8,
    /// See [`CallSite::context`].
    pub context: AtomicU8,
}

/// How an `invoke*` finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum CallKind {
    /// Calls `method`.
    Static = 1,
    /// Checks the receiver for null and calls `method`.
    Direct,
    /// Dispatches on `method.vtable_index`.
    Virtual,
    /// Dispatches on `method.selector`.
    Interface,
    /// Pushes the appendix, if there is one, and calls the static `method`. For `invokedynamic`.
    Dynamic,
    /// The same after checking the receiver for null. For `MethodHandle.invoke*` and `VarHandle`'s access modes.
    Handle,
}

impl CallKind {
    pub const ALL: [Self; 6] =
        [Self::Static, Self::Direct, Self::Virtual, Self::Interface, Self::Dynamic, Self::Handle];
}

/// Every `invoke*`. Any opcode may have any kind that suits its arguments.
#[repr(C)]
pub struct CallSite {
    /// A [`CallKind`].
    pub kind: AtomicU8,
    /// The `BasicType` of the result in the call's own descriptor.
    pub result: AtomicU8,
    /// The slots that the call pops, with the receiver and without the appendix.
    pub argument_slots: AtomicU16,
    pub method: AtomicU32,
    /// The receivers of a `Virtual` or `Interface` call.
    pub profile: TypeProfile,
}

impl CallSite {
    /// The root slot of a `Dynamic` or `Handle` call's appendix, or zero. Those calls have no profile, so it lies there.
    pub const APPENDIX_OFFSET: usize = std::mem::offset_of!(Self, profile.classes);

    /// The context whose copy of the callee is to run, or zero. Calls of every kind have it.
    pub fn context(&self) -> &AtomicU8 {
        &self.profile.context
    }

    pub fn appendix(&self) -> &AtomicU32 {
        &self.profile.classes[0]
    }
}

/// `new`, `newarray`, `anewarray` and `multianewarray`.
#[repr(C)]
pub struct NewSite {
    /// The class of the new object, so an array class for the last three.
    pub class: AtomicU32,
    /// Non-zero if `new` or `anewarray` must go through the runtime.
    pub needs_runtime: AtomicU8,
}

/// `checkcast` and `instanceof`. A null is profiled without resolving the class.
#[repr(C)]
pub struct TypeCheckSite {
    pub class: AtomicU32,
    pub profile: TypeProfile,
}

/// `ldc`, `ldc_w` and `ldc2_w`.
#[repr(C)]
pub struct ConstantSite {
    /// [`Self::PRIMITIVE`] or [`Self::REFERENCE`].
    pub kind: AtomicU8,
    /// The primitive's bits, or the address of the root slot that holds the reference, which may be null.
    pub bits: AtomicU64,
}

impl ConstantSite {
    pub const PRIMITIVE: u8 = 1;
    pub const REFERENCE: u8 = 2;
}

/// The room that any site fits in.
pub const LARGEST_SITE: usize = 3 * BYTES_PER_BYTECODE;

const _: () = {
    assert!(size_of::<ElementSite>() <= BYTES_PER_BYTECODE);
    assert!(size_of::<BranchSite>() <= LARGEST_SITE && size_of::<FieldSite>() <= LARGEST_SITE);
    assert!(size_of::<CallSite>() <= LARGEST_SITE && size_of::<TypeCheckSite>() <= LARGEST_SITE);
    assert!(size_of::<NewSite>() <= 2 * BYTES_PER_BYTECODE && size_of::<ConstantSite>() <= 2 * BYTES_PER_BYTECODE);
};
