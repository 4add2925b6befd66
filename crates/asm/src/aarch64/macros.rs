//! The AArch64 side of the macro assembler.
//!
//! What x86-64 does with an operand in memory or a wide immediate goes through the two temporaries here, which no
//! portable code can name. The link register holds the return address from a call until `enter_frame`, and again after
//! `leave_frame`.

use abi::frame::INCOMING_ARGUMENTS;
use abi::{Fpr, Gpr, Target};
use vmdata::LowAddress;

use super::sequences::{FIRST, SECOND};
use super::{
    Alu, Assembler, Barrier, Cc, Choice, FP, FloatBinary, LR, Lanewise, Mode, Part, SP, Shift, TARGET, Unary, ZR,
};
use crate::Width::{W8, W16, W32, W64};
use crate::{
    Address, BinaryOp, Condition, Division, Exchange, Fence, FloatOp, Label, MacroAssembler, Operand, Precision, Width,
};

impl Assembler {
    /// Sets the flags for `left` against `right`, in 32 or 64 bits.
    pub fn compare(&mut self, width: Width, left: Operand, right: Operand) {
        let left = if left == SP.into() { SP } else { self.operand_in(FIRST, width, left) };
        self.operate(Alu::Subs, width, ZR, left, right);
    }

    /// Sets the flags for the bits that `value` and `mask` have in common.
    pub fn test_bits(&mut self, width: Width, value: Operand, mask: Operand) {
        let value = self.operand_in(FIRST, width, value);
        self.operate(Alu::Ands, width, ZR, value, mask);
    }

    pub fn remainder(&mut self, signed: bool, width: Width, dst: Gpr, dividend: Gpr, divisor: Gpr) {
        self.div(signed, width, FIRST, dividend, divisor);
        self.msub(width, dst, FIRST, divisor, dividend);
    }

    /// An operand of 8 or 16 bits as one of 32 that compares the same.
    fn widened(&mut self, temporary: Gpr, signed: bool, width: Width, operand: Operand) -> Operand {
        let unused = 32 - 8 * width.bytes();
        match operand {
            Operand::Immediate(value) if signed => return (value << unused >> unused).into(),
            Operand::Immediate(value) => return (((value as u32) << unused >> unused) as i32).into(),
            Operand::Memory(_) if !signed => _ = self.operand_in(temporary, width, operand),
            _ => {
                let narrow = self.operand_in(temporary, width, operand);
                self.extend(signed, W32, width, temporary, narrow);
            }
        }
        temporary.into()
    }

    fn shift_by(&mut self, shift: Shift, width: Width, dst: Gpr, src: Gpr, count: Operand) {
        if let Operand::Immediate(count) = count {
            return self.shift_imm(shift, width, dst, src, count as u32 % (width.bytes() * 8));
        }
        let count = self.operand_in(SECOND, W32, count);
        self.shift(shift, width, dst, src, count);
    }

    /// `dst = equal ? 0 : negative ? -1 : 1`, by the flags.
    fn flags_to_sign(&mut self, dst: Gpr, negative: Cc) {
        self.cset(dst, Cc::Ne);
        self.csel(Choice::Negated, W32, dst, dst, dst, negative.negated());
    }

    /// Changes what a counter holds, with the flags that `op` gives.
    fn update(&mut self, op: Alu, width: Width, counter: Address, amount: u32) {
        let mode = self.mode_through(FIRST, counter, width.log2_bytes());
        self.ldr(width, SECOND, mode);
        self.alu_imm(op, width, SECOND, SECOND, amount.into());
        self.str(width, SECOND, mode);
    }

    /// The register that holds where a jump or call goes.
    fn destination(&mut self, target: Operand) -> Gpr {
        let Operand::Memory(word) = target else { return self.operand_in(FIRST, W64, target) };
        self.load_acquire(W64, FIRST, word);
        FIRST
    }
}

