//! Random programs, crowded with values, loops, calls and safepoints, whose allocation the checker must accept.

use asm::{CpuFeatures, Objects};
use classfile::BasicType;
use fastrand::Rng;
use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::{BarrierState, EntryKind, LowAddress, Passed, RuntimeCall, Shape};

use super::{Flow, Frame, allocate, checker};
use crate::backend::program::{Place, Program};
use crate::backend::{Machine, Signature, encoder, select};
use crate::ir::cfg::Cfg;
use crate::ir::*;

const BASIC_TYPES: [BasicType; 4] = [BasicType::Int, BasicType::Long, BasicType::Double, BasicType::Reference];

/// Builds structured control flow over a fixed set of variables.
struct Builder {
    graph: Graph,
    random: Rng,
    block: Block,
    variables: Vec<Value>,
}

impl Builder {
    fn shape(&mut self, most_parameters: usize) -> Shape {
        let count = self.random.usize(..most_parameters);
        let mut any = || Passed::Plain(BASIC_TYPES[self.random.usize(..BASIC_TYPES.len())]);
        Shape { receiver: None, result: any(), parameters: (0..count).map(|_| any()).collect(), is_dispatched: false }
    }

    fn pick(&mut self, ty: Type) -> Value {
        let fitting: Vec<Value> = self.variables.iter().copied().filter(|&value| self.graph[value].ty == ty).collect();
        match self.random.choice(fitting).filter(|_| self.random.u8(..8) != 0) {
            Some(value) => value,
            None if ty == Type::Vector => {
                let scalar = self.pick(Type::I64);
                self.graph.append(self.block, on_longs(VectorOp::Broadcast), ty, &[scalar], None)
            }
            None if ty == Type::Ref => self.graph.object(LowAddress(8 * self.random.u32(1..4))),
            None => self.graph.constant(ty, self.random.i64(0..4) << self.random.u32(..40)),
        }
    }

    fn state(&mut self) -> Option<StateId> {
        let slots = (0..).zip(self.variables.iter().copied()).filter(|_| self.random.u8(..4) == 0);
        let named = |(slot, value): (u16, Value)| match self.graph[value].ty {
            Type::Vector => (
                slot,
                self.graph.add_node(
                    Op::High(HighOp::VectorPart { byte: 0, is_flag: false }),
                    Type::I32,
                    &[value],
                    None,
                ),
            ),
            _ => (slot, value),
        };
        let slots = slots.map(named).collect();
        let (method, resume) = (LowAddress::NULL, Resume::Execute);
        let state = FrameState {
            parent: None,
            method,
            bci: 0,
            resume,
            stack_depth: 0,
            slots,
            locked: None,
            snapshots: Vec::new(),
        };
        Some(self.graph.states.push(state))
    }

    fn add(&mut self, op: Op, ty: Type, types: &[Type]) {
        let args: Vec<Value> = types.iter().map(|&ty| self.pick(ty)).collect();
        let state = if op.is_safepoint() || matches!(op, Op::Guard(..)) { self.state() } else { None };
        let value = self.graph.append(self.block, op, ty, &args, state);
        let fitting: Vec<usize> =
            (0..self.variables.len()).filter(|&at| self.graph[self.variables[at]].ty == ty).collect();
        if let Some(at) = self.random.choice(fitting) {
            self.variables[at] = value;
        }
    }

