//! Vector operations, with NEON, whose vectors are one group. Every input is in a register, and the output may be in the same.

use abi::{Fpr, HOST};
use asm::Width::{W16, W32, W64};
use asm::aarch64::{
    CpuFeatures, FloatBinary, FloatComparison, FloatUnary, Half, Lanewise, LanewiseUnary, Part, Permute, Shift,
};
use asm::{MacroAssembler, Precision};

use crate::backend::encoder::Encoder;
use crate::backend::program::Inst;
use crate::ir::{BinaryOp, Cond, Lane, Lanes, UnaryOp, VectorOp};

const SPARE: Fpr = HOST.float_scratch;

/// For vectors that fit a register.
pub fn has_vector_instruction(_: CpuFeatures, op: VectorOp, lanes: Lanes) -> bool {
    use VectorOp::*;
    let lane = lanes.lane;
    match op {
        Binary(op) => lane.is_float() && on_floats(op).is_some() || on_integers(op, lane).is_some(),
        Unary(op) if lane.is_float() => on_float(op).is_some(),
        Unary(op) => op == UnaryOp::Abs || (op, lane) == (UnaryOp::BitCount, Lane::I8),
        Compare(cond) => matches!(cond, Cond::Eq | Cond::Gt) || cond == Cond::Ge && lane.is_float(),
        Extend { from, .. } => 2 * from.bytes() == lane.bytes(),
        Convert(from) => from.bytes() == lane.bytes() || from == Lane::F64 || (from, lane) == (Lane::F32, Lane::F64),
        Permute => lane == Lane::I8,
        LoadMasked(_) | StoreMasked(_) | MultiplyHalves | Signs | Truncate(_) => false,
        _ => true,
    }
}

fn on_integers(op: BinaryOp, lane: Lane) -> Option<Lanewise> {
    Some(match op {
        BinaryOp::And => Lanewise::And,
        BinaryOp::Or => Lanewise::Or,
        BinaryOp::Xor => Lanewise::Xor,
        _ if lane.is_float() => return None,
        BinaryOp::Add => Lanewise::Add,
        BinaryOp::Sub => Lanewise::Sub,
        BinaryOp::Shl | BinaryOp::UShr => Lanewise::ShiftUnsigned,
        BinaryOp::Shr => Lanewise::ShiftSigned,
        BinaryOp::Mul if lane != Lane::I64 => Lanewise::Mul,
        BinaryOp::Min if lane != Lane::I64 => Lanewise::Min,
        BinaryOp::Max if lane != Lane::I64 => Lanewise::Max,
        _ => return None,
    })
}

pub fn on_floats(op: BinaryOp) -> Option<FloatBinary> {
    Some(match op {
        BinaryOp::Add => FloatBinary::Add,
        BinaryOp::Sub => FloatBinary::Sub,
        BinaryOp::Mul => FloatBinary::Mul,
        BinaryOp::Div => FloatBinary::Div,
        BinaryOp::Min => FloatBinary::Min,
        BinaryOp::Max => FloatBinary::Max,
        _ => return None,
    })
}

pub fn on_float(op: UnaryOp) -> Option<FloatUnary> {
    Some(match op {
        UnaryOp::Neg => FloatUnary::Neg,
        UnaryOp::Abs => FloatUnary::Abs,
        UnaryOp::Sqrt => FloatUnary::Sqrt,
        UnaryOp::Floor => FloatUnary::RoundDown,
        UnaryOp::Ceil => FloatUnary::RoundUp,
        UnaryOp::Rint => FloatUnary::RoundToEven,
        _ => return None,
    })
}

fn shift(op: BinaryOp) -> Shift {
    match op {
        BinaryOp::Shl => Shift::Lsl,
        BinaryOp::UShr => Shift::Lsr,
        _ => Shift::Asr,
    }
}

