//! The unary and binary operations on numbers, and their exact meanings. Arguments are written `(a, b)`.

/// `(a, b)`, both of the node's type unless stated. Integers wrap, and floats follow Java.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::VariantArray)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// An integer `b` is never zero. `MIN / -1` is `MIN`.
    Div,
    /// Integers only. `b` is never zero. `MIN % -1` is 0.
    Rem,
    /// Integers only, unsigned. `b` is never zero.
    UDiv,
    URem,
    /// `I64` only: the upper half of the signed 128-bit product.
    MulHigh,
    /// `I64` only: the upper half of the unsigned 128-bit product.
    UMulHigh,
    And,
    Or,
    Xor,
    /// In shifts and rotations `b` is an `I32`, taken modulo the width of `a`.
    Shl,
    Shr,
    UShr,
    RotateLeft,
    /// As `Long.compress`: the bits of `a` that the mask `b` selects, packed at the low end.
    Compress,
    /// As `Long.expand`, its inverse.
    Expand,
    /// Floats only, as `Math.min`: NaN wins, and -0.0 is below 0.0.
    Min,
    /// Floats only, as `Math.max`.
    Max,
}

impl BinaryOp {
    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::UShr | BinaryOp::RotateLeft)
    }

    pub fn is_division(self) -> bool {
        matches!(self, BinaryOp::Div | BinaryOp::Rem | BinaryOp::UDiv | BinaryOp::URem)
    }

    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHigh | UMulHigh | And | Or | Xor)
    }
}

/// `(a)`, of the node's type unless stated.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::VariantArray)]
pub enum UnaryOp {
    /// Integers and floats.
    Neg,
    /// This and the next four are for floats only.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    /// Rounds to the nearest integer, ties to even.
    Rint,
    /// The counts take an `I32` or `I64` and give an `I32`. Zero has as many leading and trailing zeros as bits.
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ByteSwap,
    /// Sign-extends the low byte of an `I32`.
    ExtendI8,
    /// Sign-extends the low two bytes of an `I32`.
    ExtendI16,
    /// From one of `I32`, `I64`, `F32` and `F64` to another, as Java's casts: `i2l`, `l2i`, `d2i`, `i2f`, `f2d`...
    Convert,
    /// From the half float in the low bits of an `I32` to `F32`. A NaN becomes quiet.
    FromHalf,
    /// From `F32` to the bits of the nearest half float, sign-extended.
    ToHalf,
    /// `I32` to `I64`, unsigned, or the marker of a flat value to its `Word`.
    ZeroExtend,
    /// The same bits as another type: between `I32` and `F32`, `I64` and `F64`, or `Ref` and `Word`.
    Bitcast,
}
