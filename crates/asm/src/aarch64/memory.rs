//! Loads and stores: plain, paired, ordered and atomic.

use abi::{Fpr, Gpr, WORD};

use super::{Assembler, or_sp, or_zr, v};
use crate::buffer::Fixup;
use crate::{Label, Precision, Width};

/// An address that one load or store can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// See [`Mode::holds`].
    Offset(Gpr, i32),
    /// The sum of two registers.
    Indexed(Gpr, Gpr),
    /// The same, with the second multiplied by the size of the access.
    Scaled(Gpr, Gpr),
}

impl Mode {
    /// Whether an access of `1 << size` bytes can have this offset: a small one, or an aligned one of twelve bits.
    pub fn holds(offset: i32, size: u8) -> bool {
        (-256..256).contains(&offset) || Mode::scaled_offset(offset, size).is_some()
    }

    fn scaled_offset(offset: i32, size: u8) -> Option<u32> {
        u32::try_from(offset >> size).ok().filter(|&scaled| scaled < 0x1000 && scaled << size == offset as u32)
    }
}

/// The low part of a vector register, as the logarithm of its bytes. A load clears the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    B,
    H,
    S,
    D,
    Q,
}

impl From<Precision> for Part {
    fn from(precision: Precision) -> Part {
        if precision == Precision::Single { Part::S } else { Part::D }
    }
}

const STORE: u32 = 0;
const LOAD: u32 = 1 << 22;

impl Assembler {
    fn access(&mut self, opcode: u32, size: u8, register: u32, mode: Mode) {
        let (base, form) = match mode {
            Mode::Offset(base, offset) => {
                assert!(Mode::holds(offset, size), "no access has the offset {offset}");
                let unscaled = (offset as u32 & 0x1ff) << 12;
                (base, Mode::scaled_offset(offset, size).map_or(unscaled, |scaled| 1 << 24 | scaled << 10))
            }
            Mode::Indexed(base, index) => (base, 0x20_6800 | or_zr(index) << 16),
            Mode::Scaled(base, index) => (base, 0x20_7800 | or_zr(index) << 16),
        };
        self.emit(0x3800_0000 | u32::from(size % 4) << 30 | opcode | form | or_sp(base) << 5 | register);
    }

    /// Extends by zeros.
    pub fn ldr(&mut self, width: Width, dst: Gpr, mode: Mode) {
        self.access(LOAD, width.log2_bytes(), or_zr(dst), mode);
    }

    /// Extends by the sign, to a greater width.
    pub fn ldrs(&mut self, to: Width, from: Width, dst: Gpr, mode: Mode) {
        assert!(from < to);
        self.access(if to == Width::W64 { 2 << 22 } else { 3 << 22 }, from.log2_bytes(), or_zr(dst), mode);
    }

    pub fn str(&mut self, width: Width, src: Gpr, mode: Mode) {
        self.access(STORE, width.log2_bytes(), or_zr(src), mode);
    }

    fn vector_access(&mut self, direction: u32, part: Part, register: Fpr, mode: Mode) {
        self.access(1 << 26 | u32::from(part == Part::Q) << 23 | direction, part as u8, v(register), mode);
    }

    pub fn ldr_vector(&mut self, part: Part, dst: Fpr, mode: Mode) {
        self.vector_access(LOAD, part, dst, mode);
    }

    pub fn str_vector(&mut self, part: Part, src: Fpr, mode: Mode) {
        self.vector_access(STORE, part, src, mode);
    }

    /// Loads four bytes or more that lie in the code.
    pub fn ldr_literal(&mut self, part: Part, dst: Fpr, data: Label) {
        let size = (part as u32).checked_sub(Part::S as u32).expect("a literal has at least four bytes");
        self.emit_fixup(Fixup::Instructions19(data), (0x1c00_0000 | size << 30 | v(dst)) as i32);
    }

    fn pair(&mut self, opcode: u32, [first, second]: [Gpr; 2], base: Gpr, step: i32) {
        assert!(step % WORD == 0 && (-64..64).contains(&(step / WORD)));
        self.emit(opcode | ((step / WORD) as u32 & 0x7f) << 15 | or_zr(second) << 10 | or_sp(base) << 5 | or_zr(first));
    }

    /// Adds `step` to `base`, and stores two words there.
    pub fn stp_after_step(&mut self, registers: [Gpr; 2], base: Gpr, step: i32) {
        self.pair(0xa980_0000, registers, base, step);
    }

    /// Loads two words, and adds `step` to `base`.
    pub fn ldp_before_step(&mut self, registers: [Gpr; 2], base: Gpr, step: i32) {
        self.pair(0xa8c0_0000, registers, base, step);
    }

    fn ordered(&mut self, opcode: u32, width: Width, register: Gpr, address: Gpr) {
        self.emit(opcode | u32::from(width.log2_bytes()) << 30 | or_sp(address) << 5 | or_zr(register));
    }

    /// A load that comes before all later accesses.
    pub fn ldar(&mut self, width: Width, dst: Gpr, address: Gpr) {
        self.ordered(0x08df_fc00, width, dst, address);
    }

    /// The same, and starts an exclusive access.
    pub fn ldaxr(&mut self, width: Width, dst: Gpr, address: Gpr) {
        self.ordered(0x085f_fc00, width, dst, address);
    }

    /// A store that comes after all earlier accesses, if the access is still exclusive. Then `failed` becomes zero.
    pub fn stlxr(&mut self, width: Width, failed: Gpr, src: Gpr, address: Gpr) {
        assert!(failed != src && failed != address);
        self.ordered(0x0800_fc00 | or_zr(failed) << 16, width, src, address);
    }

    /// Stores `new` if the memory holds `expected`, which gets what it held. This and the next two need LSE.
    pub fn casal(&mut self, width: Width, expected: Gpr, new: Gpr, address: Gpr) {
        self.ordered(0x08e0_fc00 | or_zr(expected) << 16, width, new, address);
    }

    pub fn swpal(&mut self, width: Width, new: Gpr, old: Gpr, address: Gpr) {
        self.ordered(0x38e0_8000 | or_zr(new) << 16, width, old, address);
    }

    pub fn ldaddal(&mut self, width: Width, amount: Gpr, old: Gpr, address: Gpr) {
        self.ordered(0x38e0_0000 | or_zr(amount) << 16, width, old, address);
    }
}