impl Encoder<'_> {
    pub fn vector(&mut self, inst: &Inst, op: VectorOp, lanes: Lanes) {
        use VectorOp::*;
        const OFFERED: &str = "the builder has asked for the instruction";
        let (lane, width) = (lanes.lane, lanes.lane.width());
        let precision = if width == W32 { Precision::Single } else { Precision::Double };
        let (masm, to, address) = (&mut self.masm, || inst.fpr_output(), || inst.memory().0);
        let (a, b, c) = (|| inst.fpr(0), || inst.fpr(1), || inst.fpr(2));
        let part = || [Part::S, Part::D, Part::Q][lanes.bytes().ilog2() as usize - 2];
        match op {
            Broadcast if lane.is_float() => masm.dup_lane(width, to(), a(), 0),
            Broadcast => masm.dup(width, to(), inst.gpr(0)),
            First => masm.fmov_to_fpr(Precision::Double, to(), inst.gpr(0)),
            Extract if lane.is_float() => masm.copy_float(to(), a()),
            Extract => masm.umov(width, inst.gpr_output(), a(), 0),
            Load(_) | LoadRow(_) => masm.load_part(part(), to(), address()),
            Store(_) | StoreRow(_) => masm.store_part(part(), address(), b()),
            Shuffle(words) => self.shuffle(to(), a(), b(), words),
            Slide(byte) => masm.ext(to(), a(), a(), byte.into()),
            Join => masm.permute(asm::aarch64::Permute::ZipLow, W64, to(), a(), b()),
            Permute => masm.tbl(to(), a(), 1, b()),
            Binary(op @ (BinaryOp::Shr | BinaryOp::UShr)) => {
                masm.lanewise_unary(LanewiseUnary::Neg, width, SPARE, b());
                masm.lanewise(on_integers(op, lane).expect(OFFERED), width, to(), a(), SPARE);
            }
            Binary(op) => match on_integers(op, lane) {
                Some(op) => masm.lanewise(op, width, to(), a(), b()),
                None => masm.lanewise_fbinary(on_floats(op).expect(OFFERED), precision, to(), a(), b()),
            },
            Saturating { op, is_signed } => {
                let op = match (op, is_signed) {
                    (BinaryOp::Add, true) => Lanewise::SaturatingAdd,
                    (BinaryOp::Add, false) => Lanewise::SaturatingAddUnsigned,
                    (_, true) => Lanewise::SaturatingSub,
                    (_, false) => Lanewise::SaturatingSubUnsigned,
                };
                masm.lanewise(op, width, to(), a(), b());
            }
            Shift(op, count) => masm.lanewise_shift(shift(op), width, to(), a(), count.into()),
            Unary(op) if lane.is_float() => masm.lanewise_funary(on_float(op).expect(OFFERED), precision, to(), a()),
            Unary(UnaryOp::Abs) => masm.lanewise_unary(LanewiseUnary::Abs, width, to(), a()),
            Unary(_) => masm.lanewise_unary(LanewiseUnary::BitCount, width, to(), a()),
            Fma if to() == c() => masm.fmla(precision, to(), a(), b()),
            Fma => {
                masm.copy_vector(SPARE, c());
                masm.fmla(precision, SPARE, a(), b());
                masm.copy_vector(to(), SPARE);
            }
            Compare(cond) if lane.is_float() => {
                let by = match cond {
                    Cond::Eq => FloatComparison::Equal,
                    Cond::Gt => FloatComparison::Greater,
                    _ => FloatComparison::GreaterOrEqual,
                };
                masm.lanewise_fcmp(by, precision, to(), a(), b());
            }
            Compare(Cond::Eq) => masm.lanewise(Lanewise::CompareEqual, width, to(), a(), b()),
            Compare(_) => masm.lanewise(Lanewise::CompareGreater, width, to(), a(), b()),
            Blend if to() == b() => masm.lanewise(Lanewise::InsertIfClear, width, to(), c(), a()),
            Blend if to() == c() => masm.lanewise(Lanewise::InsertIfSet, width, to(), b(), a()),
            Blend => {
                masm.copy_vector(to(), a());
                masm.lanewise(Lanewise::Select, width, to(), b(), c());
            }
            Extend { from, is_signed } => masm.widen(is_signed, Half::Low, from.width(), to(), a()),
            Narrow => masm.narrow(Half::Low, width, to(), a()),
            Convert(from) => match (from, lane) {
                (Lane::F32, Lane::F64) => masm.fcvtl(Half::Low, to(), a()),
                (Lane::F64, Lane::F32) => masm.fcvtn(Half::Low, to(), a()),
                (Lane::F64, Lane::I32) => {
                    masm.lanewise_fcvtzs(Precision::Double, to(), a());
                    masm.sqxtn(W32, to(), to());
                }
                _ if lane.is_float() => masm.lanewise_scvtf(precision, to(), a()),
                _ => masm.lanewise_fcvtzs(precision, to(), a()),
            },
            FromHalves => masm.fcvtl_from_halves(to(), a()),
            ToHalves => masm.fcvtn_to_halves(to(), a()),
            LoadMasked(_) | StoreMasked(_) | MultiplyHalves | Signs | Truncate(_) => unreachable!("{OFFERED}"),
        }
    }

    pub fn half_float(&mut self, inst: &Inst, op: UnaryOp) {
        if op == UnaryOp::FromHalf {
            self.masm.fmov_to_fpr(Precision::Single, inst.fpr_output(), inst.gpr(0));
            return self.masm.fcvtl_from_halves(inst.fpr_output(), inst.fpr_output());
        }
        self.masm.fcvtn_to_halves(SPARE, inst.fpr(0));
        self.masm.umov(W16, inst.gpr_output(), SPARE, 0);
        self.masm.load_signed(W32, W16, inst.gpr_output(), inst.gpr_output());
    }

    fn shuffle(&mut self, to: Fpr, a: Fpr, b: Fpr, words: [u8; 4]) {
        let (permute, lane) = match words {
            [0, 2, 0, 2] => (Permute::UnzipEven, W32),
            [1, 3, 1, 3] => (Permute::UnzipOdd, W32),
            [0, 1, 0, 1] => (Permute::ZipLow, W64),
            [2, 3, 2, 3] => (Permute::ZipHigh, W64),
            _ => return self.shuffle_by_lanes(to, [a, b], words),
        };
        self.masm.permute(permute, lane, to, a, b);
    }

    fn shuffle_by_lanes(&mut self, to: Fpr, sources: [Fpr; 2], words: [u8; 4]) {
        let built = if sources.contains(&to) { SPARE } else { to };
        for ((half, source), &[low, high]) in (0..).zip(sources).zip(words.as_chunks().0) {
            if low % 2 == 0 && high == low + 1 {
                self.masm.ins_lane(W64, built, half, source, low / 2);
            } else {
                self.masm.ins_lane(W32, built, 2 * half, source, low);
                self.masm.ins_lane(W32, built, 2 * half + 1, source, high);
            }
        }
        self.masm.copy_vector(to, built);
    }
}
