//! Instruction selection: which operands each operation takes, and which registers it is tied to.
//!
//! Nodes are visited from the last to the first, so one that all of its users have folded is never selected.

use abi::x86_64::{R14, RAX, RCX, RDX};
use abi::{Gpr, HOST, Location, Plan};
use cranelift_entity::SecondaryMap;
use vmdata::EntryKind;

use super::operands::{Operands, width_of};
use crate::backend::allocator::Flow;
use crate::backend::program::{Form, Inst, Operand, Pause, Program};
use crate::backend::registers::{Register, RegisterSet};
use crate::backend::uses::Uses;
use crate::backend::{Machine, Signature};
use crate::ir::{Access, Alias, AtomicOp, BinaryOp, CallId, Cond, Graph, Op, Storage, Type, UnaryOp, Value};

/// What a lookup in a selector table clobbers when it needs one register more than its result.
pub const LOOKUP_TEMPORARY: Gpr = R14;

pub fn select(flow: &Flow, signature: Option<&Signature>, machine: &Machine) -> Program {
    let (graph, uses) = (flow.graph, &Uses::new(flow.graph));
    let mut program = Program::default();
    let mut is_needed = SecondaryMap::<Value, bool>::with_capacity(graph.nodes.len());
    for &block in flow.cfg.order.iter().rev() {
        let nodes = &graph[block].nodes;
        let mut insts = Vec::with_capacity(nodes.len() + 1);
        for (position, &node) in nodes.iter().enumerate().rev() {
            let op = graph[node].op;
            if matches!(op, Op::Result(_)) || op.is_removable() && !is_needed[node] {
                continue;
            }
            let needs_zero_extension = &mut program.needs_zero_extension;
            let mut with =
                Operands { graph, machine, uses, needs_zero_extension, inst: Inst::new(node, op), is_late: false };
            match op {
                Op::Call(call) => {
                    program.outgoing_bytes = with.call(call, &nodes[position + 1..]).max(program.outgoing_bytes)
                }
                _ => with.operation(),
            }
            let mut inst = with.inst;
            if graph[node].ty != Type::Void && inst.outputs.is_empty() {
                inst.add_output(node, None);
            }
            if let Some(state) = graph[node].state {
                inst.kept = uses.kept(state);
            }
            inst.inputs.iter().for_each(|input| is_needed[input.value] = true);
            inst.kept().iter().for_each(|&value| is_needed[value] = true);
            if op == Op::Jump {
                graph[node]
                    .args
                    .iter()
                    .for_each(|&arg| (is_needed[arg], program.needs_zero_extension[arg]) = (true, true));
            }
            insts.push(inst);
        }
        if block == Graph::ENTRY {
            insts.push(arguments(graph, signature));
        }
        insts.reverse();
        program.blocks[block] = insts;
    }
    program
}

fn arguments(graph: &Graph, signature: Option<&Signature>) -> Inst {
    let mut inst = Inst::new(graph.terminator(Graph::ENTRY), Op::Param);
    let parts = signature.into_iter().flat_map(|signature| &signature.plan.convention(EntryKind::Normal).arguments);
    parts.zip(&graph[Graph::ENTRY].params).for_each(|(part, &param)| inst.add_output(param, Some(part.location)));
    inst
}

fn result_register(ty: Type) -> Location {
    if ty.is_float() { Location::Fpr(HOST.float_result()) } else { Location::Gpr(HOST.result()) }
}

