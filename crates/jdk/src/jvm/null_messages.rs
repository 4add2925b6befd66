//! The message of a `NullPointerException` that the VM threw (JEP 358): what failed, and which expression was null.
//!
//! The bytecode is simulated to find the instruction that pushed each operand. The wording is HotSpot's.

use std::collections::BTreeSet;

use classfile::bytecode::{Instruction, InvokeKind, decode};
use classfile::{BasicType, Code, ConstantPool, FieldType, MethodDescriptor, names};
use code::frames::Activation;
use metadata::{Method, dotted};
use rustc_hash::FxHashMap;

/// How many levels of an expression are spelled out.
const MOST_DETAIL: u32 = 5;

/// `None` if the instruction is not one that throws the exception by itself.
pub fn explain(at: Activation) -> Option<String> {
    let (code, pool) = (at.method.code()?, at.method.holder().pool());
    let instruction = decode(code.bytecode, at.bci).ok()?.0;
    let array = |ty: BasicType| match ty {
        BasicType::Byte => "byte/boolean",
        BasicType::Reference => "object",
        _ => ty.java_name(),
    };
    let action = match instruction {
        Instruction::ArrayLoad(ty) => format!("load from {} array", array(ty)),
        Instruction::ArrayStore(ty) => format!("store to {} array", array(ty)),
        Instruction::ArrayLength => "read the array length".into(),
        Instruction::Throw => "throw exception".into(),
        Instruction::MonitorEnter => "enter synchronized block".into(),
        Instruction::MonitorExit => "exit synchronized block".into(),
        Instruction::GetField(index) => format!("read field \"{}\"", pool.member_ref(index)?.name),
        Instruction::PutField(index) => format!("assign field \"{}\"", pool.member_ref(index)?.name),
        Instruction::Invoke(kind, index)
            if kind.has_receiver() && pool.member_ref(index)?.name != names::CONSTRUCTOR =>
        {
            format!("invoke \"{}\"", method_name(pool, index)?)
        }
        _ => return None,
    };
    let flow = Flow::until(at, code, pool);
    // The null is always the deepest operand.
    let depth = stack_effect(instruction, pool)?.0 - 1;
    let cause = flow.expression(at.bci, depth, MOST_DETAIL).map(|expression| {
        let is_result = matches!(flow.producer(at.bci, depth), Some((_, Instruction::Invoke(..))));
        format!(" because {}\"{expression}\" is null", if is_result { "the return value of " } else { "" })
    });
    Some(format!("Cannot {action}{}", cause.unwrap_or_default()))
}

fn abbreviated(name: String) -> String {
    let is_common = ["java.lang.Object", "java.lang.String"].iter().any(|common| name.starts_with(common));
    if is_common { name["java.lang.".len()..].into() } else { name }
}

fn class_name(name: classfile::Utf8) -> String {
    if name == "java/lang/Object" || name == "java/lang/String" { abbreviated(dotted(name)) } else { dotted(name) }
}

fn method_name(pool: &ConstantPool, index: u16) -> Option<String> {
    let method = pool.member_ref(index)?;
    let parameters = MethodDescriptor::new(method.descriptor).parameters().map(|ty| abbreviated(ty.java_name()));
    Some(format!("{}.{}({})", class_name(method.class), method.name, parameters.collect::<Vec<_>>().join(", ")))
}

/// How many slots an instruction pops, and how many it pushes.
fn stack_effect(instruction: Instruction, pool: &ConstantPool) -> Option<(usize, usize)> {
    use Instruction::*;
    let field = |index| Some(FieldType::new(pool.descriptor(index)?).basic_type().slots());
    Some(match instruction {
        Nop | Increment { .. } | Goto(_) | Ret { .. } | CheckCast(_) => (0, 0),
        NullConstant | IntConstant(_) | FloatConstant(_) | Jsr(_) | New(_) => (0, 1),
        LongConstant(_) | DoubleConstant(_) => (0, 2),
        LoadConstant { two_slots, .. } => (0, 1 + usize::from(two_slots)),
        Load { kind, .. } => (0, kind.slots()),
        Store { kind, .. } | Return(kind) => (kind.slots(), 0),
        ArrayLoad(ty) => (2, ty.slots()),
        ArrayStore(ty) => (2 + ty.slots(), 0),
        Stack(operation) => (operation.effect().0, operation.effect().1.len()),
        Arithmetic(operation, ty) => (ty.slots() + if operation.is_shift() { 1 } else { ty.slots() }, ty.slots()),
        Negate(ty) => (ty.slots(), ty.slots()),
        Convert { from, to } => (from.slots(), to.slots()),
        Compare { kind, .. } => (2 * kind.slots(), 1),
        IfZero { .. } | Switch(_) | Throw | MonitorEnter | MonitorExit => (1, 0),
        IfCompare { .. } => (2, 0),
        GetStatic(index) => (0, field(index)?),
        PutStatic(index) => (field(index)?, 0),
        GetField(index) => (1, field(index)?),
        PutField(index) => (1 + field(index)?, 0),
        Invoke(kind, index) => {
            let descriptor = MethodDescriptor::new(pool.descriptor(index)?);
            (descriptor.parameter_slots() + usize::from(kind.has_receiver()), descriptor.result().basic_type().slots())
        }
        NewPrimitiveArray(_) | NewReferenceArray(_) | ArrayLength | InstanceOf(_) => (1, 1),
        NewMultiArray { dimensions, .. } => (dimensions.into(), 1),
    })
}

/// What is known before an instruction.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// The instruction that pushed each slot, or `None` where paths with different ones have merged.
    producers: Vec<Option<u32>>,
    /// Which of the first locals may have been stored to, and so may no longer be a parameter.
    written: u64,
}

