//! Instructions on general registers. One of 32 bits clears the upper half of its destination.

use abi::Gpr;

use super::{Assembler, Cc, SP, ZR, immediates, or_sp, or_zr, register_bits, sf};
use crate::Width::{self, W64};

/// The operations that take an immediate or a shifted register. Those that end in `s` set the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Adds,
    Sub,
    Subs,
    And,
    Orr,
    Eor,
    Ands,
}

impl Alu {
    pub fn is_logical(self) -> bool {
        self as u32 >= Alu::And as u32
    }

    fn opcode(self) -> u32 {
        (self as u32 % 4) << 29
    }

    /// The destination of the forms that can name the stack pointer, which they do unless they set the flags.
    fn destination(self, dst: Gpr) -> u32 {
        if matches!(self, Alu::Adds | Alu::Subs | Alu::Ands) { or_zr(dst) } else { or_sp(dst) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    ReverseBits,
    /// Swaps the two bytes of each half word.
    ReverseHalves,
    ReverseBytes,
    LeadingZeros,
}

/// What a conditional select makes of its second source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Plain = 0,
    Incremented = 0x400,
    Negated = 0x4000_0400,
}

/// The extension that leaves a 64-bit register as it is.
const UXTX: u32 = 3;

impl Assembler {
    /// `dst` and `left` may be the stack pointer in an addition or subtraction.
    pub fn alu(&mut self, op: Alu, width: Width, dst: Gpr, left: Gpr, right: Gpr) {
        self.alu_shifted(op, width, dst, left, right, (Shift::Lsl, 0));
    }

    /// With the stack pointer, only a shift to the left by at most four is possible.
    pub fn alu_shifted(&mut self, op: Alu, width: Width, dst: Gpr, left: Gpr, right: Gpr, (shift, count): (Shift, u8)) {
        let (count, common) = (u32::from(count), sf(width) | op.opcode() | or_zr(right) << 16);
        assert!(count < register_bits(width) && (op.is_logical() || shift != Shift::Ror));
        if dst == SP || left == SP {
            assert!(!op.is_logical() && width == W64 && shift == Shift::Lsl && count <= 4);
            return self.emit(0x0b20_0000 | common | UXTX << 13 | count << 10 | or_sp(left) << 5 | op.destination(dst));
        }
        let group = if op.is_logical() { 0x0a00_0000 } else { 0x0b00_0000 };
        self.emit(group | common | (shift as u32) << 22 | count << 10 | or_zr(left) << 5 | or_zr(dst));
    }

    pub fn alu_imm(&mut self, op: Alu, width: Width, dst: Gpr, left: Gpr, value: u64) {
        let (group, fields, left) = if op.is_logical() {
            (0x1200_0000, immediates::logical(width, value), or_zr(left))
        } else {
            (0x1100_0000, immediates::arithmetic(value), or_sp(left))
        };
        let fields = fields.unwrap_or_else(|| panic!("{op:?} cannot hold {value:#x}"));
        self.emit(group | sf(width) | op.opcode() | fields << 10 | left << 5 | op.destination(dst));
    }

    /// Either may be the stack pointer.
    pub fn mov(&mut self, width: Width, dst: Gpr, src: Gpr) {
        if dst == SP || src == SP {
            self.alu_imm(Alu::Add, width, dst, src, 0);
        } else {
            self.alu(Alu::Orr, width, dst, ZR, src);
        }
    }

    fn move_wide(&mut self, opcode: u32, width: Width, dst: Gpr, bits: u16, position: u32) {
        assert!(position < register_bits(width) / 16);
        self.emit(0x1280_0000 | sf(width) | opcode << 29 | position << 21 | u32::from(bits) << 5 | or_zr(dst));
    }

    /// Sets the 16 bits at `position`, counted in half words, and clears the others.
    pub fn movz(&mut self, width: Width, dst: Gpr, bits: u16, position: u32) {
        self.move_wide(2, width, dst, bits, position);
    }

    /// The inverse of what [`Self::movz`] gives.
    pub fn movn(&mut self, width: Width, dst: Gpr, bits: u16, position: u32) {
        self.move_wide(0, width, dst, bits, position);
    }

