//! Instructions with their encodings folded away: no `wide`, `_w` or `_n` forms, and absolute branch targets.

use crate::BasicType;

/// One instruction. A bare `u16` is a pool index, and a bare `u32` a target bci.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    NullConstant,
    IntConstant(i32),
    LongConstant(i64),
    FloatConstant(f32),
    DoubleConstant(f64),
    /// `ldc` and `ldc_w`, or `ldc2_w` for a constant of two slots.
    LoadConstant {
        index: u16,
        two_slots: bool,
    },
    Load {
        kind: BasicType,
        local: u16,
    },
    /// A `Reference` store may also store a return address.
    Store {
        kind: BasicType,
        local: u16,
    },
    Increment {
        local: u16,
        delta: i16,
    },
    /// `Byte` stands for arrays of `boolean` too.
    ArrayLoad(BasicType),
    ArrayStore(BasicType),
    Stack(StackOp),
    /// The count of a shift is an `Int` whatever the type.
    Arithmetic(Arithmetic, BasicType),
    Negate(BasicType),
    /// `to` is `Byte`, `Char` or `Short` for the narrowing of an `Int`.
    Convert {
        from: BasicType,
        to: BasicType,
    },
    /// Pushes -1, 0 or 1; `unordered` if an operand is NaN.
    Compare {
        kind: BasicType,
        unordered: i8,
    },
    /// Compares an `Int` with zero, or a `Reference` with null.
    IfZero {
        kind: BasicType,
        condition: Condition,
        target: u32,
    },
    /// Compares two of `Int` or two of `Reference`.
    IfCompare {
        kind: BasicType,
        condition: Condition,
        target: u32,
    },
    Goto(u32),
    Jsr(u32),
    Ret {
        local: u16,
    },
    Switch(Switch<'a>),
    Return(BasicType),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    NewPrimitiveArray(BasicType),
    /// Names the component class.
    NewReferenceArray(u16),
    /// Names the array class.
    NewMultiArray {
        class: u16,
        dimensions: u8,
    },
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl<'a> Instruction<'a> {
    /// Whether the next instruction can run directly after this one. After a `jsr` it cannot.
    #[inline]
    pub fn falls_through(&self) -> bool {
        !matches!(
            self,
            Self::Goto(_) | Self::Jsr(_) | Self::Ret { .. } | Self::Switch(_) | Self::Return(_) | Self::Throw
        )
    }

    #[inline]
    pub fn ends_block(&self) -> bool {
        !self.falls_through() || matches!(self, Self::IfZero { .. } | Self::IfCompare { .. })
    }

    /// The explicit branch targets, possibly with repeats. A switch's default comes first.
    pub fn targets(&self) -> impl Iterator<Item = u32> + use<'a> {
        let (first, switch) = match *self {
            Self::IfZero { target, .. } | Self::IfCompare { target, .. } | Self::Goto(target) | Self::Jsr(target) => {
                (Some(target), None)
            }
            Self::Switch(switch) => (Some(switch.default_target()), Some(switch)),
            _ => (None, None),
        };
        first.into_iter().chain(switch.into_iter().flat_map(Switch::cases).map(|(_, target)| target))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl Arithmetic {
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

impl InvokeKind {
    pub const fn has_receiver(self) -> bool {
        !matches!(self, Self::Static | Self::Dynamic)
    }
}

/// An instruction that rearranges operand stack slots, whatever they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl StackOp {
    /// How many slots it pops, and which of those it then pushes. The deepest popped slot is number 0.
    pub const fn effect(self) -> (usize, &'static [usize]) {
        match self {
            Self::Pop => (1, &[]),
            Self::Pop2 => (2, &[]),
            Self::Dup => (1, &[0, 0]),
            Self::DupX1 => (2, &[1, 0, 1]),
            Self::DupX2 => (3, &[2, 0, 1, 2]),
            Self::Dup2 => (2, &[0, 1, 0, 1]),
            Self::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            Self::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            Self::Swap => (2, &[1, 0]),
        }
    }
}

/// A `tableswitch` or `lookupswitch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pub(super) bci: u32,
    pub(super) is_table: bool,
    /// The operands after the padding, starting with the default offset.
    pub(super) words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    /// Whether this is a `tableswitch`, whose keys are consecutive.
    pub fn is_table(self) -> bool {
        self.is_table
    }

    pub fn default_target(self) -> u32 {
        self.bci.wrapping_add_signed(self.word(0))
    }

    /// Each key with its target. Keys ascend in verified code.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + use<'a> {
        let count = if self.is_table { self.words.len() - 3 } else { self.words.len() / 2 - 1 };
        (0..count).map(move |case| {
            let (key, offset) = if self.is_table {
                (self.word(1) + case as i32, self.word(3 + case))
            } else {
                (self.word(2 + 2 * case), self.word(3 + 2 * case))
            };
            (key, self.bci.wrapping_add_signed(offset))
        })
    }

    fn word(self, index: usize) -> i32 {
        i32::from_be_bytes(self.words[index])
    }
}
