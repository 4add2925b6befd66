//! Jumps, calls, addresses of code, barriers and padding.
//!
//! A conditional branch reaches 1 MiB, and any other 128 MiB. One to a low address beyond that goes through a veneer.

use abi::Gpr;

use super::{Assembler, INSTRUCTION_BYTES, or_zr, sf};
use crate::buffer::Fixup;
use crate::relocation::Relocation;
use crate::{Condition, Label, Width};

/// A condition on the flags, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cc {
    Eq,
    Ne,
    Hs,
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
}

impl Cc {
    pub const fn negated(self) -> Cc {
        use Cc::*;
        [Ne, Eq, Lo, Hs, Pl, Mi, Vc, Vs, Ls, Hi, Lt, Ge, Le, Gt][self as usize]
    }
}

impl From<Condition> for Cc {
    fn from(condition: Condition) -> Cc {
        match condition {
            Condition::Equal => Cc::Eq,
            Condition::NotEqual => Cc::Ne,
            Condition::Less => Cc::Lt,
            Condition::GreaterOrEqual => Cc::Ge,
            Condition::Greater => Cc::Gt,
            Condition::LessOrEqual => Cc::Le,
            Condition::Below => Cc::Lo,
            Condition::AboveOrEqual => Cc::Hs,
            Condition::Above => Cc::Hi,
            Condition::BelowOrEqual => Cc::Ls,
        }
    }
}

/// What a `dmb` orders, among all the processors of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// Earlier loads before all later accesses.
    Loads = 0x9,
    /// Earlier stores before later stores.
    Stores = 0xa,
    All = 0xb,
}

const B: u32 = 0x1400_0000;
const BL: u32 = 0x9400_0000;

impl Assembler {
    fn emit_to(&mut self, fixup: Fixup, instruction: u32) {
        self.emit_fixup(fixup, instruction as i32);
    }

    pub fn b(&mut self, target: Label) {
        self.emit_to(Fixup::Instructions26(target), B);
    }

    pub fn bl(&mut self, target: Label) {
        self.emit_to(Fixup::Instructions26(target), BL);
    }

    pub fn b_absolute(&mut self, target: u32) {
        self.relocate(Relocation::InstructionsToAddress(target));
        self.emit(B);
    }

    pub fn bl_absolute(&mut self, target: u32) {
        self.relocate(Relocation::InstructionsToAddress(target));
        self.emit(BL);
    }

    pub fn b_if(&mut self, cc: Cc, target: Label) {
        self.emit_to(Fixup::Instructions19(target), 0x5400_0000 | cc as u32);
    }

    pub fn cbz(&mut self, width: Width, value: Gpr, target: Label) {
        self.emit_to(Fixup::Instructions19(target), 0x3400_0000 | sf(width) | or_zr(value));
    }

    pub fn cbnz(&mut self, width: Width, value: Gpr, target: Label) {
        self.emit_to(Fixup::Instructions19(target), 0x3500_0000 | sf(width) | or_zr(value));
    }

    pub fn br(&mut self, target: Gpr) {
        self.emit(0xd61f_0000 | or_zr(target) << 5);
    }

    pub fn blr(&mut self, target: Gpr) {
        self.emit(0xd63f_0000 | or_zr(target) << 5);
    }

    pub fn ret(&mut self) {
        self.emit(0xd65f_03c0);
    }

    /// The address of a label that is aligned like an instruction.
    pub fn adr(&mut self, dst: Gpr, label: Label) {
        self.emit_to(Fixup::Instructions19(label), 0x1000_0000 | or_zr(dst));
    }

    /// A low address without its last twelve bits, whatever the size of the system's pages.
    pub fn adrp(&mut self, dst: Gpr, address: u32) {
        self.relocate(Relocation::PagesToAddress(address));
        self.emit(0x9000_0000 | or_zr(dst));
    }

    pub fn dmb(&mut self, barrier: Barrier) {
        self.emit(0xd503_30bf | (barrier as u32) << 8);
    }

    pub fn isb(&mut self) {
        self.emit(0xd503_3fdf);
    }

    pub fn mrs_fpcr(&mut self, dst: Gpr) {
        self.emit(0xd53b_4400 | u32::from(dst.0));
    }

    pub fn udf(&mut self) {
        self.emit(0);
    }

    pub fn nop(&mut self) {
        self.emit(0xd503_201f);
    }

    /// Pads to a multiple of `alignment`, of which the base address must be one too.
    pub fn align(&mut self, alignment: u32) {
        let padding = self.offset().next_multiple_of(alignment) - self.offset();
        (0..padding / INSTRUCTION_BYTES).for_each(|_| self.nop());
    }
}