    /// Sets 16 bits, and keeps the others.
    pub fn movk(&mut self, width: Width, dst: Gpr, bits: u16, position: u32) {
        self.move_wide(3, width, dst, bits, position);
    }

    fn bitfield(&mut self, signed: bool, width: Width, dst: Gpr, src: Gpr, rotation: u32, top: u32) {
        let opcode = if signed { 0x1300_0000 } else { 0x5300_0000 };
        self.emit(opcode | sf(width) | sf(width) >> 9 | rotation << 16 | top << 10 | or_zr(src) << 5 | or_zr(dst));
    }

    /// Extends the low `from` bits of `src`, by their sign or by zeros, to the width `to`.
    pub fn extend(&mut self, signed: bool, to: Width, from: Width, dst: Gpr, src: Gpr) {
        self.bitfield(signed, to, dst, src, 0, from.bytes() * 8 - 1);
    }

    pub fn shift_imm(&mut self, shift: Shift, width: Width, dst: Gpr, src: Gpr, count: u32) {
        let bits = register_bits(width);
        assert!(count < bits);
        match shift {
            Shift::Lsl => self.bitfield(false, width, dst, src, (bits - count) % bits, bits - 1 - count),
            Shift::Lsr | Shift::Asr => self.bitfield(shift == Shift::Asr, width, dst, src, count, bits - 1),
            Shift::Ror => self.three_registers(0x1380_0000 | sf(width) | sf(width) >> 9 | count << 10, dst, src, src),
        }
    }

    pub(super) fn three_registers(&mut self, opcode: u32, dst: Gpr, left: Gpr, right: Gpr) {
        self.emit(opcode | or_zr(right) << 16 | or_zr(left) << 5 | or_zr(dst));
    }

    /// Takes `count` modulo the width.
    pub fn shift(&mut self, shift: Shift, width: Width, dst: Gpr, src: Gpr, count: Gpr) {
        self.three_registers(0x1ac0_2000 | sf(width) | (shift as u32) << 10, dst, src, count);
    }

    /// Never faults. The least integer over -1 is itself.
    pub fn div(&mut self, signed: bool, width: Width, dst: Gpr, dividend: Gpr, divisor: Gpr) {
        self.three_registers(0x1ac0_0800 | sf(width) | u32::from(signed) << 10, dst, dividend, divisor);
    }

    /// `dst = term + left * right`
    pub fn madd(&mut self, width: Width, dst: Gpr, left: Gpr, right: Gpr, term: Gpr) {
        self.three_registers(0x1b00_0000 | sf(width) | or_zr(term) << 10, dst, left, right);
    }

    /// `dst = term - left * right`
    pub fn msub(&mut self, width: Width, dst: Gpr, left: Gpr, right: Gpr, term: Gpr) {
        self.three_registers(0x1b00_8000 | sf(width) | or_zr(term) << 10, dst, left, right);
    }

    /// The upper half of the 128-bit product.
    pub fn mul_high(&mut self, signed: bool, dst: Gpr, left: Gpr, right: Gpr) {
        self.three_registers(if signed { 0x9b40_7c00 } else { 0x9bc0_7c00 }, dst, left, right);
    }

    pub fn unary(&mut self, op: Unary, width: Width, dst: Gpr, src: Gpr) {
        let opcode = match op {
            Unary::ReverseBits => 0,
            Unary::ReverseHalves => 1,
            Unary::ReverseBytes => 2 + u32::from(width == W64),
            Unary::LeadingZeros => 4,
        };
        self.emit(0x5ac0_0000 | sf(width) | opcode << 10 | or_zr(src) << 5 | or_zr(dst));
    }

    /// `dst = cc ? yes : choice(no)`
    pub fn csel(&mut self, choice: Choice, width: Width, dst: Gpr, yes: Gpr, no: Gpr, cc: Cc) {
        self.three_registers(0x1a80_0000 | sf(width) | choice as u32 | (cc as u32) << 12, dst, yes, no);
    }

    /// `dst = cc ? 1 : 0`
    pub fn cset(&mut self, dst: Gpr, cc: Cc) {
        self.csel(Choice::Incremented, Width::W32, dst, ZR, ZR, cc.negated());
    }
}
