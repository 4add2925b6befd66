//! A loop over arrays as vector instructions, in a C function of its own that compiled code calls as a leaf.
//!
//! Vectors never meet the register allocator this way. The function is `(trips, arguments...) -> sum`, where `trips` is a
//! positive multiple of the lanes. Its code can lie anywhere.

use abi::{Fpr, Gpr, HOST};
use asm::x86_64::{Alu, Assembler, Cc, Packed, R11, RAX, Scalar, Shift, VectorSize::*};
use asm::{Address, CpuFeatures, Precision, Width};

use crate::ir::{BinaryOp, Storage, Type};

pub const VECTOR_BYTES: u32 = 32;
/// What a leaf call can pass.
const MAX_FLOAT_ARGUMENTS: usize = 4;
const REGISTERS: u8 = 16;

/// An index into [`Kernel::steps`].
pub type StepId = usize;

/// The element at `arguments[start] + offset` for the first trip, and the following ones for the others.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    pub start: usize,
    pub offset: i32,
    pub storage: Storage,
}

/// What is done for all lanes at once. Operations mean what they do in the graph.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Argument(usize),
    Constant(i64),
    Load(Elements),
    Store(Elements, StepId),
    Binary(BinaryOp, Type, StepId, StepId),
    Shift(BinaryOp, StepId, u8),
    /// Of `int`s, as are the next.
    Min(StepId, StepId),
    Max(StepId, StepId),
    ToFloat(StepId),
    Sqrt(StepId),
    /// Combines integers into the function's result, which starts as zero, by `Add`, `Or` or `Xor`. It is the last step.
    Sum(BinaryOp, StepId),
}

impl Step {
    fn inputs(self) -> [Option<StepId>; 2] {
        use Step::*;
        match self {
            Argument(_) | Constant(_) | Load(_) => [None; 2],
            Store(_, a) | Shift(_, a, _) | ToFloat(a) | Sqrt(a) | Sum(_, a) => [Some(a), None],
            Binary(_, _, a, b) | Min(a, b) | Max(a, b) => [Some(a), Some(b)],
        }
    }

    fn is_invariant(self) -> bool {
        matches!(self, Step::Argument(_) | Step::Constant(_))
    }
}

#[derive(Debug)]
pub struct Kernel {
    /// Of every value. Elements in memory may be narrower.
    pub lane: Width,
    /// `trips` is the first.
    pub arguments: Vec<Type>,
    pub steps: Vec<Step>,
}

pub fn element_width(storage: Storage) -> Width {
    match storage {
        Storage::I8 | Storage::U8 => Width::W8,
        Storage::I16 | Storage::U16 => Width::W16,
        Storage::I32 | Storage::U32 | Storage::F32 => Width::W32,
        _ => Width::W64,
    }
}

impl Kernel {
    /// `None` if the CPU lacks an instruction, or registers.
    pub fn emit(&self, features: CpuFeatures) -> Option<Vec<u8>> {
        let floats = self.arguments.iter().filter(|ty| ty.is_float()).count();
        let fit = floats <= MAX_FLOAT_ARGUMENTS && self.arguments.len() - floats <= HOST.native_argument_gprs.len();
        if !features.avx2 || !fit {
            return None;
        }
        let free = (0..REGISTERS).map(Fpr).collect();
        Emitter { kernel: self, masm: Assembler::new(features), free, homes: vec![Fpr(0); self.steps.len()] }.run()
    }
}

struct Emitter<'k> {
    kernel: &'k Kernel,
    masm: Assembler,
    /// Taken from the end, so the registers of arguments go last.
    free: Vec<Fpr>,
    homes: Vec<Fpr>,
}

/// Counts the trips.
const TRIP: Gpr = RAX;

