//! A loop over arrays as vector instructions, in a C function of its own that compiled code calls as a leaf.
//!
//! Vectors never meet the register allocator this way. The function is `(trips, arguments...) -> sum`, where `trips` is a
//! multiple of the lanes. Its code can lie anywhere.

use abi::{Fpr, Gpr, HOST};
use asm::x86_64::{Alu, Assembler, Cc, Packed, R11, RAX, Scalar, Shift, VectorSize::*};
use asm::{Address, CpuFeatures, Precision, Width};

use crate::ir::{BinaryOp, Storage, Type};

const VECTOR_BYTES: u32 = 32;
pub const HALF_BYTES: i32 = VECTOR_BYTES as i32 / 2;
/// What a leaf call can pass.
const MAX_FLOAT_ARGUMENTS: usize = 4;
const REGISTERS: u8 = 16;

/// An index into [`Kernel::steps`].
pub type StepId = usize;

/// The element at `arguments[start] + offset` for the first trip, and the following ones for the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Elements {
    pub start: usize,
    pub offset: i32,
    pub storage: Storage,
}

/// Half a vector's bytes at `arguments[start] + offset`, and as many at the same place half of the trips further on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Is the start of no [`Elements`].
    pub start: usize,
    pub offset: i32,
    /// The bytes from one trip to the next.
    pub stride: i32,
}

/// What is done for all lanes at once. Operations mean what they do in the graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Argument(usize),
    Constant(i64),
    Load(Elements),
    Store(Elements, StepId),
    LoadRow(Row),
    StoreRow(Row, StepId),
    /// In each half, two 32-bit words of the first vector and then two of the second, by their positions.
    Shuffle(StepId, StepId, [u8; 4]),
    Binary(BinaryOp, Type, StepId, StepId),
    Shift(BinaryOp, StepId, u8),
    /// Of `int`s, as are the next.
    Min(StepId, StepId),
    Max(StepId, StepId),
    ToFloat(StepId),
    Sqrt(StepId),
    /// Combines integers into the function's result, which starts as zero, by `Add`, `Or` or `Xor`. If there are any,
    /// all are of one kind and the last step is one.
    Sum(BinaryOp, StepId),
}

impl Step {
    fn inputs(self) -> [Option<StepId>; 2] {
        use Step::*;
        match self {
            Argument(_) | Constant(_) | Load(_) | LoadRow(_) => [None; 2],
            Store(_, a) | StoreRow(_, a) | Shift(_, a, _) | ToFloat(a) | Sqrt(a) | Sum(_, a) => [Some(a), None],
            Binary(_, _, a, b) | Shuffle(a, b, _) | Min(a, b) | Max(a, b) => [Some(a), Some(b)],
        }
    }

