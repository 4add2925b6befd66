//! Emits the machine code of an allocated program. Portable operations go through the macro assembler here, and the
//! CPU's module adds methods to [`Encoder`] for the rest.
//!
//! The flags are never live between two instructions of the program. Every instruction that computes an `I32` leaves
//! the upper half of its register zero. Arguments and results of calls are zero-extended where an address needs that.

mod calls;
mod control;
mod inst;
mod memory;
mod null_checks;
mod references;
mod vectors;

use crate::ir::UnaryOp;
use abi::code_metadata::Entries;
use abi::{Gpr, HOST, Location};
use asm::entries::{Surroundings, emit_entries, emit_move, emit_return};
use asm::{Address, HostAssembler, Label, MacroAssembler, Precision, Width};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use vmdata::RuntimeCall;

use super::allocator::{Flow, Frame, Origin, Transfer};
use super::layout::Layout;
use super::positions::PositionRecorder;
use super::program::{Inst, Operand, Program};
use super::safepoints::Safepoints;
use super::select::width_of;
use super::{Emitted, Machine, Signature, lookalikes};
use crate::ir::{Block, Fence, Graph, Op, Type, Value};

pub const SCRATCH: Gpr = HOST.scratch[0];
pub const SECOND_SCRATCH: Gpr = HOST.scratch[1];
const LOOP_ALIGNMENT: u32 = 32;

/// Code that goes after all blocks.
type Deferred<'a> = Box<dyn FnOnce(&mut Encoder<'a>) + 'a>;

pub struct Encoder<'a> {
    pub masm: HostAssembler,
    pub graph: &'a Graph,
    program: &'a Program,
    frame: &'a Frame,
    layout: &'a Layout,
    pub machine: &'a Machine,
    extends_stack: bool,
    /// Whether the frame is built only around calls of the runtime, as nothing else needs it.
    is_frameless: bool,
    exits_with_vectors: FxHashSet<Value>,
    labels: SecondaryMap<Block, Option<Label>>,
    block: Block,
    /// The block whose code follows.
    next: Option<Block>,
    safepoints: Safepoints,
    positions: PositionRecorder,
    deferred: Vec<Deferred<'a>>,
    literals: Vec<(i64, Label)>,
    /// The offset of each access that stands for a null check, and the code for when that fails.
    null_checks: Vec<(u32, Label)>,
}

pub(super) fn encode(
    flow: &Flow,
    program: &Program,
    frame: &Frame,
    signature: Option<&Signature>,
    machine: &Machine,
) -> Emitted {
    let layout = &Layout::new(flow, program, frame);
    let extends_stack = signature.is_some_and(|signature| signature.plan.extends_stack());
    let calls = program.blocks.values().flatten().any(|inst| matches!(inst.op, Op::Call(_) | Op::CallLeaf { .. }));
    let mut encoder = Encoder {
        masm: HostAssembler::new(machine.features),
        graph: flow.graph,
        program,
        frame,
        layout,
        machine,
        extends_stack,
        is_frameless: !(calls || extends_stack || frame.has_slots()),
        exits_with_vectors: vectors::exits_with_vectors(flow, program),
        labels: SecondaryMap::new(),
        block: Graph::ENTRY,
        next: None,
        safepoints: Safepoints::default(),
        positions: PositionRecorder::default(),
        deferred: Vec::new(),
        literals: Vec::new(),
        null_checks: Vec::new(),
    };
    let entries = encoder.prologue(signature);
    for (position, &block) in layout.order.iter().enumerate() {
        (encoder.block, encoder.next) = (block, layout.order.get(position + 1).copied());
        if layout.is_aligned(block) {
            encoder.masm.align(LOOP_ALIGNMENT);
        }
        let label = encoder.label(block);
        encoder.masm.bind(label);
        encoder.positions.start_target(encoder.masm.offset());
        let insts = &program.blocks[block][..];
        let (insts, last_poll) = match insts {
            [insts @ .., poll, jump] if poll.op == Op::Poll && encoder.is_bare_jump(jump) => (insts, Some(poll)),
            _ => (insts, None),
        };
        for (index, inst) in insts.iter().enumerate() {
            encoder.note_position(inst);
            if !insts.get(index + 1).is_some_and(|next| encoder.check_null_by_fault(inst, next)) {
                encoder.instruction(inst);
            }
        }
        if let Some(poll) = last_poll {
            encoder.note_position(poll);
            encoder.poll_and_jump(poll);
        }
    }
    while !encoder.deferred.is_empty() {
        std::mem::take(&mut encoder.deferred).into_iter().for_each(|emit| emit(&mut encoder));
    }
    let Encoder { mut masm, safepoints, positions, literals, null_checks, .. } = encoder;
    for (bits, label) in literals {
        // A mask is the operand of a whole vector.
        masm.align(16);
        masm.bind(label);
        [bits, 0].into_iter().for_each(|word| masm.emit_word(word));
    }
    let mut metadata = safepoints.finish(&masm, entries, frame, extends_stack);
    let placed = |(access, failed)| (access, masm.label_offset(failed).expect("all slow paths are emitted"));
    metadata.null_checks = null_checks.into_iter().map(placed).collect();
    metadata.positions = positions.finish();
    let symbol_limit = lookalikes::first(flow.graph, program, machine);
    Emitted { metadata, code: std::mem::take(&mut *masm).close(), symbol_limit }
}