impl Operands<'_> {
    fn operation(&mut self) {
        let (graph, node) = (self.graph, self.inst.node);
        let (op, ty, args) = (graph[node].op, graph[node].ty, &graph[node].args[..]);
        if op.is_safepoint() {
            self.inst.pause = Pause::Safepoint;
        }
        match op {
            Op::Unary(unary) => self.unary(unary, ty, args[0]),
            Op::Binary(binary) if ty.is_float() => self.float_binary(binary, args[0], args[1]),
            Op::Binary(binary) => self.integer_binary(binary, args[0], args[1]),
            Op::Fma => {
                self.register(args[2]);
                self.is_late = true;
                self.register(args[0]);
                self.register_or_memory(args[1]);
            }
            Op::Compare(cond) => self.inst.op = Op::Compare(self.comparison(cond, args[0], args[1])),
            Op::Branch(cond) => self.inst.op = Op::Branch(self.comparison(cond, args[0], args[1])),
            Op::Guard(cond, reason) => {
                (self.inst.op, self.inst.pause) =
                    (Op::Guard(self.comparison(cond, args[0], args[1]), reason), Pause::Exit);
            }
            Op::Select(cond) => {
                args[2..].iter().for_each(|&choice| self.immediate_or(choice, Self::register));
                self.inst.op = Op::Select(self.comparison(cond, args[0], args[1]));
            }
            Op::Load(access) => self.memory(access, node),
            Op::Store(access) | Op::InitRef(access) => self.store(access, args[2]),
            Op::Atomic(atomic, access) => {
                self.memory(access, node);
                if atomic == AtomicOp::CompareExchange {
                    self.fixed(args[2], Location::Gpr(RAX));
                    self.result_in(RAX);
                }
                self.register(args[args.len() - 1]);
            }
            Op::LoadClass | Op::Lock | Op::Unlock | Op::Switch(_) => self.register(args[0]),
            Op::RawAddress => self.anywhere(args[0]),
            Op::KeepAlive => self.inst.kept = (!graph[args[0]].op.is_constant()).then(|| args.into()),
            Op::IsSubtype { selector } | Op::LookupSelector { selector } => {
                self.is_late = true;
                self.register(args[0]);
                if selector == 0 {
                    self.register(args[1]);
                    self.inst.clobbers.insert(Register::gpr(LOOKUP_TEMPORARY));
                } else {
                    self.immediate_or(args[1], Self::register);
                }
            }
            Op::AllocateArray(_) => {
                self.is_late = true;
                args.iter().for_each(|&arg| self.immediate_or(arg, Self::register));
            }
            Op::CallRuntime(_) => {
                args.iter().take(2).for_each(|&arg| self.immediate_or(arg, Self::anywhere));
                args.iter().skip(2).for_each(|&arg| self.fixed(arg, Location::Gpr(HOST.runtime_arguments[2])));
            }
            Op::CallLeaf { .. } => {
                self.in_order(args, HOST.native_argument_gprs, HOST.argument_fprs);
                self.inst.clobbers = RegisterSet::ALLOCATABLE - RegisterSet::of_gprs(HOST.native_preserved_gprs);
                self.plain_result();
            }
            Op::CaughtException => self.plain_result(),
            Op::Return => self.in_order(args, HOST.return_gprs, HOST.return_fprs),
            Op::Deoptimize(_) => self.inst.pause = Pause::Exit,
            Op::Fence(_) | Op::Thread | Op::Allocate { .. } | Op::Poll | Op::Jump | Op::Catch | Op::Unreachable => {}
            Op::Const(_) | Op::Object(_) | Op::Param | Op::Call(_) | Op::Result(_) | Op::High(_) => {
                unreachable!("{op:?} is no instruction by itself")
            }
        }
    }

    fn result_in(&mut self, register: Gpr) {
        self.inst.add_output(self.inst.node, Some(Location::Gpr(register)));
    }

    fn plain_result(&mut self) {
        let ty = self.graph[self.inst.node].ty;
        if ty != Type::Void {
            self.inst.add_output(self.inst.node, Some(result_register(ty)));
        }
    }

    /// Gives each value the next register of its kind.
    fn in_order(&mut self, values: &[Value], gprs: &[Gpr], fprs: &[abi::Fpr]) {
        let (mut gprs, mut fprs) = (gprs.iter().copied().map(Location::Gpr), fprs.iter().copied().map(Location::Fpr));
        for &value in values {
            let register = if self.graph[value].ty.is_float() { fprs.next() } else { gprs.next() };
            self.fixed(value, register.expect("the values fit the registers"));
        }
    }

    /// `following` are the rest of the block's nodes. Gives the bytes of stack that the arguments need.
    fn call(&mut self, call: CallId, following: &[Value]) -> u32 {
        let (graph, node) = (self.graph, self.inst.node);
        let plan = Plan::new(&graph[call].shape, HOST);
        let convention = plan.convention(graph[call].entry);
        let locations = convention.arguments.iter().map(|argument| argument.location);
        let locations = std::iter::once(Location::Gpr(HOST.method)).chain(locations);
        graph[node].args.iter().zip(locations).for_each(|(&arg, location)| self.fixed(arg, location));
        (self.inst.clobbers, self.inst.pause) = (RegisterSet::ALLOCATABLE, Pause::Safepoint);
        self.plain_result();
        for &result in following {
            let Op::Result(index) = graph[result].op else { break };
            self.inst.add_output(result, Some(plan.result[usize::from(index)].location));
        }
        convention.stack_bytes
    }

    fn unary(&mut self, op: UnaryOp, ty: Type, value: Value) {
        use UnaryOp::*;
        let is_widening = (self.graph[value].ty, ty) == (Type::I32, Type::I64);
        match op {
            Convert if is_widening && self.is_never_negative(value) => self.zero_extend(value),
            Convert if is_widening => self.register_or_memory(value),
            Convert if self.graph[value].ty.is_integer() => self.anywhere(value),
            ZeroExtend => self.zero_extend(value),
            LeadingZeros | TrailingZeros => self.register_or_memory(value),
            ExtendI8 | ExtendI16 => self.anywhere(value),
            _ => self.register(value),
        }
    }

    /// Whether the value is better read from memory, or as an immediate, than `other`.
    fn belongs_right(&self, value: Value, other: Value) -> bool {
        let is_constant = |value: Value| self.graph[value].op.is_constant();
        !is_constant(other)
            && (is_constant(value)
                || self.foldable_whole_load(value).is_some() && self.foldable_whole_load(other).is_none())
    }

    fn float_binary(&mut self, op: BinaryOp, a: Value, b: Value) {
        let (a, b) = if op.is_commutative() && self.belongs_right(a, b) { (b, a) } else { (a, b) };
        self.register(a);
        self.is_late = !self.machine.features.avx;
        if matches!(op, BinaryOp::Min | BinaryOp::Max) { self.register(b) } else { self.register_or_memory(b) }
    }

    fn integer_binary(&mut self, op: BinaryOp, a: Value, b: Value) {
        use BinaryOp::*;
        let (a, b) = if op.is_commutative() && self.belongs_right(a, b) { (b, a) } else { (a, b) };
        let immediate = self.immediate_of(b);
        match op {
            Div | Rem | UDiv | URem | MulHigh | UMulHigh => {
                let (in_rax, other) = if !op.is_division() && self.graph[b].op.is_constant() { (b, a) } else { (a, b) };
                self.fixed(in_rax, Location::Gpr(RAX));
                self.register(other);
                self.inst.clobbers = RegisterSet::of_gprs(&[RAX, RDX]);
                self.result_in(if matches!(op, Div | UDiv) { RAX } else { RDX });
            }
            _ if op.is_shift() => {
                self.register(a);
                if immediate.is_some() || self.machine.features.bmi2 && op != RotateLeft {
                    self.immediate_or(b, Self::register);
                } else {
                    self.fixed(b, Location::Gpr(RCX));
                }
            }
            And if self.low_bits(a, b) => {}
            Or | Xor | Add if self.rotation(a, b) || self.rotation(b, a) => {}
            Mul if matches!(immediate, Some(3 | 5 | 9)) => {
                self.inst.form = Form::Address;
                self.sum(Some(a), a, immediate.map_or(0, |factor| (factor - 1).trailing_zeros() as u8), 0);
            }
            Add if self.scaled_sum(a, b) || self.scaled_sum(b, a) => self.inst.form = Form::Address,
            _ => {
                self.register(a);
                self.is_late = !op.is_commutative() || self.foldable_whole_load(b).is_some();
                self.immediate_or(b, Self::register_or_memory);
            }
        }
    }

    /// Selects an unsigned load or extension in place of a signed one whose extension is masked off.
    fn low_bits(&mut self, value: Value, mask: Value) -> bool {
        let (graph, mask) = (self.graph, self.graph.bits(mask));
        if mask == Some(u32::MAX.into()) {
            let widened = graph[value]
                .args
                .first()
                .copied()
                .filter(|&narrow| graph[value].op == Op::Unary(UnaryOp::Convert) && graph[narrow].ty == Type::I32);
            self.zero_extend(widened.filter(|_| self.uses.count(value) == 1).unwrap_or(value));
            return true;
        }
        let Some(access) = self.foldable_load(value) else { return false };
        let storage = match (access.storage, mask) {
            (Storage::I8, Some(0xff)) => Storage::U8,
            (Storage::I16, Some(0xffff)) => Storage::U16,
            _ => return false,
        };
        self.inst.op = Op::Load(Access { storage, ..access });
        self.memory(access, value);
        true
    }

    fn zero_extend(&mut self, value: Value) {
        self.inst.op = Op::Unary(UnaryOp::ZeroExtend);
        self.needs_zero_extension[value] = true;
        self.register_or_memory(value);
    }

    fn is_never_negative(&self, value: Value) -> bool {
        let node = &self.graph[value];
        let right = node.args.get(1).and_then(|&right| self.graph.bits(right));
        match node.op {
            Op::Compare(_) => true,
            Op::Load(access) => matches!(access.storage, Storage::U8 | Storage::U16) || access.alias == Alias::Length,
            Op::Binary(BinaryOp::And) => right.is_some_and(|mask| mask >= 0),
            Op::Binary(BinaryOp::UShr) => right.is_some_and(|count| count % 32 != 0),
            _ => false,
        }
    }

    /// Selects a rotation, if these are the two halves of one.
    fn rotation(&mut self, high: Value, low: Value) -> bool {
        let (graph, bits) = (self.graph, i64::from(width_of(self.graph[high].ty).bytes() * 8));
        let shifted = |value: Value, op| match graph[value].args[..] {
            [source, count] if graph[value].op == Op::Binary(op) => Some((source, graph.bits(count)?.rem_euclid(bits))),
            _ => None,
        };
        let Some((left, right)) = shifted(high, BinaryOp::Shl).zip(shifted(low, BinaryOp::UShr)) else { return false };
        if left.0 != right.0 || left.1 + right.1 != bits {
            return false;
        }
        self.inst.op = Op::Binary(BinaryOp::RotateLeft);
        self.register(left.0);
        self.inst.operands.push(Operand::Immediate(left.1 as i32));
        true
    }

    /// Makes one address of `term + scaled`, if the second is a small shift.
    fn scaled_sum(&mut self, term: Value, scaled: Value) -> bool {
        let node = &self.graph[scaled];
        if node.op != Op::Binary(BinaryOp::Shl) || !self.uses.can_fold(scaled, self.inst.node) {
            return false;
        }
        let Some(shift @ 1..=3) = self.graph.bits(node.args[1]) else { return false };
        let displacement = self.immediate_of(term);
        self.sum(displacement.is_none().then_some(term), node.args[0], shift as u8, displacement.unwrap_or(0));
        true
    }

    /// Adds two operands, and gives the condition between them.
    fn comparison(&mut self, cond: Cond, a: Value, b: Value) -> Cond {
        let is_float = self.graph[a].ty.is_float();
        // An unordered comparison sets the flags of "below".
        let swaps = if is_float {
            matches!(cond, Cond::Lt | Cond::Le | Cond::UGt | Cond::UGe)
        } else {
            self.belongs_right(a, b)
        };
        let (cond, a, b) = if swaps { (cond.swapped(), b, a) } else { (cond, a, b) };
        let immediate = self.immediate_of(b);
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        let fits_stored = |access: &Access| match (access.storage, immediate) {
            (Storage::I32 | Storage::I64 | Storage::Root, Some(_)) => true,
            (Storage::Ref, Some(0)) | (Storage::U32, Some(0..)) => is_equality,
            (Storage::I8, Some(-128..128)) | (Storage::U8, Some(0..128)) => is_equality,
            _ => false,
        };
        match self.foldable_load(a).filter(fits_stored) {
            Some(access) => self.memory(access, a),
            None if immediate.is_some() => self.anywhere(a),
            None => self.register(a),
        }
        self.immediate_or(b, Self::register_or_memory);
        cond
    }

    fn store(&mut self, access: Access, value: Value) {
        let (graph, node) = (self.graph, self.inst.node);
        self.memory(access, node);
        if let Some((op, operand)) = self.update(access, value) {
            self.inst.form = Form::Update(op);
            return self.immediate_or(operand, Self::register);
        }
        let value = self.without_extension(value, access.storage);
        // The bits of a floating-point constant are as good as any others.
        let bits = graph.bits(value).map(|bits| if access.storage == Storage::F32 { bits as i32 as i64 } else { bits });
        match bits.and_then(|bits| i32::try_from(bits).ok()) {
            Some(immediate) => self.inst.operands.push(Operand::Immediate(immediate)),
            None => self.register(value),
        }
    }

    /// What has the same bits as far as `storage` takes them.
    fn without_extension(&self, value: Value, storage: Storage) -> Value {
        let (node, stored) = (
            &self.graph[value],
            match storage {
                Storage::I8 | Storage::U8 => 0xff,
                Storage::I16 | Storage::U16 => 0xffff,
                Storage::I32 => 0xffff_ffff,
                _ => return value,
            },
        );
        let kept = match node.op {
            Op::Unary(UnaryOp::ExtendI8) => 0xff,
            Op::Unary(UnaryOp::ExtendI16) => 0xffff,
            Op::Unary(UnaryOp::Convert) if self.graph[node.args[0]].ty == Type::I64 => 0xffff_ffff,
            Op::Binary(BinaryOp::And) => self.graph.bits(node.args[1]).unwrap_or(0),
            _ => 0,
        };
        let is_idle =
            kept & stored == stored && self.uses.count(value) == 1 && !self.graph[node.args[0]].op.is_constant();
        if is_idle { self.without_extension(node.args[0], storage) } else { value }
    }

    /// The operation and its other operand, if `value` is computed from what the store overwrites.
    fn update(&self, access: Access, value: Value) -> Option<(BinaryOp, Value)> {
        use BinaryOp::*;
        let (graph, store) = (self.graph, self.inst.node);
        let Op::Binary(op @ (Add | Sub | And | Or | Xor)) = graph[value].op else { return None };
        if !matches!(access.storage, Storage::I32 | Storage::I64) || !self.uses.can_fold(value, store) {
            return None;
        }
        let place = |access: Access| (access.storage, access.scale, access.offset);
        let is_old = |old: Value| {
            self.foldable_load(old).map(place) == Some(place(access)) && graph[old].args[..] == graph[store].args[..2]
        };
        let (a, b) = (graph[value].args[0], graph[value].args[1]);
        if is_old(a) { Some((op, b)) } else { (op.is_commutative() && is_old(b)).then_some((op, a)) }
    }
}