    pub fn is_store(self) -> bool {
        matches!(self, Step::Store(..) | Step::StoreRow(..))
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
    /// The trips that one round of the steps makes.
    pub fn lanes(&self) -> u32 {
        VECTOR_BYTES / self.lane.bytes()
    }

    /// `None` if the CPU lacks an instruction, or registers.
    pub fn emit(&self, features: CpuFeatures) -> Option<Vec<u8>> {
        let features = *(&features as &dyn std::any::Any).downcast_ref::<asm::x86_64::CpuFeatures>()?;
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
const SUM: Fpr = Fpr(REGISTERS - 1);

impl Emitter<'_> {
    fn run(mut self) -> Option<Vec<u8>> {
        let (steps, lane) = (&self.kernel.steps, self.kernel.lane);
        let sum = if let Some(&Step::Sum(op, _)) = steps.last() { Some(op) } else { None };
        if sum.is_some() {
            self.free.retain(|&register| register != SUM);
            self.masm.packed(Packed::Xor, V128, SUM, SUM, SUM);
        }
        for (id, &step) in steps.iter().enumerate().filter(|(_, step)| step.is_invariant()) {
            self.homes[id] = self.free.pop().filter(|home| usize::from(home.0) >= MAX_FLOAT_ARGUMENTS)?;
            self.broadcast(step, self.homes[id]);
        }
        let (head, test) = (self.masm.new_label(), self.masm.new_label());
        self.masm.alu(Alu::Xor, Width::W32, TRIP, TRIP);
        self.masm.jmp(test);
        self.masm.align(VECTOR_BYTES);
        self.masm.bind(head);
        for (id, &step) in steps.iter().enumerate().filter(|(_, step)| !step.is_invariant()) {
            step.inputs().into_iter().flatten().for_each(|input| self.release(input, id));
            self.homes[id] = self.free.pop()?;
            self.step(step, self.homes[id])?;
            self.release(id, id);
        }
        self.advance();
        self.masm.bind(test);
        self.masm.alu(Alu::Cmp, Width::W64, TRIP, self.integer_argument(0));
        self.masm.jcc(Cc::from(asm::Condition::Less), head);
        if let Some(op) = sum {
            self.combine_lanes(packed(op, Type::I32, lane, Precision::Single)?);
        }
        self.masm.vzeroupper();
        self.masm.ret();
        Some(self.masm.finish(0))
    }

    /// Frees the register of `value`, unless a step after `current` needs it.
    fn release(&mut self, value: StepId, current: StepId) {
        let steps = &self.kernel.steps;
        let is_needed = steps[current + 1..].iter().any(|later| later.inputs().contains(&Some(value)));
        if !is_needed && !steps[value].is_invariant() && !self.free.contains(&self.homes[value]) {
            self.free.push(self.homes[value]);
        }
    }

    /// No address mode scales by the stride of rows, so their starts move with the trips.
    fn advance(&mut self) {
        let lanes = self.kernel.lanes() as i32;
        let stride_of = |start: usize| {
            self.kernel.steps.iter().find_map(|step| match step {
                Step::LoadRow(row) | Step::StoreRow(row, _) if row.start == start => Some((start, row.stride)),
                _ => None,
            })
        };
        for (start, stride) in (0..self.kernel.arguments.len()).filter_map(stride_of) {
            self.masm.alu_imm(Alu::Add, Width::W64, self.integer_argument(start), lanes * stride);
        }
        self.masm.alu_imm(Alu::Add, Width::W64, TRIP, lanes);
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

    fn halves(&self, row: Row) -> [Address; 2] {
        let distance = self.kernel.lanes() as i32 / 2 * row.stride;
        [row.offset, row.offset + distance].map(|offset| Address::at(self.integer_argument(row.start), offset))
    }

    /// `to` may be the register of an input.
    fn step(&mut self, step: Step, to: Fpr) -> Option<()> {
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
            Step::Store(elements, _) => self.store(elements, a, to)?,
            Step::LoadRow(row) => {
                let [low, high] = self.halves(row);
                self.masm.movups(V128, to, low);
                self.masm.vinsert_high(to, to, high);
            }
            Step::StoreRow(row, _) => {
                let [low, high] = self.halves(row);
                self.masm.movups_store(V128, low, a);
                self.masm.vextract_high(high, a);
            }
            Step::Shuffle(.., words) => self.masm.shufps(V256, to, a, b, words),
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
            Step::Sum(op, _) => self.masm.packed(packed(op, Type::I32, lane, precision)?, V256, SUM, SUM, a),
            Step::Argument(_) | Step::Constant(_) => {}
        }
        Some(())
    }

    fn store(&mut self, elements: Elements, value: Fpr, low: Fpr) -> Option<()> {
        let (width, address) = (element_width(elements.storage), self.address(elements));
        if width == self.kernel.lane {
            self.masm.movups_store(V256, address, value);
            return Some(());
        }
        let high = *self.free.last()?;
        // Packing saturates, so the bits that do not fit are cleared first.
        let excess = (u32::BITS - 8 * width.bytes()) as u8;
        self.masm.vpshift(Shift::Shl, Width::W32, low, value, excess);
        self.masm.vpshift(Shift::Shr, Width::W32, low, low, excess);
        self.masm.vextract_high(high, low);
        self.masm.packed(Packed::PackUnsignedWords, V128, low, low, high);
        if width == Width::W16 {
            self.masm.movups_store(V128, address, low);
        } else {
            self.masm.packed(Packed::PackUnsignedBytes, V128, low, low, low);
            self.masm.movs_store(Precision::Double, address, low);
        }
        Some(())
    }

    fn combine_lanes(&mut self, op: Packed) {
        const UPPER_HALF: u8 = 0b1110;
        const SECOND_ELEMENT: u8 = 0b01;
        let (lane, sum, spare) = (self.kernel.lane, SUM, Fpr(0));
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
