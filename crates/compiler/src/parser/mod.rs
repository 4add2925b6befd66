//! Builds SSA from bytecode by abstract interpretation, inlining calls as it meets them.
//!
//! Blocks are parsed in reverse postorder, so all edges into a block but those that close a loop are known when it
//! starts. What the profile has never seen is not parsed, and deoptimizes.
//!
//! An instruction makes all of its checks before its first effect and its first push, because a failed check executes
//! it again in the interpreter with the operands that are still in the frame.

mod arithmetic;
mod calls;
mod checks;
mod control;
mod counters;
mod dispatch;
mod elements;
mod entry;
mod exceptions;
mod facts;
mod flat;
mod flow;
mod inlining;
mod intrinsics;
mod memory;
mod wide_fields;

use crate::Bailout;
use crate::environment::Class;
use crate::environment::{Hints, Method, MethodInfo};
use crate::ir::{
    BinaryOp, Block, DeoptReason, FrameState, HighOp, Op, RefType, Resume, StateId, Test, Tests, Type, Value,
};
use crate::unit::Unit;
use classfile::BasicType;
use classfile::bytecode::Instruction;
use facts::Facts;
use flow::Flow;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::rc::Rc;

pub(crate) use entry::parse;

/// Why parsing does not go on to the next instruction.
enum Stop {
    /// The current block is finished, or has been left to a merge.
    PathEnded,
    Bailout(Bailout),
}

type Step<T = ()> = Result<T, Stop>;

/// The locals, then the operand stack. A `long` or `double` lies in the first of its two slots.
#[derive(Clone)]
struct Frame {
    slots: Vec<Option<Value>>,
    /// The index after the last operand.
    top: usize,
}

/// A block without a terminator, and the frame at its end.
struct Edge {
    from: Block,
    frame: Frame,
}

/// A loop header that has been started.
struct OpenLoop {
    block: Block,
    /// The slot of each parameter.
    slots: Vec<usize>,
    /// The parameters that are taken to keep their class of the Vector API, by slot.
    vectors: Vec<(usize, Class)>,
}

/// One method being parsed: the root, or one that is being inlined.
struct Scope {
    method: Method,
    info: Rc<MethodInfo>,
    flow: Rc<Flow>,
    /// The caller's state during the call.
    parent: Option<StateId>,
    receiver: Option<Value>,
    locked: Option<Value>,
    first_block: Block,
    frame: Frame,
    bci: u32,
    next_bci: u32,
    /// The context of the call that is being parsed.
    context: u8,

    /// The frame's `top` when the current instruction began.
    top_before: usize,
    state_before: Option<StateId>,
    /// By the rank and the index of their target.
    pending: BTreeMap<(u32, usize), Vec<Edge>>,
    /// Edges back to the heads of the loops around an on-stack replacement's entry.
    deferred: BTreeMap<(u32, usize), Vec<Edge>>,
    open_loops: FxHashMap<usize, OpenLoop>,
    /// Open blocks that return to the caller or throw to it, with the result or the exception.
    returns: Vec<(Block, Value)>,
    throws: Vec<(Block, Value)>,
}

struct Parser<'u, 'e> {
    unit: &'u mut Unit<'e>,
    scope: Scope,
    /// The scopes that inlined the current one, the root first.
    callers: Vec<Scope>,
    facts: Facts,
    flows: FxHashMap<Method, Option<Rc<Flow>>>,
    is_osr: bool,
    /// Present in tier 1.
    countdown: Option<usize>,
    samples_receivers: bool,
    /// Whether this is tier 2 and an identity object has been allocated so far. Partial escape analysis may move it to
    /// a later checkpoint.
    may_move_allocations: bool,
    /// Whether there is a `Box` so far, which a parameter may stand for too.
    has_boxes: bool,
    /// The tests that the current instruction has made so far.
    checks: Tests,
}

