//! Integer and floating-point arithmetic, and conversions.

use abi::Gpr;
use abi::x86_64::RDX;
use asm::Width::{W8, W16, W32, W64};
use asm::x86_64::VectorSize::V128;
use asm::x86_64::{Alu, Cc, Packed, Rm, Rounding, Scalar, Shift, Unary};
use asm::{Address, Condition, MacroAssembler, Precision, Width};

use super::Form;
use crate::backend::encoder::{Encoder, SCRATCH, SECOND_SCRATCH, precision_of};
use crate::backend::program::Inst;
use crate::backend::select::width_of;
use crate::ir::{BinaryOp, Type, UnaryOp};

fn is_register(operand: Rm, register: Gpr) -> bool {
    operand == Rm::from(register)
}

pub fn alu_of(op: BinaryOp) -> Alu {
    match op {
        BinaryOp::Add => Alu::Add,
        BinaryOp::Sub => Alu::Sub,
        BinaryOp::And => Alu::And,
        BinaryOp::Or => Alu::Or,
        BinaryOp::Xor => Alu::Xor,
        _ => panic!("{op:?} is not in the arithmetic group"),
    }
}

impl<'a> Encoder<'a> {
    fn copy(&mut self, width: Width, dst: Gpr, src: Gpr) {
        if dst != src {
            self.masm.mov(width, dst, src);
        }
    }

    pub fn integer_binary(&mut self, inst: &Inst, op: BinaryOp, width: Width) {
        let dst = inst.gpr_output();
        if inst.form == Form::Address {
            return self.masm.lea(width, dst, inst.memory().0);
        }
        match op {
            BinaryOp::Div | BinaryOp::Rem => self.divide(width, inst.gpr(1)),
            BinaryOp::UDiv | BinaryOp::URem => {
                self.masm.alu(Alu::Xor, W32, RDX, RDX);
                self.masm.unary(Unary::Div, width, inst.gpr(1));
            }
            BinaryOp::MulHigh => self.masm.unary(Unary::Imul, width, inst.gpr(1)),
            BinaryOp::UMulHigh => self.masm.unary(Unary::Mul, width, inst.gpr(1)),
            BinaryOp::Compress => self.masm.pext(width, dst, inst.gpr(0), inst.gpr(1)),
            BinaryOp::Expand => self.masm.pdep(width, dst, inst.gpr(0), inst.gpr(1)),
            BinaryOp::Shl => self.shift(inst, Shift::Shl, width),
            BinaryOp::Shr => self.shift(inst, Shift::Sar, width),
            BinaryOp::UShr => self.shift(inst, Shift::Shr, width),
            BinaryOp::RotateLeft => self.shift(inst, Shift::Rol, width),
            _ => match inst.immediate(1) {
                Some(immediate) => self.with_immediate(op, width, dst, inst.gpr(0), immediate),
                None => {
                    let right = self.rm(inst, 1);
                    self.with_operand(op, width, dst, inst.gpr(0), right);
                }
            },
        }
    }

    fn divide(&mut self, width: Width, divisor: Gpr) {
        let ordinary = |e: &mut Self, by_minus_one| {
            e.masm.branch(Condition::Equal, width, divisor, -1, by_minus_one);
            e.masm.extend_sign_into_rdx(width);
            e.masm.unary(Unary::Idiv, width, divisor);
        };
        self.with_slow_path(ordinary, move |e| e.masm.divide_rax(width, divisor));
    }

    fn with_immediate(&mut self, op: BinaryOp, width: Width, dst: Gpr, left: Gpr, immediate: i32) {
        match (op, immediate) {
            (BinaryOp::Mul, _) => self.masm.imul_imm(width, dst, left, immediate),
            (BinaryOp::Add, _) if dst != left => self.masm.lea(width, dst, Address::at(left, immediate)),
            (BinaryOp::And, 0xff) => self.masm.movzx(W8, dst, left),
            (BinaryOp::And, 0xffff) => self.masm.movzx(W16, dst, left),
            _ => {
                self.copy(width, dst, left);
                self.masm.alu_imm(alu_of(op), width, dst, immediate);
            }
        }
    }