impl MacroAssembler for Assembler {
    const TARGET: &'static Target = &TARGET;
    const MAX_CODE_BYTES: u32 = 1 << 20;

    fn into_code(self, base: LowAddress) -> Vec<u8> {
        self.finish(base.0)
    }

    fn align_code(&mut self) {
        self.align(16);
    }

    fn load(&mut self, width: Width, dst: Gpr, src: impl Into<Operand>) {
        match (src.into(), width) {
            (Operand::Register(src), W64) if src == dst => {}
            (Operand::Register(src), W32 | W64) => self.mov(width, dst, src),
            (Operand::Register(src), W8 | W16) => self.extend(false, W32, width, dst, src),
            (src, _) if dst == SP => {
                let value = self.operand_in(FIRST, width, src);
                self.mov(W64, SP, value);
            }
            (Operand::Immediate(value), _) => {
                self.mov_imm(dst, i64::from(value) & (u64::MAX >> (64 - width.bytes() * 8)) as i64)
            }
            (Operand::Memory(address), _) => {
                let mode = self.mode_through(FIRST, address, width.log2_bytes());
                self.ldr(width, dst, mode);
            }
        }
    }

    fn load_acquire(&mut self, width: Width, dst: Gpr, src: Address) {
        let address = self.address_in_register(src);
        self.ldar(width, dst, address);
    }

    fn load_signed(&mut self, to: Width, from: Width, dst: Gpr, src: impl Into<Operand>) {
        match src.into() {
            Operand::Register(src) => self.extend(true, to, from, dst, src),
            Operand::Memory(address) => {
                let mode = self.mode_through(FIRST, address, from.log2_bytes());
                self.ldrs(to, from, dst, mode);
            }
            Operand::Immediate(_) => panic!("this operand cannot be an immediate"),
        }
    }

    fn load_big_endian(&mut self, width: Width, signed: bool, dst: Gpr, src: Address) {
        self.load(width, dst, src);
        self.unary(if width == W16 { Unary::ReverseHalves } else { Unary::ReverseBytes }, W32, dst, dst);
        if signed {
            self.extend(true, W64, width, dst, dst);
        }
    }

    fn load_constant(&mut self, dst: Gpr, value: i64) {
        self.mov_imm(dst, value);
    }

    fn load_address(&mut self, dst: Gpr, address: Address) {
        self.address_through(FIRST, dst, address);
    }

    fn load_label(&mut self, dst: Gpr, label: Label) {
        self.adr(dst, label);
    }

    fn store(&mut self, width: Width, dst: Address, src: impl Into<Operand>) {
        let src = self.operand_in(SECOND, width, src.into());
        let mode = self.mode_through(FIRST, dst, width.log2_bytes());
        self.str(width, src, mode);
    }

    fn binary(&mut self, op: BinaryOp, width: Width, dst: Gpr, left: Gpr, right: impl Into<Operand>) {
        let right = right.into();
        let alu = match op {
            BinaryOp::ShiftLeft => return self.shift_by(Shift::Lsl, width, dst, left, right),
            BinaryOp::ShiftRight => return self.shift_by(Shift::Asr, width, dst, left, right),
            BinaryOp::ShiftRightUnsigned => return self.shift_by(Shift::Lsr, width, dst, left, right),
            BinaryOp::Mul => {
                let right = self.operand_in(SECOND, width, right);
                return self.madd(width, dst, left, right, ZR);
            }
            BinaryOp::Add => Alu::Add,
            BinaryOp::Sub => Alu::Sub,
            BinaryOp::And => Alu::And,
            BinaryOp::Or => Alu::Orr,
            BinaryOp::Xor => Alu::Eor,
        };
        self.operate(alu, width, dst, left, right);
    }

    fn negate(&mut self, width: Width, register: Gpr) {
        self.alu(Alu::Sub, width, register, ZR, register);
    }

