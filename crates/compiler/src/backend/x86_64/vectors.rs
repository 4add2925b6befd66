//! Vector operations, with AVX2. Every input is in a register, and the output may be in the same.

use abi::{Fpr, HOST};
use asm::x86_64::VectorSize::{self, V128, V256};
use asm::x86_64::{Comparison, Conversion, CpuFeatures, Packed, Rounding, Scalar, Shift};
use asm::{Precision, Width};

use crate::backend::encoder::Encoder;
use crate::backend::program::Inst;
use crate::ir::vector::GROUP_BYTES;
use crate::ir::{BinaryOp, Cond, Lane, Lanes, UnaryOp, VectorOp};

const SPARE: Fpr = HOST.float_scratch;

/// For vectors that fit a register.
pub fn has_vector_instruction(features: CpuFeatures, op: VectorOp, lanes: Lanes) -> bool {
    use VectorOp::*;
    let lane = lanes.lane;
    match op {
        Binary(_) | Saturating { .. } | MultiplyHalves => packed(op, lane).is_some(),
        Unary(op) if lane.is_float() => op == UnaryOp::Sqrt || rounding(op).is_some(),
        Unary(_) | Convert(_) => conversion(op, lane).is_some(),
        Shift(op, _) => lane != Lane::I8 && (op, lane) != (BinaryOp::Shr, Lane::I64),
        Compare(cond) => matches!(cond, Cond::Eq | Cond::Gt) || cond == Cond::Ge && lane.is_float(),
        LoadMasked(_) | StoreMasked(_) => lane.bytes() >= 4 && lanes.bytes() >= GROUP_BYTES as u32,
        Permute => lane == Lane::I8 || lane == Lane::I32 && size_of(lanes) == V256,
        Signs => lane != Lane::I16,
        Fma => features.fma,
        FromHalves | ToHalves => features.f16c,
        _ => true,
    }
}

fn size_of(lanes: Lanes) -> VectorSize {
    if lanes.bytes() > GROUP_BYTES as u32 { V256 } else { V128 }
}

fn precision_of(lane: Lane) -> Precision {
    if lane.bytes() == 4 { Precision::Single } else { Precision::Double }
}

fn packed(op: VectorOp, lane: Lane) -> Option<Packed> {
    use BinaryOp::*;
    let (width, on_floats) = (lane.width(), |op| Packed::Float(op, precision_of(lane)));
    let op = match op {
        VectorOp::Binary(op) => op,
        VectorOp::Saturating { op, is_signed } => {
            return (lane <= Lane::I16).then_some(Packed::Saturating { subtracts: op == Sub, is_signed, width });
        }
        _ => return Some(Packed::MultiplyHalves),
    };
    Some(match (op, lane) {
        (And, _) => Packed::And,
        (Or, _) => Packed::Or,
        (Xor, _) => Packed::Xor,
        (Add, Lane::F32 | Lane::F64) => on_floats(Scalar::Add),
        (Sub, Lane::F32 | Lane::F64) => on_floats(Scalar::Sub),
        (Mul, Lane::F32 | Lane::F64) => on_floats(Scalar::Mul),
        (Div, Lane::F32 | Lane::F64) => on_floats(Scalar::Div),
        (Min, Lane::F32 | Lane::F64) => on_floats(Scalar::Min),
        (Max, Lane::F32 | Lane::F64) => on_floats(Scalar::Max),
        (Add, _) => Packed::Add(width),
        (Sub, _) => Packed::Sub(width),
        (Mul, Lane::I16 | Lane::I32) => Packed::MultiplyLow(width),
        (Min, _) if lane != Lane::I64 => Packed::Min(width),
        (Max, _) if lane != Lane::I64 => Packed::Max(width),
        (Shl | UShr, Lane::I32 | Lane::I64) | (Shr, Lane::I32) => Packed::ShiftEach(shift(op), width),
        _ => return None,
    })
}

fn shift(op: BinaryOp) -> Shift {
    match op {
        BinaryOp::Shl => Shift::Shl,
        BinaryOp::UShr => Shift::Shr,
        _ => Shift::Sar,
    }
}

