//! Prefixes, ModRM and SIB bytes: the parts that all instructions share.

use abi::{Fpr, Gpr};

use super::{Assembler, RSP};
use crate::buffer::Fixup;
use crate::{Address, Label, Width};

/// A register or memory operand. Registers, addresses and labels convert into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(u8),
    Memory(Address),
    /// The data at a label, addressed relative to the instruction.
    Data(Label),
    /// Element `index` of the table at a label, whose elements have `1 << shift` bytes.
    Table {
        table: Label,
        index: Gpr,
        shift: u8,
    },
}

impl From<Gpr> for Rm {
    #[inline]
    fn from(register: Gpr) -> Rm {
        Rm::Register(register.0)
    }
}

impl From<Fpr> for Rm {
    #[inline]
    fn from(register: Fpr) -> Rm {
        Rm::Register(register.0)
    }
}

impl From<Address> for Rm {
    #[inline]
    fn from(address: Address) -> Rm {
        Rm::Memory(address)
    }
}

impl From<Label> for Rm {
    #[inline]
    fn from(label: Label) -> Rm {
        Rm::Data(label)
    }
}

impl Rm {
    /// The X and B bits of a REX prefix.
    #[inline]
    fn extension_bits(self) -> u8 {
        let high = |register: Option<Gpr>| register.map_or(0, |register| register.0 >> 3);
        match self {
            Rm::Register(number) => number >> 3,
            Rm::Memory(address) => high(address.index) << 1 | high(address.base),
            Rm::Data(_) => 0,
            Rm::Table { index, .. } => high(Some(index)) << 1,
        }
    }

    /// Without a REX prefix, byte registers 4 to 7 would be `ah` to `bh`.
    pub(super) fn needs_rex_as_byte(self) -> bool {
        matches!(self, Rm::Register(4..))
    }
}

/// The escape bytes before an opcode, numbered as in a VEX prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Map {
    Primary,
    X0F,
    X0F38,
    X0F3A,
}

/// The prefix that is part of an opcode, numbered as in a VEX prefix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prefix {
    None,
    X66,
    XF3,
    XF2,
}

/// All of an instruction that does not depend on its operands.
#[derive(Clone, Copy)]
pub(super) struct Opcode {
    pub prefix: Prefix,
    pub map: Map,
    pub byte: u8,
    pub wide: bool,
    pub force_rex: bool,
    /// How many bytes of immediate follow, which an address relative to the instruction must allow for.
    pub immediate_bytes: u8,
}

impl Opcode {
    #[inline]
    pub const fn new(prefix: Prefix, map: Map, byte: u8) -> Opcode {
        Opcode { prefix, map, byte, wide: false, force_rex: false, immediate_bytes: 0 }
    }

    #[inline]
    pub const fn primary(byte: u8) -> Opcode {
        Opcode::new(Prefix::None, Map::Primary, byte)
    }

    #[inline]
    pub const fn escaped(byte: u8) -> Opcode {
        Opcode::new(Prefix::None, Map::X0F, byte)
    }

    #[inline]
    pub const fn wide_if(self, wide: bool) -> Opcode {
        Opcode { wide, ..self }
    }

    #[inline]
    pub const fn rex_if(self, needed: bool) -> Opcode {
        Opcode { force_rex: self.force_rex || needed, ..self }
    }

    #[inline]
    pub const fn with_immediate(self, immediate_bytes: u8) -> Opcode {
        Opcode { immediate_bytes, ..self }
    }

    /// Selects the operand size. The byte form of an instruction is the opcode with its low bit clear.
    #[inline]
    pub const fn sized(self, width: Width) -> Opcode {
        match width {
            Width::W8 => Opcode { byte: self.byte & !1, ..self },
            Width::W16 => Opcode { prefix: Prefix::X66, ..self },
            Width::W32 => self,
            Width::W64 => self.wide_if(true),
        }
    }
}

const NO_INDEX: u8 = 4;
const NO_BASE: u8 = 5;
const SIB_FOLLOWS: u8 = 4;

#[inline]
const fn pack(top: u8, middle: u8, low: u8) -> u8 {
    top << 6 | (middle & 7) << 3 | low & 7
}