impl Scope {
    fn new(method: Method, info: Rc<MethodInfo>, flow: Rc<Flow>, parent: Option<StateId>, block: Block) -> Scope {
        let top = usize::from(flow.code.max_locals);
        Scope {
            frame: Frame { slots: vec![None; top + usize::from(flow.code.max_stack)], top },
            method,
            info,
            flow,
            parent,
            receiver: None,
            locked: None,
            first_block: block,
            bci: 0,
            next_bci: 0,
            context: 0,
            top_before: top,
            state_before: None,
            pending: BTreeMap::new(),
            deferred: BTreeMap::new(),
            open_loops: FxHashMap::default(),
            returns: Vec::new(),
            throws: Vec::new(),
        }
    }

    fn max_locals(&self) -> usize {
        self.flow.code.max_locals.into()
    }

    fn is_live(&self, bci: u32, slot: usize) -> bool {
        slot >= self.max_locals() || self.flow.liveness.is_live(bci, slot)
    }

    fn state(&self, slots: &[Option<Value>], bci: u32, resume: Resume) -> FrameState {
        let numbered = slots.iter().enumerate().filter_map(|(slot, value)| Some((slot as u16, (*value)?)));
        FrameState {
            parent: self.parent,
            method: self.method,
            bci: bci as u16,
            resume,
            stack_depth: (slots.len() - self.max_locals()) as u16,
            // A prologue has yet to lock the receiver, whether the bytecode uses it or not.
            slots: numbered
                .filter(|&(slot, _)| self.is_live(bci, slot.into()) || (resume, slot) == (Resume::Entry, 0))
                .collect(),
            locked: self.locked,
            snapshots: Vec::new(),
        }
    }
}

fn slot_count(ty: Type) -> usize {
    if matches!(ty, Type::I64 | Type::F64) { 2 } else { 1 }
}

impl Frame {
    /// Returns the index after the value.
    fn set(&mut self, slot: usize, value: Value, ty: Type) -> usize {
        let end = slot + slot_count(ty);
        self.slots[end - 1] = None;
        self.slots[slot] = Some(value);
        end
    }
}

impl Parser<'_, '_> {
    fn push(&mut self, value: Value) {
        let frame = &mut self.scope.frame;
        frame.top = frame.set(frame.top, value, self.unit.ty(value));
    }

    fn pop(&mut self, ty: BasicType) -> Step<Value> {
        self.scope.frame.top -= ty.slots();
        self.slot(self.scope.frame.top, ty)
    }

    /// Only code that was not verified can fail this.
    fn slot(&self, slot: usize, ty: BasicType) -> Step<Value> {
        let value = self.scope.frame.slots[slot].filter(|&value| self.unit.ty(value) == Type::of_basic(ty));
        value.ok_or(Stop::Bailout(Bailout::InconsistentTypes))
    }

    fn replace_in_frame(&mut self, old: Value, new: Value) {
        self.scope.frame.slots.iter_mut().filter(|slot| **slot == Some(old)).for_each(|slot| *slot = Some(new));
    }

    /// The current frame, to be resumed at `bci`.
    fn state_at(&mut self, bci: u32, resume: Resume) -> StateId {
        let frame = &self.scope.frame;
        self.unit.graph.states.push(self.scope.state(&frame.slots[..frame.top], bci, resume))
    }

    /// The state that executes the current instruction again.
    fn state_before(&mut self) -> StateId {
        let scope = &mut self.scope;
        let state = scope.state_before.unwrap_or_else(|| {
            let state = scope.state(&scope.frame.slots[..scope.top_before], scope.bci, Resume::Execute);
            self.unit.graph.states.push(state)
        });
        *scope.state_before.insert(state)
    }

    /// The state while the current instruction, having popped its operands, is under way.
    fn state_during(&mut self) -> StateId {
        self.state_at(self.scope.bci, Resume::Continue)
    }

    fn checkpoint(&mut self, state: StateId) {
        self.unit.effect(Op::High(HighOp::Checkpoint), Type::Void, &[], Some(state));
    }