fn rounding(op: UnaryOp) -> Option<Rounding> {
    match op {
        UnaryOp::Floor => Some(Rounding::Down),
        UnaryOp::Ceil => Some(Rounding::Up),
        UnaryOp::Rint => Some(Rounding::NearestEven),
        _ => None,
    }
}

fn conversion(op: VectorOp, lane: Lane) -> Option<Conversion> {
    Some(match op {
        VectorOp::Unary(UnaryOp::Abs) if lane < Lane::I64 => Conversion::Abs(lane.width()),
        VectorOp::Extend { from, is_signed } => Conversion::Extend { from: from.width(), to: lane.width(), is_signed },
        VectorOp::Convert(Lane::I32) => Conversion::FromInts(precision_of(lane)),
        VectorOp::Convert(from) if from.is_float() && lane.is_float() => {
            Conversion::ToOtherPrecision(precision_of(from))
        }
        VectorOp::Truncate(from) => Conversion::TruncateToInts(precision_of(from)),
        VectorOp::FromHalves => Conversion::FromHalves,
        _ => return None,
    })
}

impl Encoder<'_> {
    pub fn vector(&mut self, inst: &Inst, op: VectorOp, lanes: Lanes) {
        use VectorOp::*;
        const OFFERED: &str = "the builder has asked for the instruction";
        let (lane, size) = (lanes.lane, size_of(op.widest(lanes)));
        let (width, precision) = (lane.width(), precision_of(lane));
        let (masm, to, address) = (&mut self.masm, || inst.fpr_output(), || inst.memory().0);
        let (a, b, c) = (|| inst.fpr(0), || inst.fpr(1), || inst.fpr(2));
        // A part of a group is moved as a `float` or a `double`.
        let part = (lanes.bytes() < GROUP_BYTES as u32).then(|| precision_of(Lane::integer(lanes.bytes())));
        match op {
            Broadcast if lane.is_float() => masm.vpbroadcast(width, size, to(), a()),
            Broadcast => {
                masm.mov_to_fpr(width.max(Width::W32), to(), inst.gpr(0));
                masm.vpbroadcast(width, size, to(), to());
            }
            First => masm.mov_to_fpr(Width::W64, to(), inst.gpr(0)),
            Extract if lane.is_float() => masm.movaps(V128, to(), a()),
            Extract => masm.mov_from_fpr(width, inst.gpr_output(), a()),
            Load(_) => match part {
                Some(part) => masm.movs_load(part, to(), address()),
                None => masm.movups(size, to(), address()),
            },
            Store(_) => match part {
                Some(part) => masm.movs_store(part, address(), b()),
                None => masm.movups_store(size, address(), b()),
            },
            LoadMasked(_) => masm.vpmaskmov_load(width, size, to(), b(), address()),
            StoreMasked(_) => masm.vpmaskmov_store(width, size, address(), c(), b()),
            LoadRow(row) => {
                masm.movups(V128, to(), address());
                masm.vinsert_high(to(), to(), address().plus(row.distance.into()));
            }
            StoreRow(row) => {
                masm.movups_store(V128, address(), b());
                masm.vextract_high(address().plus(row.distance.into()), b());
            }
            Shuffle(words) => masm.shufps(size, to(), a(), b(), words),
            Slide(byte) if i32::from(byte) == GROUP_BYTES => masm.vextract_high(to(), a()),
            Slide(byte) => masm.vpsrldq(to(), a(), byte),
            Join if size == V256 => masm.vinsert_high(to(), a(), b()),
            Join => masm.packed(Packed::InterleaveLow(Width::W64), V128, to(), a(), b()),
            Permute if lane == Lane::I8 => masm.packed(Packed::ShuffleBytes, size, to(), a(), b()),
            Permute => masm.packed(Packed::PermuteWords, size, to(), b(), a()),
            Binary(op @ (BinaryOp::Min | BinaryOp::Max)) if lane.is_float() => self.float_extreme(inst, op, lanes),
            Binary(_) | Saturating { .. } | MultiplyHalves => {
                masm.packed(packed(op, lane).expect(OFFERED), size, to(), a(), b())
            }
            Shift(op, count) => masm.vpshift(shift(op), width, size, to(), a(), count),
            Unary(UnaryOp::Sqrt) => masm.packed(Packed::Float(Scalar::Sqrt, precision), size, to(), a(), a()),
            Unary(op) if lane.is_float() => masm.vround(rounding(op).expect(OFFERED), precision, size, to(), a()),
            Fma => masm.vfmadd(precision, size, to(), [a(), b(), c()]),
            Compare(cond) if lane.is_float() => {
                let by = match cond {
                    Cond::Eq => Comparison::Equal,
                    Cond::Gt => Comparison::Greater,
                    _ => Comparison::GreaterOrEqual,
                };
                masm.vcmp(by, precision, size, to(), [a(), b()]);
            }
            Compare(Cond::Eq) => masm.packed(Packed::CompareEqual(width), size, to(), a(), b()),
            Compare(_) => masm.packed(Packed::CompareGreater(width), size, to(), a(), b()),
            Blend => masm.vpblendvb(size, to(), a(), b(), c()),
            Signs if lane == Lane::I8 => masm.pmovmskb(size, inst.gpr_output(), a()),
            Signs => masm.vmovmsk(precision, size, inst.gpr_output(), a()),
            Narrow => self.narrow(to(), a(), lane, size),
            ToHalves => masm.vcvtps2ph(size, to(), a()),
            Unary(_) | Extend { .. } | Convert(_) | Truncate(_) | FromHalves => {
                masm.vconvert(conversion(op, lane).expect(OFFERED), size, to(), a());
            }
        }
    }

    /// The instruction gives its right operand for NaN and for two zeros, so it is used both ways round.
    fn float_extreme(&mut self, inst: &Inst, op: BinaryOp, lanes: Lanes) {
        let (size, to, masm) = (size_of(lanes), inst.fpr_output(), &mut self.masm);
        let extreme = packed(VectorOp::Binary(op), lanes.lane).expect("floats have both");
        masm.packed(extreme, size, SPARE, inst.fpr(0), inst.fpr(1));
        masm.packed(extreme, size, to, inst.fpr(1), inst.fpr(0));
        if op == BinaryOp::Min {
            return masm.packed(Packed::Or, size, to, to, SPARE);
        }
        // Subtracting the bits that differ keeps a NaN, and makes zeros of both signs positive.
        masm.packed(Packed::Xor, size, to, to, SPARE);
        masm.packed(Packed::Or, size, SPARE, SPARE, to);
        masm.packed(Packed::Float(Scalar::Sub, precision_of(lanes.lane)), size, to, SPARE, to);
    }

    fn narrow(&mut self, to: Fpr, mut from: Fpr, lane: Lane, size: VectorSize) {
        if lane != Lane::I32 {
            // Packing saturates, so the halves that stay are extended first.
            let (wide, bits) = (Width::of_bytes(2 * lane.bytes()), lane.bits() as u8);
            self.masm.vpshift(Shift::Shl, wide, size, to, from, bits);
            self.masm.vpshift(Shift::Sar, wide, size, to, to, bits);
            from = to;
        }
        let high = if size == V256 { SPARE } else { from };
        if size == V256 {
            self.masm.vextract_high(high, from);
        }
        match lane {
            Lane::I32 => self.masm.shufps(V128, to, from, high, [0, 2, 0, 2]),
            _ => self.masm.packed(Packed::PackSigned(lane.width()), V128, to, from, high),
        }
    }

    pub fn half_float(&mut self, inst: &Inst, op: UnaryOp) {
        if op == UnaryOp::FromHalf {
            self.masm.mov_to_fpr(Width::W32, inst.fpr_output(), inst.gpr(0));
            return self.masm.vconvert(Conversion::FromHalves, V128, inst.fpr_output(), inst.fpr_output());
        }
        self.masm.vcvtps2ph(V128, SPARE, inst.fpr(0));
        self.masm.mov_from_fpr(Width::W32, inst.gpr_output(), SPARE);
        self.masm.movsx(Width::W32, Width::W16, inst.gpr_output(), inst.gpr_output());
    }
}