    fn statement(&mut self, depth: u32) {
        use Type::*;
        let int = if self.random.bool() { I32 } else { I64 };
        let element = |storage| Access::new(storage, 16, Alias::Element(storage));
        if self.variables.iter().any(|&value| self.graph[value].ty == Vector) && self.random.bool() {
            return self.vector_statement();
        }
        match self.random.u32(..if depth == 0 { 14 } else { 18 }) {
            0 | 1 => self.add(Op::Binary(BinaryOp::Add), int, &[int, int]),
            2 => self.add(Op::Binary(BinaryOp::Sub), int, &[int, int]),
            3 => self.add(Op::Binary(BinaryOp::Rem), int, &[int, int]),
            4 => self.add(Op::Binary(BinaryOp::Shl), int, &[int, I32]),
            5 => self.add(Op::Binary(BinaryOp::Mul), F64, &[F64, F64]),
            6 => self.add(Op::Select(Cond::Lt), Ref, &[int, int, Ref, Ref]),
            7 => self.add(Op::Load(element(Storage::I32)), I32, &[Ref, I32]),
            8 => self.add(Op::Store(element(Storage::Ref)), Void, &[Ref, I32, Ref]),
            9 => self.add(Op::AllocateArray(crate::ir::Elements::Of(BasicType::Int)), Ref, &[I64, I32]),
            10 => self.add(Op::Guard(Cond::ULt, DeoptReason::Throws), Void, &[int, int]),
            11 => self.add(Op::CallLeaf { address: vmdata::LowAddress(64), pure: false }, F64, &[F64, I64, I32]),
            12 => self.add(Op::CallRuntime(RuntimeCall::NewMultiArray), Ref, &[I64, I32, I64]),
            13 => {
                let shape = self.shape(12);
                let type_of = |passed: Passed| Type::of_basic(passed.basic_type());
                let types: Vec<Type> =
                    std::iter::once(I64).chain(shape.parameters.iter().copied().map(type_of)).collect();
                let ty = type_of(shape.result);
                let call = self.graph.calls.push(CallInfo {
                    shape,
                    entry: EntryKind::Normal,
                    result: CallResult::Plain,
                    is_cached: false,
                });
                self.add(Op::Call(call), ty, &types);
            }
            14 | 15 => self.diamond(depth - 1),
            _ => self.repeat(depth - 1),
        }
    }

    fn vector_statement(&mut self) {
        use Type::*;
        let elements = Access::new(Storage::I64, 16, Alias::Any);
        match self.random.u32(..8) {
            0 => self.add(on_longs(VectorOp::Load(elements)), Vector, &[I64, I64]),
            1 => self.add(on_longs(VectorOp::Store(elements)), Void, &[I64, I64, Vector]),
            2 => self.add(on_longs(VectorOp::Extract), I64, &[Vector]),
            3 => self.add(on_longs(VectorOp::Blend), Vector, &[Vector; 3]),
            // Values that change places make cycles of moves.
            4 => {
                let (a, b) = (self.random.usize(..self.variables.len()), self.variables.len() - 1);
                if self.graph[self.variables[a]].ty == Vector {
                    self.variables.swap(a, b);
                }
            }
            _ => self.add(on_longs(VectorOp::Binary(BinaryOp::Add)), Vector, &[Vector, Vector]),
        }
    }

    fn statements(&mut self, depth: u32) {
        (0..self.random.usize(..9)).for_each(|_| self.statement(depth));
    }

    fn branch(&mut self) -> [Block; 2] {
        let (frequency, share) = (self.graph[self.block].frequency, [0.001, 0.5, 0.9][self.random.usize(..3)]);
        let sides = [share, 1.0 - share].map(|share| self.graph.add_block(frequency * share));
        let args = [self.pick(Type::I32), self.pick(Type::I32)];
        self.graph.terminate(self.block, Op::Branch(Cond::Lt), &args, &sides);
        sides
    }

    fn merge_block(&mut self, frequency: f32) -> Block {
        let block = self.graph.add_block(frequency);
        for at in 0..self.variables.len() {
            self.graph.add_param(block, self.graph[self.variables[at]].ty);
        }
        block
    }

    fn jump(&mut self, to: Block) {
        self.graph.terminate(self.block, Op::Jump, &self.variables, &[to]);
    }

    /// Goes on in `block`, with only some of the variables replaced by its parameters, so that the others span it.
    fn enter(&mut self, block: Block, before: &[Value]) {
        let params = self.graph[block].params.clone();
        self.variables =
            params.into_iter().zip(before).map(|(param, &old)| if self.random.bool() { param } else { old }).collect();
        self.block = block;
    }

    fn diamond(&mut self, depth: u32) {
        let (before, merge) = (self.variables.clone(), self.merge_block(self.graph[self.block].frequency));
        for side in self.branch() {
            (self.block, self.variables) = (side, before.clone());
            self.statements(depth);
            self.jump(merge);
        }
        self.enter(merge, &before);
    }

    fn repeat(&mut self, depth: u32) {
        let (before, header) = (self.variables.clone(), self.merge_block(self.graph[self.block].frequency * 10.0));
        self.jump(header);
        self.enter(header, &before);
        let (at_exit, [exit, body]) = (self.variables.clone(), self.branch());
        self.block = body;
        self.statements(depth);
        self.add(Op::Poll, Type::Void, &[]);
        self.jump(header);
        (self.block, self.variables) = (exit, at_exit);
    }
}

