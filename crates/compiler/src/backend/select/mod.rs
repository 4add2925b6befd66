//! Instruction selection: which operands each operation takes, and which registers it is tied to.
//!
//! Nodes are visited from the last to the first, so one that all of its users have folded is never selected. What
//! depends on the instruction set is in the `select` of the CPU's module, as further methods of [`Operands`].

mod operands;
mod patterns;

use abi::{Gpr, HOST, Location, Plan};
use cranelift_entity::SecondaryMap;
use vmdata::EntryKind;

pub use operands::{Operands, width_of};

use crate::backend::allocator::Flow;
use crate::backend::cpu::LOOKUP_TEMPORARY;
use crate::backend::program::{Inst, Pause, Program};
use crate::backend::registers::{Register, RegisterSet};
use crate::backend::uses::Uses;
use crate::backend::{Machine, Signature};
use crate::ir::{CallId, Graph, Op, Type, Value};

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
            Op::Fma => self.fused_multiply_add(args[0], args[1], args[2]),
            Op::Compare(cond) => self.inst.op = Op::Compare(self.comparison(cond, args[0], args[1])),
            Op::Branch(cond) => self.inst.op = Op::Branch(self.comparison(cond, args[0], args[1])),
            Op::Guard(cond, reason) => {
                (self.inst.op, self.inst.pause) =
                    (Op::Guard(self.comparison(cond, args[0], args[1]), reason), Pause::Exit);
            }
            Op::Select(cond) => {
                args[2..].iter().for_each(|&choice| self.choice(choice));
                self.inst.op = Op::Select(self.comparison(cond, args[0], args[1]));
            }
            Op::Vector(vector, _) => {
                let access = vector.access().inspect(|&access| self.memory(access, node));
                args[if access.is_some() { 2 } else { 0 }..].iter().for_each(|&arg| self.register(arg));
            }
            Op::Load(access) => self.memory(access, node),
            Op::Store(access) | Op::InitRef(access) => {
                self.memory(access, node);
                self.stored(access, args[2]);
            }
            Op::Atomic(_, access) => self.atomic(access, &args[2..]),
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
}
