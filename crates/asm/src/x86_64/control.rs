//! Jumps, calls and padding. A jump to a bound label is short if it can be; a forward one only on request.

use abi::Gpr;

use super::encoding::Opcode;
use super::{Assembler, Rm};
use crate::buffer::Fixup;
use crate::relocation::Relocation;
use crate::{Condition, Label, Width};

/// A condition on the flags, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cc {
    O,
    No,
    B,
    Ae,
    E,
    Ne,
    Be,
    A,
    S,
    Ns,
    P,
    Np,
    L,
    Ge,
    Le,
    G,
}

impl Cc {
    pub const fn negated(self) -> Cc {
        use Cc::*;
        [No, O, Ae, B, Ne, E, A, Be, Ns, S, Np, P, Ge, L, G, Le][self as usize]
    }
}

impl From<Condition> for Cc {
    fn from(condition: Condition) -> Cc {
        match condition {
            Condition::Equal => Cc::E,
            Condition::NotEqual => Cc::Ne,
            Condition::Less => Cc::L,
            Condition::GreaterOrEqual => Cc::Ge,
            Condition::Greater => Cc::G,
            Condition::LessOrEqual => Cc::Le,
            Condition::Below => Cc::B,
            Condition::AboveOrEqual => Cc::Ae,
            Condition::Above => Cc::A,
            Condition::BelowOrEqual => Cc::Be,
        }
    }
}

const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

impl Assembler {
    fn emit_distance_to(&mut self, target: u32) {
        self.relocate(Relocation::RelativeToAddress(target));
        self.emit_i32(0);
    }

    fn jump_to_label(&mut self, short: u8, long: &[u8], target: Label) {
        let distance = self.label_offset(target).map(|offset| offset as i32 - (self.offset() as i32 + 2));
        if let Some(Ok(distance)) = distance.map(i8::try_from) {
            self.emit_bytes(&[short, distance as u8]);
        } else {
            self.emit_bytes(long);
            self.emit_fixup(Fixup::Relative32(target), 0);
        }
    }

    pub fn jmp(&mut self, target: Label) {
        self.jump_to_label(0xeb, &[0xe9], target);
    }

    pub fn jcc(&mut self, cc: Cc, target: Label) {
        self.jump_to_label(0x70 | cc as u8, &[0x0f, 0x80 | cc as u8], target);
    }

    /// The caller promises that `target` is within 127 bytes, and `finish` checks it.
    pub fn jmp_short(&mut self, target: Label) {
        self.emit_u8(0xeb);
        self.emit_fixup(Fixup::Relative8(target), 0);
    }

    /// The caller promises that `target` is within 127 bytes, and `finish` checks it.
    pub fn jcc_short(&mut self, cc: Cc, target: Label) {
        self.emit_u8(0x70 | cc as u8);
        self.emit_fixup(Fixup::Relative8(target), 0);
    }

    pub fn jmp_absolute(&mut self, target: u32) {
        self.emit_u8(0xe9);
        self.emit_distance_to(target);
    }

    pub fn jcc_absolute(&mut self, cc: Cc, target: u32) {
        self.emit_bytes(&[0x0f, 0x80 | cc as u8]);
        self.emit_distance_to(target);
    }

    /// Jumps to the 64-bit address that `target` holds.
    pub fn jmp_indirect(&mut self, target: impl Into<Rm>) {
        self.legacy(Opcode::primary(0xff), 4, target.into());
    }

    /// Jumps through entry `index` of a table that [`Assembler::jump_table`] emits.
    pub fn jmp_through_table(&mut self, table: Label, index: Gpr, scratch: Gpr) {
        self.mov(Width::W32, scratch, Rm::Table { table, index, shift: 2 });
        self.jmp_indirect(scratch);
    }

    /// Binds `table` to the 32-bit addresses of `targets`.
    pub fn jump_table(&mut self, table: Label, targets: impl IntoIterator<Item = Label>) {
        self.align(4);
        self.bind(table);
        for target in targets {
            self.emit_label_address(target);
        }
    }

    pub fn call(&mut self, target: Label) {
        self.emit_u8(0xe8);
        self.emit_fixup(Fixup::Relative32(target), 0);
    }

    pub fn call_absolute(&mut self, target: u32) {
        self.emit_u8(0xe8);
        self.emit_distance_to(target);
    }

    /// Calls the 64-bit address that `target` holds.
    pub fn call_indirect(&mut self, target: impl Into<Rm>) {
        self.legacy(Opcode::primary(0xff), 2, target.into());
    }

    pub fn ret(&mut self) {
        self.emit_u8(0xc3);
    }

    pub fn leave(&mut self) {
        self.emit_u8(0xc9);
    }

    pub fn int3(&mut self) {
        self.emit_u8(0xcc);
    }

    pub fn ud2(&mut self) {
        self.emit_bytes(&[0x0f, 0x0b]);
    }

    /// Fills `bytes` bytes with as few instructions as possible.
    pub fn nop(&mut self, mut bytes: usize) {
        while bytes > 0 {
            let nop = NOPS[bytes.min(NOPS.len()) - 1];
            self.emit_bytes(nop);
            bytes -= nop.len();
        }
    }

    /// Pads to a multiple of `alignment`, of which the base address must be one too.
    pub fn align(&mut self, alignment: u32) {
        self.nop((self.offset().next_multiple_of(alignment) - self.offset()) as usize);
    }
}
