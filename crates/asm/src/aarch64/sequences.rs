//! Constants, addresses and operands of any size, in as few instructions as will hold them.
//!
//! None changes the flags unless that is its purpose, and none takes an input in one of the [`TEMPORARIES`] unless it is
//! told which to use.

use abi::{Fpr, Gpr};
use vmdata::Symbol;

use super::{Alu, Assembler, Mode, Part, SP, Shift, TEMPORARIES, ZR, is_arithmetic_immediate, is_logical_immediate};
use crate::Width::{self, W32, W64};
use crate::relocation::Relocation;
use crate::{Address, Operand};

pub(super) const FIRST: Gpr = TEMPORARIES[0];
pub(super) const SECOND: Gpr = TEMPORARIES[1];

/// The bits of an address that `adrp` leaves out, and of an amount that an unshifted addition holds.
const LOW_BITS: i32 = 0xfff;
/// Two additions hold any amount below this.
const TWO_ADDITIONS: u64 = 1 << 24;

impl Assembler {
    pub fn mov_imm(&mut self, dst: Gpr, value: i64) {
        let (low, high) = (value as u32, (value >> 32) as u32);
        if high == 0 && Symbol::split(low).is_some() {
            self.relocate(Relocation::SymbolInMoves);
            self.movz(W32, dst, low as u16, 0);
            return self.movk(W32, dst, (low >> 16) as u16, 1);
        }
        // A mark word has its class in the upper half.
        if Symbol::split(high).is_some() {
            self.mov_imm(dst, low.into());
            self.relocate(Relocation::SymbolInMoves);
            self.movk(W64, dst, high as u16, 2);
            return self.movk(W64, dst, (high >> 16) as u16, 3);
        }
        let (width, halves) = if u32::try_from(value).is_ok() { (W32, 0..2) } else { (W64, 0..4) };
        let half = |position: u32| (value >> (16 * position)) as u16;
        let other_than = |filler: u16| halves.clone().filter(move |&position| half(position) != filler);
        let filler = if other_than(u16::MAX).count() < other_than(0).count() { u16::MAX } else { 0 };
        if other_than(filler).count() > 1 && is_logical_immediate(width, value) {
            return self.alu_imm(Alu::Orr, width, dst, ZR, value as u64);
        }
        let mut needed = other_than(filler);
        let first = needed.next().unwrap_or(0);
        if filler == 0 {
            self.movz(width, dst, half(first), first);
        } else {
            self.movn(width, dst, !half(first), first);
        }
        needed.for_each(|position| self.movk(width, dst, half(position), position));
    }

    /// A register that holds `value` in `width`: the zero register, or else `temporary`.
    pub(super) fn constant_in(&mut self, temporary: Gpr, width: Width, value: i32) -> Gpr {
        if value == 0 {
            return ZR;
        }
        self.mov_imm(temporary, if width == W64 { value.into() } else { (value as u32).into() });
        temporary
    }

    /// A register other than the stack pointer that holds the operand: its own, or else `temporary`.
    pub(super) fn operand_in(&mut self, temporary: Gpr, width: Width, operand: Operand) -> Gpr {
        match operand {
            Operand::Register(SP) => self.mov(W64, temporary, SP),
            Operand::Register(register) => return register,
            Operand::Immediate(value) => return self.constant_in(temporary, width, value),
            Operand::Memory(address) => {
                let mode = self.mode_through(temporary, address, width.log2_bytes());
                self.ldr(width, temporary, mode);
            }
        }
        temporary
    }

    /// `dst = left + amount`. `temporary` differs from `left`, and may be `dst`.
    fn add_through(&mut self, temporary: Gpr, width: Width, dst: Gpr, mut left: Gpr, amount: i64) {
        let (op, size) = (if amount < 0 { Alu::Sub } else { Alu::Add }, amount.unsigned_abs());
        if size >= TWO_ADDITIONS {
            self.mov_imm(temporary, size as i64);
            return self.alu(op, width, dst, left, temporary);
        }
        let (high, low) = (size & !LOW_BITS as u64, size & LOW_BITS as u64);
        if high != 0 {
            self.alu_imm(op, width, dst, left, high);
            left = dst;
        }
        if low != 0 || high == 0 && (dst != left || width != W64) {
            self.alu_imm(op, width, dst, left, low);
        }
    }

