//! What compiled code hands the runtime along with its bytes: entries, stack maps, frame states and assumptions.
//!
//! A [`Location::Stack`] here is an offset from the stack pointer of the method's body, which is its frame pointer less
//! [`CodeMetadata::frame_size`]. A register is named only at a call through a runtime stub, which saves them all.

mod tables;

use serde::{Deserialize, Serialize};
pub use tables::{CodeMetadata, MetadataBuilder};
use vmdata::LowAddress;

use crate::{HOST, Location};

/// How a value lies in memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub enum Storage {
    I8,
    U8,
    I16,
    U16,
    I32,
    /// A low address, which widens to 64 bits.
    U32,
    I64,
    F32,
    F64,
    /// A reference in an object, narrow or not.
    Ref,
    /// A reference outside the heap, always 64 bits.
    Root,
}

impl Storage {
    /// `None` for [`Self::Ref`], whose size depends on the heap.
    pub fn bytes(self) -> Option<i32> {
        match self {
            Self::I8 | Self::U8 => Some(1),
            Self::I16 | Self::U16 => Some(2),
            Self::I32 | Self::U32 | Self::F32 => Some(4),
            Self::I64 | Self::F64 | Self::Root => Some(8),
            Self::Ref => None,
        }
    }
}

/// The speculation that failed. The innermost frame of the state names its site.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum DeoptReason {
    /// The instruction had not been resolved, or its class not initialized.
    Unresolved,
    /// The profile had never seen control get here.
    Unreached,
    /// A null, bounds, cast, array store or division check failed, so the instruction throws.
    Throws,
    /// An object had a class that the profile had not seen, or an array another class than declared.
    TypeProfile,
    /// An array had a layout that the profile had not seen.
    Layout,
    /// An element was not of the value class whose flat arrays the instruction has seen.
    ElementClass,
    /// A reference was not of the class of the scalarized value or vector that it is merged with.
    MergedClass,
    /// An object with guarded flat slots was not owned by the thread.
    Ownership,
    /// A check that was hoisted out of the loop that starts here failed.
    LoopGuard,
    /// A range check that also stood for those of later accesses failed.
    WidenedCheck,
    /// An intrinsic met a case that it leaves to the library's code.
    Intrinsic,
    /// An exception reached a frame that has a handler or a lock but no landing pad.
    Exception,
    /// An inline cache kept missing.
    InlineCache,
    /// No speculation has failed, but newer code has replaced this code.
    Replaced,
    /// No speculation has failed, but a debugger has a trap here. The code stays in use.
    Debugger,
}

/// How the interpreter goes on in a frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Resume {
    /// Executes the instruction, whose operands are on the stack.
    Execute,
    /// The instruction has popped its operands and is under way. It throws, or else a call's result is pushed and the
    /// next instruction follows. Every frame that has inlined another is in this state.
    Continue,
    /// As `Execute` at index 0, but a `synchronized` method has not taken its lock, and no handler applies.
    Entry,
    /// Looks for a handler of the exception that is alone on the stack.
    Throw,
}

/// Where deoptimization finds a value. It copies 64 bits, of which the user knows how many matter.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Source {
    /// See [`Source::at`].
    Slot(u32),
    /// A constant, sign-extended. Null is zero.
    Small(i32),
    /// For [`CodeMetadata::constant`].
    Large(u32),
    /// The reference in this root slot.
    Root(LowAddress),
    /// An index into the state's virtual objects.
    Object(u32),
    /// The 32 bits from this byte on of the vector that starts at this slot, or only the lowest of them.
    VectorPart { slot: u32, byte: u8, is_flag: bool },
}

/// The boxes that `valueOf` keeps for small numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize, Hash)]
pub struct BoxCache {
    /// The root slot of their array.
    pub array: LowAddress,
    /// The number in the first.
    pub least: i32,
}

impl Source {
    pub fn at(location: Location) -> Source {
        Source::Slot(HOST.slot_of(location))
    }
}

/// A run of elements in one of the tables of [`CodeMetadata`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn append<T>(table: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
        let start = table.len() as u32;
        table.extend(items);
        Span { start, end: table.len() as u32 }
    }

    fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct ScopeId(u32);

