//! The operations on values of [`Type::Vector`], each of which states the [`Lanes`] that it works on.
//!
//! A vector fills a register or its low part. What lies above its lanes has no meaning, and no operation lets it
//! show. A vector holds no reference. A *mask* is a vector whose lanes are all ones or all zeros.
//!
//! No CPU has every operation for every size. [`crate::lanewise`] builds the missing ones from the others.

use asm::Width;
use classfile::BasicType;

use super::{Access, Alias, BinaryOp, Cond, Storage, Type, UnaryOp};

/// A vector consists of *groups* of this many bytes. Few operations move a lane from one group to another.
pub const GROUP_BYTES: i32 = 16;

/// The type of one lane. Integers are ordered by width, and are signed unless an operation says otherwise.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, strum::VariantArray)]
pub enum Lane {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lane {
    pub const INTEGERS: [Lane; 4] = [Lane::I8, Lane::I16, Lane::I32, Lane::I64];

    pub fn of_type(ty: Type) -> Option<Lane> {
        [Lane::I32, Lane::I64, Lane::F32, Lane::F64].into_iter().find(|lane| lane.ty() == ty)
    }

    pub fn of_storage(storage: Storage) -> Option<Lane> {
        match storage {
            Storage::I8 | Storage::U8 => Some(Lane::I8),
            Storage::I16 | Storage::U16 => Some(Lane::I16),
            Storage::U32 => Some(Lane::I32),
            _ => Lane::of_type(Type::of(storage)),
        }
    }

    pub fn basic_type(self) -> BasicType {
        use BasicType::*;
        [Byte, Short, Int, Long, Float, Double][self as usize]
    }

    /// The type of a scalar that holds one.
    pub fn ty(self) -> Type {
        Type::of_basic(self.basic_type())
    }

    pub fn width(self) -> Width {
        Width::of_bytes(self.bytes())
    }

    pub fn bytes(self) -> u32 {
        [1, 2, 4, 8, 4, 8][self as usize]
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }

    pub fn is_float(self) -> bool {
        self >= Lane::F32
    }

    pub fn integer(bytes: u32) -> Lane {
        Lane::INTEGERS[bytes.ilog2() as usize]
    }

    pub fn as_integer(self) -> Lane {
        Lane::integer(self.bytes())
    }

    pub fn sign_bit(self) -> i64 {
        i64::MIN >> (64 - self.bits())
    }
}

/// The shape of a vector or a mask. The count is a power of two.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Lanes {
    pub lane: Lane,
    pub count: u8,
}

impl Lanes {
    pub fn bytes(self) -> u32 {
        self.lane.bytes() * u32::from(self.count)
    }

    /// As many lanes of another type.
    pub fn of(self, lane: Lane) -> Lanes {
        Lanes { lane, ..self }
    }

    /// The same bytes as lanes of another type, of which there is at least one.
    pub fn seen_as(self, lane: Lane) -> Lanes {
        Lanes { lane, count: self.bytes().div_ceil(lane.bytes()) as u8 }
    }

    pub fn as_integers(self) -> Lanes {
        self.of(self.lane.as_integer())
    }
}