pub fn precision_of(ty: Type) -> Precision {
    if ty == Type::F32 { Precision::Single } else { Precision::Double }
}

pub fn stack_slot(offset: u32) -> Address {
    Address::at(HOST.stack_pointer, offset as i32)
}

impl<'a> Encoder<'a> {
    fn prologue(&mut self, signature: Option<&Signature>) -> Entries {
        let Some(Signature { shape, plan }) = signature else {
            if !self.is_frameless {
                self.build_frame();
            }
            return Entries::default();
        };
        let &Machine { objects, counters, inline_cache_miss, .. } = self.machine;
        let throw_stack_overflow = self.machine.runtime_stubs[RuntimeCall::ThrowStackOverflow as usize];
        let vm = Surroundings { objects, counters, throw_stack_overflow, inline_cache_miss };
        let frame_bytes = (!self.is_frameless).then_some(self.frame.size);
        emit_entries(&mut self.masm, &vm, shape, plan, frame_bytes)
    }

    fn build_frame(&mut self) {
        self.masm.enter_frame();
        self.masm.subtract(HOST.stack_pointer, self.frame.size as i32);
    }

    fn note_position(&mut self, inst: &Inst) {
        self.positions.start_instruction(self.graph, self.graph[inst.node].position.expand(), self.masm.offset());
    }

