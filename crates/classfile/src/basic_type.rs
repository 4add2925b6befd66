//! The types that descriptors and instructions tell apart: each primitive, any reference, and `void`.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum BasicType {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
    Void,
}

impl BasicType {
    /// Every type, indexed by its discriminant.
    pub const ALL: [Self; 10] = {
        use BasicType::*;
        [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference, Void]
    };

    /// The type of a descriptor that starts with `first`.
    #[inline]
    pub const fn from_descriptor_char(first: u8) -> Option<Self> {
        Some(match first {
            b'Z' => Self::Boolean,
            b'B' => Self::Byte,
            b'C' => Self::Char,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'F' => Self::Float,
            b'D' => Self::Double,
            b'L' | b'[' => Self::Reference,
            b'V' => Self::Void,
            _ => return None,
        })
    }

    pub const fn descriptor_char(self) -> u8 {
        b"ZBCSIJFDLV"[self as usize]
    }

    /// The element type that an operand of `newarray` stands for.
    pub const fn from_newarray_code(code: u8) -> Option<Self> {
        match code {
            4..=11 => Self::from_descriptor_char(b"ZCFDBSIJ"[code as usize - 4]),
            _ => None,
        }
    }

    pub const fn java_name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double", "object", "void"][self as usize]
    }

    /// How many local or operand stack slots a value takes.
    #[inline]
    pub const fn slots(self) -> usize {
        match self {
            Self::Void => 0,
            Self::Long | Self::Double => 2,
            _ => 1,
        }
    }

    /// The type that a value has on the operand stack, where small integers are `Int`.
    pub const fn stack_type(self) -> Self {
        match self {
            Self::Boolean | Self::Byte | Self::Char | Self::Short => Self::Int,
            other => other,
        }
    }

    pub const fn is_reference(self) -> bool {
        matches!(self, Self::Reference)
    }

    pub const fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }
}
