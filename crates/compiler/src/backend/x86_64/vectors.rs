//! Vector operations, with AVX2. Every input is in a register, and the output may be in the same.

use abi::{Fpr, HOST};
use asm::x86_64::VectorSize::{V128, V256};
use asm::x86_64::{Packed, Scalar, Shift};
use asm::{Address, CpuFeatures, MacroAssembler, Precision, Width};

use crate::backend::encoder::Encoder;
use crate::backend::program::Inst;
use crate::ir::vector::{Elements, combining};
use crate::ir::{BinaryOp, Reduction, VectorOp};

const SPARE: Fpr = HOST.float_scratch;

pub fn has_vector_instruction(features: CpuFeatures, op: VectorOp, lane: Width) -> bool {
    features.avx2
        && match op {
            VectorOp::Integer(_) | VectorOp::Float(_) => packed(op, lane).is_some(),
            VectorOp::Shift(op, _) => shift(op, lane).is_some(),
            _ => true,
        }
}

fn packed(op: VectorOp, lane: Width) -> Option<Packed> {
    let precision = if lane == Width::W32 { Precision::Single } else { Precision::Double };
    Some(match op {
        VectorOp::Float(BinaryOp::Add) => Packed::Float(Scalar::Add, precision),
        VectorOp::Float(BinaryOp::Sub) => Packed::Float(Scalar::Sub, precision),
        VectorOp::Float(BinaryOp::Mul) => Packed::Float(Scalar::Mul, precision),
        VectorOp::Float(BinaryOp::Div) => Packed::Float(Scalar::Div, precision),
        VectorOp::Sqrt => Packed::Float(Scalar::Sqrt, precision),
        VectorOp::Integer(BinaryOp::Add) => Packed::Add(lane),
        VectorOp::Integer(BinaryOp::Sub) => Packed::Sub(lane),
        VectorOp::Integer(BinaryOp::And) => Packed::And,
        VectorOp::Integer(BinaryOp::Or) => Packed::Or,
        VectorOp::Integer(BinaryOp::Xor) => Packed::Xor,
        VectorOp::Integer(BinaryOp::Mul) if lane == Width::W32 => Packed::MultiplyLow32,
        VectorOp::Integer(BinaryOp::Min) if lane == Width::W32 => Packed::Min32,
        VectorOp::Integer(BinaryOp::Max) if lane == Width::W32 => Packed::Max32,
        _ => return None,
    })
}

fn shift(op: BinaryOp, lane: Width) -> Option<Shift> {
    match op {
        BinaryOp::Shl => Some(Shift::Shl),
        BinaryOp::UShr => Some(Shift::Shr),
        BinaryOp::Shr if lane == Width::W32 => Some(Shift::Sar),
        _ => None,
    }
}

impl Encoder<'_> {
    pub fn vector(&mut self, inst: &Inst, op: VectorOp, lane: Width) {
        const OFFERED: &str = "the pass has asked for the instruction";
        let (masm, to, address) = (&mut self.masm, || inst.fpr_output(), || inst.memory().0);
        match op {
            VectorOp::Broadcast if self.graph[inst.inputs[0].value].ty.is_float() => {
                masm.vpbroadcast(lane, V256, to(), inst.fpr(0));
            }
            VectorOp::Broadcast => {
                masm.mov_to_fpr(lane, to(), inst.gpr(0));
                masm.vpbroadcast(lane, V256, to(), to());
            }
            VectorOp::First => masm.mov_to_fpr(lane, to(), inst.gpr(0)),
            VectorOp::Load(elements) if elements.width() == lane => masm.load_vector(to(), address()),
            VectorOp::Load(elements) => masm.vpmov_to_32(elements.width(), elements.is_signed(), to(), address()),
            VectorOp::Store(elements) if elements.width() == lane => masm.store_vector(address(), inst.fpr(1)),
            VectorOp::Store(elements) => self.store_narrowed(address(), elements, inst.fpr(1)),
            VectorOp::LoadRow(row) => {
                masm.movups(V128, to(), address());
                masm.vinsert_high(to(), to(), address().plus(row.distance.into()));
            }
            VectorOp::StoreRow(row) => {
                masm.movups_store(V128, address(), inst.fpr(1));
                masm.vextract_high(address().plus(row.distance.into()), inst.fpr(1));
            }
            VectorOp::Shuffle(words) => masm.shufps(V256, to(), inst.fpr(0), inst.fpr(1), words),
            VectorOp::Integer(_) | VectorOp::Float(_) | VectorOp::Sqrt => {
                masm.packed(
                    packed(op, lane).expect(OFFERED),
                    V256,
                    to(),
                    inst.fpr(0),
                    inst.fpr(inst.operands.len() - 1),
                );
            }
            VectorOp::Shift(op, count) => masm.vpshift(shift(op, lane).expect(OFFERED), lane, to(), inst.fpr(0), count),
            VectorOp::ToFloat => masm.vcvtdq2ps(to(), inst.fpr(0)),
            VectorOp::Reduce(by) => self.reduce(inst, by, lane),
            VectorOp::End => masm.end_vectors(),
        }
    }

    /// Stores the low bytes of each 32-bit lane.
    fn store_narrowed(&mut self, address: Address, elements: Elements, value: Fpr) {
        /// The low quadword of each half.
        const PACKED_QUADWORDS: u8 = 0b1000;
        // Packing saturates, so the bits that do not fit are cleared first.
        let excess = (u32::BITS - 8 * elements.width().bytes()) as u8;
        self.masm.vpshift(Shift::Shl, Width::W32, SPARE, value, excess);
        self.masm.vpshift(Shift::Shr, Width::W32, SPARE, SPARE, excess);
        self.masm.packed(Packed::PackUnsignedWords, V256, SPARE, SPARE, SPARE);
        self.masm.vpermq(SPARE, SPARE, PACKED_QUADWORDS);
        if elements.width() == Width::W16 {
            self.masm.movups_store(V128, address, SPARE);
        } else {
            self.masm.packed(Packed::PackUnsignedBytes, V128, SPARE, SPARE, SPARE);
            self.masm.movs_store(Precision::Double, address, SPARE);
        }
    }

    fn reduce(&mut self, inst: &Inst, by: Reduction, lane: Width) {
        let (to, packed) =
            (inst.gpr_output(), packed(VectorOp::Integer(combining(by)), lane).expect("every lane has these"));
        self.masm.vextract_high(SPARE, inst.fpr(0));
        self.masm.packed(packed, V128, SPARE, SPARE, inst.fpr(0));
        self.masm.mov_from_fpr(lane, to, SPARE);
        self.combine_lanes(to, by, lane, |masm, dst, index| masm.pextr(lane, dst, SPARE, index));
    }
}