    /// `dst = left op right`. Memory and large immediates go through the second temporary.
    pub fn operate(&mut self, op: Alu, width: Width, dst: Gpr, left: Gpr, right: Operand) {
        if let Operand::Immediate(value) = right {
            let value = i64::from(value);
            match op {
                Alu::Add => return self.add_through(SECOND, width, dst, left, value),
                Alu::Sub => return self.add_through(SECOND, width, dst, left, -value),
                Alu::Adds | Alu::Subs if is_arithmetic_immediate(value) => {
                    let op = if (op == Alu::Adds) == (value >= 0) { Alu::Adds } else { Alu::Subs };
                    return self.alu_imm(op, width, dst, left, value.unsigned_abs());
                }
                _ if op.is_logical() && is_logical_immediate(width, value) => {
                    return self.alu_imm(op, width, dst, left, value as u64);
                }
                _ => {}
            }
        }
        let right = self.operand_in(SECOND, width, right);
        self.alu(op, width, dst, left, right);
    }

    /// Computes an address, perhaps by way of `temporary`, which it does not use and which may be `dst`.
    pub(super) fn address_through(&mut self, temporary: Gpr, dst: Gpr, address: Address) {
        let Address { base, index, shift, displacement } = address;
        let (amount, scaling) = (i64::from(displacement), (Shift::Lsl, shift));
        match (base, index) {
            (None, None) => self.mov_imm(dst, amount),
            (Some(base), None) => self.add_through(temporary, W64, dst, base, amount),
            (base, Some(index)) if amount.unsigned_abs() < TWO_ADDITIONS => {
                self.alu_shifted(Alu::Add, W64, dst, base.unwrap_or(ZR), index, scaling);
                self.add_through(temporary, W64, dst, dst, amount);
            }
            (_, Some(index)) => {
                self.address_through(temporary, temporary, Address { index: None, ..address });
                self.alu_shifted(Alu::Add, W64, dst, temporary, index, scaling);
            }
        }
    }

    /// A register that holds the address: its base, or else the first temporary.
    pub fn address_in_register(&mut self, address: Address) -> Gpr {
        if let Address { base: Some(base), index: None, displacement: 0, .. } = address {
            return base;
        }
        self.address_through(FIRST, FIRST, address);
        FIRST
    }

    /// The same address as an access of `1 << size` bytes can hold it, with what it cannot hold put into `temporary`.
    pub(super) fn mode_through(&mut self, temporary: Gpr, address: Address, size: u8) -> Mode {
        let Address { base, index, shift, displacement } = address;
        let indexed = |base, index| if shift == 0 { Mode::Indexed(base, index) } else { Mode::Scaled(base, index) };
        let holds_shift = shift == 0 || shift == size;
        match (base, index) {
            (Some(base), None) if Mode::holds(displacement, size) => Mode::Offset(base, displacement),
            (Some(base), None) => {
                self.mov_imm(temporary, displacement.into());
                Mode::Indexed(base, temporary)
            }
            (None, None) if Symbol::split(displacement as u32).is_some() => {
                self.mov_imm(temporary, displacement.into());
                Mode::Offset(temporary, 0)
            }
            (None, None) if displacement >= 0 && Mode::holds(displacement & LOW_BITS, size) => {
                self.adrp(temporary, displacement as u32);
                Mode::Offset(temporary, displacement & LOW_BITS)
            }
            (Some(base), Some(index)) if holds_shift && displacement == 0 => indexed(base, index),
            (_, Some(index)) if holds_shift => {
                self.address_through(temporary, temporary, Address { index: None, ..address });
                indexed(temporary, index)
            }
            _ => {
                let offset = if Mode::holds(displacement, size) { displacement } else { 0 };
                self.address_through(temporary, temporary, Address { displacement: displacement - offset, ..address });
                Mode::Offset(temporary, offset)
            }
        }
    }

    pub fn load_part(&mut self, part: Part, dst: Fpr, src: Address) {
        let mode = self.mode_through(FIRST, src, part as u8);
        self.ldr_vector(part, dst, mode);
    }

    pub fn store_part(&mut self, part: Part, dst: Address, src: Fpr) {
        let mode = self.mode_through(FIRST, dst, part as u8);
        self.str_vector(part, src, mode);
    }
}
