//! The x86-64 side of the macro assembler.

use abi::{Fpr, Gpr, Target};
use vmdata::LowAddress;

use super::VectorSize::V128;
use super::{Alu, Assembler, BitTest, Cc, Packed, RAX, RBP, RCX, RDX, RSP, Rm, Scalar, Shift, TARGET, Unary};
use crate::Width::{W8, W16, W32, W64};
use crate::{
    Address, BinaryOp, Condition, Division, Exchange, Fence, FloatOp, Label, MacroAssembler, Operand, Precision, Width,
};

const SCRATCH: [Gpr; 2] = TARGET.scratch;

fn register_or_memory(operand: Operand) -> Rm {
    match operand {
        Operand::Register(register) => register.into(),
        Operand::Memory(address) => address.into(),
        Operand::Immediate(_) => panic!("this operand cannot be an immediate"),
    }
}

impl Assembler {
    /// Sets the flags for `left` against `right`.
    pub fn compare(&mut self, width: Width, left: Operand, right: Operand) {
        match (left, right) {
            (Operand::Register(left), Operand::Immediate(0)) => self.test(width, left, left),
            (left, Operand::Immediate(value)) => self.alu_imm(Alu::Cmp, width, register_or_memory(left), value),
            (Operand::Register(left), right) => self.alu(Alu::Cmp, width, left, register_or_memory(right)),
            (Operand::Memory(left), Operand::Register(right)) => self.alu_store(Alu::Cmp, width, left, right),
            _ => panic!("cannot compare {left:?} with {right:?}"),
        }
    }

    /// Java's division of `rax` by a non-zero `divisor`, which is neither `rax` nor `rdx`. Leaves the quotient in `rax`
    /// and the remainder in `rdx`.
    pub fn divide_rax(&mut self, width: Width, divisor: Gpr) {
        let (ordinary, done) = (self.new_label(), self.new_label());
        // The instruction faults on the least integer over -1.
        self.alu_imm(Alu::Cmp, width, divisor, -1);
        self.jcc_short(Cc::Ne, ordinary);
        self.unary(Unary::Neg, width, RAX);
        self.alu(Alu::Xor, W32, RDX, RDX);
        self.jmp_short(done);
        self.bind(ordinary);
        self.extend_sign_into_rdx(width);
        self.unary(Unary::Idiv, width, divisor);
        self.bind(done);
    }

    fn shift(&mut self, op: Shift, width: Width, dst: Gpr, src: Gpr, count: Operand) {
        match count {
            Operand::Immediate(count) => {
                self.copy(dst, src);
                match count as u32 % (width.bytes() * 8) {
                    0 => self.load(width, dst, dst),
                    count => self.shift_imm(op, width, dst, count as u8),
                }
            }
            Operand::Register(count) if self.features.bmi2 => self.shiftx(op, width, dst, src, count),
            _ => {
                debug_assert!(!SCRATCH.iter().any(|&scratch| count.uses(scratch)));
                self.load(width, SCRATCH[0], src);
                self.copy(SCRATCH[1], RCX);
                self.load(W32, RCX, count);
                self.shift_cl(op, width, SCRATCH[0]);
                self.copy(RCX, SCRATCH[1]);
                self.copy(dst, SCRATCH[0]);
            }
        }
    }

    fn test_bits(&mut self, width: Width, value: Operand, mask: i32) {
        let width = if (0..0x100).contains(&mask) { W8 } else { width };
        self.test_imm(width, register_or_memory(value), mask);
    }

    /// `dst = (positive ? 1 : 0) - (negative ? 1 : 0)`, by the flags.
    fn flags_to_sign(&mut self, dst: Gpr, positive: Cc, negative: Cc) {
        self.setcc(positive, SCRATCH[0]);
        self.setcc(negative, SCRATCH[1]);
        self.alu(Alu::Sub, W8, SCRATCH[0], SCRATCH[1]);
        self.movsx(W32, W8, dst, SCRATCH[0]);
    }
}

impl MacroAssembler for Assembler {
    const TARGET: &'static Target = &TARGET;
    const MAX_CODE_BYTES: u32 = 1 << 31;

    fn into_code(self, base: LowAddress) -> Vec<u8> {
        self.finish(base.0)
    }

