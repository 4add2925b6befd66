//! The operations and their exact meanings. Arguments are written `(a, b)`.
//!
//! The upper half of a register that holds an `I32` or `F32` has no meaning to any operation. `boolean`, `byte`,
//! `char` and `short` values are `I32`s that are already extended.

use super::Lanes;
use super::{Access, Alias, AtomicOp, BinaryOp, CallId, Cond, Fence, LayoutId, SwitchId, UnaryOp, VectorOp};
use abi::code_metadata::DeoptReason;
use classfile::BasicType;
use layout::flat::FlatElements;
use vmdata::{LowAddress, RuntimeCall};

/// The elements of a new array, which determine its size.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Elements {
    Of(BasicType),
    /// The class is a constant.
    Flat(FlatElements),
}

/// What a node does. Those marked *safepoint* record a stack map and the node's frame state, and those marked *call*
/// also clobber every register that the callee may.
///
/// If a safepoint throws and has no [`Op::Catch`], the runtime unwinds or deoptimizes the frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::IntoStaticStr, strum::VariantNames)]
pub enum Op {
    /// The bits of a constant. An `I32` is sign-extended, an `F32` zero-extended, and a `Ref` is null.
    Const(i64),
    /// A constant `Ref` that is not null: the contents of this root slot, to be loaded anew after a safepoint.
    Object(LowAddress),
    /// A block parameter.
    Param,

    Unary(UnaryOp),
    Binary(BinaryOp),
    /// `(a, b, c)`: `a * b + c` with one rounding.
    Fma,
    /// `(a, b)`: the `I32` 1 if the condition holds, else 0.
    Compare(Cond),
    /// `(a, b, x, y)`: `x` if the condition holds between `a` and `b`, else `y`. Neither pair is of floats.
    Select(Cond),
    Vector(VectorOp, Lanes),

    /// `(base, index)`. `Ref` storage decodes a narrow reference.
    Load(Access),
    /// `(base, index, value)`. `Ref` storage encodes the reference and marks the slot's card unless the value is the
    /// constant null. `Root` storage has no barrier.
    Store(Access),
    /// As a store of `Ref` storage with no card mark, for an object allocated since the last safepoint by
    /// [`Op::Allocate`], which is young.
    InitRef(Access),
    /// On `I32`, `I64` or `Ref` storage, the last with a card mark.
    Atomic(AtomicOp, Access),
    Fence(Fence),
    /// `(object)`: the address of the class of an object that is not null, as an `I64`.
    LoadClass,
    /// The address of the current `ThreadHead`, only as the base of an access: a call may return on another thread.
    Thread,
    /// `(object)`: its address as an `I64`, for a leaf call that follows before any safepoint.
    RawAddress,
    /// `(value)`: emits nothing, but the value is live up to here, in any location.
    KeepAlive,

    /// `(class, super)`, both `I64`: the `I32` 1 if `class` is `super` or a subtype of it, else 0. No safepoint. When
    /// `super` is constant it is not in the display, and its `selector` is given; else that is zero.
    IsSubtype {
        selector: u32,
    },
    /// `(class, method)`, both `I64`: the address of the method that `class` selects for the interface method, from its
    /// selector table. No safepoint. When `method` is constant its `selector` is given, else that is zero.
    LookupSelector {
        selector: u32,
    },

    /// A zeroed instance of `size` bytes of an initialized class, with its header. *Safepoint* on the slow path.
    Allocate {
        class: LowAddress,
        size: u32,
        is_value: bool,
    },
    /// `(class, length)`: a zeroed array with its header and length, of an `I64` array class that has these
    /// elements. The slow path, a *safepoint*, takes every negative or large length.
    AllocateArray(Elements),
    /// `(object)`, not null. *Safepoint* on the slow path.
    Lock,
    /// `(object)`, not null. *Safepoint* on the slow path.
    Unlock,
    /// Compares the stack pointer with the thread's limit. *Safepoint* on the slow path. The one whose state resumes at
    /// [`super::Resume::Entry`] is the prologue's `CheckStack`, which the back end does not add by itself.
    Poll,

    /// `(a, b)`: goes on if the condition holds, else deoptimizes to the node's state and does not come back.
    Guard(Cond, DeoptReason),

    /// `(method, arguments...)`: a Java call through an entry word of the `I64` `method`. *Safepoint* and *call*.
    /// The node is the first result, and [`super::CallInfo`] says the rest.
    Call(CallId),
    /// `(call)`: part `n` of a [`super::CallResult::Fields`] result, whose word is part 0. These directly follow their
    /// call. Unless the call's word is odd they hold garbage, which is dead before the next safepoint.
    Result(u16),
    /// `(arguments...)`, at most three and no floats: a call through the runtime's stub, which preserves registers.
    /// The node is its answer, if not `Void`. *Safepoint*; it has no state if it is a leaf or throws out of the frame.
    CallRuntime(RuntimeCall),
    /// `(arguments...)`, at most six integers and four floats: a call of the C function at this address, which runs no
    /// Java code and never blocks. *Call*, but no safepoint. A `pure` one depends only on its arguments.
    CallLeaf {
        /// Of the word that has the function.
        address: LowAddress,
        pure: bool,
    },
    /// The exception, a `Ref`. First in the second successor of an [`Op::Catch`], which is the landing pad: no
    /// register is preserved on the way there.
    CaughtException,

