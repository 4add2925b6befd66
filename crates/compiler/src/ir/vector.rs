//! The operations on values of [`Type::Vector`](super::Type::Vector), which are as wide as the target's vector
//! registers.
//!
//! The type does not fix a lane width: each operation states its own. A vector holds no reference. No pass moves these
//! operations, so vectors are live only in a region that [`VectorOp::End`] closes.

use super::{Access, Alias, BinaryOp, Reduction, Storage};
use asm::Width;

/// A vector consists of *groups* of this many bytes. No operation moves a lane from one group to another.
pub const GROUP_BYTES: i32 = 16;

/// Arguments are written `(a, b)`, and are vectors unless stated. Each lane gets what the scalar operation would give.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::IntoStaticStr, strum::VariantNames)]
pub enum VectorOp {
    /// `(scalar)`, in every lane.
    Broadcast,
    /// `(integer)`, in the first lane. The others are zero.
    First,
    /// `(address, index)`, both `I64`: an element for each lane, from that one on. It may be narrower than a 32-bit
    /// lane.
    Load(Elements),
    /// `(address, index, a)`.
    Store(Elements),
    /// `(address, zero)`, both `I64`.
    LoadRow(Row),
    /// `(address, zero, a)`.
    StoreRow(Row),
    /// `(a, b)`: in each group, two 32-bit words of `a` and then two of `b`, by their positions.
    Shuffle([u8; 4]),
    /// `(a, b)`. `Min` and `Max` are signed.
    Integer(BinaryOp),
    /// `(a, b)`.
    Float(BinaryOp),
    /// `(a)`, by a count that is neither zero nor as much as a lane's bits.
    Shift(BinaryOp, u8),
    /// `(a)`, of `int`s.
    ToFloat,
    /// `(a)`.
    Sqrt,
    /// `(a)`: an integer.
    Reduce(Reduction),
    /// `()`: code without vectors follows. One that is still live waits on the stack.
    End,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Elements {
    pub storage: Storage,
    pub offset: i32,
}

/// Strided memory for one vector: its first group lies at `offset`, and each further one `distance` bytes after the
/// last.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Row {
    pub offset: i32,
    pub distance: i16,
}

impl Elements {
    pub fn width(self) -> Width {
        element_width(self.storage)
    }

    pub fn is_signed(self) -> bool {
        matches!(self.storage, Storage::I8 | Storage::I16)
    }
}

/// The width of a primitive in memory.
pub fn element_width(storage: Storage) -> Width {
    match storage {
        Storage::I8 | Storage::U8 => Width::W8,
        Storage::I16 | Storage::U16 => Width::W16,
        Storage::I32 | Storage::U32 | Storage::F32 => Width::W32,
        _ => Width::W64,
    }
}

impl VectorOp {
    /// Where the memory starts, if the first two arguments are an address.
    pub fn access(self) -> Option<Access> {
        match self {
            VectorOp::Load(elements) | VectorOp::Store(elements) => {
                let scale = elements.width().bytes() as u8;
                Some(Access { scale, ..Access::new(elements.storage, elements.offset, Alias::Any) })
            }
            VectorOp::LoadRow(row) | VectorOp::StoreRow(row) => Some(Access::new(Storage::I8, row.offset, Alias::Any)),
            _ => None,
        }
    }

    pub fn is_store(self) -> bool {
        matches!(self, VectorOp::Store(_) | VectorOp::StoreRow(_))
    }
}

/// The operation that combines two lanes.
pub fn combining(reduction: Reduction) -> BinaryOp {
    match reduction {
        Reduction::Add => BinaryOp::Add,
        Reduction::Or => BinaryOp::Or,
        Reduction::Xor => BinaryOp::Xor,
    }
}