    fn align_code(&mut self) {
        self.align(16);
    }

    fn load(&mut self, width: Width, dst: Gpr, src: impl Into<Operand>) {
        match src.into() {
            Operand::Immediate(value) => {
                let mask = u64::MAX >> (64 - width.bytes() * 8);
                self.mov_imm(dst, i64::from(value) & mask as i64);
            }
            Operand::Register(src) if src == dst && width == W64 => {}
            src => self.movzx(width, dst, register_or_memory(src)),
        }
    }

    fn load_acquire(&mut self, width: Width, dst: Gpr, src: Address) {
        self.load(width, dst, src);
    }

    fn load_signed(&mut self, to: Width, from: Width, dst: Gpr, src: impl Into<Operand>) {
        self.movsx(to, from, dst, register_or_memory(src.into()));
    }

    fn load_big_endian(&mut self, width: Width, signed: bool, dst: Gpr, src: Address) {
        self.movzx(width, dst, src);
        if width == W16 {
            self.shift_imm(Shift::Rol, W16, dst, 8);
        } else {
            self.bswap(W32, dst);
        }
        if signed {
            self.movsx(W64, width, dst, dst);
        }
    }

    fn load_constant(&mut self, dst: Gpr, value: i64) {
        self.mov_imm(dst, value);
    }

    fn load_address(&mut self, dst: Gpr, address: Address) {
        self.lea(W64, dst, address);
    }

    fn load_label(&mut self, dst: Gpr, label: Label) {
        self.mov_label(dst, label);
    }

    fn store(&mut self, width: Width, dst: Address, src: impl Into<Operand>) {
        match src.into() {
            Operand::Register(src) => self.mov_store(width, dst, src),
            Operand::Immediate(value) => self.mov_store_imm(width, dst, value),
            Operand::Memory(_) => panic!("a store takes a register or an immediate"),
        }
    }

    fn binary(&mut self, op: BinaryOp, width: Width, dst: Gpr, left: Gpr, right: impl Into<Operand>) {
        let right = right.into();
        debug_assert!(dst == left || !right.uses(dst));
        let alu = match (op, right) {
            (BinaryOp::ShiftLeft, _) => return self.shift(Shift::Shl, width, dst, left, right),
            (BinaryOp::ShiftRight, _) => return self.shift(Shift::Sar, width, dst, left, right),
            (BinaryOp::ShiftRightUnsigned, _) => return self.shift(Shift::Shr, width, dst, left, right),
            (BinaryOp::Mul, Operand::Immediate(factor)) => return self.imul_imm(width, dst, left, factor),
            (BinaryOp::Mul, _) => {
                self.copy(dst, left);
                return self.imul(width, dst, register_or_memory(right));
            }
            (BinaryOp::Add, Operand::Immediate(amount)) if dst != left => {
                return self.lea(width, dst, Address::at(left, amount));
            }
            (BinaryOp::Add | BinaryOp::Sub, Operand::Immediate(0)) if width == W64 => return self.copy(dst, left),
            (BinaryOp::Add, _) => Alu::Add,
            (BinaryOp::Sub, _) => Alu::Sub,
            (BinaryOp::And, _) => Alu::And,
            (BinaryOp::Or, _) => Alu::Or,
            (BinaryOp::Xor, _) => Alu::Xor,
        };
        self.copy(dst, left);
        match right {
            Operand::Immediate(value) => self.alu_imm(alu, width, dst, value),
            _ => self.alu(alu, width, dst, register_or_memory(right)),
        }
    }

    fn negate(&mut self, width: Width, register: Gpr) {
        self.unary(Unary::Neg, width, register);
    }

    fn divide(&mut self, wanted: Division, width: Width, dst: Gpr, dividend: Gpr, divisor: Gpr) {
        self.copy(SCRATCH[1], divisor);
        self.copy(RAX, dividend);
        self.divide_rax(width, SCRATCH[1]);
        self.copy(dst, if wanted == Division::Quotient { RAX } else { RDX });
    }

    fn compare_to_sign(&mut self, width: Width, dst: Gpr, left: Gpr, right: impl Into<Operand>) {
        self.compare(width, left.into(), right.into());
        self.flags_to_sign(dst, Cc::G, Cc::L);
    }