    fn instruction(&mut self, inst: &'a Inst) {
        self.make_moves(inst);
        if inst.publishes {
            self.masm.fence(asm::Fence::StoreStore);
        }
        if inst.op != Op::Param && self.exits_with_vectors.contains(&inst.node) {
            self.masm.end_vectors();
        }
        if self.reference_access(inst) {
            return;
        }
        let ty = self.graph[inst.node].ty;
        match inst.op {
            Op::Param => self.extend_outputs(inst),
            Op::Unary(op @ (UnaryOp::FromHalf | UnaryOp::ToHalf)) => self.half_float(inst, op),
            Op::Unary(op) => self.unary(inst, op, ty),
            Op::Binary(op) if ty.is_float() => self.float_binary(inst, op, precision_of(ty)),
            Op::Binary(op) => self.integer_binary(inst, op, width_of(ty)),
            Op::Fma => self.fused_multiply_add(inst, precision_of(ty)),
            Op::Compare(cond) => self.set_by_condition(inst, cond),
            Op::Select(cond) => self.choose(inst, cond, width_of(ty)),
            Op::Vector(op, lanes) => self.vector(inst, op, lanes),
            Op::Load(access) => self.load(inst, access.storage),
            Op::Store(access) | Op::InitRef(access) => self.store(inst, access.storage),
            Op::Atomic(op, _) => self.atomic(inst, op),
            Op::Fence(Fence::Acquire | Fence::Loads) => self.masm.fence(asm::Fence::Acquire),
            Op::Fence(Fence::Release) => self.masm.fence(asm::Fence::Release),
            Op::Fence(Fence::Full) => self.masm.fence(asm::Fence::Full),
            Op::Fence(Fence::SpinWait) => self.masm.spin_wait(),
            Op::Fence(Fence::Freeze) | Op::KeepAlive | Op::CaughtException => {}
            Op::LoadClass => self.machine.objects.load_class(&mut self.masm, inst.gpr_output(), inst.gpr(0)),
            Op::Thread => self.masm.copy(inst.gpr_output(), HOST.thread),
            Op::RawAddress => self.load_operand(Width::W64, inst.gpr_output(), inst, 0),
            Op::IsSubtype { selector } => self.is_subtype(inst, selector),
            Op::LookupSelector { selector } => self.lookup_selector(inst, selector),
            Op::Allocate { class, size, is_value } => self.allocate(inst, class, size, is_value),
            Op::AllocateArray(element) => self.allocate_array(inst, element),
            Op::Lock => self.monitor(inst, asm::locks::lock, RuntimeCall::MonitorEnter),
            Op::Unlock => self.monitor(inst, asm::locks::unlock, RuntimeCall::MonitorExit),
            Op::Poll => self.poll(inst),
            Op::Guard(cond, _) => self.guard(inst, cond),
            Op::Call(call) => self.call_java(inst, call),
            Op::CallRuntime(call) => self.call_runtime_with_operands(inst, call),
            Op::CallLeaf { address, .. } => self.call_leaf(inst, address),
            Op::Jump | Op::Catch => self.go_to(self.graph[self.block].successors[0]),
            Op::Branch(cond) => self.branch(inst, cond),
            Op::Switch(cases) => self.switch(inst.gpr(0), &self.graph.switches[cases]),
            Op::Return if self.is_frameless => self.masm.return_to_caller(),
            Op::Return => emit_return(&mut self.masm, self.extends_stack),
            Op::Deoptimize(_) => self.call_runtime(inst, RuntimeCall::Deoptimize),
            Op::Unreachable => self.masm.trap(),
            Op::Const(_) | Op::Object(_) | Op::Result(_) | Op::High(_) => {
                unreachable!("{:?} is never selected", inst.op)
            }
        }
    }

    fn make_moves(&mut self, inst: &Inst) {
        if !inst.moves.is_empty() {
            self.frame.sequence(&inst.moves).into_iter().for_each(|transfer| self.transfer(transfer));
        }
    }

    /// A convention gives no meaning to the upper half of an `int`.
    fn extend_outputs(&mut self, inst: &Inst) {
        for output in &inst.outputs {
            if let Some(Location::Gpr(register)) = output.fixed
                && self.graph[output.value].ty == Type::I32
                && self.program.needs_zero_extension[output.value]
            {
                self.masm.load(Width::W32, register, register);
            }
        }
    }

    fn transfer(&mut self, Transfer { from, to, ty }: Transfer) {
        match (from, to) {
            (Origin::Constant(value), _) => self.materialize(value, to),
            (Origin::Location(from), _) if ty == Type::Vector => self.move_vector(from, to),
            (Origin::Location(Location::Gpr(from)), Location::Gpr(to)) => self.masm.load(width_of(ty), to, from),
            (Origin::Location(Location::Stack(from)), Location::Gpr(to)) => {
                self.masm.load(width_of(ty), to, stack_slot(from))
            }
            (Origin::Location(from), _) => emit_move(&mut self.masm, abi::shuffle::Move { from, to }, stack_slot(0)),
        }
    }