/// Arguments are written `(a, b)`, and are vectors of the node's lanes unless stated. Each lane gets what the scalar
/// operation would give in its width.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::IntoStaticStr, strum::VariantNames)]
pub enum VectorOp {
    /// `(scalar)`, in every lane.
    Broadcast,
    /// `(scalar)`, an `I64`, in the first lane. The others are zero.
    First,
    /// `(a)`: the scalar in its first lane, which has at least 32 bits.
    Extract,
    /// `(base, index)`: at least four bytes.
    Load(Access),
    /// `(base, index, a)`.
    Store(Access),
    /// `(base, index, mask)`. The other lanes are zero, and their memory need not exist.
    LoadMasked(Access),
    /// `(base, index, a, mask)`.
    StoreMasked(Access),
    /// `(base, index)`: a whole register.
    LoadRow(Row),
    /// `(base, index, a)`.
    StoreRow(Row),
    /// `(a, b)`: in each group, two 32-bit words of `a` and then two of `b`, by their positions.
    Shuffle([u8; 4]),
    /// `(a)`: its bytes from this one on. That is the first of the second group, or else only the first group counts.
    Slide(u8),
    /// `(a, b)`, each half as large as the result, which is one or two groups.
    Join,
    /// `(a, indexes)`: bytes picked within each group, or `I32`s picked from all. Each index is in range.
    Permute,
    /// `(a, b)`. The counts of a shift are less than a lane's bits, and not negative.
    Binary(BinaryOp),
    /// `(a, b)`: `Add` or `Sub`, which stops at the ends of the lane's range.
    Saturating { op: BinaryOp, is_signed: bool },
    /// `(a, b)`: in each `I64`, the unsigned product of the low halves.
    MultiplyHalves,
    /// `(a)`, by a count that is neither zero nor as much as a lane's bits.
    Shift(BinaryOp, u8),
    /// `(a)`. `Abs` is for integers too.
    Unary(UnaryOp),
    /// `(a, b, c)`.
    Fma,
    /// `(a, b)`: a mask.
    Compare(Cond),
    /// `(mask, a, b)`: `a` where the mask is set, and else `b`.
    Blend,
    /// `(mask)`: an `I32` with a bit for each lane. Higher bits have no meaning.
    Signs,
    /// `(a)`, of narrower integers.
    Extend { from: Lane, is_signed: bool },
    /// `(a)`, of integers twice as wide: their low halves.
    Narrow,
    /// `(a)`, of these lanes, as Java's cast to or from a floating-point type.
    Convert(Lane),
    /// `(a)`, of these floats: as `Convert` to `I32`, but gives the least integer for NaN and on overflow.
    Truncate(Lane),
    /// `(a)`, of `I16`s that are half floats: `F32`s.
    FromHalves,
    /// `(a)`, of `F32`s: half floats.
    ToHalves,
}

/// Strided memory for one vector: its first group lies at `offset`, and each further one `distance` bytes after the
/// last.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Row {
    pub offset: i32,
    pub distance: i16,
}

impl VectorOp {
    /// Where the memory starts, if the first two arguments are an address.
    pub fn access(self) -> Option<Access> {
        use VectorOp::*;
        match self {
            Load(access) | Store(access) | LoadMasked(access) | StoreMasked(access) => Some(access),
            LoadRow(row) | StoreRow(row) => Some(Access::new(Storage::I8, row.offset, Alias::Any)),
            _ => None,
        }
    }

    pub fn is_store(self) -> bool {
        matches!(self, VectorOp::Store(_) | VectorOp::StoreMasked(_) | VectorOp::StoreRow(_))
    }

    pub fn result(self, lanes: Lanes) -> Type {
        match self {
            VectorOp::Extract => lanes.lane.ty(),
            VectorOp::Signs => Type::I32,
            _ if self.is_store() => Type::Void,
            _ => Type::Vector,
        }
    }

    /// How many of the arguments are vectors. They come last.
    pub fn vector_arguments(self) -> usize {
        use VectorOp::*;
        match self {
            Broadcast | First | Load(_) | LoadRow(_) => 0,
            StoreMasked(_)
            | Shuffle(_)
            | Join
            | Permute
            | Binary(_)
            | Saturating { .. }
            | MultiplyHalves
            | Compare(_) => 2,
            Fma | Blend => 3,
            _ => 1,
        }
    }

    /// The lanes of the widest vector that the operation takes or gives.
    pub fn widest(self, lanes: Lanes) -> Lanes {
        let from = match self {
            VectorOp::Narrow => Lane::integer(2 * lanes.lane.bytes()),
            VectorOp::Convert(from) | VectorOp::Truncate(from) => from,
            VectorOp::ToHalves => Lane::F32,
            _ => lanes.lane,
        };
        if from.bytes() > lanes.lane.bytes() { lanes.of(from) } else { lanes }
    }
}