/// One interpreter frame of a frame state. Equal scopes are stored once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The frame that inlined this one.
    pub parent: Option<ScopeId>,
    pub method: LowAddress,
    pub bci: u16,
    pub stack_depth: u16,
    pub resume: Resume,
    /// The object that a `synchronized` method holds.
    pub locked: Option<Source>,
    /// For [`CodeMetadata::slots`].
    pub slots: Span,
}

/// An object that scalar replacement has removed, and that deoptimization must allocate.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct VirtualObject {
    pub class: LowAddress,
    pub array_length: Option<u32>,
    /// Present if the object is what `valueOf` gives for its only field.
    pub cache: Option<BoxCache>,
    /// For a value, its [word](vmdata::value_word). The object is built only if the word says that there is no heap
    /// copy.
    pub word: Option<Source>,
    /// How many times the thread has locked the object.
    pub lock_depth: Source,
    /// By offset. The others are zero.
    pub fields: Box<[(i32, Storage, Source)]>,
}

/// The frames and objects that replace a compiled frame.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct DeoptState {
    pub innermost: ScopeId,
    /// For [`CodeMetadata::objects`].
    pub objects: Span,
}

/// A call in compiled code that may collect, throw or deoptimize.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Safepoint {
    pub return_offset: u32,
    /// Where an exception from the call goes.
    pub landing_pad: Option<u32>,
    /// Missing at a leaf call, and at a throw that leaves the frame.
    pub state: Option<DeoptState>,
    /// Present at a call of `Deoptimize`.
    pub reason: Option<DeoptReason>,
    /// From [`MetadataBuilder::stack_map`].
    pub stack_map: StackMap,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StackMap {
    references: Span,
    words: Span,
}

/// A fact that the code relies on. The runtime invalidates the code before the fact stops being true.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Assumption {
    /// Every instance of `class` selects `target` for `method`.
    UniqueTarget { class: LowAddress, method: LowAddress, target: LowAddress },
    /// Every instance of `class` is of exactly the class `only`.
    UniqueClass { class: LowAddress, only: LowAddress },
    /// The `CallSite` in the first root slot has the target in the second.
    CallSiteTarget { site: LowAddress, target: LowAddress },
    /// New objects of this class are owned by the thread that makes them.
    AllocatedOwned { class: LowAddress },
    /// New arrays that are declared with this value class are flat.
    MakesFlatArrays { class: LowAddress },
    /// This class, the first to declare wide fields or else `Object`, has no short instance. Nor has any subclass.
    NoShortInstances { class: LowAddress },
    /// A constant array is flat. When any array ceases to be, only the frames are deoptimized.
    KnowsConstantLayout,
    /// No fact, but a note: generic code reads flat values of this class, so their heap copies count against flattening.
    ReadsFlat { class: LowAddress },
    /// Another note: some access has a way for flat arrays of this class beside one for other arrays.
    MergesLayout { arrays: LowAddress },
    /// None of the thread's objects has its ownership revoked while a frame waits in the runtime. If one does, only
    /// that frame is deoptimized.
    KeepsOwnership {
        /// Whether the object is a constant, which no stack map lists.
        of_constant: bool,
    },
}

impl Assumption {
    fn visit_addresses(&mut self, visit: &mut impl FnMut(&mut LowAddress)) {
        match self {
            Self::UniqueTarget { class, method, target } => [class, method, target].into_iter().for_each(visit),
            Self::UniqueClass { class: first, only: second } | Self::CallSiteTarget { site: first, target: second } => {
                [first, second].into_iter().for_each(visit)
            }
            Self::AllocatedOwned { class }
            | Self::MakesFlatArrays { class }
            | Self::NoShortInstances { class }
            | Self::ReadsFlat { class }
            | Self::MergesLayout { arrays: class } => visit(class),
            Self::KnowsConstantLayout | Self::KeepsOwnership { .. } => {}
        }
    }
}

/// Offsets into the code. An OSR entry is at zero.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Entries {
    /// By `EntryKind`.
    pub verified: [u32; 3],
    /// Falls through to the receiver-only one. Only a method that dispatch reaches has it.
    pub checked: Option<u32>,
}