    fn divide(&mut self, wanted: Division, width: Width, dst: Gpr, dividend: Gpr, divisor: Gpr) {
        match wanted {
            Division::Quotient => self.div(true, width, dst, dividend, divisor),
            Division::Remainder => self.remainder(true, width, dst, dividend, divisor),
        }
    }

    fn compare_to_sign(&mut self, width: Width, dst: Gpr, left: Gpr, right: impl Into<Operand>) {
        self.compare(width, left.into(), right.into());
        self.flags_to_sign(dst, Cc::Lt);
    }

    fn add_to_memory(&mut self, width: Width, dst: Address, amount: i32) {
        self.update(if amount < 0 { Alu::Sub } else { Alu::Add }, width, dst, amount.unsigned_abs());
    }

    fn count_down(&mut self, counter: Address, expired: Label) {
        self.update(Alu::Subs, W32, counter, 1);
        self.b_if(Cc::Mi, expired);
    }

    fn compare_and_swap(&mut self, word: Address, expected: Gpr, new: Gpr, failed: Label) {
        self.compare_exchange(W64, SECOND, word, expected, new);
        self.b_if(Cc::Ne, failed);
    }

    fn exchange_shifted(&mut self, width: Width, word: Address, operands: Exchange, shift: u8) -> Option<Gpr> {
        let shifted = |masm: &mut Self, input: Gpr, scratch: usize| {
            if shift == 0 {
                return input;
            }
            masm.shift_imm(Shift::Lsr, W64, TARGET.scratch[scratch], input, shift.into());
            TARGET.scratch[scratch]
        };
        if let Some(expected) = operands.expected {
            let (expected, new) = (shifted(self, expected, 0), shifted(self, operands.new, 1));
            self.compare_exchange(width, operands.old, word, expected, new);
        } else {
            let new = shifted(self, operands.new, 0);
            self.exchange(width, operands.old, word, new);
        }
        None
    }

    /// Most cores ignore `yield`, while this holds them up briefly.
    fn spin_wait(&mut self) {
        self.isb();
    }

    fn branch_if_float_mode_differs(&mut self, scratch: Gpr, target: Label) {
        self.mrs_fpcr(scratch);
        self.branch_if_not_zero(Width::W32, scratch, target);
    }

    fn fence(&mut self, fence: Fence) {
        self.dmb(match fence {
            Fence::Acquire => Barrier::Loads,
            Fence::StoreStore => Barrier::Stores,
            Fence::Release | Fence::Full => Barrier::All,
        });
    }

    fn load_float(&mut self, precision: Precision, dst: Fpr, src: Address) {
        self.load_part(precision.into(), dst, src);
    }

    fn store_float(&mut self, precision: Precision, dst: Address, src: Fpr) {
        self.store_part(precision.into(), dst, src);
    }

    fn vector_bytes(&self) -> usize {
        Self::TARGET.vector_bytes as usize
    }

    fn load_vector(&mut self, dst: Fpr, src: Address) {
        self.load_part(Part::Q, dst, src);
    }

    fn store_vector(&mut self, dst: Address, src: Fpr) {
        self.store_part(Part::Q, dst, src);
    }

    fn copy_vector(&mut self, dst: Fpr, src: Fpr) {
        self.copy_float(dst, src);
    }

    fn end_vectors(&mut self) {}

    fn copy_float(&mut self, dst: Fpr, src: Fpr) {
        if dst != src {
            self.lanewise(Lanewise::Or, W8, dst, src, src);
        }
    }

    fn bits_to_float(&mut self, precision: Precision, dst: Fpr, src: Gpr) {
        self.fmov_to_fpr(precision, dst, src);
    }

    fn float_to_bits(&mut self, precision: Precision, dst: Gpr, src: Fpr) {
        self.fmov_from_fpr(precision, dst, src);
    }

    fn float_binary(&mut self, op: FloatOp, precision: Precision, dst: Fpr, right: Fpr) {
        let op = match op {
            FloatOp::Add => FloatBinary::Add,
            FloatOp::Sub => FloatBinary::Sub,
            FloatOp::Mul => FloatBinary::Mul,
            FloatOp::Div => FloatBinary::Div,
        };
        self.fbinary(op, precision, dst, dst, right);
    }

