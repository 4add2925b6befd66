//! The forms that an operand of an instruction can take, and which nodes fold into them.

use abi::Location;
use asm::Width;
use cranelift_entity::SecondaryMap;

use crate::backend::Machine;
use crate::backend::program::{Base, Inst, Mode, Need, Operand};
use crate::backend::uses::Uses;
use crate::ir::{Access, Alias, BinaryOp, Graph, Op, Storage, Type, Value};

/// The width of a value in a register.
pub fn width_of(ty: Type) -> Width {
    if matches!(ty, Type::I32 | Type::F32) { Width::W32 } else { Width::W64 }
}

pub fn width_in_memory(storage: Storage, machine: &Machine) -> Width {
    match storage {
        Storage::I8 | Storage::U8 => Width::W8,
        Storage::I16 | Storage::U16 => Width::W16,
        Storage::I32 | Storage::U32 | Storage::F32 => Width::W32,
        Storage::I64 | Storage::F64 | Storage::Root => Width::W64,
        Storage::Ref => Width::of_bytes(machine.objects.model.reference_size()),
    }
}

/// Builds the operands of one instruction.
pub struct Operands<'a> {
    pub graph: &'a Graph,
    pub machine: &'a Machine,
    pub uses: &'a Uses,
    pub needs_zero_extension: &'a mut SecondaryMap<Value, bool>,
    pub inst: Inst,
    /// Whether the inputs added from here on are still read after the output is written.
    pub is_late: bool,
}

impl Operands<'_> {
    pub fn immediate_of(&self, value: Value) -> Option<i32> {
        self.graph.bits(value).filter(|_| !self.graph[value].ty.is_float())?.try_into().ok()
    }

    pub fn input(&mut self, value: Value, need: Need) -> u8 {
        self.inst.add_input(value, need, self.is_late)
    }

    fn push(&mut self, value: Value, need: Need) {
        let input = self.input(value, need);
        self.inst.operands.push(Operand::Input(input));
    }

    pub fn register(&mut self, value: Value) {
        self.push(value, Need::Register);
    }

    /// A register, a stack slot or a constant in memory.
    pub fn anywhere(&mut self, value: Value) {
        self.push(value, Need::Any);
    }

    pub fn fixed(&mut self, value: Value, location: Location) {
        self.push(value, Need::Fixed(location));
    }

    /// An immediate if the value can be one, and else what `otherwise` makes of it.
    pub fn immediate_or(&mut self, value: Value, otherwise: fn(&mut Self, Value)) {
        match self.immediate_of(value) {
            Some(immediate) => self.inst.operands.push(Operand::Immediate(immediate)),
            None => otherwise(self, value),
        }
    }

    /// The access of a load that this instruction can do itself.
    pub fn foldable_load(&self, value: Value) -> Option<Access> {
        match self.graph[value].op {
            Op::Load(access) if access.alias != Alias::Any && self.uses.can_fold(value, self.inst.node) => Some(access),
            _ => None,
        }
    }

    /// The memory that `node`, a load, store or atomic operation, accesses.
    pub fn memory(&mut self, access: Access, node: Value) {
        let graph = self.graph;
        let (mut base, mut index) = (graph[node].args[0], graph[node].args[1]);
        let (shift, mut displacement) = (access.scale.trailing_zeros() as u8, access.offset);
        let mut absorb = |amount: i64, shift: u8| {
            let sum =
                i32::try_from(amount).ok().and_then(|amount| amount.checked_mul(1 << shift)?.checked_add(displacement));
            sum.inspect(|&sum| displacement = sum).is_some()
        };
        // An `int` index `term + amount` is not negative. If `amount` is negative, `term` is then not negative either,
        // so zero-extending it is right.
        if let Some((term, amount)) = self.constant_sum(index)
            && (graph[index].ty == Type::I64 || amount < 0)
            && absorb(amount, shift)
        {
            index = term;
        }
        if let Some((term, _)) = self.constant_sum(base).filter(|sum| absorb(sum.1, 0)) {
            base = term;
        }
        let has_index = !graph.bits(index).is_some_and(|bits| absorb(bits, shift));
        let base = match graph[base].op {
            Op::Const(bits) if absorb(bits, 0) => Base::None,
            Op::Thread => Base::Thread,
            _ => Base::Input(self.input(base, Need::Register)),
        };
        let index = has_index.then(|| {
            self.needs_zero_extension[index] = true;
            self.input(index, Need::Register)
        });
        let mode = Mode { base, index, shift: if has_index { shift } else { 0 }, displacement };
        self.inst.operands.push(Operand::Memory(mode, width_in_memory(access.storage, self.machine)));
    }

    /// The parts of an addition of a constant that only one address uses.
    fn constant_sum(&self, value: Value) -> Option<(Value, i64)> {
        let node = &self.graph[value];
        let is_sum = node.op == Op::Binary(BinaryOp::Add) && self.uses.count(value) == 1;
        is_sum.then(|| Some((node.args[0], self.graph.bits(node.args[1])?)))?
    }
}
