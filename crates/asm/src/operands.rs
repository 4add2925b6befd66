//! Operands that mean the same on every CPU.

use abi::Gpr;
use vmdata::LowAddress;

/// The size of an integer operation or memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    W8,
    W16,
    W32,
    W64,
}

impl Width {
    pub const fn bytes(self) -> u32 {
        1 << self.log2_bytes()
    }

    pub const fn log2_bytes(self) -> u8 {
        self as u8
    }

    pub const fn of_bytes(bytes: u32) -> Width {
        match bytes {
            1 => Width::W8,
            2 => Width::W16,
            4 => Width::W32,
            8 => Width::W64,
            _ => panic!("no integer has this size"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The integer width with the same number of bits.
    pub const fn width(self) -> Width {
        match self {
            Precision::Single => Width::W32,
            Precision::Double => Width::W64,
        }
    }
}

/// A relation between two integers. `Below` and `Above` are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
    Below,
    AboveOrEqual,
    Above,
    BelowOrEqual,
}

impl Condition {
    pub const fn negated(self) -> Condition {
        use Condition::*;
        match self {
            Equal => NotEqual,
            NotEqual => Equal,
            Less => GreaterOrEqual,
            GreaterOrEqual => Less,
            Greater => LessOrEqual,
            LessOrEqual => Greater,
            Below => AboveOrEqual,
            AboveOrEqual => Below,
            Above => BelowOrEqual,
            BelowOrEqual => Above,
        }
    }
}

/// The memory at `base + (index << shift) + displacement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Option<Gpr>,
    pub index: Option<Gpr>,
    /// At most 3.
    pub shift: u8,
    pub displacement: i32,
}

impl Address {
    pub const fn at(base: Gpr, displacement: i32) -> Address {
        Address { base: Some(base), index: None, shift: 0, displacement }
    }

    /// A field of the structure that `base` points to, with its offset as `offset_of!` gives it.
    pub const fn field(base: Gpr, offset: usize) -> Address {
        Address::at(base, offset as i32)
    }

    pub const fn indexed(base: Gpr, index: Gpr, shift: u8, displacement: i32) -> Address {
        Address { base: Some(base), index: Some(index), shift, displacement }
    }

    /// An address below 2 GiB.
    pub const fn absolute(address: u32) -> Address {
        assert!(address <= i32::MAX as u32);
        Address { base: None, index: None, shift: 0, displacement: address as i32 }
    }

    /// An element of a table that lies below 2 GiB.
    pub const fn table(address: u32, index: Gpr, shift: u8) -> Address {
        Address { index: Some(index), shift, ..Address::absolute(address) }
    }

    pub const fn plus(self, bytes: i32) -> Address {
        Address { displacement: self.displacement + bytes, ..self }
    }

    pub fn uses(self, register: Gpr) -> bool {
        self.base == Some(register) || self.index == Some(register)
    }
}

/// An integer input of a macro instruction. Registers, addresses and `i32`s convert into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Gpr),
    /// Sign-extended to the width of the operation.
    Immediate(i32),
    Memory(Address),
}

impl Operand {
    pub fn uses(self, register: Gpr) -> bool {
        match self {
            Operand::Register(own) => own == register,
            Operand::Immediate(_) => false,
            Operand::Memory(address) => address.uses(register),
        }
    }
}

impl From<Gpr> for Operand {
    fn from(register: Gpr) -> Operand {
        Operand::Register(register)
    }
}

impl From<i32> for Operand {
    fn from(value: i32) -> Operand {
        Operand::Immediate(value)
    }
}

impl From<LowAddress> for Operand {
    fn from(address: LowAddress) -> Operand {
        Operand::Immediate(address.0 as i32)
    }
}

impl From<Address> for Operand {
    fn from(address: Address) -> Operand {
        Operand::Memory(address)
    }
}
