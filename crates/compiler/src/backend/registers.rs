//! The allocator's view of the register table: one dense number for each register, and sets of them.

use abi::{Fpr, Gpr, HOST, Location};
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::ir::Type;

pub const REGISTER_COUNT: usize = HOST.register_count();

/// See [`abi::Target::number_of`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u8);

impl Register {
    pub const fn gpr(register: Gpr) -> Register {
        Register::at(Location::Gpr(register)).expect("a register")
    }

    pub const fn fpr(register: Fpr) -> Register {
        Register::at(Location::Fpr(register)).expect("a register")
    }

    pub const fn at(location: Location) -> Option<Register> {
        if let Some(number) = HOST.number_of(location) { Some(Register(number)) } else { None }
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn location(self) -> Location {
        HOST.register_numbered(self.0)
    }
}

/// Iterates in ascending order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u64);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet(0);
    pub const ALLOCATABLE: RegisterSet = RegisterSet(Self::CLASSES[0].0 | Self::CLASSES[1].0);
    /// The allocatable registers, by [`class_of`].
    pub const CLASSES: [RegisterSet; 2] = [Self::of_gprs(HOST.allocatable_gprs), Self::of_fprs(HOST.allocatable_fprs)];

    pub const fn of_gprs(registers: &[Gpr]) -> RegisterSet {
        match registers {
            [] => Self::EMPTY,
            [first, rest @ ..] => RegisterSet(1 << Register::gpr(*first).0 | Self::of_gprs(rest).0),
        }
    }

    const fn of_fprs(registers: &[Fpr]) -> RegisterSet {
        match registers {
            [] => Self::EMPTY,
            [first, rest @ ..] => RegisterSet(1 << Register::fpr(*first).0 | Self::of_fprs(rest).0),
        }
    }

    /// The registers that can hold a value of this type.
    pub fn for_type(ty: Type) -> RegisterSet {
        Self::CLASSES[class_of(ty)]
    }

    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.0;
    }

    pub fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.0);
    }

    pub fn first(self) -> Option<Register> {
        (self.0 != 0).then(|| Register(self.0.trailing_zeros() as u8))
    }

    pub fn size(self) -> u32 {
        self.0.count_ones()
    }
}

/// 0 for values in general registers, and 1 for those in floating-point and vector registers.
pub fn class_of(ty: Type) -> usize {
    (ty.is_float() || ty == Type::Vector).into()
}

impl Iterator for RegisterSet {
    type Item = Register;

    fn next(&mut self) -> Option<Register> {
        self.first().inspect(|&first| self.remove(first))
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;

    fn bitor(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegisterSet {
    fn bitor_assign(&mut self, other: RegisterSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;

    fn bitand(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 & other.0)
    }
}

impl Sub for RegisterSet {
    type Output = RegisterSet;

    fn sub(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(self.0 & !other.0)
    }
}