    /// Adds a checkpoint if any of these references may be virtual, so that a pass can allocate it here.
    fn allow_escape(&mut self, values: &[Value]) {
        let may_be_virtual = |&value: &Value| {
            let node = &self.unit.graph[value];
            self.may_move_allocations && node.op.is_allocation()
                || self.has_boxes && node.ty == Type::Ref && matches!(node.op, Op::High(HighOp::Box(_)) | Op::Param)
                || node.ty == Type::Ref && !node.op.is_constant() && self.unit.lattice.may_be_value(self.type_of(value))
        };
        if values.iter().any(may_be_virtual) {
            let state = self.state_before();
            self.checkpoint(state);
        }
    }

    /// Whether a pass may have to allocate on an edge into a merge.
    fn merges_need_checkpoints(&self) -> bool {
        self.unit.settings.has_values || self.may_move_allocations || self.has_boxes
    }

    fn has_failed(&self, reason: DeoptReason) -> bool {
        self.unit.env.has_failed(self.scope.method, self.scope.bci, reason)
    }

    fn deoptimize(&mut self, reason: DeoptReason, state: StateId) -> Stop {
        self.unit.effect(Op::Deoptimize(reason), Type::Void, &[], Some(state));
        Stop::PathEnded
    }

    /// What the current instruction resolved to. If it is unresolved, the path ends in a deoptimization.
    fn resolved<T>(&mut self, site: Option<T>) -> Step<T> {
        site.ok_or_else(|| {
            let state = self.state_before();
            self.deoptimize(DeoptReason::Unresolved, state)
        })
    }

    fn type_in(&self, block: Block, value: Value) -> RefType {
        self.facts.type_in(block, value).unwrap_or(self.unit.graph.types[value])
    }

    fn type_of(&self, value: Value) -> RefType {
        self.type_in(self.unit.block, value)
    }

    fn refine_in(&mut self, block: Block, value: Value, news: RefType) {
        let known = self.type_in(block, value);
        let refined = self.unit.lattice.meet(known, news);
        if refined != known && !self.unit.is_null(value) {
            self.facts.add_type(block, value, refined);
        }
    }

    fn refine(&mut self, value: Value, news: RefType) {
        self.refine_in(self.unit.block, value, news);
    }

    /// As [`Unit::branch`], and records in each side what the test proves there.
    fn branch(&mut self, test: Test, probability: f32) -> [Option<Block>; 2] {
        let from = self.unit.block;
        match self.known_outcome(test) {
            Some(true) => return [Some(from), None],
            Some(false) => return [None, Some(from)],
            None => {}
        }
        let sides = self.unit.branch(test, probability);
        if let [Some(holds), Some(fails)] = sides {
            self.checks.push(self.unit.graph.terminator(from));
            for (side, test) in [(holds, test), (fails, self.unit.negated(test))] {
                self.facts.set_dominator(side, from);
                self.learn(side, test);
            }
        }
        sides
    }

    fn new_block(&mut self, dominator: Block, frequency: f32) -> Block {
        let block = self.unit.graph.add_block(frequency);
        self.facts.set_dominator(block, dominator);
        block
    }

    /// Parses the instructions of a block of bytecode into the current block.
    fn parse_block(&mut self, index: usize) -> Step {
        let flow = self.scope.flow.clone();
        let mut instructions = flow.blocks[index].instructions(&flow.code);
        while let Some((bci, instruction)) = instructions.next() {
            let scope = &mut self.scope;
            (scope.bci, scope.next_bci) = (bci, instructions.next_bci());
            (scope.top_before, scope.state_before) = (scope.frame.top, None);
            self.unit.graph.set_position(scope.parent, scope.method, bci);
            self.checks.clear();
            if self.scope.info.hints.contains(Hints::HAS_TRAPS) && self.unit.env.is_trap(self.scope.method, bci) {
                let state = self.state_before();
                return Err(self.deoptimize(DeoptReason::Debugger, state));
            }
            self.instruction(instruction)?;
        }
        self.go_to(flow.blocks[index].end)
    }

