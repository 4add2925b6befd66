//! Integer and floating-point arithmetic, and conversions. None needs a slow path.

use abi::{Gpr, HOST};
use asm::Width::{W8, W16, W32, W64};
use asm::aarch64::{Across, Alu, LanewiseUnary, Shift, Unary, ZR};
use asm::{MacroAssembler, Precision, Width};

use super::Form;
use crate::backend::encoder::{Encoder, SCRATCH, precision_of};
use crate::backend::program::{Inst, Operand};
use crate::backend::select::width_of;
use crate::ir::{BinaryOp, Type, UnaryOp};

impl Encoder<'_> {
    pub fn integer_binary(&mut self, inst: &Inst, op: BinaryOp, width: Width) {
        use BinaryOp::*;
        let (dst, left, masm) = (inst.gpr_output(), inst.gpr(0), &mut self.masm);
        let alu = match op {
            Add if inst.form == Form::Product => return masm.madd(width, dst, inst.gpr(1), inst.gpr(2), left),
            Sub if inst.form == Form::Product => return masm.msub(width, dst, inst.gpr(1), inst.gpr(2), left),
            Mul => return masm.madd(width, dst, left, inst.gpr(1), ZR),
            Div | UDiv => return masm.div(op == Div, width, dst, left, inst.gpr(1)),
            Rem | URem => return masm.remainder(op == Rem, width, dst, left, inst.gpr(1)),
            MulHigh | UMulHigh => return masm.mul_high(op == MulHigh, dst, left, inst.gpr(1)),
            Shl => return masm.binary(asm::BinaryOp::ShiftLeft, width, dst, left, inst.gpr_or_immediate(1)),
            Shr => return masm.binary(asm::BinaryOp::ShiftRight, width, dst, left, inst.gpr_or_immediate(1)),
            UShr => return masm.binary(asm::BinaryOp::ShiftRightUnsigned, width, dst, left, inst.gpr_or_immediate(1)),
            RotateLeft => return self.rotate_left(inst, width, dst, left),
            Add => Alu::Add,
            Sub => Alu::Sub,
            And => Alu::And,
            Or => Alu::Orr,
            Xor => Alu::Eor,
            Min | Max | Compress | Expand => panic!("integers have no {op:?}"),
        };
        match inst.form {
            Form::Shifted(shift, count) => masm.alu_shifted(alu, width, dst, left, inst.gpr(1), (shift, count)),
            _ => masm.operate(alu, width, dst, left, inst.gpr_or_immediate(1)),
        }
    }

    /// There is only a rotation to the right.
    fn rotate_left(&mut self, inst: &Inst, width: Width, dst: Gpr, src: Gpr) {
        if let Some(count) = inst.immediate(1) {
            return self.masm.shift_imm(Shift::Ror, width, dst, src, count.wrapping_neg() as u32 % (width.bytes() * 8));
        }
        self.masm.alu(Alu::Sub, W32, SCRATCH, ZR, inst.gpr(1));
        self.masm.shift(Shift::Ror, width, dst, src, SCRATCH);
    }

    pub fn float_binary(&mut self, inst: &Inst, op: BinaryOp, precision: Precision) {
        let op = super::vectors::on_floats(op).expect("the operation is for floats");
        self.masm.fbinary(op, precision, inst.fpr_output(), inst.fpr(0), inst.fpr(1));
    }

    pub fn fused_multiply_add(&mut self, inst: &Inst, precision: Precision) {
        self.masm.fmadd(precision, inst.fpr_output(), inst.fpr(0), inst.fpr(1), inst.fpr(2));
    }

    pub fn unary(&mut self, inst: &Inst, op: UnaryOp, to: Type) {
        let (from, is_bitcast) = (self.graph[self.graph[inst.node].args[0]].ty, op == UnaryOp::Bitcast);
        match (from.is_float(), to.is_float()) {
            (false, false) => self.integer_unary(inst, op, width_of(from), width_of(to)),
            (true, true) => self.float_unary(inst, op, precision_of(from)),
            (false, true) if is_bitcast => self.masm.fmov_to_fpr(precision_of(to), inst.fpr_output(), inst.gpr(0)),
            (true, false) if is_bitcast => self.masm.fmov_from_fpr(precision_of(from), inst.gpr_output(), inst.fpr(0)),
            (false, true) => self.masm.scvtf(precision_of(to), width_of(from), inst.fpr_output(), inst.gpr(0)),
            (true, false) => self.masm.fcvtzs(width_of(to), precision_of(from), inst.gpr_output(), inst.fpr(0)),
        }
    }

    fn float_unary(&mut self, inst: &Inst, op: UnaryOp, from: Precision) {
        match super::vectors::on_float(op) {
            Some(op) => self.masm.funary(op, from, inst.fpr_output(), inst.fpr(0)),
            None => self.masm.fcvt(from, inst.fpr_output(), inst.fpr(0)),
        }
    }

    fn integer_unary(&mut self, inst: &Inst, op: UnaryOp, from: Width, to: Width) {
        let (dst, masm) = (inst.gpr_output(), &mut self.masm);
        let src: asm::Operand =
            if let Operand::Memory(..) = inst.operands[0] { inst.memory().0.into() } else { inst.gpr(0).into() };
        match op {
            UnaryOp::Neg => masm.alu(Alu::Sub, to, dst, ZR, inst.gpr(0)),
            UnaryOp::ByteSwap => masm.unary(Unary::ReverseBytes, to, dst, inst.gpr(0)),
            UnaryOp::LeadingZeros => masm.unary(Unary::LeadingZeros, from, dst, inst.gpr(0)),
            UnaryOp::TrailingZeros => {
                masm.unary(Unary::ReverseBits, from, dst, inst.gpr(0));
                masm.unary(Unary::LeadingZeros, from, dst, dst);
            }
            UnaryOp::BitCount => {
                let bytes = HOST.float_scratch;
                masm.fmov_to_fpr(if from == W64 { Precision::Double } else { Precision::Single }, bytes, inst.gpr(0));
                masm.lanewise_unary(LanewiseUnary::BitCount, W8, bytes, bytes);
                masm.across(Across::Add, W8, bytes, bytes);
                masm.fmov_from_fpr(Precision::Single, dst, bytes);
            }
            UnaryOp::ExtendI8 => masm.load_signed(W32, W8, dst, src),
            UnaryOp::ExtendI16 => masm.load_signed(W32, W16, dst, src),
            UnaryOp::Convert if to == W64 => masm.load_signed(W64, W32, dst, src),
            UnaryOp::ZeroExtend if src == dst.into() && self.graph[inst.inputs[0].value].ty == Type::I32 => {}
            UnaryOp::Convert | UnaryOp::ZeroExtend => masm.load(W32, dst, src),
            UnaryOp::Bitcast => masm.copy(dst, inst.gpr(0)),
            _ => panic!("{op:?} is not for integers"),
        }
    }
}
