//! Vector operations, with NEON, whose vectors are one group. Every input is in a register, and the output may be in the same.

use abi::{Fpr, HOST};
use asm::Width::{W8, W16, W32, W64};
use asm::aarch64::{Across, FloatBinary, FloatUnary, Half, Lanewise, Part, Permute, Shift};
use asm::{Address, CpuFeatures, MacroAssembler, Precision, Width};

use crate::backend::encoder::Encoder;
use crate::backend::program::Inst;
use crate::ir::vector::Elements;
use crate::ir::{BinaryOp, Reduction, VectorOp};

const SPARE: Fpr = HOST.float_scratch;

pub fn has_vector_instruction(_: CpuFeatures, op: VectorOp, lane: Width) -> bool {
    match op {
        VectorOp::Integer(op) => on_integers(op, lane).is_some(),
        VectorOp::Float(op) => on_floats(op).is_some(),
        VectorOp::Shift(op, _) => shift(op).is_some(),
        _ => true,
    }
}

fn on_integers(op: BinaryOp, lane: Width) -> Option<Lanewise> {
    Some(match op {
        BinaryOp::Add => Lanewise::Add,
        BinaryOp::Sub => Lanewise::Sub,
        BinaryOp::And => Lanewise::And,
        BinaryOp::Or => Lanewise::Or,
        BinaryOp::Xor => Lanewise::Xor,
        BinaryOp::Mul if lane != W64 => Lanewise::Mul,
        BinaryOp::Min if lane != W64 => Lanewise::Min,
        BinaryOp::Max if lane != W64 => Lanewise::Max,
        _ => return None,
    })
}

fn on_floats(op: BinaryOp) -> Option<FloatBinary> {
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

fn shift(op: BinaryOp) -> Option<Shift> {
    match op {
        BinaryOp::Shl => Some(Shift::Lsl),
        BinaryOp::UShr => Some(Shift::Lsr),
        BinaryOp::Shr => Some(Shift::Asr),
        _ => None,
    }
}

/// What four narrow elements take of a register.
fn narrow_part(elements: Elements) -> Part {
    if elements.width() == W8 { Part::S } else { Part::D }
}

impl Encoder<'_> {
    pub fn vector(&mut self, inst: &Inst, op: VectorOp, lane: Width) {
        const OFFERED: &str = "the pass has asked for the instruction";
        let precision = if lane == W32 { Precision::Single } else { Precision::Double };
        let (masm, to, address) = (&mut self.masm, || inst.fpr_output(), || inst.memory().0);
        let (a, b) = (|| inst.fpr(0), || inst.fpr(1));
        match op {
            VectorOp::Broadcast if self.graph[inst.inputs[0].value].ty.is_float() => masm.dup_lane(lane, to(), a(), 0),
            VectorOp::Broadcast => masm.dup(lane, to(), inst.gpr(0)),
            VectorOp::First => masm.fmov_to_fpr(precision, to(), inst.gpr(0)),
            VectorOp::Load(elements) if elements.width() != lane => self.load_widened(to(), address(), elements),
            VectorOp::Store(elements) if elements.width() != lane => self.store_narrowed(address(), elements, b()),
            VectorOp::Load(_) | VectorOp::LoadRow(_) => masm.load_vector(to(), address()),
            VectorOp::Store(_) | VectorOp::StoreRow(_) => masm.store_vector(address(), b()),
            VectorOp::Shuffle(words) => self.shuffle(to(), a(), b(), words),
            VectorOp::Integer(op) => masm.lanewise(on_integers(op, lane).expect(OFFERED), lane, to(), a(), b()),
            VectorOp::Float(op) => masm.lanewise_fbinary(on_floats(op).expect(OFFERED), precision, to(), a(), b()),
            VectorOp::Shift(op, count) => masm.lanewise_shift(shift(op).expect(OFFERED), lane, to(), a(), count.into()),
            VectorOp::ToFloat => masm.lanewise_scvtf(precision, to(), a()),
            VectorOp::Sqrt => masm.lanewise_funary(FloatUnary::Sqrt, precision, to(), a()),
            VectorOp::Reduce(Reduction::Add) => {
                masm.across(Across::Add, lane, SPARE, a());
                masm.umov(lane, inst.gpr_output(), SPARE, 0);
            }
            VectorOp::Reduce(by) => {
                masm.umov(lane, inst.gpr_output(), a(), 0);
                self.combine_lanes(inst.gpr_output(), by, lane, |masm, dst, index| masm.umov(lane, dst, a(), index));
            }
            VectorOp::End => masm.end_vectors(),
        }
    }

    fn load_widened(&mut self, to: Fpr, address: Address, elements: Elements) {
        self.masm.load_part(narrow_part(elements), to, address);
        for from in [W8, W16].into_iter().filter(|&from| from >= elements.width()) {
            self.masm.widen(elements.is_signed(), Half::Low, from, to, to);
        }
    }

    fn store_narrowed(&mut self, address: Address, elements: Elements, value: Fpr) {
        self.masm.narrow(Half::Low, W16, SPARE, value);
        if elements.width() == W8 {
            self.masm.narrow(Half::Low, W8, SPARE, SPARE);
        }
        self.masm.store_part(narrow_part(elements), address, SPARE);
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