    fn add_to_memory(&mut self, width: Width, dst: Address, amount: i32) {
        self.alu_imm(Alu::Add, width, dst, amount);
    }

    fn count_down(&mut self, counter: Address, expired: Label) {
        self.alu_imm(Alu::Sub, W32, counter, 1);
        self.jcc(Cc::S, expired);
    }

    fn compare_and_swap(&mut self, word: Address, expected: Gpr, new: Gpr, failed: Label) {
        debug_assert!(expected != new && !word.uses(expected));
        // The instruction expects its value in rax, so the two registers trade places around it.
        let traded = |register| if register == RAX { expected } else { register };
        let word = Address { base: word.base.map(traded), index: word.index.map(traded), ..word };
        let trade = |assembler: &mut Assembler| {
            if expected != RAX {
                assembler.xchg(W64, RAX, expected);
            }
        };
        trade(self);
        self.lock_cmpxchg(W64, word, traded(new));
        trade(self);
        self.jcc(Cc::Ne, failed);
    }

    fn exchange_shifted(&mut self, width: Width, word: Address, operands: Exchange, shift: u8) -> Option<Gpr> {
        let new = SCRATCH[1];
        self.copy(new, operands.new);
        if shift != 0 {
            [new].into_iter().chain(operands.expected).for_each(|input| self.shift_imm(Shift::Shr, W64, input, shift));
        }
        if let Some(expected) = operands.expected {
            assert_eq!(expected, RAX);
            self.lock_cmpxchg(width, word, new);
        } else {
            self.xchg(width, word, new);
        }
        Some(operands.expected.unwrap_or(new))
    }

    fn spin_wait(&mut self) {
        self.pause();
    }

    fn branch_if_float_mode_differs(&mut self, _: Gpr, target: Label) {
        // The six lowest bits record past exceptions. Two compares do not wait for each other, as a mask and a compare would.
        const ALL_MASKED: i32 = 0x3f << 7;
        let place = Address::at(TARGET.stack_pointer, -8);
        self.stmxcsr(place);
        self.branch(Condition::Less, W32, place, ALL_MASKED, target);
        self.branch(Condition::Greater, W32, place, ALL_MASKED | 0x3f, target);
    }

    fn fence(&mut self, fence: Fence) {
        if fence == Fence::Full {
            self.store_load_fence();
        }
    }

    fn load_float(&mut self, precision: Precision, dst: Fpr, src: Address) {
        self.movs_load(precision, dst, src);
    }

    fn store_float(&mut self, precision: Precision, dst: Address, src: Fpr) {
        self.movs_store(precision, dst, src);
    }

    fn vector_bytes(&self) -> usize {
        if self.vector_size() == V128 { 16 } else { 32 }
    }

    fn load_vector(&mut self, dst: Fpr, src: Address) {
        self.movups(self.vector_size(), dst, src);
    }

    fn store_vector(&mut self, dst: Address, src: Fpr) {
        self.movups_store(self.vector_size(), dst, src);
    }

    fn copy_vector(&mut self, dst: Fpr, src: Fpr) {
        self.movaps(self.vector_size(), dst, src);
    }

    fn end_vectors(&mut self) {
        if self.vector_size() != V128 {
            self.vzeroupper();
        }
    }

    fn copy_float(&mut self, dst: Fpr, src: Fpr) {
        if dst != src {
            self.movaps(V128, dst, src);
        }
    }

    fn bits_to_float(&mut self, precision: Precision, dst: Fpr, src: Gpr) {
        self.mov_to_fpr(precision.width(), dst, src);
    }

    fn float_to_bits(&mut self, precision: Precision, dst: Gpr, src: Fpr) {
        self.mov_from_fpr(precision.width(), dst, src);
    }

    fn float_binary(&mut self, op: FloatOp, precision: Precision, dst: Fpr, right: Fpr) {
        let op = match op {
            FloatOp::Add => Scalar::Add,
            FloatOp::Sub => Scalar::Sub,
            FloatOp::Mul => Scalar::Mul,
            FloatOp::Div => Scalar::Div,
        };
        self.scalar(op, precision, dst, dst, right);
    }

