//! The selected instructions of a method: what the register allocator is asked, and where it writes its answers.
//!
//! The allocator sees inputs, outputs and clobbers, and never an operation. The emitter sees operations and operands,
//! and never decides where a value lies.

use abi::Location;
use asm::Width;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use std::rc::Rc;

use super::cpu::Form;
use super::registers::{Register, RegisterSet};
use crate::ir::{Block, Graph, Op, Type, Value};

#[derive(Default)]
pub struct Program {
    /// Each ends in its terminator. The entry starts with an [`Op::Param`] whose outputs are the method's arguments.
    pub blocks: SecondaryMap<Block, Vec<Inst>>,
    /// The size of the stack area that the calls need for their arguments.
    pub outgoing_bytes: u32,
    /// The `I32`s whose registers must be zero in their upper halves, as an address may use them.
    pub needs_zero_extension: SecondaryMap<Value, bool>,
}

/// The parameters that jumps pass to `block`.
pub fn merged_params(graph: &Graph, block: Block) -> &[Value] {
    if block == Graph::ENTRY { &[] } else { &graph[block].params }
}

/// One instruction, or a sequence that needs no other registers than it names and the scratch ones.
#[derive(Clone, Debug)]
pub struct Inst {
    pub node: Value,
    /// The node's operation, or one that gives the same result from these operands.
    pub op: Op,
    pub form: Form,
    pub operands: SmallVec<[Operand; 3]>,
    pub inputs: SmallVec<[Input; 3]>,
    /// Several only if all are fixed.
    pub outputs: SmallVec<[Output; 1]>,
    /// The registers of fixed inputs and outputs count as clobbered too. No other input or output lies in any of them.
    pub clobbers: RegisterSet,
    pub pause: Pause,
    /// Whether a store fence must come first. See [`publication`](super::publication).
    pub publishes: bool,
    /// Values that must outlast the instruction, in any place.
    pub kept: Option<Rc<[Value]>>,

    /// Those of `kept` that are dead afterwards.
    pub last_kept: Vec<Value>,
    /// A parallel move that comes before the instruction.
    pub moves: Vec<Move>,
    /// Where `kept` lies while the instruction pauses, and at a safepoint every live reference too.
    pub held: Vec<Held>,
    /// Whether a live vector is in a register while the instruction pauses.
    pub holds_vectors: bool,
}

impl Inst {
    pub fn new(node: Value, op: Op) -> Inst {
        Inst {
            node,
            op,
            form: Form::Plain,
            operands: SmallVec::new(),
            inputs: SmallVec::new(),
            outputs: SmallVec::new(),
            clobbers: RegisterSet::EMPTY,
            pause: Pause::Never,
            publishes: false,
            kept: None,
            last_kept: Vec::new(),
            moves: Vec::new(),
            held: Vec::new(),
            holds_vectors: false,
        }
    }

    pub fn kept(&self) -> &[Value] {
        self.kept.as_deref().unwrap_or_default()
    }

    /// Adds an input that is no operand by itself, and gives its index.
    pub fn add_input(&mut self, value: Value, need: Need, is_late: bool) -> u8 {
        self.inputs.push(Input { value, need, is_late, next_use: 0, register: None });
        (self.inputs.len() - 1) as u8
    }

    pub fn add_output(&mut self, value: Value, fixed: Option<Location>) {
        self.outputs.push(Output { value, fixed, next_use: 0, register: None });
    }

    /// The registers whose contents do not outlast the instruction, whatever the allocator decides.
    pub fn destroyed(&self) -> RegisterSet {
        let inputs = self.inputs.iter().filter_map(|input| input.need.fixed());
        let fixed = inputs.chain(self.outputs.iter().filter_map(|output| output.fixed));
        let mut destroyed = self.clobbers;
        fixed.filter_map(Register::at).for_each(|register| destroyed.insert(register));
        destroyed
    }

    /// Whether hardly any register outlasts it.
    pub fn is_call(&self) -> bool {
        self.clobbers.size() * 2 > RegisterSet::ALLOCATABLE.size()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// An index into the inputs.
    Input(u8),
    Immediate(i32),
    Memory(Mode, Width),
}

/// An address whose registers are inputs, by index.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub base: Base,
    pub index: Option<u8>,
    pub shift: u8,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Base {
    None,
    Thread,
    Input(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Register,
    /// A register, or wherever the value is spilled.
    Any,
    /// A copy in this register or outgoing stack slot.
    Fixed(Location),
}

impl Need {
    pub fn fixed(self) -> Option<Location> {
        if let Need::Fixed(location) = self { Some(location) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub value: Value,
    pub need: Need,
    /// Still read after the output is written, so the two may not share a register.
    pub is_late: bool,
    /// The value's next use after this instruction.
    pub next_use: u32,
    /// `None` if it is read where it is spilled, or is fixed.
    pub register: Option<Register>,
}

#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub value: Value,
    /// A stack location is among the incoming arguments.
    pub fixed: Option<Location>,
    pub next_use: u32,
    pub register: Option<Register>,
}

/// Whether the runtime may look at the frame during an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Never,
    /// It may, but the code does not go on afterwards.
    Exit,
    Safepoint,
}

/// Where a value can be. A spilled value is in its spill slot, except that a constant has none and is rematerialized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Register),
    Spilled(Value),
    Outgoing(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Place,
    pub to: Place,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held {
    pub value: Value,
    pub register: Option<Register>,
    /// Whether its spill slot is valid.
    pub is_spilled: bool,
}

pub fn is_traced(ty: Type) -> bool {
    matches!(ty, Type::Ref | Type::Word)
}