    /// Only the right operand of a commutative operation can be in `dst`.
    fn with_operand(&mut self, op: BinaryOp, width: Width, dst: Gpr, left: Gpr, right: Rm) {
        let (left, right) = if is_register(right, dst) { (dst, left.into()) } else { (left, right) };
        match (op, right) {
            (BinaryOp::Add, Rm::Register(right)) if dst != left => {
                self.masm.lea(width, dst, Address::indexed(left, Gpr(right), 0, 0));
            }
            (BinaryOp::Mul, _) => {
                self.copy(width, dst, left);
                self.masm.imul(width, dst, right);
            }
            _ => {
                self.copy(width, dst, left);
                self.masm.alu(alu_of(op), width, dst, right);
            }
        }
    }

    fn shift(&mut self, inst: &Inst, op: Shift, width: Width) {
        let (dst, src) = (inst.gpr_output(), inst.gpr(0));
        match inst.immediate(1).map(|count| count as u32 % (width.bytes() * 8)) {
            Some(0) => self.masm.mov(width, dst, src),
            Some(1) if op == Shift::Shl => self.masm.lea(width, dst, Address::indexed(src, src, 0, 0)),
            Some(count) => {
                self.copy(width, dst, src);
                self.masm.shift_imm(op, width, dst, count as u8);
            }
            None if inst.inputs[1].need.fixed().is_none() => self.masm.shiftx(op, width, dst, src, inst.gpr(1)),
            None => {
                self.copy(width, dst, src);
                self.masm.shift_cl(op, width, dst);
            }
        }
    }

    pub fn float_binary(&mut self, inst: &Inst, op: BinaryOp, precision: Precision) {
        let (dst, left, right) = (inst.fpr_output(), inst.fpr(0), self.rm(inst, 1));
        let (scalar, if_equal) = match op {
            BinaryOp::Add => (Scalar::Add, None),
            BinaryOp::Sub => (Scalar::Sub, None),
            BinaryOp::Mul => (Scalar::Mul, None),
            BinaryOp::Div => (Scalar::Div, None),
            BinaryOp::Min => (Scalar::Min, Some(Packed::Or)),
            BinaryOp::Max => (Scalar::Max, Some(Packed::And)),
            _ => panic!("{op:?} is not for floats"),
        };
        let Some(if_equal) = if_equal else { return self.masm.scalar(scalar, precision, dst, left, right) };
        // The instruction ignores the sign of zero and drops a NaN. Both cases compare as equal.
        let nan = move |e: &mut Self| e.masm.scalar(Scalar::Add, precision, dst, left, right);
        let equal = move |e: &mut Self, nan| {
            e.masm.jcc(Cc::P, nan);
            e.masm.packed(if_equal, V128, dst, left, right);
        };
        let ordered = |e: &mut Self, equal| {
            e.masm.ucomis(precision, left, right);
            e.masm.jcc(Cc::E, equal);
            e.masm.scalar(scalar, precision, dst, left, right);
        };
        self.with_slow_path(ordered, move |e| e.with_slow_path(equal, nan));
    }

    /// The operands are the addend and then the factors.
    pub fn fused_multiply_add(&mut self, inst: &Inst, precision: Precision) {
        let right = self.rm(inst, 2);
        self.masm.copy_float(inst.fpr_output(), inst.fpr(0));
        self.masm.fmadd231(precision, inst.fpr_output(), inst.fpr(1), right);
    }

    pub fn unary(&mut self, inst: &Inst, op: UnaryOp, to: Type) {
        let from = self.graph[self.graph[inst.node].args[0]].ty;
        match (from.is_float(), to.is_float()) {
            (false, false) => self.integer_unary(inst, op, width_of(from), width_of(to)),
            (true, true) => self.float_unary(inst, op, precision_of(from)),
            (false, true) if op == UnaryOp::Bitcast => {
                self.masm.mov_to_fpr(width_of(to), inst.fpr_output(), inst.gpr(0))
            }
            (true, false) if op == UnaryOp::Bitcast => {
                self.masm.mov_from_fpr(width_of(to), inst.gpr_output(), inst.fpr(0))
            }
            (false, true) => {
                let (dst, src) = (inst.fpr_output(), self.rm(inst, 0));
                self.masm.packed(Packed::Xor, V128, dst, dst, dst);
                self.masm.cvt_from_int(precision_of(to), width_of(from), dst, src);
            }
            (true, false) => {
                let (to, from, dst, src) = (width_of(to), precision_of(from), inst.gpr_output(), inst.fpr(0));
                let in_range = |e: &mut Self, failed| {
                    e.masm.cvtt_to_int(to, from, dst, src);
                    e.masm.alu_imm(Alu::Cmp, to, dst, 1);
                    e.masm.jcc(Cc::O, failed);
                };
                self.with_slow_path(in_range, move |e| e.masm.float_to_integer(to, from, dst, src));
            }
        }
    }