    fn instruction(&mut self, instruction: Instruction) -> Step {
        use Instruction::*;
        let (method, bci) = (self.scope.method, self.scope.bci);
        let result = match instruction {
            NullConstant => self.unit.graph.null(),
            IntConstant(value) => self.unit.int(value),
            LongConstant(value) => self.unit.long(value),
            FloatConstant(value) => self.unit.float_constant(Type::F32, value.into()),
            DoubleConstant(value) => self.unit.float_constant(Type::F64, value),
            LoadConstant { .. } => {
                let (ty, constant) = self.resolved(self.unit.env.constant_site(method, bci))?;
                self.unit.constant(Type::of_basic(ty), constant)
            }
            Load { kind, local } => self.slot(local.into(), kind)?,
            Arithmetic(op, ty) => self.arithmetic(op, ty)?,
            Negate(ty) => self.negate(ty)?,
            Convert { from, to } => self.convert(from, to)?,
            Compare { kind, unordered } => {
                let (b, a) = (self.pop(kind)?, self.pop(kind)?);
                self.unit.emit(Op::High(HighOp::Compare3 { unordered }), Type::I32, &[a, b])
            }
            ArrayLoad(element) => self.array_load(element)?,
            ArrayLength => {
                let array = self.pop_non_null()?;
                self.unit.array_length(array)
            }
            GetStatic(_) | GetField(_) => self.get_field()?,
            New(_) => self.new_instance()?,
            NewPrimitiveArray(_) | NewReferenceArray(_) => self.new_array(1)?,
            NewMultiArray { dimensions, .. } => self.new_array(dimensions.into())?,
            CheckCast(_) => self.check_cast()?,
            InstanceOf(_) => self.instance_of()?,
            _ => return self.statement(instruction),
        };
        self.push(result);
        Ok(())
    }

    /// The instructions that do not simply push one result.
    fn statement(&mut self, instruction: Instruction) -> Step {
        use Instruction::*;
        match instruction {
            Nop => {}
            Store { kind, local } => {
                let value = self.pop(kind)?;
                self.scope.frame.set(local.into(), value, Type::of_basic(kind));
            }
            Increment { local, delta } => {
                let old = self.slot(local.into(), BasicType::Int)?;
                self.scope.frame.slots[usize::from(local)] =
                    Some(self.unit.binary_with(BinaryOp::Add, old, delta.into()));
            }
            Stack(op) => {
                let (count, pushed) = op.effect();
                let frame = &mut self.scope.frame;
                frame.top -= count;
                let popped = SmallVec::<[_; 4]>::from(&frame.slots[frame.top..][..count]);
                for &index in pushed {
                    frame.slots[frame.top] = popped[index];
                    frame.top += 1;
                }
            }
            ArrayStore(element) => self.array_store(element)?,
            PutStatic(_) | PutField(_) => self.put_field()?,
            Invoke(..) => self.invoke()?,
            MonitorEnter => self.monitor(Op::Lock)?,
            MonitorExit => self.monitor(Op::Unlock)?,
            IfZero { kind, condition, target } => {
                let (a, b) = (self.pop(kind)?, self.unit.zero(Type::of_basic(kind)));
                self.two_way(condition, a, b, target)?;
            }
            IfCompare { kind, condition, target } => {
                let (b, a) = (self.pop(kind)?, self.pop(kind)?);
                self.two_way(condition, a, b, target)?;
            }
            Goto(target) => self.go_to(target)?,
            Switch(switch) => self.switch(switch)?,
            Return(ty) => self.return_from_method(ty)?,
            Throw => {
                let exception = self.pop_non_null()?;
                self.throw_by_instruction(exception)?;
            }
            _ => return Err(Stop::Bailout(Bailout::Subroutines)),
        }
        Ok(())
    }
}