    /// `(arguments...)`: goes to the only successor, whose parameters take the arguments.
    Jump,
    /// `(a, b)`: goes to the first successor if the condition holds, else to the second.
    Branch(Cond),
    /// `(key)`, an `I32`: goes where [`super::Graph::switches`] says, or else to the first successor.
    Switch(SwitchId),
    /// Directly follows an [`Op::Call`] and its results. Goes to the first successor when the call returns, and to the
    /// second when it throws. The call's results are not defined in the second.
    Catch,
    /// `()`, `(value)`, or the parts of a value when the method returns fields, with the word already tagged.
    Return,
    /// Deoptimizes to the node's state.
    Deoptimize(DeoptReason),
    /// Follows a runtime call that always throws.
    Unreachable,

    /// Known only to the front end and the passes.
    High(HighOp),
}

/// Operations that never reach the back end.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::IntoStaticStr, strum::VariantNames)]
pub enum HighOp {
    /// Holds a frame state for the passes that add a guard or an allocation at this point.
    Checkpoint,
    /// `(a, b)`: -1, 0 or 1, or `unordered` if either is NaN.
    Compare3 { unordered: i8 },
    /// `(class)`: 1 if it is this class or a subtype, else 0.
    IsSubclass(LowAddress),
    /// `(class)`: its `java.lang.Class`.
    Mirror,
    /// `(object)`: not zero if it is a flat or null-restricted array.
    IsSpecialArray,
    /// `(a, b)`: Java's `==` on references that may be values, as 1 or 0.
    SameValue,
    /// `(object)`: the same reference, known from here on to be null or of this value class.
    Cast(LowAddress),
    /// `(object)`: the same reference, a value whose constructor has finished.
    Seal(LowAddress),
    /// `(word, fields...)`: a `Ref` to the value of this class with these fields, or null if the word is.
    MakeValue(LowAddress),
    /// `(value)`: the extra word of a value.
    ValueWord,
    /// `(value)`: field `index` of a value of this class, or zero if it is null.
    ValueField { class: LowAddress, index: u16 },
    /// Stands in frame states for an object whose allocation was removed. Lies in no block.
    Removed,
    /// `(removed, lock depth, fields...)`: what a removed object holds at one frame state. Lies in no block.
    Snapshot(LayoutId),
    /// `(word, fields...)`: a value in frame states. Lies in no block.
    VirtualValue(LayoutId),
    /// `(vector)`: stands in frame states for the `I32` that starts at this byte, or for its lowest bit. Lies in no block.
    VectorPart { byte: u8, is_flag: bool },
    /// `(payload)`: the object of this class for a number, as `valueOf` gives it, or for a
    /// vector. Its state serves an allocation in its place.
    Box(LowAddress),
    /// `(object)`, of this class of the Vector API and not null: its vector.
    Unbox(LowAddress),
}

impl Op {
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_))
    }

    /// Whether the node describes an object or a number to frame states, and has no location.
    pub fn is_virtual(self) -> bool {
        matches!(
            self,
            Op::High(HighOp::Removed | HighOp::Snapshot(_) | HighOp::VirtualValue(_) | HighOp::VectorPart { .. })
        )
    }

    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(self, Jump | Branch(_) | Switch(_) | Catch | Return | Deoptimize(_) | Unreachable)
    }

    /// Whether the result depends only on the arguments, and computing it has no effect.
    pub fn is_pure(self) -> bool {
        use Op::*;
        match self {
            Unary(_) | Binary(_) | Fma | Compare(_) | Select(_) | LoadClass | Thread => true,
            IsSubtype { .. } | LookupSelector { .. } => true,
            Load(access) => matches!(access.alias, Alias::Immutable | Alias::Length),
            Vector(op, _) => op.access().is_none_or(|access| access.alias == Alias::Immutable),
            CallLeaf { pure, .. } => pure,
            High(high) => !matches!(high, HighOp::Checkpoint | HighOp::Seal(_) | HighOp::Box(_)),
            _ => false,
        }
    }

    /// Whether the node may go when nothing uses its result.
    pub fn is_removable(self) -> bool {
        match self {
            Op::Load(access) => access.alias != Alias::Any,
            Op::Vector(op, _) => !op.is_store(),
            Op::Param
            | Op::Result(_)
            | Op::RawAddress
            | Op::Allocate { .. }
            | Op::High(HighOp::Seal(_) | HighOp::Box(_)) => true,
            _ => self.is_pure(),
        }
    }

    /// Whether vector registers survive the node, and any safepoint in it. Of the calls into the runtime, only polls and
    /// deoptimizations save them whole.
    pub fn keeps_vectors(self) -> bool {
        use Op::*;
        self == Poll
            || !(self.is_safepoint() || matches!(self, CallLeaf { .. } | IsSubtype { .. } | LookupSelector { .. }))
    }

    /// Whether the collector may run while the node does, and the code then goes on.
    pub fn is_safepoint(self) -> bool {
        use Op::*;
        matches!(self, Allocate { .. } | AllocateArray(_) | Lock | Unlock | Poll | Call(_) | CallRuntime(_))
    }
}