    fn float_unary(&mut self, inst: &Inst, op: UnaryOp, from: Precision) {
        let (dst, src, sign) = (inst.fpr_output(), inst.fpr(0), 1 << (from.width().bytes() * 8 - 1));
        match op {
            UnaryOp::Neg | UnaryOp::Abs => {
                let (op, mask) = if op == UnaryOp::Neg { (Packed::Xor, sign) } else { (Packed::And, !sign) };
                let mask = Rm::Data(self.literal(mask));
                self.masm.packed(op, V128, dst, src, mask);
            }
            UnaryOp::Sqrt => self.masm.scalar(Scalar::Sqrt, from, dst, src, src),
            UnaryOp::Floor => self.masm.round(Rounding::Down, from, dst, src),
            UnaryOp::Ceil => self.masm.round(Rounding::Up, from, dst, src),
            UnaryOp::Rint => self.masm.round(Rounding::NearestEven, from, dst, src),
            UnaryOp::Convert => self.masm.cvt_precision(from, dst, src),
            _ => panic!("{op:?} is not for floats"),
        }
    }

    fn integer_unary(&mut self, inst: &Inst, op: UnaryOp, from: Width, to: Width) {
        let (dst, src, features) = (inst.gpr_output(), self.rm(inst, 0), self.machine.features);
        let bits = from.bytes() as i32 * 8;
        match op {
            UnaryOp::Neg => {
                self.copy(to, dst, inst.gpr(0));
                self.masm.unary(Unary::Neg, to, dst);
            }
            UnaryOp::ByteSwap => {
                self.copy(to, dst, inst.gpr(0));
                self.masm.bswap(to, dst);
            }
            UnaryOp::LeadingZeros if features.lzcnt => self.masm.lzcnt(from, dst, src),
            UnaryOp::LeadingZeros => {
                self.masm.mov_imm(SCRATCH, (2 * bits - 1).into());
                self.masm.bsr(from, dst, src);
                self.masm.cmov(Cc::E, W32, dst, SCRATCH);
                self.masm.alu_imm(Alu::Xor, W32, dst, bits - 1);
            }
            UnaryOp::TrailingZeros if features.bmi1 => self.masm.tzcnt(from, dst, src),
            UnaryOp::TrailingZeros => {
                self.masm.mov_imm(SCRATCH, bits.into());
                self.masm.bsf(from, dst, src);
                self.masm.cmov(Cc::E, W32, dst, SCRATCH);
            }
            UnaryOp::BitCount if features.popcnt => self.masm.popcnt(from, dst, src),
            UnaryOp::BitCount => self.count_bits_by_clearing(from, dst, src),
            UnaryOp::ExtendI8 => self.masm.movsx(W32, W8, dst, src),
            UnaryOp::ExtendI16 => self.masm.movsx(W32, W16, dst, src),
            UnaryOp::Convert if to == W64 => self.masm.movsx(W64, W32, dst, src),
            UnaryOp::ZeroExtend if is_register(src, dst) && self.graph[inst.inputs[0].value].ty == Type::I32 => {}
            UnaryOp::Convert | UnaryOp::ZeroExtend => self.masm.mov(W32, dst, src),
            UnaryOp::Bitcast => self.copy(to, dst, inst.gpr(0)),
            _ => panic!("{op:?} is not for integers"),
        }
    }

    fn count_bits_by_clearing(&mut self, width: Width, dst: Gpr, src: Rm) {
        let done = self.masm.new_label();
        self.masm.mov(width, SCRATCH, src);
        self.masm.mov_imm(dst, 0);
        self.masm.branch_if_zero(W64, SCRATCH, done);
        let next = self.masm.here();
        self.masm.alu_imm(Alu::Add, W32, dst, 1);
        self.masm.lea(W64, SECOND_SCRATCH, Address::at(SCRATCH, -1));
        self.masm.alu(Alu::And, W64, SCRATCH, SECOND_SCRATCH);
        self.masm.jcc(Cc::Ne, next);
        self.masm.bind(done);
    }
}