    /// May clobber the flags.
    fn materialize(&mut self, constant: Value, to: Location) {
        let (bits, ty) = (self.graph.bits(constant), self.graph[constant].ty);
        match (to, bits) {
            (Location::Gpr(to), Some(0)) => self.clear(to),
            (Location::Gpr(to), _) => self.load_constant(to, constant),
            (Location::Fpr(to), bits) => {
                self.load_float_constant(precision_of(ty), to, bits.expect("a float has bits"))
            }
            (Location::Stack(to), Some(bits)) if i32::try_from(bits).is_ok() => {
                self.masm.store(Width::W64, stack_slot(to), bits as i32);
            }
            (Location::Stack(to), _) => {
                self.load_constant(SCRATCH, constant);
                self.masm.store(Width::W64, stack_slot(to), SCRATCH);
            }
        }
    }

    /// Leaves the flags alone.
    fn load_constant(&mut self, dst: Gpr, constant: Value) {
        match (self.graph[constant].op, self.graph[constant].ty) {
            (Op::Object(root), _) => self.masm.load(Width::W64, dst, Address::absolute(root.0)),
            (Op::Const(bits), Type::I32) => self.masm.load(Width::W32, dst, bits as i32),
            (Op::Const(bits), _) => self.masm.load_constant(dst, bits),
            _ => panic!("{constant} is no constant"),
        }
    }

    /// Sixteen aligned bytes that start with these.
    pub fn literal(&mut self, bits: i64) -> Label {
        let known = self.literals.iter().find(|literal| literal.0 == bits).map(|literal| literal.1);
        known.unwrap_or_else(|| {
            let label = self.masm.new_label();
            self.literals.push((bits, label));
            label
        })
    }

    /// Where an input is: in its register, or else spilled.
    pub fn origin(&self, inst: &Inst, input: u8) -> Origin {
        let spilled = || self.frame.spill_location(inst.inputs[usize::from(input)].value);
        inst.location(input).map_or_else(spilled, Origin::Location)
    }

    /// Leaves the flags alone.
    pub fn load_operand(&mut self, width: Width, dst: Gpr, inst: &Inst, operand: usize) {
        match inst.operands[operand] {
            Operand::Immediate(immediate) => self.masm.load(width, dst, immediate),
            Operand::Memory(mode, _) => self.masm.load(width, dst, inst.address_of(mode)),
            Operand::Input(input) => match self.origin(inst, input) {
                Origin::Location(Location::Gpr(src)) if src == dst => {}
                Origin::Location(Location::Gpr(src)) => self.masm.load(width, dst, src),
                Origin::Location(Location::Fpr(_)) => panic!("operand {operand} of {:?} is no integer", inst.op),
                Origin::Location(Location::Stack(offset)) => self.masm.load(width, dst, stack_slot(offset)),
                Origin::Constant(constant) => self.load_constant(dst, constant),
            },
        }
    }

    fn label(&mut self, block: Block) -> Label {
        *self.labels[self.layout.target(block)].get_or_insert_with(|| self.masm.new_label())
    }

    /// A label for code that is emitted after all blocks.
    fn out_of_line(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> Label {
        let (label, position) = (self.masm.new_label(), self.positions.current());
        self.deferred.push(Box::new(move |encoder| {
            encoder.masm.bind(label);
            encoder.positions.start_target(encoder.masm.offset());
            encoder.positions.start_instruction(encoder.graph, position, encoder.masm.offset());
            emit(encoder);
        }));
        label
    }

    /// Emits `fast`, which is given the label of `slow`. Both go on with what follows.
    pub fn with_slow_path(&mut self, fast: impl FnOnce(&mut Self, Label), slow: impl FnOnce(&mut Self) + 'a) {
        let done = self.masm.new_label();
        let slow = self.out_of_line(move |encoder| {
            slow(encoder);
            encoder.masm.jump(done);
        });
        fast(self, slow);
        self.masm.bind(done);
    }
}