    fn float_compare_to_sign(&mut self, precision: Precision, dst: Gpr, left: Fpr, right: Fpr, unordered: i32) {
        // NaN looks like "below", so the order of the operands decides which sign it gets.
        if unordered < 0 {
            self.ucomis(precision, left, right);
            self.flags_to_sign(dst, Cc::A, Cc::B);
        } else {
            self.ucomis(precision, right, left);
            self.flags_to_sign(dst, Cc::B, Cc::A);
        }
    }

    fn integer_to_float(&mut self, to: Precision, from: Width, dst: Fpr, src: Gpr) {
        self.packed(Packed::Xor, V128, dst, dst, dst);
        self.cvt_from_int(to, from, dst, src);
    }

    fn float_to_integer(&mut self, to: Width, from: Precision, dst: Gpr, src: Fpr) {
        let done = self.new_label();
        self.cvtt_to_int(to, from, dst, src);
        // Only the least integer, which also stands for every failure, overflows when 1 is subtracted.
        self.alu_imm(Alu::Cmp, to, dst, 1);
        self.jcc_short(Cc::No, done);
        self.mov_imm(dst, 0);
        self.ucomis(from, src, src);
        self.jcc_short(Cc::P, done);
        // Saturate: make the least or the greatest integer from the input's sign bit.
        self.mov_from_fpr(from.width(), dst, src);
        self.movsx(W64, from.width(), dst, dst);
        self.shift_imm(Shift::Sar, W64, dst, 63);
        self.unary(Unary::Not, to, dst);
        self.bit_test(BitTest::Btc, to, dst, to.bytes() as u8 * 8 - 1);
        self.bind(done);
    }

    fn change_precision(&mut self, from: Precision, dst: Fpr, src: Fpr) {
        self.cvt_precision(from, dst, src);
    }

    fn jump(&mut self, target: Label) {
        self.jmp(target);
    }

    fn branch(
        &mut self,
        when: Condition,
        width: Width,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
        target: Label,
    ) {
        self.compare(width, left.into(), right.into());
        self.jcc(when.into(), target);
    }

    fn branch_if_any(&mut self, width: Width, value: impl Into<Operand>, mask: i32, target: Label) {
        self.test_bits(width, value.into(), mask);
        self.jcc(Cc::Ne, target);
    }

    fn branch_if_none(&mut self, width: Width, value: impl Into<Operand>, mask: i32, target: Label) {
        self.test_bits(width, value.into(), mask);
        self.jcc(Cc::E, target);
    }

    fn jump_to(&mut self, target: impl Into<Operand>) {
        match target.into() {
            Operand::Immediate(address) => self.jmp_absolute(address as u32),
            target => self.jmp_indirect(register_or_memory(target)),
        }
    }

    fn jump_through(&mut self, table: Label, index: Gpr) {
        self.jmp_indirect(Rm::Table { table, index, shift: W64.log2_bytes() });
    }

    fn emit_table(&mut self, table: Label, targets: impl IntoIterator<Item = Label>) {
        self.align(W64.bytes());
        self.bind(table);
        for target in targets {
            self.emit_label_address(target);
            self.emit_i32(0);
        }
    }

    fn call_label(&mut self, target: Label) {
        self.call(target);
    }

    fn call_to(&mut self, target: impl Into<Operand>) {
        match target.into() {
            Operand::Immediate(address) => self.call_absolute(address as u32),
            target => self.call_indirect(register_or_memory(target)),
        }
    }

    fn set_return_address(&mut self, address: Gpr) {
        self.push(address);
    }

    fn return_to_caller(&mut self) {
        self.ret();
    }

    fn trap(&mut self) {
        self.ud2();
    }

    fn enter_frame(&mut self) {
        self.push(RBP);
        self.mov(W64, RBP, RSP);
    }

    fn leave_frame(&mut self) {
        self.leave();
    }

    fn extend_stack(&mut self, bytes: u32) {
        self.mov(W64, SCRATCH[0], Address::at(RSP, 0));
        self.alu_imm(Alu::Sub, W64, RSP, bytes as i32);
        self.mov_store(W64, Address::at(RSP, 0), SCRATCH[0]);
    }
}