/// Only for seeds whose machine has every feature.
fn on_longs(op: VectorOp) -> Op {
    Op::Vector(op, Lanes { lane: Lane::I64, count: 2 })
}

fn has_vectors(seed: u64) -> bool {
    seed.is_multiple_of(4)
}

fn random_method(seed: u64) -> (Graph, Shape) {
    let mut builder =
        Builder { graph: Graph::new(), random: Rng::with_seed(seed), block: Graph::ENTRY, variables: Vec::new() };
    let shape = builder.shape(70);
    for passed in &shape.parameters {
        builder.variables.push(builder.graph.add_param(Graph::ENTRY, Type::of_basic(passed.basic_type())));
    }
    if has_vectors(seed) {
        let vectors: Vec<Value> = (0..builder.random.usize(1..50)).map(|_| builder.pick(Type::Vector)).collect();
        builder.variables.extend(vectors);
    }
    (0..3).for_each(|_| builder.statements(3));
    builder.add(Op::Return, Type::Void, &[Type::of_basic(shape.result.basic_type())]);
    builder.graph.order = Cfg::new(&builder.graph).order;
    (builder.graph, shape)
}

fn machine(seed: u64) -> Machine {
    let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 });
    Machine {
        inline_cache_miss: LowAddress::NULL,
        extend_tlab: LowAddress::NULL,
        counters: Default::default(),
        objects: Objects { model, barrier: BarrierState { cards: 0, summary: 0 } },
        features: if seed.is_multiple_of(2) { CpuFeatures::ALL } else { CpuFeatures::default() },
        runtime_stubs: vec![LowAddress(4096); RuntimeCall::ALL.len()],
    }
}

fn with_allocation(seed: u64, judge: impl FnOnce(&Flow, &mut Program, &Frame)) {
    let (graph, shape) = random_method(seed);
    let (flow, machine) = (Flow::new(&graph), machine(seed));
    let signature = Signature { shape: &shape, plan: abi::Plan::new(&shape, abi::HOST) };
    let mut program = select::select(&flow, Some(&signature), &machine);
    let frame = allocate(&flow, &mut program, abi::frame::compiled_header_bytes(false));
    assert_ne!(encoder::encode(&flow, &program, &frame, Some(&signature), &machine).size(), 0);
    judge(&flow, &mut program, &frame);
}

#[test]
fn the_checker_accepts_random_programs() {
    for seed in 0..400 {
        with_allocation(seed, |flow, program, frame| {
            assert_eq!(checker::check(flow, program, frame), Ok(()), "seed {seed}")
        });
    }
}

#[test]
fn the_checker_notices_lost_spills_and_lost_roots() {
    let (mut lost_spills, mut lost_roots) = (0, 0);
    for seed in 0..40 {
        with_allocation(seed, |flow, program, frame| {
            let insts = program.blocks.values_mut().flatten();
            insts.for_each(|inst| inst.moves.retain(|step| !matches!(step.to, Place::Spilled(_))));
            lost_spills += usize::from(checker::check(flow, program, frame).is_err());
        });
        with_allocation(seed, |flow, program, frame| {
            for inst in program.blocks.values_mut().flatten() {
                let kept = inst.kept().to_vec();
                inst.held.retain(|held| kept.contains(&held.value));
            }
            lost_roots += usize::from(checker::check(flow, program, frame).is_err());
        });
    }
    assert!(lost_spills > 30 && lost_roots > 30, "{lost_spills} and {lost_roots} of 40");
}

#[test]
fn the_checker_notices_vectors_that_are_moved_or_saved_in_part() {
    let (mut cut_moves, mut cut_saves) = (0, 0);
    for seed in (0..160).filter(|&seed| has_vectors(seed)) {
        with_allocation(seed, |flow, program, frame| {
            let moves = program.blocks.values_mut().flatten().flat_map(|inst| &mut inst.moves);
            moves.filter(|step| step.ty == Type::Vector).for_each(|step| step.ty = Type::F64);
            cut_moves += usize::from(checker::check(flow, program, frame).is_err());
        });
        with_allocation(seed, |flow, program, frame| {
            program.blocks.values_mut().flatten().for_each(|inst| inst.holds_vectors = false);
            cut_saves += usize::from(checker::check(flow, program, frame).is_err());
        });
    }
    assert!(cut_moves > 30 && cut_saves > 15, "{cut_moves} and {cut_saves} of 40");
}