impl Emitter<'_> {
    fn run(mut self) -> Option<Vec<u8>> {
        let (steps, lane) = (&self.kernel.steps, self.kernel.lane);
        let (sum, spare) = (self.free.pop()?, self.free.pop()?);
        self.masm.packed(Packed::Xor, V128, sum, sum, sum);
        for (id, &step) in steps.iter().enumerate().filter(|(_, step)| step.is_invariant()) {
            self.homes[id] = self.free.pop().filter(|home| usize::from(home.0) >= MAX_FLOAT_ARGUMENTS)?;
            self.broadcast(step, self.homes[id]);
        }
        self.masm.alu(Alu::Xor, Width::W32, TRIP, TRIP);
        self.masm.align(VECTOR_BYTES);
        let head = self.masm.new_label();
        self.masm.bind(head);
        for (id, &step) in steps.iter().enumerate().filter(|(_, step)| !step.is_invariant()) {
            let is_needed = |input: StepId| {
                steps[input].is_invariant() || steps[id + 1..].iter().any(|later| later.inputs().contains(&Some(input)))
            };
            self.homes[id] = self.free.pop()?;
            self.step(step, self.homes[id], sum, spare)?;
            for dead in step.inputs().into_iter().flatten().chain([id]).filter(|&input| !is_needed(input)) {
                if !self.free.contains(&self.homes[dead]) {
                    self.free.push(self.homes[dead]);
                }
            }
        }
        self.masm.alu_imm(Alu::Add, Width::W64, TRIP, (VECTOR_BYTES / lane.bytes()) as i32);
        self.masm.alu(Alu::Cmp, Width::W64, TRIP, self.integer_argument(0));
        self.masm.jcc(Cc::from(asm::Condition::Less), head);
        if let Some(&Step::Sum(op, _)) = steps.last() {
            self.combine_lanes(packed(op, Type::I32, lane, Precision::Single)?, sum, spare);
        }
        self.masm.vzeroupper();
        self.masm.ret();
        Some(self.masm.finish(0))
    }

    /// How many arguments of its kind come before this one.
    fn position(&self, argument: usize) -> usize {
        let types = &self.kernel.arguments;
        types[..argument].iter().filter(|ty| ty.is_float() == types[argument].is_float()).count()
    }

    fn integer_argument(&self, argument: usize) -> Gpr {
        HOST.native_argument_gprs[self.position(argument)]
    }

    fn broadcast(&mut self, step: Step, home: Fpr) {
        let (lane, mut source) = (self.kernel.lane, home);
        match step {
            Step::Argument(n) if self.kernel.arguments[n].is_float() => source = Fpr(self.position(n) as u8),
            Step::Argument(n) => self.masm.mov_to_fpr(lane, home, self.integer_argument(n)),
            Step::Constant(bits) => {
                self.masm.mov_imm(R11, bits);
                self.masm.mov_to_fpr(lane, home, R11);
            }
            _ => unreachable!("{step:?} differs from trip to trip"),
        }
        self.masm.vpbroadcast(lane, V256, home, source);
    }

    fn address(&self, elements: Elements) -> Address {
        let shift = element_width(elements.storage).log2_bytes();
        Address::indexed(self.integer_argument(elements.start), TRIP, shift, elements.offset)
    }

    fn step(&mut self, step: Step, to: Fpr, sum: Fpr, spare: Fpr) -> Option<()> {
        let lane = self.kernel.lane;
        let precision = if lane == Width::W32 { Precision::Single } else { Precision::Double };
        let [a, b] = step.inputs().map(|input| input.map_or(to, |input| self.homes[input]));
        match step {
            Step::Load(elements) => match element_width(elements.storage) {
                width if width == lane => self.masm.movups(V256, to, self.address(elements)),
                width => {
                    let is_signed = matches!(elements.storage, Storage::I8 | Storage::I16);
                    self.masm.vpmov_to_32(width, is_signed, to, self.address(elements));
                }
            },
            Step::Store(elements, _) => self.store(elements, a, [to, spare]),
            Step::Binary(op, ty, ..) => self.masm.packed(packed(op, ty, lane, precision)?, V256, to, a, b),
            Step::Shift(op, _, count) => {
                let shift = match op {
                    BinaryOp::Shl => Shift::Shl,
                    BinaryOp::UShr => Shift::Shr,
                    BinaryOp::Shr if lane == Width::W32 => Shift::Sar,
                    _ => return None,
                };
                self.masm.vpshift(shift, lane, to, a, count);
            }
            Step::Min(..) => self.masm.packed(Packed::Min32, V256, to, a, b),
            Step::Max(..) => self.masm.packed(Packed::Max32, V256, to, a, b),
            Step::ToFloat(_) => self.masm.vcvtdq2ps(to, a),
            Step::Sqrt(_) => self.masm.packed(Packed::Float(Scalar::Sqrt, precision), V256, to, a, a),
            Step::Sum(op, _) => self.masm.packed(packed(op, Type::I32, lane, precision)?, V256, sum, sum, a),
            Step::Argument(_) | Step::Constant(_) => {}
        }
        Some(())
    }

    fn store(&mut self, elements: Elements, value: Fpr, [low, high]: [Fpr; 2]) {
        let (width, address) = (element_width(elements.storage), self.address(elements));
        if width == self.kernel.lane {
            return self.masm.movups_store(V256, address, value);
        }
        // Packing saturates, so the bits that do not fit are cleared first.
        let excess = (u32::BITS - 8 * width.bytes()) as u8;
        self.masm.vpshift(Shift::Shl, Width::W32, low, value, excess);
        self.masm.vpshift(Shift::Shr, Width::W32, low, low, excess);
        self.masm.vextract_high(high, low);
        self.masm.packed(Packed::PackUnsignedWords, V128, low, low, high);
        if width == Width::W16 {
            return self.masm.movups_store(V128, address, low);
        }
        self.masm.packed(Packed::PackUnsignedBytes, V128, low, low, low);
        self.masm.movs_store(Precision::Double, address, low);
    }

    fn combine_lanes(&mut self, op: Packed, sum: Fpr, spare: Fpr) {
        const UPPER_HALF: u8 = 0b1110;
        const SECOND_ELEMENT: u8 = 0b01;
        let lane = self.kernel.lane;
        self.masm.vextract_high(spare, sum);
        self.masm.packed(op, V128, sum, sum, spare);
        for order in [UPPER_HALF].into_iter().chain((lane == Width::W32).then_some(SECOND_ELEMENT)) {
            self.masm.pshufd(V128, spare, sum, order);
            self.masm.packed(op, V128, sum, sum, spare);
        }
        self.masm.mov_from_fpr(lane, HOST.native_result, sum);
    }
}

fn packed(op: BinaryOp, ty: Type, lane: Width, precision: Precision) -> Option<Packed> {
    Some(match (op, ty.is_float()) {
        (BinaryOp::Add, true) => Packed::Float(Scalar::Add, precision),
        (BinaryOp::Sub, true) => Packed::Float(Scalar::Sub, precision),
        (BinaryOp::Mul, true) => Packed::Float(Scalar::Mul, precision),
        (BinaryOp::Div, true) => Packed::Float(Scalar::Div, precision),
        (BinaryOp::Add, false) => Packed::Add(lane),
        (BinaryOp::Sub, false) => Packed::Sub(lane),
        (BinaryOp::Mul, false) if lane == Width::W32 => Packed::MultiplyLow32,
        (BinaryOp::And, false) => Packed::And,
        (BinaryOp::Or, false) => Packed::Or,
        (BinaryOp::Xor, false) => Packed::Xor,
        _ => return None,
    })
}