    fn float_compare_to_sign(&mut self, precision: Precision, dst: Gpr, left: Fpr, right: Fpr, unordered: i32) {
        // "Less" holds for NaN too, and "minus" does not.
        self.fcmp(precision, left, right);
        self.flags_to_sign(dst, if unordered < 0 { Cc::Lt } else { Cc::Mi });
    }

    fn integer_to_float(&mut self, to: Precision, from: Width, dst: Fpr, src: Gpr) {
        self.scvtf(to, from, dst, src);
    }

    fn float_to_integer(&mut self, to: Width, from: Precision, dst: Gpr, src: Fpr) {
        self.fcvtzs(to, from, dst, src);
    }

    fn change_precision(&mut self, from: Precision, dst: Fpr, src: Fpr) {
        self.fcvt(from, dst, src);
    }

    fn jump(&mut self, target: Label) {
        self.b(target);
    }

    fn branch(
        &mut self,
        when: Condition,
        mut width: Width,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
        target: Label,
    ) {
        use Condition::*;
        let (mut left, mut right) = (left.into(), right.into());
        if width < W32 {
            let signed = matches!(when, Less | LessOrEqual | Greater | GreaterOrEqual);
            (left, right) = (self.widened(FIRST, signed, width, left), self.widened(SECOND, signed, width, right));
            width = W32;
        }
        if let (Equal | NotEqual, Operand::Immediate(0)) = (when, right) {
            let value = self.operand_in(FIRST, width, left);
            return if when == Equal { self.cbz(width, value, target) } else { self.cbnz(width, value, target) };
        }
        self.compare(width, left, right);
        self.b_if(when.into(), target);
    }

    fn branch_if_any(&mut self, width: Width, value: impl Into<Operand>, mask: i32, target: Label) {
        self.test_bits(width, value.into(), mask.into());
        self.b_if(Cc::Ne, target);
    }

    fn branch_if_none(&mut self, width: Width, value: impl Into<Operand>, mask: i32, target: Label) {
        self.test_bits(width, value.into(), mask.into());
        self.b_if(Cc::Eq, target);
    }

    fn jump_to(&mut self, target: impl Into<Operand>) {
        match target.into() {
            Operand::Immediate(address) => self.b_absolute(address as u32),
            target => {
                let register = self.destination(target);
                self.br(register);
            }
        }
    }

    fn jump_through(&mut self, table: Label, index: Gpr) {
        self.adr(FIRST, table);
        self.ldr(W32, FIRST, Mode::Scaled(FIRST, index));
        self.br(FIRST);
    }

    fn emit_table(&mut self, table: Label, targets: impl IntoIterator<Item = Label>) {
        self.bind(table);
        targets.into_iter().for_each(|target| self.emit_label_address(target));
    }

    fn call_label(&mut self, target: Label) {
        self.bl(target);
    }

    fn call_to(&mut self, target: impl Into<Operand>) {
        match target.into() {
            Operand::Immediate(address) => self.bl_absolute(address as u32),
            target => {
                let register = self.destination(target);
                self.blr(register);
            }
        }
    }

    fn set_return_address(&mut self, address: Gpr) {
        self.mov(W64, LR, address);
    }

    fn return_to_caller(&mut self) {
        self.ret();
    }

    fn trap(&mut self) {
        self.udf();
    }

    fn enter_frame(&mut self) {
        self.stp_after_step([FP, LR], SP, -INCOMING_ARGUMENTS);
        self.mov(W64, FP, SP);
    }

    fn leave_frame(&mut self) {
        self.mov(W64, SP, FP);
        self.ldp_before_step([FP, LR], SP, INCOMING_ARGUMENTS);
    }

    fn extend_stack(&mut self, bytes: u32) {
        self.subtract(SP, bytes as i32);
    }
}