impl Assembler {
    /// Emits an instruction with legacy prefixes. `reg` is a register number or an opcode extension.
    pub(super) fn legacy(&mut self, opcode: Opcode, reg: u8, rm: Rm) {
        if opcode.prefix != Prefix::None {
            self.emit_u8([0, 0x66, 0xf3, 0xf2][opcode.prefix as usize]);
        }
        let rex = u8::from(opcode.wide) << 3 | (reg >> 3) << 2 | rm.extension_bits();
        if rex != 0 || opcode.force_rex {
            self.emit_u8(0x40 | rex);
        }
        match opcode.map {
            Map::Primary => {}
            Map::X0F => self.emit_u8(0x0f),
            Map::X0F38 => self.emit_bytes(&[0x0f, 0x38]),
            Map::X0F3A => self.emit_bytes(&[0x0f, 0x3a]),
        }
        self.emit_u8(opcode.byte);
        self.operands(reg, rm, opcode.immediate_bytes);
    }

    /// Emits an instruction with a VEX prefix. `second` is the extra register, or zero if there is none.
    pub(super) fn vex(&mut self, opcode: Opcode, is_256: bool, reg: u8, second: u8, rm: Rm) {
        let inverted_rxb = !((reg >> 3) << 2 | rm.extension_bits()) & 7;
        let tail = (!second & 15) << 3 | u8::from(is_256) << 2 | opcode.prefix as u8;
        if inverted_rxb & 3 == 3 && opcode.map == Map::X0F && !opcode.wide {
            self.emit_bytes(&[0xc5, (inverted_rxb >> 2) << 7 | tail, opcode.byte]);
        } else {
            let head = inverted_rxb << 5 | opcode.map as u8;
            self.emit_bytes(&[0xc4, head, u8::from(opcode.wide) << 7 | tail, opcode.byte]);
        }
        self.operands(reg, rm, opcode.immediate_bytes);
    }

    /// Emits an instruction whose register is in the low bits of its last opcode byte.
    pub(super) fn register_in_opcode(&mut self, wide: bool, escape: &[u8], byte: u8, register: Gpr) {
        let rex = u8::from(wide) << 3 | register.0 >> 3;
        if rex != 0 {
            self.emit_u8(0x40 | rex);
        }
        self.emit_bytes(escape);
        self.emit_u8(byte | register.0 & 7);
    }

    #[inline]
    fn operands(&mut self, reg: u8, rm: Rm, immediate_bytes: u8) {
        match rm {
            Rm::Register(number) => self.emit_u8(pack(3, reg, number)),
            Rm::Memory(address) => self.memory_operand(reg, address),
            Rm::Data(label) => {
                self.emit_u8(pack(0, reg, NO_BASE));
                self.emit_fixup(Fixup::Relative32(label), -i32::from(immediate_bytes));
            }
            Rm::Table { table, index, shift } => {
                self.emit_bytes(&[pack(0, reg, SIB_FOLLOWS), pack(shift, index.0, NO_BASE)]);
                self.emit_fixup(Fixup::Absolute32(table), 0);
            }
        }
    }

    #[inline]
    fn memory_operand(&mut self, reg: u8, Address { base, index, shift, displacement }: Address) {
        debug_assert!(index != Some(RSP) && shift <= 3);
        let index_bits = index.map_or(NO_INDEX, |index| index.0);
        let Some(Gpr(base)) = base else {
            self.emit_bytes(&[pack(0, reg, SIB_FOLLOWS), pack(shift, index_bits, NO_BASE)]);
            return self.emit_operand(displacement);
        };
        let mode = match displacement {
            0 if base & 7 != NO_BASE => 0,
            -128..=127 => 1,
            _ => 2,
        };
        if index.is_some() || base & 7 == SIB_FOLLOWS {
            self.emit_bytes(&[pack(mode, reg, SIB_FOLLOWS), pack(shift, index_bits, base)]);
        } else {
            self.emit_u8(pack(mode, reg, base));
        }
        match mode {
            0 => {}
            1 => self.emit_u8(displacement as u8),
            _ => self.emit_operand(displacement),
        }
    }
}