struct Flow<'a> {
    method: &'a Method,
    code: &'a Code<'a>,
    pool: &'a ConstantPool<'a>,
    states: FxHashMap<u32, State>,
}

impl<'a> Flow<'a> {
    /// Sweeps the code in order, and stops on reaching `at`, as HotSpot does: a store later in a loop does not count.
    fn until(at: Activation<'a>, code: &'a Code<'a>, pool: &'a ConstantPool<'a>) -> Self {
        let mut flow = Self { method: at.method, code, pool, states: FxHashMap::default() };
        let caught = State { producers: vec![None], written: 0 };
        let handlers = code.handlers.map(|row| (row.handler.into(), caught.clone()));
        let mut arrivals: Vec<(u32, State)> = handlers.chain([(0, State::default())]).collect();
        let (mut pending, mut position) = (BTreeSet::new(), 0);
        loop {
            pending.extend(arrivals.drain(..).filter_map(|(bci, state)| flow.merge(bci, state).then_some(bci)));
            match pending.range(position..).next().or(pending.first()) {
                Some(&next) if next != at.bci => position = next,
                _ => return flow,
            }
            pending.remove(&position);
            flow.step(position, flow.states[&position].clone(), &mut arrivals);
        }
    }

    /// Says whether what is known before the instruction has changed.
    fn merge(&mut self, bci: u32, mut state: State) -> bool {
        if let Some(known) = self.states.get(&bci) {
            let agreed = |(old, new): (&Option<u32>, Option<u32>)| old.filter(|_| *old == new);
            let producers = known.producers.iter().zip(state.producers).map(agreed).collect();
            state = State { producers, written: known.written | state.written };
        }
        self.states.insert(bci, state.clone()) != Some(state)
    }

    /// Adds what follows an instruction to `pending`. Code that makes no sense ends the path.
    fn step(&self, bci: u32, mut state: State, pending: &mut Vec<(u32, State)>) -> Option<()> {
        let (instruction, next) = decode(self.code.bytecode, bci).ok()?;
        if let Instruction::Jsr(_) = instruction {
            pending.push((next, state.clone()));
        }
        let (pops, pushes) = stack_effect(instruction, self.pool)?;
        let popped = state.producers.split_off(state.producers.len().checked_sub(pops)?);
        match instruction {
            Instruction::Stack(operation) => {
                state.producers.extend(operation.effect().1.iter().map(|&slot| popped[slot]))
            }
            Instruction::Store { local, .. } => state.written |= 1u64.checked_shl(local.into()).unwrap_or(0),
            _ => state.producers.extend(std::iter::repeat_n(Some(bci), pushes)),
        }
        let successors = instruction.targets().chain(instruction.falls_through().then_some(next));
        pending.extend(successors.map(|successor| (successor, state.clone())));
        Some(())
    }

    /// The instruction that pushed the slot `depth` below the top of the stack before `bci`.
    fn producer(&self, bci: u32, depth: usize) -> Option<(u32, Instruction<'a>)> {
        let source = (*self.states.get(&bci)?.producers.iter().nth_back(depth)?)?;
        Some((source, decode(self.code.bytecode, source).ok()?.0))
    }

    fn expression(&self, bci: u32, depth: usize, detail: u32) -> Option<String> {
        let inner = detail.checked_sub(1)?;
        let (source, instruction) = self.producer(bci, depth)?;
        Some(match instruction {
            Instruction::NullConstant => "null".into(),
            Instruction::IntConstant(value) => value.to_string(),
            Instruction::Load { kind: BasicType::Int | BasicType::Reference, local } => self.local(bci, source, local),
            Instruction::ArrayLoad(BasicType::Int | BasicType::Reference) => {
                // An index does not use up a level of detail, so recursion is bounded by following only earlier code.
                let is_earlier = self.producer(source, 0).is_some_and(|(index, _)| index < source);
                let index = is_earlier.then(|| self.expression(source, 0, detail)).flatten();
                let array = self.expression(source, 1, inner);
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            Instruction::GetStatic(index) => {
                self.pool.member_ref(index).map(|field| format!("{}.{}", class_name(field.class), field.name))?
            }
            Instruction::GetField(index) => {
                let holder = self.expression(source, 0, inner).map(|holder| holder + ".").unwrap_or_default();
                format!("{holder}{}", self.pool.member_ref(index)?.name)
            }
            Instruction::Invoke(kind, index) if kind != InvokeKind::Dynamic => method_name(self.pool, index)?,
            _ => return None,
        })
    }

    /// The name of a local that was loaded at `load` and is used at `bci`.
    fn local(&self, bci: u32, load: u32, local: u16) -> String {
        let is_it = |row: &classfile::LocalVariable| {
            row.slot == local && (u32::from(row.start)..=u32::from(row.start) + u32::from(row.length)).contains(&load)
        };
        if let Some(name) = self.code.local_variables().find(is_it).and_then(|row| self.pool.utf8(row.name)) {
            return name.to_string();
        }
        let is_unwritten = 1u64.checked_shl(local.into()).is_some_and(|bit| self.states[&bci].written & bit == 0);
        let first_slot = usize::from(!self.method.is_static());
        let mut slots = self
            .method
            .descriptor()
            .parameters()
            .scan(first_slot, |next, ty| Some(std::mem::replace(next, *next + ty.basic_type().slots())));
        match slots.position(|slot| slot == usize::from(local)).filter(|_| is_unwritten) {
            Some(parameter) => format!("<parameter{}>", parameter + 1),
            None if is_unwritten && usize::from(local) < first_slot => "this".into(),
            None => format!("<local{local}>"),
        }
    }
}
