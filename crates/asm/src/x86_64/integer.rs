//! Instructions on general registers: moves, arithmetic, bit operations and atomics.

use abi::Gpr;

use super::encoding::{Map, Opcode, Prefix};
use super::{Assembler, Cc, RSP, Rm};
use crate::buffer::Fixup;
use crate::{Address, Label, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// The multiplications and divisions among these work on `rdx:rax`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Not = 2,
    Neg,
    Mul,
    Imul,
    Div,
    Idiv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitTest {
    Bt = 4,
    Bts,
    Btr,
    Btc,
}

fn immediate_bytes(width: Width) -> u8 {
    width.bytes().min(4) as u8
}

impl Assembler {
    fn with_register(&mut self, opcode: Opcode, width: Width, register: Gpr, rm: Rm) {
        let byte_register = width == Width::W8 && (Rm::from(register).needs_rex_as_byte() || rm.needs_rex_as_byte());
        self.legacy(opcode.sized(width).rex_if(byte_register), register.0, rm);
    }

    fn with_extension(&mut self, opcode: Opcode, width: Width, extension: u8, rm: Rm, immediate: i32) {
        self.legacy(opcode.sized(width).rex_if(width == Width::W8 && rm.needs_rex_as_byte()), extension, rm);
        match opcode.immediate_bytes {
            4 => self.emit_operand(immediate),
            bytes => self.emit_bytes(&immediate.to_le_bytes()[..usize::from(bytes)]),
        }
    }

    /// `mov dst, src`
    pub fn mov(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::primary(0x8b), width, dst, src.into());
    }

    /// `mov [dst], src`
    pub fn mov_store(&mut self, width: Width, dst: Address, src: Gpr) {
        self.with_register(Opcode::primary(0x89), width, src, dst.into());
    }

    /// `mov [dst], value`, sign-extended if the width is 64 bits.
    pub fn mov_store_imm(&mut self, width: Width, dst: Address, value: i32) {
        self.with_extension(Opcode::primary(0xc7).with_immediate(immediate_bytes(width)), width, 0, dst.into(), value);
    }

    /// Sets all 64 bits of `dst` with the shortest `mov`. Leaves the flags alone.
    pub fn mov_imm(&mut self, dst: Gpr, value: i64) {
        if let Ok(value) = u32::try_from(value) {
            self.register_in_opcode(false, &[], 0xb8, dst);
            self.emit_operand(value as i32);
        } else if let Ok(value) = i32::try_from(value) {
            self.with_extension(Opcode::primary(0xc7).with_immediate(4), Width::W64, 0, dst.into(), value);
        } else {
            self.register_in_opcode(true, &[], 0xb8, dst);
            // A mark word has its class in the upper half.
            self.emit_word(value);
        }
    }

    /// Loads the address of `label`.
    pub fn mov_label(&mut self, dst: Gpr, label: Label) {
        self.register_in_opcode(false, &[], 0xb8, dst);
        self.emit_fixup(Fixup::Absolute32(label), 0);
    }

    /// Zero-extends a source of width `from` to 64 bits.
    pub fn movzx(&mut self, from: Width, dst: Gpr, src: impl Into<Rm>) {
        let src = src.into();
        match from {
            Width::W8 => self.legacy(Opcode::escaped(0xb6).rex_if(src.needs_rex_as_byte()), dst.0, src),
            Width::W16 => self.legacy(Opcode::escaped(0xb7), dst.0, src),
            Width::W32 | Width::W64 => self.mov(from, dst, src),
        }
    }

    /// Sign-extends a source of width `from` to the width `to`.
    pub fn movsx(&mut self, to: Width, from: Width, dst: Gpr, src: impl Into<Rm>) {
        let src = src.into();
        let opcode = match from {
            _ if from >= to => return self.mov(to, dst, src),
            Width::W8 => Opcode::escaped(0xbe).rex_if(src.needs_rex_as_byte()),
            Width::W16 => Opcode::escaped(0xbf),
            Width::W32 | Width::W64 => Opcode::primary(0x63),
        };
        self.legacy(opcode.sized(to), dst.0, src);
    }

    pub fn lea(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::primary(0x8d), width, dst, src.into());
    }

    /// `op dst, src`
    pub fn alu(&mut self, op: Alu, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::primary((op as u8) << 3 | 3), width, dst, src.into());
    }

    /// `op [dst], src`
    pub fn alu_store(&mut self, op: Alu, width: Width, dst: Address, src: Gpr) {
        self.with_register(Opcode::primary((op as u8) << 3 | 1), width, src, dst.into());
    }

    /// `op dst, value`
    pub fn alu_imm(&mut self, op: Alu, width: Width, dst: impl Into<Rm>, value: i32) {
        let opcode = if width != Width::W8 && i8::try_from(value).is_ok() {
            Opcode::primary(0x83).with_immediate(1)
        } else {
            Opcode::primary(0x81).with_immediate(immediate_bytes(width))
        };
        self.with_extension(opcode, width, op as u8, dst.into(), value);
    }

    pub fn test(&mut self, width: Width, left: impl Into<Rm>, right: Gpr) {
        self.with_register(Opcode::primary(0x85), width, right, left.into());
    }

    pub fn test_imm(&mut self, width: Width, left: impl Into<Rm>, mask: i32) {
        self.with_extension(Opcode::primary(0xf7).with_immediate(immediate_bytes(width)), width, 0, left.into(), mask);
    }

    pub fn unary(&mut self, op: Unary, width: Width, operand: impl Into<Rm>) {
        self.with_extension(Opcode::primary(0xf7), width, op as u8, operand.into(), 0);
    }

    pub fn imul(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::escaped(0xaf), width, dst, src.into());
    }

    pub fn imul_imm(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>, factor: i32) {
        let opcode = match i8::try_from(factor) {
            Ok(_) => Opcode::primary(0x6b).with_immediate(1),
            Err(_) => Opcode::primary(0x69).with_immediate(immediate_bytes(width)),
        };
        self.with_extension(opcode, width, dst.0, src.into(), factor);
    }

    /// `cdq` or `cqo`: fills `rdx` with the sign of `rax`.
    pub fn extend_sign_into_rdx(&mut self, width: Width) {
        self.emit_bytes(if width == Width::W64 { &[0x48, 0x99] } else { &[0x99] });
    }

    pub fn shift_imm(&mut self, op: Shift, width: Width, dst: impl Into<Rm>, count: u8) {
        let opcode = if count == 1 { Opcode::primary(0xd1) } else { Opcode::primary(0xc1).with_immediate(1) };
        self.with_extension(opcode, width, op as u8, dst.into(), count.into());
    }

    pub fn shift_cl(&mut self, op: Shift, width: Width, dst: impl Into<Rm>) {
        self.with_extension(Opcode::primary(0xd3), width, op as u8, dst.into(), 0);
    }

    /// `shlx`, `shrx` or `sarx`.
    pub fn shiftx(&mut self, op: Shift, width: Width, dst: Gpr, src: impl Into<Rm>, count: Gpr) {
        debug_assert!(self.features.bmi2);
        let prefix = match op {
            Shift::Shl => Prefix::X66,
            Shift::Sar => Prefix::XF3,
            Shift::Shr => Prefix::XF2,
            Shift::Rol | Shift::Ror => panic!("no rotation takes its count in any register"),
        };
        let opcode = Opcode::new(prefix, Map::X0F38, 0xf7).wide_if(width == Width::W64);
        self.vex(opcode, false, dst.0, count.0, src.into());
    }

    /// `dst = !inverted & src`
    pub fn andn(&mut self, width: Width, dst: Gpr, inverted: Gpr, src: impl Into<Rm>) {
        debug_assert!(self.features.bmi1);
        let opcode = Opcode::new(Prefix::None, Map::X0F38, 0xf2).wide_if(width == Width::W64);
        self.vex(opcode, false, dst.0, inverted.0, src.into());
    }

    pub fn cmov(&mut self, cc: Cc, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::escaped(0x40 | cc as u8), width, dst, src.into());
    }

    /// Writes only the low byte of `dst`.
    pub fn setcc(&mut self, cc: Cc, dst: impl Into<Rm>) {
        let dst = dst.into();
        self.legacy(Opcode::escaped(0x90 | cc as u8).rex_if(dst.needs_rex_as_byte()), 0, dst);
    }

    fn count_bits(&mut self, available: bool, byte: u8, width: Width, dst: Gpr, src: Rm) {
        debug_assert!(available && width >= Width::W32);
        self.with_register(Opcode::new(Prefix::XF3, Map::X0F, byte), width, dst, src);
    }

    pub fn popcnt(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.count_bits(self.features.popcnt, 0xb8, width, dst, src.into());
    }

    pub fn lzcnt(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.count_bits(self.features.lzcnt, 0xbd, width, dst, src.into());
    }

    pub fn tzcnt(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.count_bits(self.features.bmi1, 0xbc, width, dst, src.into());
    }

    pub fn bsf(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::escaped(0xbc), width, dst, src.into());
    }

    pub fn bsr(&mut self, width: Width, dst: Gpr, src: impl Into<Rm>) {
        self.with_register(Opcode::escaped(0xbd), width, dst, src.into());
    }

    pub fn bswap(&mut self, width: Width, register: Gpr) {
        debug_assert!(width >= Width::W32);
        self.register_in_opcode(width == Width::W64, &[0x0f], 0xc8, register);
    }

    /// Copies a bit to the carry flag, and then changes it as `op` says.
    pub fn bit_test(&mut self, op: BitTest, width: Width, operand: impl Into<Rm>, bit: u8) {
        self.with_extension(Opcode::escaped(0xba).with_immediate(1), width, op as u8, operand.into(), bit.into());
    }

    pub fn push(&mut self, src: impl Into<Rm>) {
        match src.into() {
            Rm::Register(number) => self.register_in_opcode(false, &[], 0x50, Gpr(number)),
            memory => self.legacy(Opcode::primary(0xff), 6, memory),
        }
    }

    pub fn push_imm(&mut self, value: i32) {
        match i8::try_from(value) {
            Ok(byte) => self.emit_bytes(&[0x6a, byte as u8]),
            Err(_) => {
                self.emit_u8(0x68);
                self.emit_operand(value);
            }
        }
    }

    pub fn pop(&mut self, dst: impl Into<Rm>) {
        match dst.into() {
            Rm::Register(number) => self.register_in_opcode(false, &[], 0x58, Gpr(number)),
            memory => self.legacy(Opcode::primary(0x8f), 0, memory),
        }
    }

    /// Makes the next instruction atomic.
    pub fn lock(&mut self) {
        self.emit_u8(0xf0);
    }

    /// Stores `new` if the memory equals `rax`, and else loads it into `rax`.
    pub fn lock_cmpxchg(&mut self, width: Width, dst: Address, new: Gpr) {
        self.lock();
        self.with_register(Opcode::escaped(0xb1), width, new, dst.into());
    }

    pub fn lock_xadd(&mut self, width: Width, dst: Address, addend: Gpr) {
        self.lock();
        self.with_register(Opcode::escaped(0xc1), width, addend, dst.into());
    }

    /// Atomic if `left` is in memory.
    pub fn xchg(&mut self, width: Width, left: impl Into<Rm>, right: Gpr) {
        self.with_register(Opcode::primary(0x87), width, right, left.into());
    }

    pub fn mfence(&mut self) {
        self.emit_bytes(&[0x0f, 0xae, 0xf0]);
    }

    pub fn lfence(&mut self) {
        self.emit_bytes(&[0x0f, 0xae, 0xe8]);
    }

    pub fn sfence(&mut self) {
        self.emit_bytes(&[0x0f, 0xae, 0xf8]);
    }

    /// Orders earlier stores before later loads, faster than `mfence`. Clobbers the flags.
    pub fn store_load_fence(&mut self) {
        self.lock();
        // Below the stack pointer, so that it does not wait for a slot that is in use.
        self.alu_imm(Alu::Add, Width::W32, Address::at(RSP, -64), 0);
    }

    pub fn pause(&mut self) {
        self.emit_bytes(&[0xf3, 0x90]);
    }

    pub fn stmxcsr(&mut self, address: Address) {
        self.legacy(Opcode::escaped(0xae), 3, address.into());
    }

    pub fn prefetchw(&mut self, address: Address) {
        self.legacy(Opcode::escaped(0x0d), 1, address.into());
    }

    /// Copies `rcx` bytes from `rsi` to `rdi`.
    pub fn rep_movsb(&mut self) {
        self.emit_bytes(&[0xf3, 0xa4]);
    }

    /// Fills `rcx` bytes at `rdi` with `al`.
    pub fn rep_stosb(&mut self) {
        self.emit_bytes(&[0xf3, 0xaa]);
    }
}

impl Assembler {
    /// Packs the bits of `src` that `mask` selects.
    pub fn pext(&mut self, width: Width, dst: Gpr, src: Gpr, mask: impl Into<Rm>) {
        self.move_bits(Prefix::XF3, width, dst, src, mask.into());
    }

    /// Spreads the low bits of `src` over those of `mask`.
    pub fn pdep(&mut self, width: Width, dst: Gpr, src: Gpr, mask: impl Into<Rm>) {
        self.move_bits(Prefix::XF2, width, dst, src, mask.into());
    }

    fn move_bits(&mut self, prefix: Prefix, width: Width, dst: Gpr, src: Gpr, mask: Rm) {
        debug_assert!(self.features.bmi2);
        self.vex(Opcode::new(prefix, Map::X0F38, 0xf5).wide_if(width == Width::W64), false, dst.0, src.0, mask);
    }
}
